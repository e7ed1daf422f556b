/*
 * Weights and the products with them. An int8 product is written as QDQ: a float node whose input passes
 * through QuantizeLinear and DequantizeLinear, and whose weights come from a DequantizeLinear.
 */
#include <string.h>

#include "engine/convert/onnx/rules.h"

enum { UNSIGNED_ZERO = 128 };

const void *onnx_weight_values(const Exporter *e, const Parameter *parameter)
{
    return parameter ? e->weights + parameter->offset : NULL;
}

const char *onnx_parameter_tensor(Exporter *e, const Parameter *parameter)
{
    if (!parameter)
        return NULL;
    return onnx_kernel_tensor(e, parameter, parameter->shape, onnx_weight_values(e, parameter),
                              parameter->shape.rank - 1, onnx_weight_values(e, parameter->scales));
}

static const char *dequantized(Exporter *e, const Parameter *parameter, const char *integers, OnnxType type,
                               const float *scales, int64_t axis)
{
    OnnxGraph *graph = e->graph;
    const Shape outputs = SHAPE(shape_last(parameter->shape));
    const int64_t bytes = outputs.sizes[0] * (int64_t)sizeof(int32_t);
    void *zeros = onnx_block(graph, bytes);
    const char *scale = onnx_constant(graph, region_format(&graph->region, "%s_scales", parameter->path),
                                      ONNX_FLOAT, outputs, scales);
    const char *zero =
        onnx_constant(graph, region_format(&graph->region, "%s_zeros", parameter->path), type, outputs,
                      zeros ? memset(zeros, type == ONNX_UINT8 ? UNSIGNED_ZERO : 0, (size_t)bytes) : NULL);
    const char *out = NODE(graph, "DequantizeLinear", integers, scale, zero);
    onnx_set_integer(graph, "axis", axis);
    return out;
}

/* On x86 without VNNI, ONNX Runtime's products of uint8 and int8 saturate, and those of two uint8 do not. */
static const uint8_t *as_unsigned(OnnxGraph *graph, const int8_t *levels, int64_t count)
{
    uint8_t *shifted = levels ? onnx_block(graph, count) : NULL;
    for (int64_t i = 0; shifted && i < count; i++)
        shifted[i] = (uint8_t)(levels[i] + UNSIGNED_ZERO);
    return shifted;
}

const char *onnx_kernel_tensor(Exporter *e, const Parameter *kernel, Shape shape, const void *data,
                               int64_t output_axis, const float *scales)
{
    if (!kernel->scales)
        return onnx_constant(e->graph, kernel->path, ONNX_FLOAT, shape, data);
    const OnnxType type = e->signed_weights ? ONNX_INT8 : ONNX_UINT8;
    const void *levels = e->signed_weights ? data : as_unsigned(e->graph, data, shape_count(shape));
    return dequantized(e, kernel, onnx_constant(e->graph, kernel->path, type, shape, levels), type, scales,
                       output_axis);
}

const char *onnx_bias_tensor(Exporter *e, const Parameter *bias, const Parameter *kernel)
{
    if (!bias || !kernel->scales)
        return onnx_parameter_tensor(e, bias);
    const int64_t count = shape_count(bias->shape);
    const float *values = onnx_weight_values(e, bias), *kernel_scales = onnx_weight_values(e, kernel->scales);
    float *scales = onnx_block(e->graph, count * (int64_t)sizeof *scales);
    int32_t *levels = onnx_block(e->graph, count * (int64_t)sizeof *levels);
    for (int64_t i = 0; scales && levels && i < count; i++) {
        scales[i] = kernel->input_scale * kernel_scales[i];
        const double level = rint((double)values[i] / scales[i]);
        if (!(fabs(level) < INT32_MAX / 2.0)) /* the sum of the products needs room too */
            return onnx_parameter_tensor(e, bias);
        levels[i] = (int32_t)level;
    }
    return dequantized(e, bias, onnx_constant(e->graph, bias->path, ONNX_INT32, bias->shape, levels),
                       ONNX_INT32, scales, 0);
}

const char *onnx_rounded_for(Exporter *e, const char *tensor, const Parameter *kernel)
{
    if (!kernel || !kernel->scales)
        return tensor;
    const char *scale = onnx_float(e->graph, kernel->input_scale);
    const char *zero =
        onnx_small_constant(e->graph, ONNX_UINT8, (Shape){0}, &(uint8_t){(uint8_t)kernel->input_zero});
    const char *levels = NODE(e->graph, "QuantizeLinear", tensor, scale, zero);
    return NODE(e->graph, "DequantizeLinear", levels, scale, zero);
}

/* Rounds both before and after a transposition. That changes no value, and lets a runtime transpose bytes. */
const char *onnx_input_for(Exporter *e, const Value *value, Layout layout, const Parameter *kernel)
{
    if (!kernel || !kernel->scales)
        return onnx_tensor_in(e, value, layout);
    const Layout made_in = onnx_layout_of(e, value);
    const char *rounded = onnx_rounded_for(e, onnx_tensor_in(e, value, made_in), kernel);
    const char *moved = onnx_change_layout(e, rounded, value->shape.rank, made_in, layout);
    return moved == rounded ? rounded : onnx_rounded_for(e, moved, kernel);
}

/* The kernel of the product that alone reads what this node gives, after nodes that only pick values. */
static const Parameter *kernel_ahead(const Exporter *e, const Node *node)
{
    const NodeTraits traits = node_traits(node);
    const Translation *out = &e->values[node->outputs.items[0]->index];
    if (traits.picks_values && out->readers == 1 && out->reader)
        return kernel_ahead(e, out->reader);
    return traits.input_kernel;
}

/* ONNX Runtime runs a convolution on integers only if its output is rounded at once, or after a Relu. */
const char *onnx_input_to_move(Exporter *e, const Node *node, Layout layout)
{
    return onnx_input_for(e, node->inputs.items[0], layout, kernel_ahead(e, node));
}

const char *export_product(Exporter *e, const char *rounded, const Parameter *kernel, const Parameter *bias)
{
    const char *weights = onnx_parameter_tensor(e, kernel), *offsets = onnx_bias_tensor(e, bias, kernel);
    return NODE(e->graph, "Gemm", rounded, weights, offsets);
}

void export_linear(Exporter *e, const Node *node)
{
    const LinearNode *linear = node->spec;
    const Value *in = node->inputs.items[0];
    const Layout layout = onnx_layout_of(e, in) == STEPS_FIRST ? STEPS_FIRST : CHANNELS_LAST;
    const char *x = onnx_input_for(e, in, layout, linear->kernel);
    const bool flat = in->shape.rank == 1;
    const char *sum = flat ? export_product(e, x, linear->kernel, linear->bias)
                           : NODE(e->graph, "MatMul", x, onnx_parameter_tensor(e, linear->kernel));
    onnx_name_after_layer(e->graph);
    if (!flat && linear->bias)
        sum = NODE(e->graph, "Add", sum, onnx_parameter_tensor(e, linear->bias));
    onnx_bind_value(e, node->outputs.items[0], layout, export_activation(e, sum, linear->activation));
}
