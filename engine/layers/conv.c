/* The convolution layers. */
#include "engine/layers/sliding.h"

typedef struct {
    LayerCommon common;
    int64_t filters, groups;
    Sliding sliding;
    ActivationKind activation;
    Weighted weighted;
} Convolution;

static const char *const paddings[] = {"valid", "same", "causal", NULL};

static const Option options[] = {
    OPTION(Convolution, filters, INTEGER, "channels of the output", .required = true, .min = 1,
           .max = MAX_SIDE),
    NAMED_OPTION("kernel_size", Convolution, sliding.size, INTEGERS,
                 "the window: one size, or one for each axis", .required = true, .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("strides", Convolution, sliding.strides, INTEGERS, "how far the window moves",
                 .fallback = "1", .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("padding", Convolution, sliding.padding, WORD,
                 "same keeps the size; causal (conv1d) also never looks ahead", .fallback = "valid",
                 .words = paddings),
    NAMED_OPTION("dilation_rate", Convolution, sliding.dilation, INTEGERS, "the spacing of the window's taps",
                 .fallback = "1", .min = 1, .max = MAX_SIDE),
    OPTION(Convolution, groups, INTEGER, "splits channels and filters into this many separate convolutions",
           .fallback = "1", .min = 1),
    ACTIVATION_OPTION(Convolution, "linear"),
    INCLUDE_OPTIONS(Convolution, weighted, weighted_options),
    LAYER_OPTIONS(Convolution),
    {0},
};

static Value *build(Builder *b, const Convolution *conv, Value *in, int axes)
{
    const Weighted *weighted = &conv->weighted;
    const int64_t channels = shape_last(in->shape);
    if (axes == 2 && conv->sliding.padding == PADDING_CAUSAL)
        return layer_refuse(b, "padding", "cannot be causal; only conv1d can");
    ConvNode node = {.groups = conv->groups, .activation = activation_fused_part(conv->activation)};
    Value *out = sliding_output(b, &conv->sliding, "kernel_size", axes, in, &node.height, &node.width);
    if (!out)
        return NULL;
    if (channels % conv->groups || conv->filters % conv->groups)
        return layer_refuse(b, "groups",
                            "has %" PRId64 " groups, which must divide both its %" PRId64
                            " input channels and its %" PRId64 " filters",
                            conv->groups, channels, conv->filters);

    Shape shape = axes == 1
                      ? SHAPE(node.height.size, channels / conv->groups, conv->filters)
                      : SHAPE(node.height.size, node.width.size, channels / conv->groups, conv->filters);
    node.kernel = add_kernel(b, "kernel", shape, weighted->kernel_initializer, weighted->l2);
    node.bias = weighted->use_bias ? add_parameter(b, "bias", SHAPE(conv->filters), INIT_ZEROS) : NULL;
    out->shape.sizes[axes] = conv->filters;
    return add_activation(b, WEIGHTED_UNARY(b, conv_node, node, in, out, node.kernel, node.bias),
                          activation_remaining_part(conv->activation));
}

static Value *build_conv1d(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in.items[0], 1);
}

static Value *build_conv2d(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in.items[0], 2);
}

const LayerType conv1d_layer = {
    {"conv1d", "Slides learned filters along [steps, channels].", options, sizeof(Convolution)},
    build_conv1d,
};

const LayerType conv2d_layer = {
    {"conv2d", "Slides learned filters over [height, width, channels].", options, sizeof(Convolution)},
    build_conv2d,
};
