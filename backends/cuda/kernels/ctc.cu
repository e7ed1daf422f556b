/*
 * Connectionist temporal classification. One block sums an example's paths from its first step, while another
 * does the same with the steps and the labels reversed; each step's gradient then follows from the two.
 */
#include "backends/cuda/kernels/launch.cuh"

/* A path's states are the labels, with a blank before, between and after them. */
struct Paths {
    Ctc op;
    Tensor counts;   /* I32 [examples, 1]: of labels, or -1 if no path gives them */
    Tensor log_sums; /* of each real step's softmax, as its top and the logarithm of the rest */
    Tensor sums; /* doubles [examples * 2 * steps, states]: the logarithm of the paths in a state at a step */

    DEVICE int32_t class_of(int64_t example, int64_t state) const
    {
        return state % 2 ? at<int32_t>(op.labels, example, state / 2) : (int32_t)TOKEN_PAD;
    }

    DEVICE double log_chance(int64_t row, int64_t of_class) const
    {
        return (double)load(op.logits, row, of_class) - load(log_sums, row, 0) - load(log_sums, row, 1);
    }

    DEVICE double *sums_at(int64_t example, bool reversed, int64_t step) const
    {
        return reinterpret_cast<double *>(
            &at<float>(sums, (2 * example + reversed) * op.mask.steps + step, 0));
    }

    DEVICE double total(int64_t example, int64_t length, int64_t states) const
    {
        const double *last = sums_at(example, false, length - 1);
        return log_add(last[states - 1], states > 1 ? last[states - 2] : IMPOSSIBLE);
    }
};

DEVICE int64_t count_labels(const Ctc &op, int64_t example, int64_t length)
{
    int64_t count = 0, repeats = 0;
    for (int32_t before = TOKEN_PAD; count < op.labels.columns; count++) {
        const int32_t label = at<int32_t>(op.labels, example, count);
        if (label == TOKEN_END || label == TOKEN_PAD)
            break;
        if (label < 0 || label >= op.logits.columns)
            return -1;
        repeats += label == before;
        before = label;
    }
    return length > 0 && count + repeats <= length ? count : -1;
}

static void find_log_sums(Queue *queue, Ctc op, Tensor log_sums)
{
    each_row(queue, op.logits.rows, op.logits.columns, [=] __device__(int64_t row, Crew crew) {
        if (!is_real(op.mask, row))
            return;
        const Softmax softmax(crew, op.logits.columns, [&](int64_t c) { return load(op.logits, row, c); });
        if (crew.member == 0) {
            store(log_sums, row, 0, softmax.top);
            store(log_sums, row, 1, logf(softmax.total));
        }
    });
}

static void sum_paths(Queue *queue, Paths paths)
{
    each_crew(queue, 2 * paths.op.labels.rows, BLOCK, [=] __device__(int64_t task, Crew crew) {
        const Ctc &op = paths.op;
        const bool reversed = task % 2;
        const int64_t example = task / 2, length = length_of(op.mask.lengths, example, op.mask.steps);
        const int64_t count = count_labels(op, example, length), states = 2 * count + 1;
        auto class_of = [&](int64_t s) { return paths.class_of(example, reversed ? states - 1 - s : s); };
        for (int64_t step = 0; step < length && count >= 0 && (!reversed || present(op.gradient)); step++) {
            const int64_t row = example * op.mask.steps + (reversed ? length - 1 - step : step);
            FOR_SHARE (s, crew, states) {
                double sum = s < 2 ? 0 : IMPOSSIBLE;
                if (step > 0) {
                    const double *before = paths.sums_at(example, reversed, step - 1);
                    sum = s > 0 ? log_add(before[s], before[s - 1]) : before[s];
                    sum = s > 1 && class_of(s) != class_of(s - 2) ? log_add(sum, before[s - 2]) : sum;
                }
                paths.sums_at(example, reversed, step)[s] = sum + paths.log_chance(row, class_of(s));
            }
            __syncthreads();
        }
        if (reversed || crew.member != 0)
            return;
        const float loss = count < 0 ? 0 : (float)-paths.total(example, length, states);
        at<int32_t>(paths.counts, example, 0) = (int32_t)count;
        store(op.losses, example, 0, loss);
        store(op.losses, example, 1, loss);
        if (present(op.alarm) && !(fabsf(loss) < INFINITY))
            store(op.alarm, 0, 0, 1);
    });
}

/* A logit's gradient is its softmax, less the share of the paths that take its class at that step. */
static void write_gradient(Queue *queue, Paths paths)
{
    each_crew(queue, paths.op.logits.rows, BLOCK, [=] __device__(int64_t row, Crew crew) {
        const Ctc &op = paths.op;
        const int64_t example = row / op.mask.steps, step = row % op.mask.steps;
        const int64_t length = length_of(op.mask.lengths, example, op.mask.steps);
        const int64_t count = at<int32_t>(paths.counts, example, 0), states = 2 * count + 1;
        const bool real = count >= 0 && step < length;
        const float scale = load(op.scale, 0, 0) * load_or(op.row_weights, example, 0, 1);
        auto gradient = [&](int64_t c, float share) {
            return scale * (expf((float)paths.log_chance(row, c)) - share);
        };
        FOR_SHARE (c, crew, op.logits.columns)
            store(op.gradient, row, c, real ? gradient(c, 0) : 0);
        if (!real)
            return;
        const double *ahead = paths.sums_at(example, false, step),
                     *back = paths.sums_at(example, true, length - 1 - step);
        const double total = paths.total(example, length, states);
        auto share_of = [&](int64_t s) {
            return expf((float)(ahead[s] + back[states - 1 - s] -
                                paths.log_chance(row, paths.class_of(example, s)) - total));
        };
        /* This sum's barrier also puts the stores above before those below. */
        const float blanks = crew.sum_over(count + 1, [&](int64_t i) { return share_of(2 * i); });
        if (crew.member == 0)
            store(op.gradient, row, TOKEN_PAD, gradient(TOKEN_PAD, blanks));
        /* A class that several labels have is left to the first of them. */
        FOR_SHARE (i, crew, count) {
            const int32_t label = at<int32_t>(op.labels, example, i);
            int64_t other = 0;
            while (at<int32_t>(op.labels, example, other) != label)
                other++;
            if (other < i)
                continue;
            float share = 0;
            for (; other < count; other++)
                share += at<int32_t>(op.labels, example, other) == label ? share_of(2 * other + 1) : 0;
            store(op.gradient, row, label, gradient(label, share));
        }
    });
}

void queue_ctc(Queue *queue, const Op *op)
{
    const Ctc &is = op->ctc;
    const int64_t states = 2 * is.labels.columns + 1;
    const Paths paths = {is, queue_scratch(queue, TYPE_I32, is.labels.rows, 1),
                         queue_scratch(queue, TYPE_F32, is.logits.rows, 2),
                         queue_scratch(queue, TYPE_F32, 2 * is.logits.rows,
                                       states * (int64_t)(sizeof(double) / sizeof(float)))};
    find_log_sums(queue, is, paths.log_sums);
    sum_paths(queue, paths);
    if (tensor_present(is.gradient))
        write_gradient(queue, paths);
}
