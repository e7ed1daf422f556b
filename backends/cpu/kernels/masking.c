/* Finding the masked steps of sequences, and the rows that remain without them. */
#include "backends/cpu/kernels/kernels.h"

static void mark_block(const void *job, Block block)
{
    const Mark *op = job;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const float *values = floats_at(op->in, row, 0);
        int64_t column = row_is_real(&op->mask, row) ? 0 : op->in.columns;
        while (column < op->in.columns && values[column] == op->value)
            column++;
        *floats_at(op->flags, row, 0) = column < op->in.columns ? 1.0f : 0.0f;
    }
}

void run_mark(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_rows(op->mark.in.rows, op->mark.in.columns, COST_PLAIN), mark_block, &op->mark);
}

static bool is_kept(const Sift *op, int64_t row)
{
    return row_is_real(&op->mask, row) && (!tensor_present(op->flags) || *floats_at(op->flags, row, 0) != 0);
}

static void sift_block(const void *job, Block block)
{
    const Sift *op = job;
    const int64_t steps = op->mask.steps;
    for (int64_t example = block.first_row; example < block.end_row; example++) {
        const int64_t first = example * steps;
        int64_t count = 0;
        for (int64_t turn = 0; turn < steps; turn++) {
            const int64_t row = first + (op->reverse ? steps - 1 - turn : turn);
            const bool kept = is_kept(op, row);
            if (kept)
                *integers_at(op->places, first + count++, 0) = (int32_t)row;
            *integers_at(op->indices, row, 0) =
                kept || (op->holds && count > 0) ? (int32_t)(first + count - 1) : -1;
        }
        *integers_at(op->counts, example, 0) = (int32_t)count;
        for (; count < steps; count++)
            *integers_at(op->places, first + count, 0) = -1;
    }
}

static void weigh_steps(const Sift *op)
{
    int64_t real = 0, kept = 0;
    for (int64_t example = 0; example < op->counts.rows; example++) {
        real += length_of(op->mask.lengths, example, op->mask.steps);
        kept += *integers_at(op->counts, example, 0);
    }
    for (int64_t row = 0; row < op->weights.rows; row++)
        *floats_at(op->weights, row, 0) = is_kept(op, row) ? (float)real / (float)kept : 0;
}

void run_sift(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_rows(op->sift.counts.rows, op->sift.mask.steps, COST_PLAIN), sift_block, &op->sift);
    if (tensor_present(op->sift.weights))
        weigh_steps(&op->sift);
}
