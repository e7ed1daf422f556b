/* The nodes that transformers are made of, besides products and norms. */
#pragma once

#include "engine/graph/graph.h"

/* ([steps, features]) -> the same as a packed value, and back; no spec */
extern const NodeType pack_node, unpack_node;

/* ([steps, features]) -> with a vector added for each step's position */
typedef struct {
    const Parameter *table; /* [positions, features], whose last row serves all later steps; NULL for sines */
} PositionNode;
extern const NodeType position_node;

/* (queries, keys, values) -> [query steps, heads * value units]; see MultiHead */
typedef struct {
    int64_t heads;
    bool causal;
    float dropout;
    uint32_t stream;
} AttentionNode;
extern const NodeType attention_node;

/* The same, with the scores vector . tanh(query + key); see Attention */
typedef struct {
    const Parameter *vector; /* NULL for ones */
} AdditiveAttentionNode;
extern const NodeType additive_attention_node;
enum { ATTENTION_QUERIES, ATTENTION_KEYS, ATTENTION_VALUES };

/*
 * (target tokens, what the body reads of the source...) -> packed logits [target steps, vocabulary]. The body
 * takes the token before each step to the features of that step. It may mix steps only by causal attention,
 * so that a search can run the same nodes on one step at a time.
 */
typedef struct {
    Body body;
    const Parameter *kernel, *bias; /* of the logits */
    bool tied;                      /* the kernel is the table of embeddings, [vocabulary, features] */
    BeamSearch search;
} TransformerDecoderNode;
extern const NodeType transformer_decoder_node;
enum { DECODER_FIRST_CONTEXT = 1 };
