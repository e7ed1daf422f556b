/* Puts the graphs and their metadata together, and names the files. */
#include "engine/convert/onnx/export.h"

#include <string.h>

#include "engine/convert/onnx/ports.h"
#include "engine/convert/onnx/raw.h"
#include "engine/convert/onnx/step.h"
#include "engine/convert/onnx/write.h"

/* The ports' names are reserved first, so that a clash never renames one. `raw` may be NULL. */
static Tree *export_model(Region *region, Exporters exporters, StoredMembers members, const Transforms *raw)
{
    OnnxGraph *graph = exporters.items[0].graph;
    const Schema *schema = members.items[0].model->schema;
    const char *names[MAX_FIELDS] = {0}, *unusable = NULL;
    TextList columns = {0};
    for (int64_t i = 0; raw && i < raw->columns.count; i++)
        APPEND(region, columns, onnx_new_name(graph, raw->columns.items[i].name));
    for (int64_t i = raw ? schema->input_count : 0; i < schema->fields.count; i++)
        names[i] = onnx_new_name(graph, schema->fields.items[i].name);
    Tree *metadata = tree_new(region, TREE_MAP);
    tree_set(region, metadata, "inputs",
             raw ? onnx_add_raw_inputs(region, exporters, raw, columns, &unusable)
                 : onnx_add_inputs(region, exporters, members, names));
    for (Exporter *e = exporters.items; e < exporters.items + exporters.count; e++) {
        for (int64_t i = 0; i < e->model->objectives.count; i++)
            e->values[e->model->objectives.items[i].output->index].readers++;
        export_nodes(e, e->model->graph.nodes);
    }
    tree_set(region, metadata, "outputs", onnx_add_outputs(region, exporters, names, unusable));
    if (raw)
        onnx_raise_opset(graph);
    return metadata;
}

static void describe_preprocessing(Region *region, StoredMembers members, Tree *metadata)
{
    const ModelNotes *notes = &members.items[0].notes;
    if (notes->description)
        tree_set(region, metadata, "columns", tree_copy(region, notes->description));
    if (notes->fitted)
        tree_set(region, metadata, "preprocessing", tree_copy(region, notes->fitted));
    Tree *later = members.count > 1
                      ? tree_set(region, metadata, "later_preprocessing", tree_new(region, TREE_LIST))
                      : NULL;
    for (int64_t i = 1; i < members.count; i++)
        tree_append(region, later, tree_copy(region, members.items[i].notes.fitted));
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
    Exporter step = {file->graph, encoder->model, encoder->weights, encoder->signed_weights,
                     NEW_ARRAY(region, Translation, encoder->model->graph.value_count)};
    Tree *decoder = tree_set(region, metadata, "decoder", export_decoder(region, encoder, &step, node));
    tree_set(region, decoder, "target", tree_new_text(region, target->name));
    tree_set(region, decoder, "step_file", tree_new_text(region, basename(file->path)));
    onnx_describe_field(region, decoder, target);
}

static bool write_graphs(Region *region, const ExportRequest *request, const Transforms *raw,
                         Exported *exported, Error *error)
{
    const Model *model = request->members.items[0].model;
    const bool decodes = model->graph.decoder != NULL;
    OnnxGraph graphs[MAX_GRAPHS] = {0};
    const GraphFile files[MAX_GRAPHS] = {{&graphs[0], decodes ? "encoder" : "model", request->path},
                                         {&graphs[1], "step", step_path(region, request->path)}};
    const Exporters exporters = {NEW_ARRAY(region, Exporter, request->members.count), request->members.count};
    for (int64_t i = 0; i < exporters.count; i++) {
        const StoredMember *member = &request->members.items[i];
        exporters.items[i] = (Exporter){&graphs[0], member->model, member->weights, request->signed_weights,
                                        NEW_ARRAY(region, Translation, member->model->graph.value_count)};
    }
    Tree *metadata = export_model(region, exporters, request->members, raw);
    if (decodes)
        add_decoder(region, exporters.items, &files[1], metadata);
    describe_preprocessing(region, request->members, metadata);
    *exported = (Exported){.metadata = metadata};
    bool done = onnx_write(region, files, 1 + decodes, metadata, request, &exported->files, error);
    for (int i = 0; i < MAX_GRAPHS; i++)
        onnx_graph_free(&graphs[i]);
    return done;
}

bool onnx_export(Region *region, const ExportRequest *request, Exported *exported, Error *error)
{
    *exported = (Exported){0};
    if (!request->raw) {
        TRY(onnx_check_rules(request->members.items[0].model->graph.nodes, error));
        return write_graphs(region, request, NULL, exported, error);
    }
    RawModel raw;
    const bool done = raw_model_open(region, request->members, &raw, &exported->obstacles, error) &&
                      write_graphs(region, request, &raw.transforms, exported, error);
    raw_model_close(&raw);
    return done;
}
