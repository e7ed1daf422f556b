/* The augmentation layers, which change images at random in training and pass them through otherwise. */
#include "engine/layers/augment.h"

#include "engine/nodes/distort.h"

typedef enum { FLIP_BOTH, FLIP_HORIZONTAL, FLIP_VERTICAL } FlipMode;

typedef struct {
    LayerCommon common;
    FlipMode mode;
} RandomFlip;

typedef struct {
    LayerCommon common;
    double height_factor, width_factor;
    EdgeKind fill_mode;
} RandomTranslation;

static const char *const flip_modes[] = {"horizontal_and_vertical", "horizontal", "vertical", NULL};
const char *const fill_mode_names[] = {"reflect", "nearest", "wrap", "constant", NULL};

static const Option flip_options[] = {
    OPTION(RandomFlip, mode, WORD, "horizontal swaps left and right", .fallback = "horizontal_and_vertical",
           .words = flip_modes),
    LAYER_OPTIONS(RandomFlip),
    {0},
};

static const Option translation_options[] = {
    OPTION(RandomTranslation, height_factor, NUMBER, "the largest shift up or down, as a share of the height",
           .required = true, .max = 1),
    OPTION(RandomTranslation, width_factor, NUMBER, "the same sideways; by default height_factor", .max = 1),
    FILL_MODE_OPTION(RandomTranslation),
    LAYER_OPTIONS(RandomTranslation),
    {0},
};

bool check_image(Builder *b, const Value *in)
{
    if (in->shape.rank != 3 || in->timeline != NO_TIMELINE)
        return layer_refuse(b, NULL, "needs [height, width, channels], but gets %s",
                            describe_shape(in->shape, in->timeline).text);
    return true;
}

bool read_range(Builder *b, const char *key, NumberList written, Between *range)
{
    if (written.count == 1)
        *range = (Between){(float)-fabs(written.items[0]), (float)fabs(written.items[0])};
    else if (written.count == 2 && written.items[0] <= written.items[1])
        *range = (Between){(float)written.items[0], (float)written.items[1]};
    else
        return layer_refuse(b, key, "takes one number for '%s', or two with the lesser first", key);
    return true;
}

static Value *augmented(Builder *b, Value *in, Augment augment)
{
    if (!check_image(b, in))
        return NULL;
    augment.draw.stream = b->streams++;
    return UNARY(b, augment_node, augment, in, value_like(b, in));
}

static Value *build_flip(Builder *b, void *spec, ValueList in)
{
    FlipMode mode = ((const RandomFlip *)spec)->mode;
    return augmented(b, in.items[0],
                     (Augment){.flip_height = mode != FLIP_HORIZONTAL, .flip_width = mode != FLIP_VERTICAL});
}

static Value *build_translation(Builder *b, void *spec, ValueList in)
{
    RandomTranslation *layer = spec;
    if (isnan(layer->width_factor))
        layer->width_factor = layer->height_factor;
    return augmented(b, in.items[0],
                     (Augment){.shift_height = (float)layer->height_factor,
                               .shift_width = (float)layer->width_factor,
                               .edge = layer->fill_mode});
}

const LayerType random_flip_layer = {
    {"random_flip", "In training, mirrors half of the images.", flip_options, sizeof(RandomFlip)},
    build_flip,
    .only_trains = true,
};

const LayerType random_translation_layer = {
    {"random_translation", "In training, shifts each image by a random amount.", translation_options,
     sizeof(RandomTranslation)},
    build_translation,
    .only_trains = true,
};
