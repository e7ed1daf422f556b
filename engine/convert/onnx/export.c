/* Gives the graph its inputs and outputs, describes them in the metadata, and names the files. */
#include "engine/convert/onnx/export.h"

#include <string.h>

#include "engine/convert/onnx/rules.h"
#include "engine/convert/onnx/write.h"

static void set_texts(Region *region, Tree *map, const char *key, TextList texts)
{
    Tree *list = texts.count ? tree_set(region, map, key, tree_new(region, TREE_LIST)) : NULL;
    for (int64_t i = 0; i < texts.count; i++)
        tree_append(region, list, tree_new_text(region, texts.items[i]));
}

static Tree *describe_port(Region *region, Tree *list, Port port)
{
    Tree *tree = tree_append(region, list, tree_new(region, TREE_MAP));
    tree_set(region, tree, "name", tree_new_text(region, port.name));
    tree_set(region, tree, "type", tree_new_text(region, port.type == ONNX_INT32 ? "int32" : "float32"));
    Tree *shape = tree_set(region, tree, "shape", tree_new(region, TREE_LIST));
    tree_append(region, shape, tree_new_text(region, "batch"));
    for (int axis = 0; axis < port.shape.rank; axis++)
        tree_append(region, shape,
                    axis == 0 && port.steps ? tree_new_text(region, port.steps)
                                            : tree_new_integer(region, port.shape.sizes[axis]));
    return tree;
}

static void describe_field(Region *region, Tree *port, const Field *field)
{
    set_texts(region, port, field->kind == FIELD_TOKENS ? "vocabulary" : "classes", field->classes);
    if (field->kind == FIELD_NUMBERS)
        set_texts(region, port, "columns", field->columns);
}

static void add_lengths(Region *region, Exporter *e, int timeline, const char *input, Tree *described)
{
    const Port port = {onnx_new_name(e->graph, region_format(region, "%s_lengths", input)), ONNX_INT32};
    onnx_add_input(e->graph, port);
    describe_port(region, described, port);
    e->lengths[timeline] = port.name;
}

static Tree *add_inputs(Region *region, Exporter *e, const char *const *names)
{
    Tree *described = tree_new(region, TREE_LIST);
    for (int i = 0; i < e->model->schema->input_count; i++) {
        const Value *value = e->model->graph.nodes.items[i]->outputs.items[0]; /* the fields come first */
        const Port port = {names[i], onnx_input_type(value->field), value->shape,
                           onnx_steps_name(e, value->timeline)};
        onnx_add_input(e->graph, port);
        onnx_bind_value(e, value, CHANNELS_LAST, port.name);
        Tree *description = describe_port(region, described, port);
        describe_field(region, description, value->field);
        if (value->timeline == NO_TIMELINE)
            continue;
        if (!e->lengths[value->timeline])
            add_lengths(region, e, value->timeline, port.name, described);
        tree_set(region, description, "lengths", tree_new_text(region, e->lengths[value->timeline]));
    }
    return described;
}

static const char *by_column(OnnxGraph *graph, const char *type, const char *tensor, NumberList numbers)
{
    float *values = NEW_ARRAY(&graph->region, float, numbers.count);
    for (int64_t i = 0; i < numbers.count; i++)
        values[i] = (float)numbers.items[i];
    return numbers.count ? NODE(graph, type, tensor,
                                onnx_small_constant(graph, ONNX_FLOAT, SHAPE(numbers.count), values))
                         : tensor;
}

static const char *in_users_units(Exporter *e, const Objective *objective)
{
    OnnxGraph *graph = e->graph;
    const Field *target = objective->target;
    const char *x = onnx_tensor_in(e, objective->output, CHANNELS_LAST);
    x = export_activation(e, x, (Activation){objective->delivered});
    x = by_column(graph, "Add", by_column(graph, "Mul", x, target->scale), target->shift);
    if (target->logarithmic)
        x = NODE(graph, "Sub", NODE(graph, "Exp", x), onnx_float(graph, 1));
    return onnx_padded_with(e, objective->output, CHANNELS_LAST, x, 0);
}

