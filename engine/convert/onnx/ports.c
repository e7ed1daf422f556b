/* Gives the graph its inputs and outputs, and describes them. */
#include "engine/convert/onnx/ports.h"

#include <math.h>

#include "engine/losses/quantiles.h"
#include "engine/predict/member.h"

static void set_texts(Region *region, Tree *map, const char *key, TextList texts)
{
    Tree *list = texts.count ? tree_set(region, map, key, tree_new(region, TREE_LIST)) : NULL;
    for (int64_t i = 0; i < texts.count; i++)
        tree_append(region, list, tree_new_text(region, texts.items[i]));
}

static const char *type_name(OnnxType type)
{
    return type == ONNX_INT32    ? "int32"
           : type == ONNX_DOUBLE ? "float64"
           : type == ONNX_STRING ? "string"
                                 : "float32";
}

Tree *onnx_describe_port(Region *region, Tree *list, Port port)
{
    Tree *tree = tree_append(region, list, tree_new(region, TREE_MAP));
    tree_set(region, tree, "name", tree_new_text(region, port.name));
    tree_set(region, tree, "type", tree_new_text(region, type_name(port.type)));
    Tree *shape = tree_set(region, tree, "shape", tree_new(region, TREE_LIST));
    tree_append(region, shape, tree_new_text(region, "batch"));
    for (int axis = 0; axis < port.shape.rank; axis++)
        tree_append(region, shape,
                    axis == 0 && port.steps ? tree_new_text(region, port.steps)
                                            : tree_new_integer(region, port.shape.sizes[axis]));
    return tree;
}

void onnx_describe_field(Region *region, Tree *port, const Field *field)
{
    set_texts(region, port, field->kind == FIELD_TOKENS ? "vocabulary" : "classes", field->classes);
    if (field->kind == FIELD_NUMBERS)
        set_texts(region, port, "columns", field->columns);
}

static void add_lengths(Region *region, Exporter *e, int timeline, const char *input, Tree *described)
{
    const Port port = {onnx_new_name(e->graph, region_format(region, "%s_lengths", input)), ONNX_INT32};
    onnx_add_input(e->graph, port);
    onnx_describe_port(region, described, port);
    e->lengths[timeline] = port.name;
}

/* One port for the `count` members from `first` on, which encode the input alike. */
static void add_shared_input(Region *region, Exporter *first, int64_t count, int input, const char *name,
                             Tree *described)
{
    const Value *value = onnx_input_value(first, input);
    Port port = {name, onnx_input_type(value->field), value->shape, onnx_steps_name(first, value->timeline)};
    if (port.steps && !text_equal(name, value->field->name)) /* another member's subwords may be more */
        port.steps = region_format(region, "%s_steps", name);
    onnx_add_input(first->graph, port);
    Tree *description = onnx_describe_port(region, described, port);
    onnx_describe_field(region, description, value->field);
    if (value->timeline != NO_TIMELINE && !first->lengths[value->timeline])
        add_lengths(region, first, value->timeline, port.name, described);
    if (value->timeline != NO_TIMELINE)
        tree_set(region, description, "lengths", tree_new_text(region, first->lengths[value->timeline]));
    for (Exporter *e = first; e < first + count; e++) {
        onnx_bind_value(e, onnx_input_value(e, input), CHANNELS_LAST, port.name);
        if (value->timeline != NO_TIMELINE)
            e->lengths[value->timeline] = first->lengths[value->timeline];
    }
}

/* One port that holds each member's encoding of a row in turn. */
static void add_joined_input(Region *region, Exporters exporters, int input, const char *name,
                             Tree *described)
{
    OnnxGraph *graph = exporters.items[0].graph;
    Field joined = {.kind = FIELD_NUMBERS, .shape = SHAPE(0)};
    graph->layer = name;
    for (int64_t i = 0; i < exporters.count; i++) {
        const Value *value = onnx_input_value(&exporters.items[i], input);
        const int64_t first = joined.shape.sizes[0], end = joined.shape.sizes[0] += value->shape.sizes[0];
        onnx_bind_value(
            &exporters.items[i], value, CHANNELS_LAST,
            NODE(graph, "Slice", name, INTEGERS(graph, first), INTEGERS(graph, end), INTEGERS(graph, 1)));
        for (int64_t k = 0; k < value->field->columns.count; k++)
            APPEND(region, joined.columns, member_column_name(region, i, value->field->columns.items[k]));
    }
    const Port port = {name, onnx_input_type(onnx_input_value(exporters.items, input)->field), joined.shape};
    onnx_add_input(graph, port);
    onnx_describe_field(region, onnx_describe_port(region, described, port), &joined);
}

