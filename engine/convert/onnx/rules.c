/* The table of rules, one for each node type, and the short rules themselves. */
#include "engine/convert/onnx/rules.h"

#include <string.h>

#include "engine/nodes/conv_transpose.h"
#include "engine/nodes/distort.h"
#include "engine/nodes/masking.h"
#include "engine/nodes/number_embedding.h"
#include "engine/nodes/parts.h"
#include "engine/nodes/resample.h"
#include "engine/nodes/scale_vectors.h"
#include "engine/nodes/scaling.h"
#include "engine/nodes/transformer.h"

/* The graph's inputs are bound beforehand, and a decoder has a graph of its own. */
static void export_nothing(Exporter *e __attribute__((unused)), const Node *node __attribute__((unused)))
{
}

/* For what happens only in training, for packing, as ONNX keeps the padding, and for broadcasting, which its
 * merges do themselves. */
static void export_unchanged(Exporter *e, const Node *node)
{
    const Value *in = node->inputs.items[0];
    onnx_bind_value(e, node->outputs.items[0], onnx_layout_of(e, in),
                    onnx_tensor_in(e, in, onnx_layout_of(e, in)));
}

static void bind_layer_output(Exporter *e, const Node *node, Layout layout, const char *tensor)
{
    onnx_name_after_layer(e->graph);
    onnx_bind_value(e, node->outputs.items[0], layout, tensor);
}

/* An input's scaling is part of its encoding, so it arrives as floats unless it holds indices. */
static void export_convert(Exporter *e, const Node *node)
{
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    const bool from_integers = in->field && onnx_input_type(in->field) == ONNX_INT32;
    const char *x = onnx_tensor_in(e, in, CHANNELS_LAST);
    if (from_integers != (out->type == TYPE_I32))
        x = onnx_cast(e->graph, x, from_integers ? ONNX_FLOAT : ONNX_INT32);
    onnx_bind_value(e, out, CHANNELS_LAST, x);
}

static void export_embedding(Exporter *e, const Node *node)
{
    const char *indices = onnx_tensor_in(e, node->inputs.items[0], CHANNELS_LAST);
    const EmbeddingNode *spec = node->spec;
    const char *rows = NODE(e->graph, "Gather", onnx_parameter_tensor(e, spec->table), indices);
    if (spec->scale != 1)
        rows = NODE(e->graph, "Mul", rows, onnx_float(e->graph, spec->scale));
    bind_layer_output(e, node, CHANNELS_LAST, rows);
}

static const char *gelu(OnnxGraph *graph, const char *x)
{
    const char *error_function = NODE(graph, "Erf", NODE(graph, "Div", x, onnx_float(graph, (float)M_SQRT2)));
    const char *doubled = NODE(graph, "Mul", x, NODE(graph, "Add", error_function, onnx_float(graph, 1)));
    return NODE(graph, "Mul", doubled, onnx_float(graph, 0.5f));
}

const char *export_activation(Exporter *e, const char *tensor, Activation activation)
{
    static const char *const types[] = {
        [ACTIVATION_RELU] = "Relu",
        [ACTIVATION_LEAKY_RELU] = "LeakyRelu",
        [ACTIVATION_ELU] = "Elu",
        [ACTIVATION_TANH] = "Tanh",
        [ACTIVATION_SIGMOID] = "Sigmoid",
        [ACTIVATION_SOFTPLUS] = "Softplus",
        [ACTIVATION_EXPONENTIAL] = "Exp",
        [ACTIVATION_SOFTMAX] = "Softmax",
        [ACTIVATION_HARD_SIGMOID] = "HardSigmoid",
        [ACTIVATION_HARD_SILU] = "HardSwish",
        [ACTIVATION_SELU] = "Selu",
        [ACTIVATION_SOFTSIGN] = "Softsign",
        [ACTIVATION_LEGACY_HARD_SIGMOID] = "HardSigmoid",
    };
    if (activation.kind == ACTIVATION_LINEAR)
        return tensor;
    if (activation.kind == ACTIVATION_GELU)
        return gelu(e->graph, tensor);
    if (activation.kind == ACTIVATION_SILU)
        return NODE(e->graph, "Mul", tensor, NODE(e->graph, "Sigmoid", tensor));
    if (activation.kind == ACTIVATION_MISH)
        return NODE(e->graph, "Mul", tensor, NODE(e->graph, "Tanh", NODE(e->graph, "Softplus", tensor)));
    if (activation.kind == ACTIVATION_RELU6)
        return NODE(e->graph, "Clip", tensor, onnx_float(e->graph, 0), onnx_float(e->graph, 6));
    const char *out = NODE(e->graph, types[activation.kind], tensor);
    if (activation.kind == ACTIVATION_LEAKY_RELU)
        onnx_set_float(e->graph, "alpha", activation.slope);
    if (activation.kind == ACTIVATION_HARD_SIGMOID)
        onnx_set_float(e->graph, "alpha", 1.0f / 6);
    return out;
}

