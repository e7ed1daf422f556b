/* Keeps track of each value's tensors, and of the lengths and padding of sequences. */
#include "engine/convert/onnx/rules.h"

/* Here axis 0 is the batch. */
static int64_t place_of(Layout layout, int rank, int axis)
{
    if (layout == CHANNELS_FIRST && axis > 0)
        return axis == rank ? 1 : axis + 1;
    return layout == STEPS_FIRST && axis < 2 ? 1 - axis : axis;
}

int64_t onnx_axis_in(Layout layout, int rank, int axis)
{
    return place_of(layout, rank, axis + 1);
}

const char *onnx_change_layout(Exporter *e, const char *tensor, int rank, Layout from, Layout to)
{
    int64_t order[MAX_RANK + 1];
    bool moves = false;
    for (int axis = 0; axis <= rank; axis++) {
        order[place_of(to, rank, axis)] = place_of(from, rank, axis);
        moves |= place_of(to, rank, axis) != place_of(from, rank, axis);
    }
    if (!moves)
        return tensor;
    const char *out = NODE(e->graph, "Transpose", tensor);
    onnx_set_integers(e->graph, "perm", order, rank + 1);
    return out;
}

void onnx_bind_value(Exporter *e, const Value *value, Layout layout, const char *tensor)
{
    e->values[value->index].layout = layout;
    e->values[value->index].tensors[layout] = tensor;
}

Layout onnx_layout_of(const Exporter *e, const Value *value)
{
    return e->values[value->index].layout;
}

const char *onnx_tensor_in(Exporter *e, const Value *value, Layout layout)
{
    Translation *known = &e->values[value->index];
    if (!known->tensors[layout])
        known->tensors[layout] =
            onnx_change_layout(e, known->tensors[known->layout], value->shape.rank, known->layout, layout);
    return known->tensors[layout];
}

static const char *with_integer(Exporter *e, const char *type, const char *tensor, int64_t value)
{
    return NODE(e->graph, type, tensor,
                onnx_small_constant(e->graph, ONNX_INT32, (Shape){0}, &(int32_t){(int32_t)value}));
}

const char *onnx_lengths_of(Exporter *e, int timeline)
{
    if (timeline == NO_TIMELINE)
        return NULL;
    const Timeline *rule = &e->model->graph.timelines.items[timeline];
    if (!e->lengths[timeline]) {
        const char *sum = with_integer(e, "Add", onnx_lengths_of(e, rule->parent), rule->add);
        e->lengths[timeline] = with_integer(e, "Div", with_integer(e, "Max", sum, 0), rule->divide);
    }
    return e->lengths[timeline];
}

const char *onnx_steps_name(Exporter *e, int timeline)
{
    if (timeline == NO_TIMELINE)
        return NULL;
    const Timeline *rule = &e->model->graph.timelines.items[timeline];
    const char *field = e->model->schema->fields.items[rule->field].name;
    return rule->parent == NO_TIMELINE ? region_format(&e->graph->region, "%s_steps", field)
                                       : region_format(&e->graph->region, "%s_steps_%d", field, timeline);
}

/* A vector as a tensor of this rank whose other axes have one element. */
static const char *along_axis(Exporter *e, const char *vector, int rank, int64_t axis)
{
    int64_t sizes[MAX_RANK + 1];
    for (int i = 0; i <= rank; i++)
        sizes[i] = i == axis ? -1 : 1;
    return NODE(e->graph, "Reshape", vector, onnx_integers(e->graph, sizes, rank + 1));
}

const char *onnx_real_steps(Exporter *e, const Value *value, Layout layout, const char *tensor)
{
    OnnxGraph *graph = e->graph;
    const int rank = value->shape.rank;
    const int64_t step_axis = onnx_axis_in(layout, rank, 0);
    const char *count =
        onnx_cast(graph, NODE(graph, "Squeeze", onnx_sizes(graph, tensor, step_axis, 1)), ONNX_INT32);
    const char *zero = onnx_small_constant(graph, ONNX_INT32, (Shape){0}, &(int32_t){0});
    const char *one = onnx_small_constant(graph, ONNX_INT32, (Shape){0}, &(int32_t){1});
    const char *steps = along_axis(e, NODE(graph, "Range", zero, count, one), rank, step_axis);
    const char *lengths = along_axis(e, onnx_lengths_of(e, value->timeline), rank, place_of(layout, rank, 0));
    return NODE(graph, "Less", steps, lengths);
}

const char *onnx_padded_with(Exporter *e, const Value *value, Layout layout, const char *tensor,
                             float padding)
{
    if (value->timeline == NO_TIMELINE)
        return tensor;
    const char *real = onnx_real_steps(e, value, layout, tensor);
    return NODE(e->graph, "Where", real, tensor, onnx_float(e->graph, padding));
}
