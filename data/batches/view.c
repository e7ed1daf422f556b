/* The Dataset contract. */
#include "data/batches/view.h"

#include "data/batches/labels.h"
#include "data/encoders/watch.h"

#include "data/batches/exact.h"

static Cursor *start(Dataset *self, const Pass *pass, Error *error)
{
    Pass complete = *pass;
    complete.shuffle_bytes = pass->shuffle_bytes > 0 ? pass->shuffle_bytes : self->shuffle_bytes;
    return cursor_open(&((Pipeline *)self)->store, &complete, error);
}

static bool annotate(Dataset *self, int64_t example, Annotation *annotation, Error *error)
{
    Pipeline *pipeline = (Pipeline *)self;
    Region *region = &pipeline->annotation;
    int64_t anchor;
    region_free(region);
    if (!cells_read(pipeline->examples.anchors[SPLIT_TEST], example, 1, &anchor, error))
        return false;
    *annotation = (Annotation){anchor >= 0};
    if (self->label_names.count == 0)
        return true;
    return labels_read(region, &pipeline->plan, &pipeline->examples, anchor_row(anchor), &annotation->labels,
                       error);
}

static const Feature *feature_of(const Dataset *self, int field)
{
    return ((const Pipeline *)self)->plan.groups.items[field].features.items[0];
}

static void decode(Dataset *self, int field, const int32_t *tokens, int64_t count, Text *out)
{
    feature_encoder(feature_of(self, field))->decode(feature_of(self, field), tokens, count, out);
}

static bool reference(Dataset *self, Split split, int field, int64_t example, Text *out, Error *error)
{
    const Feature *feature = feature_of(self, field);
    int64_t row;
    return cells_read(((Pipeline *)self)->examples.anchors[split], example, 1, &row, error) &&
           feature_encoder(feature)->reference(feature, row, out, error);
}

static bool exact_values(Dataset *self, Split split, int field, const int64_t *examples, int64_t count,
                         double *out, Error *error)
{
    const Pipeline *pipeline = (Pipeline *)self;
    return group_read_exact_values(&pipeline->plan.groups.items[field], &pipeline->examples, split, examples,
                                   count, out, error);
}

/* Also of files that are held in memory: one that has changed since may have been read half written. */
static bool verify(Dataset *self, Error *error)
{
    const Table *table = &((Pipeline *)self)->table;
    for (int64_t i = 0; i < table->files.count; i++)
        if (table->files.items[i]->verify && !table->files.items[i]->verify(table->files.items[i], error))
            return false;
    const Plan *plan = &((Pipeline *)self)->plan;
    for (int64_t i = 0; i < plan->features.count; i++)
        TRY(feature_verify_files(plan->features.items[i], error));
    return true;
}

static void close_dataset(Dataset *self)
{
    Pipeline *pipeline = (Pipeline *)self;
    plan_free(&pipeline->plan);
    table_finish(&pipeline->table);
    region_free(&pipeline->annotation);
    region_free(&pipeline->region);
    free(pipeline);
}

Pipeline *pipeline_new(const DataRequest *request)
{
    Pipeline *pipeline = allocate(sizeof *pipeline);
    pipeline->dataset = (Dataset){.start = start,
                                  .annotate = annotate,
                                  .decode = decode,
                                  .reference = reference,
                                  .exact_values = exact_values,
                                  .verify = verify,
                                  .close = close_dataset};
    table_start(&pipeline->table, &pipeline->region, request);
    pipeline->plan = (Plan){&pipeline->table, &pipeline->settings};
    return pipeline;
}
