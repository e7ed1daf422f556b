/* The block layer: a list of layers, and a shortcut around them. */
#include "engine/layers/block.h"

#include "engine/layers/sliding.h"
#include "engine/layers/wiring.h"

static const Option options[] = {
    OPTION(BlockLayer, layers, KINDS, "the layers of one repeat", .required = true, .kinds = layer_kinds,
           .item = "layer"),
    OPTION(BlockLayer, repeat, INTEGER, "how often they follow one another, each time with new weights",
           .fallback = "1", .min = 1, .max = MAX_LAYERS),
    OPTION(BlockLayer, residual, FLAG,
           "adds each repeat's input to its output, projected if the shapes differ", .fallback = "false"),
    OPTION(BlockLayer, activation, WORD, "applied to each repeat's output, after the sum",
           .fallback = "linear", .words = activation_names),
    LAYER_OPTIONS(BlockLayer),
    {0},
};

/* The product of the strides along an axis, on the way from `in` to `out`. */
static int64_t stride_between(const Builder *b, const Value *in, const Value *out, int axis)
{
    int64_t stride = 1;
    for (; out != in && out->producer && out->producer->inputs.count; out = out->producer->inputs.items[0])
        for (int64_t i = 0; i < b->slides.count; i++)
            if (b->slides.items[i].out == out)
                stride = min64(MAX_SIDE, stride * b->slides.items[i].strides[axis]);
    return stride;
}

static bool same_but_for_width(const Value *a, const Value *b)
{
    Shape shape = a->shape;
    shape.sizes[shape.rank - 1] = shape_last(b->shape);
    return shape_equal(shape, b->shape) && a->timeline == b->timeline;
}

static Value *refuse_shortcut(Builder *b, const Value *in, const Value *out)
{
    return layer_refuse(
        b, "residual", "cannot add its input, which is %s, to its output, which is %s%s; %s",
        describe_shape(in->shape, in->timeline).text, describe_shape(out->shape, out->timeline).text,
        in->timeline != NO_TIMELINE && out->timeline != NO_TIMELINE ? " with other lengths" : "",
        in->shape.rank == out->shape.rank
            ? "give its windows 'padding: same' and only one of them a stride, or end the "
              "block before the size changes"
            : "end the block before the number of axes changes");
}

/* A convolution with a window of 1, which skips as many places as the block's layers do. */
static Value *add_strided_projection(Builder *b, Value *in, const Value *out)
{
    const int axes = in->shape.rank - 1;
    if (in->shape.rank != out->shape.rank || axes < 1 || axes > 2)
        return refuse_shortcut(b, in, out);
    const int64_t channels = shape_last(in->shape), filters = shape_last(out->shape);
    int64_t size = 1, strides[] = {stride_between(b, in, out, 0), stride_between(b, in, out, 1)};
    const Sliding sliding = {.size = {&size, 1}, .strides = {strides, axes}};
    ConvNode node = {.groups = 1};
    Value *projected = sliding_output(b, &sliding, "residual", axes, in, &node.height, &node.width);
    if (!projected)
        return NULL;
    if (!same_but_for_width(projected, out))
        return refuse_shortcut(b, in, out);
    projected->shape = out->shape;
    node.kernel =
        add_kernel(b, "kernel", axes == 1 ? SHAPE(1, channels, filters) : SHAPE(1, 1, channels, filters),
                   INIT_GLOROT_UNIFORM, 0);
    node.bias = add_parameter(b, "bias", SHAPE(filters), INIT_ZEROS);
    return WEIGHTED_UNARY(b, conv_node, node, in, projected, node.kernel, node.bias);
}

static Value *add_projection(Builder *b, Value *in, int64_t width)
{
    const Parameter *kernel =
        add_kernel(b, "kernel", SHAPE(shape_last(in->shape), width), INIT_GLOROT_UNIFORM, 0);
    const Parameter *bias = add_parameter(b, "bias", SHAPE(width), INIT_ZEROS);
    return add_linear(b, in, kernel, bias, (Activation){ACTIVATION_LINEAR});
}

/* out + in, the latter through a learned projection if it has another shape. */
static Value *add_shortcut(Builder *b, Value *in, Value *out)
{
    if (in->field && in->field->kind == FIELD_TOKENS)
        return layer_refuse(b, "residual",
                            "cannot add the tokens of '%s'; put the embedding before the block",
                            in->field->name);
    Value *shortcut = add_float_conversion(b, in);
    scope_push(b, "shortcut");
    if (!same_but_for_width(shortcut, out))
        shortcut = add_strided_projection(b, shortcut, out);
    else if (!shape_equal(shortcut->shape, out->shape))
        shortcut = add_projection(b, shortcut, shape_last(out->shape));
    scope_pop(b);
    return shortcut ? add_combination(b, &add_node, out, shortcut) : NULL;
}

static Value *build(Builder *b, void *spec, ValueList inputs)
{
    const BlockLayer *block = spec;
    assert(block->repeat == 1);
    Value *out = build_nested_layers(b, block->layers, inputs.items[0]);
    if (out && block->residual)
        out = add_shortcut(b, inputs.items[0], out);
    const Activation activation = {block->activation, activation_fused_part(block->activation).slope};
    return out ? add_activation(b, out, activation) : NULL;
}

const LayerType block_layer = {
    {"block", "Groups a list of layers, to repeat it or to put a residual connection around it.", options,
     sizeof(BlockLayer)},
    build,
    .takes_field = true,
    .takes_tokens = true,
};

BlockLayer *layer_as_block(const Choice *layer)
{
    return layer->kind == &block_layer.kind ? layer->spec : NULL;
}
