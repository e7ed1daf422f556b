/* What the kernels of batch and layer normalisation share. */
#pragma once

#include "backends/cpu/kernels/kernels.h"

/* Loads from an optional [1, columns] tensor, or gives `fallback` where it is absent. */
INLINE Vector load_or(Tensor tensor, float fallback, int64_t column, int64_t count)
{
    return tensor_present(tensor) ? load_part(floats_at(tensor, 0, column), count) : splat(fallback);
}

/* With g the output's gradient and n the normalised input, both kinds need the column sums of g and g n. */
typedef struct {
    NormGradient op;
    Tensor sums, weighted_sums; /* by band, padded to whole vectors; the totals end up in the first row */
    float share;                /* batch norm: what one row counts for in the statistics */
} NormSums;

INLINE void clear_norm_sums(const NormSums *job, Block block)
{
    row_clear(floats_at(job->sums, block.band, block.column), round_up(block.columns, LANES));
    row_clear(floats_at(job->weighted_sums, block.band, block.column), round_up(block.columns, LANES));
}

/* Runs `task` with a NormSums, and makes the totals the gradients of beta and gamma. */
static inline NormSums sum_norm_gradients(const Cpu *cpu, const Op *op, BlockTask *task)
{
    const NormGradient *norm = &op->norm_gradient;
    const Split split = split_for_column_sums(norm->in);
    const NormSums job = {*norm, band_sums(split, op->workspace, 0), band_sums(split, op->workspace, 1)};
    run_blocks(cpu, split, task, &job);
    const Tensor bands[] = {job.sums, job.weighted_sums},
                 totals[] = {norm->beta_gradient, norm->gamma_gradient};
    for (int i = 0; i < 2; i++) {
        add_up_bands(cpu, bands[i], tensor_rows(bands[i], 0, 1), false);
        add_up_bands(cpu, tensor_rows(bands[i], 0, 1), totals[i], norm->accumulate);
    }
    return job;
}
