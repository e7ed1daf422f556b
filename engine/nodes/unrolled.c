/* Emits the steps of an unrolled recurrent cell, forwards and backwards. */
#include "engine/nodes/unrolled.h"

/* cuBLAS adds no bias, so on a GPU the cell does, which saves a launch for each product. */
static bool cell_adds_bias(const Lowering *l, const CellSpec *cell)
{
    return l->backend->remote && cell->kernel->type != TYPE_I8 && !cell->resets_first;
}

/* A GRU's bias has two rows, the input's and the state's; the others have only the first. */
static Tensor product_bias(const Lowering *l, const CellSpec *cell, int64_t row)
{
    const Tensor bias = weights_of(l, cell->bias);
    return row < bias.rows && !cell_adds_bias(l, cell) ? tensor_rows(bias, row, 1) : (Tensor){0};
}

/* One turn's part of a tensor that holds either every step or just the current one. */
static Tensor at_turn(const Unrolled *u, Tensor tensor, int64_t turn)
{
    return tensor.rows == u->rows ? tensor : tensor_step(tensor, unrolled_time(u, turn), u->steps);
}

static CellState state_before(const Unrolled *u, int64_t turn)
{
    if (turn == u->steps)
        return u->last;
    return (CellState){at_turn(u, u->before.hidden, turn), at_turn(u, u->before.memory, turn)};
}

static CellState new_state(Lowering *l, const CellSpec *cell, int64_t rows)
{
    return (CellState){new_temporary(l, rows, cell->units),
                       cell->lstm ? new_exact_temporary(l, rows, cell->units) : (Tensor){0}};
}

static void start_from(Lowering *l, Tensor source, Tensor state)
{
    if (tensor_present(source))
        emit_copy(l, source, state);
    else if (tensor_present(state))
        emit_zeros(l, state);
}

Matmul unrolled_input_product(Lowering *l, const CellSpec *cell)
{
    return product_with(l, cell->kernel, product_bias(l, cell, 0));
}

/* The columns of a GRU's gates. */
static Tensor both_gates(const Unrolled *u, Tensor all)
{
    return tensor_columns(all, 0, 2 * u->cell->units);
}

static Tensor reset_gate(const Unrolled *u, Tensor all)
{
    return tensor_columns(all, u->cell->units, u->cell->units);
}

static Tensor candidate(const Unrolled *u, Tensor all)
{
    return tensor_columns(all, 2 * u->cell->units, u->cell->units);
}

static Activation gate_activation(const CellSpec *cell)
{
    static const ActivationKind kinds[] = {ACTIVATION_SIGMOID, ACTIVATION_HARD_SIGMOID,
                                           ACTIVATION_LEGACY_HARD_SIGMOID};
    return (Activation){kinds[cell->gates]};
}

/*
 * A GRU that resets first adds its state's share of the candidate to the input's part. With zeros in the
 * state's part, the usual cell then does the rest. This returns the product for the two gates.
 */
static Matmul begin_resetting_first(Lowering *l, Unrolled *u, Matmul whole)
{
    u->reset.gates = new_temporary_like(l, u->before.hidden);
    u->reset.hidden = new_temporary_like(l, u->before.hidden);
    u->reset.product = product_repeated(l, (Matmul){.b = candidate(u, whole.b)}, u->rows, u->steps);
    emit_zeros(l, u->recurrent);
    return (Matmul){.b = both_gates(u, whole.b)};
}

static void reset_first(Lowering *l, const Unrolled *u, int64_t turn, const Cell *cell)
{
    const Tensor gates = at_turn(u, u->reset.gates, turn), hidden = at_turn(u, u->reset.hidden, turn);
    emit_product(l, u->product, cell->hidden_before, both_gates(u, cell->recurrent));
    emit_sum(l, reset_gate(u, cell->gates), reset_gate(u, cell->recurrent), gates);
    EMIT(l, ACTIVATE, activate, .in = gates, .out = gates, .activation = gate_activation(u->cell));
    EMIT(l, COMBINE, combine, .a = gates, .b = cell->hidden_before, .out = hidden, .multiply = true);
    emit_added_product(l, u->reset.product, hidden, candidate(u, cell->gates));
}

static void reset_first_backward(Lowering *l, const Unrolled *u, int64_t turn, const CellGradient *cell)
{
    const Tensor gates = at_turn(u, u->reset.gates, turn), by_gate = reset_gate(u, cell->gates);
    const Tensor by_hidden = new_temporary_like(l, gates);
    emit_product(l, u->reset.product, candidate(u, cell->gates), by_hidden);
    EMIT(l, COMBINE, combine, .a = by_hidden, .b = cell->hidden_before, .out = by_gate, .multiply = true);
    EMIT(l, ACTIVATE_GRADIENT, activate_gradient, .saved = gates, .out_gradient = by_gate,
         .in_gradient = by_gate, .activation = gate_activation(u->cell));
    EMIT(l, COMBINE, combine, .a = by_hidden, .b = gates, .out = by_hidden, .multiply = true);
    emit_sum(l, cell->hidden_gradient, by_hidden, cell->hidden_gradient);
    emit_added_product(l, u->product, both_gates(u, cell->gates), cell->hidden_gradient);
}

