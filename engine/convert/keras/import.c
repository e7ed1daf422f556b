/*
 * Builds the translated layers over Keras's inputs, checks what only shapes can tell, and loads the weights.
 */
#include "engine/convert/keras/import.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/host.h"
#include "engine/convert/keras/translation.h"

static Label describe_input(const KerasInput *input)
{
    Text text = {0};
    Label label = {{0}};
    for (int axis = 0; axis < input->shape.rank; axis++) {
        text_append(&text, axis ? ", " : "(");
        text_append(&text, input->shape.sizes[axis] == OPEN_SIZE
                               ? "None"
                               : format_double((double)input->shape.sizes[axis]).text);
    }
    text_append(&text, ")");
    strncpy(label.text, text.bytes, sizeof label.text - 1);
    text_free(&text);
    return label;
}

static bool settle_shape(KerasModel *model, const GivenShape *given)
{
    KerasInput *input = !given->input && model->inputs.count == 1 ? model->inputs.items : NULL;
    for (int64_t i = 0; i < model->inputs.count; i++)
        input = text_equal(model->inputs.items[i].name, given->input) ? &model->inputs.items[i] : input;
    if (!input)
        return fail(model->error, STATUS_USAGE, "--shape must name an input of %s, as in --shape %s=30,8",
                    model->file->path, model->inputs.items[0].name);
    bool suits = given->shape.rank == input->shape.rank;
    for (int axis = 0; suits && axis < input->shape.rank; axis++)
        suits = input->shape.sizes[axis] == OPEN_SIZE || input->shape.sizes[axis] == given->shape.sizes[axis];
    if (!suits)
        return fail(model->error, STATUS_USAGE, "--shape gives %s, but the input '%s' has the shape %s",
                    format_shape(given->shape).text, input->name, describe_input(input).text);
    input->shape = given->shape;
    return true;
}

/* An open first axis becomes a timeline. The targets get their shapes once the layers are built. */
static bool make_schema(KerasModel *model, const ImportRequest *request, Schema *schema)
{
    for (int64_t i = 0; i < request->shapes.count; i++)
        TRY(settle_shape(model, &request->shapes.items[i]));
    for (int64_t i = 0; i < model->inputs.count; i++) {
        const KerasInput *input = &model->inputs.items[i];
        Field field = {input->name, .shape = input->shape,
                       .timeline = input->shape.sizes[0] == OPEN_SIZE ? input->name : NULL};
        if (field.timeline)
            field.shape.sizes[0] = MAX_STEPS;
        if (shape_count(field.shape) == 0)
            return fail(model->error, STATUS_USAGE,
                        "%s: the input '%s' has the shape %s, and only a first axis can stay open; give all "
                        "its sizes with --shape %s=N,N,...",
                        model->file->path, input->name, describe_input(input).text, input->name);
        APPEND(model->region, schema->fields, field);
    }
    schema->input_count = (int)schema->fields.count;
    for (int64_t i = 0; i < model->outputs.count; i++) {
        const char *name =
            request->target && model->outputs.count == 1 ? request->target : model->outputs.items[i];
        APPEND(model->region, schema->fields,
               (Field){name, .shape = SHAPE(1), .threshold = 0.5, .imported = true});
    }
    return true;
}

static bool check_outputs(const KerasModel *model)
{
    const Tree *last = tree_item(tree_item(model->layers, tree_count(model->layers) - 1), 0);
    bool distinct =
        model->outputs.count > 1 || text_equal(tree_text(tree_get(last, "name")), model->outputs.items[0]);
    for (int64_t i = 0; i < model->outputs.count; i++)
        for (int64_t earlier = 0; earlier < i; earlier++)
            distinct &= !text_equal(model->outputs.items[i], model->outputs.items[earlier]);
    return distinct ||
           fail(model->error, STATUS_DATA, "%s: each output of the model must come from a layer of its own",
                model->file->path);
}

static Call call_of(KerasModel *model, const char *layer)
{
    const Origin *origin = keras_find_origin(model, layer);
    return (Call){model, origin->entry, *origin, .depth = 1};
}

static void check_axis(KerasModel *model, const Layer *layer)
{
    const Call call = call_of(model, layer->name);
    if (call.origin.axis != -1 && call.origin.axis != layer->output->shape.rank)
        call_refuse(&call,
                    "has axis=%" PRId64
                    ", which cannot be imported exactly: trainer works along the last axis",
                    call.origin.axis);
}

/* With strides, Keras's `same` padding moves with the sequence's length, and ours does not. */
static void check_padding(KerasModel *model, const Graph *graph, const Node *node)
{
    const Axis *axis = node_traits(node).window;
    const Value *out = node->outputs.items[0];
    if (!axis || out->timeline == NO_TIMELINE || axis->stride == 1)
        return;
    const int64_t reach = (axis->size - 1) * axis->dilation;
    const bool valid = graph->timelines.items[out->timeline].add < axis->stride - 1,
               causal = axis->pad == reach;
    const Call call = call_of(model, node->layer);
    if (!valid && !causal && axis->pad != reach / 2)
        call_refuse(&call,
                    "has padding=\"same\" with strides, which cannot be imported exactly for any length");
}

static bool build_graph(KerasModel *model, ChoiceList layers, const Schema *schema, Graph *graph,
                        const Layer **outputs)
{
    *graph = (Graph){0};
    model->obstacles.count = 0; /* those of an earlier try */
    TRY(graph_build(model->region, graph, layers, schema, (Shape[MAX_FIELDS]){0}, NULL, outputs,
                    model->error));
    for (int64_t i = 0; i < graph->layers.count; i++)
        check_axis(model, &graph->layers.items[i]);
    for (int64_t i = 0; i < graph->nodes.count; i++)
        check_padding(model, graph, graph->nodes.items[i]);
    return keras_check_obstacles(model);
}

