/*
 * Products too small to fill the tensor cores, such as a narrow layer's or a time step of one sequence. Their
 * time is all latency, so each is one launch with its bias and activation, and many threads share each sum.
 */
#include "backends/cuda/kernels/column_sums.cuh"

enum { LEAST_WIDTH = 4 }; /* quads side by side: the 32 bytes that memory gives at the least */

/* Left to itself the compiler saves registers, and so waits for each load before the next. */
#define ROOMY_KERNEL static __global__ __launch_bounds__(BLOCK, FORM == WHOLE_BF16 ? 2 : 4) void

/* Adds term(k, k < end) in batches, whose loads are under way together. */
template <Form FORM, class Term> DEVICE Quad add_terms(int first, int end, int step, Term term)
{
    constexpr int batch = FORM == WHOLE_BF16 ? 16 : FORM == WHOLE_F32 ? 8 : 4;
    Quad sums = {};
    for (int k = first; k < end; k += batch * step)
#pragma unroll
        for (int i = 0; i < batch; i++)
            sums = sums + term(k + i * step, k + i * step < end);
    return sums;
}

/* A block has some quads of the result, and each of its levels a share of their terms. */
template <Form FORM> ROOMY_KERNEL rows_kernel(PARAMETER Matmul op, Divisor quads, int width_bits)
{
    const int width = 1 << width_bits, level = (int)threadIdx.x >> width_bits, depth = BLOCK >> width_bits;
    const int64_t task = (int64_t)blockIdx.x * width + (threadIdx.x & (width - 1)), row = quads.into(task);
    const Column column((task - row * quads.value) * QUAD, FORM);
    const bool has_row = row < op.out.rows, finishes = has_row && level == 0;
    const int first = (int)(op.transpose_a ? row : row * op.a.stride),
              step = op.transpose_a ? (int)op.a.stride : 1;
    Tensor a = op.a;
    a.type = is_f32(a, FORM) ? TYPE_F32 : TYPE_BF16; /* a constant, in most forms */
    await_earlier_work();
    const Quad start = load_four<float>(op.bias, 0, column, finishes & present(op.bias)) +
                       load_quad(op.out, row, column, finishes & op.accumulate);
    Quad sums = add_terms<FORM>(level, has_row ? (int)op.b.rows : 0, depth, [&](int k, bool real) {
        return load_quad(op.b, k, column, real) * load(a, 0, first + k * step, real);
    });
    sums = sum_levels(sums, width);
    if (finishes)
        store_quad(op.out, row, column, activated(op.activation, sums + start));
}

static void add_up_rows(Queue *queue, const Matmul &op)
{
    const int64_t quads = divide_up(op.out.columns, QUAD), tasks = op.out.rows * quads;
    int depth = 1;
    while (depth < BLOCK / LEAST_WIDTH && tasks * depth < CARD_THREADS / 4 && depth * 4 < op.b.rows)
        depth *= 2;
    Form form = Moved({op.out, op.b}, {op.bias}).form;
    form = form > WHOLE && op.a.type != op.b.type ? WHOLE : form;
    launch(queue, tasks * depth, IN_FORM(form, rows_kernel), op, Divisor(quads),
           __builtin_ctz(BLOCK / depth));
}

/* With `b` transposed, each result is the dot product of two rows, which a warp takes. */
template <Form FORM> ROOMY_KERNEL dots_kernel(PARAMETER Matmul op, Divisor columns)
{
    const Crew warp = {WARP, (int)threadIdx.x % WARP};
    const int64_t task = thread_number() / WARP, r = columns.into(task), c = task - r * columns.value;
    await_earlier_work();
    if (r >= op.out.rows)
        return;
    const float start =
        load(op.bias, 0, c, present(op.bias)) + load(op.out, r, c, op.accumulate && warp.member == 0);
    const Quad sums =
        add_terms<FORM>(warp.member * QUAD, (int)op.b.columns, WARP * QUAD, [&](int k, bool real) {
            return load_quad(op.a, r, {k, FORM}, real) * load_quad(op.b, c, {k, FORM}, real);
        });
    const float sum = warp.sum(total_of(sums));
    if (warp.member == 0)
        store(op.out, r, c, activated(op.activation, {{sum + start}})[0]);
}

void queue_small_product(Queue *queue, const Matmul *op)
{
    if (!op->transpose_b)
        return add_up_rows(queue, *op);
    launch(queue, tensor_count(op->out) * WARP, IN_FORM(Moved({op->a, op->b}).form, dots_kernel), *op,
           Divisor(op->out.columns));
}
