/* The column_scale layer. */
#include "engine/nodes/scale_vectors.h"

#include "engine/layers/layer.h"

typedef struct {
    LayerCommon common;
    double sparsity, dropout;
} ColumnScale;

static const Option options[] = {
    OPTION(ColumnScale, sparsity, NUMBER,
           "each step moves every factor towards 0 by this times the rate, in place of weight_decay",
           .fallback = "0", FRACTION),
    OPTION(ColumnScale, dropout, NUMBER, "the share of columns to zero in training", .fallback = "0",
           FRACTION),
    LAYER_OPTIONS(ColumnScale),
    {0},
};

/* [columns] -> the same shape */
static Value *build(Builder *b, void *spec, ValueList inputs)
{
    const ColumnScale *layer = spec;
    Value *in = inputs.items[0];
    if (in->shape.rank != 1 || in->timeline != NO_TIMELINE)
        return layer_refuse(b, NULL, "needs one row of columns, but gets %s",
                            describe_shape(in->shape, in->timeline).text);
    const Vectors vectors = in->producer ? node_traits(in->producer).vectors : (Vectors){0};
    const int64_t columns = shape_last(in->shape) - vectors.count * (vectors.units - 1);
    Parameter *weights = add_parameter(b, "factors", SHAPE(columns), INIT_ONES);
    if (weights->layer == b->layer) {
        weights->spares_weight_decay = true;
        weights->l1_decay = (float)layer->sparsity;
    } else if (layer->sparsity > 0 && (float)layer->sparsity != weights->l1_decay) {
        return layer_refuse(b, "sparsity", "shares '%s', whose sparsity is %g; set it there alone",
                            weights->path, weights->l1_decay);
    }
    Value *factors = add_dropout(b, add_learned_values(b, weights), layer->dropout);
    if (vectors.count == 0)
        return add_combination(b, &multiply_node, in, factors);
    Node *node = append_node(b, &scale_vectors_node, &vectors, sizeof vectors);
    add_input(b, node, in);
    add_input(b, node, factors);
    return add_output(b, node, value_like(b, in));
}

const LayerType column_scale_layer = {
    {"column_scale",
     "Multiplies each column of a table by a learned factor, so that columns of no use fade. Straight after "
     "number_embedding, an amount's whole vector is one column.",
     options, sizeof(ColumnScale)},
    build,
};
