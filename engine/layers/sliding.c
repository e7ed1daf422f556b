/* The arithmetic of a sliding window: padding, output sizes, and what becomes of sequence lengths. */
#include "engine/layers/sliding.h"

static int64_t for_axis(IntegerList list, int axis)
{
    return list.count ? list.items[list.count > 1 ? axis : 0] : 1;
}

static int64_t span_of(Axis axis)
{
    return (axis.size - 1) * axis.dilation + 1;
}

/* The output has (in + this) / stride places. */
static int64_t length_offset(Axis axis, Padding padding)
{
    return axis.stride - (padding == PADDING_VALID ? span_of(axis) : 1);
}

static Axis make_axis(const Sliding *sliding, int index, const Value *in)
{
    Axis axis = {.in = in->shape.sizes[index],
                 .size = for_axis(sliding->size, index),
                 .stride = for_axis(sliding->strides, index),
                 .dilation = for_axis(sliding->dilation, index)};
    axis.out = max64(0, axis.in + length_offset(axis, sliding->padding)) / axis.stride;
    /* Keras's `same` padding depends on the length modulo the stride. Where lengths vary we take that as 0,
     * or else padding a batch further would move the windows. */
    int64_t covered = index == 0 && in->timeline != NO_TIMELINE ? axis.out * axis.stride : axis.in;
    if (sliding->padding == PADDING_SAME)
        axis.pad = max64(0, (axis.out - 1) * axis.stride + span_of(axis) - covered) / 2;
    if (sliding->padding == PADDING_CAUSAL)
        axis.pad = span_of(axis) - 1;
    return axis;
}

/* Gives `out` the timeline of the lengths after the window. False if there would be too many timelines. */
static bool follow_lengths(Builder *b, Value *out, Axis height, Padding padding)
{
    int64_t add = length_offset(height, padding);
    if (out->timeline == NO_TIMELINE || (add == 0 && height.stride == 1))
        return true;
    int field = b->graph->timelines.items[out->timeline].field;
    out->timeline = new_timeline(b, (Timeline){field, out->timeline, add, height.stride});
    return out->timeline != NO_TIMELINE;
}

static bool lists_suit_axes(Builder *b, const Sliding *sliding, const char *size_key, int axes)
{
    const char *keys[] = {size_key, "strides", "dilation_rate"};
    const IntegerList lists[] = {sliding->size, sliding->strides, sliding->dilation};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (lists[i].count > axes || (i == 0 && lists[i].count == 0))
            return layer_refuse(b, keys[i], "takes %s for '%s'",
                                axes == 1 ? "one number" : "one number or two", keys[i]);
    return true;
}

static bool check_window(Builder *b, const char *size_key, Axis height, Axis width)
{
    if (span_of(height) > MAX_SIDE || span_of(width) > MAX_SIDE || height.size * width.size > MAX_SIDE)
        return layer_refuse(b, size_key, "has a window beyond the limit of 2^31 - 1");
    return true;
}

static bool has_axes(Builder *b, const Value *in, int axes)
{
    if (in->shape.rank != axes + 1)
        return layer_refuse(b, NULL, "needs %s, but gets %s; %s",
                            axes == 1 ? "[steps, channels]" : "[height, width, channels]",
                            describe_shape(in->shape, in->timeline).text,
                            axes == 2 && in->shape.rank == 4
                                ? "to run it on each frame, put it inside time_distributed"
                                : "give the column a 'shape', or put a reshape layer first");
    return true;
}

bool has_fixed_axes(Builder *b, const Value *in, int axes)
{
    TRY(has_axes(b, in, axes));
    if (in->timeline != NO_TIMELINE)
        return layer_refuse(b, NULL, "needs a fixed number of steps, but gets %s, whose number varies",
                            describe_shape(in->shape, in->timeline).text);
    return true;
}

Value *sliding_output(Builder *b, const Sliding *sliding, const char *size_key, int axes, const Value *in,
                      Axis *height, Axis *width)
{
    if (!lists_suit_axes(b, sliding, size_key, axes) || !has_axes(b, in, axes))
        return NULL;
    *height = make_axis(sliding, 0, in);
    *width = axes == 2 ? make_axis(sliding, 1, in) : (Axis){1, 1, 1, 1, 1, 0};
    const Axis *empty = height->out == 0 && in->timeline == NO_TIMELINE ? height
                        : width->out == 0                               ? width
                                                                        : NULL;
    if (empty)
        return layer_refuse(b, size_key,
                            "has a window of %" PRId64 " that does not fit into %s; use 'padding: same' "
                            "or a smaller window",
                            span_of(*empty), format_shape(in->shape).text);
    if (!check_window(b, size_key, *height, *width))
        return NULL;

    Value *out = value_like(b, in);
    out->shape.sizes[0] = max64(height->out, 1);
    if (axes == 2)
        out->shape.sizes[1] = width->out;
    if (!follow_lengths(b, out, *height, sliding->padding))
        return layer_refuse(b, NULL, "goes past the limit of %d different sequence lengths in a model",
                            MAX_TIMELINES);
    APPEND(b->region, b->slides, (Slide){out, {height->stride, width->stride}});
    return out;
}

static Axis transposed_axis(const Sliding *sliding, int index, const Value *in)
{
    Axis axis = {.out = in->shape.sizes[index],
                 .size = for_axis(sliding->size, index),
                 .stride = for_axis(sliding->strides, index),
                 .dilation = for_axis(sliding->dilation, index)};
    const int64_t overlap = max64(0, span_of(axis) - axis.stride);
    axis.in = axis.out * axis.stride + (sliding->padding == PADDING_VALID ? overlap : 0);
    axis.pad = sliding->padding == PADDING_SAME ? overlap / 2 : 0;
    return axis;
}

Value *transposed_output(Builder *b, const Sliding *sliding, int axes, const Value *in, Axis *height,
                         Axis *width)
{
    if (!lists_suit_axes(b, sliding, "kernel_size", axes) || !has_fixed_axes(b, in, axes))
        return NULL;
    *height = transposed_axis(sliding, 0, in);
    *width = axes == 2 ? transposed_axis(sliding, 1, in) : (Axis){1, 1, 1, 1, 1, 0};
    if (!check_window(b, "kernel_size", *height, *width))
        return NULL;
    Value *out = value_like(b, in);
    out->shape.sizes[0] = height->in;
    if (axes == 2)
        out->shape.sizes[1] = width->in;
    return out;
}
