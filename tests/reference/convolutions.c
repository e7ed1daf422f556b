/* Cases for convolution and its two gradients. */
#include "tests/reference/trial.h"

Axis axis_over(int64_t in, int64_t size, int64_t stride, int64_t dilation, bool same)
{
    int64_t reach = (size - 1) * dilation + 1, out = same ? divide_up(in, stride) : (in - reach) / stride + 1;
    return (Axis){in, out, size, stride, dilation, same ? max64(0, (out - 1) * stride + reach - in) / 2 : 0};
}

int64_t tap_source(Window window, int64_t out_row, int64_t tap)
{
    Axis height = window.height, width = window.width;
    int64_t image = out_row / (height.out * width.out);
    int64_t y =
        out_row / width.out % height.out * height.stride + tap / width.size * height.dilation - height.pad;
    int64_t x = out_row % width.out * width.stride + tap % width.size * width.dilation - width.pad;
    return y < 0 || y >= height.in || x < 0 || x >= width.in ? -1 : (image * height.in + y) * width.in + x;
}

/*
 * All three ops sum the same triples of input, weight and output; each collects into the one that it writes.
 */
static double *summed(Trial *trial, OpKind kind, Conv op, Tensor written)
{
    int64_t taps = op.window.height.size * op.window.width.size, filters = op.out.columns;
    int64_t group_inputs = op.in.columns / op.groups, group_filters = filters / op.groups;
    double *in = values_of(trial, op.in, false), *out = values_of(trial, op.out, false);
    double *kernel = values_of(trial, op.kernel, false);
    double *sums = NEW_ARRAY(&trial->region, double, tensor_count(written));
    quantize_values(in, tensor_count(op.in), op.quantization);
    round_factors(trial, in, tensor_count(op.in));
    round_factors(trial, out, tensor_count(op.out));
    round_factors(trial, kernel, tensor_count(op.kernel));
    FOR_EACH (row, op.out.rows)
        FOR_EACH (tap, taps) {
            int64_t source = tap_source(op.window, row, tap);
            FOR_EACH (channel, source < 0 ? 0 : op.in.columns) {
                int64_t first = channel / group_inputs * group_filters;
                int64_t i = source * op.in.columns + channel, o = row * filters + first;
                int64_t k = (tap * group_inputs + channel % group_inputs) * filters + first;
                if (kind == OP_CONV)
                    add_multiple(sums + o, in[i], kernel + k, group_filters);
                else if (kind == OP_CONV_KERNEL_GRADIENT)
                    add_multiple(sums + k, in[i], out + o, group_filters);
                else
                    sums[i] += dot(kernel + k, out + o, group_filters);
            }
        }
    return sums;
}

static void expect_convolution(Trial *trial, OpKind kind, Conv op)
{
    Tensor written = kind == OP_CONV ? op.out : kind == OP_CONV_INPUT_GRADIENT ? op.in : op.kernel;
    double *sums = summed(trial, kind, op, written);
    FOR_EACH (r, written.rows)
        FOR_EACH (c, written.columns) {
            double sum = sums[r * written.columns + c];
            if (op.kernel.type == TYPE_I8)
                sum *= op.quantization.input_scale * get(trial, op.quantization.scales, 0, c);
            if (kind == OP_CONV)
                sum = true_activation(op.activation, sum + get_or(trial, op.bias, 0, c, 0));
            expect_sum(trial, written, r, c, sum, op.accumulate);
        }
}

typedef enum { VALID, SAME, CAUSAL, FULL } Padding;

typedef struct {
    int images, height, width, channels, filters, groups;
    int size[2], stride[2], dilation[2];
    Padding padding;
} Geometry;

/* With every window that touches the image, as after a zero_padding layer. */
static Axis fully_padded(Axis axis)
{
    axis.pad = (axis.size - 1) * axis.dilation;
    axis.out = (axis.in + axis.pad - 1) / axis.stride + 1;
    return axis;
}

