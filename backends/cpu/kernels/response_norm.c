/* Local response normalisation and its gradient. */
#include "backends/cpu/kernels/kernels.h"

/*
 * The logarithm of a positive x = m 2^e, with m within a factor of sqrt(2) of 1. It sums the series of
 * log(m) = 2 atanh((m - 1) / (m + 1)), which vectorises as logf does not.
 */
INLINE float log_of(float x)
{
    int32_t exponent = (int32_t)(float_bits(x) - float_bits(0.70710678f)) >> 23;
    float mantissa = float_from_bits(float_bits(x) - ((uint32_t)exponent << 23));
    float s = (mantissa - 1) / (mantissa + 1), q = s * s;
    return (float)exponent * 0.69314718f + 2 * s * (1 + q * (1.0f / 3 + q * (0.2f + q * (1.0f / 7 + q / 9))));
}

/* sums[c] += factor * a[c + shift] * b[c or c + shift], over every shift within the radius. */
INLINE void add_neighbours(float *sums, float factor, const float *a, const float *b, bool shift_b,
                           int64_t radius, int64_t columns)
{
    radius = min64(radius, columns - 1);
    for (int64_t shift = -radius; shift <= radius; shift++) {
        int64_t end = min64(columns, columns - shift);
        INDEPENDENT
        for (int64_t c = max64(0, -shift); c < end; c++)
            sums[c] += factor * a[c + shift] * b[shift_b ? c + shift : c];
    }
}

/* The base of the denominator: bias + alpha * the sum of squares within the radius. */
static void find_bases(const ResponseNorm *norm, const float *in, float *bases)
{
    for (int64_t c = 0; c < norm->in.columns; c++)
        bases[c] = norm->bias;
    add_neighbours(bases, norm->alpha, in, in, true, norm->radius, norm->in.columns);
}

static void response_block(const void *job, Block block)
{
    const ResponseNorm *norm = job;
    float beta = norm->beta;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const float *in = floats_at(norm->in, row, 0);
        float *out = floats_at(norm->out, row, 0);
        find_bases(norm, in, out);
        INDEPENDENT
        for (int64_t c = 0; c < block.columns; c++)
            out[c] = in[c] * exp_of(-beta * log_of(out[c]));
    }
}

static Split response_split(const Op *op)
{
    return split_rows(op->response_norm.in.rows, op->response_norm.in.columns, COST_EXPONENTIAL);
}

void run_response_norm(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, response_split(op), response_block, &op->response_norm);
}

static void response_gradient_block(const void *job, Block block)
{
    const Op *op = job;
    const ResponseNorm *norm = &op->response_norm;
    float beta = norm->beta,
          *pulls = floats_at(band_sums(response_split(op), op->workspace, 0), block.band, 0);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const float *in = floats_at(norm->in, row, 0), *out_gradient = floats_at(norm->out, row, 0);
        float *in_gradient = floats_at(norm->in_gradient, row, 0);
        find_bases(norm, in, pulls);
        INDEPENDENT
        for (int64_t c = 0; c < block.columns; c++) {
            in_gradient[c] = out_gradient[c] * exp_of(-beta * log_of(pulls[c]));
            pulls[c] = in_gradient[c] * in[c] / pulls[c];
        }
        add_neighbours(in_gradient, -2 * norm->alpha * beta, pulls, in, false, norm->radius, block.columns);
    }
}

int64_t response_norm_gradient_workspace(const Op *op)
{
    return band_sums_bytes(response_split(op));
}

void run_response_norm_gradient(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, response_split(op), response_gradient_block, op);
}
