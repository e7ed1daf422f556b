/* Works out extents, and lays out the blocks that carry a micro-batch to a backend and its results back. */
#include "engine/compile/layout.h"

#include "engine/compile/update.h"
#include "engine/graph/program.h"

/* The sizes to round up to. With n of them to each doubling, padding adds at most 1/n to a large size. */
typedef struct {
    int64_t least_unit, per_doubling;
} Rounding;

/* Each combination of lengths is a program, so a model with several lengths gets fewer sizes for each. */
static const Rounding fine = {2, 8}, coarse_for_one = {4, 4}, coarse_for_several = {4, 2};

static int64_t rounded_size(int64_t size, Rounding rounding)
{
    int64_t unit = rounding.least_unit;
    while (2 * rounding.per_doubling * unit <= size)
        unit *= 2;
    return round_up(max64(size, 1), unit);
}

/* Room for the real steps. Halves of the padded size add few programs, since most batches are over half full.
 */
static int64_t packed_size(int64_t real, int64_t padded, bool coarse)
{
    if (!coarse)
        return min64(rounded_size(real, fine), padded);
    while (padded > 1 && padded / 2 >= real)
        padded /= 2;
    return padded;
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
        if (timeline->packed)
            extent.frames[i] = size_product(rows, extent.steps[i]);
    }
    return extent;
}

Extent extent_fitting(const Model *model, int64_t rows, const int32_t *const *field_lengths, bool coarse)
{
    const Graph *graph = &model->graph;
    const Rounding rounding = !coarse                      ? fine
                              : varying_lengths(graph) > 1 ? coarse_for_several
                                                           : coarse_for_one;
    Extent extent = {.rows = rows};
    for (int i = 0; i < graph->timelines.count; i++) {
        int64_t most = 0, total = 0;
        for (int64_t example = 0; example < rows; example++) {
            int64_t length = example_length(graph, i, field_lengths, example);
            most = max64(most, length);
            total += length;
        }
        derive_steps(graph, &extent, i,
                     min64(rounded_size(most, rounding), longest(model, &graph->timelines.items[i])));
        /* A frame costs so much that padding is worse than a new program. */
        if (graph->timelines.items[i].packed)
            extent.frames[i] =
                packed_size(total, rows * extent.steps[i], coarse && !graph->timelines.items[i].framed);
    }
    return extent;
}

static Tensor reserve(void *base, int64_t *bytes, ElementType type, int64_t rows, int64_t columns)
{
    Tensor tensor = tensor_at(base ? (char *)base + *bytes : NULL, type, rows, columns);
    *bytes += round_up(size_product(tensor_count(tensor), element_bytes(type)), ARENA_ALIGNMENT);
    return tensor;
}

static int64_t output_rows(const Objective *objective, const Extent *extent)
{
    const Shape shape = extent_shape(extent, objective->output->shape, objective->output->timeline);
    return size_product(extent->rows, shape_count(shape) / shape_last(shape));
}

static int64_t loss_rows(const Objective *objective, const Extent *extent)
{
    return objective_is_ctc(objective) ? extent->rows : output_rows(objective, extent);
}

void inputs_lay_out(Inputs *inputs, const Model *model, const Extent *extent, bool resident, void *base)
{
    const Graph *graph = &model->graph;
    const int64_t rows = extent->rows;
    int64_t *bytes = &inputs->bytes;
    *bytes = 0;
    inputs->state = reserve(base, bytes, TYPE_U8, 1, sizeof(StepState));
    inputs->update_states = reserve(base, bytes, TYPE_U8, update_state_count(graph), sizeof(StepState));
    inputs->loss_scales = reserve(base, bytes, TYPE_F32, model->objectives.count, 1);
    for (int i = 0; i < model->objectives.count; i++)
        inputs->weights[i] =
            model->schema->weighted || model->objectives.items[i].target->forecast
                ? reserve(base, bytes, TYPE_F32, loss_rows(&model->objectives.items[i], extent), 1)
                : (Tensor){0};
    inputs->examples = resident ? reserve(base, bytes, TYPE_I32, rows, 1) : (Tensor){0};
    for (int i = 0; i < model->schema->fields.count; i++) {
        const Field *field = &model->schema->fields.items[i];
        int64_t size = shape_count(extent_shape(extent, field->shape, graph->field_timelines[i]));
        const bool on_device = resident && i < model->schema->input_count;
        inputs->fields[i] = on_device ? (Tensor){0} : reserve(base, bytes, field->type, rows, size);
    }
    for (int i = 0; i < graph->timelines.count; i++) {
        inputs->timelines[i].lengths = reserve(base, bytes, TYPE_I32, rows, 1);
        if (!graph->timelines.items[i].packed)
            continue;
        inputs->timelines[i].places = reserve(base, bytes, TYPE_I32, extent->frames[i], 1);
        inputs->timelines[i].indices =
            reserve(base, bytes, TYPE_I32, size_product(rows, extent->steps[i]), 1);
        inputs->timelines[i].count = reserve(base, bytes, TYPE_I32, 1, 1);
    }
}

void results_lay_out(Results *results, const Model *model, const Extent *extent, void *base)
{
    int64_t *bytes = &results->bytes;
    *bytes = 0;
    bool has_penalty = false;
    for (int64_t i = 0; i < model->graph.parameters.count; i++)
        has_penalty |= model->graph.parameters.items[i]->l2 > 0;
    results->penalty = has_penalty ? reserve(base, bytes, TYPE_F32, 1, 1) : (Tensor){0};
    for (int i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        const int64_t width = shape_last(objective->output->shape), rows = output_rows(objective, extent);
        results->objectives[i].medians =
            objective->levels.count ? reserve(base, bytes, TYPE_F32, rows, objective_width(objective))
                                    : (Tensor){0};
        results->objectives[i].masks =
            objective->moves.steps.count ? reserve(base, bytes, TYPE_I32, rows, 1) : (Tensor){0};
        results->objectives[i].losses = reserve(base, bytes, TYPE_F32, loss_rows(objective, extent), 2);
        results->objectives[i].kept =
            objective->step_mask ? reserve(base, bytes, TYPE_F32, rows, 1) : (Tensor){0};
        results->objectives[i].predictions = objective->target->kind == FIELD_TOKENS
                                                 ? (Tensor){0}
                                                 : reserve(base, bytes, TYPE_F32, rows, width);
    }
    results->training_bytes = *bytes;
    for (const Objective *o = model->objectives.items; o < model->objectives.items + model->objectives.count;
         o++)
        if (objective_is_ctc(o))
            results->objectives[o - model->objectives.items].predictions =
                reserve(base, bytes, TYPE_F32, output_rows(o, extent), shape_last(o->output->shape));
    if (model->graph.decoder) {
        int64_t beams = extent->rows * graph_search(&model->graph)->beam_width;
        results->scores = reserve(base, bytes, TYPE_F32, beams, 1);
        results->tokens = reserve(base, bytes, TYPE_I32, beams, 1);
        results->parents = reserve(base, bytes, TYPE_I32, beams, 1);
    }
}
