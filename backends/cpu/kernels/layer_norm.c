/* Layer normalisation and its gradient. */
#include "backends/cpu/kernels/norm_sums.h"

INLINE void normalise_row(const Norm *norm, int64_t row)
{
    const float mean = *floats_at(norm->mean, row, 0), inverse = *floats_at(norm->inverse_deviation, row, 0);
    for (int64_t i = 0, end = norm->in.columns; i < end; i += LANES) {
        Vector value = (load_part(floats_at(norm->in, row, i), end - i) - mean) * inverse;
        value = value * load_or(norm->gamma, 1, i, end - i) + load_or(norm->beta, 0, i, end - i);
        store_part(floats_at(norm->out, row, i), value, end - i);
    }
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
        normalise_row(&norm, row);
    }
}

void run_layer_norm(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_rows(op->norm.in.rows, op->norm.in.columns, COST_EXPONENTIAL), layer_norm_block,
               &op->norm);
}

INLINE Vector load_normalised(const NormGradient *op, int64_t row, int64_t column, int64_t count)
{
    const Vector centred = load_part(floats_at(op->in, row, column), count) - *floats_at(op->mean, row, 0);
    return centred * *floats_at(op->inverse_deviation, row, 0);
}

static void gradient_sums_block(const void *argument, Block block)
{
    const NormSums job = *(const NormSums *)argument;
    float *sums = floats_at(job.sums, block.band, 0), *weighted = floats_at(job.weighted_sums, block.band, 0);
    const int64_t end = block.column + block.columns;
    clear_norm_sums(&job, block);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        for (int64_t i = block.column; i < end; i += LANES) {
            Vector gradient = load_part(floats_at(job.op.out_gradient, row, i), end - i);
            store(sums + i, load(sums + i) + gradient);
            store(weighted + i, load(weighted + i) + gradient * load_normalised(&job.op, row, i, end - i));
        }
    }
}

static void in_gradient_row(const NormGradient *op, int64_t row, int64_t columns)
{
    const float *out = floats_at(op->out_gradient, row, 0);
    Vector sums = {0}, weighted_sums = {0};
    for (int64_t i = 0; i < columns; i += LANES) {
        Vector gradient = load_part(out + i, columns - i) * load_or(op->gamma, 1, i, columns - i);
        sums += gradient;
        weighted_sums += gradient * load_normalised(op, row, i, columns - i);
    }
    float mean = lanes_sum(sums) / (float)columns, weighted_mean = lanes_sum(weighted_sums) / (float)columns;
    for (int64_t i = 0; i < columns; i += LANES) {
        Vector gradient = load_part(out + i, columns - i) * load_or(op->gamma, 1, i, columns - i);
        gradient -= mean + load_normalised(op, row, i, columns - i) * weighted_mean;
        store_part(floats_at(op->in_gradient, row, i), gradient * *floats_at(op->inverse_deviation, row, 0),
                   columns - i);
    }
}

static void in_gradient_block(const void *job, Block block)
{
    const NormGradient op = *(const NormGradient *)job;
    for (int64_t row = block.first_row; row < block.end_row; row++)
        in_gradient_row(&op, row, block.columns);
}

int64_t norm_gradient_workspace(const Op *op)
{
    return 2 * band_sums_bytes(split_for_column_sums(op->norm_gradient.in));
}

void run_layer_norm_gradient(const Cpu *cpu, const Op *op)
{
    const NormGradient *norm = &op->norm_gradient;
    sum_norm_gradients(cpu, op, gradient_sums_block);
    if (tensor_present(norm->in_gradient))
        run_blocks(cpu, split_rows(norm->in.rows, norm->in.columns, COST_EXPONENTIAL), in_gradient_block,
                   norm);
}