static Tree *add_outputs(Region *region, Exporter *e, const char *const *names)
{
    Tree *described = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < e->model->objectives.count; i++) {
        const Objective *objective = &e->model->objectives.items[i];
        const Value *output = objective->output;
        if (objective->target->kind == FIELD_TOKENS)
            continue;
        const Port port = {names[objective->field], ONNX_FLOAT, output->shape,
                           onnx_steps_name(e, output->timeline)};
        e->graph->layer = port.name;
        onnx_add_output(e->graph, port, in_users_units(e, objective));
        Tree *description = describe_port(region, described, port);
        describe_field(region, description, objective->target);
        if (objective->target->classes.count == 2)
            tree_set(region, description, "threshold", tree_new_number(region, objective->threshold));
    }
    return described;
}

/* The fields' names are reserved first, so that a clash never renames an input or an output. */
static Tree *export_model(Region *region, Exporter *e)
{
    const Schema *schema = e->model->schema;
    const char *names[MAX_FIELDS] = {0};
    for (int64_t i = 0; i < schema->fields.count; i++)
        names[i] = onnx_new_name(e->graph, schema->fields.items[i].name);
    for (int64_t i = 0; i < e->model->objectives.count; i++)
        e->values[e->model->objectives.items[i].output->index].readers++;
    Tree *metadata = tree_new(region, TREE_MAP);
    tree_set(region, metadata, "inputs", add_inputs(region, e, names));
    export_nodes(e, e->model->graph.nodes);
    tree_set(region, metadata, "outputs", add_outputs(region, e, names));
    return metadata;
}

static const char *step_path(Region *region, const char *path)
{
    const char *extension = strrchr(path, '.');
    const size_t stem = text_equal(extension, ".onnx") ? (size_t)(extension - path) : strlen(path);
    return region_format(region, "%.*s.step.onnx", (int)stem, path);
}

static void add_decoder(Region *region, Exporter *encoder, const GraphFile *file, Tree *metadata)
{
    const Node *node = encoder->model->graph.decoder;
    const Field *target = node->inputs.items[DECODER_TOKENS]->field;
    Exporter step = {file->graph, encoder->model, encoder->weights, encoder->signed_weights};
    Tree *decoder = tree_set(region, metadata, "decoder", export_decoder(region, encoder, &step, node));
    tree_set(region, decoder, "target", tree_new_text(region, target->name));
    tree_set(region, decoder, "step_file", tree_new_text(region, basename(file->path)));
    describe_field(region, decoder, target);
}

bool onnx_export(Region *region, const ExportRequest *request, Exported *exported, Error *error)
{
    const Model *model = request->model;
    TRY(onnx_check_rules(model->graph.nodes, error));
    const bool decodes = model->graph.decoder != NULL;
    OnnxGraph graphs[MAX_GRAPHS] = {0};
    const GraphFile files[MAX_GRAPHS] = {{&graphs[0], decodes ? "encoder" : "model", request->path},
                                         {&graphs[1], "step", step_path(region, request->path)}};
    Exporter e = {&graphs[0], model, request->weights, request->signed_weights,
                  NEW_ARRAY(region, Translation, model->graph.value_count)};
    Tree *metadata = export_model(region, &e);
    if (decodes)
        add_decoder(region, &e, &files[1], metadata);
    if (request->notes->description)
        tree_set(region, metadata, "columns", tree_copy(region, request->notes->description));
    if (request->notes->fitted)
        tree_set(region, metadata, "preprocessing", tree_copy(region, request->notes->fitted));
    *exported = (Exported){.metadata = metadata};
    bool done = onnx_write(region, files, 1 + decodes, metadata, request, &exported->files, error);
    for (int i = 0; i < MAX_GRAPHS; i++)
        onnx_graph_free(&graphs[i]);
    return done;
}
