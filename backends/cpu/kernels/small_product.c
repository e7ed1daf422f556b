/* The register tile of small products, whose `b` has any stride, and the transposition that feeds it. */
#include "backends/cpu/kernels/small_product.h"

/* A few rows of the product. */
typedef struct {
    const float *a, *b;
    float *out;
    int64_t a_row_step, a_depth_step, b_stride, b_panel_step, out_stride;
    int64_t depth, columns;
    bool b_is_padded; /* to whole vectors */
    bool accumulate;
    const float *bias;         /* or NULL */
    ActivationKind activation; /* applied only if it is_rectifier */
} Strip;

/* NOLINTBEGIN(bugprone-macro-parentheses): r and v are names to declare */
#define FOR_EACH_SUM(r, v) \
    UNROLLED for (int64_t r = 0; r < rows; r++) UNROLLED for (int64_t v = 0; v < vectors; v++)
/* NOLINTEND(bugprone-macro-parentheses) */

INLINE int64_t lanes_of(int64_t vector, int64_t vectors, int64_t last)
{
    return vector == vectors - 1 ? last : LANES;
}

/* `last` is the number of columns in its last vector. */
TEMPLATE void multiply_tile(int rows, int vectors, int64_t last, const Strip *strip, int64_t column)
{
    const int64_t a_step = strip->a_depth_step, b_step = strip->b_stride, stride = strip->out_stride;
    const float *a[TILE_ROWS] = {0},
                *b = strip->b + (uint64_t)column / PANEL * strip->b_panel_step + (uint64_t)column % PANEL;
    float *out = strip->out + column;
    Vector sums[TILE_ROWS][TILE_VECTORS];
    FOR_EACH_SUM (r, v) {
        a[r] = strip->a + r * strip->a_row_step;
        __asm__("" : "+r"(a[r])); /* as in tile.c */
        sums[r][v] = splat(0);
    }
    int64_t along_a = 0, along_b = 0;
    const int64_t end = strip->depth * a_step, b_last = strip->b_is_padded ? LANES : last;
    do {
        FOR_EACH_SUM (r, v)
            sums[r][v] += load_everywhere(a[r] + along_a) *
                          load_part(b + along_b + v * LANES, lanes_of(v, vectors, b_last));
        along_b += b_step;
    } while ((along_a += a_step) != end);
    if (strip->bias) /* last, as in tile.c, so that both round alike */
        FOR_EACH_SUM (r, v)
            sums[r][v] += load_part(strip->bias + column + v * LANES, lanes_of(v, vectors, last));
    if (strip->accumulate)
        FOR_EACH_SUM (r, v)
            sums[r][v] += load_part(out + r * stride + v * LANES, lanes_of(v, vectors, last));
    if (is_rectifier(strip->activation))
        FOR_EACH_SUM (r, v)
            sums[r][v] = bounded(sums[r][v], bounds_of(strip->activation));
    FOR_EACH_SUM (r, v)
        store_part(out + r * stride + v * LANES, sums[r][v], lanes_of(v, vectors, last));
}

INLINE void multiply_strip(int rows, const Strip *strip)
{
    int64_t column = 0;
    for (; column + PANEL <= strip->columns; column += PANEL)
        multiply_tile(rows, TILE_VECTORS, LANES, strip, column);
    const int64_t left = strip->columns - column;
    UNROLLED
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        if (vectors < TILE_VECTORS && left == (int64_t)vectors * LANES)
            multiply_tile(rows, vectors, LANES, strip, column);
        else if (divide_up(left, LANES) == vectors)
            multiply_tile(rows, vectors, left % LANES, strip, column);
    }
}

#define STRIP_OF_HEIGHT(rows)                       \
    static void multiply_##rows(const Strip *strip) \
    {                                               \
        multiply_strip(rows, strip);                \
    }
STRIP_OF_HEIGHT(1)
STRIP_OF_HEIGHT(2)
STRIP_OF_HEIGHT(3)
STRIP_OF_HEIGHT(4)
STRIP_OF_HEIGHT(5)
STRIP_OF_HEIGHT(6)

INLINE void multiply(const Tensor *a, bool transpose_a, const Tensor *out, Strip strip)
{
    static void (*const by_height[TILE_ROWS])(const Strip *) = {multiply_1, multiply_2, multiply_3,
                                                                multiply_4, multiply_5, multiply_6};
    assert(strip.depth > 0);
    strip.a_row_step = transpose_a ? 1 : a->stride;
    strip.a_depth_step = transpose_a ? a->stride : 1;
    strip.out_stride = out->stride;
    strip.columns = out->columns;
    for (int64_t row = 0, height; row < out->rows; row += height) {
        /* A tile of one or two rows waits for its own sums, so the last two share the rows evenly. */
        const int64_t left = out->rows - row;
        height = left <= TILE_ROWS ? left : left < (int64_t)TILE_ROWS * 2 ? left / 2 : TILE_ROWS;
        strip.a = (const float *)a->data + row * strip.a_row_step;
        strip.out = floats_at(*out, row, 0);
        by_height[height - 1](&strip);
    }
}

INLINE Strip strip_over(const Tensor *b, bool accumulate)
{
    return (Strip){.b = b->data,
                   .b_stride = b->stride,
                   .b_panel_step = PANEL,
                   .depth = b->rows,
                   .accumulate = accumulate};
}

void small_product(const Tensor *a, bool transpose_a, const Tensor *b, const Tensor *out, bool accumulate)
{
    multiply(a, transpose_a, out, strip_over(b, accumulate));
}

void small_matmul(const Matmul *matmul)
{
    Strip strip = strip_over(&matmul->b, matmul->accumulate);
    if (tensor_present(matmul->packed)) {
        strip.b = matmul->packed.data;
        strip.depth = matmul->transpose_a ? matmul->a.rows : matmul->a.columns;
        strip.b_stride = PANEL;
        strip.b_is_padded = true;
        strip.b_panel_step = strip.depth * PANEL;
    }
    strip.bias = tensor_present(matmul->bias) ? matmul->bias.data : NULL;
    strip.activation = matmul->activation.kind;
    multiply(&matmul->a, matmul->transpose_a, &matmul->out, strip);
    if (!is_rectifier(strip.activation))
        activate_in_place(matmul->activation, matmul->out);
}

Tensor transposed_into(float *room, Tensor in)
{
    const int64_t width = round_up(in.rows, LANES), whole = in.columns / LANES * LANES;
    for (int64_t row = 0; row < width; row += 4) {
        for (int64_t column = 0; column < whole; column += LANES) {
            Vector four[4];
            UNROLLED
            for (int i = 0; i < 4; i++)
                four[i] = row + i < in.rows ? load(floats_at(in, row + i, column)) : splat(0);
            store_transposed(room + column * width + row, width, four);
        }
        for (int64_t column = whole; column < in.columns; column++)
            for (int64_t i = row; i < row + 4; i++)
                room[column * width + i] = i < in.rows ? *floats_at(in, i, column) : 0;
    }
    return (Tensor){room, in.columns, width, width, TYPE_F32};
}
