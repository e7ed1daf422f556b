/* The rule for padding, cropping and resizing. */
#include "engine/nodes/resample.h"

#include "engine/convert/onnx/rules.h"
#include "engine/core/stretch.h"

/* The `count` inputs of each axis, from `first` on. A negative pad cuts. */
static const char *framed(Exporter *e, const char *x, const Stretch *axes, int rank)
{
    int64_t pads[2 * (MAX_RANK + 1)] = {0};
    bool changes = false;
    for (int axis = 0; axis < rank - 1; axis++) {
        pads[2 + axis] = -axes[axis].first;
        pads[rank + 1 + 2 + axis] = axes[axis].first + axes[axis].count - axes[axis].in;
        changes |= axes[axis].count != axes[axis].in;
    }
    return changes ? NODE(e->graph, "Pad", x, onnx_integers(e->graph, pads, 2 * ((int64_t)rank + 1))) : x;
}

/* Resize works in floats, so a centre exactly between two inputs might go the other way. */
static const char *picked(Exporter *e, const char *x, Stretch stretch, int axis)
{
    int64_t *places = NEW_ARRAY(&e->graph->region, int64_t, stretch.out);
    for (int64_t out = 0; out < stretch.out; out++)
        places[out] = stretch_taps(stretch, out, false).places[0] - stretch.first;
    x = NODE(e->graph, "Gather", x, onnx_integers(e->graph, places, stretch.out));
    onnx_set_integer(e->graph, "axis", 2 + axis);
    return x;
}

static const char *resized(Exporter *e, const char *x, const Stretch *axes, int rank, bool bilinear)
{
    OnnxGraph *graph = e->graph;
    if (!bilinear && (axes[0].out % axes[0].count || axes[1].out % axes[1].count)) {
        for (int axis = 0; axis < rank - 1; axis++)
            x = picked(e, x, axes[axis], axis);
        return x;
    }
    const char *outer = onnx_sizes(graph, x, 0, 2);
    const char *sizes =
        onnx_concat(graph, outer, onnx_integers(graph, (int64_t[]){axes[0].out, axes[1].out}, rank - 1), 0);
    x = NODE(graph, "Resize", x, NULL, NULL, sizes);
    onnx_set_text(graph, "mode", bilinear ? "linear" : "nearest");
    return x;
}

void export_resample(Exporter *e, const Node *node)
{
    const ResampleNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    const Stretch axes[] = {spec->height, spec->width};
    const char *x = framed(e, onnx_tensor_in(e, in, CHANNELS_FIRST), axes, in->shape.rank);
    if (axes[0].count != axes[0].out || axes[1].count != axes[1].out)
        x = resized(e, x, axes, in->shape.rank, spec->bilinear);
    onnx_bind_value(e, node->outputs.items[0], CHANNELS_FIRST, x);
}
