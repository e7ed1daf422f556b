/* The rules for convolution and pooling. */
#include <string.h>

#include "engine/convert/onnx/rules.h"

typedef struct {
    int count;
    int64_t sizes[2], strides[2], dilations[2], pads[4];
} Attributes;

static int64_t span_of(Axis axis)
{
    return (axis.size - 1) * axis.dilation + 1;
}

/* Where lengths vary, the output has (steps + this) / stride steps. */
static int64_t steps_offset(const Exporter *e, const Node *node)
{
    const int timeline = node->outputs.items[0]->timeline;
    return timeline == node->inputs.items[0]->timeline ? 0 : e->model->graph.timelines.items[timeline].add;
}

static Attributes attributes_of(const Exporter *e, const Node *node, Axis height, Axis width)
{
    const Value *in = node->inputs.items[0];
    Attributes window = {.count = in->shape.rank - 1};
    for (int i = 0; i < window.count; i++) {
        const Axis axis = i == 0 ? height : width;
        const int64_t both_ends = i == 0 && in->timeline != NO_TIMELINE
                                      ? steps_offset(e, node) + span_of(axis) - axis.stride
                                      : (axis.out - 1) * axis.stride + span_of(axis) - axis.in;
        window.sizes[i] = axis.size;
        window.strides[i] = axis.stride;
        window.dilations[i] = axis.dilation;
        window.pads[i] = axis.pad;
        window.pads[window.count + i] = max64(0, both_ends - axis.pad);
    }
    return window;
}

static void set_attributes(OnnxGraph *graph, const Attributes *window)
{
    onnx_name_after_layer(graph);
    onnx_set_integers(graph, "kernel_shape", window->sizes, window->count);
    onnx_set_integers(graph, "strides", window->strides, window->count);
    onnx_set_integers(graph, "pads", window->pads, 2 * (int64_t)window->count);
}

/* Pads a batch whose sequences are all shorter than the window, which ONNX would refuse. */
static const char *long_enough(Exporter *e, const Node *node, const char *tensor, Axis height)
{
    OnnxGraph *graph = e->graph;
    const Value *in = node->inputs.items[0];
    const int64_t needed = height.stride - steps_offset(e, node), axes = in->shape.rank + 1;
    if (in->timeline == NO_TIMELINE || needed <= 1)
        return tensor;
    int64_t is_end_of_steps[2 * (MAX_RANK + 1)] = {0};
    is_end_of_steps[axes + 2] = 1;
    const char *steps = onnx_sizes(graph, tensor, 2, 1);
    const char *lacking = NODE(graph, "Sub", INTEGERS(graph, needed), steps);
    lacking = NODE(graph, "Max", lacking, INTEGERS(graph, 0));
    return NODE(graph, "Pad", tensor,
                NODE(graph, "Mul", lacking, onnx_integers(graph, is_end_of_steps, 2 * axes)));
}

/* [taps..., inputs, outputs] -> [outputs, inputs, taps...] */
static const char *conv_kernel(Exporter *e, const Parameter *kernel, int64_t outputs)
{
    const Shape ours = kernel->shape;
    const int64_t inputs = ours.sizes[ours.rank - 2] * ours.sizes[ours.rank - 1] / outputs;
    const int64_t taps = shape_count(ours) / inputs / outputs, each = element_bytes(kernel->type);
    const char *from = onnx_weight_values(e, kernel);
    char *data = onnx_block(e->graph, shape_count(ours) * each);
    for (int64_t tap = 0; data && tap < taps; tap++)
        for (int64_t input = 0; input < inputs; input++)
            for (int64_t output = 0; output < outputs; output++, from += each)
                memcpy(data + ((output * inputs + input) * taps + tap) * each, from, (size_t)each);
    const Shape shape = {ours.rank, {outputs, inputs, ours.sizes[0], ours.sizes[1]}};
    return onnx_kernel_tensor(e, kernel, shape, data, 0, onnx_weight_values(e, kernel->scales));
}

static const char *conv_input(Exporter *e, const Node *node)
{
    const ConvNode *conv = node->spec;
    const Value *in = node->inputs.items[0];
    if (in->timeline == NO_TIMELINE)
        return onnx_input_for(e, in, CHANNELS_FIRST, conv->kernel);
    const char *zeroed = onnx_padded_with(e, in, CHANNELS_FIRST, onnx_tensor_in(e, in, CHANNELS_FIRST), 0);
    return onnx_rounded_for(e, long_enough(e, node, zeroed, conv->height), conv->kernel);
}

