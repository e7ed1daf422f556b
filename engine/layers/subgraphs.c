/* Small graphs that several layers use. */
#include "engine/layers/layer.h"
#include "engine/nodes/parts.h"
#include "engine/nodes/resample.h"

const char *const activation_names[] = {
    "linear",       "relu",      "leaky_relu", "elu",         "gelu",     "silu",
    "tanh",         "sigmoid",   "softplus",   "exponential", "softmax",  "relu6",
    "hard_sigmoid", "hard_silu", "mish",       "selu",        "softsign", "legacy_hard_sigmoid",
    NULL,
};

static const float leaky_activation_slope = 0.2f; /* as in Keras, whose LeakyReLU layer has 0.3 */

Value *add_float_conversion(Builder *b, Value *in)
{
    if (!in->field || (in->type == TYPE_F32 && in->field->scaling.channels == 0))
        return in;
    for (int64_t i = 0; i < b->converted.count; i += 2)
        if (b->converted.items[i] == in)
            return b->converted.items[i + 1];
    ConvertNode convert = {in->field->scaling};
    Value *out = UNARY(b, convert_node, convert, in, value_like(b, in));
    out->exact = in->type == TYPE_I32; /* they may yet be used as indices */
    APPEND(b->region, b->converted, in);
    APPEND(b->region, b->converted, out);
    return out;
}

/* A loss's link stays a node of its own, so that the loss can read the value before it. */
static bool fuses(ActivationKind kind)
{
    return !slope_needs_input(kind) && kind != ACTIVATION_SIGMOID && kind != ACTIVATION_EXPONENTIAL &&
           kind != ACTIVATION_SOFTMAX;
}

Activation activation_fused_part(ActivationKind kind)
{
    return (Activation){fuses(kind) ? kind : ACTIVATION_LINEAR, leaky_activation_slope};
}

Activation activation_remaining_part(ActivationKind kind)
{
    return (Activation){fuses(kind) ? ACTIVATION_LINEAR : kind};
}

Value *add_linear(Builder *b, Value *in, const Parameter *kernel, const Parameter *bias,
                  Activation activation)
{
    LinearNode spec = {kernel, bias, activation};
    return WEIGHTED_UNARY(b, linear_node, spec, in, value_with_width(b, in, shape_last(kernel->shape)),
                          kernel, bias);
}

Value *add_activation(Builder *b, Value *in, Activation activation)
{
    if (activation.kind == ACTIVATION_LINEAR)
        return in;
    if (activation.kind == ACTIVATION_SOFTMAX && shape_last(in->shape) == 1)
        return layer_refuse(b, "activation",
                            "takes a softmax of one unit, which is always 1; use sigmoid, or more units");
    return UNARY(b, activation_node, activation, in, value_like(b, in));
}

Value *add_dropout(Builder *b, Value *in, double rate)
{
    DropoutNode spec = {(float)rate, b->streams++};
    return rate > 0 ? UNARY(b, dropout_node, spec, in, value_like(b, in)) : in;
}

Value *add_row_dropout(Builder *b, Value *in, double rate)
{
    DropoutNode spec = {(float)rate, b->streams++, .whole_rows = true};
    return rate > 0 ? UNARY(b, dropout_node, spec, in, value_like(b, in)) : in;
}

Value *add_combination(Builder *b, const NodeType *type, Value *x, Value *y)
{
    Node *node = append_node(b, type, NULL, 0);
    add_input(b, node, x);
    add_input(b, node, y);
    return add_output(b, node, value_like(b, x));
}

Value *add_concatenation(Builder *b, ValueList parts, int axis)
{
    if (parts.count == 1)
        return parts.items[0];
    Node *node = append_node(b, &concatenate_node, &(ConcatenateNode){axis}, sizeof(ConcatenateNode));
    Value *out = value_like(b, parts.items[0]);
    out->shape.sizes[axis] = 0;
    for (int64_t i = 0; i < parts.count; i++) {
        add_input(b, node, parts.items[i]);
        out->shape.sizes[axis] += parts.items[i]->shape.sizes[axis];
    }
    return add_output(b, node, out);
}

Value *add_reshape(Builder *b, Value *in, Shape shape)
{
    if (shape_equal(in->shape, shape))
        return in;
    return add_unary(b, &reshape_node, NULL, 0, in, new_value(b, shape, in->timeline), (ParameterList){0});
}

Value *add_permutation(Builder *b, Value *in, PermuteNode permute)
{
    Value *out = value_like(b, in);
    for (int axis = 0; axis < in->shape.rank; axis++)
        out->shape.sizes[axis] = in->shape.sizes[permute.order[axis]];
    return UNARY(b, permute_node, permute, in, out);
}

Value *add_broadcast(Builder *b, Value *in, Shape shape, int timeline)
{
    Shape aligned = {shape.rank};
    for (int axis = 0, missing = shape.rank - in->shape.rank; axis < shape.rank; axis++)
        aligned.sizes[axis] = axis < missing ? 1 : in->shape.sizes[axis - missing];
    in = add_reshape(b, in, aligned);
    if (shape_equal(aligned, shape) && in->timeline == timeline)
        return in;
    return add_unary(b, &broadcast_node, NULL, 0, in, new_value(b, shape, timeline), (ParameterList){0});
}

Value *add_learned_values(Builder *b, const Parameter *values)
{
    Node *node = append_node(b, &learned_node, &(LearnedNode){values}, sizeof(LearnedNode));
    add_weights(b, node, WEIGHTS(values));
    return add_output(b, node, new_value(b, values->shape, NO_TIMELINE));
}

Value *add_learned_factor(Builder *b, Value *in, const Parameter *factor)
{
    Value *values = add_learned_values(b, factor);
    return add_combination(b, &multiply_node, in, add_broadcast(b, values, in->shape, in->timeline));
}