static void export_activation_node(Exporter *e, const Node *node)
{
    const Activation *activation = node->spec;
    const Value *in = node->inputs.items[0];
    const Layout layout = activation->kind == ACTIVATION_SOFTMAX ? CHANNELS_LAST : onnx_layout_of(e, in);
    bind_layer_output(e, node, layout, export_activation(e, onnx_tensor_in(e, in, layout), *activation));
}

static void export_merge(Exporter *e, const Node *node, const char *type)
{
    const Layout layout = onnx_layout_of(e, node->inputs.items[0]);
    const char **parts = NEW_ARRAY(&e->graph->region, const char *, node->inputs.count);
    for (int64_t i = 0; i < node->inputs.count; i++)
        parts[i] = onnx_tensor_in(e, node->inputs.items[i], layout);
    bind_layer_output(e, node, layout, onnx_add_node(e->graph, type, parts, node->inputs.count));
}

static void export_add(Exporter *e, const Node *node)
{
    export_merge(e, node, "Add");
}

static void export_multiply(Exporter *e, const Node *node)
{
    export_merge(e, node, "Mul");
}

static void export_concatenate(Exporter *e, const Node *node)
{
    const Value *out = node->outputs.items[0];
    export_merge(e, node, "Concat");
    onnx_set_integer(
        e->graph, "axis",
        onnx_axis_in(onnx_layout_of(e, out), out->shape.rank, ((const ConcatenateNode *)node->spec)->axis));
}

/* In Reshape's sizes, 0 keeps that axis of the input and -1 takes what is left. */
static const char *sizes_of(Exporter *e, const Value *value, int64_t batch)
{
    int64_t sizes[MAX_RANK + 1] = {batch};
    memcpy(sizes + 1, value->shape.sizes, sizeof value->shape.sizes);
    if (value->timeline != NO_TIMELINE)
        sizes[1] = 0;
    return onnx_integers(e->graph, sizes, value->shape.rank + 1);
}

static void export_reshape(Exporter *e, const Node *node)
{
    const char *x = onnx_input_to_move(e, node, CHANNELS_LAST);
    bind_layer_output(e, node, CHANNELS_LAST,
                      NODE(e->graph, "Reshape", x, sizes_of(e, node->outputs.items[0], 0)));
}

static void export_permute(Exporter *e, const Node *node)
{
    const Value *in = node->inputs.items[0];
    int64_t order[MAX_RANK + 1] = {0};
    for (int axis = 0; axis < in->shape.rank; axis++)
        order[axis + 1] = ((const PermuteNode *)node->spec)->order[axis] + 1;
    bind_layer_output(e, node, CHANNELS_LAST,
                      NODE(e->graph, "Transpose", onnx_input_to_move(e, node, CHANNELS_LAST)));
    onnx_set_integers(e->graph, "perm", order, in->shape.rank + 1);
}

