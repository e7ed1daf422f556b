/* Cuts an op's rows and columns into blocks, by shape alone, and runs a function over them on the pool. */
#pragma once

#include "backends/cpu/kernel.h"
#include "backends/cpu/kernels/vector.h"

/* The cost of one element, relative to an addition. It decides how small an op is still worth sharing. */
enum { COST_PLAIN = 1, COST_EXPONENTIAL = 4 };

/* How many floats a kernel keeps on its stack to work through a row of any length. */
enum { PIECE = 384 };

typedef struct {
    int64_t rows, columns, block_rows, block_columns;
} Split;

typedef struct {
    int64_t first_row, end_row;
    int64_t column, columns;
    int64_t band;  /* its index among the blocks that cover the same columns */
    void *scratch; /* the thread's own: see Task */
} Block;

typedef void BlockTask(const void *job, Block block);

Split split_elements(Tensor tensor, int64_t cost);
Split split_rows(int64_t rows, int64_t columns, int64_t cost); /* never within a row */
Split split_for_column_sums(Tensor tensor);                    /* tall blocks, so that their sums are few */

static inline int64_t split_bands(Split split)
{
    return divide_up(split.rows, split.block_rows);
}

/* Cuts `size` into the fewest equal parts of at most `most`, and returns a part rounded up to `unit`. */
static inline int64_t even_part(int64_t size, int64_t most, int64_t unit)
{
    return round_up(divide_up(size, divide_up(size, most)), unit);
}

/* Rounds up to an odd number of cache lines: arrays that far apart do not evict each other. */
static inline int64_t odd_lines(int64_t floats)
{
    return (divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

void run_blocks(const Cpu *cpu, Split split, BlockTask *task, const void *job);

/* Views each tensor as one row if all are contiguous, which spares narrow rows their overhead. */
void flatten_together(Tensor *const tensors[], int count);

/* For column sums: one row of partial sums a band, and their total in the order of the bands. */
int64_t band_sums_bytes(Split split);
Tensor band_sums(Split split, Tensor workspace, int which);
void add_up_bands(const Cpu *cpu, Tensor sums, Tensor total, bool accumulate);

/* The range that a rectifier keeps its input within. Any other activation has NaN, which bounds nothing. */
typedef struct {
    Vector low, high;
} Bounds;

INLINE Bounds bounds_of(ActivationKind kind)
{
    return (Bounds){splat(is_rectifier(kind) ? 0 : NAN), splat(kind == ACTIVATION_RELU6 ? 6 : NAN)};
}

INLINE Vector bounded(Vector vector, Bounds bounds)
{
    return smaller(bounds.high, larger(bounds.low, vector));
}

INLINE float *floats_at(Tensor tensor, int64_t row, int64_t column)
{
    return (float *)tensor.data + row * tensor.stride + column;
}

INLINE int32_t *integers_at(Tensor tensor, int64_t row, int64_t column)
{
    return (int32_t *)tensor.data + row * tensor.stride + column;
}

INLINE void *element_at(Tensor tensor, int64_t row, int64_t column)
{
    return (char *)tensor.data + (row * tensor.stride + column) * element_bytes(tensor.type);
}

INLINE Tensor block_of(Tensor tensor, Block block)
{
    return (Tensor){element_at(tensor, block.first_row, block.column), block.end_row - block.first_row,
                    block.columns, tensor.stride, tensor.type};
}

/* An example's length, clamped to 0..`steps`. Without `lengths` it is `steps`. */
INLINE int64_t length_of(Tensor lengths, int64_t example, int64_t steps)
{
    return tensor_present(lengths) ? max64(0, min64(*integers_at(lengths, example, 0), steps)) : steps;
}

/* The length of an axis, with all the padding that its window reaches. */
static inline int64_t padded_extent(const Axis *axis)
{
    return max64(axis->pad + axis->in,
                 (axis->out - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1);
}

INLINE bool row_is_real(const Mask *mask, int64_t row)
{
    if (!tensor_present(mask->lengths))
        return true;
    const int64_t place = mask->step_rows > 1 ? row / mask->step_rows : row;
    return place % mask->steps < *integers_at(mask->lengths, place / mask->steps, 0);
}
