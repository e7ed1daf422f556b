/* Brings the rows of a batch within reach, from memory, the spill file or a source. */
#include "data/batches/row_store.h"

enum { LARGE_ROW_BYTES = 64 << 10, PREFETCHED_ROWS = 16, CACHE_LINE = 64, MOST_PREFETCHED = 512 };

void supply_measure(Supply *supply, const Plan *plan, const Examples *examples)
{
    *supply = (Supply){plan,
                       {examples, .plain_bytes = plan->table->working_bytes / 2},
                       examples->before + 1 + examples->after};
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        for (int64_t i = 0; i < group->features.count && group->features.items[i]->cells; i++) {
            const Feature *feature = group->features.items[i];
            supply->stock.row_bytes += feature->cells->cell_bytes;
            if (feature->column->form == FORM_ARRAY && feature->column->offers)
                supply->stock.chunk = max64(supply->stock.chunk, feature->column->offers[0]->chunk);
            if (feature->lengths)
                APPEND(plan->table->region, supply->stock.lengths, feature->lengths);
        }
    }
}

void supply_gather(Supply *supply)
{
    const Plan *plan = supply->plan;
    for (int64_t g = 0; g < plan->groups.count; g++) {
        const Group *group = &plan->groups.items[g];
        if (group->packed)
            APPEND(plan->table->region, supply->strands, group->packed);
        for (int64_t i = 0; !group->packed && i < group->features.count && group->features.items[i]->cells;
             i++)
            APPEND(plan->table->region, supply->strands, group->features.items[i]->cells);
        supply->first_strand[g + 1] = supply->strands.count;
    }
    supply->resident = true;
    for (int64_t i = 0; i < supply->strands.count; i++)
        supply->resident &= cells_resident(supply->strands.items[i]);
}

static int64_t room_for(const Cells *cells, int64_t rows)
{
    return round_up(size_product(rows, cells->cell_bytes), sizeof(double));
}

static int64_t strands_room(const Supply *supply, int64_t rows)
{
    int64_t bytes = 0;
    for (int64_t i = 0; i < supply->strands.count; i++)
        bytes = min64(bytes + room_for(supply->strands.items[i], rows), HUGE_SIZE);
    return bytes;
}

typedef struct {
    Access access;
    int64_t staged_rows, buffered_rows;
} Layout;

static Layout choose_layout(const Supply *supply, const Pass *pass)
{
    if (supply->resident)
        return (Layout){IN_MEMORY};
    Blocking blocking = blocking_of(&supply->stock, pass);
    int64_t examples = min64(pass->batch_size, supply->stock.examples->anchors[pass->split]->count);
    Layout buffered = {BUFFERED, examples * supply->span,
                       blocking.stretches * (blocking.block_rows + supply->span - 1)};
    int64_t bytes = strands_room(supply, buffered.staged_rows + buffered.buffered_rows) +
                    order_bytes(&supply->stock, pass);
    bool large = strands_room(supply, supply->span) >= LARGE_ROW_BYTES && supply->stock.chunk <= 1;
    return large || bytes > supply->buffer_limit ? (Layout){DIRECT, supply->span} : buffered;
}

int64_t stage_bytes(const Supply *supply, const Pass *pass)
{
    Layout layout = choose_layout(supply, pass);
    return strands_room(supply, layout.staged_rows) + strands_room(supply, layout.buffered_rows);
}

bool stage_open(Stage *stage, const Supply *supply, const Pass *pass, Error *error)
{
    Layout layout = choose_layout(supply, pass);
    size_t pointers = (size_t)supply->strands.count * sizeof(char *);
    char *at = allocate_large(stage_bytes(supply, pass), "the shuffle buffer", error);
    *stage = (Stage){supply, layout.access, allocate(pointers), allocate(pointers), at, -1};
    for (int64_t i = 0; at && i < supply->strands.count; i++) {
        const Cells *cells = supply->strands.items[i];
        stage->views[i] = layout.access == IN_MEMORY ? cells->memory : at;
        stage->buffers[i] = at + room_for(cells, layout.staged_rows);
        at = stage->buffers[i] + room_for(cells, layout.buffered_rows);
    }
    return stage->memory;
}

