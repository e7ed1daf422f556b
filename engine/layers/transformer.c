/* The transformer_encoder and transformer_decoder layers. */
#include "engine/nodes/transformer.h"

#include "engine/layers/attention.h"
#include "engine/layers/masking.h"
#include "engine/nodes/scaling.h"

typedef struct {
    LayerCommon common;
    int64_t num_heads, intermediate_dim, layers;
    double dropout, layer_norm_epsilon;
    ActivationKind activation;
    bool normalize_first, layer_scale;
    Weighted weighted;
    bool causal;         /* an encoder's */
    bool tie_embeddings; /* a decoder's, like the search */
    BeamSearch search;
} Transformer;

static const Option stack_options[] = {
    OPTION(Transformer, num_heads, INTEGER,
           "the heads of attention, each with an equal part of the width, rounded down", .required = true,
           .min = 1, .max = MAX_HEADS),
    OPTION(Transformer, intermediate_dim, INTEGER, "width inside the feed-forward part", .required = true,
           .min = 1, .max = MAX_SIDE),
    OPTION(Transformer, layers, INTEGER, "how many to stack", .fallback = "1", .min = 1, .max = 64),
    OPTION(Transformer, dropout, NUMBER, "on the attention weights, and on what each part adds",
           .fallback = "0", FRACTION),
    OPTION(Transformer, activation, WORD, "inside the feed-forward part", .fallback = "relu",
           .words = activation_names),
    OPTION(Transformer, normalize_first, FLAG,
           "normalises each part's input, and the stack's output, instead of each sum", .fallback = "false"),
    OPTION(Transformer, layer_norm_epsilon, NUMBER, "added to the variance", .fallback = "1e-5", POSITIVE),
    INCLUDE_OPTIONS(Transformer, weighted, weighted_options),
    {0},
};

static const Option encoder_options[] = {
    SHARE_OPTIONS(stack_options),
    OPTION(Transformer, causal, FLAG, "a step attends to no later one", .fallback = "false"),
    OPTION(Transformer, layer_scale, FLAG,
           "multiplies what each part adds by a learned factor for each feature", .fallback = "false",
           .omit_when_default = true),
    LAYER_OPTIONS(Transformer),
    {0},
};

static const Option decoder_options[] = {
    SHARE_OPTIONS(stack_options),
    OPTION(Transformer, tie_embeddings, FLAG, "scores tokens with the table that embeds them",
           .fallback = "false"),
    INCLUDE_OPTIONS(Transformer, search, search_options),
    LAYER_OPTIONS(Transformer),
    {0},
};

static Heads heads_of(const Transformer *t, const Value *in, bool causal)
{
    const int64_t units = shape_last(in->shape) / t->num_heads;
    return (Heads){t->num_heads, units, units, t->dropout, causal, t->weighted};
}

static bool check_options(Builder *b, const Transformer *t, const Value *in)
{
    const int64_t width = shape_last(in->shape), units = width / t->num_heads;
    if (t->activation == ACTIVATION_SOFTMAX)
        return layer_refuse(b, "activation", "cannot use softmax inside; end with a dense layer that has it");
    if (units == 0)
        return layer_refuse(b, "num_heads",
                            "has %" PRId64 " heads, but its input is only %" PRId64
                            " wide; widen it first with a dense layer",
                            t->num_heads, width);
    if (units > MAX_HEAD_UNITS)
        return layer_refuse(b, "num_heads",
                            "would have heads of %" PRId64 " units, past the limit of %d; use more heads",
                            units, MAX_HEAD_UNITS);
    return true;
}

static Value *add_layer_norm(Builder *b, const Transformer *t, Value *in)
{
    const Shape width = SHAPE(shape_last(in->shape));
    NormNode node = {.epsilon = (float)t->layer_norm_epsilon};
    scope_push(b, "norm");
    node.gamma = add_parameter(b, "gamma", width, INIT_ONES);
    node.beta = add_parameter(b, "beta", width, INIT_ZEROS);
    scope_pop(b);
    return WEIGHTED_UNARY(b, layer_norm_node, node, in, value_like(b, in), node.gamma, node.beta);
}

/* A part of a layer reads what begin_part returns, and end_part adds its result to the stream. */
static Value *begin_part(Builder *b, const Transformer *t, const char *scope, Value *stream)
{
    scope_push(b, scope);
    return t->normalize_first ? add_layer_norm(b, t, stream) : stream;
}

static Value *end_part(Builder *b, const Transformer *t, Value *stream, Value *result)
{
    if (t->layer_scale) {
        const NormNode scale = {add_parameter(b, "scale", SHAPE(shape_last(result->shape)), INIT_ONES),
                                .frozen = true};
        result = WEIGHTED_UNARY(b, channel_affine_node, scale, result, value_like(b, result), scale.gamma);
    }
    Value *sum = add_combination(b, &add_node, stream, add_dropout(b, result, t->dropout));
    Value *out = t->normalize_first ? sum : add_layer_norm(b, t, sum);
    scope_pop(b);
    return out;
}

static Value *add_self_attention(Builder *b, const Transformer *t, Value *stream, bool causal)
{
    const Heads heads = heads_of(t, stream, causal);
    Value *x = begin_part(b, t, "self_attention", stream);
    return end_part(b, t, stream, add_attention_to(b, &heads, x, add_memory(b, &heads, x, x)));
}

static Value *add_cross_attention(Builder *b, const Transformer *t, Value *stream, Memory source)
{
    const Heads heads = heads_of(t, stream, false);
    Value *x = begin_part(b, t, "cross_attention", stream);
    return end_part(b, t, stream, add_attention_to(b, &heads, x, source));
}

