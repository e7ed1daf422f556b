/* Restates a convolution in a form that cuDNN does well, a bounded number of images at a time. */
#include "backends/cuda/cudnn.h"
#include "backends/cuda/kernels/kernels.h"

/* cuDNN refuses a tensor of 2^31 elements. This keeps even its bytes under that. Tests set a smaller one. */
#ifndef MAX_CALL_ELEMENTS
#define MAX_CALL_ELEMENTS (((int64_t)1 << 29) - 1)
#endif

/* Some cuDNN kernels have indexed images by a grid's y axis, and given wrong results beyond its limit. */
enum { MAX_CALL_IMAGES = 65535 };

enum { FEW_CHANNELS = 4, ALIGNED_ELEMENTS = 8 };

static int64_t reach_of(Axis axis)
{
    return (axis.size - 1) * axis.dilation + 1;
}

/* Whether as much padding after the image as before it gives the same outputs. */
static bool is_symmetric(Axis axis)
{
    int64_t room = axis.in + 2 * axis.pad - reach_of(axis);
    return room >= 0 && room / axis.stride + 1 == axis.out;
}

/* Tensor cores idle on three channels, so a strided first layer runs several times faster folded. */
static bool is_worth_folding(const Conv *conv)
{
    Axis height = conv->window.height, width = conv->window.width;
    return conv->groups == 1 && conv->in.columns <= FEW_CHANNELS && height.stride * width.stride > 1 &&
           height.dilation * width.dilation == 1 && height.size >= height.stride &&
           width.size >= width.stride;
}

/* The axis once its padding is written out and each `fold` pixels have become one. */
static Axis spread_axis(Axis axis, int64_t fold)
{
    Axis spread = {0, axis.out, divide_up(axis.size, fold), axis.stride / fold, axis.dilation, 0};
    spread.in = (spread.out - 1) * spread.stride + reach_of(spread);
    return spread;
}

static Spread spread_of(const Conv *conv)
{
    Window window = conv->window;
    bool folds = is_worth_folding(conv);
    Spread spread = {window, window, folds ? window.height.stride : 1, folds ? window.width.stride : 1};
    spread.step_height = spread.fold_height;
    spread.step_width = spread.fold_width;
    spread.to.height = spread_axis(window.height, spread.fold_height);
    spread.to.width = spread_axis(window.width, spread.fold_width);
    spread.channels = conv->in.columns * spread.fold_height * spread.fold_width;
    if (folds)
        spread.channels = round_up(spread.channels, ALIGNED_ELEMENTS);
    return spread;
}

/* Buffers are aligned, so a view's offset shows whether it is aligned before it has an address. */
static bool suits_cudnn(Tensor tensor, ElementType type)
{
    return tensor.type == type && tensor.offset % 16 == 0;
}

/* What cuDNN is given: each operand itself where it can be, else a stand-in from the workspace. */
typedef struct {
    Conv conv;
    Spread spread;
    bool in_staged, out_staged, kernel_staged;
} Staging;

static Staging stage(Queue *queue, OpKind kind, const Conv *conv)
{
    ElementType type = conv->in.type == TYPE_BF16 || conv->out.type == TYPE_BF16 ? TYPE_BF16 : TYPE_F32;
    Staging staging = {*conv, spread_of(conv)};
    Window spread = staging.spread.to;
    staging.in_staged = !suits_cudnn(conv->in, type) || is_worth_folding(conv) ||
                        !is_symmetric(conv->window.height) || !is_symmetric(conv->window.width) ||
                        (conv->accumulate && kind == OP_CONV_INPUT_GRADIENT);
    staging.out_staged = !suits_cudnn(conv->out, type) || (conv->accumulate && kind == OP_CONV);
    if (staging.in_staged) {
        staging.conv.window = spread;
        staging.conv.in = queue_scratch(queue, type, spread.images * spread.height.in * spread.width.in,
                                        staging.spread.channels);
    }
    if (staging.out_staged)
        staging.conv.out = queue_scratch(queue, type, conv->out.rows, conv->out.columns);
    staging.kernel_staged =
        !tensor_present(conv->filters) || !suits_cudnn(conv->filters, type) || is_worth_folding(conv);
    int64_t filter_size = spread.height.size * spread.width.size * staging.spread.channels / conv->groups;
    staging.conv.kernel =
        staging.kernel_staged ? queue_scratch(queue, type, conv->out.columns, filter_size) : conv->filters;
    return staging;
}

