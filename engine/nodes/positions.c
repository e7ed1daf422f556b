/* The node that adds a vector for each position to a sequence. */
#include "engine/graph/lowering.h"
#include "engine/nodes/transformer.h"

/* A search goes on from the steps that it has taken. Otherwise `first` is absent. */
static Tensor sines(Lowering *l, int64_t steps, int64_t width)
{
    const Tensor vectors = new_exact_temporary(l, steps, width);
    EMIT(l, SINUSOIDS, sinusoids, .out = vectors, .first = tensor_rows(l->ancestry.taken, 0, 1));
    return vectors;
}

static Tensor learned(Lowering *l, int64_t steps, Tensor table)
{
    assert(!is_searching(l));
    if (steps <= table.rows)
        return tensor_rows(table, 0, steps);
    const Tensor vectors = new_exact_temporary(l, steps, table.columns);
    const Tensor later = tensor_rows(vectors, table.rows, steps - table.rows);
    emit_copy(l, table, tensor_rows(vectors, 0, table.rows));
    emit_copy(l, tensor_repeated(tensor_rows(table, table.rows - 1, 1), later.rows), later);
    return vectors;
}

static void position_forward(Lowering *l, const Node *node)
{
    const Parameter *table = ((const PositionNode *)node->spec)->table;
    const Value *in = node->inputs.items[0];
    const Shape shape = shape_of(l, in);
    const Tensor vectors =
        table ? learned(l, shape.sizes[0], weights_of(l, table)) : sines(l, shape.sizes[0], shape.sizes[1]);
    emit_sum(l, tensor_in_rows(tensor_of(l, in), l->examples),
             tensor_repeated(tensor_in_rows(vectors, 1), l->examples),
             tensor_in_rows(define_value(l, node->outputs.items[0]), l->examples));
}

static void emit_column_sums(Lowering *l, Tensor rows, Tensor sums, bool accumulate)
{
    EMIT(l, ACTIVATE_GRADIENT, activate_gradient, .out_gradient = rows, .bias_gradient = sums,
         .accumulate = accumulate);
}

static void table_backward(Lowering *l, const Parameter *table, Tensor out_gradient)
{
    const Tensor gradient = weight_gradient_of(l, table);
    const int64_t steps = out_gradient.rows / l->examples, own = min64(steps, gradient.rows);
    const Tensor by_step = new_exact_temporary(l, steps, gradient.columns);
    emit_column_sums(l, tensor_in_rows(out_gradient, l->examples), tensor_in_rows(by_step, 1), false);
    if (!gradient_accumulates(l, table))
        emit_zeros(l, gradient);
    EMIT(l, COPY, copy, .in = tensor_rows(by_step, 0, own), .out = tensor_rows(gradient, 0, own), .scale = 1,
         .accumulate = true);
    if (steps > own)
        emit_column_sums(l, tensor_rows(by_step, own, steps - own), tensor_rows(gradient, own - 1, 1), true);
}

static void position_backward(Lowering *l, const Node *node)
{
    const Parameter *table = ((const PositionNode *)node->spec)->table;
    const Value *out = node->outputs.items[0];
    if (table && table->trainable)
        table_backward(l, table, gradient_of(l, out));
    pass_gradient(l, out, node->inputs.items[0]);
}

static NodeTraits position_describe(const Node *node)
{
    const Parameter *table = ((const PositionNode *)node->spec)->table;
    return (NodeTraits){.positions = table ? table->shape.sizes[0] : MAX_SIDE};
}

const NodeType position_node = {"position", position_forward, position_backward, position_describe};
