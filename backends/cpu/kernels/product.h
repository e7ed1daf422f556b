/*
 * The one matrix product under dense layers and convolutions. An operand's element (r, c) lies at the offset
 * of r plus the offset of c, which also describes a transpose, and an image seen through a sliding window.
 */
#pragma once

#include "backends/cpu/kernels/tile.h"

/* Turns an index into an offset: as three digits with a step each, or, with no sizes, as one. */
typedef struct {
    int64_t step;
    int64_t middle_size, middle_step;
    int64_t inner_size, inner_step;
} Grid;

typedef struct {
    void *data;
    Grid rows, columns;
    int64_t batch_step;
} Matrix;

static inline Matrix matrix_of(Tensor tensor, bool transposed)
{
    Grid down = {tensor.stride}, across = {1};
    return transposed ? (Matrix){tensor.data, across, down} : (Matrix){tensor.data, down, across};
}

/* Not a view through a window. */
static inline bool is_plain(const Matrix *matrix)
{
    return matrix->rows.inner_size == 0 && matrix->columns.inner_size == 0;
}

/*
 * out = activation(a * b + bias + (accumulate ? out : 0)), for each of `batches` sets of operands. The
 * columns of `b` have one step and its rows ascend; those of `out` are adjacent.
 */
typedef struct {
    Matrix a, b, out;
    int64_t rows, columns, depth, batches;
    const float *packed; /* optional: b as product_pack left it */
    const float *bias;   /* optional; like `scales`, it has the batches' columns side by side */
    bool accumulate;
    Activation activation;
    const Update *update; /* optional: `out` is its gradients, and it takes the sums in their place */
    bool depthwise;       /* column c is the product of `a`, moved on by c floats, with column c of `b` */
    /*
     * For I8 weights, `a` holds quantized values and `depth` counts words of them. The rows of `b` come in
     * runs of this many, each of which starts on a new word. A run's last word may reach past it in `a`,
     * where it meets weights of zero. 0 for floats.
     */
    int64_t run;
    Quantization quantization; /* without scales, `out` gets the 32-bit sums themselves */
    /* On an extension (dot.h), `depth` counts values and never words, and a quantized `a` is bytes. */
    Extension extension;
    bool comes_packed; /* known before `packed` has an address */
    const void *packed_a;
} Product;

enum {
    ONE_PASS_DEPTH = 256, /* a packed `b` up to this depth is summed in one pass, in order */
    LONG_ROWS_DEPTH = 64, /* up to this any `b` is, and in long rows; only then may there be an `update` */
};

int64_t product_workspace(const Product *product);
void product_run(const Cpu *cpu, const Product *product, void *workspace);

/* Applies all that follows the sums, to `count` of them from `column` of the batches side by side. It may
 * overwrite them. */
void product_finish_row(const Product *product, float *sums, float *out, int64_t column, int64_t count);

/* A packed `b` is, batch after batch, its panels at their full depth. These read only `b`, its sizes and
 * `run`. */
static inline int64_t packed_batch_floats(const Product *product)
{
    return odd_lines(round_up(product->columns, PANEL) * product->depth);
}
void product_pack(const Cpu *cpu, const Product *product, float *packed);

/* panel.c */

void grid_offsets(const Grid *grid, int64_t first, int64_t count, int64_t *offsets);

enum { MOST_PART_ROWS = 1024 };

/* A part of one batch's `b`. */
typedef struct {
    int64_t batch, row, rows, column, columns;
} Part;

/* Lays it out as panels, `panel_step` floats apart, with zeros up to the end of the last vector. */
void pack_part(const Product *product, Part part, float *panels, int64_t panel_step);

/* How many integers a word holds. */
static inline int64_t word_values(void)
{
    return 4 / value_bytes(integer_words());
}

/* What a quantized `a` is made of. */
static inline WordKind integer_words_on(Extension extension)
{
    return extension.kind ? WORD_QUAD : integer_words();
}

void quantize_values(const Quantization *quantization, WordKind kind, const float *in, int64_t count,
                     void *out);

/* The byte that a row of quantized zeros is made of. */
uint8_t quantized_zero(const Quantization *quantization, WordKind kind);
