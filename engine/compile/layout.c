/* Works out extents, and lays out the blocks that carry a piece to a backend and its results back. */
#include "engine/compile/layout.h"

#include "engine/graph/program.h"
#include "engine/nodes/nodes.h"

/* The sizes that others are rounded up to. With n to each doubling, padding adds at most 1/n to a large one.
 */
typedef struct {
    int64_t least_unit, per_doubling;
} Ladder;

/* Each combination of lengths is a program, so the coarse ladder for several has fewer sizes than that for
 * one. */
static const Ladder fine = {2, 8}, coarse_for_one = {4, 4}, coarse_for_several = {4, 2};

static int64_t bucket(int64_t size, Ladder ladder)
{
    int64_t unit = ladder.least_unit;
    while (2 * ladder.per_doubling * unit <= size)
        unit *= 2;
    return round_up(max64(size, 1), unit);
}

/* A parent comes before its children. A window wider than all sequences still yields one step of padding. */
static void derive_steps(const Graph *graph, Extent *extent, int index, int64_t field_steps)
{
    const Timeline *timeline = &graph->timelines.items[index];
    int64_t from = timeline->parent == NO_TIMELINE ? field_steps : extent->steps[timeline->parent];
    extent->steps[index] = max64(1, timeline_length(timeline, from));
}

static int64_t longest(const Model *model, const Timeline *timeline)
{
    return timeline->field < 0 ? 0 : model->schema->fields.items[timeline->field].shape.sizes[0];
}

Extent extent_largest(const Model *model, int64_t rows)
{
    Extent extent = {.rows = rows};
    for (int i = 0; i < model->graph.timelines.count; i++) {
        const Timeline *timeline = &model->graph.timelines.items[i];
        derive_steps(&model->graph, &extent, i, longest(model, timeline));
        if (timeline->framed)
            extent.frames[i] = size_product(rows, extent.steps[i]);
    }
    return extent;
}

Extent extent_fitting(const Model *model, int64_t rows, const int32_t *const *field_lengths, bool coarse)
{
    const Graph *graph = &model->graph;
    const Ladder ladder = !coarse ? fine : varying_lengths(graph) > 1 ? coarse_for_several : coarse_for_one;
    Extent extent = {.rows = rows};
    for (int i = 0; i < graph->timelines.count; i++) {
        int64_t most = 0, total = 0;
        for (int64_t example = 0; example < rows; example++) {
            int64_t length = example_length(graph, i, field_lengths, example);
            most = max64(most, length);
            total += length;
        }
        derive_steps(graph, &extent, i,
                     min64(bucket(most, ladder), longest(model, &graph->timelines.items[i])));
        if (graph->timelines.items[i].framed)
            extent.frames[i] = min64(bucket(total, fine), rows * extent.steps[i]);
    }
    return extent;
}

static Tensor reserve(void *base, int64_t *bytes, ElementType type, int64_t rows, int64_t columns)
{
    Tensor tensor = tensor_at(base ? (char *)base + *bytes : NULL, type, rows, columns);
    *bytes += round_up(size_product(tensor_count(tensor), element_bytes(type)), ARENA_ALIGNMENT);
    return tensor;
}

void inputs_lay_out(Inputs *inputs, const Model *model, const Extent *extent, bool resident, void *base)
{
    const Graph *graph = &model->graph;
    const int64_t rows = extent->rows;
    int64_t *bytes = &inputs->bytes;
    *bytes = 0;
    inputs->state = reserve(base, bytes, TYPE_U8, 1, sizeof(StepState));
    inputs->loss_scales = reserve(base, bytes, TYPE_F32, model->objectives.count, 1);
    inputs->examples = resident ? reserve(base, bytes, TYPE_I32, rows, 1) : (Tensor){0};
    for (int i = 0; i < model->schema->fields.count; i++) {
        const Field *field = &model->schema->fields.items[i];
        int64_t size = shape_count(extent_shape(extent, field->shape, graph->field_timelines[i]));
        bool elsewhere = resident && i < model->schema->input_count;
        inputs->fields[i] = elsewhere ? (Tensor){0} : reserve(base, bytes, field->type, rows, size);
    }
    for (int i = 0; i < graph->timelines.count; i++) {
        inputs->timelines[i].lengths = reserve(base, bytes, TYPE_I32, rows, 1);
        if (!graph->timelines.items[i].framed)
            continue;
        inputs->timelines[i].places = reserve(base, bytes, TYPE_I32, extent->frames[i], 1);
        inputs->timelines[i].indices =
            reserve(base, bytes, TYPE_I32, size_product(rows, extent->steps[i]), 1);
        inputs->timelines[i].count = reserve(base, bytes, TYPE_I32, 1, 1);
    }
}

static bool has_penalty(const Graph *graph)
{
    for (int64_t i = 0; i < graph->parameters.count; i++)
        if (graph->parameters.items[i]->l2 > 0)
            return true;
    return false;
}

void results_lay_out(Results *results, const Model *model, const Extent *extent, void *base)
{
    int64_t *bytes = &results->bytes;
    *bytes = 0;
    results->penalty = has_penalty(&model->graph) ? reserve(base, bytes, TYPE_F32, 1, 1) : (Tensor){0};
    for (int i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        Shape shape = extent_shape(extent, objective->output->shape, objective->output->timeline);
        int64_t width = shape_last(shape), rows = size_product(extent->rows, shape_count(shape) / width);
        results->objectives[i].losses = reserve(base, bytes, TYPE_F32, rows, 2);
        results->objectives[i].predictions = objective->target->kind == FIELD_TOKENS
                                                 ? (Tensor){0}
                                                 : reserve(base, bytes, TYPE_F32, rows, width);
    }
    if (model->graph.decoder) {
        int64_t beams = extent->rows * ((const DecoderNode *)model->graph.decoder->spec)->beam_width;
        results->scores = reserve(base, bytes, TYPE_F32, beams, 1);
        results->tokens = reserve(base, bytes, TYPE_I32, beams, 1);
        results->parents = reserve(base, bytes, TYPE_I32, beams, 1);
    }
}
