/*
 * The three ways that a kernel covers a tensor: a thread for each element or quad, a crew of threads for each
 * row, and sums down columns. The split follows from shapes alone and sums have a fixed order, so results
 * repeat.
 */
#pragma once

#include "backends/cuda/kernels/access.cuh"

enum { BLOCK = 256, WARP = 32 };

#define KERNEL static __global__ __launch_bounds__(BLOCK) void
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define PARAMETER const
#else
#define PARAMETER \
    const __grid_constant__ /* read in place, not copied to each thread's stack; from Volta on */
#endif

static constexpr unsigned WHOLE_WARP = 0xffffffff;

/*
 * A grid holds 2^39 threads, which is more than any card's memory has elements. Where the card can, it starts
 * the kernel while the one before still runs, so every thread must begin with await_earlier_work.
 */
template <class Kernel, class... Arguments>
static void launch(Queue *queue, int64_t threads, Kernel kernel, const Arguments &...arguments)
{
    if (!queue_is_live(queue))
        return;
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((unsigned)divide_up(threads, BLOCK));
    config.blockDim = dim3(BLOCK);
    config.stream = queue->stream;
    config.attrs = &early;
    config.numAttrs = queue->device->launches_early;
    device_check(queue->device, cudaLaunchKernelEx(&config, kernel, arguments...), op_name(queue->op->kind));
}

