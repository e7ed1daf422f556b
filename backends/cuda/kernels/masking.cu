/* Finding the masked steps of sequences, and the rows that remain without them. */
#include "backends/cuda/kernels/launch.cuh"

void queue_mark(Queue *queue, const Op *op)
{
    Mark mark = op->mark;
    each_row(queue, mark.in.rows, mark.in.columns, [=] __device__(int64_t r, Crew crew) {
        const float others = crew.sum_over(
            mark.in.columns, [&](int64_t c) { return load(mark.in, r, c) != mark.value ? 1.0f : 0.0f; });
        if (crew.member == 0)
            at<float>(mark.flags, r, 0) = others > 0 && is_real(mark.mask, r) ? 1.0f : 0.0f;
    });
}

DEVICE bool is_kept(const Sift &sift, int64_t row)
{
    return is_real(sift.mask, row) && (!present(sift.flags) || at<float>(sift.flags, row, 0) != 0);
}

DEVICE void sift_example(const Sift &sift, int64_t example)
{
    const int64_t steps = sift.mask.steps, first = example * steps;
    int64_t count = 0;
    for (int64_t turn = 0; turn < steps; turn++) {
        const int64_t row = first + (sift.reverse ? steps - 1 - turn : turn);
        const bool kept = is_kept(sift, row);
        if (kept)
            at<int32_t>(sift.places, first + count++, 0) = (int32_t)row;
        at<int32_t>(sift.indices, row, 0) =
            kept || (sift.holds && count > 0) ? (int32_t)(first + count - 1) : -1;
    }
    at<int32_t>(sift.counts, example, 0) = (int32_t)count;
    for (; count < steps; count++)
        at<int32_t>(sift.places, first + count, 0) = -1;
}

/* Each example's crew finds the two totals for itself, which spares a launch. */
DEVICE void weigh_example(const Sift &sift, int64_t example, Crew crew)
{
    const int64_t steps = sift.mask.steps, examples = sift.counts.rows;
    const float real =
        crew.sum_over(examples, [&](int64_t e) { return (float)length_of(sift.mask.lengths, e, steps); });
    const float kept =
        crew.sum_over(examples, [&](int64_t e) { return (float)at<int32_t>(sift.counts, e, 0); });
    FOR_SHARE (step, crew, steps)
        at<float>(sift.weights, example * steps + step, 0) =
            is_kept(sift, example * steps + step) ? real / kept : 0;
}

void queue_sift(Queue *queue, const Op *op)
{
    Sift sift = op->sift;
    each_element(queue, sift.counts,
                 [=] __device__(int64_t example, int64_t) { sift_example(sift, example); });
    if (tensor_present(sift.weights))
        each_row(queue, sift.counts.rows, max64(sift.counts.rows, sift.mask.steps),
                 [=] __device__(int64_t example, Crew crew) { weigh_example(sift, example, crew); });
}
