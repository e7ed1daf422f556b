/*
 * Products too small to fill the tensor cores, such as a narrow layer's or a time step of one sequence. Their
 * time is all latency, so each is one launch with its bias and activation, and many threads share each sum.
 */
#include "backends/cuda/kernels/launch.cuh"

enum { CARD_THREADS = 1 << 16, LEAST_WIDTH = 2 };

/* Left to itself the compiler saves registers, and so waits for each load before the next. */
#define ROOMY_KERNEL static __global__ __launch_bounds__(BLOCK, 4) void

/* Sums term(k, k < end) four at a time, so that their loads are under way together. */
template <class Term> DEVICE Quad sum_terms(int first, int end, int step, Term term)
{
    Quad sums = {};
    for (int k = first; k < end; k += QUAD * step)
        FOR_QUAD (i)
            sums = sums + term(k + i * step, k + i * step < end);
    return sums;
}

/* A block has `width` quads of the result, and each of its levels a share of their terms. */
template <bool WHOLE> ROOMY_KERNEL rows_kernel(PARAMETER Matmul op, Divisor quads, int width_bits)
{
    const int width = 1 << width_bits, level = (int)threadIdx.x >> width_bits, depth = BLOCK >> width_bits;
    const int64_t task = (int64_t)blockIdx.x * width + (threadIdx.x & (width - 1)), row = quads.into(task);
    const Column column((task - row * quads.value) * QUAD, WHOLE);
    const int terms = row < op.out.rows ? (int)op.b.rows : 0;
    const int64_t first = op.transpose_a ? row : row * op.a.stride, step = op.transpose_a ? op.a.stride : 1;
    await_earlier_work();
    Quad sums = sum_terms(level, terms, depth, [&](int k, bool real) {
        return load_quad(op.b, k, column, real) * load(op.a, 0, first + k * step, real);
    });
    sums = sum_levels(sums, width);
    if (level == 0 && row < op.out.rows)
        finish_quad({{}, op.out, op.bias, op.activation, op.accumulate}, row, column, sums);
}

static void add_up_rows(Queue *queue, const Matmul &op)
{
    const int64_t quads = divide_up(op.out.columns, QUAD), tasks = op.out.rows * quads;
    int depth = 1;
    while (depth < BLOCK / LEAST_WIDTH && tasks * depth < CARD_THREADS && depth * QUAD < op.b.rows)
        depth *= 2;
    launch(queue, tasks * depth, are_whole({op.b, op.out, op.bias}) ? rows_kernel<true> : rows_kernel<false>, op,
           Divisor(quads), __builtin_ctz(BLOCK / depth));
}

/* With `b` transposed, each result is the dot product of two rows. */
template <bool WHOLE> ROOMY_KERNEL dots_kernel(PARAMETER Matmul op, Divisor columns, int crew_bits)
{
    const Crew crew = {1 << crew_bits, (int)threadIdx.x & ((1 << crew_bits) - 1)};
    const int64_t task = thread_number() >> crew_bits, r = columns.into(task), c = task - r * columns.value;
    await_earlier_work();
    if (r >= op.out.rows)
        return;
    const float start = load(op.bias, 0, c, present(op.bias)) + load(op.out, r, c, op.accumulate && crew.member == 0);
    Quad sums = sum_terms(crew.member * QUAD, (int)op.b.columns, crew.size * QUAD, [&](int k, bool real) {
        return load_quad(op.a, r, {k, WHOLE}, real) * load_quad(op.b, c, {k, WHOLE}, real);
    });
    const float sum = crew.sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    if (crew.member == 0)
        store(op.out, r, c, activated(op.activation, {{sum + start}})[0]);
}

static void take_dot_products(Queue *queue, const Matmul &op)
{
    const int64_t quads = divide_up(op.b.columns, QUAD);
    const int crew_size = quads <= WARP ? 1 : quads <= BLOCK ? WARP : BLOCK;
    launch(queue, tensor_count(op.out) * crew_size, are_whole({op.a, op.b}) ? dots_kernel<true> : dots_kernel<false>, op,
           Divisor(op.out.columns), __builtin_ctz(crew_size));
}

void queue_small_product(Queue *queue, const Matmul *product)
{
    (product->transpose_b ? take_dot_products : add_up_rows)(queue, *product);
}
