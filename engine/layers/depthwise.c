/* The layers that filter each channel by itself: depthwise and separable convolution. */
#include "engine/layers/conv.h"

typedef struct {
    LayerCommon common;
    int64_t filters, depth_multiplier;
    Sliding sliding;
    ActivationKind activation;
    bool use_bias;
    Initializer depthwise_initializer, pointwise_initializer;
    double l2;
} Depthwise;

static const Option depthwise_options[] = {
    INCLUDE_OPTIONS(Depthwise, sliding, conv_window_options),
    OPTION(Depthwise, depth_multiplier, INTEGER, "filters for each channel of the input", .fallback = "1",
           .min = 1, .max = MAX_SIDE),
    ACTIVATION_OPTION(Depthwise, "linear"),
    OPTION(Depthwise, use_bias, FLAG, "adds a learned offset", .fallback = "true"),
    OPTION(Depthwise, depthwise_initializer, WORD, "how the channels' filters start",
           .fallback = "glorot_uniform", .words = initializer_names),
    OPTION(Depthwise, l2, NUMBER, "adds this times the kernels' sum of squares to the loss", .fallback = "0"),
    LAYER_OPTIONS(Depthwise),
    {0},
};

static const Option separable_options[] = {
    FILTERS_OPTION(Depthwise),
    OPTION(Depthwise, pointwise_initializer, WORD, "how the kernel that mixes the channels starts",
           .fallback = "glorot_uniform", .words = initializer_names),
    SHARE_OPTIONS(depthwise_options),
    {0},
};

/* The kernel stays in float: it is small, and rounding it and its input costs more accuracy than it saves
 * time. */
static Value *add_depthwise(Builder *b, const Depthwise *layer, Value *in, int axes, bool separable)
{
    const int64_t channels = shape_last(in->shape), filters = channels * layer->depth_multiplier;
    ConvNode node = {.groups = channels};
    Value *out = conv_output(b, &layer->sliding, axes, in, &node);
    if (!out)
        return NULL;
    if (filters > MAX_SIDE)
        return layer_refuse(b, "depth_multiplier", "makes more than 2^31 - 1 channels");
    Parameter *kernel = add_parameter(b, separable ? "depthwise_kernel" : "kernel",
                                      conv_kernel_shape(&node, axes, channels, layer->depth_multiplier),
                                      layer->depthwise_initializer);
    add_penalty(b, kernel, layer->l2);
    node.kernel = kernel;
    out->shape.sizes[axes] = filters;
    if (separable)
        return add_convolution(b, node, in, out, ACTIVATION_LINEAR);
    node.bias = layer->use_bias ? add_parameter(b, "bias", SHAPE(filters), INIT_ZEROS) : NULL;
    return add_convolution(b, node, in, out, layer->activation);
}

static Value *add_separable(Builder *b, const Depthwise *layer, Value *in, int axes)
{
    const int64_t filters = conv_filters(b, layer->filters);
    Value *filtered = filters ? add_depthwise(b, layer, in, axes, true) : NULL;
    if (!filtered)
        return NULL;
    const Axis point = {.size = 1, .stride = 1, .dilation = 1};
    ConvNode node = {.height = point, .width = point, .groups = 1};
    node.height.in = node.height.out = filtered->shape.sizes[0];
    node.width.in = node.width.out = axes == 2 ? filtered->shape.sizes[1] : 1;
    node.kernel = add_kernel(b, "pointwise_kernel",
                             conv_kernel_shape(&node, axes, shape_last(filtered->shape), filters),
                             layer->pointwise_initializer, layer->l2);
    node.bias = layer->use_bias ? add_parameter(b, "bias", SHAPE(filters), INIT_ZEROS) : NULL;
    return add_convolution(b, node, filtered, value_with_width(b, filtered, filters), layer->activation);
}

static Value *build_depthwise1d(Builder *b, void *spec, ValueList in)
{
    return add_depthwise(b, spec, in.items[0], 1, false);
}

static Value *build_depthwise2d(Builder *b, void *spec, ValueList in)
{
    return add_depthwise(b, spec, in.items[0], 2, false);
}

static Value *build_separable1d(Builder *b, void *spec, ValueList in)
{
    return add_separable(b, spec, in.items[0], 1);
}

static Value *build_separable2d(Builder *b, void *spec, ValueList in)
{
    return add_separable(b, spec, in.items[0], 2);
}

const LayerType depthwise_conv1d_layer = {
    {"depthwise_conv1d", "Slides learned filters along each channel of [steps, channels] by itself.",
     depthwise_options, sizeof(Depthwise)},
    build_depthwise1d,
};

const LayerType depthwise_conv2d_layer = {
    {"depthwise_conv2d", "Slides learned filters over each channel of [height, width, channels] by itself.",
     depthwise_options, sizeof(Depthwise)},
    build_depthwise2d,
};

const LayerType separable_conv1d_layer = {
    {"separable_conv1d", "A depthwise_conv1d, and then a learned mix of its channels.", separable_options,
     sizeof(Depthwise)},
    build_separable1d,
};

const LayerType separable_conv2d_layer = {
    {"separable_conv2d", "A depthwise_conv2d, and then a learned mix of its channels.", separable_options,
     sizeof(Depthwise)},
    build_separable2d,
};