/* The model works in each window's own units, so the way back from them is an input too. */
static void add_window_units(Region *region, Exporters exporters, int field, const char *name,
                             Tree *described)
{
    OnnxGraph *graph = exporters.items[0].graph;
    const Field *target = &exporters.items[0].model->schema->fields.items[field];
    for (int part = 0; target->normalized && part < WINDOW_UNITS; part++) {
        const Port port = {
            onnx_new_name(graph, region_format(region, "%s_%s", name, window_unit_names[part])), ONNX_FLOAT,
            target->shape};
        onnx_add_input(graph, port);
        onnx_describe_field(region, onnx_describe_port(region, described, port), target);
        for (int64_t i = 0; i < exporters.count; i++)
            exporters.items[i].window_units[field][part] = port.name;
    }
}

Tree *onnx_add_inputs(Region *region, Exporters exporters, StoredMembers members, const char *const *names)
{
    Tree *described = tree_new(region, TREE_LIST);
    for (int input = 0; input < exporters.items[0].model->schema->input_count; input++) {
        const Value *value = onnx_input_value(exporters.items, input);
        bool alike = true;
        for (int64_t i = 1; i < members.count; i++)
            alike &= fitted_encode_alike(members.items[0].notes.fitted, members.items[i].notes.fitted, input);
        if (alike)
            add_shared_input(region, exporters.items, exporters.count, input, names[input], described);
        else if (value->shape.rank == 1 && value->timeline == NO_TIMELINE)
            add_joined_input(region, exporters, input, names[input], described);
        else
            for (Exporter *e = exporters.items; e < exporters.items + exporters.count; e++)
                add_shared_input(region, e, 1, input,
                                 e == exporters.items ? names[input] : onnx_new_name(e->graph, names[input]),
                                 described);
    }
    const Schema *schema = exporters.items[0].model->schema;
    for (int field = schema->input_count; field < schema->fields.count; field++)
        add_window_units(region, exporters, field, names[field], described);
    return described;
}

static const char *by_column(OnnxGraph *graph, const char *type, const char *tensor, NumberList numbers)
{
    float *values = NEW_ARRAY(&graph->region, float, numbers.count);
    for (int64_t i = 0; i < numbers.count; i++)
        values[i] = (float)numbers.items[i];
    return numbers.count ? NODE(graph, type, tensor,
                                onnx_small_constant(graph, ONNX_FLOAT, SHAPE(numbers.count), values))
                         : tensor;
}

/* Moves the last of `count` quantiles down to its place among the others. */
static void sort_in(OnnxGraph *g, const char **quantiles, int64_t count)
{
    for (int64_t i = count - 1; i > 0; i--) {
        const char *lower = NODE(g, "Min", quantiles[i - 1], quantiles[i]);
        quantiles[i] = NODE(g, "Max", quantiles[i - 1], quantiles[i]);
        quantiles[i - 1] = lower;
    }
}

/* As forecast_decode does. */
static const char *decode_forecast(Exporter *e, const Objective *objective, const char *x)
{
    OnnxGraph *g = e->graph;
    const char *const *units = e->window_units[objective->field];
    x = NODE(g, "Add", units[WINDOW_BASE], NODE(g, "Mul", units[WINDOW_UNIT], x));
    if (objective->target->rooted) {
        const char *small =
            NODE(g, "Less", x, NODE(g, "Mul", units[WINDOW_UNIT], onnx_float(g, SMALLEST_ROOT)));
        x = NODE(g, "Where", small, onnx_float(g, 0), NODE(g, "Mul", x, x));
    }
    return by_column(g, "Div", x, objective->target->scale);
}

static void settle_forecast(Exporter *e, const Objective *objective, const char **answers)
{
    OnnxGraph *g = e->graph;
    for (int64_t i = 0; objective->target->normalized && i <= objective->levels.count; i++)
        answers[i] = decode_forecast(e, objective, answers[i]);
    const char *median = answers[0], **quantiles = answers + 1;
    for (int64_t level = 0; level < objective->widening.count; level++) {
        const char *factor = onnx_float(g, (float)objective->widening.items[level]);
        const char *widened =
            NODE(g, "Add", median, NODE(g, "Mul", NODE(g, "Sub", quantiles[level], median), factor));
        quantiles[level] = objective->target->rooted ? NODE(g, "Relu", widened) : widened;
        sort_in(g, quantiles, level + 1);
    }
}