static Window window_of(Geometry is)
{
    Window window = {is.images,
                     axis_over(is.height, is.size[0], is.stride[0], is.dilation[0], is.padding != VALID),
                     axis_over(is.width, is.size[1], is.stride[1], is.dilation[1], is.padding != VALID)};
    if (is.padding == CAUSAL)
        window.height.pad = (window.height.size - 1) * window.height.dilation;
    if (is.padding == FULL)
        return (Window){is.images, fully_padded(window.height), fully_padded(window.width)};
    return window;
}

/* `variant` picks the bias, the activation and whether a kernel gradient accumulates. */
static void convolution_case(Trial *trial, OpKind kind, Geometry is, bool int8, int64_t variant)
{
    Conv op = {.window = window_of(is), .groups = is.groups, .activation = activation_number(variant)};
    int64_t depth = (int64_t)is.size[0] * is.size[1] * is.channels / is.groups;
    int64_t in_rows = (int64_t)is.images * is.height * is.width;
    int64_t out_rows = is.images * op.window.height.out * op.window.width.out;
    double reach = int8 ? 127 : 1.5 / sqrt((double)depth);
    op.accumulate = kind == OP_CONV_KERNEL_GRADIENT && variant % 2;
    op.in = (kind == OP_CONV_INPUT_GRADIENT ? output : input)(trial, ANY_FLOAT | DENSE, in_rows, is.channels);
    op.out = (kind == OP_CONV ? output : input)(trial, ANY_FLOAT | DENSE, out_rows, is.filters);
    op.kernel =
        kind == OP_CONV_KERNEL_GRADIENT && !op.accumulate
            ? output(trial, TYPE_F32 | DENSE, depth, is.filters)
            : input_between(trial, (int8 ? TYPE_I8 : TYPE_F32) | DENSE, depth, is.filters, -reach, reach);
    if (kind == OP_CONV && variant % 4 != 0)
        op.bias = input(trial, TYPE_F32, 1, is.filters);
    if (int8)
        op.quantization = quantization_for(trial, is.filters, depth);
    expect_convolution(trial, kind, op);
    check(trial, (Op){.kind = kind, .conv = op},
          "%dx%dx%dx%d to %d, size %dx%d, stride %d, groups %d, int8 %d", is.images, is.height, is.width,
          is.channels, is.filters, is.size[0], is.size[1], is.stride[0], is.groups, int8);
}

