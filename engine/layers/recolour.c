/* The augmentation layers that change the values of pixels, and move none. */
#include "engine/layers/augment.h"
#include "engine/nodes/distort.h"
#include "engine/nodes/scaling.h"

typedef struct {
    LayerCommon common;
    NumberList factor, value_range, scale;
    double fill_value;
} Recolouring;

static const Option range_options[] = {
    OPTION(Recolouring, value_range, NUMBERS,
           "[darkest, brightest]; by default what an image's 0 and 255 have become", .min = -1e30,
           .max = 1e30),
    LAYER_OPTIONS(Recolouring),
    {0},
};

static const Option brightness_options[] = {
    OPTION(Recolouring, factor, NUMBERS,
           "the largest change either way, as a share of value_range; or [least, most]", .required = true,
           .min = -1, .max = 1),
    SHARE_OPTIONS(range_options),
    {0},
};

static const Option contrast_options[] = {
    OPTION(Recolouring, factor, NUMBERS,
           "the largest share by which contrast falls or rises; or [fall, rise]", .required = true, .max = 1),
    SHARE_OPTIONS(range_options),
    {0},
};

static const Option erasing_options[] = {
    OPTION(Recolouring, factor, NUMBERS, "an image's chance is drawn from 0 to this, or from [least, most]",
           .fallback = "1", .max = 1),
    OPTION(Recolouring, scale, NUMBERS,
           "the share of the image to erase, as [least, most]; by default [0.02, 0.33]", .max = 1),
    OPTION(Recolouring, fill_value, NUMBER, "what replaces it; by default noise over value_range",
           .min = -1e30, .max = 1e30),
    SHARE_OPTIONS(range_options),
    {0},
};

/* Keras assumes 0 to 255, which would ruin images that the encoder has scaled. */
static bool read_value_range(Builder *b, const Recolouring *layer, const Value *in, Between *range)
{
    if (layer->value_range.count == 2)
        return read_range(b, "value_range", layer->value_range, range);
    if (layer->value_range.count == 0 && value_byte_range(in, range))
        return true;
    return layer_refuse(b, "value_range", "needs 'value_range: [darkest, brightest]'");
}

static Value *add_recolouring(Builder *b, Value *in, Recolour recolour)
{
    recolour.draw.stream = b->streams++;
    return UNARY(b, recolour_node, recolour, in, value_like(b, in));
}

static Value *build_brightness(Builder *b, void *spec, ValueList in)
{
    const Recolouring *layer = spec;
    Recolour recolour = {.contrast = {1, 1}};
    Between shares;
    if (!check_image(b, in.items[0]) || !read_value_range(b, layer, in.items[0], &recolour.limits) ||
        !read_range(b, "factor", layer->factor, &shares))
        return NULL;
    const float span = recolour.limits.high - recolour.limits.low;
    recolour.brightness = (Between){shares.low * span, shares.high * span};
    return add_recolouring(b, in.items[0], recolour);
}

static Value *build_contrast(Builder *b, void *spec, ValueList in)
{
    const Recolouring *layer = spec;
    const NumberList factor = layer->factor;
    if (factor.count < 1 || factor.count > 2)
        return layer_refuse(b, "factor", "takes one number or two for 'factor'");
    Recolour recolour = {
        .contrast = {(float)(1 - factor.items[0]), (float)(1 + factor.items[factor.count - 1])}};
    if (!check_image(b, in.items[0]) || !read_value_range(b, layer, in.items[0], &recolour.limits))
        return NULL;
    return add_recolouring(b, in.items[0], recolour);
}

static Value *build_erasing(Builder *b, void *spec, ValueList in)
{
    const Recolouring *layer = spec;
    const float fill = (float)layer->fill_value;
    Recolour recolour = {.contrast = {1, 1},
                         .limits = {-INFINITY, INFINITY},
                         .erased_share = {0.02f, 0.33f},
                         .fill = {fill, fill}};
    Between chance;
    if (!check_image(b, in.items[0]) || !read_range(b, "factor", layer->factor, &chance) ||
        (layer->scale.count && !read_range(b, "scale", layer->scale, &recolour.erased_share)) ||
        (isnan(fill) && !read_value_range(b, layer, in.items[0], &recolour.fill)))
        return NULL;
    /* Here one number stands for the range from 0 to it. */
    recolour.erased_share.low = fmaxf(0, recolour.erased_share.low);
    recolour.erase_chance = (fmaxf(0, chance.low) + chance.high) / 2;
    return add_recolouring(b, in.items[0], recolour);
}

const LayerType random_brightness_layer = {
    {"random_brightness", "In training, makes each image lighter or darker.", brightness_options,
     sizeof(Recolouring)},
    build_brightness,
    .only_trains = true,
};

const LayerType random_contrast_layer = {
    {"random_contrast", "In training, stretches each channel of an image about its mean.", contrast_options,
     sizeof(Recolouring)},
    build_contrast,
    .only_trains = true,
};

const LayerType random_erasing_layer = {
    {"random_erasing", "In training, blots out a random rectangle of some images.", erasing_options,
     sizeof(Recolouring)},
    build_erasing,
    .only_trains = true,
};
