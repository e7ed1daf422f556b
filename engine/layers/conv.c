/* The convolution layers. */
#include "engine/layers/conv.h"

#include "engine/nodes/resample.h"

typedef struct {
    LayerCommon common;
    int64_t filters, groups;
    Sliding sliding;
    ActivationKind activation;
    Weighted weighted;
} Convolution;

static const char *const paddings[] = {"valid", "same", "causal", NULL};

const Option conv_window_options[] = {
    NAMED_OPTION("kernel_size", Sliding, size, INTEGERS, "the window: one size, or one for each axis",
                 .required = true, .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("strides", Sliding, strides, INTEGERS, "how far the window moves", .fallback = "1", .min = 1,
                 .max = MAX_SIDE),
    NAMED_OPTION("padding", Sliding, padding, WORD, "same keeps the size; causal (1D) also never looks ahead",
                 .fallback = "valid", .words = paddings),
    NAMED_OPTION("dilation_rate", Sliding, dilation, INTEGERS, "the spacing of the window's taps",
                 .fallback = "1", .min = 1, .max = MAX_SIDE),
    {0},
};

static const Option options[] = {
    FILTERS_OPTION(Convolution),
    INCLUDE_OPTIONS(Convolution, sliding, conv_window_options),
    OPTION(Convolution, groups, INTEGER, "splits channels and filters into this many separate convolutions",
           .fallback = "1", .min = 1),
    ACTIVATION_OPTION(Convolution, "linear"),
    INCLUDE_OPTIONS(Convolution, weighted, weighted_options),
    LAYER_OPTIONS(Convolution),
    {0},
};

Value *conv_output(Builder *b, const Sliding *sliding, int axes, const Value *in, ConvNode *node)
{
    if (axes == 2 && sliding->padding == PADDING_CAUSAL)
        return layer_refuse(b, "padding", "cannot be causal; only the 1D convolutions can");
    return sliding_output(b, sliding, "kernel_size", axes, in, &node->height, &node->width);
}

Shape conv_kernel_shape(const ConvNode *node, int axes, int64_t inputs, int64_t outputs)
{
    return axes == 1 ? SHAPE(node->height.size, inputs, outputs)
                     : SHAPE(node->height.size, node->width.size, inputs, outputs);
}

int64_t conv_filters(Builder *b, int64_t filters)
{
    if (filters == AUTO && !b->target)
        layer_refuse(b, "filters", "has 'filters: auto' but leads to no target; give a number");
    return filters != AUTO ? filters : b->target ? target_width(b) : 0;
}

/* False if a window would then see nothing but padding, which kernels need not expect. */
static bool take_over_padding(Axis *axis, Stretch padding)
{
    axis->in = padding.in;
    axis->pad -= padding.first;
    return axis->pad <= (axis->size - 1) * axis->dilation &&
           (axis->out - 1) * axis->stride - axis->pad < axis->in;
}

Value *add_convolution(Builder *b, ConvNode node, Value *in, Value *out, ActivationKind activation)
{
    /* Zeros around the input become the window's own padding, which saves a copy of the image. */
    const ResampleNode *padding = value_padding(in);
    ConvNode padded = node;
    if (padding && take_over_padding(&padded.height, padding->height) &&
        take_over_padding(&padded.width, padding->width)) {
        node = padded;
        in = in->producer->inputs.items[0];
    }
    node.activation = activation_fused_part(activation);
    return add_activation(b, WEIGHTED_UNARY(b, conv_node, node, in, out, node.kernel, node.bias),
                          activation_remaining_part(activation));
}

static Value *build(Builder *b, const Convolution *conv, Value *in, int axes)
{
    const Weighted *weighted = &conv->weighted;
    const int64_t channels = shape_last(in->shape), filters = conv_filters(b, conv->filters);
    ConvNode node = {.groups = conv->groups};
    Value *out = filters ? conv_output(b, &conv->sliding, axes, in, &node) : NULL;
    if (!out)
        return NULL;
    if (channels % conv->groups || filters % conv->groups)
        return layer_refuse(b, "groups",
                            "has %" PRId64 " groups, which must divide both its %" PRId64
                            " input channels and its %" PRId64 " filters",
                            conv->groups, channels, filters);

    const Shape shape = conv_kernel_shape(&node, axes, channels / conv->groups, filters);
    node.kernel = add_kernel(b, "kernel", shape, weighted->kernel_initializer, weighted->l2);
    node.bias = weighted->use_bias ? add_parameter(b, "bias", SHAPE(filters), INIT_ZEROS) : NULL;
    out->shape.sizes[axes] = filters;
    return add_convolution(b, node, in, out, conv->activation);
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
