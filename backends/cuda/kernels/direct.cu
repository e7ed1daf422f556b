/* Products and convolutions as plain loops, a thread an output. */
#include "backends/cuda/kernels/windows.cuh"

/*
 * A sum of inputs times weights: in floats, or exactly when the weights are int8 and the inputs their levels.
 */
struct Sum {
    float rounded;
    int64_t exact;

    /* Adds `count` terms, from places given in elements. */
    DEVICE void add(Tensor in, int64_t i, int64_t in_step, Tensor weights, int64_t w, int64_t weight_step,
                    int64_t count, int32_t zero)
    {
        if (weights.type == TYPE_I8)
            for (; count > 0; count--, i += in_step, w += weight_step)
                exact += (at<uint8_t>(in, 0, i) - zero) * at<int8_t>(weights, 0, w);
        else
            for (; count > 0; count--, i += in_step, w += weight_step)
                rounded += load(in, 0, i) * load(weights, 0, w);
    }

    /* `op` is a Matmul or a Conv. */
    template <class Product> DEVICE void finish(const Product &op, int64_t r, int64_t c) const
    {
        const Quantization &quantization = op.quantization;
        float sum = present(quantization.scales)
                        ? quantization.input_scale * load(quantization.scales, 0, c) * (float)exact
                        : rounded;
        sum += load_or(op.bias, 0, c, 0) + (op.accumulate ? load(op.out, r, c) : 0);
        store(op.out, r, c, activate(op.activation, sum));
    }
};

static Tensor levels_of(Queue *queue, Tensor in, Quantization quantization)
{
    if (!tensor_present(quantization.scales))
        return in;
    Tensor levels = queue_scratch(queue, TYPE_U8, in.rows, in.columns);
    each_element(queue, in, [=] __device__(int64_t r, int64_t c) {
        at<uint8_t>(levels, r, c) =
            (uint8_t)quantized(load(in, r, c), quantization.input_scale, quantization.input_zero);
    });
    return levels;
}

void queue_direct_matmul(Queue *queue, const Matmul *product)
{
    Matmul op = *product;
    op.a = levels_of(queue, op.a, op.quantization);
    each_element(queue, op.out, [=] __device__(int64_t r, int64_t c) {
        Sum sum = {};
        sum.add(op.a, op.transpose_a ? r : r * op.a.stride, op.transpose_a ? op.a.stride : 1, op.b,
                op.transpose_b ? c * op.b.stride : c, op.transpose_b ? 1 : op.b.stride,
                op.transpose_a ? op.a.rows : op.a.columns, op.quantization.input_zero);
        sum.finish(op, r, c);
    });
}

/* How many channels and filters a group has. */
struct Group {
    int64_t channels, filters;
};

static void convolve(Queue *queue, Conv op, Group group)
{
    op.in = levels_of(queue, op.in, op.quantization);
    Images outputs = outputs_of(op.window);
    each_element(queue, op.out, [=] __device__(int64_t r, int64_t filter) {
        Pixel pixel = outputs.pixel_at(r);
        int64_t first_channel = filter / group.filters * group.channels, tap = 0;
        Sum sum = {};
        for (int64_t y = 0; y < op.window.height.size; y++)
            for (int64_t x = 0; x < op.window.width.size; x++, tap++) {
                int64_t row = tap_row(op.window, pixel, y, x);
                sum.add(op.in, row * op.in.columns + first_channel, 1, op.kernel,
                        tap * group.channels * op.out.columns + filter, op.out.columns,
                        row >= 0 ? group.channels : 0, op.quantization.input_zero);
            }
        sum.finish(op, r, filter);
    });
}

/* The output that reads input `in` at `tap`, or -1. */
DEVICE int64_t reader_of(const Axis &axis, int64_t in, int64_t tap)
{
    int64_t start = in + axis.pad - tap * axis.dilation;
    return start >= 0 && start % axis.stride == 0 ? start / axis.stride : -1;
}

static void input_gradient(Queue *queue, Conv op, Group group)
{
    Images inputs = inputs_of(op.window);
    each_element(queue, op.in, [=] __device__(int64_t r, int64_t channel) {
        const Window &window = op.window;
        Pixel pixel = inputs.pixel_at(r);
        int64_t first_filter = channel / group.channels * group.filters, tap = 0;
        Sum sum = {op.accumulate ? load(op.in, r, channel) : 0};
        for (int64_t y = 0; y < window.height.size; y++)
            for (int64_t x = 0; x < window.width.size; x++, tap++) {
                int64_t row = out_row(window, {pixel.image, reader_of(window.height, pixel.y, y),
                                               reader_of(window.width, pixel.x, x)});
                sum.add(op.out, row * op.out.columns + first_filter, 1, op.kernel,
                        (tap * group.channels + channel % group.channels) * op.out.columns + first_filter, 1,
                        row >= 0 ? group.filters : 0, 0);
            }
        store(op.in, r, channel, sum.rounded);
    });
}

/* What one line of outputs adds to the gradient of one weight. */
DEVICE float line_share(const Conv &op, int64_t line, int64_t tap, int64_t channel, int64_t filter)
{
    const Axis &width = op.window.width;
    int64_t x = tap % width.size, start = tap_place(width, 0, x);
    int64_t first = start < 0 ? (width.stride - 1 - start) / width.stride : 0;
    int64_t end = lesser(width.out, (width.in - start + width.stride - 1) / width.stride);
    Pixel pixel = {line / op.window.height.out, line % op.window.height.out, first};
    int64_t row = tap_row(op.window, pixel, tap / width.size, x);
    Sum sum = {};
    sum.add(op.in, row * op.in.columns + channel, width.stride * op.in.columns, op.out,
            (line * width.out + first) * op.out.columns + filter, op.out.columns, row >= 0 ? end - first : 0,
            0);
    return sum.rounded;
}

/* A weight sums over every pixel, so where there are many it gets a crew. */
static void kernel_gradient(Queue *queue, Conv op, Group group)
{
    int64_t lines = op.window.images * op.window.height.out;
    each_row(queue, tensor_count(op.kernel), lines / 8, [=] __device__(int64_t weight, Crew crew) {
        int64_t r = weight / op.out.columns, filter = weight % op.out.columns;
        int64_t channel = filter / group.filters * group.channels + r % group.channels;
        float sum = crew.sum_over(
            lines, [&](int64_t line) { return line_share(op, line, r / group.channels, channel, filter); });
        if (crew.member == 0)
            store(op.kernel, r, filter, op.accumulate ? load(op.kernel, r, filter) + sum : sum);
    });
}

void queue_direct_convolution(Queue *queue, OpKind kind, const Conv *conv)
{
    Group group = {conv->in.columns / conv->groups, conv->out.columns / conv->groups};
    (kind == OP_CONV                  ? convolve
     : kind == OP_CONV_INPUT_GRADIENT ? input_gradient
                                      : kernel_gradient)(queue, *conv, group);
}
