/* The layers that change the size of an image or a sequence, and have no weights. */
#include "engine/layers/sliding.h"
#include "engine/nodes/resample.h"

typedef enum { INTERPOLATION_NEAREST, INTERPOLATION_BILINEAR } Interpolation;

static const char *const interpolations[] = {"nearest", "bilinear", NULL};
static const Stretch no_width = {1, 1, 0, 1};

static Value *add_resampling(Builder *b, Value *in, ResampleNode node)
{
    Value *out = value_like(b, in);
    out->shape.sizes[0] = node.height.out;
    if (in->shape.rank == 3)
        out->shape.sizes[1] = node.width.out;
    return UNARY(b, resample_node, node, in, out);
}

typedef struct {
    LayerCommon common;
    IntegerList amounts;
} Margins;

#define MARGINS_HELP \
    "one number for all sides; [start, end] in 1D; [height, width] or [top, bottom, left, right] in 2D"

static const Option padding_options[] = {
    NAMED_OPTION("padding", Margins, amounts, INTEGERS, MARGINS_HELP, .fallback = "1", .max = MAX_SIDE),
    LAYER_OPTIONS(Margins),
    {0},
};

static const Option cropping_options[] = {
    NAMED_OPTION("cropping", Margins, amounts, INTEGERS, MARGINS_HELP, .required = true, .max = MAX_SIDE),
    LAYER_OPTIONS(Margins),
    {0},
};

static Value *build_margins(Builder *b, const Margins *layer, Value *in, int axes, bool crops)
{
    const char *key = crops ? "cropping" : "padding";
    const IntegerList amounts = layer->amounts;
    const int64_t sides = 2 * (int64_t)axes, sign = crops ? -1 : 1;
    if (!has_fixed_axes(b, in, axes))
        return NULL;
    if (amounts.count == 0 || sides % amounts.count)
        return layer_refuse(b, key, "takes %s for '%s'",
                            axes == 1 ? "one number or two" : "one, two or four numbers", key);
    Stretch stretches[] = {no_width, no_width};
    for (int64_t axis = 0; axis < axes; axis++) {
        const int64_t before = sign * amounts.items[2 * axis * amounts.count / sides];
        const int64_t after = sign * amounts.items[(2 * axis + 1) * amounts.count / sides];
        const int64_t size = in->shape.sizes[axis] + before + after;
        if (size < 1)
            return layer_refuse(b, key, "would leave nothing of %s", format_shape(in->shape).text);
        stretches[axis] = (Stretch){in->shape.sizes[axis], size, -before, size};
    }
    return add_resampling(b, in, (ResampleNode){stretches[0], stretches[1]});
}

static Value *build_zero_padding1d(Builder *b, void *spec, ValueList in)
{
    return build_margins(b, spec, in.items[0], 1, false);
}

static Value *build_zero_padding2d(Builder *b, void *spec, ValueList in)
{
    return build_margins(b, spec, in.items[0], 2, false);
}

static Value *build_cropping1d(Builder *b, void *spec, ValueList in)
{
    return build_margins(b, spec, in.items[0], 1, true);
}

static Value *build_cropping2d(Builder *b, void *spec, ValueList in)
{
    return build_margins(b, spec, in.items[0], 2, true);
}

const LayerType zero_padding1d_layer = {
    {"zero_padding1d", "Adds steps of zeros around [steps, channels].", padding_options, sizeof(Margins)},
    build_zero_padding1d,
};

const LayerType zero_padding2d_layer = {
    {"zero_padding2d", "Adds a border of zeros to [height, width, channels].", padding_options,
     sizeof(Margins)},
    build_zero_padding2d,
};

const LayerType cropping1d_layer = {
    {"cropping1d", "Cuts steps off the ends of [steps, channels].", cropping_options, sizeof(Margins)},
    build_cropping1d,
};

const LayerType cropping2d_layer = {
    {"cropping2d", "Cuts a border off [height, width, channels].", cropping_options, sizeof(Margins)},
    build_cropping2d,
};

typedef struct {
    LayerCommon common;
    int64_t times;
} Repeats;

static Value *add_repeats(Builder *b, Value *in, int64_t times)
{
    const int64_t steps = in->shape.sizes[0];
    return add_resampling(b, in, (ResampleNode){{steps, steps * times, 0, steps}, no_width});
}

static const Option repeat_vector_options[] = {
    NAMED_OPTION("n", Repeats, times, INTEGER, "the steps of the output", .required = true, .min = 1,
                 .max = MAX_SIDE),
    LAYER_OPTIONS(Repeats),
    {0},
};