static Value *add_feed_forward(Builder *b, const Transformer *t, Value *stream)
{
    Value *x = begin_part(b, t, "feed_forward", stream);
    x = add_scoped_dense(b, "intermediate", x, t->intermediate_dim, &t->weighted, t->activation);
    x = add_scoped_dense(b, "output", x, shape_last(stream->shape), &t->weighted, ACTIVATION_LINEAR);
    return end_part(b, t, stream, x);
}

static const char *level_scope(Builder *b, int64_t level)
{
    return region_format(b->region, "layer_%" PRId64, level + 1);
}

/* A decoder's stack also attends to `sources`, one for each level. */
static Value *add_stack(Builder *b, const Transformer *t, Value *x, const Memory *sources)
{
    for (int64_t level = 0; level < t->layers; level++) {
        scope_push(b, level_scope(b, level));
        x = add_self_attention(b, t, x, t->causal || sources);
        if (sources)
            x = add_cross_attention(b, t, x, sources[level]);
        x = add_feed_forward(b, t, x);
        scope_pop(b);
    }
    return t->normalize_first ? add_layer_norm(b, t, x) : x;
}

/* [steps, features] -> the same */
static Value *build_encoder(Builder *b, void *spec, ValueList inputs)
{
    Value *in = inputs.items[0];
    if (!check_sequence(b, in) || !check_options(b, spec, in))
        return NULL;
    Value *mask = b->masks.items[0], *kept = add_packing(b, add_sifting(b, in, mask));
    return add_unsifting(b, add_unpacking(b, add_stack(b, spec, kept, NULL)), mask, false);
}

const LayerType transformer_encoder_layer = {
    {"transformer_encoder", "A stack of self-attention and feed-forward layers, as wide as its input.",
     encoder_options, sizeof(Transformer)},
    build_encoder,
    .inner_activation = true,
};

/* These stand outside the decoder's body, so that a search computes them once. */
static const Memory *add_source_memories(Builder *b, const Transformer *t, Value *source)
{
    const Heads heads = heads_of(t, source, false);
    Memory *memories = NEW_ARRAY(b->region, Memory, t->layers);
    for (int64_t level = 0; level < t->layers; level++) {
        scope_push(b, level_scope(b, level));
        scope_push(b, "cross_attention");
        memories[level] = add_memory(b, &heads, source, source);
        scope_pop(b);
        scope_pop(b);
    }
    return memories;
}

static Body add_body(Builder *b, const Transformer *t, const Value *tokens, const Parameter *table,
                     const Memory *sources)
{
    Body body = {.frame = value_like(b, tokens), .timeline = tokens->timeline};
    body.frame->type = TYPE_I32;
    NodeList *outer = b->nodes;
    b->nodes = &body.nodes;
    Value *x = add_positions(b, add_embedding(b, body.frame, table, true), NULL);
    body.result = add_stack(b, t, add_dropout(b, add_packing(b, x), t->dropout), sources);
    b->nodes = outer;
    return body;
}

static void add_logits_weights(Builder *b, const Transformer *t, const Parameter *table,
                               TransformerDecoderNode *node)
{
    const int64_t vocabulary = table->shape.sizes[0];
    scope_push(b, "output");
    node->kernel = node->tied ? table
                              : add_kernel(b, "kernel", SHAPE(shape_last(table->shape), vocabulary),
                                           t->weighted.kernel_initializer, t->weighted.l2);
    node->bias = t->weighted.use_bias ? add_parameter(b, "bias", SHAPE(vocabulary), INIT_ZEROS) : NULL;
    scope_pop(b);
}

/* [steps, features], or [features] as one step -> logits [target steps, vocabulary] */
static Value *build_decoder(Builder *b, void *spec, ValueList inputs)
{
    const Transformer *t = spec;
    Value *source = inputs.items[0], *tokens = decoder_target(b);
    if (source->shape.rank == 1)
        source = add_reshape(b, source, SHAPE(1, source->shape.sizes[0]));
    if (!tokens || !check_sequence(b, source) || !check_options(b, t, source))
        return NULL;
    const Shape table_shape = SHAPE(b->target->classes.count, shape_last(source->shape));
    const Parameter *table = add_parameter(b, "embeddings", table_shape, INIT_SCALED_ROWS);
    const Memory *sources = add_source_memories(b, t, add_packing(b, source));
    TransformerDecoderNode decoder = {add_body(b, t, tokens, table, sources), .tied = t->tie_embeddings,
                                      .search = t->search};
    add_logits_weights(b, t, table, &decoder);

    Node *node = append_node(b, &transformer_decoder_node, &decoder, sizeof decoder);
    add_input(b, node, tokens);
    for (int64_t level = 0; level < t->layers; level++) {
        add_input(b, node, sources[level].keys);
        add_input(b, node, sources[level].values);
    }
    add_weights(b, node, WEIGHTS(decoder.kernel, decoder.bias));
    b->graph->decoder = node;
    Value *logits = add_output(b, node, value_with_width(b, decoder.body.result, table_shape.sizes[0]));
    logits->needs_gradient |= decoder.body.result->needs_gradient;
    return logits;
}

const LayerType transformer_decoder_layer = {
    {"transformer_decoder", "Writes a text target token by token, with a transformer as wide as its input.",
     decoder_options, sizeof(Transformer)},
    build_decoder,
    .inner_activation = true,
};
