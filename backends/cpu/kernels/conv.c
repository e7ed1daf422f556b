/*
 * Direct convolution and its gradients, as products that read a padded copy of the images in place. A group
 * is a batch of the product.
 */
#include "backends/cpu/kernels/dot.h"

enum { WORKSPACE_ALIGNMENT = 256 };

/* Images within a margin of zeros: pixel (y, x) of `source` is at (top + y, left + x). */
typedef struct {
    Tensor source;
    int64_t images, source_height, source_width;
    int64_t top, left, height, width;
    const Quantization *quantization; /* optional */
    Extension extension;              /* that of the products over them */
    void *values;
} Padded;

static int64_t pixel_bytes(const Padded *padded)
{
    return padded->source.columns *
           value_bytes(padded->quantization ? integer_words_on(padded->extension) : WORD_FLOAT);
}

static bool needs_copy(const Padded *padded)
{
    return padded->quantization || padded->height != padded->source_height ||
           padded->width != padded->source_width;
}

/* With room for the last word of integers to reach past the end. */
static int64_t padded_bytes(const Padded *padded)
{
    int64_t pixels = size_product(padded->images, size_product(padded->height, padded->width));
    return needs_copy(padded) ? round_up(size_product(pixels, pixel_bytes(padded)) + 4, WORKSPACE_ALIGNMENT)
                              : 0;
}

/* A row here is one line of a padded image. */
static void pad_block(const void *job, Block block)
{
    const Padded *padded = job;
    int64_t line_bytes = padded->width * pixel_bytes(padded),
            count = padded->source_width * padded->source.columns;
    WordKind kind = integer_words_on(padded->extension);
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        int64_t image = line / padded->height, y = line % padded->height - padded->top;
        char *to = (char *)padded->values + line * line_bytes;
        memset(to, padded->quantization ? quantized_zero(padded->quantization, kind) : 0, (size_t)line_bytes);
        if (y < 0 || y >= padded->source_height)
            continue;
        const float *from =
            floats_at(padded->source, (image * padded->source_height + y) * padded->source_width, 0);
        to += padded->left * pixel_bytes(padded);
        if (padded->quantization)
            quantize_values(padded->quantization, kind, from, count, to);
        else
            memcpy(to, from, (size_t)count * sizeof(float));
    }
}

/* Makes the copy if one is needed, and returns the rest of the workspace. */
static void *pad_images(const Cpu *cpu, Padded *padded, Tensor workspace)
{
    padded->values = needs_copy(padded) ? workspace.data : padded->source.data;
    if (!needs_copy(padded))
        return workspace.data;
    run_blocks(
        cpu, split_rows(padded->images * padded->height, padded->width * padded->source.columns, COST_PLAIN),
        pad_block, padded);
    return (char *)workspace.data + padded_bytes(padded);
}

static Padded padded_input(Extension extension, const Conv *conv)
{
    const Axis *height = &conv->window.height, *width = &conv->window.width;

    return (Padded){conv->in,
                    conv->window.images,
                    height->in,
                    width->in,
                    .top = height->pad,
                    .left = width->pad,
                    .height = padded_extent(height),
                    .width = padded_extent(width),
                    .quantization = conv->kernel.type == TYPE_I8 ? &conv->quantization : NULL,
                    .extension = extension};
}

/* How many of a window's values lie side by side: one tap's channels, or a whole line of taps. */
static int64_t run_of(const Conv *conv)
{
    const Axis *width = &conv->window.width;
    return conv->groups == 1 && width->dilation == 1 ? width->size * conv->in.columns
                                                     : conv->in.columns / conv->groups;
}

/* The input as a matrix with a row for each output pixel, and a column for each word of its window. */
static Matrix windows_of(const Conv *conv, const Padded *in)
{
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    int64_t pixel = conv->in.columns, line = in->width * pixel, channels = pixel / conv->groups;
    int64_t run = run_of(conv), word = in->quantization && !in->extension.kind ? word_values() : 1;
    return (Matrix){
        in->values,
        {in->height * line, height->out, height->stride * line, width->out, width->stride * pixel},
        {height->dilation * line, width->size * channels / run, width->dilation * pixel, divide_up(run, word),
         word},
        channels};
}

static Matrix grouped_columns(Tensor tensor, int64_t groups)
{
    return (Matrix){tensor.data, {tensor.stride}, {1}, tensor.columns / groups};
}

