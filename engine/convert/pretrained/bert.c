/* BERT, of which MiniLM is a small one, and DistilBERT. */
#include <stdlib.h>

#include "engine/convert/pretrained/family.h"

typedef struct {
    TransformerConfig stack;
    int64_t tokens, positions;
} Bert;

static const Option vocabulary_options[] = {
    NAMED_OPTION("vocab_size", Bert, tokens, INTEGER, "", .fallback = "30522", WIDTH),
    NAMED_OPTION("max_position_embeddings", Bert, positions, INTEGER, "", .fallback = "512", WIDTH),
    {0},
};

/* All tokens are of the first segment, whose vector can therefore be part of each position's. */
static bool read_positions_and_segment(Loading *loading, const TensorUse *use, const Parameter *parameter,
                                       float *out, Error *error)
{
    const int64_t width = shape_last(parameter->shape);
    const StoredTensor *positions = loading_find(loading, use->tensor, parameter->shape, error);
    TRY(positions);
    const StoredTensor *segments =
        loading_find(loading, "embeddings.token_type_embeddings.weight", SHAPE(AUTO, width), error);
    if (!segments || !out)
        return segments != NULL;
    TRY(safetensors_read(positions, out, error));
    float *segment = loading_read(segments, error);
    TRY(segment);
    for (int64_t at = 0; at < shape_count(parameter->shape); at++)
        out[at] += segment[at % width];
    free(segment);
    return true;
}

static bool add_network(Backbone *b, const Bert *bert, const TransformerNames *names, bool has_segments,
                        Error *error)
{
    network_add(b, "tokens", "embedding", NULL, "units: %" PRId64 ", vocabulary_size: %" PRId64,
                bert->stack.width, bert->tokens);
    network_take(b, "embeddings", "embeddings.word_embeddings.weight");
    network_add(b, "positions", "position_embedding", NULL, "max_length: %" PRId64, bert->positions);
    network_take(b, "embeddings", "embeddings.position_embeddings.weight")->read =
        has_segments ? read_positions_and_segment : NULL;
    network_add(b, "norm", "layer_norm", NULL, "epsilon: %s", format_double(bert->stack.epsilon).text);
    network_take_module(b, "", "embeddings.LayerNorm", true);
    TRY(network_add_transformer(b, &bert->stack, names, error));
    return encoder_from_tokenizer(b, bert->positions, error);
}

bool bert_describe(Backbone *b, Error *error)
{
    static const Option options[] = {
        SHARE_OPTIONS(vocabulary_options),
        INCLUDE_OPTIONS(Bert, stack, transformer_config_options),
        {0},
    };
    static const TransformerNames names = {
        "encoder.layer",
        .query = "attention.self.query",
        .key = "attention.self.key",
        .value = "attention.self.value",
        .attention_output = "attention.output.dense",
        .attention_norm = "attention.output.LayerNorm",
        .intermediate = "intermediate.dense",
        .output = "output.dense",
        .feed_forward_norm = "output.LayerNorm",
    };
    Bert bert = {0};
    b->prefix = "bert.";
    TRY(backbone_require(b, "position_embedding_type", "absolute", error));
    TRY(backbone_require(b, "is_decoder", "false", error));
    TRY(backbone_read_options(b, options, b->config, &bert, error));
    if (!tree_get(b->config, "hidden_dropout_prob"))
        bert.stack.dropout = 0.1;
    return add_network(b, &bert, &names, true, error);
}

bool distilbert_describe(Backbone *b, Error *error)
{
    static const Option options[] = {
        SHARE_OPTIONS(vocabulary_options),
        NAMED_OPTION("dim", Bert, stack.width, INTEGER, "", .fallback = "768", WIDTH),
        NAMED_OPTION("hidden_dim", Bert, stack.inner_width, INTEGER, "", .fallback = "3072", WIDTH),
        NAMED_OPTION("n_layers", Bert, stack.layers, INTEGER, "", .fallback = "6", LEVELS),
        NAMED_OPTION("n_heads", Bert, stack.heads, INTEGER, "", .fallback = "12", WIDTH),
        NAMED_OPTION("activation", Bert, stack.activation, WORD, "", .fallback = "gelu",
                     .words = transformer_activations),
        NAMED_OPTION("dropout", Bert, stack.dropout, NUMBER, "", .fallback = "0.1", FRACTION),
        {0},
    };
    static const TransformerNames names = {
        "transformer.layer",
        .query = "attention.q_lin",
        .key = "attention.k_lin",
        .value = "attention.v_lin",
        .attention_output = "attention.out_lin",
        .attention_norm = "sa_layer_norm",
        .intermediate = "ffn.lin1",
        .output = "ffn.lin2",
        .feed_forward_norm = "output_layer_norm",
    };
    Bert bert = {.stack.epsilon = 1e-12};
    b->prefix = "distilbert.";
    TRY(backbone_read_options(b, options, b->config, &bert, error));
    return add_network(b, &bert, &names, false, error);
}