/* The next kernel may start once this has passed, and will itself wait for this one's end. */
DEVICE void await_earlier_work()
{
#if !defined(__CUDACC__) || __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

DEVICE int64_t thread_number()
{
    return (int64_t)blockIdx.x * BLOCK + threadIdx.x;
}

/* A card has no instruction for dividing integers. This multiplies, and is exact while n * value < 2^64. */
struct Divisor {
    int64_t value;
    uint64_t reciprocal;

    Divisor(int64_t divisor = 1) : value(divisor), reciprocal(UINT64_MAX / (uint64_t)max64(divisor, 1))
    {
    }

    DEVICE int64_t into(int64_t n) const
    {
        HOLDS(n >= 0);
        return (int64_t)__umul64hi((uint64_t)n + 1, reciprocal);
    }
};

template <class Body> KERNEL element_kernel(int64_t rows, Divisor columns, PARAMETER Body body)
{
    int64_t row = columns.into(thread_number());
    await_earlier_work();
    if (row < rows)
        body(row, thread_number() - row * columns.value);
}

/* body(row, column) */
template <class Body> static void each_element(Queue *queue, const Tensor &tensor, Body body)
{
    launch(queue, tensor_count(tensor), element_kernel<Body>, tensor.rows, Divisor(tensor.columns), body);
}

template <bool WHOLE, class Body> KERNEL quad_kernel(int64_t rows, Divisor quads, PARAMETER Body body)
{
    int64_t row = quads.into(thread_number());
    await_earlier_work();
    if (row < rows)
        body(row, Column((thread_number() - row * quads.value) * QUAD, WHOLE));
}

/* body(row, Column) over the first tensor. The others are all that it also moves at that Column. */
template <class Body> static void each_quad(Queue *queue, Tensors tensors, Body body)
{
    const int64_t rows = tensors.begin()->rows, quads = divide_up(tensors.begin()->columns, QUAD);
    launch(queue, size_product(rows, quads),
           are_whole(tensors) ? quad_kernel<true, Body> : quad_kernel<false, Body>, rows, Divisor(quads), body);
}

/* One thread, a warp or a block. Every member must make each call, and all get the result. */
struct Crew {
    int size, member;

    template <class Value, class Join> DEVICE Value reduce(Value value, Join join) const
    {
        __shared__ Value of_warp[BLOCK / WARP];
        for (int distance = size > 1 ? WARP / 2 : 0; distance > 0; distance /= 2)
            value = join(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
        if (size <= WARP)
            return value;
        if (member % WARP == 0)
            of_warp[member / WARP] = value;
        __syncthreads();
        value = of_warp[0];
        for (int warp = 1; warp < BLOCK / WARP; warp++)
            value = join(value, of_warp[warp]);
        __syncthreads();
        return value;
    }

    DEVICE float sum(float value) const
    {
        return reduce(value, [](float a, float b) { return a + b; });
    }

    DEVICE Quad sum(Quad quad) const
    {
        return quad_of([&](int i) { return sum(quad[i]); });
    }

    template <class Term> DEVICE float sum_over(int64_t count, Term term) const;
};

#define FOR_SHARE(index, crew, count) \
    for (int64_t index = (crew).member; (index) < (count); (index) += (crew).size)

template <class Term> DEVICE float Crew::sum_over(int64_t count, Term term) const
{
    float share = 0;
    FOR_SHARE (i, *this, count)
        share += term(i);
    return sum(share);
}

template <class Body> KERNEL row_kernel(int64_t rows, int crew_size, PARAMETER Body body)
{
    int64_t row = (int64_t)blockIdx.x * (BLOCK / crew_size) + threadIdx.x / crew_size;
    await_earlier_work();
    if (row < rows)
        body(row, Crew{crew_size, (int)threadIdx.x % crew_size});
}

/* body(row, crew), with crews of 1, WARP or BLOCK threads. */
template <class Body> static void each_crew(Queue *queue, int64_t rows, int crew_size, Body body)
{
    launch(queue, size_product(rows, crew_size), row_kernel<Body>, rows, crew_size, body);
}

/* The same, with a crew that suits rows of `length` elements. */
template <class Body> static void each_row(Queue *queue, int64_t rows, int64_t length, Body body)
{
    each_crew(queue, rows, length <= 16 ? 1 : length <= 512 ? WARP : BLOCK, body);
}

/* What turns a row's values into their softmax, without overflow. */
struct Softmax {
    float top, total;

    template <class Value> DEVICE Softmax(Crew crew, int64_t count, Value value) : top(-INFINITY)
    {
        FOR_SHARE (i, crew, count)
            top = fmaxf(top, value(i));
        top = crew.reduce(top, [](float a, float b) { return fmaxf(a, b); });
        total = crew.sum_over(count, [&](int64_t i) { return exp_of(value(i) - top); });
    }

    DEVICE float of(float value) const
    {
        return exp_of(value - top) / total;
    }

    DEVICE float log_of(float value) const
    {
        return value - top - logf(total);
    }
};

/* Sums down columns come in twos, as norms need. */
struct Pair {
    Quad first, second;
};

DEVICE Pair operator+(Pair a, Pair b)
{
    return {a.first + b.first, a.second + b.second};
}

struct Totals {
    Tensor first, second; /* [1, columns], each optional */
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

template <bool WHOLE, class Term> KERNEL column_kernel(Slabs slabs, PARAMETER Totals totals, PARAMETER Term term)
{
    int depth = BLOCK / slabs.width, level = (int)threadIdx.x / slabs.width;
    int64_t slab = blockIdx.x / slabs.blocks_across, end = lesser(slabs.rows, (slab + 1) * slabs.slab_rows);
    Column column((blockIdx.x % slabs.blocks_across * slabs.width + threadIdx.x % slabs.width) * QUAD, WHOLE);
    Pair sum = {};
    await_earlier_work();
    for (int64_t row = slab * slabs.slab_rows + level; row < end && column < slabs.columns; row += depth)
        sum = sum + term(row, column);
    sum = sum_levels(sum, slabs.width);
    if (level == 0 && column < slabs.columns) {
        add_quad(totals.first, slab, column, sum.first, totals.accumulate);
        add_quad(totals.second, slab, column, sum.second, totals.accumulate);
    }
}

template <class Term> static void sum_slabs(Queue *queue, Slabs slabs, bool whole, Totals totals, Term term)
{
    launch(queue, divide_up(slabs.rows, slabs.slab_rows) * slabs.blocks_across * BLOCK,
           whole && are_whole({totals.first, totals.second}) ? column_kernel<true, Term>
                                                             : column_kernel<false, Term>,
           slabs, totals, term);
}

struct SlabTotals {
    Totals of_slabs;

    DEVICE Pair operator()(int64_t slab, Column column) const
    {
        return {load_quad(of_slabs.first, slab, column), load_quad(of_slabs.second, slab, column)};
    }
};

enum { MAX_SLABS = 4 * BLOCK };

/* Up to MAX_SLABS rows take one launch, in which no thread has more than four. */
template <class Term> static void sum_few_rows(Queue *queue, Tensors tensors, Totals totals, Term term)
{
    const int64_t rows = tensors.begin()->rows, columns = tensors.begin()->columns;
    int width = BLOCK;
    while (BLOCK / width * 4 < rows)
        width /= 2;
    sum_slabs(queue, {rows, columns, rows, divide_up(columns, width * QUAD), width}, are_whole(tensors), totals,
              term);
}

/* Calls term(row, Column) as each_quad would, and totals the Pairs that it gives. */
template <class Term> static void sum_columns(Queue *queue, Tensors tensors, Totals totals, Term term)
{
    const int64_t rows = tensors.begin()->rows, columns = tensors.begin()->columns;
    if (rows <= MAX_SLABS)
        return sum_few_rows(queue, tensors, totals, term);
    int width = 8; /* 128 bytes of F32 */
    while (width > 1 && width / 2 * QUAD >= columns)
        width /= 2;
    int64_t across = divide_up(columns, width * QUAD),
            slab_rows = max64(BLOCK, divide_up(rows, divide_up(MAX_SLABS, across)));
    int64_t count = divide_up(rows, slab_rows);
    Totals of_slabs = {queue_scratch(queue, TYPE_F32, count, columns)};
    if (tensor_present(totals.second))
        of_slabs.second = queue_scratch(queue, TYPE_F32, count, columns);
    sum_slabs(queue, {rows, columns, slab_rows, across, width}, are_whole(tensors), of_slabs, term);
    sum_few_rows(queue, {of_slabs.first, of_slabs.second}, totals, SlabTotals{of_slabs});
}