void stage_close(Stage *stage)
{
    free(stage->views);
    free(stage->buffers);
    free(stage->memory);
}

/* Rows that the table lacks are left as they are: nothing encodes them. */
static bool read_rows(const Cells *cells, int64_t first, int64_t count, char *out, Error *error)
{
    int64_t start = max64(first, 0), end = min64(first + count, cells->count);
    return cells_read(cells, start, end - start, out + (start - first) * cells->cell_bytes, error);
}

static bool fill_buffers(Stage *stage, const Order *order, Error *error)
{
    const Supply *supply = stage->supply;
    const Blocking *blocking = &order->blocking;
    int64_t rows = blocking->block_rows + supply->span - 1;
    for (int64_t stretch = 0; stretch < blocking->stretches; stretch++) {
        int64_t block = order_block(order, stretch);
        int64_t first = blocking->first_row + block * blocking->block_rows - supply->stock.examples->before;
        for (int64_t i = 0; block >= 0 && i < supply->strands.count; i++) {
            const Cells *cells = supply->strands.items[i];
            if (!read_rows(cells, first, rows, stage->buffers[i] + stretch * rows * cells->cell_bytes, error))
                return false;
        }
    }
    stage->buffered_load = order->load;
    return true;
}

/* Copies rather than points, because a batch may end in the next load. */
bool stage_from_load(Stage *stage, const Order *order, int64_t first, int64_t count, int64_t *slots,
                     Error *error)
{
    const Supply *supply = stage->supply;
    const Blocking *blocking = &order->blocking;
    if (stage->buffered_load != order->load && !fill_buffers(stage, order, error))
        return false;
    for (int64_t i = first; i < first + count; i++) {
        int64_t row = slots[i] - blocking->first_row, stretch = row / blocking->block_rows / blocking->loads;
        slots[i] = stretch * (blocking->block_rows + supply->span - 1) + row % blocking->block_rows;
    }
    for (int64_t i = 0; i < supply->strands.count; i++) {
        int64_t bytes = supply->strands.items[i]->cell_bytes;
        rows_gather(stage->buffers[i], slots + first, count, bytes, supply->span,
                    stage->views[i] + first * supply->span * bytes);
    }
    for (int64_t i = first; i < first + count; i++)
        slots[i] = i * supply->span + supply->stock.examples->before;
    return true;
}

bool stage_from_file(Stage *stage, int64_t group, int64_t row, int64_t *slot, Error *error)
{
    const Supply *supply = stage->supply;
    *slot = supply->stock.examples->before;
    for (int64_t i = supply->first_strand[group]; i < supply->first_strand[group + 1]; i++)
        if (!read_rows(supply->strands.items[i], row - *slot, supply->span, stage->views[i], error))
            return false;
    return true;
}

static inline void copy_rows(const char *from, const int64_t *rows, int64_t count, int64_t row_bytes,
                             int64_t bytes, char *out)
{
    int64_t prefetched = bytes <= 8 ? 1 : min64(bytes + CACHE_LINE - 4, MOST_PREFETCHED);
    for (int64_t i = 0; i < count; i++) {
        for (int64_t at = 0; i + PREFETCHED_ROWS < count && at < prefetched; at += CACHE_LINE)
            __builtin_prefetch(from + rows[i + PREFETCHED_ROWS] * row_bytes + min64(at, bytes - 1));
        memcpy(out + i * bytes, from + rows[i] * row_bytes, (size_t)bytes);
    }
}

/* The commonest sizes get loops with no call in them. */
void rows_gather(const char *from, const int64_t *rows, int64_t count, int64_t row_bytes, int64_t span,
                 char *out)
{
    if (row_bytes * span == 4)
        copy_rows(from, rows, count, row_bytes, 4, out);
    else if (row_bytes * span == 8)
        copy_rows(from, rows, count, row_bytes, 8, out);
    else
        copy_rows(from, rows, count, row_bytes, row_bytes * span, out);
}
