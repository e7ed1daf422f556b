/* Products with at most four columns of output, such as a model's last layer and the gradient of its weights.
 */
#include "backends/cpu/kernels/narrow.h"

#include "backends/cpu/kernels/small_product.h"

enum {
    MOST_COLUMNS = 4,
    MOST_DEPTH = 1024,     /* the general product cuts a longer sum into slices, which threads can share */
    LEAST_BLOCK_ROWS = 32, /* each block transposes the weights anew */
};

static int64_t depth_of(const Matmul *matmul)
{
    return matmul->transpose_a ? matmul->a.rows : matmul->a.columns;
}

bool narrow_product_suits(const Matmul *matmul)
{
    if (matmul->b.type != TYPE_F32 || matmul->out.columns > MOST_COLUMNS)
        return false;
    return matmul->a.columns >= LANES && depth_of(matmul) <= MOST_DEPTH;
}

/*
 * Stores the sums of a few rows, which lie side by side, with all that follows them but an activation that is
 * no rectifier. `biases` are in the same places.
 */
INLINE void finish_rows(int columns, const Matmul *matmul, Vector sums, Vector biases, int64_t first,
                        int64_t rows)
{
    float lanes[LANES] = {0};
    const size_t bytes = (size_t)columns * sizeof(float);
    sums += biases;
    if (matmul->accumulate) {
        for (int64_t i = 0; i < rows; i++)
            memcpy(lanes + i * columns, floats_at(matmul->out, first + i, 0), bytes);
        sums += load(lanes);
    }
    store(lanes, bounded(sums, bounds_of(matmul->activation.kind)));
    UNROLLED
    for (int64_t i = 0; i < LANES / columns; i++)
        if (i < rows)
            memcpy(floats_at(matmul->out, first + i, 0), lanes + i * columns, bytes);
}

INLINE Vector repeated_bias(int columns, const Matmul *matmul)
{
    Vector biases = {0};
    for (int lane = 0; tensor_present(matmul->bias) && lane < LANES; lane++)
        biases[lane] = *floats_at(matmul->bias, 0, lane % columns);
    return biases;
}

typedef float Weights[MOST_COLUMNS][MOST_DEPTH + LINE_FLOATS]; /* the columns of `b`, with zeros after them */

INLINE void add_products(int columns, const float *const *rows, Weights weights, int64_t k, int64_t count,
                         Vector *sums)
{
    UNROLLED
    for (int i = 0; i < LANES / columns * columns; i++)
        sums[i] += load_part(rows[i / columns] + k, count) * load(weights[i % columns] + k);
}

/* Each element is a dot product with vectors along the depth. A vector's worth of them are summed at a time.
 */
INLINE void dot_rows(int columns, const Matmul *matmul, Block block)
{
    const int64_t depth = matmul->a.columns, height = LANES / columns;
    Weights *weights = block.scratch;
    const float *b = matmul->b.data;
    const int64_t down = matmul->transpose_b ? 1 : matmul->b.stride,
                  across = matmul->transpose_b ? matmul->b.stride : 1;
    for (int c = 0; c < columns; c++)
        store((*weights)[c] + depth, splat(0));
    for (int64_t k = 0; k < depth; k++) {
        UNROLLED
        for (int c = 0; c < columns; c++)
            (*weights)[c][k] = b[k * down + c * across];
    }
    const Vector biases = repeated_bias(columns, matmul);
    for (int64_t first = block.first_row; first < block.end_row; first += height) {
        const float *rows[LANES];
        UNROLLED
        for (int64_t i = 0; i < height; i++)
            rows[i] = floats_at(matmul->a, min64(first + i, block.end_row - 1), 0);
        Vector sums[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            sums[i] = splat(0);
        int64_t k = 0;
        for (; k + LANES <= depth; k += LANES)
            add_products(columns, rows, *weights, k, LANES, sums);
        add_products(columns, rows, *weights, k, depth % LANES, sums);
        finish_rows(columns, matmul, lanes_sums(sums), biases, first, min64(height, block.end_row - first));
    }
}

/* With a transposed `a`, the transposed output is a product of a few long rows. */
INLINE void sum_over_rows(int columns, const Matmul *matmul, Block block)
{
    const Vector biases = repeated_bias(columns, matmul);
    for (int64_t first = block.first_row; first < block.end_row; first += PIECE) {
        const int64_t count = min64(PIECE, block.end_row - first);
        const Tensor a = tensor_columns(matmul->a, first, count),
                     sums = tensor_at(block.scratch, TYPE_F32, columns, count);
        small_product(&matmul->b, true, &a, &sums, false);
        float *by_row = floats_at(sums, columns, 0);
        INDEPENDENT
        for (int64_t row = 0; row < count; row++) {
            UNROLLED
            for (int c = 0; c < columns; c++)
                by_row[row * columns + c] = *floats_at(sums, c, row);
        }
        store(by_row + count * columns, splat(0));
        for (int64_t row = 0; row < count; row += LANES / columns)
            finish_rows(columns, matmul, load(by_row + row * columns), biases, first + row,
                        min64(LANES / columns, count - row));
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
    if (!is_rectifier(matmul.activation.kind))
        activate_in_place(matmul.activation, block_of(matmul.out, block));
}

void narrow_product_run(const Cpu *cpu, const Matmul *matmul)
{
    Split split = split_rows(matmul->out.rows, depth_of(matmul), COST_PLAIN);
    split.block_rows =
        threads_are_solo(cpu->threads) ? split.rows : round_up(split.block_rows, LEAST_BLOCK_ROWS);
    split.columns = split.block_columns = matmul->out.columns;
    run_blocks(cpu, split, multiply_block, matmul);
}
