/* The piecewise-linear embedding of numbers, and its gradient. */
#include "backends/cuda/kernels/launch.cuh"

DEVICE float fill_of(const Piecewise &op, int64_t column, int64_t bin, float value)
{
    return bin_fill(value, at<float>(op.edges, column, bin), at<float>(op.edges, column, bin + 1));
}

DEVICE int64_t bin_of(const Piecewise &op, int64_t column, float value)
{
    int64_t bin = 0;
    for (int64_t left = op.centres.columns; left > 1; left -= left / 2)
        bin += at<float>(op.edges, column, bin + left / 2) < value ? left / 2 : 0;
    return bin;
}

void queue_piecewise(Queue *queue, const Op *op)
{
    Piecewise p = op->piecewise;
    int64_t bins = p.centres.columns, units = p.slopes.columns;
    /* The embedding at each bin's lower edge, without the linear part. */
    Tensor starts = queue_scratch(queue, TYPE_F32, p.kernel.rows, units);
    each_element(queue, p.slopes, [=] __device__(int64_t column, int64_t unit) {
        float sum = 0;
        for (int64_t bin = 0; bin < bins; bin++)
            sum -= at<float>(p.centres, column, bin) * at<float>(p.kernel, column * bins + bin, unit);
        for (int64_t row = column * bins; row < (column + 1) * bins; row++) {
            at<float>(starts, row, unit) = sum;
            sum += at<float>(p.kernel, row, unit);
        }
    });
    each_element(queue, p.out, [=] __device__(int64_t r, int64_t c) {
        int64_t column = c / units, unit = c % units;
        float value = at<float>(p.in, r, column);
        int64_t bin = bin_of(p, column, value), row = column * bins + bin;
        store(p.out, r, c,
              at<float>(starts, row, unit) + fill_of(p, column, bin, value) * at<float>(p.kernel, row, unit) +
                  value * at<float>(p.slopes, column, unit));
    });
}

/* A crew for each weight sums over the rows, which needs no atomics. The slope counts as one more bin. */
void queue_piecewise_gradient(Queue *queue, const Op *op)
{
    Piecewise p = op->piecewise;
    int64_t bins = p.centres.columns, units = p.slopes.columns;
    each_row(queue, p.in.columns * (bins + 1) * units, p.in.rows, [=] __device__(int64_t weight, Crew crew) {
        int64_t unit = weight % units, bin = weight / units % (bins + 1),
                column = weight / units / (bins + 1);
        float sum = crew.sum_over(p.in.rows, [&](int64_t r) {
            float value = at<float>(p.in, r, column);
            float factor =
                bin == bins ? value : fill_of(p, column, bin, value) - at<float>(p.centres, column, bin);
            return factor * load(p.out, r, column * units + unit);
        });
        float &gradient =
            bin == bins ? at<float>(p.slopes, column, unit) : at<float>(p.kernel, column * bins + bin, unit);
        if (crew.member == 0)
            gradient = p.accumulate ? gradient + sum : sum;
    });
}