/* A member's prediction and then, in rising order, its quantiles. */
static void predict(Exporter *e, const Objective *objective, const char **answers)
{
    OnnxGraph *g = e->graph;
    const char *output = onnx_tensor_in(e, objective->output, CHANNELS_LAST), **quantiles = answers + 1;
    const int64_t width = objective_width(objective);
    answers[0] = export_activation(e, output, (Activation){objective->delivered});
    for (int64_t level = 0; level < objective->levels.count; level++) {
        quantiles[level] = NODE(g, "Slice", output, INTEGERS(g, level * width),
                                INTEGERS(g, (level + 1) * width), INTEGERS(g, -1));
        sort_in(g, quantiles, level + 1);
    }
    if (objective->levels.count == 0)
        return;
    const MedianPlace median = quantiles_median_place(objective->levels);
    const char *gap = NODE(g, "Sub", quantiles[median.upper], quantiles[median.lower]);
    answers[0] = NODE(g, "Add", quantiles[median.lower], NODE(g, "Mul", gap, onnx_float(g, median.share)));
}

static const char *in_users_units(Exporter *e, const Objective *objective, const char *x)
{
    OnnxGraph *graph = e->graph;
    const Field *target = objective->target;
    x = by_column(graph, "Add", by_column(graph, "Mul", x, target->scale), target->shift);
    if (target->logarithmic)
        x = NODE(graph, "Sub", NODE(graph, "Exp", x), onnx_float(graph, 1));
    return onnx_padded_with(e, objective->output, CHANNELS_LAST, x, 0);
}

static const char *blank_rows(OnnxGraph *graph, const char *unusable, const char *x, int rank)
{
    int64_t sizes[MAX_RANK + 1] = {-1};
    for (int axis = 1; axis <= rank; axis++)
        sizes[axis] = 1;
    const char *rows = NODE(graph, "Reshape", unusable, onnx_integers(graph, sizes, rank + 1));
    return NODE(graph, "Where", rows, onnx_float(graph, NAN), x);
}

static void add_output(Region *region, Exporter *e, const Objective *objective, const char *name,
                       const char *encoded, const char *unusable, Tree *described)
{
    const Port port = {name, ONNX_FLOAT, objective_shape(objective),
                       onnx_steps_name(e, objective->output->timeline)};
    const char *answer = in_users_units(e, objective, encoded);
    onnx_add_output(e->graph, port,
                    unusable ? blank_rows(e->graph, unusable, answer, port.shape.rank) : answer);
    Tree *description = onnx_describe_port(region, described, port);
    onnx_describe_field(region, description, objective->target);
    if (objective_is_ctc(objective))
        tree_set(region, description, "blank_token", tree_new_integer(region, TOKEN_PAD));
    if (objective->target->classes.count == 2 || objective->target->separator)
        tree_set(region, description, "threshold", tree_new_number(region, objective->threshold));
}

static void add_target(Region *region, Exporters exporters, int64_t index, const char *name,
                       const char *unusable, Tree *described)
{
    Exporter *first = exporters.items;
    const Objective *objective = &first->model->objectives.items[index];
    const char *answers[MAX_FOLDS][1 + MAX_LEVELS], *alike[MAX_FOLDS];
    first->graph->layer = name;
    for (int64_t i = 0; i < exporters.count; i++) {
        const Objective *own = &exporters.items[i].model->objectives.items[index];
        predict(&exporters.items[i], own, answers[i]);
        settle_forecast(&exporters.items[i], own, answers[i]);
    }
    for (int64_t level = 0; level <= objective->levels.count; level++) {
        for (int64_t i = 0; i < exporters.count; i++)
            alike[i] = answers[i][level];
        const char *mean = exporters.count == 1 ? answers[0][level]
                                                : onnx_add_node(first->graph, "Mean", alike, exporters.count);
        const char *own_name =
            level == 0 ? name
                       : onnx_new_name(first->graph,
                                       region_format(region, "%s.%s", name,
                                                     quantile_name(objective->levels.items[level - 1]).text));
        add_output(region, first, objective, own_name, mean, unusable, described);
    }
}

Tree *onnx_add_outputs(Region *region, Exporters exporters, const char *const *names, const char *unusable)
{
    const ObjectiveList objectives = exporters.items[0].model->objectives;
    Tree *described = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < objectives.count; i++)
        if (!objective_is_searched(&objectives.items[i]))
            add_target(region, exporters, i, names[objectives.items[i].field], unusable, described);
    return described;
}
