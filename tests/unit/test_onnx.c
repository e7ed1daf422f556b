/* Exported graphs, read back: their wiring, names and weights. tests/interop runs them. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/convert/onnx/export.h"
#include "engine/store/files.h"
#include "onnx.pb-c.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"
#include "tests/support/toy_models.h"

typedef struct {
    Toy toy;
    char folder[32];
    const char *weights;
    Exported exported;
} Trial;

static void export_toy(Trial *trial, bool external_data)
{
    Toy *toy = &trial->toy;
    strcpy(trial->folder, "/tmp/test_onnx.XXXXXX");
    assert_non_null(mkdtemp(trial->folder));
    const ExportRequest request = {{&(StoredMember){toy->model, trial->weights}, 1},
                                   path_in(&toy->region, trial->folder, "toy.onnx"),
                                   external_data};
    assert_ok(onnx_export(&toy->region, &request, &trial->exported, &toy->error), toy->error);
}

static void trial_open(Trial *trial, const char *config, bool external_data)
{
    toy_open(&trial->toy, config, 2);
    trial->weights = (const char *)toy_block(&trial->toy, BLOCK_WEIGHTS);
    export_toy(trial, external_data);
}

static void trial_close(Trial *trial)
{
    for (int64_t i = 0; i < trial->exported.files.count; i++)
        assert_int_equal(unlink(trial->exported.files.items[i].path), 0);
    assert_int_equal(rmdir(trial->folder), 0);
    toy_close(&trial->toy);
}

static const uint8_t *read_bytes(Trial *trial, int64_t index)
{
    const ExportedFile *file = &trial->exported.files.items[index];
    uint8_t *bytes = region_allocate(&trial->toy.region, (size_t)file->bytes + 1);
    FILE *stream = fopen(file->path, "rb");
    assert_int_equal(fread(bytes, 1, (size_t)file->bytes + 1, stream), file->bytes);
    fclose(stream);
    return bytes;
}

static void *allocate_in(void *region, size_t bytes)
{
    return region_allocate(region, bytes);
}

static void keep(void *region __attribute__((unused)), void *block __attribute__((unused)))
{
}

static const Onnx__GraphProto *read_graph(Trial *trial, int64_t index)
{
    ProtobufCAllocator allocator = {allocate_in, keep, &trial->toy.region};
    const Onnx__ModelProto *model = onnx__model_proto__unpack(
        &allocator, (size_t)trial->exported.files.items[index].bytes, read_bytes(trial, index));
    assert_non_null(model);
    assert_int_equal(model->opset_import[0]->version, ONNX_OPSET);
    return model->graph;
}

static const Onnx__TensorProto *find_constant(const Onnx__GraphProto *graph, const char *name)
{
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (text_equal(graph->initializer[i]->name, name))
            return graph->initializer[i];
    return NULL;
}

static const Onnx__NodeProto *find_node(const Onnx__GraphProto *graph, const char *name)
{
    for (size_t i = 0; i < graph->n_node; i++)
        if (text_equal(graph->node[i]->name, name))
            return graph->node[i];
    fail_msg("no node is named %s", name);
    return NULL;
}

static void define(Region *region, Tree *defined, const char *name)
{
    if (tree_get(defined, name))
        fail_msg("%s is defined twice", name);
    tree_set(region, defined, name, tree_new(region, TREE_NULL));
}

static void check_wiring(Region *region, const Onnx__GraphProto *graph)
{
    Tree *tensors = tree_new(region, TREE_MAP), *nodes = tree_new(region, TREE_MAP);
    for (size_t i = 0; i < graph->n_input; i++)
        define(region, tensors, graph->input[i]->name);
    for (size_t i = 0; i < graph->n_initializer; i++)
        define(region, tensors, graph->initializer[i]->name);
    for (Onnx__NodeProto **node = graph->node; node < graph->node + graph->n_node; node++) {
        define(region, nodes, (*node)->name);
        for (size_t i = 0; i < (*node)->n_input; i++)
            if (*(*node)->input[i] && !tree_get(tensors, (*node)->input[i]))
                fail_msg("%s reads %s, which is not defined", (*node)->name, (*node)->input[i]);
        for (size_t i = 0; i < (*node)->n_output; i++)
            define(region, tensors, (*node)->output[i]);
    }
    for (size_t i = 0; i < graph->n_output; i++)
        assert_non_null(tree_get(tensors, graph->output[i]->name));
}

static void check_wiring_and_weights(const char *const *models)
{
    for (const char *const *config = models; *config; config++) {
        Trial trial;
        trial_open(&trial, *config, false);
        const Graph *ours = &trial.toy.model->graph;
        assert_int_equal(trial.exported.files.count, ours->decoder ? 2 : 1);
        const Onnx__GraphProto *first = read_graph(&trial, 0),
                               *last = read_graph(&trial, trial.exported.files.count - 1);
        check_wiring(&trial.toy.region, first);
        check_wiring(&trial.toy.region, last);
        for (int64_t i = 0; i < ours->parameters.count; i++)
            if (!find_constant(first, ours->parameters.items[i]->path) &&
                !find_constant(last, ours->parameters.items[i]->path))
                fail_msg("%s is missing from %s", ours->parameters.items[i]->path, *config);
        trial_close(&trial);
    }
}

/* Every layer is in some toy model, so this also fails for a node that has no export rule. */
TEST(every_toy_model_is_wired_and_has_all_its_weights)
{
    check_wiring_and_weights(toy_models);
    check_wiring_and_weights(toy_sharing_models);
}