/* The body takes every step of every example, padding too, as one batch. */
static void export_frames(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const Body *spec = node->spec;
    const Shape result = spec->result->shape;
    const char *x = onnx_tensor_in(e, node->inputs.items[0], CHANNELS_LAST);
    onnx_bind_value(e, spec->frame, CHANNELS_LAST, NODE(graph, "Reshape", x, sizes_of(e, spec->frame, -1)));
    export_nodes(e, spec->nodes);
    graph->layer = node->layer;
    const char *frames = onnx_tensor_in(e, spec->result, CHANNELS_LAST), *outer = onnx_sizes(graph, x, 0, 2);
    const char *sizes = onnx_concat(graph, outer, onnx_integers(graph, result.sizes, result.rank), 0);
    bind_layer_output(e, node, CHANNELS_LAST, NODE(graph, "Reshape", frames, sizes));
}

typedef struct {
    const NodeType *type;
    Rule *rule;
    StepRule *step;
} Row;

static const Row rules[] = {
    {&field_node, export_nothing},
    {&convert_node, export_convert},
    {&linear_node, export_linear},
    {&embedding_node, export_embedding},
    {&number_embedding_node, export_number_embedding},
    {&scale_vectors_node, export_scale_vectors},
    {&activation_node, export_activation_node},
    {&dropout_node, export_unchanged},
    {&channel_dropout_node, export_unchanged},
    {&augment_node, export_unchanged},
    {&warp_node, export_unchanged},
    {&recolour_node, export_unchanged},
    {&broadcast_node, export_unchanged},
    {&resample_node, export_resample},
    {&rescale_node, export_rescale},
    {&channel_affine_node, export_channel_affine},
    {&standardize_node, export_standardize},
    {&add_node, export_add},
    {&multiply_node, export_multiply},
    {&concatenate_node, export_concatenate},
    {&reshape_node, export_reshape},
    {&permute_node, export_permute},
    {&conv_node, export_conv},
    {&conv_transpose_node, export_conv_transpose},
    {&pool_node, export_pool},
    {&batch_norm_node, export_batch_norm},
    {&layer_norm_node, export_layer_norm},
    {&response_norm_node, export_response_norm},
    {&recurrent_node, export_recurrent},
    {&frames_node, export_frames},
    {&pack_node, export_unchanged},
    {&unpack_node, export_unchanged},
    {&position_node, export_position},
    {&attention_node, export_attention},
    {&additive_attention_node, export_additive_attention},
    {&mark_node, export_mark},
    {&sift_node, export_sift},
    {&unsift_node, export_unsift},
    {&flip_node, export_flip},
    {&slice_node, export_slice},
    {&learned_node, export_learned},
    {&decoder_node, export_nothing, export_recurrent_step},
    {&transformer_decoder_node, export_nothing, export_transformer_step},
};

static const Row *row_for(const NodeType *type)
{
    for (int64_t row = 0; row < COUNT_OF(rules); row++)
        if (rules[row].type == type)
            return &rules[row];
    return NULL;
}

StepRule *onnx_step_rule(const Node *decoder)
{
    return row_for(decoder->type)->step;
}

bool onnx_check_rules(NodeList nodes, Error *error)
{
    for (int64_t i = 0; i < nodes.count; i++) {
        const Node *node = nodes.items[i];
        if (!row_for(node->type))
            return fail(error, STATUS_USAGE,
                        "layer '%s' cannot be exported: its '%s' node has no rule for ONNX", node->layer,
                        node->type->name);
        const Body *body = node_traits(node).body;
        if (body)
            TRY(onnx_check_rules(body->nodes, error));
    }
    return true;
}

static void count_readers(Exporter *e, const Node *node)
{
    for (int64_t i = 0; i < node->inputs.count; i++) {
        e->values[node->inputs.items[i]->index].readers++;
        e->values[node->inputs.items[i]->index].reader = node;
    }
    const Body *body = node_traits(node).body;
    if (body)
        e->values[body->result->index].readers++;
}

void export_nodes(Exporter *e, NodeList nodes)
{
    for (int64_t i = 0; i < nodes.count; i++)
        if (node_is_used(nodes.items[i]))
            count_readers(e, nodes.items[i]);
    for (int64_t i = 0; i < nodes.count; i++) {
        e->graph->layer = nodes.items[i]->layer;
        if (node_is_used(nodes.items[i]))
            row_for(nodes.items[i]->type)->rule(e, nodes.items[i]);
    }
}
