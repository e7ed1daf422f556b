/* The sines and cosines that stand for positions. */
#include "backends/cpu/kernels/kernels.h"

static void sinusoids_block(const void *job, Block block)
{
    const Sinusoids *op = job;
    const int64_t first = tensor_present(op->first) ? *integers_at(op->first, 0, 0) : 0;
    for (int64_t column = block.column; column < block.column + block.columns; column++) {
        const float frequency = sinusoid_frequency(column, op->out.columns);
        for (int64_t row = block.first_row; row < block.end_row; row++)
            *floats_at(op->out, row, column) = sinusoid(first + row, column, frequency);
    }
}

void run_sinusoids(const Cpu *cpu, const Op *op)
{
    const Tensor out = op->sinusoids.out;
    run_blocks(cpu, split_rows(out.rows, out.columns, COST_EXPONENTIAL), sinusoids_block, &op->sinusoids);
}
