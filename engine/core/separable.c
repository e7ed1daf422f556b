/* Finds separable blocks among ops, before or after their temporaries have addresses. */
#include "engine/core/separable.h"

#include "engine/base/error.h"

static bool keeps_places(const Axis *axis)
{
    return axis->size == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

bool conv_is_pointwise(const Conv *conv)
{
    return conv->groups == 1 && keeps_places(&conv->window.height) && keeps_places(&conv->window.width);
}

static bool is_float_conv(const Op *op)
{
    return op->kind == OP_CONV && op->conv.kernel.type == TYPE_F32 && !op->conv.accumulate;
}

/* A reshape may lie between two convolutions, so the same temporary is not enough. */
static bool feeds(const Conv *writer, const Conv *reader)
{
    return writer->out.buffer != 0 && writer->out.buffer == reader->in.buffer &&
           writer->out.offset == reader->in.offset && writer->out.columns == reader->in.columns &&
           writer->window.images == reader->window.images &&
           writer->window.height.out == reader->window.height.in &&
           writer->window.width.out == reader->window.width.in;
}

/* An op of the kinds that fold a batch norm into weights, which leaves the image alone. */
static bool may_prepare_weights(const Op *op, Tensor image)
{
    if (op->kind == OP_FILL)
        return op->fill.out.buffer != image.buffer;
    return op->kind == OP_BATCH_NORM && op->norm.in.buffer != image.buffer &&
           op->norm.out.buffer != image.buffer;
}

/* The convolution that comes next and takes this one's output; or NULL. */
static const Op *next_conv(const Op *conv, const Op *end)
{
    const Op *op = conv + 1;
    while (op < end && may_prepare_weights(op, conv->conv.out))
        op++;
    return op < end && is_float_conv(op) && feeds(&conv->conv, &op->conv) ? op : NULL;
}

bool separable_find(const Op *ops, int64_t count, Separable *block)
{
    TRY(is_float_conv(ops));
    const Op *expand = ops->conv.groups == 1 ? ops : NULL;
    const Op *depthwise = expand ? next_conv(expand, ops + count) : ops;
    TRY(depthwise && conv_is_depthwise(&depthwise->conv));
    const Op *next = next_conv(depthwise, ops + count);
    const Op *project = next && conv_is_pointwise(&next->conv) ? next : NULL;
    *block = (Separable){expand, depthwise, project, ops, project ? project : depthwise};
    return block->first != block->last;
}