static Value *build_repeat_vector(Builder *b, void *spec, ValueList inputs)
{
    Value *in = inputs.items[0];
    if (in->shape.rank != 1)
        return layer_refuse(b, NULL, "needs [features], but gets %s",
                            describe_shape(in->shape, in->timeline).text);
    return add_repeats(b, add_reshape(b, in, SHAPE(1, in->shape.sizes[0])), ((const Repeats *)spec)->times);
}

const LayerType repeat_vector_layer = {
    {"repeat_vector", "Repeats [features] to make [n, features].", repeat_vector_options, sizeof(Repeats)},
    build_repeat_vector,
};

static const Option up_sampling1d_options[] = {
    NAMED_OPTION("size", Repeats, times, INTEGER, "how many times", .fallback = "2", .min = 1,
                 .max = MAX_SIDE),
    LAYER_OPTIONS(Repeats),
    {0},
};

static Value *build_up_sampling1d(Builder *b, void *spec, ValueList in)
{
    return has_fixed_axes(b, in.items[0], 1) ? add_repeats(b, in.items[0], ((const Repeats *)spec)->times)
                                             : NULL;
}

const LayerType up_sampling1d_layer = {
    {"up_sampling1d", "Repeats each step of [steps, channels].", up_sampling1d_options, sizeof(Repeats)},
    build_up_sampling1d,
};

typedef struct {
    LayerCommon common;
    IntegerList size;
    Interpolation interpolation;
} UpSampling;

static const Option up_sampling2d_options[] = {
    OPTION(UpSampling, size, INTEGERS, "the factor: one, or one for each axis", .fallback = "2", .min = 1,
           .max = MAX_SIDE),
    OPTION(UpSampling, interpolation, WORD, "how new pixels are made", .fallback = "nearest",
           .words = interpolations),
    LAYER_OPTIONS(UpSampling),
    {0},
};

static Value *build_up_sampling2d(Builder *b, void *spec, ValueList inputs)
{
    const UpSampling *layer = spec;
    Value *in = inputs.items[0];
    if (!has_fixed_axes(b, in, 2))
        return NULL;
    if (layer->size.count < 1 || layer->size.count > 2)
        return layer_refuse(b, "size", "takes one number or two for 'size'");
    const int64_t height = in->shape.sizes[0], width = in->shape.sizes[1];
    return add_resampling(b, in,
                          (ResampleNode){{height, height * layer->size.items[0], 0, height},
                                         {width, width * layer->size.items[layer->size.count - 1], 0, width},
                                         layer->interpolation == INTERPOLATION_BILINEAR});
}

const LayerType up_sampling2d_layer = {
    {"up_sampling2d", "Enlarges [height, width, channels] by whole factors.", up_sampling2d_options,
     sizeof(UpSampling)},
    build_up_sampling2d,
};

typedef struct {
    LayerCommon common;
    int64_t height, width;
    Interpolation interpolation;
    bool crop_to_aspect_ratio;
} Resizing;

static const Option resizing_options[] = {
    OPTION(Resizing, height, INTEGER, "of the output", .required = true, .min = 1, .max = MAX_SIDE),
    OPTION(Resizing, width, INTEGER, "of the output; by default its height", .min = 1, .max = MAX_SIDE),
    OPTION(Resizing, interpolation, WORD, "how new pixels are made", .fallback = "bilinear",
           .words = interpolations),
    OPTION(Resizing, crop_to_aspect_ratio, FLAG, "takes the largest middle part that needs no distortion",
           .fallback = "false"),
    LAYER_OPTIONS(Resizing),
    {0},
};

static Stretch from_middle(int64_t in, int64_t out, int64_t wanted)
{
    const int64_t count = max64(1, min64(in, wanted));
    return (Stretch){in, out, (in - count) / 2, count};
}

static Value *build_resizing(Builder *b, void *spec, ValueList inputs)
{
    Resizing *layer = spec;
    Value *in = inputs.items[0];
    if (!has_fixed_axes(b, in, 2))
        return NULL;
    if (layer->width == 0)
        layer->width = layer->height;
    const int64_t height = in->shape.sizes[0], width = in->shape.sizes[1];
    const bool crops = layer->crop_to_aspect_ratio;
    const ResampleNode node = {
        from_middle(height, layer->height, crops ? width * layer->height / layer->width : height),
        from_middle(width, layer->width, crops ? height * layer->width / layer->height : width),
        layer->interpolation == INTERPOLATION_BILINEAR,
    };
    return add_resampling(b, in, node);
}

const LayerType resizing_layer = {
    {"resizing", "Gives [height, width, channels] another height and width.", resizing_options,
     sizeof(Resizing)},
    build_resizing,
};
