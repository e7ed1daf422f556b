/* The augmentation layers that turn, zoom and crop images. */
#include "engine/layers/augment.h"
#include "engine/nodes/distort.h"
#include "engine/nodes/resample.h"

static const Warp unmoved = {.zoom_height = {1, 1}, .zoom_width = {1, 1}};

static Value *add_warp(Builder *b, Value *in, Warp warp, EdgeKind edge)
{
    warp.edge = edge;
    warp.draw.stream = b->streams++;
    return UNARY(b, warp_node, warp, in, value_like(b, in));
}

typedef struct {
    LayerCommon common;
    NumberList factor;
    EdgeKind fill_mode;
} RandomRotation;

static const Option rotation_options[] = {
    OPTION(RandomRotation, factor, NUMBERS,
           "the largest turn either way, as a share of a full circle; or [least, most], anticlockwise",
           .required = true, .min = -1, .max = 1),
    FILL_MODE_OPTION(RandomRotation),
    LAYER_OPTIONS(RandomRotation),
    {0},
};

static Value *build_rotation(Builder *b, void *spec, ValueList in)
{
    const RandomRotation *layer = spec;
    Between turns;
    if (!check_image(b, in.items[0]) || !read_range(b, "factor", layer->factor, &turns))
        return NULL;
    Warp warp = unmoved;
    warp.angle = (Between){(float)(2 * M_PI * turns.low), (float)(2 * M_PI * turns.high)};
    return add_warp(b, in.items[0], warp, layer->fill_mode);
}

const LayerType random_rotation_layer = {
    {"random_rotation", "In training, turns each image by a random angle.", rotation_options,
     sizeof(RandomRotation)},
    build_rotation,
    .only_trains = true,
};

typedef struct {
    LayerCommon common;
    NumberList height_factor, width_factor;
    EdgeKind fill_mode;
} RandomZoom;

static const Option zoom_options[] = {
    OPTION(
        RandomZoom, height_factor, NUMBERS,
        "the largest change either way, as a share of the height; or [least, most], where above 0 zooms out",
        .required = true, .min = -1, .max = 1),
    OPTION(RandomZoom, width_factor, NUMBERS, "the same sideways; by default the image keeps its aspect",
           .min = -1, .max = 1),
    FILL_MODE_OPTION(RandomZoom),
    LAYER_OPTIONS(RandomZoom),
    {0},
};

static Value *build_zoom(Builder *b, void *spec, ValueList in)
{
    const RandomZoom *layer = spec;
    const bool keeps_aspect = layer->width_factor.count == 0;
    Between height, width;
    if (!check_image(b, in.items[0]) || !read_range(b, "height_factor", layer->height_factor, &height) ||
        !read_range(b, "width_factor", keeps_aspect ? layer->height_factor : layer->width_factor, &width))
        return NULL;
    const Warp warp = {.zoom_height = {1 + height.low, 1 + height.high},
                       .zoom_width = {1 + width.low, 1 + width.high},
                       .keeps_aspect = keeps_aspect};
    return add_warp(b, in.items[0], warp, layer->fill_mode);
}

const LayerType random_zoom_layer = {
    {"random_zoom", "In training, zooms each image in or out at random.", zoom_options, sizeof(RandomZoom)},
    build_zoom,
    .only_trains = true,
};

typedef struct {
    LayerCommon common;
    int64_t height, width;
} RandomCrop;

static const Option crop_options[] = {
    OPTION(RandomCrop, height, INTEGER, "of the output", .required = true, .min = 1, .max = MAX_SIDE),
    OPTION(RandomCrop, width, INTEGER, "of the output; by default its height", .min = 1, .max = MAX_SIDE),
    LAYER_OPTIONS(RandomCrop),
    {0},
};

/* A random shift, and then the middle of the image, which is all that remains outside training. */
static Value *build_crop(Builder *b, void *spec, ValueList inputs)
{
    RandomCrop *layer = spec;
    Value *in = inputs.items[0];
    if (!check_image(b, in))
        return NULL;
    if (layer->width == 0)
        layer->width = layer->height;
    Warp warp = unmoved;
    warp.spare_height = in->shape.sizes[0] - layer->height;
    warp.spare_width = in->shape.sizes[1] - layer->width;
    if (warp.spare_height < 0 || warp.spare_width < 0)
        return layer_refuse(b, "height", "is larger than its input, %s; put zero_padding2d or resizing first",
                            format_shape(in->shape).text);
    const ResampleNode middle = {{in->shape.sizes[0], layer->height, warp.spare_height / 2, layer->height},
                                 {in->shape.sizes[1], layer->width, warp.spare_width / 2, layer->width}};
    Value *shifted = add_warp(b, in, warp, EDGE_CONSTANT);
    return UNARY(b, resample_node, middle, shifted,
                 new_value(b, SHAPE(layer->height, layer->width, shape_last(in->shape)), NO_TIMELINE));
}

const LayerType random_crop_layer = {
    {"random_crop", "Takes a random part of each image in training, and otherwise the middle.", crop_options,
     sizeof(RandomCrop)},
    build_crop,
};
