/* Activations and their gradients, softmax among them. */
#include "backends/cpu/kernels/narrow.h"

enum { FIRST_CACHE_FLOATS = 2048 }; /* of each of three tensors */
enum { SIDE_BY_SIDE = 2 }; /* vectors of sums, so that an addition need not wait for the one before */

/* Calls function(activation, ...) with the kind as a constant, which is what lets its loop vectorise. */
#define KIND_CASE(kind, function, activation, ...)                     \
    case kind:                                                         \
        function((Activation){kind, (activation).slope}, __VA_ARGS__); \
        break
#define WITH_CONSTANT_KIND(function, activation, ...)                                 \
    switch ((activation).kind) {                                                      \
        KIND_CASE(ACTIVATION_RELU, function, activation, __VA_ARGS__);                \
        KIND_CASE(ACTIVATION_LEAKY_RELU, function, activation, __VA_ARGS__);          \
        KIND_CASE(ACTIVATION_ELU, function, activation, __VA_ARGS__);                 \
        KIND_CASE(ACTIVATION_GELU, function, activation, __VA_ARGS__);                \
        KIND_CASE(ACTIVATION_SILU, function, activation, __VA_ARGS__);                \
        KIND_CASE(ACTIVATION_TANH, function, activation, __VA_ARGS__);                \
        KIND_CASE(ACTIVATION_SIGMOID, function, activation, __VA_ARGS__);             \
        KIND_CASE(ACTIVATION_SOFTPLUS, function, activation, __VA_ARGS__);            \
        KIND_CASE(ACTIVATION_EXPONENTIAL, function, activation, __VA_ARGS__);         \
        KIND_CASE(ACTIVATION_RELU6, function, activation, __VA_ARGS__);               \
        KIND_CASE(ACTIVATION_HARD_SIGMOID, function, activation, __VA_ARGS__);        \
        KIND_CASE(ACTIVATION_HARD_SILU, function, activation, __VA_ARGS__);           \
        KIND_CASE(ACTIVATION_SELU, function, activation, __VA_ARGS__);                \
        KIND_CASE(ACTIVATION_MISH, function, activation, __VA_ARGS__);                \
        KIND_CASE(ACTIVATION_SOFTSIGN, function, activation, __VA_ARGS__);            \
        KIND_CASE(ACTIVATION_LEGACY_HARD_SIGMOID, function, activation, __VA_ARGS__); \
    default:                                                                          \
        function((Activation){ACTIVATION_LINEAR}, __VA_ARGS__);                       \
    }

INLINE void activate_each(Activation activation, const float *in, float *out, int64_t count)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        out[i] = activate(activation, in[i]);
}

void activate_row(Activation activation, const float *in, float *out, int64_t count)
{
    WITH_CONSTANT_KIND(activate_each, activation, in, out, count)
}

void activate_in_place(Activation activation, Tensor tensor)
{
    if (activation.kind == ACTIVATION_LINEAR)
        return;
    flatten_together((Tensor *[]){&tensor}, 1);
    for (int64_t row = 0; row < tensor.rows; row++)
        activate_row(activation, floats_at(tensor, row, 0), floats_at(tensor, row, 0), tensor.columns);
}

float shifted_exp_sum(const float *row, float maximum, int64_t count, float *terms)
{
    double sum = 0;
    for (int64_t done = 0; done < count; done += PIECE) {
        Vector sums = {0};
        for (int64_t i = done; i < min64(done + PIECE, count); i += LANES) {
            const Vector term = power_of_two((load_part(row + i, count - i) - maximum) * LOG2_E);
            sums += first_lanes(term, count - i);
            if (terms)
                store_part(terms + i, term, count - i);
        }
        sum += lanes_sum(sums);
    }
    return (float)sum;
}

static void narrow_softmax(Tensor in, Tensor out, int64_t first, int64_t rows)
{
    Columns values;
    float maxima[STRIP_ROWS], sums[STRIP_ROWS] = {0};
    load_columns(values, in, first, rows);
    for (int64_t row = 0; row < rows; row++)
        maxima[row] = -INFINITY;
    for (int64_t column = 0; column < in.columns; column++)
        for (int64_t row = 0; row < rows; row++)
            maxima[row] = values[column][row] > maxima[row] ? values[column][row] : maxima[row];
    for (int64_t column = 0; column < in.columns; column++) {
        for (int64_t row = 0; row < rows; row++) {
            values[column][row] = exp_of(values[column][row] - maxima[row]);
            sums[row] += values[column][row];
        }
    }
    for (int64_t column = 0; column < in.columns; column++)
        for (int64_t row = 0; row < rows; row++)
            values[column][row] /= sums[row];
    store_columns(values, out, first, rows);
}

