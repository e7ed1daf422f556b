/* A cursor that encodes a view's rows as they stand. */
#include "data/batches/plain_rows.h"

#include "data/batches/fields.h"

typedef struct {
    Cursor base;
    const Plan *plan;
    int64_t batch_size, done;
    int64_t *rows;      /* of the batch */
    const void **cells; /* by feature */
} PlainCursor;

bool plain_rows_suit(const Plan *plan)
{
    Table *table = plan->table;
    TRY(table_rows_stand_alone(table) && table->storage.never_spills && plan->kept.count == 0);
    for (int64_t g = 0; g < plan->groups.count; g++)
        TRY(plan->groups.items[g].has_stored_field);
    for (int64_t row = 0; row < table->rows; row++)
        TRY(row_marks(table, row) == (SPLIT_TEST | ROW_STARTS_SERIES));
    return true;
}

static bool next(Cursor *self, Batch *batch, Error *error)
{
    (void)error;
    PlainCursor *cursor = (PlainCursor *)self;
    *batch = (Batch){min64(cursor->batch_size, cursor->plan->table->rows - cursor->done), cursor->rows};
    for (int64_t i = 0; i < batch->rows; i++)
        cursor->rows[i] = cursor->done++;
    return true;
}

static bool read_batch(Cursor *self, int64_t first, int64_t count, const Destination *fields, Error *error)
{
    (void)error;
    const PlainCursor *cursor = (PlainCursor *)self;
    const GroupList groups = cursor->plan->groups;
    const void **cells = cursor->cells;
    for (int64_t g = 0; g < groups.count && !groups.items[g].is_target; g++) {
        if (fields[g].data)
            group_encode(&groups.items[g], cells, cursor->rows + first, count, fields[g].data);
        cells += groups.items[g].features.count;
    }
    return true;
}

/* It lives in the view's region. */
static void close_cursor(Cursor *self)
{
    (void)self;
}

static Cursor *start(Dataset *self, const Pass *pass, Error *error)
{
    (void)error;
    assert(pass->split == SPLIT_TEST && !pass->shuffle && pass->first_batch == 0);
    const Plan *plan = &((View *)self)->plan;
    PlainCursor *cursor = NEW(plan->region, PlainCursor);
    *cursor =
        (PlainCursor){{next, read_batch, close_cursor},
                      plan,
                      pass->batch_size,
                      .rows = NEW_ARRAY(plan->region, int64_t, min64(pass->batch_size, plan->table->rows)),
                      .cells = NEW_ARRAY(plan->region, const void *, plan->features.count)};
    for (int64_t i = 0; i < plan->features.count && !plan->features.items[i]->is_target; i++)
        cursor->cells[i] = plan->features.items[i]->cells->memory;
    return &cursor->base;
}

static bool annotate(Dataset *self, Split split, int64_t example, Annotation *annotation, Error *error)
{
    (void)self, (void)split, (void)error;
    *annotation = (Annotation){.usable = true, .series = example};
    return true;
}

void plain_rows_finish_view(View *view)
{
    Dataset *dataset = &view->dataset;
    const Table *table = view->plan.table;
    dataset->examples[SPLIT_TEST] = dataset->source_rows = table->rows;
    dataset->memory_bytes = table_memory_bytes(table);
    dataset->start = start;
    dataset->annotate = annotate;
}