void convolution_cases(Trial *trial)
{
    static const Geometry small[] = {
        {1, 1, 1, 1, 1, 1, {1, 1}, {1, 1}, {1, 1}, VALID},
        {2, 5, 7, 6, 9, 1, {1, 1}, {1, 1}, {1, 1}, VALID},
        {2, 6, 7, 8, 16, 1, {1, 1}, {2, 2}, {1, 1}, SAME},
        {3, 12, 11, 1, 32, 1, {5, 5}, {1, 1}, {1, 1}, SAME},
        {2, 9, 10, 3, 7, 1, {3, 3}, {1, 1}, {1, 1}, VALID},
        {2, 8, 8, 3, 16, 1, {3, 3}, {2, 2}, {1, 1}, SAME},
        {2, 27, 30, 3, 24, 1, {11, 11}, {4, 4}, {1, 1}, VALID},
        {1, 15, 14, 3, 8, 1, {7, 5}, {2, 3}, {1, 1}, SAME},
        {2, 7, 6, 5, 18, 1, {2, 4}, {1, 1}, {1, 1}, SAME},
        {2, 10, 11, 4, 5, 1, {2, 2}, {3, 3}, {1, 1}, VALID},
        {2, 11, 9, 7, 6, 1, {3, 2}, {1, 1}, {2, 3}, SAME},
        {1, 12, 12, 2, 4, 1, {3, 3}, {2, 1}, {2, 2}, VALID},
        {2, 2, 3, 9, 17, 1, {5, 5}, {1, 1}, {1, 1}, SAME},
        {2, 7, 7, 12, 18, 3, {3, 3}, {1, 1}, {1, 1}, SAME},
        {2, 8, 6, 16, 32, 2, {3, 3}, {2, 2}, {1, 1}, SAME},
        {2, 6, 7, 10, 10, 10, {3, 3}, {1, 1}, {1, 1}, SAME},
        {1, 9, 9, 3, 6, 3, {3, 3}, {2, 2}, {1, 1}, VALID},
        {3, 20, 1, 7, 12, 1, {3, 1}, {1, 1}, {4, 1}, CAUSAL},
        {3, 21, 1, 1, 8, 1, {4, 1}, {2, 1}, {1, 1}, CAUSAL},
        {2, 30, 1, 16, 33, 1, {5, 1}, {1, 1}, {1, 1}, SAME},
        {2, 6, 7, 3, 8, 1, {3, 4}, {2, 1}, {1, 1}, FULL},
        {2, 5, 13, 35, 35, 35, {5, 5}, {2, 2}, {1, 1}, FULL},
        {1, 7, 12, 67, 67, 67, {3, 2}, {1, 1}, {2, 3}, SAME},
        {2, 8, 17, 4, 4, 4, {2, 2}, {3, 3}, {1, 1}, VALID},
        {2, 2, 2, 16, 16, 16, {2, 2}, {1, 1}, {4, 4}, SAME},
        {1, 9, 9, 5, 5, 5, {3, 3}, {2, 2}, {2, 2}, SAME},
        {3, 20, 1, 9, 9, 9, {3, 1}, {1, 1}, {2, 1}, CAUSAL},
        {2, 4, 8, 19, 19, 19, {5, 5}, {1, 1}, {1, 1}, SAME},
        {2, 5, 16, 16, 16, 16, {3, 3}, {1, 1}, {1, 1}, SAME},
        {1, 6, 17, 17, 17, 17, {3, 5}, {3, 2}, {1, 1}, SAME},
        {1, 7, 14, 32, 32, 32, {3, 3}, {2, 2}, {1, 1}, SAME},
        {1, 7, 19, 16, 16, 16, {2, 3}, {1, 2}, {1, 1}, VALID},
    };
    static const Geometry large[] = {
        {3, 13, 13, 64, 72, 1, {3, 3}, {1, 1}, {1, 1}, SAME},
        {2, 14, 14, 32, 64, 1, {5, 5}, {1, 1}, {1, 1}, SAME},
        {1, 11, 10, 96, 80, 2, {3, 3}, {1, 1}, {1, 1}, VALID},
        {20, 19, 17, 2, 8, 1, {3, 3}, {1, 1}, {1, 1}, SAME},
        {14, 17, 18, 17, 21, 1, {5, 5}, {1, 1}, {1, 1}, VALID},
        {2, 16, 15, 140, 19, 1, {3, 3}, {1, 1}, {1, 1}, SAME},
        {1, 6, 7, 61, 270, 1, {3, 3}, {2, 1}, {1, 1}, SAME},
        {2, 9, 8, 253, 253, 253, {3, 3}, {2, 2}, {1, 1}, SAME},
        {3, 11, 11, 64, 64, 1, {3, 3}, {1, 1}, {1, 1}, FULL},
    };
    static const Geometry large_int8[] = {
        {14, 14, 17, 13, 43, 1, {5, 5}, {1, 1}, {1, 1}, SAME},
        {3, 13, 41, 23, 9, 1, {3, 3}, {1, 2}, {1, 1}, VALID},
        {4, 50, 1, 64, 8, 1, {7, 1}, {1, 1}, {1, 1}, CAUSAL},
        {14, 10, 13, 13, 43, 1, {5, 5}, {1, 1}, {1, 1}, FULL},
    };
    for (OpKind kind = OP_CONV; kind <= OP_CONV_KERNEL_GRADIENT; kind++) {
        FOR_EACH (i, COUNT_OF(small))
            convolution_case(trial, kind, small[i], false, i + trial->awkward);
        FOR_EACH (i, COUNT_OF(large))
            convolution_case(trial, kind, large[i], false, i + trial->awkward);
    }
    FOR_EACH (i, COUNT_OF(small))
        convolution_case(trial, OP_CONV, small[i], true, i + trial->awkward);
    FOR_EACH (i, COUNT_OF(large_int8))
        convolution_case(trial, OP_CONV, large_int8[i], true, i + trial->awkward);
}
