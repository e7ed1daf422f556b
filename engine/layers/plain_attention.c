/* The attention and additive_attention layers, which have no projections. */
#include "engine/layers/attention.h"
#include "engine/layers/masking.h"
#include "engine/nodes/transformer.h"

typedef struct {
    LayerCommon common;
    bool use_scale, causal;
    double dropout;
} PlainAttention;

static const Option dot_options[] = {
    OPTION(PlainAttention, use_scale, FLAG, "multiplies the scores by a learned number", .fallback = "false"),
    OPTION(PlainAttention, dropout, NUMBER, "on the attention weights", .fallback = "0", FRACTION),
    OPTION(PlainAttention, causal, FLAG, "a step attends to no later one", .fallback = "false"),
    LAYER_OPTIONS(PlainAttention),
    {0},
};

static const Option additive_options[] = {
    OPTION(PlainAttention, use_scale, FLAG, "weighs each feature's share of a score by a learned number",
           .fallback = "true"),
    LAYER_OPTIONS(PlainAttention),
    {0},
};

/* As in Keras, the mask of a third input has no effect. */
static bool read_inputs(Builder *b, const PlainAttention *layer, ValueList inputs, Attending *in)
{
    if (inputs.count > 2)
        b->masks.items[2] = NULL;
    TRY(read_attending(b, inputs, layer->causal, in));
    const int64_t query = shape_last(in->queries->shape), key = shape_last(in->keys->shape);
    return query == key ||
           layer_refuse(b, "from",
                        "needs queries and keys of one width, but they have %" PRId64 " and %" PRId64, query,
                        key);
}

static Value *attend(Builder *b, Node *node, Attending in)
{
    add_input(b, node, in.queries);
    add_input(b, node, in.keys);
    add_input(b, node, in.values);
    Value *out = add_output(b, node, value_with_width(b, in.queries, shape_last(in.values->shape)));
    return add_unsifting(b, out, b->masks.items[0], false);
}

static Value *build_dot(Builder *b, void *spec, ValueList inputs)
{
    const PlainAttention *layer = spec;
    Attending in;
    if (!read_inputs(b, layer, inputs, &in))
        return NULL;
    const int64_t width = shape_last(in.keys->shape);
    if (max64(width, shape_last(in.values->shape)) > MAX_HEAD_UNITS)
        return layer_refuse(b, "from", "takes at most %d features a step", MAX_HEAD_UNITS);
    in.queries = add_scaling(b, in.queries, sqrt((double)width)); /* which the node divides by */
    if (layer->use_scale)
        in.queries = add_learned_factor(b, in.queries, add_parameter(b, "scale", SHAPE(1), INIT_ONES));
    const AttentionNode node = {1, layer->causal, (float)layer->dropout, b->streams++};
    return attend(b, append_node(b, &attention_node, &node, sizeof node), in);
}

static Value *build_additive(Builder *b, void *spec, ValueList inputs)
{
    const PlainAttention *layer = spec;
    Attending in;
    if (!read_inputs(b, layer, inputs, &in))
        return NULL;
    const Shape features = SHAPE(shape_last(in.keys->shape));
    const AdditiveAttentionNode scores = {
        layer->use_scale ? add_parameter(b, "scale", features, INIT_GLOROT_UNIFORM) : NULL};
    Node *node = append_node(b, &additive_attention_node, &scores, sizeof scores);
    add_weights(b, node, WEIGHTS(scores.vector));
    return attend(b, node, in);
}

const LayerType attention_layer = {
    {"attention",
     "Luong's attention, by the scores query . key, of `from: [query, value]` or `[query, value, key]`.",
     dot_options, sizeof(PlainAttention)},
    build_dot,
    .takes_any_count = true,
};

const LayerType additive_attention_layer = {
    {"additive_attention",
     "Bahdanau's attention, by the scores sum(scale * tanh(query + key)), of the same inputs.",
     additive_options, sizeof(PlainAttention)},
    build_additive,
    .takes_any_count = true,
};
