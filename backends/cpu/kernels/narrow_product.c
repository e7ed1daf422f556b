/* Products with at most four columns of output: a model's last layer, and the gradient of its weights. */
#include "backends/cpu/kernels/narrow.h"

enum {
    MOST_COLUMNS = 4,
    MOST_DEPTH = 1024,     /* the general product cuts a longer sum into slices, which threads can share */
    LEAST_BLOCK_ROWS = 32, /* each block transposes the weights anew */
};

bool narrow_product_suits(const Op *op)
{
    const Matmul *matmul = &op->matmul;
    if (matmul->b.type != TYPE_F32 || matmul->transpose_b || matmul->out.columns > MOST_COLUMNS)
        return false;
    return matmul->a.columns >= LANES && matmul->b.rows <= MOST_DEPTH;
}

/* Stores a sum with all that follows it but the activation. */
INLINE void finish_sum(const Matmul *matmul, float sum, int64_t row, int64_t column)
{
    float *out = floats_at(matmul->out, row, column);
    if (tensor_present(matmul->bias))
        sum += *floats_at(matmul->bias, 0, column);
    *out = matmul->accumulate ? sum + *out : sum;
}

/* Each element is the dot product of a row of `a` and a column of `b`, with vectors along the depth. */
INLINE void dot_rows(int columns, const Matmul *matmul, Block block)
{
    const int64_t depth = matmul->a.columns;
    float(*weights)[MOST_DEPTH + LINE_FLOATS] = block.scratch;
    for (int c = 0; c < columns; c++) {
        for (int64_t k = 0; k < depth; k++)
            weights[c][k] = *floats_at(matmul->b, k, c);
        store(weights[c] + depth, splat(0));
    }
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const float *a = floats_at(matmul->a, row, 0);
        Vector sums[MOST_COLUMNS] = {{0}};
        for (int64_t k = 0; k < depth; k += LANES) {
            const Vector values = load_part(a + k, depth - k);
            UNROLLED
            for (int c = 0; c < columns; c++)
                sums[c] += values * load(weights[c] + k);
        }
        UNROLLED
        for (int c = 0; c < columns; c++)
            finish_sum(matmul, lanes_sum(sums[c]), row, c);
    }
}

/* With a transposed `a`, a vector holds several rows of one column of the output. */
INLINE void sum_over_rows(int columns, const Matmul *matmul, Block block)
{
    for (int64_t first = block.first_row; first < block.end_row; first += LANES) {
        const int64_t count = min64(LANES, block.end_row - first);
        Vector sums[MOST_COLUMNS] = {{0}};
        for (int64_t k = 0; k < matmul->a.rows; k++) {
            const Vector values = load_part(floats_at(matmul->a, k, first), count);
            UNROLLED
            for (int c = 0; c < columns; c++)
                sums[c] += values * *floats_at(matmul->b, k, c);
        }
        UNROLLED
        for (int c = 0; c < columns; c++) {
            float lanes[LANES];
            store(lanes, sums[c]);
            for (int64_t lane = 0; lane < count; lane++)
                finish_sum(matmul, lanes[lane], first + lane, c);
        }
    }
}

static void multiply_block(const void *job, Block block)
{
    const Matmul matmul = *(const Matmul *)job;
    UNROLLED
    for (int columns = 1; columns <= MOST_COLUMNS; columns++) {
        if (columns == block.columns && matmul.transpose_a)
            sum_over_rows(columns, &matmul, block);
        else if (columns == block.columns)
            dot_rows(columns, &matmul, block);
    }
    if (matmul.activation.kind == ACTIVATION_LINEAR)
        return;
    Tensor out = block_of(matmul.out, block);
    flatten_together((Tensor *[]){&out}, 1);
    for (int64_t row = 0; row < out.rows; row++)
        activate_row(matmul.activation, floats_at(out, row, 0), floats_at(out, row, 0), out.columns);
}

void run_narrow_product(const Cpu *cpu, const Op *op)
{
    const Matmul *matmul = &op->matmul;
    Split split = split_rows(matmul->out.rows, matmul->b.rows, COST_PLAIN);
    split.block_rows = round_up(split.block_rows, LEAST_BLOCK_ROWS);
    split.columns = split.block_columns = matmul->out.columns;
    run_blocks(cpu, split, multiply_block, matmul);
}
