/*
 * Batch normalisation and its gradient. Memory sets their pace, so each takes two passes over its input, and
 * a rectifier that follows is part of those.
 */
#include "backends/cpu/kernels/norm_sums.h"

/* A column's constants and sums stay in registers for a strip of this many rows. */
enum { STRIP_ROWS = 8 };

/* Neighbouring rows that are all real, or all padding. */
typedef struct {
    int64_t first, end;
    bool real;
} Strip;

INLINE Strip strip_at(const Mask *mask, int64_t first, int64_t end_of_block)
{
    Strip strip = {first, min64(first + STRIP_ROWS, end_of_block), true};
    if (first < end_of_block && tensor_present(mask->lengths)) {
        const int64_t step_rows = max64(mask->step_rows, 1), rows = mask->steps * step_rows;
        const int64_t start = first - first % rows;
        const int64_t padding = start + length_of(mask->lengths, first / rows, mask->steps) * step_rows;
        strip.real = first < padding;
        strip.end = min64(strip.end, strip.real ? padding : start + rows);
    }
    return strip;
}

/* Calls function(..., strip, column, lanes) for each vector of each strip, with whole vectors as a constant.
 */
#define SWEEP(function, mask, block, ...)                                                           \
    for (Strip strip = strip_at(mask, (block).first_row, (block).end_row); strip.first < strip.end; \
         strip = strip_at(mask, strip.end, (block).end_row)) {                                      \
        int64_t column = (block).column;                                                            \
        for (; column + LANES <= (block).column + (block).columns; column += LANES)                 \
            function(__VA_ARGS__, strip, column, LANES);                                            \
        if (column < (block).column + (block).columns)                                              \
            function(__VA_ARGS__, strip, column, (block).column + (block).columns - column);        \
    }

static int64_t count_real_rows(const Mask *mask, int64_t first, int64_t end)
{
    if (!tensor_present(mask->lengths))
        return end - first;
    int64_t count = 0;
    for (Strip strip = strip_at(mask, first, end); strip.first < end; strip = strip_at(mask, strip.end, end))
        count += strip.real ? strip.end - strip.first : 0;
    return count;
}

/* The processor cannot foresee a strip's order, so each load also fetches its place in the next strip. */
INLINE Vector load_ahead(Tensor tensor, int64_t row, int64_t column, int64_t lanes)
{
    const float *at = floats_at(tensor, row, column);
    prefetch((uintptr_t)at + (uintptr_t)(STRIP_ROWS * tensor.stride) * sizeof(float));
    return load_part(at, lanes);
}

/* A band's sums are padded to whole vectors. */
INLINE void add_to(float *sums, int64_t column, Vector more)
{
    store(sums + column, load(sums + column) + more);
}

/* The statistics */

typedef struct {
    const Norm *norm;
    Tensor means, squares; /* by band; the squares are about the band's own mean, so that nothing cancels */
} Moments;

INLINE void add_values(Tensor in, float *sums, Strip strip, int64_t column, int64_t lanes)
{
    Vector sum = {0};
    for (int64_t row = strip.first; strip.real && row < strip.end; row++)
        sum += load_ahead(in, row, column, lanes);
    add_to(sums, column, sum);
}

INLINE void add_squares(Tensor in, const float *means, float *sums, Strip strip, int64_t column,
                        int64_t lanes)
{
    const Vector mean = load(means + column);
    Vector sum = {0};
    for (int64_t row = strip.first; strip.real && row < strip.end; row++) {
        const Vector distance = load_part(floats_at(in, row, column), lanes) - mean;
        sum += distance * distance;
    }
    add_to(sums, column, sum);
}

