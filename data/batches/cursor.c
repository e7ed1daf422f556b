/* Takes batches from an order, and encodes them. */
#include "data/batches/cursor.h"

#include "data/batches/fields.h"

typedef struct {
    Cursor cursor;
    const RowStore *store;
    Order order;
    BatchReader stage;
    int64_t *examples; /* owns the arrays below */
    int64_t *anchors, *slots;
    int64_t *run; /* consecutive slots, for one window */
    int32_t *lengths[MAX_FIELDS];
    bool all_usable;
} Reader;

static bool take_entries(Reader *reader, Batch *batch, Error *error)
{
    Order *order = &reader->order;
    while (batch->rows < order->pass.batch_size) {
        if (!order_refill(order, error))
            return false;
        int64_t count = min64(order->pass.batch_size - batch->rows, order->count - order->taken), signs = 0;
        if (count == 0)
            break;
        const Entry *entry = order->entries + order->taken;
        for (int64_t i = batch->rows; i < batch->rows + count; i++, entry++) {
            reader->examples[i] = entry->example;
            signs |= reader->anchors[i] = entry->anchor;
            reader->slots[i] = anchor_row(entry->anchor);
        }
        order->taken += count;
        reader->all_usable &= signs >= 0;
        if (reader->stage.access == BUFFERED &&
            !batch_reader_from_load(&reader->stage, order, batch->rows, count, reader->slots, error))
            return false;
        batch->rows += count;
    }
    return true;
}

static bool next(Cursor *self, Batch *batch, Error *error)
{
    Reader *reader = (Reader *)self;
    const Plan *plan = reader->store->plan;
    *batch = (Batch){.examples = reader->examples};
    reader->all_usable = true;
    if (!take_entries(reader, batch, error))
        return false;
    for (int64_t g = 0; g < plan->groups.count; g++) {
        const Cells *lengths = plan->groups.items[g].features.items[0]->lengths;
        batch->lengths[g] = reader->lengths[g];
        for (int64_t i = 0; lengths && i < batch->rows; i++)
            if (!cells_read(lengths, anchor_row(reader->anchors[i]), 1, &reader->lengths[g][i], error))
                return false;
    }
    return true;
}

static char *const *views_of(const Reader *reader, int64_t g)
{
    return reader->stage.views + reader->store->first_column[g];
}

static void encode_rows(const Reader *reader, int64_t g, const int64_t *slots, int64_t count, char *out)
{
    const Group *group = &reader->store->plan->groups.items[g];
    if (group->packed)
        rows_gather(*views_of(reader, g), slots, count, group->packed->cell_bytes, 1, out);
    else
        group_encode(group, (const void *const *)views_of(reader, g), slots, count, out);
}

