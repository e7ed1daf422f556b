/* The layers that put an input on another scale: rescaling and normalization. */
#include "engine/nodes/scaling.h"

#include "engine/layers/layer.h"

static const double least_deviation = 1e-7; /* as in Keras */

static bool suits_channels(Builder *b, const char *key, NumberList list, const Value *in)
{
    if (list.count == 1 || list.count == shape_last(in->shape))
        return true;
    return layer_refuse(b, key, "needs one number for '%s', or one for each of its %" PRId64 " channels", key,
                        shape_last(in->shape));
}

static Value *add_rescaling(Builder *b, Value *in, NumberList scale, NumberList shift)
{
    assert(scale.items && shift.items);
    const int64_t count = max64(scale.count, shift.count);
    float *scales = NEW_ARRAY(b->region, float, count), *shifts = NEW_ARRAY(b->region, float, count);
    for (int64_t i = 0; i < count; i++) {
        scales[i] = (float)scale.items[scale.count > 1 ? i : 0];
        shifts[i] = (float)shift.items[shift.count > 1 ? i : 0];
    }
    const RescaleNode node = {count, scales, shifts};
    return UNARY(b, rescale_node, node, in, value_like(b, in));
}

#define ONE_NUMBER(value) ((NumberList){(double[]){value}, 1})

Value *add_scaling(Builder *b, Value *in, double factor)
{
    return factor == 1 ? in : add_rescaling(b, in, ONE_NUMBER(factor), ONE_NUMBER(0));
}

typedef struct {
    LayerCommon common;
    NumberList scale, offset;
} Rescaling;

static const Option rescaling_options[] = {
    OPTION(Rescaling, scale, NUMBERS, "the factor: one, or one for each channel", .required = true,
           .min = -1e30, .max = 1e30),
    OPTION(Rescaling, offset, NUMBERS, "added after that; likewise", .fallback = "0", .min = -1e30,
           .max = 1e30),
    LAYER_OPTIONS(Rescaling),
    {0},
};

static Value *build_rescaling(Builder *b, void *spec, ValueList inputs)
{
    const Rescaling *layer = spec;
    Value *in = inputs.items[0];
    if (!suits_channels(b, "scale", layer->scale, in) || !suits_channels(b, "offset", layer->offset, in))
        return NULL;
    return add_rescaling(b, in, layer->scale, layer->offset);
}

const LayerType rescaling_layer = {
    {"rescaling", "x * scale + offset, with constants.", rescaling_options, sizeof(Rescaling)},
    build_rescaling,
};

typedef struct {
    LayerCommon common;
    NumberList mean, variance;
} Normalization;

static const Option normalization_options[] = {
    OPTION(Normalization, mean, NUMBERS, "one, or one for each channel; by default from the training rows",
           .min = -1e30, .max = 1e30),
    OPTION(Normalization, variance, NUMBERS, "likewise; give both or neither", .max = 1e30),
    LAYER_OPTIONS(Normalization),
    {0},
};

/* The mean goes first, by itself, or rounding would swamp a channel that hardly varies. */
static Value *add_given_normalization(Builder *b, const Normalization *layer, Value *in)
{
    if (!suits_channels(b, "mean", layer->mean, in) || !suits_channels(b, "variance", layer->variance, in))
        return NULL;
    NumberList shift = {0}, scale = {0};
    for (int64_t i = 0; i < layer->mean.count; i++)
        APPEND(b->region, shift, -layer->mean.items[i]);
    for (int64_t i = 0; i < layer->variance.count; i++)
        APPEND(b->region, scale, 1 / fmax(sqrt(layer->variance.items[i]), least_deviation));
    return add_rescaling(b, add_rescaling(b, in, ONE_NUMBER(1), shift), scale, ONE_NUMBER(0));
}

static Value *build_normalization(Builder *b, void *spec, ValueList inputs)
{
    const Normalization *layer = spec;
    Value *in = inputs.items[0];
    if (layer->mean.count || layer->variance.count)
        return add_given_normalization(b, layer, in);
    if (b->framed || !value_follows_field(in))
        return layer_refuse(b, NULL,
                            "can measure only an input of fixed shape, perhaps rescaled, resized or "
                            "augmented; give its 'mean' and 'variance', or use batch_norm");
    NormNode node = {.epsilon = (float)(least_deviation * least_deviation), .frozen = true};
    node.moving_mean = add_statistic(b, "mean", SHAPE(shape_last(in->shape)), INIT_ZEROS);
    node.moving_variance = add_statistic(b, "variance", SHAPE(shape_last(in->shape)), INIT_ONES);
    return WEIGHTED_UNARY(b, standardize_node, node, in, value_like(b, in), node.moving_mean,
                          node.moving_variance);
}

const LayerType normalization_layer = {
    {"normalization", "Standardises each channel by a fixed mean and variance.", normalization_options,
     sizeof(Normalization)},
    build_normalization,
};
