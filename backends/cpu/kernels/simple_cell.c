/* One time step of a plain RNN, forwards and backwards. */
#include "backends/cpu/kernels/kernels.h"

static bool is_padding(Tensor lengths, int64_t row, int64_t step)
{
    return tensor_present(lengths) && *integers_at(lengths, row, 0) <= step;
}

static void cell_block(const void *job, Block block)
{
    const Cell *cell = job;
    const size_t bytes = (size_t)block.columns * sizeof(float);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const bool padding = is_padding(cell->lengths, row, cell->step);
        float *gates = floats_at(cell->gates, row, block.column);
        if (tensor_present(cell->bias))
            row_add(gates, floats_at(cell->bias, 0, block.column), 1, block.columns);
        if (padding)
            row_clear(gates, block.columns);
        else
            activate_row(cell->activation, gates, gates, block.columns);
        memmove(floats_at(cell->hidden_after, row, block.column),
                padding ? floats_at(cell->hidden_before, row, block.column) : gates, bytes);
        if (tensor_present(cell->output))
            memcpy(floats_at(cell->output, row, block.column), gates, bytes);
    }
}

void run_simple_cell(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_elements(op->cell.gates, COST_EXPONENTIAL), cell_block, &op->cell);
}

INLINE void times_slopes(Activation activation, float *gates, const float *gradient, int64_t count)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        gates[i] = gradient[i] * activation_slope(activation, gates[i]);
}

static void gradient_block(const void *job, Block block)
{
    const CellGradient *cell = job;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        float *gates = floats_at(cell->gates, row, block.column);
        float *hidden = floats_at(cell->hidden_gradient, row, block.column);
        if (is_padding(cell->lengths, row, cell->step)) {
            row_clear(gates, block.columns);
            continue;
        }
        if (tensor_present(cell->output_gradient))
            row_add(hidden, floats_at(cell->output_gradient, row, block.column), 1, block.columns);
        if (cell->activation.kind == ACTIVATION_TANH) /* as a constant, the usual one vectorises */
            times_slopes((Activation){ACTIVATION_TANH}, gates, hidden, block.columns);
        else
            times_slopes(cell->activation, gates, hidden, block.columns);
        row_clear(hidden, block.columns);
    }
}

void run_simple_cell_gradient(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_elements(op->cell_gradient.gates, COST_PLAIN), gradient_block, &op->cell_gradient);
}
