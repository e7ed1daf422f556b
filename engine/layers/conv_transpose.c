/* The transposed convolution layers. */
#include "engine/nodes/conv_transpose.h"

#include "engine/layers/conv.h"

typedef struct {
    LayerCommon common;
    int64_t filters;
    Sliding sliding;
    ActivationKind activation;
    Weighted weighted;
} Transposed;

static const char *const paddings[] = {"valid", "same", NULL};

static const Option options[] = {
    FILTERS_OPTION(Transposed),
    NAMED_OPTION("kernel_size", Transposed, sliding.size, INTEGERS,
                 "the window: one size, or one for each axis", .required = true, .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("strides", Transposed, sliding.strides, INTEGERS, "how many times larger the output is",
                 .fallback = "1", .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("padding", Transposed, sliding.padding, WORD,
                 "valid also keeps what the windows add beyond that size", .fallback = "valid",
                 .words = paddings),
    NAMED_OPTION("dilation_rate", Transposed, sliding.dilation, INTEGERS, "the spacing of the window's taps",
                 .fallback = "1", .min = 1, .max = MAX_SIDE),
    ACTIVATION_OPTION(Transposed, "linear"),
    INCLUDE_OPTIONS(Transposed, weighted, weighted_options),
    LAYER_OPTIONS(Transposed),
    {0},
};

/* The kernel stays in float, as no backend has this product in int8. */
static Value *build(Builder *b, const Transposed *layer, Value *in, int axes)
{
    const Weighted *weighted = &layer->weighted;
    ConvNode node = {.groups = 1, .activation = activation_fused_part(layer->activation)};
    const int64_t filters = conv_filters(b, layer->filters);
    Value *out = filters ? transposed_output(b, &layer->sliding, axes, in, &node.height, &node.width) : NULL;
    if (!out)
        return NULL;
    Parameter *kernel =
        add_parameter(b, "kernel", conv_kernel_shape(&node, axes, filters, shape_last(in->shape)),
                      weighted->kernel_initializer);
    add_penalty(b, kernel, weighted->l2);
    node.kernel = kernel;
    node.bias = weighted->use_bias ? add_parameter(b, "bias", SHAPE(filters), INIT_ZEROS) : NULL;
    out->shape.sizes[axes] = filters;
    return add_activation(b, WEIGHTED_UNARY(b, conv_transpose_node, node, in, out, node.kernel, node.bias),
                          activation_remaining_part(layer->activation));
}

static Value *build_1d(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in.items[0], 1);
}

static Value *build_2d(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in.items[0], 2);
}

const LayerType conv1d_transpose_layer = {
    {"conv1d_transpose", "Spreads each step of [steps, channels] over a window, by learned filters.", options,
     sizeof(Transposed)},
    build_1d,
};

const LayerType conv2d_transpose_layer = {
    {"conv2d_transpose", "Spreads each pixel of [height, width, channels] over a window, by learned filters.",
     options, sizeof(Transposed)},
    build_2d,
};
