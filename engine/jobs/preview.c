/* The job behind `trainer preview`. */
#include "engine/jobs/preview.h"

#include <math.h>
#include <stdlib.h>

#include "engine/losses/forecast.h"
#include "engine/predict/csv_writer.h"

enum { PREVIEW_BATCH = 64 };

/* One field of one member, with room for an example. */
typedef struct {
    int64_t member;
    int index;
    const Field *field;
    Destination room;
    int window_unit; /* which of them it shows in place of the values, if its room is for ForecastValues */
} ShownField;

typedef struct {
    DatasetList views;
    Cursor *cursors[MAX_FOLDS];
    Batch *batches; /* by view */
    LIST(ShownField) fields;
    double *values; /* of one example */
    int64_t count;
} Preview;

/* Keeps the last layer. With several targets any layer may be an output, so it keeps all valid ones too. */
static Tree *output_layers(Region *region, const Tree *model)
{
    Tree *layers = tree_new(region, TREE_LIST);
    for (int64_t i = 0; tree_is(model, TREE_LIST) && i < tree_count(model); i++) {
        Choice layer;
        Error ignored;
        if (i == tree_count(model) - 1 ||
            choice_read(region, layer_kinds, tree_item(model, i), "layer", &layer, &ignored))
            tree_append(region, layers, tree_item(model, i));
    }
    return layers;
}

Tree *preview_config(Region *region, const Tree *config)
{
    Tree *reduced = tree_copy(region, config), *training = tree_new(region, TREE_MAP);
    tree_set(region, training, "loss", tree_copy(region, tree_get(tree_get(config, "training"), "loss")));
    tree_set(region, training, "folds", tree_copy(region, tree_get(tree_get(config, "training"), "folds")));
    tree_set(region, training, "refits", tree_copy(region, tree_get(tree_get(config, "training"), "refits")));
    tree_set(region, reduced, "training", training);
    tree_set(region, reduced, "model", output_layers(region, tree_get(reduced, "model")));
    tree_remove(reduced, "expect");
    return reduced;
}

static const char *heading(Region *region, const Field *field, int64_t element)
{
    int64_t width = shape_last(field->shape);
    Text name = {0};
    if (field->columns.count != width) {
        csv_name_element(&name, field->name, field->shape, element);
    } else {
        Shape steps = field->shape;
        steps.rank--;
        csv_name_element(&name, field->columns.items[element % width], steps, element / width);
    }
    const char *kept = region_text(region, text_string(&name));
    text_free(&name);
    return kept;
}

static TextList headings(Region *region, const Preview *preview)
{
    TextList names = {0};
    for (const ShownField *shown = preview->fields.items;
         shown < preview->fields.items + preview->fields.count; shown++)
        for (int64_t element = 0; element < shape_count(shown->field->shape); element++)
            APPEND(region, names,
                   member_column_name(region, shown->member, heading(region, shown->field, element)));
    return names;
}

static bool add_field(Region *region, Preview *preview, int64_t member, int index, Error *error)
{
    const Field *field = &preview->views.items[member]->schema.fields.items[index];
    const int64_t count = shape_count(field->shape);
    void *data = allocate_large(count * element_bytes(field->type), "an example", error);
    APPEND(region, preview->fields,
           (ShownField){member, index, field, {data, field->timeline ? field->shape.sizes[0] : 0}});
    preview->count += count;
    return data != NULL;
}

static bool add_window_units(Region *region, Preview *preview, int index, Error *error)
{
    const Field *target = &preview->views.items[0]->schema.fields.items[index];
    for (int part = 0; target->normalized && part < WINDOW_UNITS; part++) {
        Field *field = region_copy(region, target, sizeof *target);
        field->columns = (TextList){0};
        for (int64_t i = 0; i < target->columns.count; i++)
            APPEND(region, field->columns,
                   region_format(region, "%s_%s", target->columns.items[i], window_unit_names[part]));
        const Destination room = {.forecast =
                                      allocate_large(field_forecast_bytes(field), "an example", error)};
        TRY(room.forecast);
        APPEND(region, preview->fields, (ShownField){0, index, field, room, part});
        preview->count += shape_count(field->shape);
    }
    return true;
}

/* An input that the members encode differently comes once for each, as an exported model takes it. */
static bool list_fields(Region *region, Preview *preview, Error *error)
{
    const DatasetList views = preview->views;
    const Schema *schema = &views.items[0]->schema;
    for (int index = 0; index < schema->fields.count; index++) {
        for (int target = index; index == schema->input_count && target < schema->fields.count; target++)
            TRY(add_window_units(region, preview, target, error));
        bool alike = true;
        for (int64_t i = 1; index < schema->input_count && i < views.count; i++)
            alike &= fitted_encode_alike(views.items[0]->fitted, views.items[i]->fitted, index);
        for (int64_t member = 0; member < (alike ? 1 : views.count); member++)
            TRY(add_field(region, preview, member, index, error));
    }
    preview->values = allocate_large(size_product(preview->count, sizeof(double)), "an example", error);
    return preview->values != NULL;
}

