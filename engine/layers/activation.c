/* The activation, leaky_relu, dropout and spatial_dropout layers. */
#include "engine/layers/layer.h"
#include "engine/nodes/resample.h"

typedef struct {
    LayerCommon common;
    ActivationKind activation;
} ActivationLayer;

static const Option activation_options[] = {
    OPTION(ActivationLayer, activation, WORD, "the function", .required = true, .words = activation_names),
    LAYER_OPTIONS(ActivationLayer),
    {0},
};

static Value *build_activation(Builder *b, void *spec, ValueList in)
{
    ActivationKind kind = ((const ActivationLayer *)spec)->activation;
    return add_activation(b, in.items[0], (Activation){kind, activation_fused_part(kind).slope});
}

const LayerType activation_layer = {
    {"activation", "Applies an activation function.", activation_options, sizeof(ActivationLayer)},
    build_activation,
};

typedef struct {
    LayerCommon common;
    double negative_slope;
} LeakyRelu;

static const Option leaky_relu_options[] = {
    OPTION(LeakyRelu, negative_slope, NUMBER, "the slope below zero", .fallback = "0.3", .max = 1e6),
    LAYER_OPTIONS(LeakyRelu),
    {0},
};

static Value *build_leaky_relu(Builder *b, void *spec, ValueList in)
{
    float slope = (float)((const LeakyRelu *)spec)->negative_slope;
    return add_activation(b, in.items[0], (Activation){ACTIVATION_LEAKY_RELU, slope});
}

const LayerType leaky_relu_layer = {
    {"leaky_relu", "A ReLU that lets a little through below zero.", leaky_relu_options, sizeof(LeakyRelu)},
    build_leaky_relu,
};

typedef struct {
    LayerCommon common;
    double rate;
} DropoutLayer;

static const Option dropout_options[] = {
    OPTION(DropoutLayer, rate, NUMBER, "the share of values to zero", .required = true, FRACTION),
    LAYER_OPTIONS(DropoutLayer),
    {0},
};

static Value *build_dropout(Builder *b, void *spec, ValueList in)
{
    return add_dropout(b, in.items[0], ((const DropoutLayer *)spec)->rate);
}

const LayerType dropout_layer = {
    {"dropout", "In training, zeroes values at random and scales up the rest.", dropout_options,
     sizeof(DropoutLayer)},
    build_dropout,
    .transparent = true,
    .only_trains = true,
};

static Value *build_spatial_dropout(Builder *b, void *spec, ValueList inputs)
{
    Value *in = inputs.items[0];
    if (in->shape.rank < 2)
        return layer_refuse(b, NULL, "needs steps or pixels before its channels, but gets %s; use dropout",
                            format_shape(in->shape).text);
    const DropoutNode node = {(float)((const DropoutLayer *)spec)->rate, b->streams++};
    return node.rate > 0 ? UNARY(b, channel_dropout_node, node, in, value_like(b, in)) : in;
}

const LayerType spatial_dropout_layer = {
    {"spatial_dropout",
     "In training, zeroes whole channels of an image or a sequence and scales up the rest.", dropout_options,
     sizeof(DropoutLayer)},
    build_spatial_dropout,
    .transparent = true,
    .only_trains = true,
};
