/* The rules for slices, and for parameters that stand as values. */
#include "engine/nodes/parts.h"

#include <string.h>

#include "engine/convert/onnx/rules.h"

void export_slice(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const SliceNode *spec = node->spec;
    const Value *out = node->outputs.items[0];
    const int64_t end = spec->first + spec->step * out->shape.sizes[spec->axis];
    const char *in = onnx_tensor_in(e, node->inputs.items[0], CHANNELS_LAST),
               *first = INTEGERS(graph, spec->first);
    const char *stop = INTEGERS(graph, end < 0 ? INT64_MIN : end), *axis = INTEGERS(graph, spec->axis + 1);
    onnx_bind_value(e, out, CHANNELS_LAST,
                    NODE(graph, "Slice", in, first, stop, axis, INTEGERS(graph, spec->step)));
}

/* As a batch of one, which a merge broadcasts. */
void export_learned(Exporter *e, const Node *node)
{
    const Value *out = node->outputs.items[0];
    int64_t sizes[MAX_RANK + 1] = {1};
    memcpy(sizes + 1, out->shape.sizes, sizeof out->shape.sizes);
    const char *values = onnx_parameter_tensor(e, ((const LearnedNode *)node->spec)->values);
    onnx_bind_value(e, out, CHANNELS_LAST,
                    NODE(e->graph, "Reshape", values, onnx_integers(e->graph, sizes, out->shape.rank + 1)));
}
