/* Connectionist temporal classification: the forward and backward sums over paths, an example at a time. */
#include "backends/cpu/kernels/kernels.h"

enum { MARGIN = 2 }; /* impossible states before and after a row of sums, which spare the loops their edges */

/* A path's states are the labels, with a blank before, between and after them. Sums are logarithms. */
typedef struct {
    Tensor logits, gradient; /* the real steps */
    int64_t states, stride;
    int32_t *classes; /* by state */
    double *skips;    /* by state: 0 if it may follow the state two before it, else IMPOSSIBLE */
    double *log_sums; /* by step: of the softmax's divisor */
    double *forward;  /* [steps + 1][stride]: row t + 1 sums the paths that are in a state at step t */
    double *backward; /* [2][stride] */
} Example;

static int64_t stride_of(const Ctc *op)
{
    return 2 * op->labels.columns + 1 + 2 * (int64_t)MARGIN;
}

static int64_t example_doubles(const Ctc *op)
{
    return (op->mask.steps + 5) * stride_of(op) + op->mask.steps;
}

static Example example_in(const Op *op, int64_t index)
{
    const Ctc *ctc = &op->ctc;
    const int64_t stride = stride_of(ctc), steps = ctc->mask.steps;
    double *room = (double *)op->workspace.data + index * example_doubles(ctc);
    const Block real = {index * steps, index * steps + length_of(ctc->mask.lengths, index, steps), 0,
                        ctc->logits.columns};
    return (Example){.logits = block_of(ctc->logits, real),
                     .gradient =
                         tensor_present(ctc->gradient) ? block_of(ctc->gradient, real) : ctc->gradient,
                     .stride = stride,
                     .classes = (int32_t *)room,
                     .skips = room + stride,
                     .backward = room + 2 * stride + MARGIN,
                     .forward = room + 4 * stride + MARGIN,
                     .log_sums = room + (steps + 5) * stride};
}

/* Returns whether any path gives the labels. */
static bool lay_states(Example *e, const int32_t *labels, int64_t most)
{
    int64_t count = 0, repeats = 0;
    for (int64_t s = 0; s < e->stride; s++) {
        e->classes[s] = TOKEN_PAD;
        e->skips[s] = IMPOSSIBLE;
    }
    for (; count < most && labels[count] != TOKEN_END && labels[count] != TOKEN_PAD; count++) {
        if (labels[count] < 0 || labels[count] >= e->logits.columns)
            return false;
        const bool repeated = count > 0 && labels[count] == labels[count - 1];
        e->classes[2 * count + 1] = labels[count];
        e->skips[2 * count + 1] = repeated ? IMPOSSIBLE : 0;
        repeats += repeated;
    }
    e->states = 2 * count + 1;
    return e->logits.rows > 0 && count + repeats <= e->logits.rows;
}

/* Makes every state impossible, margins too. */
static void rule_out(double *sums, int64_t states)
{
    for (int64_t s = -MARGIN; s < states + MARGIN; s++)
        sums[s] = IMPOSSIBLE;
}

static void add_emissions(const Example *e, int64_t step, double *sums)
{
    const float *logits = floats_at(e->logits, step, 0);
    for (int64_t s = 0; s < e->states; s++)
        sums[s] += logits[e->classes[s]] - e->log_sums[step];
}

/* Returns the logarithm of the labels' probability, and leaves the scaled softmax in the gradient. */
static double sum_forward(const Example *e, float scale)
{
    double *before = e->forward;
    rule_out(before, e->states);
    before[0] = 0;
    for (int64_t step = 0; step < e->logits.rows; step++, before += e->stride) {
        const float *logits = floats_at(e->logits, step, 0), maximum = row_maximum(logits, e->logits.columns);
        float *gradient = tensor_present(e->gradient) ? floats_at(e->gradient, step, 0) : NULL;
        const float sum = shifted_exp_sum(logits, maximum, e->logits.columns, gradient), share = scale / sum;
        for (int64_t c = 0; gradient && c < e->logits.columns; c++)
            gradient[c] *= share;
        e->log_sums[step] = (double)maximum + logf(sum);
        double *after = before + e->stride;
        rule_out(after, e->states);
        INDEPENDENT
        for (int64_t s = 0; s < e->states; s++)
            after[s] = log_add(log_add(before[s], before[s - 1]), before[s - 2] + e->skips[s]);
        add_emissions(e, step, after);
    }
    return log_add(before[e->states - 1], before[e->states - 2]);
}

/* A logit's gradient is its softmax, less the share of the paths that take its class at that step. */
static void sum_backward(const Example *e, double total, float scale)
{
    double *later = e->backward, *now = later + e->stride;
    rule_out(later, e->states);
    rule_out(now, e->states);
    later[e->states - 1] = 0;
    for (int64_t step = e->logits.rows - 1; step >= 0; step--) {
        const double *forward = e->forward + (step + 1) * e->stride;
        float *gradient = floats_at(e->gradient, step, 0);
        INDEPENDENT
        for (int64_t s = 0; s < e->states; s++)
            now[s] = log_add(log_add(later[s], later[s + 1]), later[s + 2] + e->skips[s + 2]);
        for (int64_t s = 0; s < e->states; s++)
            gradient[e->classes[s]] -= scale * exp_of((float)(forward[s] + now[s] - total));
        add_emissions(e, step, now);
        double *spent = later;
        later = now;
        now = spent;
    }
}

static void examples_block(const void *job, Block block)
{
    const Ctc *op = &((const Op *)job)->ctc;
    for (int64_t index = block.first_row; index < block.end_row; index++) {
        Example example = example_in(job, index);
        const bool possible = lay_states(&example, integers_at(op->labels, index, 0), op->labels.columns);
        const float weight = tensor_present(op->row_weights) ? *floats_at(op->row_weights, index, 0) : 1;
        const float scale = tensor_present(op->gradient) ? weight * *floats_at(op->scale, 0, 0) : 0;
        const double total = possible ? sum_forward(&example, scale) : 0;
        float *losses = floats_at(op->losses, index, 0);
        losses[0] = losses[1] = (float)(0 - total);
        if (!isfinite(losses[0]) && tensor_present(op->alarm))
            __atomic_store((float *)op->alarm.data, &(float){1}, __ATOMIC_RELAXED);
        if (!tensor_present(op->gradient))
            continue;
        if (possible)
            sum_backward(&example, total, scale);
        for (int64_t step = possible ? example.logits.rows : 0; step < op->mask.steps; step++)
            row_clear(floats_at(op->gradient, index * op->mask.steps + step, 0), op->gradient.columns);
    }
}

int64_t ctc_workspace(const Op *op)
{
    return op->ctc.labels.rows * example_doubles(&op->ctc) * (int64_t)sizeof(double);
}

void run_ctc(const Cpu *cpu, const Op *op)
{
    const Ctc *ctc = &op->ctc;
    run_blocks(cpu,
               split_rows(ctc->labels.rows, ctc->mask.steps * (ctc->logits.columns + stride_of(ctc)),
                          COST_EXPONENTIAL),
               examples_block, op);
}
