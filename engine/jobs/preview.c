/* The job behind `trainer preview`. */
#include "engine/jobs/preview.h"

#include <math.h>
#include <stdlib.h>

#include "engine/model/embeddings.h"
#include "engine/predict/csv_writer.h"

enum { PREVIEW_BATCH = 64 };

/* Room for one example. */
typedef struct {
    const Schema *schema;
    Destination fields[MAX_FIELDS];
    double *values;
    int64_t count;
} Example;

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

static TextList headings(Region *region, const Schema *schema)
{
    TextList names = {0};
    for (int64_t i = 0; i < schema->fields.count; i++)
        for (int64_t element = 0; element < shape_count(schema->fields.items[i].shape); element++)
            APPEND(region, names, heading(region, &schema->fields.items[i], element));
    return names;
}

static bool example_allocate(Example *example, Error *error)
{
    for (int64_t i = 0; i < example->schema->fields.count; i++) {
        const Field *field = &example->schema->fields.items[i];
        int64_t count = shape_count(field->shape);
        example->fields[i] =
            (Destination){allocate_large(count * element_bytes(field->type), "an example", error),
                          field->timeline ? field->shape.sizes[0] : 0};
        TRY(example->fields[i].data);
        example->count += count;
    }
    example->values = allocate_large(size_product(example->count, sizeof(double)), "an example", error);
    return example->values != NULL;
}

static double value_at(const Field *field, const void *data, int64_t element)
{
    double value = field->type == TYPE_U8    ? ((const uint8_t *)data)[element]
                   : field->type == TYPE_I32 ? (double)((const int32_t *)data)[element]
                                             : ((const float *)data)[element];
    if (field->scaling.channels == 0)
        return value;
    int64_t channel = element % shape_last(field->shape) % field->scaling.channels;
    return (float)value * field->scaling.scale[channel] + field->scaling.shift[channel];
}

static void example_convert(Example *example, const Batch *batch, int64_t row)
{
    double *out = example->values;
    for (int64_t i = 0; i < example->schema->fields.count; i++) {
        const Field *field = &example->schema->fields.items[i];
        int64_t count = shape_count(field->shape);
        int64_t real = field->timeline ? count / field->shape.sizes[0] * batch->lengths[i][row] : count;
        for (int64_t element = 0; element < count; element++)
            *out++ = element < real ? value_at(field, example->fields[i].data, element) : NAN;
    }
}

static bool show_examples(Cursor *cursor, Example *example, int64_t rows, PreviewSink *sink,
                          Reporter *reporter, Error *error)
{
    Batch batch;
    for (int64_t shown = 0; shown < rows; shown++) {
        int64_t row = shown % PREVIEW_BATCH;
        if (row == 0) {
            /* A task of no rows draws no progress bar among the output, but still hears a signal. */
            TRY(report_progress(reporter, "preview", 0, 0, "rows", error));
            TRY(cursor->next(cursor, &batch, error));
        }
        TRY(cursor->read(cursor, row, 1, example->fields, error));
        example_convert(example, &batch, row);
        TRY(sink->example(sink, example->values, example->count, error));
    }
    return true;
}

static bool show(Setup *setup, Split split, int64_t rows, Example *example, PreviewSink *sink, Error *error)
{
    Dataset *dataset = setup->dataset;
    TRY(example_allocate(example, error));
    TRY(sink->headings(sink, headings(&setup->region, &dataset->schema), error));
    Cursor *cursor = dataset->start(
        dataset, &(Pass){split, PREVIEW_BATCH, .shuffle_bytes = dataset->shuffle_bytes}, error);
    TRY(cursor);
    bool shown = show_examples(cursor, example, min64(rows, dataset->examples[split]), sink,
                               setup->environment->reporter, error);
    cursor->close(cursor);
    return shown;
}

bool preview_run(Setup *setup, const Settings *settings, Split split, int64_t rows, PreviewSink *sink,
                 Error *error)
{
    const DataRequest data = {
        DATA_TRAIN, settings->sections.data,
        .hints = model_target_hints(&setup->region, settings->layers, &settings->training.objective_options),
        .embeddings = embedding_hints(&setup->region, settings->layers)};
    TRY(setup_open_data(setup, data, error));
    const char *key = split == SPLIT_TEST ? "test" : "validation";
    if (split != SPLIT_TRAIN && setup->dataset->examples[split] == 0)
        return fail(error, STATUS_USAGE, "there is no %s split; 'data.%s' makes one", key, key);
    Example example = {&setup->dataset->schema};
    bool shown = show(setup, split, rows, &example, sink, error);
    for (int i = 0; i < MAX_FIELDS; i++)
        free(example.fields[i].data);
    free(example.values);
    return shown;
}
