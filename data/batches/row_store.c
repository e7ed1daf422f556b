/* Brings the rows of a batch within reach, from memory, the spill file or a source. */
#include "data/batches/row_store.h"

enum { LARGE_ROW_BYTES = 64 << 10, PREFETCHED_ROWS = 16, CACHE_LINE = 64, MOST_PREFETCHED = 512 };

void row_store_measure(RowStore *store, const Plan *plan, const Examples *examples,
                       const SeriesColumns *series)
{
    *store = (RowStore){plan,
                        {examples, .plain_bytes = plan->table->working_bytes / 2},
                        series,
                        examples->before + 1 + examples->after};
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        for (int64_t i = 0; i < group->features.count && group->features.items[i]->cells; i++) {
            const Feature *feature = group->features.items[i];
            store->layout.row_bytes += feature->cells->cell_bytes;
            if (feature->column->form == FORM_ARRAY && feature->column->source_columns)
                store->layout.chunk = max64(store->layout.chunk, feature->column->source_columns[0]->chunk);
            if (feature->lengths)
                APPEND(plan->region, store->layout.lengths, feature->lengths);
        }
    }
}

void row_store_gather(RowStore *store)
{
    const Plan *plan = store->plan;
    for (int64_t g = 0; g < plan->groups.count; g++) {
        const Group *group = &plan->groups.items[g];
        if (group->packed)
            APPEND(plan->region, store->columns, group->packed);
        for (int64_t i = 0; !group->packed && i < group->features.count && group->features.items[i]->cells;
             i++)
            APPEND(plan->region, store->columns, group->features.items[i]->cells);
        store->first_column[g + 1] = store->columns.count;
    }
    store->resident = true;
    for (int64_t i = 0; i < store->columns.count; i++)
        store->resident &= cells_resident(store->columns.items[i]);
}

static int64_t room_for(const Cells *cells, int64_t rows)
{
    return round_up(size_product(rows, cells->cell_bytes), sizeof(double));
}

static int64_t columns_room(const RowStore *store, int64_t rows)
{
    int64_t bytes = 0;
    for (int64_t i = 0; i < store->columns.count; i++)
        bytes = min64(bytes + room_for(store->columns.items[i], rows), HUGE_SIZE);
    return bytes;
}

typedef struct {
    Access access;
    int64_t batch_rows, buffered_rows;
} Buffering;

static Buffering choose_buffering(const RowStore *store, const Pass *pass)
{
    if (store->resident)
        return (Buffering){IN_MEMORY};
    Blocking blocking = blocking_of(&store->layout, pass);
    int64_t examples = min64(pass->batch_size, store->layout.examples->anchors[pass->split]->count);
    Buffering buffered = {BUFFERED, examples * store->span,
                          blocking.stretches * (blocking.block_rows + store->span - 1)};
    int64_t bytes =
        columns_room(store, buffered.batch_rows + buffered.buffered_rows) + order_bytes(&store->layout, pass);
    bool large = columns_room(store, store->span) >= LARGE_ROW_BYTES && store->layout.chunk <= 1;
    return large || bytes > store->buffer_limit ? (Buffering){DIRECT, store->span} : buffered;
}

int64_t batch_reader_bytes(const RowStore *store, const Pass *pass)
{
    Buffering buffering = choose_buffering(store, pass);
    return columns_room(store, buffering.batch_rows) + columns_room(store, buffering.buffered_rows);
}

bool batch_reader_open(BatchReader *reader, const RowStore *store, const Pass *pass, Error *error)
{
    Buffering buffering = choose_buffering(store, pass);
    size_t pointers = (size_t)store->columns.count * sizeof(char *);
    char *at = allocate_large(batch_reader_bytes(store, pass), "the shuffle buffer", error);
    *reader = (BatchReader){store, buffering.access, allocate(pointers), allocate(pointers), at, -1};
    for (int64_t i = 0; at && i < store->columns.count; i++) {
        const Cells *cells = store->columns.items[i];
        reader->views[i] = buffering.access == IN_MEMORY ? cells->memory : at;
        reader->buffers[i] = at + room_for(cells, buffering.batch_rows);
        at = reader->buffers[i] + room_for(cells, buffering.buffered_rows);
    }
    return reader->memory;
}

void batch_reader_close(BatchReader *reader)
{
    free(reader->views);
    free(reader->buffers);
    free(reader->memory);
}

/* Rows that the table lacks are left as they are: nothing encodes them. */
static bool read_rows(const Cells *cells, int64_t first, int64_t count, char *out, Error *error)
{
    int64_t start = max64(first, 0), end = min64(first + count, cells->count);
    return cells_read(cells, start, end - start, out + (start - first) * cells->cell_bytes, error);
}

static bool fill_buffers(BatchReader *reader, const Order *order, Error *error)
{
    const RowStore *store = reader->store;
    const Blocking *blocking = &order->blocking;
    int64_t rows = blocking->block_rows + store->span - 1;
    for (int64_t stretch = 0; stretch < blocking->stretches; stretch++) {
        int64_t block = order_block(order, stretch);
        int64_t first = blocking->first_row + block * blocking->block_rows - store->layout.examples->before;
        for (int64_t i = 0; block >= 0 && i < store->columns.count; i++) {
            const Cells *cells = store->columns.items[i];
            if (!read_rows(cells, first, rows, reader->buffers[i] + stretch * rows * cells->cell_bytes,
                           error))
                return false;
        }
    }
    reader->buffered_load = order->load;
    return true;
}

/* Copies rather than points, because a batch may end in the next load. */
bool batch_reader_from_load(BatchReader *reader, const Order *order, int64_t first, int64_t count,
                            int64_t *slots, Error *error)
{
    const RowStore *store = reader->store;
    const Blocking *blocking = &order->blocking;
    if (reader->buffered_load != order->load && !fill_buffers(reader, order, error))
        return false;
    for (int64_t i = first; i < first + count; i++) {
        int64_t row = slots[i] - blocking->first_row, stretch = row / blocking->block_rows / blocking->loads;
        slots[i] = stretch * (blocking->block_rows + store->span - 1) + row % blocking->block_rows;
    }
    for (int64_t i = 0; i < store->columns.count; i++) {
        int64_t bytes = store->columns.items[i]->cell_bytes;
        rows_gather(reader->buffers[i], slots + first, count, bytes, store->span,
                    reader->views[i] + first * store->span * bytes);
    }
    for (int64_t i = first; i < first + count; i++)
        slots[i] = i * store->span + store->layout.examples->before;
    return true;
}

bool batch_reader_from_file(BatchReader *reader, int64_t group, int64_t row, int64_t *slot, Error *error)
{
    const RowStore *store = reader->store;
    *slot = store->layout.examples->before;
    for (int64_t i = store->first_column[group]; i < store->first_column[group + 1]; i++)
        if (!read_rows(store->columns.items[i], row - *slot, store->span, reader->views[i], error))
            return false;
    return true;
}

__attribute__((always_inline)) static inline void
copy_rows(const char *from, const int64_t *rows, int64_t count, int64_t row_bytes, int64_t bytes, char *out)
{
    const int64_t prefetched = bytes <= 8 ? 1 : min64(bytes, MOST_PREFETCHED);
    for (int64_t i = -PREFETCHED_ROWS; i < count; i++) {
        if (i + PREFETCHED_ROWS < count) {
            const char *ahead = from + rows[i + PREFETCHED_ROWS] * row_bytes;
            for (int64_t at = 0; at < prefetched; at += CACHE_LINE)
                __builtin_prefetch(ahead + at);
            __builtin_prefetch(ahead + prefetched - 1);
        }
        if (i >= 0)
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