/* The exponentials have a pass of their own, so that it fills its vectors whatever the width of a row. */
void softmax_rows(Tensor in, Tensor out)
{
    if (is_narrow(in)) {
        for (int64_t first = 0; first < in.rows; first += STRIP_ROWS)
            narrow_softmax(in, out, first, min64(STRIP_ROWS, in.rows - first));
        return;
    }
    for (int64_t row = 0; row < in.rows; row++) {
        const float *logits = floats_at(in, row, 0);
        float *shifted = floats_at(out, row, 0), maximum = row_maximum(logits, in.columns);
        INDEPENDENT
        for (int64_t i = 0; i < in.columns; i++)
            shifted[i] = logits[i] - maximum;
    }
    Tensor flat = out;
    flatten_together((Tensor *[]){&flat}, 1);
    for (int64_t row = 0; row < flat.rows; row++) {
        float *values = floats_at(flat, row, 0);
        for (int64_t i = 0; i < flat.columns; i++)
            values[i] = exp_of(values[i]);
    }
    for (int64_t row = 0; row < out.rows; row++) {
        float *values = floats_at(out, row, 0), share = 1 / row_sum(values, out.columns);
        for (int64_t i = 0; i < out.columns; i++)
            values[i] *= share;
    }
}

static void softmax_block(const void *job, Block block)
{
    const Activate *op = job;
    softmax_rows(block_of(op->in, block), block_of(op->out, block));
}

static void activate_block(const void *job, Block block)
{
    const Activate *op = job;
    for (int64_t row = block.first_row; row < block.end_row; row++)
        activate_row(op->activation, floats_at(op->in, row, block.column),
                     floats_at(op->out, row, block.column), block.columns);
}

void run_activate(const Cpu *cpu, const Op *op)
{
    Activate job = op->activate;
    if (job.activation.kind == ACTIVATION_SOFTMAX) {
        run_blocks(cpu, split_rows(job.in.rows, job.in.columns, COST_EXPONENTIAL), softmax_block, &job);
        return;
    }
    flatten_together((Tensor *[]){&job.in, &job.out}, 2);
    run_blocks(cpu, split_elements(job.in, COST_EXPONENTIAL), activate_block, &job);
}

INLINE void slope_each(Activation activation, const float *saved, const float *out_gradient,
                       float *in_gradient, int64_t count)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        in_gradient[i] = out_gradient[i] * activation_slope(activation, saved[i]);
}

static void softmax_slope(const float *saved, const float *out_gradient, float *in_gradient, int64_t count)
{
    float mean = row_dot(saved, out_gradient, count);
    for (int64_t i = 0; i < count; i += LANES)
        store_part(in_gradient + i,
                   load_part(saved + i, count - i) * (load_part(out_gradient + i, count - i) - mean),
                   count - i);
}

static void narrow_softmax_slope(Tensor saved, Tensor out, Tensor in, int64_t first, int64_t rows)
{
    Columns shares, gradients;
    float means[STRIP_ROWS] = {0};
    load_columns(shares, saved, first, rows);
    load_columns(gradients, out, first, rows);
    for (int64_t column = 0; column < saved.columns; column++)
        for (int64_t row = 0; row < rows; row++)
            means[row] += shares[column][row] * gradients[column][row];
    for (int64_t column = 0; column < saved.columns; column++)
        for (int64_t row = 0; row < rows; row++)
            gradients[column][row] = shares[column][row] * (gradients[column][row] - means[row]);
    store_columns(gradients, in, first, rows);
}

static void slope_rows(Activation activation, Tensor saved, Tensor out, Tensor in)
{
    if (activation.kind == ACTIVATION_SOFTMAX && is_narrow(out)) {
        for (int64_t first = 0; first < out.rows; first += STRIP_ROWS)
            narrow_softmax_slope(saved, out, in, first, min64(STRIP_ROWS, out.rows - first));
        return;
    }
    if (activation.kind != ACTIVATION_SOFTMAX)
        flatten_together((Tensor *[]){&saved, &out, &in}, 3);
    for (int64_t row = 0; row < out.rows; row++) {
        if (activation.kind == ACTIVATION_SOFTMAX)
            softmax_slope(floats_at(saved, row, 0), floats_at(out, row, 0), floats_at(in, row, 0),
                          out.columns);
        else
            WITH_CONSTANT_KIND(slope_each, activation, floats_at(saved, row, 0), floats_at(out, row, 0),
                               floats_at(in, row, 0), out.columns)
    }
}

