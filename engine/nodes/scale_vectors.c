/* The rules of the scale_vectors node. */
#include "engine/nodes/scale_vectors.h"

#include "engine/graph/lowering.h"

static Tensor columns_from(Tensor tensor, int64_t first)
{
    return tensor_columns(tensor, first, tensor.columns - first);
}

static void emit_scaling(Lowering *l, const Vectors *vectors, Tensor in, Tensor factors, Tensor out)
{
    const int64_t width = vectors->count * vectors->units;
    EMIT(l, SCALE_VECTORS, scale_vectors, .in = tensor_columns(in, 0, width),
         .factors = tensor_columns(factors, 0, vectors->count), .out = tensor_columns(out, 0, width));
    if (width < in.columns)
        EMIT(l, COMBINE, combine, .a = columns_from(in, width), .b = columns_from(factors, vectors->count),
             .out = columns_from(out, width), .multiply = true);
}

static void scale_vectors_forward(Lowering *l, const Node *node)
{
    emit_scaling(l, node->spec, tensor_of(l, node->inputs.items[0]), tensor_of(l, node->inputs.items[1]),
                 define_value(l, node->outputs.items[0]));
}

static void scale_vectors_backward(Lowering *l, const Node *node)
{
    const Vectors *vectors = node->spec;
    const Value *in = node->inputs.items[0], *factors = node->inputs.items[1];
    const Tensor values = tensor_of(l, in), gradient = gradient_of(l, node->outputs.items[0]);
    if (factors->needs_gradient) {
        const int64_t width = vectors->count * vectors->units;
        const Tensor sums = new_temporary_like(l, tensor_of(l, factors));
        EMIT(l, SCALE_VECTORS_GRADIENT, scale_vectors, .in = tensor_columns(values, 0, width),
             .factors = tensor_columns(sums, 0, vectors->count), .out = tensor_columns(gradient, 0, width));
        if (width < values.columns)
            EMIT(l, COMBINE, combine, .a = columns_from(values, width), .b = columns_from(gradient, width),
                 .out = columns_from(sums, vectors->count), .multiply = true);
        add_gradient(l, factors, sums);
    }
    if (in->needs_gradient) {
        const Tensor in_gradient = gradient_room(l, node->outputs.items[0]);
        emit_scaling(l, vectors, gradient, tensor_of(l, factors), in_gradient);
        add_gradient(l, in, in_gradient);
    }
}

const NodeType scale_vectors_node = {"scale_vectors", scale_vectors_forward, scale_vectors_backward};
