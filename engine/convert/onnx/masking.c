/* The rules for masks. ONNX's cells know only lengths, so here too the kept steps are moved to the front. */
#include "engine/nodes/masking.h"

#include "engine/convert/onnx/rules.h"

static const char *input_of(Exporter *e, const Node *node, int index)
{
    return onnx_tensor_in(e, node->inputs.items[index], CHANNELS_LAST);
}

void export_mark(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const char *equal =
        NODE(graph, "Equal", input_of(e, node, 0), onnx_float(graph, *(const float *)node->spec));
    const char *others = onnx_cast(graph, NODE(graph, "Not", equal), ONNX_FLOAT);
    const char *mask = NODE(graph, "Sign", NODE(graph, "ReduceSum", others, INTEGERS(graph, 2)));
    const Value *out = node->outputs.items[0];
    onnx_bind_value(e, out, CHANNELS_LAST, onnx_padded_with(e, out, CHANNELS_LAST, mask, 0));
}

/* `steps` is int64 [batch, steps, 1]. */
static const char *pick_steps(OnnxGraph *graph, const char *sequences, const char *steps)
{
    const char *picked = NODE(graph, "GatherND", sequences, steps);
    onnx_set_integer(graph, "batch_dims", 1);
    return picked;
}

/* TopK leaves equal values in their order. */
void export_sift(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const Value *out = node->outputs.items[0];
    const char *mask = input_of(e, node, 1);
    NODE(graph, "TopK", mask, onnx_sizes(graph, mask, 1, 1));
    onnx_set_integer(graph, "axis", 1);
    const char *order = onnx_next_output(graph);
    onnx_bind_value(e, out, CHANNELS_LAST, pick_steps(graph, input_of(e, node, 0), order));
    const char *counts = NODE(graph, "ReduceSum", mask, INTEGERS(graph, 1, 2));
    onnx_set_integer(graph, "keepdims", 0);
    e->lengths[out->timeline] = onnx_cast(graph, counts, ONNX_INT32);
}

void export_unsift(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const char *mask = input_of(e, node, 1);
    const char *so_far =
        NODE(graph, "CumSum", mask, onnx_small_constant(graph, ONNX_INT64, (Shape){0}, &(int64_t){1}));
    const char *latest =
        onnx_cast(graph, NODE(graph, "Relu", NODE(graph, "Sub", so_far, onnx_float(graph, 1))), ONNX_INT64);
    const char *steps = pick_steps(graph, input_of(e, node, 0), latest);
    const char *shown = onnx_cast(graph, ((const UnsiftNode *)node->spec)->holds ? so_far : mask, ONNX_BOOL);
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_LAST,
                    NODE(graph, "Where", shown, steps, onnx_float(graph, 0)));
}

void export_flip(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const char *in = input_of(e, node, 0), *lengths = onnx_lengths_of(e, node->inputs.items[0]->timeline);
    const char *out;
    if (lengths) {
        out = NODE(graph, "ReverseSequence", in, onnx_cast(graph, lengths, ONNX_INT64));
        onnx_set_integer(graph, "batch_axis", 0);
        onnx_set_integer(graph, "time_axis", 1);
    } else {
        const char *back = INTEGERS(graph, -1), *start = INTEGERS(graph, INT64_MIN);
        out = NODE(graph, "Slice", in, back, start, INTEGERS(graph, 1), back);
    }
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_LAST, out);
}
