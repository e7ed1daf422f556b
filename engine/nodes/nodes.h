/*
 * The node types that layers share, each with the spec that a layer gives it, and its inputs and outputs in
 * order. Nothing needs a list of all types, so a new one can have a header of its own.
 */
#pragma once

#include "engine/graph/graph.h"

/* () -> a field as stored */
typedef struct {
    int field;
} FieldNode;
extern const NodeType field_node;

/* (x) -> x scaled, as the output value's type */
typedef struct {
    ChannelScale scaling;
} ConvertNode;
extern const NodeType convert_node;

/* ([..., in]) -> [..., out]. The sums are not kept, so the activation's slope must follow from its output. */
typedef struct {
    const Parameter *kernel, *bias;
    Activation activation;
} LinearNode;
extern const NodeType linear_node;

/* (I32 [...]) -> [..., units] */
typedef struct {
    const Parameter *table;
    float scale; /* multiplies the table's rows */
} EmbeddingNode;
extern const NodeType embedding_node;

/* (x) -> the same shape; the spec is an Activation */
extern const NodeType activation_node;

typedef struct {
    float rate;
    uint32_t stream;
    bool whole_rows; /* it drops all of an example, or of one step of it, or nothing */
} DropoutNode;
extern const NodeType dropout_node;

/* (x, y) -> the same shape; no spec */
extern const NodeType add_node, multiply_node;

/* (x, ...) -> joined along an axis, counted from 0 without the batch */
typedef struct {
    int axis;
} ConcatenateNode;
extern const NodeType concatenate_node;

/* (x) -> the output value's shape; no spec */
extern const NodeType reshape_node;

/* (x) -> axis i is x's axis order[i], counted from 0 without the batch */
typedef struct {
    int order[MAX_RANK];
} PermuteNode;
extern const NodeType permute_node;

/*
 * ([height, channels] or [height, width, channels]) -> likewise. The axes' `in` and `out` follow the values.
 */
typedef struct {
    const Parameter *kernel, *bias;
    Axis height, width;
    int64_t groups;
    Activation activation;
} ConvNode;
extern const NodeType conv_node;

/* As a convolution; or, if global, ([..., channels]) -> [channels] */
typedef struct {
    Axis height, width;
    bool average, global;
} PoolNode;
extern const NodeType pool_node;

/*
 * (x) -> the same shape. Only batch norm has moving statistics, and it uses just those if frozen. Its second
 * input, if any, masks the steps that it measures.
 */
typedef struct {
    const Parameter *gamma, *beta, *moving_mean, *moving_variance;
    float epsilon, momentum;
    bool frozen;
} NormNode;
extern const NodeType batch_norm_node, layer_norm_node;

/* (x) -> the same shape; the spec is a ResponseNorm without its tensors */
extern const NodeType response_norm_node;

typedef enum { GATES_SIGMOID, GATES_HARD_SIGMOID, GATES_LEGACY_HARD_SIGMOID } GateKind;

typedef struct {
    bool lstm; /* else a GRU, whose bias has two rows: the input's and the state's */
    int64_t units;
    Activation activation;
    const Parameter *kernel, *recurrent_kernel, *bias;
    bool simple; /* neither: a plain RNN */
    GateKind gates;
    bool resets_first; /* a GRU whose reset gate comes before the product with its state, and has one bias */
} CellSpec;

/* As gate_of takes it. */
static inline float cell_gate_slope(const CellSpec *cell)
{
    return cell->gates == GATES_SIGMOID ? 0 : cell->gates == GATES_HARD_SIGMOID ? 1.0f / 6 : 0.2f;
}

static inline bool cell_is_gru(const CellSpec *cell)
{
    return !cell->lstm && !cell->simple;
}

/*
 * ([steps, in], perhaps the first hidden state and an LSTM's first memory) -> the sequence [steps, units],
 * the final hidden state, and an LSTM's final memory
 */
typedef struct {
    CellSpec cell;
    bool reverse;
} RecurrentNode;
extern const NodeType recurrent_node;
enum { RECURRENT_SEQUENCE, RECURRENT_HIDDEN, RECURRENT_MEMORY };

/* ([steps, frame...]) -> [steps, result...]; the spec is a Body */
extern const NodeType frames_node;

/*
 * (target tokens, source sequence, ...) -> logits [target steps, vocabulary]. The further inputs are the
 * values named in the spec. One step, with dropout on the input of each cell and of the last product:
 *
 *     x = [embedding of the token before, feed]
 *     for each cell: x = its hidden state, plus x if residual and the cell is not the first
 *     feed = tanh([x, attention(x, keys, source)] * mix), or x without attention
 *     logits = feed * kernel + bias
 */
typedef struct {
    const Parameter *embeddings;
    LIST(CellSpec) cells;
    StateList initial;               /* one a cell */
    Value *keys;                     /* NULL without attention */
    const Parameter *query, *vector; /* Bahdanau's attention only */
    const Parameter *mix, *kernel, *bias;
    bool residual, input_feeding;
    float dropout;
    uint32_t first_stream; /* it uses 2 + cells.count of them */
    BeamSearch search;
} DecoderNode;
extern const NodeType decoder_node;
enum { DECODER_TOKENS, DECODER_SOURCE };
