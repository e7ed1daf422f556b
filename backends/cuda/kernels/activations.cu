/* Activations, their gradients, and the tail of a product. */
#include "backends/cuda/kernels/column_sums.cuh"

void queue_tail(Queue *queue, Tail tail)
{
    each_quad(queue, Moved({tail.out, tail.sums}, {tail.bias}), [=] __device__(int64_t r, Column c) {
        Quad sums = load_quad(tail.sums, r, c) + load_exact(tail.bias, 0, c) +
                    load_quad(tail.out, r, c, tail.accumulate);
        store_quad(tail.out, r, c, activated(tail.activation, sums));
    });
}

void queue_activate(Queue *queue, const Op *op)
{
    Tensor in = op->activate.in, out = op->activate.out;
    if (op->activate.activation.kind != ACTIVATION_SOFTMAX)
        return queue_tail(queue, {in, out, {}, op->activate.activation});
    each_row(queue, in.rows, in.columns, [=] __device__(int64_t r, Crew crew) {
        Softmax softmax(crew, in.columns, [&](int64_t c) { return load(in, r, c); });
        FOR_SHARE (c, crew, in.columns)
            store(out, r, c, softmax.of(load(in, r, c)));
    });
}

/* Writes one quad of the input's gradient, and gives it for the bias's sum. */
struct InputGradient {
    ActivateGradient op;
    Tensor means; /* softmax: each row's output gradients, weighted by its outputs */

    DEVICE Pair operator()(int64_t r, Column c) const
    {
        Quad saved = load_quad(op.saved, r, c), gradient = load_quad(op.out_gradient, r, c);
        gradient = present(means)
                       ? quad_of([&](int i) { return saved[i] * (gradient[i] - load(means, r, 0)); })
                       : gradient * slopes_at(op.activation, saved);
        store_quad(op.in_gradient, r, c, gradient);
        return {gradient};
    }
};

static Tensor softmax_means(Queue *queue, Tensor saved, Tensor gradient)
{
    Tensor means = queue_scratch(queue, TYPE_F32, saved.rows, 1);
    each_row(queue, saved.rows, saved.columns, [=] __device__(int64_t r, Crew crew) {
        float mean =
            crew.sum_over(saved.columns, [&](int64_t c) { return load(saved, r, c) * load(gradient, r, c); });
        if (crew.member == 0)
            store(means, r, 0, mean);
    });
    return means;
}

void queue_activate_gradient(Queue *queue, const Op *op)
{
    InputGradient term = {op->activate_gradient};
    Tensor gradient = term.op.out_gradient;
    if (term.op.activation.kind == ACTIVATION_SOFTMAX)
        term.means = softmax_means(queue, term.op.saved, gradient);
    const Moved moved({gradient, term.op.saved, term.op.in_gradient});
    if (tensor_present(term.op.bias_gradient))
        sum_columns(queue, moved, {term.op.bias_gradient, {}, term.op.accumulate}, term);
    else
        each_quad(queue, moved, term);
}
