/* The normalisation layers. */
#include "engine/layers/layer.h"
#include "engine/nodes/scaling.h"

typedef struct {
    LayerCommon common;
    int64_t groups;
    double momentum, epsilon;
    bool center, scale;
} Normalisation;

static const Option layer_norm_options[] = {
    OPTION(Normalisation, epsilon, NUMBER, "added to the variance", .fallback = "0.001", POSITIVE),
    OPTION(Normalisation, center, FLAG, "adds a learned offset, beta", .fallback = "true"),
    OPTION(Normalisation, scale, FLAG, "multiplies by a learned factor, gamma", .fallback = "true"),
    LAYER_OPTIONS(Normalisation),
    {0},
};

static const Option batch_norm_options[] = {
    OPTION(Normalisation, momentum, NUMBER, "the share of the moving statistics that a step keeps",
           .fallback = "0.99", .max = 1),
    SHARE_OPTIONS(layer_norm_options),
    {0},
};

static NormNode norm_with_weights(Builder *b, const Normalisation *norm, Shape channels)
{
    NormNode node = {.epsilon = (float)norm->epsilon};
    node.gamma = norm->scale ? add_parameter(b, "gamma", channels, INIT_ONES) : NULL;
    node.beta = norm->center ? add_parameter(b, "beta", channels, INIT_ZEROS) : NULL;
    return node;
}

static Value *add_norm(Builder *b, const NodeType *type, const NormNode *node, Value *in)
{
    return add_unary(b, type, node, sizeof *node, in, value_like(b, in),
                     WEIGHTS(node->gamma, node->beta, node->moving_mean, node->moving_variance));
}

static Parameter *add_moving_statistic(Builder *b, const char *name, Shape shape, Initializer initializer)
{
    Parameter *statistic = add_statistic(b, name, shape, initializer);
    statistic->moving = b->trainable;
    return statistic;
}

static Value *build_batch_norm(Builder *b, void *spec, ValueList in)
{
    const Normalisation *norm = spec;
    const Shape channels = SHAPE(shape_last(in.items[0]->shape));
    NormNode node = norm_with_weights(b, norm, channels);
    node.moving_mean = add_moving_statistic(b, "moving_mean", channels, INIT_ZEROS);
    node.moving_variance = add_moving_statistic(b, "moving_variance", channels, INIT_ONES);
    node.momentum = (float)norm->momentum;
    node.frozen = !b->trainable;
    Value *out = add_norm(b, &batch_norm_node, &node, in.items[0]);
    if (b->masks.items[0] && !node.frozen && out->shape.rank == 2)
        add_input(b, b->nodes->items[b->nodes->count - 1], b->masks.items[0]);
    return out;
}

const LayerType batch_norm_layer = {
    {"batch_norm", "Standardises each channel over the batch; outside training, by moving statistics.",
     batch_norm_options, sizeof(Normalisation)},
    build_batch_norm,
};

static Value *build_layer_norm(Builder *b, void *spec, ValueList in)
{
    NormNode node = norm_with_weights(b, spec, SHAPE(shape_last(in.items[0]->shape)));
    return add_norm(b, &layer_norm_node, &node, in.items[0]);
}

const LayerType layer_norm_layer = {
    {"layer_norm", "Standardises along the last axis.", layer_norm_options, sizeof(Normalisation)},
    build_layer_norm,
};

static const Option group_norm_options[] = {
    OPTION(Normalisation, groups, INTEGER, "how many groups of channels; -1 is one for each",
           .fallback = "32", .min = -1, .max = MAX_SIDE),
    SHARE_OPTIONS(layer_norm_options),
    {0},
};

/* Each group becomes a row, for a layer norm without weights. */
static Value *build_group_norm(Builder *b, void *spec, ValueList inputs)
{
    const Normalisation *norm = spec;
    Value *in = inputs.items[0];
    const int64_t channels = shape_last(in->shape), places = shape_count(in->shape) / channels;
    const int64_t groups = norm->groups == -1 ? channels : norm->groups;
    if (in->timeline != NO_TIMELINE)
        return layer_refuse(b, NULL,
                            "cannot take sequences of different lengths; use layer_norm or batch_norm");
    if (groups == 0 || channels % groups)
        return layer_refuse(b, "groups", "has %" PRId64 " groups, which must divide its %" PRId64 " channels",
                            groups, channels);
    const int64_t members = channels / groups;
    if (places * members == 1)
        return layer_refuse(b, "groups",
                            "has one value in each group, and so would erase its input; use fewer groups");
    const PermuteNode swap = {{1, 0, 2}};
    Value *out = add_permutation(b, add_reshape(b, in, SHAPE(places, groups, members)), swap);
    out = add_reshape(b, out, SHAPE(groups, places * members));
    out = add_norm(b, &layer_norm_node, &(NormNode){.epsilon = (float)norm->epsilon}, out);
    out = add_permutation(b, add_reshape(b, out, SHAPE(groups, places, members)), swap);
    out = add_reshape(b, out, in->shape);
    NormNode affine = norm_with_weights(b, norm, SHAPE(channels));
    affine.epsilon = 0;
    affine.frozen = true;
    return affine.gamma || affine.beta ? add_norm(b, &channel_affine_node, &affine, out) : out;
}

const LayerType group_norm_layer = {
    {"group_norm", "Standardises each group of channels over all of an example.", group_norm_options,
     sizeof(Normalisation)},
    build_group_norm,
};

typedef struct {
    LayerCommon common;
    int64_t radius;
    double alpha, beta, bias;
} LocalResponse;

static const Option local_response_options[] = {
    OPTION(LocalResponse, radius, INTEGER, "the channels summed on each side", .fallback = "2",
           .max = MAX_SIDE),
    OPTION(LocalResponse, alpha, NUMBER, "multiplies the sum of squares", .fallback = "2e-5"),
    OPTION(LocalResponse, beta, NUMBER, "the exponent", .fallback = "0.75"),
    OPTION(LocalResponse, bias, NUMBER, "added to the scaled sum", .fallback = "1", POSITIVE),
    LAYER_OPTIONS(LocalResponse),
    {0},
};

static Value *build_local_response(Builder *b, void *spec, ValueList in)
{
    const LocalResponse *layer = spec;
    ResponseNorm norm = {.radius = layer->radius,
                         .alpha = (float)layer->alpha,
                         .beta = (float)layer->beta,
                         .bias = (float)layer->bias};
    return UNARY(b, response_norm_node, norm, in.items[0], value_like(b, in.items[0]));
}

const LayerType local_response_norm_layer = {
    {"local_response_norm", "x / (bias + alpha * sum of squares over nearby channels)^beta, as in AlexNet.",
     local_response_options, sizeof(LocalResponse)},
    build_local_response,
};
