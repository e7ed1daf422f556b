/* The rules for attention and positions, over whole sequences or in a decoder's step. */
#include "engine/convert/onnx/rules.h"
#include "engine/nodes/transformer.h"

/* int64 [steps], counting from `first` or from 0 */
static const char *step_numbers(OnnxGraph *graph, const char *sequence, const char *first)
{
    const char *zero = onnx_small_constant(graph, ONNX_INT64, (Shape){0}, &(int64_t){0});
    const char *one = onnx_small_constant(graph, ONNX_INT64, (Shape){0}, &(int64_t){1});
    const char *steps = NODE(graph, "Squeeze", onnx_sizes(graph, sequence, 1, 1));
    const char *numbers = NODE(graph, "Range", zero, steps, one);
    return first ? NODE(graph, "Add", numbers, first) : numbers;
}

/* Each column takes its sine or its cosine by a factor of 1 or 0. */
static const char *sinusoids(OnnxGraph *graph, const char *steps, int64_t width)
{
    float *frequencies = NEW_ARRAY(&graph->region, float, 3 * width);
    float *even = frequencies + width, *odd = even + width;
    for (int64_t column = 0; column < width; column++) {
        frequencies[column] = sinusoid_frequency(column, width);
        (column % 2 ? odd : even)[column] = 1;
    }
    const char *positions = onnx_unsqueeze(graph, onnx_cast(graph, steps, ONNX_FLOAT), 1);
    const char *angles = NODE(graph, "Mul", positions,
                              onnx_constant(graph, "frequencies", ONNX_FLOAT, SHAPE(width), frequencies));
    const char *sines = NODE(graph, "Sin", angles), *cosines = NODE(graph, "Cos", angles);
    sines = NODE(graph, "Mul", sines, onnx_constant(graph, "even", ONNX_FLOAT, SHAPE(width), even));
    cosines = NODE(graph, "Mul", cosines, onnx_constant(graph, "odd", ONNX_FLOAT, SHAPE(width), odd));
    return NODE(graph, "Add", sines, cosines);
}

static const char *learned(Exporter *e, const char *steps, const Parameter *table)
{
    const char *rows = NODE(e->graph, "Min", steps, INTEGERS(e->graph, table->shape.sizes[0] - 1));
    return NODE(e->graph, "Gather", onnx_parameter_tensor(e, table), rows);
}

void export_position(Exporter *e, const Node *node)
{
    const Parameter *table = ((const PositionNode *)node->spec)->table;
    const Value *in = node->inputs.items[0];
    const char *x = onnx_tensor_in(e, in, CHANNELS_LAST), *steps = step_numbers(e->graph, x, e->steps_taken);
    const char *vectors =
        table ? learned(e, steps, table) : sinusoids(e->graph, steps, shape_last(in->shape));
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_LAST, NODE(e->graph, "Add", x, vectors));
    onnx_name_after_layer(e->graph);
}

static const char *transposed(OnnxGraph *graph, const char *tensor, const int64_t order[4])
{
    const char *out = NODE(graph, "Transpose", tensor);
    onnx_set_integers(graph, "perm", order, 4);
    return out;
}

static const int64_t heads_first[] = {0, 2, 1, 3}, steps_last[] = {0, 2, 3, 1};

/* From [batch, steps, heads * units] */
static const char *by_head(OnnxGraph *graph, const char *tensor, int64_t heads, const int64_t order[4])
{
    return transposed(graph, NODE(graph, "Reshape", tensor, INTEGERS(graph, 0, 0, heads, -1)), order);
}

/* Keys or values, with zeros for padding so that a query with no key gets zeros. A cache comes before them.
 */
static const char *memory_of(Exporter *e, const Value *value)
{
    const char *x = onnx_tensor_in(e, value, CHANNELS_LAST), **cache = &e->values[value->index].cache;
    if (*cache)
        return *cache = onnx_concat(e->graph, *cache, x, 1);
    return onnx_padded_with(e, value, CHANNELS_LAST, x, 0);
}

/* [batch, heads, queries, keys] */
static const char *masked_scores(Exporter *e, const Node *node, const char *queries, const char *keys)
{
    OnnxGraph *graph = e->graph;
    const AttentionNode *spec = node->spec;
    const Value *of_keys = node->inputs.items[ATTENTION_KEYS];
    const int64_t units = shape_last(of_keys->shape) / spec->heads;
    const char *scaled = NODE(graph, "Mul", queries, onnx_float(graph, 1 / sqrtf((float)units)));
    const char *rows = by_head(graph, scaled, spec->heads, heads_first);
    const char *scores = NODE(graph, "MatMul", rows, by_head(graph, keys, spec->heads, steps_last));
    if (e->values[of_keys->index].cache) /* all of which is real, and past */
        return scores;
    if (spec->causal) {
        const char *own = onnx_unsqueeze(graph, step_numbers(graph, queries, NULL), 1);
        const char *past = NODE(graph, "LessOrEqual", step_numbers(graph, keys, NULL), own);
        scores = NODE(graph, "Where", past, scores, onnx_float(graph, ONNX_NO_ATTENTION));
    }
    if (of_keys->timeline == NO_TIMELINE)
        return scores;
    const char *real = NODE(graph, "Reshape", onnx_real_steps(e, of_keys, CHANNELS_LAST, keys),
                            INTEGERS(graph, 0, 1, 1, -1));
    return NODE(graph, "Where", real, scores, onnx_float(graph, ONNX_NO_ATTENTION));
}

void export_attention(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const int64_t heads = ((const AttentionNode *)node->spec)->heads;
    const char *queries = onnx_tensor_in(e, node->inputs.items[ATTENTION_QUERIES], CHANNELS_LAST);
    const char *keys = memory_of(e, node->inputs.items[ATTENTION_KEYS]);
    const char *values = memory_of(e, node->inputs.items[ATTENTION_VALUES]);
    const char *weights = NODE(graph, "Softmax", masked_scores(e, node, queries, keys));
    const char *mixed = NODE(graph, "MatMul", weights, by_head(graph, values, heads, heads_first));
    const char *joined =
        NODE(graph, "Reshape", transposed(graph, mixed, heads_first), INTEGERS(graph, 0, 0, -1));
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_LAST, joined);
}

void export_additive_attention(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const Parameter *vector = ((const AdditiveAttentionNode *)node->spec)->vector;
    const Value *of_keys = node->inputs.items[ATTENTION_KEYS];
    const char *queries = onnx_tensor_in(e, node->inputs.items[ATTENTION_QUERIES], CHANNELS_LAST);
    const char *keys = memory_of(e, of_keys), *rows = onnx_unsqueeze(graph, queries, 2);
    const char *pairs = NODE(graph, "Tanh", NODE(graph, "Add", rows, onnx_unsqueeze(graph, keys, 1)));
    if (vector)
        pairs = NODE(graph, "Mul", pairs, onnx_parameter_tensor(e, vector));
    const char *scores = NODE(graph, "ReduceSum", pairs, INTEGERS(graph, 3));
    onnx_set_integer(graph, "keepdims", 0);
    if (of_keys->timeline != NO_TIMELINE) {
        const char *real = onnx_real_steps(e, of_keys, CHANNELS_LAST, keys);
        real = NODE(graph, "Reshape", real, INTEGERS(graph, 0, 1, -1));
        scores = NODE(graph, "Where", real, scores, onnx_float(graph, ONNX_NO_ATTENTION));
    }
    const char *weights = NODE(graph, "Softmax", scores);
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_LAST,
                    NODE(graph, "MatMul", weights, memory_of(e, node->inputs.items[ATTENTION_VALUES])));
}
