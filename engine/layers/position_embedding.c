/* The position_embedding layer. */
#include "engine/layers/attention.h"
#include "engine/nodes/transformer.h"

/* Not the data's longest, so that the weights fit other data too. */
enum { USUAL_POSITIONS = 512 };

typedef enum { POSITIONS_LEARNED, POSITIONS_SINE } PositionKind;

typedef struct {
    LayerCommon common;
    PositionKind kind;
    int64_t max_length;
} PositionEmbedding;

static const char *const kinds[] = {"learned", "sine", NULL};

static const Option options[] = {
    OPTION(PositionEmbedding, kind, WORD, "a trained vector for each position, or fixed sines and cosines",
           .fallback = "learned", .words = kinds),
    OPTION(PositionEmbedding, max_length, INTEGER,
           "learned: how many vectors, the last of which serves all later steps; by default 512, "
           "or the steps of an input of one length",
           .min = 1, .max = MAX_SIDE),
    LAYER_OPTIONS(PositionEmbedding),
    {0},
};

Value *add_positions(Builder *b, Value *in, const Parameter *table)
{
    PositionNode node = {table};
    return WEIGHTED_UNARY(b, position_node, node, in, value_like(b, in), table);
}

static Value *build(Builder *b, void *spec, ValueList inputs)
{
    const PositionEmbedding *layer = spec;
    Value *in = inputs.items[0];
    if (!check_sequence(b, in))
        return NULL;
    if (layer->kind == POSITIONS_SINE && layer->max_length)
        return layer_refuse(b, "max_length", "has sines for any length; remove max_length");
    if (layer->kind == POSITIONS_SINE)
        return add_positions(b, in, NULL);
    const int64_t usual = in->timeline == NO_TIMELINE ? in->shape.sizes[0] : USUAL_POSITIONS;
    const Shape table = SHAPE(layer->max_length ? layer->max_length : usual, shape_last(in->shape));
    return add_positions(b, in, add_parameter(b, "embeddings", table, INIT_GLOROT_UNIFORM));
}

const LayerType position_embedding_layer = {
    {"position_embedding",
     "Adds to each step a vector for its position, without which attention sees no order.", options,
     sizeof(PositionEmbedding)},
    build,
};
