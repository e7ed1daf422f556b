/* The rules for number_embedding, and for the factors of its vectors. */
#include "engine/nodes/number_embedding.h"

#include "engine/convert/onnx/rules.h"

/* The amounts of `x`, or its other columns; NULL if there are none. */
static const char *gather_columns(Exporter *e, const NumberEmbeddingNode *spec, const char *x, bool amounts)
{
    IntegerList columns = {0};
    for (const ColumnRun *run = spec->runs.items; run < spec->runs.items + spec->runs.count; run++)
        for (int64_t i = 0; run->amounts == amounts && i < run->count; i++)
            APPEND(&e->graph->region, columns, run->first + i);
    if (columns.count == 0)
        return NULL;
    const char *gathered = NODE(e->graph, "Gather", x, onnx_integers(e->graph, columns.items, columns.count));
    onnx_set_integer(e->graph, "axis", -1);
    return gathered;
}

/* [..., amounts, 1, 1] -> [..., amounts, 1, bins] */
static const char *centred_fills(Exporter *e, const NumberEmbeddingNode *spec, const char *values)
{
    OnnxGraph *g = e->graph;
    const int64_t bins = shape_last(spec->centres->shape);
    const char *edges = onnx_unsqueeze(g, onnx_parameter_tensor(e, spec->edges), 1);
    const char *lows = NODE(g, "Slice", edges, INTEGERS(g, 0), INTEGERS(g, bins), INTEGERS(g, 2));
    const char *highs = NODE(g, "Slice", edges, INTEGERS(g, 1), INTEGERS(g, bins + 1), INTEGERS(g, 2));
    const char *widths = NODE(g, "Max", NODE(g, "Sub", highs, lows), onnx_float(g, NARROWEST_BIN));
    const char *shares = NODE(g, "Div", NODE(g, "Sub", values, lows), widths);
    const char *fills = NODE(g, "Clip", shares, onnx_float(g, 0), onnx_float(g, 1));
    const char *centres = onnx_unsqueeze(g, onnx_parameter_tensor(e, spec->centres), 1);
    return NODE(g, "Sub", fills, centres);
}

/* ONNX has no search, so every bin's fill is computed, and multiplied. */
void export_number_embedding(Exporter *e, const Node *node)
{
    OnnxGraph *g = e->graph;
    const NumberEmbeddingNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    const char *x = onnx_tensor_in(e, in, CHANNELS_LAST);
    const char *values = NODE(g, "Unsqueeze", gather_columns(e, spec, x, true), INTEGERS(g, -2, -1));
    const char *fills = centred_fills(e, spec, values);
    const char *pieces = NODE(g, "MatMul", fills, onnx_parameter_tensor(e, spec->kernel));
    const char *slopes = onnx_unsqueeze(g, onnx_parameter_tensor(e, spec->slopes), 1);
    const char *vectors = NODE(g, "Add", pieces, NODE(g, "Mul", values, slopes));

    int64_t sizes[MAX_RANK + 1] = {0}; /* 0 keeps an axis as it is */
    sizes[in->shape.rank] = shape_count(spec->slopes->shape);
    const char *embedded = NODE(g, "Reshape", vectors, onnx_integers(g, sizes, in->shape.rank + 1));
    onnx_name_after_layer(g);
    const char *others = gather_columns(e, spec, x, false);
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_LAST,
                    others ? onnx_concat(g, embedded, others, -1) : embedded);
}

void export_scale_vectors(Exporter *e, const Node *node)
{
    OnnxGraph *g = e->graph;
    const Vectors *vectors = node->spec;
    const Value *in = node->inputs.items[0], *factors = node->inputs.items[1];
    IntegerList owners = {0}; /* the factor of each column */
    for (int64_t factor = 0; factor < shape_last(factors->shape); factor++)
        for (int64_t i = 0; i < (factor < vectors->count ? vectors->units : 1); i++)
            APPEND(&g->region, owners, factor);
    const char *repeated = NODE(g, "Gather", onnx_tensor_in(e, factors, CHANNELS_LAST),
                                onnx_integers(g, owners.items, owners.count));
    onnx_set_integer(g, "axis", -1);
    const char *scaled = NODE(g, "Mul", onnx_tensor_in(e, in, CHANNELS_LAST), repeated);
    onnx_name_after_layer(g);
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_LAST, scaled);
}
