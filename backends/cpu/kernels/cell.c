/* One time step of an LSTM or a GRU, forwards and backwards. */
#include "backends/cpu/kernels/kernels.h"

enum { COST_CELL = 5 * COST_EXPONENTIAL, ROWS_AHEAD = 3, FLOATS_AHEAD = 256 };

/* The usual activations get loops of their own, which vectorise; the rest share a scalar one. */
#define WITH_USUAL_KINDS(function, cell, ...)                                               \
    do {                                                                                    \
        if ((cell)->activation.kind == ACTIVATION_TANH && (cell)->gate_slope == 0)          \
            function((Activation){ACTIVATION_TANH}, 0, cell, __VA_ARGS__);                  \
        else if ((cell)->activation.kind == ACTIVATION_TANH)                                \
            function((Activation){ACTIVATION_TANH}, (cell)->gate_slope, cell, __VA_ARGS__); \
        else if ((cell)->activation.kind == ACTIVATION_RELU && (cell)->gate_slope == 0)     \
            function((Activation){ACTIVATION_RELU}, 0, cell, __VA_ARGS__);                  \
        else                                                                                \
            function((cell)->activation, (cell)->gate_slope, cell, __VA_ARGS__);            \
    } while (0)

static bool is_padding(Tensor lengths, int64_t row, int64_t step)
{
    return tensor_present(lengths) && *integers_at(lengths, row, 0) <= step;
}

static void copy_units(Tensor to, Tensor from, int64_t row, Block block)
{
    if (tensor_present(to))
        memmove(floats_at(to, row, block.column), floats_at(from, row, block.column),
                (size_t)block.columns * sizeof(float));
}

/* In each of the gates that the tensor has. */
static void clear_units(Tensor tensor, int64_t units, int64_t row, Block block)
{
    for (int64_t gate = 0; tensor_present(tensor) && gate < tensor.columns; gate += units)
        row_clear(floats_at(tensor, row, gate + block.column), block.columns);
}

/* A step's rows lie a whole sequence apart, which the hardware prefetcher cannot follow. */
INLINE void fetch_ahead(Tensor tensor, int64_t row)
{
    if (row + ROWS_AHEAD < tensor.rows && tensor.columns <= FLOATS_AHEAD)
        for (int64_t column = 0; column < tensor.columns; column += LINE_FLOATS)
            __builtin_prefetch(floats_at(tensor, row + ROWS_AHEAD, column));
}

INLINE void lstm_row(Activation activation, float gate_slope, const Cell *cell, int64_t row, Block block)
{
    int64_t units = cell->hidden_after.columns;
    float *sums = floats_at(cell->gates, row, block.column);
    const float *before = floats_at(cell->memory_before, row, block.column);
    float *after = floats_at(cell->memory_after, row, block.column);
    float *hidden = floats_at(cell->hidden_after, row, block.column);
    INDEPENDENT
    for (int64_t i = 0; i < block.columns; i++) {
        LstmGates gates = {sums[i], sums[units + i], sums[2 * units + i], sums[3 * units + i]};
        float memory = before[i];
        hidden[i] = lstm_forward(activation, gate_slope, &gates, &memory);
        after[i] = memory;
        sums[i] = gates.input;
        sums[units + i] = gates.forget;
        sums[2 * units + i] = gates.candidate;
        sums[3 * units + i] = gates.output;
    }
}

INLINE GruGates load_gru(const float *gates, int64_t units)
{
    return (GruGates){gates[0], gates[units], gates[2 * units]};
}

INLINE void store_gru(float *to, int64_t units, GruGates gates)
{
    to[0] = gates.update;
    to[units] = gates.reset;
    to[2 * units] = gates.candidate;
}

INLINE void gru_row(Activation activation, float gate_slope, const Cell *cell, int64_t row, Block block)
{
    int64_t units = cell->hidden_after.columns;
    float *sums = floats_at(cell->gates, row, block.column);
    const float *recurrent = floats_at(cell->recurrent, row, block.column);
    const float *before = floats_at(cell->hidden_before, row, block.column);
    float *after = floats_at(cell->hidden_after, row, block.column);
    INDEPENDENT
    for (int64_t i = 0; i < block.columns; i++) {
        GruGates gates = load_gru(sums + i, units);
        after[i] = gru_forward(activation, gate_slope, &gates, load_gru(recurrent + i, units), before[i]);
        store_gru(sums + i, units, gates);
    }
}