/*
 * Groups of one channel and one filter would each fill one lane of a vector, so they go side by side instead.
 */
static Product over_groups(const Conv *conv, Product product)
{
    product.batches = conv->groups;
    product.depthwise = conv_is_depthwise(conv) && !product.run && !product.extension.kind;
    if (product.depthwise) {
        product.columns = conv->groups;
        product.batches = product.b.columns.step = 1;
    }
    return product;
}

static Product forward_product(const Conv *conv, const Padded *in)
{
    Matrix windows = windows_of(conv, in);
    Product product = {
        .a = windows,
        .b = grouped_columns(conv->kernel, conv->groups),
        .out = grouped_columns(conv->out, conv->groups),
        .rows = conv->out.rows,
        .columns = conv->out.columns / conv->groups,
        .depth = conv->window.height.size * windows.columns.middle_size * windows.columns.inner_size,
        .bias = tensor_present(conv->bias) ? conv->bias.data : NULL,
        .accumulate = conv->accumulate,
        .activation = conv->activation,
        .run = in->quantization ? run_of(conv) : 0,
        .quantization = conv->quantization,
        .extension = in->extension,
    };
    return over_groups(conv, product);
}

static Product kernel_gradient_product(const Conv *conv, const Padded *in)
{
    Matrix windows = windows_of(conv, in);
    Product product = {
        .a = {windows.data, windows.columns, windows.rows, windows.batch_step},
        .b = grouped_columns(conv->out, conv->groups),
        .out = grouped_columns(conv->kernel, conv->groups),
        .rows = conv->kernel.rows,
        .columns = conv->out.columns / conv->groups,
        .depth = conv->out.rows,
        .accumulate = conv->accumulate,
        .extension = in->extension,
    };
    return over_groups(conv, product);
}

/*
 * With a stride, only some taps reach a given input. The inputs `phase`, `phase` + stride, ... all meet the
 * same ones, so each phase of the image is a plain convolution of the output's gradient.
 */
typedef struct {
    int64_t inputs;
    int64_t taps, first_tap, tap_step;
    int64_t first_output, output_step; /* what the first input reads through those taps */
} Phase;

static Phase phase_of(const Axis *axis, int64_t phase)
{
    Phase found = {.inputs = divide_up(axis->in - phase, axis->stride), .tap_step = 1};
    for (int64_t tap = 0; tap < axis->size; tap++) {
        int64_t reach = phase + axis->pad - tap * axis->dilation;
        if (reach % axis->stride != 0)
            continue;
        if (found.taps == 0) {
            found.first_tap = tap;
            found.first_output = reach / axis->stride;
        } else if (found.taps == 1) {
            found.tap_step = tap - found.first_tap;
            found.output_step = reach / axis->stride - found.first_output;
        }
        found.taps++;
    }
    return found;
}

static int64_t gradient_margin(const Axis *axis)
{
    return max64(0, (axis->size - 1) * axis->dilation - axis->pad) / axis->stride;
}

static int64_t gradient_extent(const Axis *axis)
{
    return gradient_margin(axis) + max64(axis->out, (axis->in - 1 + axis->pad) / axis->stride + 1);
}

static Padded padded_gradient(Extension extension, const Conv *conv)
{
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    return (Padded){conv->out,
                    conv->window.images,
                    height->out,
                    width->out,
                    .top = gradient_margin(height),
                    .left = gradient_margin(width),
                    .height = gradient_extent(height),
                    .width = gradient_extent(width),
                    .extension = extension};
}

static void *advanced(void *data, int64_t floats)
{
    return data ? (float *)data + floats : NULL; /* sizes are asked for before there are addresses */
}

