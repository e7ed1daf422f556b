/* The rules that scale and shift each channel. They keep their input's layout. */
#include "engine/nodes/scaling.h"

#include "engine/convert/onnx/rules.h"

/* In which `count` values meet the channels of the node's input. */
static Shape channel_shape(const Exporter *e, const Node *node, int64_t count)
{
    const Value *in = node->inputs.items[0];
    const int rank = in->shape.rank;
    Shape shape = {rank + 1 - (int)onnx_axis_in(onnx_layout_of(e, in), rank, rank - 1)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = axis == 0 ? count : 1;
    return shape;
}

static const char *by_channel(Exporter *e, const Node *node, const Parameter *parameter)
{
    return onnx_constant(e->graph, parameter->path, ONNX_FLOAT,
                         channel_shape(e, node, shape_count(parameter->shape)),
                         onnx_weight_values(e, parameter));
}

static const char *input_of(Exporter *e, const Node *node)
{
    return onnx_tensor_in(e, node->inputs.items[0], onnx_layout_of(e, node->inputs.items[0]));
}

static void bind_output(Exporter *e, const Node *node, const char *tensor)
{
    onnx_bind_value(e, node->outputs.items[0], onnx_layout_of(e, node->inputs.items[0]), tensor);
}

/* Adds no node if all the values are `neutral`. */
static const char *with_constants(Exporter *e, const Node *node, const char *type, const char *x,
                                  const float *values, float neutral)
{
    const int64_t count = ((const RescaleNode *)node->spec)->count;
    for (int64_t i = 0; i < count; i++)
        if (values[i] != neutral)
            return NODE(e->graph, type, x,
                        onnx_small_constant(e->graph, ONNX_FLOAT, channel_shape(e, node, count), values));
    return x;
}

void export_rescale(Exporter *e, const Node *node)
{
    const RescaleNode *spec = node->spec;
    const char *scaled = with_constants(e, node, "Mul", input_of(e, node), spec->scale, 1);
    bind_output(e, node, with_constants(e, node, "Add", scaled, spec->shift, 0));
}

void export_channel_affine(Exporter *e, const Node *node)
{
    const NormNode *spec = node->spec;
    const char *x = input_of(e, node);
    if (spec->gamma)
        x = NODE(e->graph, "Mul", x, by_channel(e, node, spec->gamma));
    if (spec->beta)
        x = NODE(e->graph, "Add", x, by_channel(e, node, spec->beta));
    bind_output(e, node, x);
}

/* BatchNormalization may scale before it subtracts, which would swamp a channel that hardly varies. */
void export_standardize(Exporter *e, const Node *node)
{
    OnnxGraph *graph = e->graph;
    const NormNode *spec = node->spec;
    const char *x = input_of(e, node), *variance = by_channel(e, node, spec->moving_variance);
    const char *deviation =
        NODE(graph, "Sqrt", NODE(graph, "Add", variance, onnx_float(graph, spec->epsilon)));
    const char *centred = NODE(graph, "Sub", x, by_channel(e, node, spec->moving_mean));
    bind_output(e, node, NODE(graph, "Div", centred, deviation));
}
