/* The embedding layer. */
#include "engine/layers/masking.h"

typedef struct {
    LayerCommon common;
    int64_t units, vocabulary_size;
    double l2;
    bool scale, mask_zero;
} Embedding;

static const Option options[] = {
    OPTION(Embedding, units, INTEGER, "width of each vector", .required = true, .min = 1, .max = MAX_SIDE),
    OPTION(Embedding, vocabulary_size, INTEGER, "how many indices there are; by default what the input has",
           .min = 1, .max = MAX_SIDE),
    OPTION(Embedding, l2, NUMBER, "adds this times the table's sum of squares to the loss", .fallback = "0"),
    OPTION(Embedding, scale, FLAG,
           "multiplies the vectors by the root of units, and starts them at a deviation of 0.5",
           .fallback = "false", .omit_when_default = true),
    OPTION(Embedding, mask_zero, FLAG, "has later layers and the loss skip the steps whose index is 0",
           .fallback = "false", .omit_when_default = true),
    LAYER_OPTIONS(Embedding),
    {0},
};

/* The input field whose values these are, if they were at most reshaped on the way. */
static const Field *source_field(const Value *value)
{
    while (!value->field && value->producer && node_traits(value->producer).keeps_indices)
        value = value->producer->inputs.items[0];
    return value->field;
}

static Value *as_indices(Builder *b, Value *in)
{
    if (in->type == TYPE_I32)
        return in;
    ConvertNode convert = {{0}};
    Value *indices = value_like(b, in);
    indices->type = TYPE_I32;
    return UNARY(b, convert_node, convert, in, indices);
}

Value *add_embedding(Builder *b, Value *indices, const Parameter *table, bool scale)
{
    const int64_t units = shape_last(table->shape);
    EmbeddingNode node = {table, scale ? sqrtf((float)units) : 1};
    Value *out = value_like(b, indices);
    out->shape.sizes[out->shape.rank++] = units;
    return WEIGHTED_UNARY(b, embedding_node, node, indices, out, table);
}

/* [...] -> [..., units] */
static Value *build(Builder *b, void *spec, ValueList inputs)
{
    Embedding *embedding = spec;
    Value *in = inputs.items[0];
    const Field *field = source_field(in);
    if (!field || field->scaling.channels > 0)
        return layer_refuse(b, NULL,
                            "needs indices straight from an input: a text column, a category with "
                            "'encode: index', or an unscaled array of whole numbers");
    int64_t known = field->kind == FIELD_TOKENS ? field->classes.count : field->index_count;
    if (!embedding->vocabulary_size && !known)
        return layer_refuse(
            b, NULL,
            "needs indices, but '%s' is not known to hold them; use a text column or a category "
            "with 'encode: index', or give vocabulary_size",
            field->name);
    if (!embedding->vocabulary_size)
        embedding->vocabulary_size = known;
    if (known > embedding->vocabulary_size)
        return layer_refuse(b, "vocabulary_size",
                            "has room for %" PRId64 " indices, but '%s' goes up to %" PRId64,
                            embedding->vocabulary_size, field->name, known - 1);
    if (in->shape.rank == MAX_RANK)
        return layer_refuse(b, NULL, "would make more than %d axes", MAX_RANK);
    if (embedding->mask_zero && in->shape.rank != 1)
        return layer_refuse(b, "mask_zero", "can mask only [steps], but gets %s",
                            describe_shape(in->shape, in->timeline).text);
    if (embedding->mask_zero && field->kind != FIELD_TOKENS) /* in a text, 0 is only ever padding */
        b->mask = add_mask(b, add_reshape(b, add_float_conversion(b, in), SHAPE(in->shape.sizes[0], 1)), 0);
    int64_t *limit = &b->graph->index_limits[field - b->schema->fields.items];
    if (!known)
        *limit = *limit ? min64(*limit, embedding->vocabulary_size) : embedding->vocabulary_size;

    Parameter *table = add_parameter(b, "embeddings", SHAPE(embedding->vocabulary_size, embedding->units),
                                     embedding->scale ? INIT_SCALED_ROWS : INIT_RANDOM_UNIFORM);
    add_penalty(b, table, embedding->l2);
    return add_embedding(b, as_indices(b, in), table, embedding->scale);
}

const LayerType embedding_layer = {
    {"embedding", "Turns each index into a learned vector.", options, sizeof(Embedding)},
    build,
    .takes_field = true,
    .takes_tokens = true,
};