/* Its depth is 0 if no tap reaches the phase. */
static Product input_gradient_product(const Conv *conv, const Padded *out, int64_t y, int64_t x)
{
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    Phase down = phase_of(height, y), across = phase_of(width, x);
    int64_t channels = conv->in.columns / conv->groups, filters = conv->out.columns / conv->groups;
    int64_t pixel = conv->out.columns, line = out->width * pixel, in_line = width->in * conv->in.columns;
    int64_t tap = channels * pixel, tap_line = width->size * tap;
    Product product = {
        .a = {advanced(out->values,
                       (out->top + down.first_output) * line + (out->left + across.first_output) * pixel),
              {out->height * line, down.inputs, line, across.inputs, pixel},
              {down.output_step * line, across.taps, across.output_step * pixel, filters, 1},
              filters},
        .b = {advanced(conv->kernel.data, down.first_tap * tap_line + across.first_tap * tap),
              {down.tap_step * tap_line, across.taps, across.tap_step * tap, filters, 1},
              {pixel},
              filters},
        .out = {advanced(conv->in.data, y * in_line + x * conv->in.columns),
                {height->in * in_line, down.inputs, height->stride * in_line, across.inputs,
                 width->stride * conv->in.columns},
                {1},
                channels},
        .rows = conv->window.images * down.inputs * across.inputs,
        .columns = channels,
        .depth = down.taps * across.taps * filters,
        .accumulate = conv->accumulate,
        .extension = out->extension,
    };
    return over_groups(conv, product);
}

static int64_t phases(const Axis *axis)
{
    return min64(axis->stride, axis->in);
}

/* The images that the op's products read. */
static Padded padded_of(Extension extension, const Op *op)
{
    return (op->kind == OP_CONV_INPUT_GRADIENT ? padded_gradient : padded_input)(extension, &op->conv);
}

/* The input gradient takes a product for each phase, and the other ops take one. */
static int64_t count_products(const Op *op)
{
    const Window *window = &op->conv.window;
    return op->kind == OP_CONV_INPUT_GRADIENT ? phases(&window->height) * phases(&window->width) : 1;
}

static Product product_of(const Op *op, const Padded *padded, int64_t index)
{
    int64_t across = phases(&op->conv.window.width);
    if (op->kind == OP_CONV_INPUT_GRADIENT)
        return input_gradient_product(&op->conv, padded, index / across, index % across);
    return (op->kind == OP_CONV ? forward_product : kernel_gradient_product)(&op->conv, padded);
}

static int64_t direct_workspace(Extension extension, const Op *op)
{
    Padded padded = padded_of(extension, op);
    int64_t bytes = 0;
    for (int64_t i = 0; i < count_products(op); i++) {
        Product product = product_of(op, &padded, i);
        if (product.depth > 0)
            bytes = max64(bytes, (extension.kind ? dot_workspace : product_workspace)(&product));
    }
    return padded_bytes(&padded) + bytes;
}

static void run_direct(const Cpu *cpu, Extension extension, const Op *op)
{
    const Conv *conv = &op->conv;
    Padded padded = padded_of(extension, op);
    void *workspace = pad_images(cpu, &padded, op->workspace);
    if (op->kind == OP_CONV_INPUT_GRADIENT && !conv->accumulate &&
        conv->window.height.stride * conv->window.width.stride > 1)
        run_fill(cpu, &(Op){.fill = {conv->in, 0}}); /* for the phases that no tap reaches */
    for (int64_t i = 0; i < count_products(op); i++) {
        Product product = product_of(op, &padded, i);
        if (product.depth > 0)
            (extension.kind ? dot_run : product_run)(cpu, &product, workspace);
    }
}

int64_t conv_workspace(const Op *op)
{
    if (depthwise_suits(op))
        return depthwise_workspace(op);
    if (winograd_suits(op))
        return winograd_workspace(op);
    if (integer_winograd_suits(op))
        return integer_winograd_workspace(op);
    return direct_workspace((Extension){EXTENSION_NONE}, op);
}

void run_conv(const Cpu *cpu, const Op *op)
{
    if (depthwise_suits(op))
        run_depthwise(cpu, op);
    else if (winograd_suits(op))
        run_winograd(cpu, op);
    else if (integer_winograd_suits(op))
        run_integer_winograd(cpu, op);
    else
        run_direct(cpu, (Extension){EXTENSION_NONE}, op);
}

/* Winograd's transforms would magnify bf16's rounding many times, so it competes in fp32. */
static Costs direct_costs(Extension extension, const Op *op)
{
    Padded padded = padded_of(extension, op);
    Costs total = {0};
    for (int64_t i = 0; i < count_products(op); i++) {
        Product product = product_of(op, &padded, i);
        Costs costs = product.depth > 0 ? dot_costs(&product) : (Costs){0};
        total.plain += costs.plain;
        total.dot += costs.dot;
    }
    if (winograd_suits(op))
        total.plain = winograd_cost(op);
    return total;
}

const DotKernel dot_conv_kernel = {run_direct, direct_workspace, direct_costs, !HAS_AVX512};
