/* The functions of the Dataset contract. */
#include "data/batches/exact.h"
#include "data/batches/labels.h"
#include "data/batches/spans.h"
#include "data/batches/view.h"
#include "data/encoders/image_loader.h"
#include "data/encoders/watch.h"
#include "data/preprocess/timetable.h"

static Cursor *start(Dataset *self, const Pass *pass, Error *error)
{
    Pass complete = *pass;
    complete.shuffle_bytes = pass->shuffle_bytes > 0 ? pass->shuffle_bytes : self->shuffle_bytes;
    return cursor_open(&((View *)self)->store, &complete, error);
}

static bool annotate(Dataset *self, Split split, int64_t example, Annotation *annotation, Error *error)
{
    View *view = (View *)self;
    Region *region = &view->annotation;
    int64_t anchor;
    region_free(region);
    if (!cells_read(view->examples.anchors[split], example, 1, &anchor, error))
        return false;
    *annotation = (Annotation){anchor >= 0};
    int64_t position = 0;
    if (view->examples.positions)
        TRY(cells_read(view->examples.positions, anchor_row(anchor), 1, &position, error));
    annotation->series = anchor_row(anchor) - position;
    const Timetable *timetable = view->plan.timetable;
    if (timetable && timetable->closed_rows.count > 0) {
        bool *closed = NEW_ARRAY(region, bool, view->plan.window.horizon);
        for (int64_t step = 0; step < view->plan.window.horizon; step++)
            closed[step] = timetable_is_closed(timetable, anchor_row(anchor) + step + 1);
        annotation->closed = closed;
    }
    if (self->label_names.count == 0)
        return true;
    return labels_read(region, &view->plan, &view->examples, anchor_row(anchor), &annotation->labels, error);
}

static bool history(Dataset *self, Split split, int64_t example, History *out, Error *error)
{
    const View *view = (View *)self;
    int64_t anchor, position;
    TRY(cells_read(view->examples.anchors[split], example, 1, &anchor, error));
    TRY(cells_read(view->examples.positions, anchor, 1, &position, error));
    const int64_t absent = max64(0, out->count - position - 1);
    for (int64_t i = 0; i < absent; i++)
        out->values[i] = NAN;
    TRY(cells_read(view->plan.groups.items[out->field].features.items[out->column]->cells,
                   anchor + 1 - out->count + absent, out->count - absent, out->values + absent, error));
    return series_columns_name(&view->series, anchor, &out->series, error);
}

static ColumnSpans spans(Dataset *self, Region *region)
{
    return plan_list_spans(region, &((View *)self)->plan);
}

static const Feature *feature_of(const Dataset *self, int field)
{
    return ((const View *)self)->plan.groups.items[field].features.items[0];
}

static void decode(Dataset *self, int field, const int32_t *tokens, int64_t count, Text *out)
{
    feature_encoder(feature_of(self, field))->decode(feature_of(self, field), tokens, count, out);
}

static bool reference(Dataset *self, Split split, int field, int64_t example, Text *out, Error *error)
{
    const Feature *feature = feature_of(self, field);
    int64_t row;
    return cells_read(((View *)self)->examples.anchors[split], example, 1, &row, error) &&
           feature_encoder(feature)->reference(feature, row, out, error);
}

static bool exact_values(Dataset *self, Split split, int field, const int64_t *examples, int64_t count,
                         double *out, Error *error)
{
    const View *view = (View *)self;
    return group_read_exact_values(&view->plan.groups.items[field], &view->examples, split, examples, count,
                                   out, error);
}

static bool image_origin(Dataset *self, Split split, int64_t example, ImageOrigin *origin, Error *error)
{
    View *view = (View *)self;
    const Feature *images = find_image_input(&view->plan.features);
    int64_t anchor;
    ImageFile file = {0};
    TRY(cells_read(view->examples.anchors[split], example, 1, &anchor, error));
    if (images)
        TRY(cells_read(images->origins, anchor_row(anchor), 1, &file, error));
    *origin = (ImageOrigin){NULL, file.height, file.width};
    if (file.height > 0)
        TRY(origin->path = feature_watched_path(&view->annotation, images, file.path, error));
    return true;
}

/* Also of files that are held in memory: one that has changed since may have been read half written. */
static bool verify(Dataset *self, Error *error)
{
    const Plan *plan = &((View *)self)->plan;
    TRY(table_verify_files(plan->table, error));
    for (int64_t i = 0; i < plan->features.count; i++)
        TRY(feature_verify_files(plan->features.items[i], error));
    return true;
}

static void close_dataset(Dataset *self)
{
    View *view = (View *)self;
    if (view->overlay.base)
        table_finish(&view->overlay);
    table_close(view->owned_table);
    preprocessor_close(view->owned_preprocessor);
    region_free(&view->annotation);
    region_free(&view->region);
}

const Dataset view_methods = {
    .start = start,
    .annotate = annotate,
    .history = history,
    .spans = spans,
    .decode = decode,
    .reference = reference,
    .exact_values = exact_values,
    .image_origin = image_origin,
    .verify = verify,
    .close = close_dataset,
};