void export_conv(Exporter *e, const Node *node)
{
    const ConvNode *conv = node->spec;
    const Attributes window = attributes_of(e, node, conv->height, conv->width);
    const char *x = conv_input(e, node);
    const char *kernel = conv_kernel(e, conv->kernel, shape_last(node->outputs.items[0]->shape));
    const char *sum = NODE(e->graph, "Conv", x, kernel, onnx_bias_tensor(e, conv->bias, conv->kernel));
    set_attributes(e->graph, &window);
    onnx_set_integers(e->graph, "dilations", window.dilations, window.count);
    onnx_set_integer(e->graph, "group", conv->groups);
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_FIRST, export_activation(e, sum, conv->activation));
}

void export_conv_transpose(Exporter *e, const Node *node)
{
    const ConvNode *conv = node->spec;
    const Value *in = node->inputs.items[0];
    const Attributes window = attributes_of(e, node, conv->height, conv->width);
    const int64_t untouched[] = {max64(0, conv->height.stride - span_of(conv->height)),
                                 max64(0, conv->width.stride - span_of(conv->width))};
    const char *x = onnx_tensor_in(e, in, CHANNELS_FIRST);
    const char *kernel = conv_kernel(e, conv->kernel, shape_last(in->shape));
    const char *sum = NODE(e->graph, "ConvTranspose", x, kernel, onnx_parameter_tensor(e, conv->bias));
    set_attributes(e->graph, &window);
    onnx_set_integers(e->graph, "dilations", window.dilations, window.count);
    onnx_set_integers(e->graph, "output_padding", untouched, window.count);
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_FIRST, export_activation(e, sum, conv->activation));
}

static const char *pooled(Exporter *e, const Node *node, Layout layout, const char *tensor)
{
    const PoolNode *pool = node->spec;
    if (!pool->global) {
        const Attributes window = attributes_of(e, node, pool->height, pool->width);
        const char *out = NODE(e->graph, pool->average ? "AveragePool" : "MaxPool",
                               long_enough(e, node, tensor, pool->height));
        set_attributes(e->graph, &window);
        return out;
    }
    const int rank = node->inputs.items[0]->shape.rank;
    int64_t axes[MAX_RANK];
    for (int axis = 0; axis < rank - 1; axis++)
        axes[axis] = onnx_axis_in(layout, rank, axis);
    const char *out = NODE(e->graph, pool->average ? "ReduceMean" : "ReduceMax", tensor);
    onnx_name_after_layer(e->graph);
    onnx_set_integers(e->graph, "axes", axes, rank - 1);
    onnx_set_integer(e->graph, "keepdims", 0);
    return out;
}

/* Pooling ones at the real steps gives the share of each window that is real, or whether any of it is. */
static const char *pooled_within_lengths(Exporter *e, const Node *node, Layout layout, const char *x)
{
    OnnxGraph *graph = e->graph;
    const bool average = ((const PoolNode *)node->spec)->average;
    const char *real = onnx_real_steps(e, node->inputs.items[0], layout, x), *zero = onnx_float(graph, 0);
    const char *out =
        pooled(e, node, layout, NODE(graph, "Where", real, x, average ? zero : onnx_float(graph, -INFINITY)));
    const char *ones = onnx_cast(graph, real, ONNX_FLOAT);
    const char *share = pooled(e, node, layout, NODE(graph, "Expand", ones, NODE(graph, "Shape", x)));
    const char *any = NODE(graph, "Greater", share, zero);
    return NODE(graph, "Where", any, average ? NODE(graph, "Div", out, share) : out, zero);
}

void export_pool(Exporter *e, const Node *node)
{
    const Value *in = node->inputs.items[0];
    const bool global = ((const PoolNode *)node->spec)->global;
    const Layout layout = global ? onnx_layout_of(e, in) : CHANNELS_FIRST;
    const char *x = onnx_input_to_move(e, node, layout);
    const char *out =
        in->timeline == NO_TIMELINE ? pooled(e, node, layout, x) : pooled_within_lengths(e, node, layout, x);
    onnx_bind_value(e, node->outputs.items[0], global ? CHANNELS_LAST : layout, out);
}
