/* Batch and layer normalisation, and their gradients. */
#include "backends/cpu/kernels/kernels.h"

static int64_t real_rows(const Mask *mask, int64_t rows)
{
    if (!tensor_present(mask->lengths))
        return rows;
    int64_t count = 0;
    for (int64_t example = 0; example < rows / mask->steps; example++)
        count += length_of(mask->lengths, example, mask->steps);
    return count;
}

/* Loads from an optional [1, columns] tensor, or gives `fallback` where it is absent. */
INLINE Vector load_or(Tensor tensor, float fallback, int64_t column, int64_t count)
{
    return tensor_present(tensor) ? load_part(floats_at(tensor, 0, column), count) : splat(fallback);
}

/* Batch norm has a statistic a column, layer norm one a row. */
INLINE Vector load_statistic(Tensor statistic, bool by_column, int64_t row, int64_t column, int64_t count)
{
    return by_column ? load_part(floats_at(statistic, 0, column), count)
                     : splat(*floats_at(statistic, row, 0));
}

INLINE void normalise_row(const Norm *norm, bool by_column, int64_t row, int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i += LANES) {
        Vector value = load_part(floats_at(norm->in, row, i), end - i);
        value -= load_statistic(norm->mean, by_column, row, i, end - i);
        value *= load_statistic(norm->inverse_deviation, by_column, row, i, end - i);
        value = value * load_or(norm->gamma, 1, i, end - i) + load_or(norm->beta, 0, i, end - i);
        store_part(floats_at(norm->out, row, i), value, end - i);
    }
}

typedef struct {
    const Norm *norm;
    Tensor sums;
    bool squares; /* of the distances from the mean, which a single pass would lose to cancellation */
} MomentJob;

static void moment_block(const void *argument, Block block)
{
    const MomentJob *job = argument;
    const float *mean = floats_at(job->norm->mean, 0, block.column);
    float *sums = floats_at(job->sums, block.band, block.column);
    bool squares = job->squares;
    row_clear(sums, block.columns);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        if (!row_is_real(&job->norm->mask, row))
            continue;
        const float *in = floats_at(job->norm->in, row, block.column);
        INDEPENDENT
        for (int64_t i = 0; i < block.columns; i++)
            sums[i] += squares ? (in[i] - mean[i]) * (in[i] - mean[i]) : in[i];
    }
}

/* Puts each column's mean or variance in `moment`, and moves `moving` towards it. */
static void measure_moment(const Cpu *cpu, const Op *op, bool squares, Tensor moment, Tensor moving)
{
    const Norm *norm = &op->norm;
    if (norm->frozen) {
        memcpy(moment.data, moving.data, (size_t)moment.columns * sizeof(float));
        return;
    }
    Split split = split_for_column_sums(norm->in);
    MomentJob job = {norm, band_sums(split, op->workspace, 0), squares};
    run_blocks(cpu, split, moment_block, &job);
    add_up_bands(cpu, job.sums, moment, false);
    int64_t count = real_rows(&norm->mask, norm->in.rows);
    float *values = moment.data, *averages = moving.data;
    for (int64_t i = 0; count > 0 && i < moment.columns; i++) {
        values[i] /= (float)count;
        if (tensor_present(moving))
            averages[i] = averages[i] * norm->momentum + values[i] * (1 - norm->momentum);
    }
}

static void batch_norm_block(const void *job, Block block)
{
    const Norm norm = *(const Norm *)job;
    for (int64_t row = block.first_row; row < block.end_row; row++)
        normalise_row(&norm, true, row, block.column, block.column + block.columns);
}

int64_t batch_norm_workspace(const Op *op)
{
    return op->norm.frozen ? 0 : band_sums_bytes(split_for_column_sums(op->norm.in));
}

void run_batch_norm(const Cpu *cpu, const Op *op)
{
    const Norm *norm = &op->norm;
    measure_moment(cpu, op, false, norm->mean, norm->moving_mean);
    measure_moment(cpu, op, true, norm->inverse_deviation, norm->moving_variance);
    float *spreads = norm->inverse_deviation.data;
    for (int64_t i = 0; i < norm->in.columns; i++)
        spreads[i] = 1 / sqrtf(spreads[i] + norm->epsilon);
    run_blocks(cpu, split_elements(norm->in, COST_PLAIN), batch_norm_block, norm);
}

static void layer_norm_block(const void *job, Block block)
{
    const Norm norm = *(const Norm *)job;
    int64_t columns = block.columns;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const float *in = floats_at(norm.in, row, 0);
        float mean = row_sum(in, columns) / (float)columns;
        float piece[PIECE];
        double squares = 0;
        for (int64_t done = 0; done < columns; done += PIECE) {
            int64_t count = min64(PIECE, columns - done);
            for (int64_t i = 0; i < count; i++)
                piece[i] = in[done + i] - mean;
            squares += row_dot(piece, piece, count);
        }
        *floats_at(norm.mean, row, 0) = mean;
        *floats_at(norm.inverse_deviation, row, 0) =
            1 / sqrtf((float)squares / (float)columns + norm.epsilon);
        normalise_row(&norm, false, row, 0, columns);
    }
}

