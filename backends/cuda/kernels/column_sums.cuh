/* Sums down columns, in an order that the shape fixes. */
#pragma once

#include "backends/cuda/kernels/launch.cuh"

/* They come in twos, as norms need. */
struct Pair {
    Quad first, second;
};

DEVICE Pair operator+(Pair a, Pair b)
{
    return {a.first + b.first, a.second + b.second};
}

struct Totals {
    Tensor first, second; /* [1, columns], or a row for each group; each optional */
    bool accumulate;
};

/* A block sums `width` quads over one slab of rows. */
struct Slabs {
    int64_t rows, columns, slab_rows, blocks_across;
    int width;
};

/* A block's threads lie in levels of `width`. Those of the first level get the sums over all levels. */
template <class Value> DEVICE Value sum_levels(Value sum, int width)
{
    __shared__ Value shares[BLOCK];
    const int thread = (int)threadIdx.x;
    for (int half = BLOCK / 2; half >= width; half /= 2) {
        if (thread >= half && thread < 2 * half)
            shares[thread] = sum;
        __syncthreads();
        if (thread < half)
            sum = sum + shares[thread + half];
    }
    return sum;
}

template <Form FORM, class Term>
KERNEL column_kernel(Slabs slabs, PARAMETER Totals totals, PARAMETER Term term)
{
    int depth = BLOCK / slabs.width, level = (int)threadIdx.x / slabs.width;
    int64_t slab = blockIdx.x / slabs.blocks_across, end = lesser(slabs.rows, (slab + 1) * slabs.slab_rows);
    Column column((blockIdx.x % slabs.blocks_across * slabs.width + threadIdx.x % slabs.width) * QUAD, FORM);
    Pair sum = {};
    await_earlier_work();
    for (int64_t row = slab * slabs.slab_rows + level; row < end && column < slabs.columns; row += depth)
        sum = sum + term(row, column);
    sum = sum_levels(sum, slabs.width);
    if (level == 0 && column < slabs.columns) {
        const Column in_any_type(column, lesser(FORM, WHOLE));
        add_quad(totals.first, slab, in_any_type, sum.first, totals.accumulate);
        add_quad(totals.second, slab, in_any_type, sum.second, totals.accumulate);
    }
}

template <class Term> static void sum_slabs(Queue *queue, Slabs slabs, Form form, Totals totals, Term term)
{
    form = is_whole(totals.first) && is_whole(totals.second) ? form : ANY;
    launch(queue, divide_up(slabs.rows, slabs.slab_rows) * slabs.blocks_across * BLOCK,
           IN_FORM(form, column_kernel, Term), slabs, totals, term);
}

struct SlabTotals {
    Totals of_slabs;

    DEVICE Pair operator()(int64_t slab, Column column) const
    {
        return {load_exact(of_slabs.first, slab, column), load_exact(of_slabs.second, slab, column)};
    }
};

enum { MAX_SLABS = 4 * BLOCK, MOST_BLOCKS = 4096 };

/* Totals each group of consecutive rows, in one launch. Up to MAX_SLABS rows, no thread has more than four.
 */
template <class Term>
static void sum_groups(Queue *queue, Moved moved, int64_t group_rows, Totals totals, Term term)
{
    int width = BLOCK;
    while (width > 1 && BLOCK / width * 4 < group_rows)
        width /= 2;
    const int64_t across = divide_up(moved.columns, width * QUAD);
    sum_slabs(queue, {moved.rows, moved.columns, group_rows, across, width}, moved.form, totals, term);
}

/* Calls term(row, Column) as each_quad would, and totals the Pairs that it gives. */
template <class Term> static void sum_columns(Queue *queue, Moved moved, Totals totals, Term term)
{
    const int64_t rows = moved.rows, columns = moved.columns;
    if (rows <= MAX_SLABS)
        return sum_groups(queue, moved, rows, totals, term);
    int width = WARP;
    while (width > 1 && width / 2 * QUAD >= columns)
        width /= 2;
    const int64_t across = divide_up(columns, width * QUAD),
                  most = min64(MAX_SLABS, divide_up(MOST_BLOCKS, across));
    const int64_t slab_rows = max64(BLOCK / width * 4, divide_up(rows, most)),
                  count = divide_up(rows, slab_rows);
    Totals of_slabs = {queue_scratch(queue, TYPE_F32, count, columns)};
    if (tensor_present(totals.second))
        of_slabs.second = queue_scratch(queue, TYPE_F32, count, columns);
    sum_slabs(queue, {rows, columns, slab_rows, across, width}, moved.form, of_slabs, term);
    sum_groups(queue, Moved({of_slabs.first, of_slabs.second}), count, totals, SlabTotals{of_slabs});
}