static void emit_split_kernel_gradient(Lowering *l, const Unrolled *u)
{
    const Tensor kernel = weight_gradient_of(l, u->cell->recurrent_kernel);
    const bool accumulate = gradient_accumulates(l, u->cell->recurrent_kernel);
    if (!tensor_present(kernel))
        return;
    EMIT(l, MATMUL, matmul, .a = u->before.hidden, .b = both_gates(u, u->gates), .out = both_gates(u, kernel),
         .transpose_a = true, .accumulate = accumulate);
    EMIT(l, MATMUL, matmul, .a = u->reset.hidden, .b = candidate(u, u->gates), .out = candidate(u, kernel),
         .transpose_a = true, .accumulate = accumulate);
}

void unrolled_begin(Lowering *l, Unrolled *u, CellState initial)
{
    const CellSpec *cell = u->cell;
    const int64_t width = shape_last(cell->kernel->shape), kept = l->training ? u->rows * u->steps : u->rows;
    u->gates = new_temporary(l, u->rows * u->steps, width);
    u->recurrent = cell_is_gru(cell) ? new_temporary(l, kept, width) : (Tensor){0};
    u->before = new_state(l, cell, kept);
    u->last = l->training ? new_state(l, cell, u->rows) : u->before;
    u->from_zeros = !tensor_present(initial.hidden);
    start_from(l, initial.hidden, state_before(u, 0).hidden);
    start_from(l, initial.memory, state_before(u, 0).memory);
    Matmul product = product_with(l, cell->recurrent_kernel, product_bias(l, cell, 1));
    if (cell->resets_first)
        product = begin_resetting_first(l, u, product);
    u->product = product_repeated(l, product, u->rows, u->steps);
}

void unrolled_step(Lowering *l, Unrolled *u, int64_t turn, Tensor output)
{
    const CellState before = state_before(u, turn), after = state_before(u, turn + 1);
    const Cell cell = {
        .gates = at_turn(u, u->gates, turn),
        .recurrent = at_turn(u, u->recurrent, turn),
        .bias = cell_adds_bias(l, u->cell) ? weights_of(l, u->cell->bias) : (Tensor){0},
        .hidden_before = before.hidden,
        .hidden_after = after.hidden,
        .memory_before = before.memory,
        .memory_after = after.memory,
        .output = output,
        .lengths = u->lengths,
        .step = unrolled_time(u, turn),
        .activation = u->cell->activation,
        .gate_slope = cell_gate_slope(u->cell),
    };
    if (u->cell->resets_first)
        reset_first(l, u, turn, &cell);
    else if (cell_is_gru(u->cell))
        emit_product(l, u->product, before.hidden, cell.recurrent);
    else if (turn > 0 || !u->from_zeros)
        emit_added_product(l, u->product, before.hidden, cell.gates);
    const OpKind kind = u->cell->lstm ? OP_LSTM_CELL : u->cell->simple ? OP_SIMPLE_CELL : OP_GRU_CELL;
    emit_op(l, &(Op){.kind = kind, .cell = cell});
}

void unrolled_begin_backward(Lowering *l, Unrolled *u, CellState last_gradient)
{
    u->gradient.hidden = new_exact_temporary(l, u->rows, u->cell->units);
    u->gradient.memory = u->cell->lstm ? new_exact_temporary(l, u->rows, u->cell->units) : (Tensor){0};
    start_from(l, last_gradient.hidden, u->gradient.hidden);
    start_from(l, last_gradient.memory, u->gradient.memory);
    u->product = product_repeated(l, product_backwards(u->product), u->rows, u->steps);
    if (u->cell->resets_first)
        u->reset.product = product_repeated(l, product_backwards(u->reset.product), u->rows, u->steps);
}

void unrolled_step_backward(Lowering *l, Unrolled *u, int64_t turn, Tensor output_gradient)
{
    const bool gru = cell_is_gru(u->cell);
    const CellGradient cell = {
        .gates = at_turn(u, u->gates, turn),
        .recurrent = at_turn(u, u->recurrent, turn),
        .hidden_before = gru ? state_before(u, turn).hidden : (Tensor){0},
        .memory_before = state_before(u, turn).memory,
        .memory_after = state_before(u, turn + 1).memory,
        .output_gradient = output_gradient,
        .hidden_gradient = u->gradient.hidden,
        .memory_gradient = u->gradient.memory,
        .lengths = u->lengths,
        .step = unrolled_time(u, turn),
        .activation = u->cell->activation,
        .gate_slope = cell_gate_slope(u->cell),
    };
    const OpKind kind = gru             ? OP_GRU_CELL_GRADIENT
                        : u->cell->lstm ? OP_LSTM_CELL_GRADIENT
                                        : OP_SIMPLE_CELL_GRADIENT;
    emit_op(l, &(Op){.kind = kind, .cell_gradient = cell});
    if (u->cell->resets_first)
        reset_first_backward(l, u, turn, &cell);
    else if (turn > 0 || !u->from_zeros)
        emit_added_product(l, u->product, gru ? cell.recurrent : cell.gates, u->gradient.hidden);
}

void unrolled_end_backward(Lowering *l, const Unrolled *u)
{
    const CellSpec *cell = u->cell;
    if (cell->resets_first)
        emit_split_kernel_gradient(l, u);
    else
        emit_kernel_gradient(l, u->before.hidden, cell_is_gru(cell) ? u->recurrent : u->gates,
                             cell->recurrent_kernel);
    const Tensor bias = weight_gradient_of(l, cell->bias);
    const bool accumulate = gradient_accumulates(l, cell->bias);
    for (int64_t row = 0; row < bias.rows; row++)
        EMIT(l, ACTIVATE_GRADIENT, activate_gradient, .out_gradient = row == 0 ? u->gates : u->recurrent,
             .bias_gradient = tensor_rows(bias, row, 1), .accumulate = accumulate);
}