void run_layer_norm(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_rows(op->norm.in.rows, op->norm.in.columns, COST_EXPONENTIAL), layer_norm_block,
               &op->norm);
}

/* With g the output's gradient and n the normalised input, both kinds need the column sums of g and g n. */
typedef struct {
    NormGradient op;
    bool by_column;
    Tensor sums, weighted_sums; /* by band; the totals end up in the first row */
    float share;                /* batch norm: 1 / the number of real rows */
} GradientJob;

INLINE Vector load_normalised(const GradientJob *job, int64_t row, int64_t column, int64_t count)
{
    Vector value = load_part(floats_at(job->op.in, row, column), count);
    value -= load_statistic(job->op.mean, job->by_column, row, column, count);
    return value * load_statistic(job->op.inverse_deviation, job->by_column, row, column, count);
}

static void gradient_sums_block(const void *argument, Block block)
{
    const GradientJob job = *(const GradientJob *)argument;
    float *sums = floats_at(job.sums, block.band, 0), *weighted = floats_at(job.weighted_sums, block.band, 0);
    int64_t end = block.column + block.columns;
    row_clear(sums + block.column, block.columns);
    row_clear(weighted + block.column, block.columns);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        if (!row_is_real(&job.op.mask, row))
            continue;
        for (int64_t i = block.column; i < end; i += LANES) { /* sums are padded to whole vectors */
            Vector gradient = load_part(floats_at(job.op.out_gradient, row, i), end - i);
            store(sums + i, load(sums + i) + gradient);
            store(weighted + i, load(weighted + i) + gradient * load_normalised(&job, row, i, end - i));
        }
    }
}

static void batch_gradient_row(const GradientJob *job, int64_t row, int64_t columns)
{
    const NormGradient *op = &job->op;
    for (int64_t i = 0; i < columns; i += LANES) {
        int64_t count = columns - i;
        Vector gradient = load_part(floats_at(op->out_gradient, row, i), count);
        if (!op->frozen)
            gradient -= job->share *
                        (load(floats_at(job->sums, 0, i)) +
                         load_normalised(job, row, i, count) * load(floats_at(job->weighted_sums, 0, i)));
        gradient *=
            load_or(op->gamma, 1, i, count) * load_statistic(op->inverse_deviation, true, row, i, count);
        store_part(floats_at(op->in_gradient, row, i), gradient, count);
    }
}

static void layer_gradient_row(const GradientJob *job, int64_t row, int64_t columns)
{
    const NormGradient *op = &job->op;
    const float *out = floats_at(op->out_gradient, row, 0);
    Vector sums = {0}, weighted_sums = {0};
    for (int64_t i = 0; i < columns; i += LANES) {
        Vector gradient = load_part(out + i, columns - i) * load_or(op->gamma, 1, i, columns - i);
        sums += gradient;
        weighted_sums += gradient * load_normalised(job, row, i, columns - i);
    }
    float mean = lanes_sum(sums) / (float)columns, weighted_mean = lanes_sum(weighted_sums) / (float)columns;
    for (int64_t i = 0; i < columns; i += LANES) {
        Vector gradient = load_part(out + i, columns - i) * load_or(op->gamma, 1, i, columns - i);
        gradient -= mean + load_normalised(job, row, i, columns - i) * weighted_mean;
        store_part(floats_at(op->in_gradient, row, i), gradient * *floats_at(op->inverse_deviation, row, 0),
                   columns - i);
    }
}

static void in_gradient_block(const void *argument, Block block)
{
    const GradientJob job = *(const GradientJob *)argument;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        if (!row_is_real(&job.op.mask, row))
            row_clear(floats_at(job.op.in_gradient, row, 0), block.columns);
        else if (job.by_column)
            batch_gradient_row(&job, row, block.columns);
        else
            layer_gradient_row(&job, row, block.columns);
    }
}

int64_t norm_gradient_workspace(const Op *op)
{
    return 2 * band_sums_bytes(split_for_column_sums(op->norm_gradient.in));
}

static void total_into(const Cpu *cpu, Tensor sums, Tensor gradient, bool accumulate)
{
    Tensor total = tensor_rows(sums, 0, 1);
    add_up_bands(cpu, sums, total, false);
    add_up_bands(cpu, total, gradient, accumulate);
}

void run_norm_gradient(const Cpu *cpu, const Op *op)
{
    const NormGradient *norm = &op->norm_gradient;
    Split split = split_for_column_sums(norm->in);
    GradientJob job = {*norm, op->kind == OP_BATCH_NORM_GRADIENT, band_sums(split, op->workspace, 0),
                       band_sums(split, op->workspace, 1), 1 / (float)real_rows(&norm->mask, norm->in.rows)};
    run_blocks(cpu, split, gradient_sums_block, &job);
    total_into(cpu, job.sums, norm->beta_gradient, norm->accumulate);
    total_into(cpu, job.weighted_sums, norm->gamma_gradient, norm->accumulate);
    if (tensor_present(norm->in_gradient))
        run_blocks(cpu, split_rows(norm->in.rows, norm->in.columns, COST_EXPONENTIAL), in_gradient_block,
                   &job);
}