static bool convolve_by_cudnn(Queue *queue, OpKind kind, const Conv *conv)
{
    Staging staging = stage(queue, kind, conv);
    const Conv *staged = &staging.conv;
    if (kind != OP_CONV_INPUT_GRADIENT && staging.in_staged)
        queue_spread_images(queue, staging.spread, conv->in, staged->in);
    if (kind != OP_CONV && staging.out_staged)
        queue_tail(queue, (Tail){conv->out, staged->out});
    if (kind != OP_CONV_KERNEL_GRADIENT && staging.kernel_staged)
        queue_spread_kernel(queue, staging.spread, conv->kernel, staged->kernel);
    if (!cudnn_convolve(queue, kind, staged))
        return false;
    if (kind == OP_CONV &&
        (staging.out_staged || tensor_present(conv->bias) || conv->activation.kind != ACTIVATION_LINEAR))
        queue_tail(queue, (Tail){staged->out, conv->out, conv->bias, conv->activation, conv->accumulate});
    if (kind == OP_CONV_INPUT_GRADIENT && staging.in_staged)
        queue_collect_images(queue, staging.spread, staged->in, conv->in, conv->accumulate);
    if (kind == OP_CONV_KERNEL_GRADIENT)
        queue_collect_kernel(queue, staging.spread, staged->kernel, conv->kernel, conv->accumulate);
    return true;
}

/* Whether the inputs of each output, written out, take no more room than the outputs do. */
static bool has_small_patches(const Conv *conv)
{
    return conv->groups == 1 && conv->in.columns <= FEW_CHANNELS && conv->kernel.rows <= conv->out.columns &&
           conv->window.height.dilation * conv->window.width.dilation == 1;
}

/* cuDNN is slow at the kernel's gradient over so few channels, and with the patches it is a plain product. */
static void multiply_patches(Queue *queue, const Conv *conv)
{
    Axis height = conv->window.height, width = conv->window.width;
    Spread spread = {conv->window,
                     {conv->window.images, {.in = height.out}, {.in = width.out}},
                     height.size,
                     width.size,
                     height.stride,
                     width.stride,
                     round_up(conv->kernel.rows, ALIGNED_ELEMENTS)};
    Tensor patches = queue_scratch(queue, conv->out.type, conv->out.rows, spread.channels);
    queue_spread_images(queue, spread, conv->in, patches);
    Matmul product = {tensor_columns(patches, 0, conv->kernel.rows), conv->out, conv->kernel,
                      .transpose_a = true, .accumulate = conv->accumulate};
    queue_matmul(queue, &(Op){OP_MATMUL, .matmul = product});
}

/* 0 if not even one image, or the kernel, fits in a call. */
static int64_t images_a_call(const Conv *conv)
{
    Spread spread = spread_of(conv);
    int64_t spread_image =
        size_product(size_product(spread.to.height.in, spread.to.width.in), spread.channels);
    int64_t image = max64(tensor_count(conv->in), tensor_count(conv->out)) / conv->window.images;
    int64_t images = min64(MAX_CALL_ELEMENTS / max64(image, spread_image), MAX_CALL_IMAGES);
    if (tensor_count(conv->kernel) > MAX_CALL_ELEMENTS)
        return 0;
    return images >= conv->window.images || images < ALIGNED_ELEMENTS ? images
                                                                      : images - images % ALIGNED_ELEMENTS;
}

static Conv some_images(Conv conv, int64_t first, int64_t count)
{
    int64_t in_rows = conv.in.rows / conv.window.images, out_rows = conv.out.rows / conv.window.images;
    conv.in = tensor_rows(conv.in, first * in_rows, count * in_rows);
    conv.out = tensor_rows(conv.out, first * out_rows, count * out_rows);
    conv.window.images = count;
    return conv;
}

static void convolve_without_cudnn(Queue *queue, OpKind kind, const Conv *conv)
{
    if (conv->kernel.type != TYPE_I8)
        queue_note_refusal(queue, "cuDNN");
    queue_direct_convolution(queue, kind, conv);
}

void queue_convolution(Queue *queue, const Op *op)
{
    int64_t images = op->conv.window.images, step = images_a_call(&op->conv);
    if (op->conv.kernel.type == TYPE_I8 || step == 0) {
        convolve_without_cudnn(queue, op->kind, &op->conv);
        return;
    }
    for (int64_t first = 0; first < images; first += step) {
        Conv part = some_images(op->conv, first, min64(step, images - first));
        part.accumulate |= op->kind == OP_CONV_KERNEL_GRADIENT && first > 0;
        queue->used = 0;
        if (op->kind == OP_CONV_KERNEL_GRADIENT && has_small_patches(&part))
            multiply_patches(queue, &part);
        else if (!convolve_by_cudnn(queue, op->kind, &part))
            convolve_without_cudnn(queue, op->kind, &part);
    }
}