TEST(a_node_without_a_rule_is_refused_by_name)
{
    Toy toy;
    toy_open(&toy,
             "inputs: {x: {shape: [4, 3]}}\ntargets: {y: {shape: [4, 2]}}\n"
             "model: [time_distributed: [dense: {name: inner, units: 2}]]",
             2);
    Node *node = node_traits(toy.model->graph.layers.items[0].output->producer).body->nodes.items[0];
    NodeType novel = *node->type;
    novel.name = "novel";
    node->type = &novel;
    const ExportRequest request = {{&(StoredMember){toy.model, toy_block(&toy, BLOCK_WEIGHTS)}, 1},
                                   "absent/toy.onnx"};
    assert_fails(onnx_export(&toy.region, &request, &(Exported){0}, &toy.error), toy.error, STATUS_USAGE,
                 "layer 'inner' cannot be exported: its 'novel' node has no rule");
    toy_close(&toy);
}

static const char SEQUENCES[] = "inputs: {x: {shape: [9, 3], timeline: n}}\ntargets: {y: {shape: [300]}}\n"
                                "model: [conv1d: {name: edges, filters: 4, kernel_size: 2}, lstm: {name: "
                                "memory, units: 2}, dense: {name: y, units: auto}]";

static float ours_at(const Trial *trial, int parameter, int64_t at)
{
    return (
        (const float *)(trial->weights + trial->toy.model->graph.parameters.items[parameter]->offset))[at];
}

static float theirs_at(const Onnx__GraphProto *graph, const char *name, int64_t at)
{
    return ((const float *)find_constant(graph, name)->raw_data.data)[at];
}

TEST(layers_keep_their_names_and_sequences_get_open_axes)
{
    Trial trial;
    trial_open(&trial, SEQUENCES, false);
    const Onnx__GraphProto *graph = read_graph(&trial, 0);
    assert_string_equal(find_node(graph, "edges")->op_type, "Conv");
    assert_string_equal(find_node(graph, "memory")->op_type, "LSTM");
    assert_string_equal(find_node(graph, "y")->op_type, "Gemm");
    assert_string_equal(graph->input[0]->type->tensor_type->shape->dim[0]->dim_param, "batch");
    assert_string_equal(graph->input[0]->type->tensor_type->shape->dim[1]->dim_param, "x_steps");
    assert_string_equal(graph->input[1]->name, "x_lengths");
    assert_string_equal(graph->output[0]->name, "y");
    trial_close(&trial);
}

TEST(kernels_are_rearranged_as_onnx_wants_them)
{
    Trial trial;
    trial_open(&trial, SEQUENCES, false);
    const Onnx__GraphProto *graph = read_graph(&trial, 0);
    /* Tap 1, input 0, output 2: [2, 3, 4] becomes [4, 3, 2]. */
    assert_near(theirs_at(graph, "edges/kernel", 13), ours_at(&trial, 0, 14), 0);
    /* Input 1, first unit of the output gate: [4, ifco] becomes [iofc, 4]. */
    assert_near(theirs_at(graph, "memory/kernel", 9), ours_at(&trial, 2, 14), 0);
    assert_near(theirs_at(graph, "memory/bias", 4), ours_at(&trial, 4, 2), 0);
    assert_near(theirs_at(graph, "memory/bias", 12), 0, 0);
    trial_close(&trial);
}

TEST(external_data_holds_the_large_weights_at_aligned_offsets)
{
    Trial trial;
    trial_open(&trial, SEQUENCES, true);
    const Onnx__GraphProto *graph = read_graph(&trial, 1);
    const Onnx__TensorProto *bias = find_constant(graph, "y/bias");
    assert_true(find_constant(graph, "edges/bias")->has_raw_data);
    assert_false(bias->has_raw_data);
    assert_string_equal(bias->external_data[0]->value, "toy.onnx.data");
    assert_string_equal(bias->external_data[1]->value, "4096");
    assert_string_equal(bias->external_data[2]->value, "1200");
    assert_memory_equal(read_bytes(&trial, 0) + 4096,
                        trial.weights + trial.toy.model->graph.parameters.items[6]->offset, 1200);
    trial_close(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_toy_model_is_wired_and_has_all_its_weights),
        cmocka_unit_test(a_node_without_a_rule_is_refused_by_name),
        cmocka_unit_test(layers_keep_their_names_and_sequences_get_open_axes),
        cmocka_unit_test(kernels_are_rearranged_as_onnx_wants_them),
        cmocka_unit_test(external_data_holds_the_large_weights_at_aligned_offsets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
