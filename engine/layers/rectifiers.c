/* The activations that have options or weights: relu, elu and prelu. */
#include "engine/layers/layer.h"

typedef struct {
    LayerCommon common;
    double max_value, alpha;
    IntegerList shared_axes;
} Rectifier;

static const Option relu_options[] = {
    OPTION(Rectifier, max_value, NUMBER, "where it levels off; by default nowhere", .min = 1e-6, .max = 1e30),
    LAYER_OPTIONS(Rectifier),
    {0},
};

static Value *build_relu(Builder *b, void *spec, ValueList in)
{
    const double ceiling = ((const Rectifier *)spec)->max_value;
    if (isnan(ceiling))
        return add_activation(b, in.items[0], (Activation){ACTIVATION_RELU});
    Value *sixths =
        add_activation(b, add_scaling(b, in.items[0], 6 / ceiling), (Activation){ACTIVATION_RELU6});
    return add_scaling(b, sixths, ceiling / 6);
}

const LayerType relu_layer = {
    {"relu", "max(x, 0), up to `max_value`.", relu_options, sizeof(Rectifier)},
    build_relu,
};

static const Option elu_options[] = {
    OPTION(Rectifier, alpha, NUMBER, "how far below zero it levels off", .fallback = "1", .max = 1e6),
    LAYER_OPTIONS(Rectifier),
    {0},
};

static Value *build_elu(Builder *b, void *spec, ValueList in)
{
    const float alpha = (float)((const Rectifier *)spec)->alpha;
    Value *out = add_activation(b, in.items[0], (Activation){ACTIVATION_ELU});
    return alpha == 1 ? out : add_activation(b, out, (Activation){ACTIVATION_LEAKY_RELU, alpha});
}

const LayerType elu_layer = {
    {"elu", "x above zero, and alpha * (e^x - 1) below.", elu_options, sizeof(Rectifier)},
    build_elu,
};

static const Option prelu_options[] = {
    OPTION(Rectifier, shared_axes, INTEGERS, "the axes, from 1, along which the slope is the same", .min = 1,
           .max = MAX_RANK),
    LAYER_OPTIONS(Rectifier),
    {0},
};

static Value *build_prelu(Builder *b, void *spec, ValueList inputs)
{
    const IntegerList shared = ((const Rectifier *)spec)->shared_axes;
    Value *in = inputs.items[0];
    Shape slopes = in->shape;
    for (int64_t i = 0; i < shared.count; i++) {
        if (shared.items[i] > slopes.rank)
            return layer_refuse(b, "shared_axes", "needs axes from 1 to %d", slopes.rank);
        slopes.sizes[shared.items[i] - 1] = 1;
    }
    if (in->timeline != NO_TIMELINE && slopes.sizes[0] != 1)
        return layer_refuse(b, "shared_axes",
                            "gets sequences whose length varies, and so needs 'shared_axes: 1'");
    const Activation relu = {ACTIVATION_RELU};
    Value *above = add_activation(b, in, relu), *below = add_activation(b, add_scaling(b, in, -1), relu);
    below = add_learned_factor(b, below, add_parameter(b, "alpha", slopes, INIT_ZEROS));
    return add_combination(b, &add_node, above, add_scaling(b, below, -1));
}

const LayerType prelu_layer = {
    {"prelu", "A ReLU with a learned slope below zero for each value.", prelu_options, sizeof(Rectifier)},
    build_prelu,
};