/*
 * Gives all inputs of open length one timeline; false if there are fewer than two. Keras does not say whether
 * such inputs have equal lengths, so we assume it only when the layers cannot be built otherwise.
 */
static bool share_timelines(Schema *schema)
{
    const char *first = NULL;
    bool changed = false;
    for (Field *field = schema->fields.items; field < schema->fields.items + schema->input_count; field++) {
        changed |= field->timeline && first;
        first = first ? first : field->timeline;
        field->timeline = field->timeline ? first : NULL;
    }
    return changed;
}

static bool shape_targets(KerasModel *model, ChoiceList layers, Schema *schema, const Layer **outputs)
{
    Graph graph;
    if (!build_graph(model, layers, schema, &graph, outputs)) {
        if (!share_timelines(schema))
            return false;
        TRY(build_graph(model, layers, schema, &graph, outputs));
    }
    for (int64_t i = 0; i < model->outputs.count; i++) {
        const Value *value = outputs[i]->output;
        Field *target = &schema->fields.items[schema->input_count + i];
        target->shape = value->shape;
        if (value->timeline == NO_TIMELINE)
            continue;
        const Timeline *timeline = &graph.timelines.items[value->timeline];
        if (timeline->parent != NO_TIMELINE)
            return fail(model->error, STATUS_DATA,
                        "%s: the output '%s' is a sequence of another length than its input",
                        model->file->path, outputs[i]->name);
        target->timeline = schema->fields.items[timeline->field].timeline;
    }
    return true;
}

/* Turns an error of building into one of the file, and points to --shape if an input's length is open. */
static bool blame_file(const KerasModel *model)
{
    for (const KerasInput *input = model->inputs.items; input < model->inputs.items + model->inputs.count;
         input++) {
        if (input->shape.sizes[0] != OPEN_SIZE)
            continue;
        error_append(model->error, " (the input '%s' has the shape %s; --shape fixes its length)",
                     input->name, describe_input(input).text);
        break;
    }
    return archive_blame(model->error);
}

static bool build_model(KerasModel *model, const ImportRequest *request, Imported *imported)
{
    ModelSpec model_spec = {.schema = &imported->schema};
    for (int64_t i = 0; i < tree_count(model->layers); i++) {
        Choice layer;
        if (!choice_read(model->region, layer_kinds, tree_item(model->layers, i), "layer", &layer,
                         model->error))
            return archive_blame(model->error);
        APPEND(model->region, model_spec.layers, layer);
    }
    const Layer *outputs[MAX_FIELDS];
    if (!shape_targets(model, model_spec.layers, &imported->schema, outputs))
        return blame_file(model);
    imported->training = keras_translate_objectives(model, &imported->schema, outputs, request->loss);
    if (options_read(model->region, objective_option_table, imported->training, "the objectives",
                     &model_spec.objective_options, model->error))
        imported->model = model_build(&model_spec, model->error);
    return imported->model || (!request->loss && archive_blame(model->error));
}

static bool load_weights(const KerasModel *model, Imported *imported)
{
    const Graph *graph = &imported->model->graph;
    const int64_t bytes = graph->weight_bytes;
    const char *path = model->file->path;
    WeightSource *source = keras_weight_source(model, graph);
    if (!source)
        return false;
    TRY(weights_read_all(source, graph, NULL, model->error));
    /* A small HDF5 file can declare huge arrays and never write them. Real weights barely compress. */
    if (bytes > 16 * (model->file->bytes + MIB))
        return fail(model->error, STATUS_DATA, "%s is damaged: it declares %s of weights, but is only %s",
                    path, format_bytes(bytes).text, format_bytes(model->file->bytes).text);
    if (bytes > host_free_memory(""))
        return fail(model->error, STATUS_RESOURCE, "not enough memory for the %s of weights in %s",
                    format_bytes(bytes).text, path);
    imported->weights = allocate_large(bytes, "the weights", model->error);
    if (!imported->weights)
        return false;
    TRY(weights_read_all(source, graph, imported->weights, model->error));
    const Parameter *bad = model_find_non_finite(imported->model, imported->weights);
    return !bad ||
           fail(model->error, STATUS_DATA, "%s: the weight %s holds NaN or infinity", path, bad->path);
}

static bool import_file(KerasModel *model, const ImportRequest *request, Imported *imported)
{
    TRY(keras_translate_model(model));
    TRY(check_outputs(model));
    TRY(make_schema(model, request, &imported->schema));
    TRY(build_model(model, request, imported));
    return load_weights(model, imported);
}

bool keras_import(const ImportRequest *request, Imported *imported, Error *error)
{
    *imported = (Imported){0};
    KerasFile file;
    KerasModel model = {&imported->region, &file, request->reporter, error};
    const bool done =
        keras_file_open(&file, model.region, request->path, error) && import_file(&model, request, imported);
    imported->outputs = model.outputs;
    imported->keras_version = file.version;
    keras_file_close(&file);
    if (done && model.mixed_precision)
        report_warning(request->reporter,
                       "%s asks for mixed precision; its weights are taken as they are, and trainer's own "
                       "`precision` applies",
                       request->path);
    return done;
}

void imported_free(Imported *imported)
{
    free(imported->weights);
    model_free(imported->model);
    region_free(&imported->region);
}
