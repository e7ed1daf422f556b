/* The nodes that take a part of a value, and that make a value of a parameter. */
#include "engine/nodes/parts.h"

#include "engine/nodes/products.h"

/* A view with a row for each place of the axes before the sliced one. */
static Tensor from_axis(const Lowering *l, const Node *node, Tensor tensor)
{
    Shape outer = shape_of(l, node->inputs.items[0]);
    outer.rank = ((const SliceNode *)node->spec)->axis;
    const int64_t rows = l->examples * shape_count(outer);
    return tensor_in_rows(tensor, rows);
}

/* Neighbouring places are copied together. */
static void copy_places(Lowering *l, const Node *node, Tensor whole, Tensor part, bool backwards)
{
    const SliceNode *spec = node->spec;
    whole = from_axis(l, node, whole);
    part = from_axis(l, node, part);
    const int64_t count = node->outputs.items[0]->shape.sizes[spec->axis], inner = part.columns / count;
    const int64_t run = spec->step == 1 ? count : 1;
    for (int64_t place = 0; place < count; place += run) {
        const Tensor there = tensor_columns(whole, (spec->first + place * spec->step) * inner, run * inner);
        const Tensor here = tensor_columns(part, place * inner, run * inner);
        emit_copy(l, backwards ? here : there, backwards ? there : here);
    }
}

static void slice_forward(Lowering *l, const Node *node)
{
    copy_places(l, node, tensor_of(l, node->inputs.items[0]), define_value(l, node->outputs.items[0]), false);
}

static void slice_backward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0];
    const Tensor in_gradient = new_temporary_like(l, tensor_of(l, in));
    emit_zeros(l, in_gradient);
    copy_places(l, node, in_gradient, gradient_of(l, node->outputs.items[0]), true);
    add_gradient(l, in, in_gradient);
}

static NodeTraits slice_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.keeps_range = true, .keeps_indices = true};
}

const NodeType slice_node = {"slice", slice_forward, slice_backward, slice_describe};

static void learned_forward(Lowering *l, const Node *node)
{
    const Tensor row = tensor_in_rows(weights_of(l, ((const LearnedNode *)node->spec)->values), 1);
    emit_copy(l, tensor_repeated(row, l->examples),
              tensor_in_rows(define_value(l, node->outputs.items[0]), l->examples));
}

static void learned_backward(Lowering *l, const Node *node)
{
    const Parameter *values = ((const LearnedNode *)node->spec)->values;
    EMIT(l, ACTIVATE_GRADIENT, activate_gradient,
         .out_gradient = tensor_in_rows(gradient_of(l, node->outputs.items[0]), l->examples),
         .bias_gradient = tensor_in_rows(weight_gradient_of(l, values), 1),
         .accumulate = gradient_accumulates(l, values));
}

const NodeType learned_node = {"learned", learned_forward, learned_backward};