static void add_biases(const Cell *cell, int64_t row, Block block)
{
    for (int64_t part = 0; part < cell->bias.rows; part++)
        for (int64_t column = block.column; column < cell->bias.columns; column += cell->hidden_after.columns)
            row_add(floats_at(part == 0 ? cell->gates : cell->recurrent, row, column),
                    floats_at(cell->bias, part, column), 1, block.columns);
}

static void cell_block(const void *job, Block block)
{
    const Op *op = job;
    const Cell *cell = &op->cell;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        if (is_padding(cell->lengths, row, cell->step)) {
            copy_units(cell->hidden_after, cell->hidden_before, row, block);
            copy_units(cell->memory_after, cell->memory_before, row, block);
            clear_units(cell->output, cell->output.columns, row, block);
            continue;
        }
        add_biases(cell, row, block);
        if (op->kind == OP_LSTM_CELL)
            WITH_USUAL_KINDS(lstm_row, cell, row, block);
        else
            WITH_USUAL_KINDS(gru_row, cell, row, block);
        copy_units(cell->output, cell->hidden_after, row, block);
    }
}

void run_cell(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_elements(op->cell.hidden_after, COST_CELL), cell_block, op);
}

INLINE void lstm_gradient_row(Activation activation, float gate_slope, const CellGradient *cell, int64_t row,
                              Block block)
{
    int64_t units = cell->hidden_gradient.columns;
    float *sums = floats_at(cell->gates, row, block.column);
    const float *before = floats_at(cell->memory_before, row, block.column);
    const float *after = floats_at(cell->memory_after, row, block.column);
    float *hidden = floats_at(cell->hidden_gradient, row, block.column);
    float *memory = floats_at(cell->memory_gradient, row, block.column);
    INDEPENDENT
    for (int64_t i = 0; i < block.columns; i++) {
        LstmGates gates = {sums[i], sums[units + i], sums[2 * units + i], sums[3 * units + i]};
        gates = lstm_backward(activation, gate_slope, gates, before[i], after[i], hidden[i], &memory[i]);
        hidden[i] = 0;
        sums[i] = gates.input;
        sums[units + i] = gates.forget;
        sums[2 * units + i] = gates.candidate;
        sums[3 * units + i] = gates.output;
    }
}

INLINE void gru_gradient_row(Activation activation, float gate_slope, const CellGradient *cell, int64_t row,
                             Block block)
{
    int64_t units = cell->hidden_gradient.columns;
    float *sums = floats_at(cell->gates, row, block.column);
    float *recurrent_sums = floats_at(cell->recurrent, row, block.column);
    const float *before = floats_at(cell->hidden_before, row, block.column);
    float *hidden = floats_at(cell->hidden_gradient, row, block.column);
    INDEPENDENT
    for (int64_t i = 0; i < block.columns; i++) {
        GruGates recurrent = load_gru(recurrent_sums + i, units);
        GruGates gates = gru_backward(activation, gate_slope, load_gru(sums + i, units), &recurrent,
                                      before[i], &hidden[i]);
        store_gru(sums + i, units, gates);
        store_gru(recurrent_sums + i, units, recurrent);
    }
}

static void cell_gradient_block(const void *job, Block block)
{
    const Op *op = job;
    const CellGradient *cell = &op->cell_gradient;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        fetch_ahead(cell->gates, row);
        fetch_ahead(cell->recurrent, row);
        fetch_ahead(op->kind == OP_LSTM_CELL_GRADIENT ? cell->memory_before : cell->hidden_before, row);
        fetch_ahead(cell->output_gradient, row);
        if (is_padding(cell->lengths, row, cell->step)) {
            clear_units(cell->gates, cell->hidden_gradient.columns, row, block);
            clear_units(cell->recurrent, cell->hidden_gradient.columns, row, block);
            continue;
        }
        if (tensor_present(cell->output_gradient))
            row_add(floats_at(cell->hidden_gradient, row, block.column),
                    floats_at(cell->output_gradient, row, block.column), 1, block.columns);
        if (op->kind == OP_LSTM_CELL_GRADIENT)
            WITH_USUAL_KINDS(lstm_gradient_row, cell, row, block);
        else
            WITH_USUAL_KINDS(gru_gradient_row, cell, row, block);
    }
}

void run_cell_gradient(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_elements(op->cell_gradient.hidden_gradient, COST_CELL), cell_gradient_block, op);
}