/* The second sweep finds the block in the cache. */
static void moments_block(const void *argument, Block block)
{
    const Moments *job = argument;
    const Norm norm = *job->norm;
    float *means = floats_at(job->means, block.band, 0), *squares = floats_at(job->squares, block.band, 0);
    const float count = (float)max64(1, count_real_rows(&norm.mask, block.first_row, block.end_row));
    row_clear(means + block.column, round_up(block.columns, LANES));
    row_clear(squares + block.column, round_up(block.columns, LANES));
    SWEEP(add_values, &norm.mask, block, norm.in, means)
    for (int64_t i = block.column; i < block.column + block.columns; i++)
        means[i] /= count;
    SWEEP(add_squares, &norm.mask, block, norm.in, means, squares)
}

/* Pools the bands of up to PIECE columns, by Chan's formula, and moves the moving statistics. */
static void pool_bands(const Moments *job, Split split, int64_t first, int64_t columns)
{
    const Norm *norm = job->norm;
    double means[PIECE] = {0}, squares[PIECE] = {0}, total = 0;
    for (int64_t band = 0, row = 0; row < split.rows; band++, row += split.block_rows) {
        const double count =
            (double)count_real_rows(&norm->mask, row, min64(row + split.block_rows, split.rows));
        const double share = count / fmax(1, total + count);
        for (int64_t i = 0; i < columns; i++) {
            const double distance = floats_at(job->means, band, first)[i] - means[i];
            means[i] += distance * share;
            squares[i] += floats_at(job->squares, band, first)[i] + distance * distance * total * share;
        }
        total += count;
    }
    const float kept = total > 0 ? norm->momentum : 1;
    for (int64_t i = 0; i < columns; i++) {
        const float mean = (float)means[i], variance = (float)(squares[i] / fmax(1, total));
        float *moving_mean = floats_at(norm->moving_mean, 0, first + i);
        float *moving_variance = floats_at(norm->moving_variance, 0, first + i);
        *floats_at(norm->mean, 0, first + i) = mean;
        *floats_at(norm->inverse_deviation, 0, first + i) = 1 / sqrtf(variance + norm->epsilon);
        *moving_mean = *moving_mean * kept + mean * (1 - kept);
        *moving_variance = *moving_variance * kept + variance * (1 - kept);
    }
}

static void measure_statistics(const Cpu *cpu, const Op *op)
{
    const Split split = split_for_column_sums(op->norm.in);
    const Moments job = {&op->norm, band_sums(split, op->workspace, 0), band_sums(split, op->workspace, 1)};
    run_blocks(cpu, split, moments_block, &job);
    for (int64_t first = 0; first < split.columns; first += PIECE)
        pool_bands(&job, split, first, min64(PIECE, split.columns - first));
}

static void take_moving_statistics(const Norm *norm)
{
    const float *means = norm->moving_mean.data, *variances = norm->moving_variance.data;
    for (int64_t i = 0; i < norm->in.columns; i++) {
        *floats_at(norm->mean, 0, i) = means[i];
        *floats_at(norm->inverse_deviation, 0, i) = 1 / sqrtf(variances[i] + norm->epsilon);
    }
}

/* The output */

/* What becomes of one vector of columns: (x - mean) * scale + beta, kept within the bounds. */
typedef struct {
    Vector mean, inverse_deviation, scale, beta;
    Bounds bounds;
} Columns;

/* `norm` points to a Norm or a NormGradient. */
#define COLUMNS_OF(norm, column, lanes)                                                           \
    columns_of(load_or((norm)->mean, 0, column, lanes),                                           \
               load_or((norm)->inverse_deviation, 1, column, lanes),                              \
               load_or((norm)->gamma, 1, column, lanes), load_or((norm)->beta, 0, column, lanes), \
               (norm)->rectifier)

INLINE Columns columns_of(Vector mean, Vector inverse_deviation, Vector gamma, Vector beta,
                          ActivationKind kind)
{
    return (Columns){mean, inverse_deviation, inverse_deviation * gamma, beta, bounds_of(kind)};
}

