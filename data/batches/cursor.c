/* Takes batches from an order, and encodes them. */
#include "data/batches/cursor.h"

#include "data/batches/fields.h"
#include "data/batches/window_inputs.h"
#include "data/batches/window_writer.h"

typedef struct {
    Cursor base;
    const RowStore *store;
    Order order;
    BatchReader reader;
    int64_t *examples; /* owns the arrays below */
    int64_t *anchors, *slots;
    int64_t *run; /* consecutive slots, for one window */
    int32_t *lengths[MAX_FIELDS];
    float *weights;
    WindowWriter *windows; /* NULL unless some field needs it */
    bool all_usable;
} BatchCursor;

static bool take_entries(BatchCursor *cursor, Batch *batch, Error *error)
{
    Order *order = &cursor->order;
    while (batch->rows < order->pass.batch_size) {
        if (!order_refill(order, error))
            return false;
        int64_t count = min64(order->pass.batch_size - batch->rows, order->count - order->taken), signs = 0;
        if (count == 0)
            break;
        const Entry *entry = order->entries + order->taken;
        for (int64_t i = batch->rows; i < batch->rows + count; i++, entry++) {
            cursor->examples[i] = entry->example;
            signs |= cursor->anchors[i] = entry->anchor;
            cursor->slots[i] = anchor_row(entry->anchor);
        }
        order->taken += count;
        cursor->all_usable &= signs >= 0;
        if (cursor->reader.access == BUFFERED &&
            !batch_reader_from_load(&cursor->reader, order, batch->rows, count, cursor->slots, error))
            return false;
        batch->rows += count;
    }
    return true;
}

static bool is_row_by_row(const BatchCursor *cursor, const Group *group)
{
    return cursor->store->span == 1 && cursor->all_usable && cursor->reader.access != DIRECT &&
           !group->field.timeline;
}

static bool next(Cursor *self, Batch *batch, Error *error)
{
    BatchCursor *cursor = (BatchCursor *)self;
    const Plan *plan = cursor->store->plan;
    *batch = (Batch){.examples = cursor->examples};
    cursor->all_usable = true;
    if (!take_entries(cursor, batch, error))
        return false;
    batch->is_divisible = !cursor->windows;
    for (int64_t g = 0; g < plan->groups.count; g++) {
        batch->is_divisible &= is_row_by_row(cursor, &plan->groups.items[g]);
        const Cells *lengths = plan->groups.items[g].features.items[0]->lengths;
        batch->lengths[g] = cursor->lengths[g];
        for (int64_t i = 0; lengths && i < batch->rows; i++)
            if (!cells_read(lengths, anchor_row(cursor->anchors[i]), 1, &cursor->lengths[g][i], error))
                return false;
    }
    const int64_t to_target =
        cursor->store->layout.examples->after > 0; /* a window has its first target's weight */
    batch->weights = plan->weights ? cursor->weights : NULL;
    for (int64_t i = 0; plan->weights && i < batch->rows; i++)
        TRY(cells_read(plan->weights, anchor_row(cursor->anchors[i]) + to_target, 1, &cursor->weights[i],
                       error));
    return true;
}

static char *const *views_of(const BatchCursor *cursor, int64_t g)
{
    return cursor->reader.views + cursor->store->first_column[g];
}

static void encode_rows(const BatchCursor *cursor, int64_t g, const int64_t *slots, int64_t count, char *out)
{
    const Group *group = &cursor->store->plan->groups.items[g];
    if (group->packed)
        rows_gather(*views_of(cursor, g), slots, count, group->packed->cell_bytes, 1, out);
    else
        group_encode(group, (const void *const *)views_of(cursor, g), slots, count, out);
}