/* With `saved`, the rows first get ReLU's slope from it, on their way from `out` to `in`. */
INLINE void add_columns(int64_t vectors, float *sums, const Tensor *saved, Tensor out, Tensor in,
                        int64_t column, int64_t count)
{
    Vector totals[SIDE_BY_SIDE] = {{0}};
    const Tensor outputs = saved ? *saved : in;
    for (int64_t row = 0; row < in.rows; row++) {
        for (int64_t v = 0, at = column; v < vectors; v++, at += LANES) {
            Vector gradient = load_part(floats_at(out, row, at), count);
            if (saved) {
                gradient *= choose(load_part(floats_at(outputs, row, at), count) > 0, splat(1), splat(0));
                store_part(floats_at(in, row, at), gradient, count);
            }
            totals[v] += gradient;
        }
    }
    for (int64_t v = 0; v < vectors; v++)
        store(sums + column + v * LANES, load(sums + column + v * LANES) + totals[v]);
}

/* Adds the rows to `sums`, which is padded to whole vectors. */
INLINE void add_rows(float *sums, const Tensor *saved, Tensor out, Tensor in)
{
    int64_t column = 0, width = (int64_t)SIDE_BY_SIDE * LANES;
    for (; column + width <= in.columns; column += width)
        add_columns(SIDE_BY_SIDE, sums, saved, out, in, column, LANES);
    for (; column < in.columns; column += LANES)
        add_columns(1, sums, saved, out, in, column, in.columns - column);
}

typedef struct {
    ActivateGradient op; /* with both gradients present, perhaps as one view */
    Tensor sums;         /* by band; absent without a bias gradient */
} GradientJob;

static void gradient_block(const void *argument, Block block)
{
    const GradientJob *job = argument;
    const ActivateGradient *op = &job->op;
    float *sums = tensor_present(job->sums) ? floats_at(job->sums, block.band, block.column) : NULL;
    if (sums)
        row_clear(sums, block.columns);
    int64_t height = divide_up(FIRST_CACHE_FLOATS, block.columns);
    for (Block part = block; part.first_row < block.end_row; part.first_row += height) {
        part.end_row = min64(part.first_row + height, block.end_row);
        Tensor out = block_of(op->out_gradient, part), in = block_of(op->in_gradient, part);
        if (sums && op->activation.kind == ACTIVATION_RELU) {
            const Tensor saved = block_of(op->saved, part);
            add_rows(sums, &saved, out, in);
            continue;
        }
        if (op->activation.kind != ACTIVATION_LINEAR || in.data != out.data)
            slope_rows(op->activation, tensor_present(op->saved) ? block_of(op->saved, part) : out, out, in);
        if (sums)
            add_rows(sums, NULL, in, in);
    }
}

static Split gradient_split(const ActivateGradient *op)
{
    Tensor shape = op->out_gradient;
    if (op->activation.kind == ACTIVATION_SOFTMAX)
        return split_rows(shape.rows, shape.columns, COST_EXPONENTIAL);
    return tensor_present(op->bias_gradient) ? split_for_column_sums(shape)
                                             : split_elements(shape, COST_PLAIN);
}

static int64_t bias_sums_bytes(const ActivateGradient *op)
{
    return tensor_present(op->bias_gradient) ? band_sums_bytes(gradient_split(op)) : 0;
}

/* The bias sums, and then room for the input's gradient if only the bias gradient needs it. */
int64_t activate_gradient_workspace(const Op *op)
{
    const ActivateGradient *gradient = &op->activate_gradient;
    bool unwanted = !tensor_present(gradient->in_gradient) && gradient->activation.kind != ACTIVATION_LINEAR;
    return bias_sums_bytes(gradient) +
           (unwanted ? tensor_count(gradient->out_gradient) * (int64_t)sizeof(float) : 0);
}

void run_activate_gradient(const Cpu *cpu, const Op *op)
{
    GradientJob job = {op->activate_gradient};
    Tensor out = job.op.out_gradient;
    if (!tensor_present(job.op.in_gradient))
        job.op.in_gradient = job.op.activation.kind == ACTIVATION_LINEAR
                                 ? out
                                 : tensor_at((char *)op->workspace.data + bias_sums_bytes(&job.op), TYPE_F32,
                                             out.rows, out.columns);
    if (tensor_present(job.op.bias_gradient))
        job.sums = band_sums(gradient_split(&job.op), op->workspace, 0);
    run_blocks(cpu, gradient_split(&job.op), gradient_block, &job);
    add_up_bands(cpu, job.sums, job.op.bias_gradient, job.op.accumulate);
}
