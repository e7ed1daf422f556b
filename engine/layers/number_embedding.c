/* The number_embedding layer. */
#include "engine/nodes/number_embedding.h"

#include "engine/layers/layer.h"

typedef struct {
    LayerCommon common;
    int64_t units, bins;
} NumberEmbedding;

static const Option options[] = {
    OPTION(NumberEmbedding, units, INTEGER, "width of each amount's vector", .fallback = "8", .min = 1,
           .max = MAX_PIECEWISE_UNITS),
    OPTION(NumberEmbedding, bins, INTEGER, "the most straight pieces, between quantiles of the training rows",
           .fallback = "32", .min = 1, .max = MAX_PIECEWISE_BINS),
    LAYER_OPTIONS(NumberEmbedding),
    {0},
};

/* Returns how many columns are amounts. */
static int64_t list_runs(Region *region, const Field *field, NumberEmbeddingNode *node)
{
    const IntegerList bounds = field->not_amounts;
    int64_t amounts = 0;
    for (int64_t i = 0, first = 0; i <= bounds.count; i++) {
        const int64_t end = i < bounds.count ? bounds.items[i] : shape_last(field->shape);
        if (end > first)
            APPEND(region, node->runs, (ColumnRun){first, end - first, i % 2 == 0});
        amounts += i % 2 == 0 ? end - first : 0;
        first = end;
    }
    return amounts;
}

/* [..., columns] -> [..., amounts * units + the other columns] */
static Value *build(Builder *b, void *spec, ValueList inputs)
{
    const NumberEmbedding *embedding = spec;
    const int64_t bins = embedding->bins, units = embedding->units;
    Value *in = inputs.items[0];
    if (!in->field)
        return layer_refuse(b, NULL,
                            "must read an input directly, since it takes its bins from the training rows");
    if (in->type != TYPE_F32 || in->timeline != NO_TIMELINE)
        return layer_refuse(b, NULL, "needs columns of numbers, but '%s' holds %s", in->field->name,
                            in->type == TYPE_F32 ? "sequences that vary in length" : "indices or bytes");
    NumberEmbeddingNode node = {0};
    const int64_t amounts = list_runs(b->region, in->field, &node);
    if (amounts == 0)
        return add_float_conversion(b, in);
    node.edges = add_statistic(b, "edges", SHAPE(amounts, bins + 1), INIT_ZEROS);
    node.centres = add_statistic(b, "centres", SHAPE(amounts, bins), INIT_ZEROS);
    node.kernel = add_parameter(b, "kernel", SHAPE(amounts, bins, units), INIT_ZEROS);
    node.slopes = add_parameter(b, "slopes", SHAPE(amounts, units), INIT_SLOPES);
    Value *out = value_with_width(b, in, shape_last(in->shape) + amounts * (units - 1));
    return WEIGHTED_UNARY(b, number_embedding_node, node, in, out, node.edges, node.centres, node.kernel,
                          node.slopes);
}

const LayerType number_embedding_layer = {
    {"number_embedding",
     "Turns each amount of an input into a vector, by a learned piecewise-linear map. Classes, flags and "
     "target "
     "statistics follow unchanged.",
     options, sizeof(NumberEmbedding)},
    build,
    .takes_field = true,
};
