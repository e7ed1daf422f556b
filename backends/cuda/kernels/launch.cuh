/*
 * How a kernel covers a tensor: with a thread for each element or quad, or a crew of threads for each row.
 * The split follows from shapes alone and sums have a fixed order, so results repeat.
 */
#pragma once

#include "backends/cuda/kernels/quads.cuh"

enum { BLOCK = 256, WARP = 32 };

/* What a large card runs at once. Tests set fewer, so that small cases reach the code for large ones. */
#ifndef CARD_THREADS
#define CARD_THREADS (1 << 18)
#endif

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

/* A card has no instruction for dividing integers. This multiplies, which falls short by one at most. */
struct Divisor {
    int64_t value;
    uint64_t reciprocal;

    Divisor(int64_t divisor = 1) : value(divisor), reciprocal(UINT64_MAX / (uint64_t)max64(divisor, 1))
    {
    }

    DEVICE int64_t into(int64_t n) const
    {
        HOLDS(n >= 0);
        const int64_t nearly = (int64_t)__umul64hi((uint64_t)n, reciprocal);
        return nearly + (n - nearly * value >= value);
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

template <Form FORM, class Body> KERNEL quad_kernel(int64_t rows, Divisor quads, PARAMETER Body body)
{
    int64_t row = quads.into(thread_number());
    await_earlier_work();
    if (row < rows)
        body(row, Column((thread_number() - row * quads.value) * QUAD, FORM));
}

/* body(row, Column) */
template <class Body> static void each_quad(Queue *queue, Moved moved, Body body)
{
    const int64_t quads = divide_up(moved.columns, QUAD);
    launch(queue, size_product(moved.rows, quads), IN_FORM(moved.form, quad_kernel, Body), moved.rows,
           Divisor(quads), body);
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

/* The same, with a crew that suits rows of `length` elements: a larger one while the card has threads to
 * spare. */
template <class Body> static void each_row(Queue *queue, int64_t rows, int64_t length, Body body)
{
    const bool takes_warp = length > 16 || (length > 2 && rows <= CARD_THREADS / WARP);
    const bool takes_block = length > 512 || (length > 2 * WARP && rows <= CARD_THREADS / BLOCK);
    each_crew(queue, rows, takes_block ? BLOCK : takes_warp ? WARP : 1, body);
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