static double value_at(const ShownField *shown, int64_t element)
{
    const Field *field = shown->field;
    const void *data = shown->room.data;
    if (shown->room.forecast)
        return shown->window_unit == WINDOW_BASE ? shown->room.forecast[element].base
                                                 : shown->room.forecast[element].unit;
    double value = field->type == TYPE_U8    ? ((const uint8_t *)data)[element]
                   : field->type == TYPE_I32 ? (double)((const int32_t *)data)[element]
                                             : ((const float *)data)[element];
    if (field->scaling.channels == 0)
        return value;
    int64_t channel = element % shape_last(field->shape) % field->scaling.channels;
    return (float)value * field->scaling.scale[channel] + field->scaling.shift[channel];
}

static bool read_example(Preview *preview, int64_t row, Error *error)
{
    double *out = preview->values;
    for (const ShownField *shown = preview->fields.items;
         shown < preview->fields.items + preview->fields.count; shown++) {
        const Field *field = shown->field;
        Cursor *cursor = preview->cursors[shown->member];
        Destination fields[MAX_FIELDS] = {0};
        fields[shown->index] = shown->room;
        TRY(cursor->read(cursor, row, 1, fields, error));
        const int32_t *lengths = preview->batches[shown->member].lengths[shown->index];
        const int64_t count = shape_count(field->shape);
        const int64_t real = field->timeline ? count / field->shape.sizes[0] * lengths[row] : count;
        for (int64_t element = 0; element < count; element++)
            *out++ = element < real ? value_at(shown, element) : NAN;
    }
    return true;
}

static bool show_examples(Preview *preview, int64_t rows, PreviewSink *sink, Reporter *reporter, Error *error)
{
    for (int64_t shown = 0; shown < rows; shown++) {
        const int64_t row = shown % PREVIEW_BATCH;
        /* A task of no rows draws no progress bar among the output, but still hears a signal. */
        if (row == 0)
            TRY(report_progress(reporter, "preview", 0, 0, "rows", error));
        for (int64_t i = 0; row == 0 && i < preview->views.count; i++)
            TRY(preview->cursors[i]->next(preview->cursors[i], &preview->batches[i], error));
        TRY(read_example(preview, row, error));
        TRY(sink->example(sink, preview->values, preview->count, error));
    }
    return true;
}

static bool show(Setup *setup, Split split, int64_t rows, Preview *preview, PreviewSink *sink, Error *error)
{
    TRY(list_fields(&setup->region, preview, error));
    TRY(sink->headings(sink, headings(&setup->region, preview), error));
    for (int64_t i = 0; i < preview->views.count; i++) {
        Dataset *view = preview->views.items[i];
        preview->cursors[i] = view->start(view, &(Pass){split, PREVIEW_BATCH}, error);
        TRY(preview->cursors[i]);
    }
    return show_examples(preview, min64(rows, setup->dataset->examples[split]), sink,
                         setup->environment->reporter, error);
}

/* With folds, every row is shown as the trained members would get it to predict on. */
static bool hold_out_every_fold(Setup *setup, Error *error)
{
    const Ensemble *ensemble = &setup->ensemble;
    for (int64_t i = 0; i < ensemble->views.count; i++) {
        Dataset **view = &ensemble->views.items[i];
        const ViewOptions quiet = {(*view)->memory_bytes + MIB, setup->threads};
        (*view)->close(*view);
        *view = dataset_view(ensemble->table, ensemble->members.items[i].preprocessor,
                             table_fold(ensemble->table, EVERY_FOLD), &quiet, error);
        TRY(*view);
    }
    setup->dataset = ensemble->views.items[0];
    return true;
}

bool preview_run(Setup *setup, const Settings *settings, Split split, int64_t rows, PreviewSink *sink,
                 Error *error)
{
    DataRequest data;
    TRY(setup_data_request(setup, settings, NULL, &data, error));
    TRY(setup_open_data(setup, data, NULL, error));
    if (settings->training.folds && split != SPLIT_TEST && !setup->dataset->windowed) {
        TRY(hold_out_every_fold(setup, error));
        split = SPLIT_VALIDATION;
    }
    const char *key = split == SPLIT_TEST ? "test" : "validation";
    if (split != SPLIT_TRAIN && setup->dataset->examples[split] == 0)
        return fail(error, STATUS_USAGE, "there is no %s split; 'data.%s' makes one", key, key);
    const DatasetList views = ensemble_delivered(&setup->ensemble).views;
    Preview preview = {views, .batches = NEW_ARRAY(&setup->region, Batch, views.count)};
    const bool shown = show(setup, split, rows, &preview, sink, error);
    for (int64_t i = 0; i < views.count && preview.cursors[i]; i++)
        preview.cursors[i]->close(preview.cursors[i]);
    for (int64_t i = 0; i < preview.fields.count; i++) {
        free(preview.fields.items[i].room.data);
        free(preview.fields.items[i].room.forecast);
    }
    free(preview.values);
    return shown;
}
