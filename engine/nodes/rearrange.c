/* The nodes that only move elements: reshape, permute and concatenate. */
#include "engine/graph/lowering.h"
#include "engine/nodes/nodes.h"

static void reshape_forward(Lowering *l, const Node *node)
{
    define_value_as(l, node->outputs.items[0], tensor_of(l, node->inputs.items[0]));
}

static void reshape_backward(Lowering *l, const Node *node)
{
    pass_gradient(l, node->outputs.items[0], node->inputs.items[0]);
}

static NodeTraits reshape_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.only_moves_values = true, .keeps_indices = true};
}

const NodeType reshape_node = {"reshape", reshape_forward, reshape_backward, reshape_describe};

static void emit_permute(Lowering *l, Tensor in, Shape shape, const int *order, Tensor out)
{
    Permute permute = {.in = in, .out = out, .rank = shape.rank + 1, .sizes = {l->examples}};
    for (int axis = 0; axis < shape.rank; axis++) {
        permute.sizes[axis + 1] = shape.sizes[axis];
        permute.order[axis + 1] = order[axis] + 1;
    }
    emit_op(l, &(Op){.kind = OP_PERMUTE, .permute = permute});
}

static void permute_forward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0];
    emit_permute(l, tensor_of(l, in), shape_of(l, in), ((const PermuteNode *)node->spec)->order,
                 define_value(l, node->outputs.items[0]));
}

static void permute_backward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    int inverse[MAX_RANK] = {0};
    for (int axis = 0; axis < in->shape.rank; axis++)
        inverse[((const PermuteNode *)node->spec)->order[axis]] = axis;
    Tensor in_gradient = new_temporary_like(l, tensor_of(l, in));
    emit_permute(l, gradient_of(l, out), shape_of(l, out), inverse, in_gradient);
    add_gradient(l, in, in_gradient);
}

static NodeTraits permute_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.only_moves_values = true};
}

const NodeType permute_node = {"permute", permute_forward, permute_backward, permute_describe};

/* A view whose columns are everything from the joined axis on, so that joining is side by side. */
static Tensor split_at_axis(const Lowering *l, const Node *node, Tensor tensor)
{
    Shape outer = shape_of(l, node->outputs.items[0]);
    outer.rank = ((const ConcatenateNode *)node->spec)->axis;
    int64_t rows = l->examples * shape_count(outer);
    return tensor_in_rows(tensor, rows);
}

static void concatenate_forward(Lowering *l, const Node *node)
{
    Tensor out = split_at_axis(l, node, define_value(l, node->outputs.items[0]));
    for (int64_t i = 0, column = 0; i < node->inputs.count; i++) {
        Tensor part = split_at_axis(l, node, tensor_of(l, node->inputs.items[i]));
        emit_copy(l, part, tensor_columns(out, column, part.columns));
        column += part.columns;
    }
}

static void concatenate_backward(Lowering *l, const Node *node)
{
    Tensor out_gradient = split_at_axis(l, node, gradient_of(l, node->outputs.items[0]));
    for (int64_t i = 0, column = 0; i < node->inputs.count; i++) {
        const Value *in = node->inputs.items[i];
        Tensor part = new_temporary_like(l, split_at_axis(l, node, tensor_of(l, in)));
        if (in->needs_gradient)
            emit_copy(l, tensor_columns(out_gradient, column, part.columns), part);
        add_gradient(l, in, part);
        column += part.columns;
    }
}

static NodeTraits concatenate_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.keeps_range = true};
}

const NodeType concatenate_node = {"concatenate", concatenate_forward, concatenate_backward,
                                   concatenate_describe};