static void encode_run(Reader *reader, int64_t g, int64_t first_slot, int64_t count, char *out)
{
    const Cells *packed = reader->store->plan->groups.items[g].packed;
    if (packed) {
        rows_gather(*views_of(reader, g), &first_slot, 1, packed->cell_bytes, count, out);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        reader->run[i] = first_slot + i;
    encode_rows(reader, g, reader->run, count, out);
}

/* What one example takes in a destination. */
static int64_t example_bytes(const Reader *reader, const Group *group, const Destination *destination)
{
    const Examples *examples = reader->store->stock.examples;
    if (group->field.timeline)
        return group_row_bytes(group) / group->field.shape.sizes[0] * destination->steps;
    return group_row_bytes(group) * (group->is_target ? max64(examples->after, 1) : examples->before + 1);
}

static bool encode_example(Reader *reader, int64_t g, int64_t index, char *out, int64_t bytes, Error *error)
{
    const Examples *examples = reader->store->stock.examples;
    const Group *group = &reader->store->plan->groups.items[g];
    int64_t slot = reader->slots[index], row_bytes = group_row_bytes(group), real = examples->before;
    if (reader->anchors[index] < 0) {
        memset(out, 0, (size_t)bytes);
    } else if (group->field.timeline) {
        const Feature *feature = group->features.items[0];
        int64_t steps = reader->lengths[g][index], used = row_bytes / group->field.shape.sizes[0] * steps;
        memset(out + used, 0, (size_t)(bytes - used));
        return feature_encoder(feature)->read_steps(
            feature, *views_of(reader, g) + slot * feature->cells->cell_bytes, steps, out, error);
    } else if (group->is_target) {
        encode_run(reader, g, slot + (examples->after > 0), bytes / row_bytes, out);
    } else {
        if (examples->positions && !cells_read(examples->positions, reader->anchors[index], 1, &real, error))
            return false;
        real = min64(real, examples->before) + 1;
        memset(out, 0, (size_t)(bytes - real * row_bytes));
        encode_run(reader, g, slot + 1 - real, real, out + bytes - real * row_bytes);
    }
    return true;
}

static bool read_field(Reader *reader, int64_t g, int64_t first, int64_t count,
                       const Destination *destination, Error *error)
{
    const Group *group = &reader->store->plan->groups.items[g];
    bool direct = reader->stage.access == DIRECT;
    if (!group->features.items[0]->cells)
        return fail(error, STATUS_BUG, "the target '%s' cannot be read when predicting", group->name);
    if (reader->store->span == 1 && reader->all_usable && !direct && !group->field.timeline) {
        encode_rows(reader, g, reader->slots + first, count, destination->data);
        return true;
    }
    int64_t bytes = example_bytes(reader, group, destination);
    for (int64_t i = first; i < first + count; i++)
        if ((direct && !batch_reader_from_file(&reader->stage, g, anchor_row(reader->anchors[i]),
                                               &reader->slots[i], error)) ||
            !encode_example(reader, g, i, (char *)destination->data + (i - first) * bytes, bytes, error))
            return false;
    return true;
}

static bool read_batch(Cursor *self, int64_t first, int64_t count, const Destination *fields, Error *error)
{
    Reader *reader = (Reader *)self;
    for (int64_t g = 0; g < reader->store->plan->groups.count; g++)
        if (fields[g].data && !read_field(reader, g, first, count, &fields[g], error))
            return false;
    return true;
}

static void close_cursor(Cursor *self)
{
    Reader *reader = (Reader *)self;
    order_free(&reader->order);
    batch_reader_close(&reader->stage);
    free(reader->examples);
    free(reader);
}

static bool allocate_arrays(Reader *reader, const Pass *pass, Error *error)
{
    const RowStore *store = reader->store;
    int64_t rows = min64(pass->batch_size, store->stock.examples->anchors[pass->split]->count);
    int64_t words = (3 + store->stock.lengths.count) * rows + store->span;
    if (!(reader->examples = allocate_large(words * (int64_t)sizeof(int64_t), "a batch", error)))
        return false;
    reader->anchors = reader->examples + rows;
    reader->slots = reader->anchors + rows;
    reader->run = reader->slots + rows;
    int32_t *lengths = (int32_t *)(reader->run + store->span);
    for (int64_t g = 0; g < store->plan->groups.count; g++) {
        if (store->plan->groups.items[g].features.items[0]->lengths) {
            reader->lengths[g] = lengths;
            lengths += rows;
        }
    }
    return true;
}

Cursor *cursor_open(const RowStore *store, const Pass *pass, Error *error)
{
    Reader *reader = allocate(sizeof *reader);
    *reader = (Reader){{next, read_batch, close_cursor}, store};
    if (allocate_arrays(reader, pass, error) && batch_reader_open(&reader->stage, store, pass, error) &&
        order_start(&reader->order, &store->stock, pass, error))
        return &reader->cursor;
    close_cursor(&reader->cursor);
    return NULL;
}

int64_t cursor_bytes(const RowStore *store, const Pass *pass)
{
    return batch_reader_bytes(store, pass) + order_bytes(&store->stock, pass);
}