static void encode_run(BatchCursor *cursor, int64_t g, int64_t first_slot, int64_t count, char *out)
{
    const Cells *packed = cursor->store->plan->groups.items[g].packed;
    if (packed) {
        rows_gather(*views_of(cursor, g), &first_slot, 1, packed->cell_bytes, count, out);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        cursor->run[i] = first_slot + i;
    encode_rows(cursor, g, cursor->run, count, out);
}

/* What one example takes in a destination. */
static int64_t example_bytes(const BatchCursor *cursor, const Group *group, const Destination *destination)
{
    const Examples *examples = cursor->store->layout.examples;
    if (group->field.timeline)
        return group_row_bytes(group) / group->field.shape.sizes[0] * destination->steps;
    return group_row_bytes(group) * (group->is_target ? max64(examples->after, 1) : examples->length);
}

static bool encode_example(BatchCursor *cursor, int64_t g, int64_t index, char *out, int64_t bytes,
                           Error *error)
{
    const Examples *examples = cursor->store->layout.examples;
    const Group *group = &cursor->store->plan->groups.items[g];
    int64_t slot = cursor->slots[index], row_bytes = group_row_bytes(group), real = examples->length;
    if (cursor->anchors[index] < 0) {
        memset(out, 0, (size_t)bytes);
    } else if (group->field.timeline) {
        const Feature *feature = group->features.items[0];
        int64_t steps = cursor->lengths[g][index], used = row_bytes / group->field.shape.sizes[0] * steps;
        memset(out + used, 0, (size_t)(bytes - used));
        return feature_encoder(feature)->read_steps(
            feature, *views_of(cursor, g) + slot * feature->cells->cell_bytes, steps, out, error);
    } else if (group->is_target) {
        encode_run(cursor, g, slot + (examples->after > 0), bytes / row_bytes, out);
    } else {
        if (examples->positions && !cells_read(examples->positions, cursor->anchors[index], 1, &real, error))
            return false;
        real = min64(real + 1, examples->length);
        memset(out, 0, (size_t)(bytes - real * row_bytes));
        encode_run(cursor, g, slot + 1 - real, real, out + bytes - real * row_bytes);
    }
    return true;
}

static bool read_field(BatchCursor *cursor, int64_t g, int64_t first, int64_t count,
                       const Destination *destination, Error *error)
{
    const Group *group = &cursor->store->plan->groups.items[g];
    bool direct = cursor->reader.access == DIRECT;
    if (!group->features.items[0]->cells)
        return fail(error, STATUS_BUG, "the target '%s' cannot be read when predicting", group->name);
    if (is_row_by_row(cursor, group)) {
        encode_rows(cursor, g, cursor->slots + first, count, destination->data);
        return true;
    }
    int64_t bytes = example_bytes(cursor, group, destination);
    for (int64_t i = first; i < first + count; i++)
        if ((direct && !batch_reader_from_file(&cursor->reader, g, anchor_row(cursor->anchors[i]),
                                               &cursor->slots[i], error)) ||
            !encode_example(cursor, g, i, (char *)destination->data + (i - first) * bytes, bytes, error))
            return false;
    return true;
}

/* A window is measured once for all its fields, so this goes by example. */
static bool read_windows(BatchCursor *cursor, int64_t first, int64_t count, const Destination *fields,
                         Error *error)
{
    for (int64_t i = first; i < first + count; i++) {
        const int64_t anchor = cursor->anchors[i];
        for (int64_t g = 0; cursor->reader.access == DIRECT && g < cursor->store->plan->groups.count; g++)
            TRY(batch_reader_from_file(&cursor->reader, g, anchor_row(anchor), &cursor->slots[i], error));
        TRY(window_write_example(cursor->windows, cursor->reader.views, cursor->slots[i], anchor, fields,
                                 i - first, error));
    }
    return true;
}

static bool read_batch(Cursor *self, int64_t first, int64_t count, const Destination *fields, Error *error)
{
    BatchCursor *cursor = (BatchCursor *)self;
    const GroupList groups = cursor->store->plan->groups;
    for (int64_t g = 0; g < groups.count; g++)
        if (fields[g].data && !group_needs_writer(&groups.items[g]))
            TRY(read_field(cursor, g, first, count, &fields[g], error));
    return !cursor->windows || read_windows(cursor, first, count, fields, error);
}

static void close_cursor(Cursor *self)
{
    BatchCursor *cursor = (BatchCursor *)self;
    order_free(&cursor->order);
    batch_reader_close(&cursor->reader);
    window_writer_free(cursor->windows);
    free(cursor->examples);
    free(cursor);
}

static bool allocate_arrays(BatchCursor *cursor, const Pass *pass, Error *error)
{
    const RowStore *store = cursor->store;
    int64_t rows = min64(pass->batch_size, store->layout.examples->anchors[pass->split]->count);
    int64_t words = (3 + store->layout.lengths.count + (store->plan->weights != NULL)) * rows + store->span;
    if (!(cursor->examples = allocate_large(words * (int64_t)sizeof(int64_t), "a batch", error)))
        return false;
    cursor->anchors = cursor->examples + rows;
    cursor->slots = cursor->anchors + rows;
    cursor->run = cursor->slots + rows;
    int32_t *lengths = (int32_t *)(cursor->run + store->span);
    for (int64_t g = 0; g < store->plan->groups.count; g++) {
        if (store->plan->groups.items[g].features.items[0]->lengths) {
            cursor->lengths[g] = lengths;
            lengths += rows;
        }
    }
    cursor->weights = (float *)lengths;
    return true;
}

Cursor *cursor_open(const RowStore *store, const Pass *pass, Error *error)
{
    BatchCursor *cursor = allocate(sizeof *cursor);
    *cursor = (BatchCursor){{next, read_batch, close_cursor}, store, .windows = window_writer_new(store)};
    if (allocate_arrays(cursor, pass, error) && batch_reader_open(&cursor->reader, store, pass, error) &&
        order_start(&cursor->order, &store->layout, pass, error))
        return &cursor->base;
    close_cursor(&cursor->base);
    return NULL;
}

int64_t cursor_bytes(const RowStore *store, const Pass *pass)
{
    return batch_reader_bytes(store, pass) + order_bytes(&store->layout, pass);
}
