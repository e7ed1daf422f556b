/* Vectors times a factor each, and the factors' gradient. */
#include "backends/cpu/kernels/kernels.h"

INLINE void scale_row(const float *in, const float *factors, float *out, int64_t count, int64_t units)
{
    for (int64_t v = 0; v < count; v++) {
        const float factor = factors[v];
        INDEPENDENT
        for (int64_t i = v * units; i < (v + 1) * units; i++)
            out[i] = in[i] * factor;
    }
}

INLINE void dot_row(const float *in, float *sums, const float *gradient, int64_t count, int64_t units)
{
    INDEPENDENT
    for (int64_t v = 0; v < count; v++) {
        float sum = 0;
        for (int64_t u = 0; u < units; u++)
            sum += in[v * units + u] * gradient[v * units + u];
        sums[v] = sum;
    }
}

INLINE void run_rows(const Op *op, Block block, int64_t units)
{
    const ScaleVectors *scale = &op->scale_vectors;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const float *in = floats_at(scale->in, row, 0);
        float *factors = floats_at(scale->factors, row, 0), *out = floats_at(scale->out, row, 0);
        if (op->kind == OP_SCALE_VECTORS)
            scale_row(in, factors, out, scale->factors.columns, units);
        else
            dot_row(in, factors, out, scale->factors.columns, units);
    }
}

/* The usual widths are constants, so that their loops are unrolled. */
static void scale_vectors_block(const void *job, Block block)
{
    const Op *op = job;
    const int64_t units = op->scale_vectors.in.columns / op->scale_vectors.factors.columns;
    if (units == 4)
        run_rows(op, block, 4);
    else if (units == 8)
        run_rows(op, block, 8);
    else
        run_rows(op, block, units);
}

void run_scale_vectors(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_rows(op->scale_vectors.in.rows, op->scale_vectors.in.columns, COST_PLAIN),
               scale_vectors_block, op);
}