INLINE void normalise(const Norm *norm, Strip strip, int64_t column, int64_t lanes)
{
    const Columns c = COLUMNS_OF(norm, column, lanes);
    for (int64_t row = strip.first; row < strip.end; row++) {
        const Vector centred = load_ahead(norm->in, row, column, lanes) - c.mean;
        store_part(floats_at(norm->out, row, column), bounded(centred * c.scale + c.beta, c.bounds), lanes);
    }
}

static void normalise_block(const void *job, Block block)
{
    const Norm norm = *(const Norm *)job;
    SWEEP(normalise, &norm.mask, block, &norm)
}

int64_t batch_norm_workspace(const Op *op)
{
    return op->norm.frozen ? 0 : 2 * band_sums_bytes(split_for_column_sums(op->norm.in));
}

void run_batch_norm(const Cpu *cpu, const Op *op)
{
    if (op->norm.frozen)
        take_moving_statistics(&op->norm);
    else
        measure_statistics(cpu, op);
    run_blocks(cpu, split_elements(op->norm.in, COST_PLAIN), normalise_block, &op->norm);
}

/* The gradient */

/* The gradient before the rectifier, whose input is worked out again: that is quicker than reading it. */
INLINE Vector load_gradient(const NormGradient *op, const Columns *c, Vector centred, int64_t row,
                            int64_t column, int64_t lanes)
{
    const Vector out = centred * c->scale + c->beta;
    const Vector gradient = load_ahead(op->out_gradient, row, column, lanes);
    return choose((out <= c->bounds.low) | (out >= c->bounds.high), splat(0), gradient);
}

INLINE void add_gradients(const NormSums *job, int64_t band, Strip strip, int64_t column, int64_t lanes)
{
    const Columns c = COLUMNS_OF(&job->op, column, lanes);
    Vector sum = {0}, weighted_sum = {0};
    for (int64_t row = strip.first; strip.real && row < strip.end; row++) {
        const Vector centred = load_ahead(job->op.in, row, column, lanes) - c.mean;
        const Vector gradient = load_gradient(&job->op, &c, centred, row, column, lanes);
        sum += gradient;
        weighted_sum += gradient * centred;
    }
    add_to(floats_at(job->sums, band, 0), column, sum);
    add_to(floats_at(job->weighted_sums, band, 0), column, weighted_sum * c.inverse_deviation);
}

static void gradient_sums_block(const void *argument, Block block)
{
    const NormSums job = *(const NormSums *)argument;
    clear_norm_sums(&job, block);
    SWEEP(add_gradients, &job.op.mask, block, &job, block.band)
}

INLINE void write_gradient(const NormSums *job, Strip strip, int64_t column, int64_t lanes)
{
    const NormGradient *op = &job->op;
    const Columns c = COLUMNS_OF(op, column, lanes);
    const Vector by_mean = job->share * load_or(job->sums, 0, column, lanes);
    const Vector by_variance =
        job->share * load_or(job->weighted_sums, 0, column, lanes) * c.inverse_deviation;
    for (int64_t row = strip.first; row < strip.end; row++) {
        const Vector centred = load_ahead(op->in, row, column, lanes) - c.mean;
        const Vector gradient = load_gradient(op, &c, centred, row, column, lanes);
        store_part(floats_at(op->in_gradient, row, column),
                   strip.real ? (gradient - (by_mean + centred * by_variance)) * c.scale : splat(0), lanes);
    }
}

static void in_gradient_block(const void *argument, Block block)
{
    const NormSums job = *(const NormSums *)argument;
    SWEEP(write_gradient, &job.op.mask, block, &job)
}

void run_batch_norm_gradient(const Cpu *cpu, const Op *op)
{
    const NormGradient *norm = &op->norm_gradient;
    NormSums job = sum_norm_gradients(cpu, op, gradient_sums_block);
    job.share = norm->frozen ? 0 : 1 / (float)max64(1, count_real_rows(&norm->mask, 0, norm->in.rows));
    if (tensor_present(norm->in_gradient))
        run_blocks(cpu, split_elements(norm->in, COST_PLAIN), in_gradient_block, &job);
}
