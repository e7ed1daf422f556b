/* Transposed convolution: a convolution's forward pass and input gradient in each other's places. */
#include "engine/nodes/conv_transpose.h"

#include "engine/nodes/products.h"

static Conv mirrored(const Lowering *l, const ConvNode *spec, Tensor large, Tensor small, Tensor kernel)
{
    return (Conv){large, small, kernel, .window = {l->examples, spec->height, spec->width}, .groups = 1};
}

static void conv_transpose_forward(Lowering *l, const Node *node)
{
    const ConvNode *spec = node->spec;
    const Tensor in = tensor_of(l, node->inputs.items[0]), out = define_value(l, node->outputs.items[0]);
    emit_op(l, &(Op){.kind = OP_CONV_INPUT_GRADIENT,
                     .conv = mirrored(l, spec, out, in, weights_of(l, spec->kernel))});
    if (spec->bias)
        emit_sum(l, out, tensor_repeated(weights_of(l, spec->bias), out.rows), out);
    if (spec->activation.kind != ACTIVATION_LINEAR)
        EMIT(l, ACTIVATE, activate, .in = out, .out = out, .activation = spec->activation);
}

static void conv_transpose_backward(Lowering *l, const Node *node)
{
    const ConvNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    const Tensor gradient = emit_sum_gradient(l, node->outputs.items[0], spec->activation, spec->bias);
    if (spec->kernel->trainable) {
        Conv conv = mirrored(l, spec, gradient, tensor_of(l, in), weight_gradient_of(l, spec->kernel));
        conv.accumulate = gradient_accumulates(l, spec->kernel);
        emit_op(l, &(Op){.kind = OP_CONV_KERNEL_GRADIENT, .conv = conv});
    }
    if (!in->needs_gradient)
        return;
    const Tensor in_gradient = new_temporary_like(l, tensor_of(l, in));
    emit_op(l, &(Op){.kind = OP_CONV,
                     .conv = mirrored(l, spec, gradient, in_gradient, weights_of(l, spec->kernel))});
    add_gradient(l, in, in_gradient);
}

static NodeTraits conv_transpose_describe(const Node *node)
{
    return (NodeTraits){.mixes_steps = true, .activation = ((const ConvNode *)node->spec)->activation};
}

const NodeType conv_transpose_node = {"conv_transpose", conv_transpose_forward, conv_transpose_backward,
                                      conv_transpose_describe};
