/* Writes the next piece of a batch into a slot: its fields, lengths, frame indices and loss scales. */
#include <string.h>

#include "engine/run/prefetcher.h"

/* A loss is a mean over the whole batch's real rows, however the batch is cut up. */
static float loss_scale(const Prefetcher *prefetcher, const Objective *objective)
{
    const Value *output = objective->output;
    int64_t rows = shape_count(output->shape) / shape_last(output->shape), steps = prefetcher->batch.rows;
    if (output->timeline != NO_TIMELINE) {
        rows /= output->shape.sizes[0];
        steps = 0;
        for (int64_t example = 0; example < prefetcher->batch.rows; example++)
            steps += example_length(&prefetcher->model->graph, output->timeline, prefetcher->batch.lengths,
                                    example);
    }
    return (float)(objective->weight / (double)max64(1, rows * steps));
}

static bool next_batch(Prefetcher *prefetcher, Error *error)
{
    prefetcher->batch = (Batch){0};
    if (!prefetcher->cursor->next(prefetcher->cursor, &prefetcher->batch, error))
        return false;
    const Team *team = prefetcher->plan.team;
    const int64_t rank = team ? team->rank : 0;
    prefetcher->first_row = prefetcher->next_row = divide_up(prefetcher->batch.rows * rank, team_size(team));
    prefetcher->end_row = divide_up(prefetcher->batch.rows * (rank + 1), team_size(team));
    for (int i = 0;
         prefetcher->batch.rows && !prefetcher->plan.skip_targets && i < prefetcher->model->objectives.count;
         i++)
        prefetcher->loss_scales[i] = loss_scale(prefetcher, &prefetcher->model->objectives.items[i]);
    return true;
}

static void write_frame_indices(const Slot *slot, int timeline)
{
    const int32_t *lengths = slot->layout.timelines[timeline].lengths.data;
    int32_t *places = slot->layout.timelines[timeline].places.data;
    int32_t *indices = slot->layout.timelines[timeline].indices.data;
    const int64_t steps = slot->extent.steps[timeline];
    int32_t count = 0;
    for (int32_t place = 0; place < slot->extent.rows * steps; place++) {
        bool real = place % steps < lengths[place / steps];
        indices[place] = real ? count : -1;
        if (real)
            places[count++] = place;
    }
    *(int32_t *)slot->layout.timelines[timeline].count.data = count;
    for (; count < slot->extent.frames[timeline]; count++)
        places[count] = -1;
}

static void write_lengths(const Graph *graph, const Slot *slot, const int32_t *const *field_lengths)
{
    for (int timeline = 0; timeline < graph->timelines.count; timeline++) {
        int32_t *lengths = slot->layout.timelines[timeline].lengths.data;
        for (int64_t example = 0; example < slot->extent.rows; example++)
            lengths[example] = (int32_t)example_length(graph, timeline, field_lengths, example);
        if (graph->timelines.items[timeline].framed)
            write_frame_indices(slot, timeline);
    }
}

static bool check_indices(const Field *field, Tensor values, int64_t limit, const int64_t *examples,
                          Error *error)
{
    for (int64_t at = 0; at < tensor_count(values); at++) {
        double value = values.type == TYPE_F32   ? (double)((const float *)values.data)[at]
                       : values.type == TYPE_I32 ? ((const int32_t *)values.data)[at]
                                                 : ((const uint8_t *)values.data)[at];
        if (value >= 0 && value < (double)limit && value == floor(value))
            continue;
        return fail(error, STATUS_DATA,
                    "example %" PRId64 " of '%s' holds %g, but its embedding takes whole numbers "
                    "from 0 to %" PRId64,
                    examples[at / values.columns] + 1, field->name, value, limit - 1);
    }
    return true;
}

static bool read_fields(Prefetcher *prefetcher, const Slot *slot, Error *error)
{
    const Schema *schema = prefetcher->model->schema;
    const Graph *graph = &prefetcher->model->graph;
    const int64_t wanted = prefetcher->plan.skip_targets ? schema->input_count : schema->fields.count;
    Destination fields[MAX_FIELDS];
    for (int i = 0; i < schema->fields.count; i++) {
        const int timeline = graph->field_timelines[i];
        fields[i].data = i < wanted ? slot->layout.fields[i].data : NULL;
        fields[i].steps = timeline == NO_TIMELINE ? 0 : slot->extent.steps[timeline];
    }
    if (!prefetcher->cursor->read(prefetcher->cursor, slot->first, slot->extent.rows, fields, error))
        return false;
    for (int i = 0; i < schema->input_count; i++)
        if (graph->index_limits[i] && !check_indices(&schema->fields.items[i], slot->layout.fields[i],
                                                     graph->index_limits[i], slot->examples, error))
            return false;
    return true;
}

bool prefetcher_fill(Prefetcher *prefetcher, Slot *slot, bool *more, Error *error)
{
    const Model *model = prefetcher->model;
    if (prefetcher->next_row == prefetcher->end_row && !next_batch(prefetcher, error))
        return false;
    *more = prefetcher->batch.rows > 0;
    if (!*more)
        return true;
    const int64_t rows = min64(prefetcher->plan.micro_batch_rows, prefetcher->end_row - prefetcher->next_row);
    slot->first = prefetcher->next_row;
    prefetcher->next_row += rows;
    slot->starts_share = slot->first == prefetcher->first_row;
    slot->ends_share = prefetcher->next_row == prefetcher->end_row;

    const int32_t *lengths[MAX_FIELDS];
    for (int i = 0; i < model->schema->fields.count; i++) {
        bool told = prefetcher->batch.lengths[i] &&
                    (i < model->schema->input_count || !prefetcher->plan.skip_targets);
        lengths[i] = told ? prefetcher->batch.lengths[i] + slot->first : NULL;
    }
    slot->extent = extent_fitting(model, rows, lengths, prefetcher->coarse);
    inputs_lay_out(&slot->layout, model, &slot->extent, prefetcher->plan.resident, slot->host_inputs);
    write_lengths(&model->graph, slot, lengths);
    memcpy(slot->layout.loss_scales.data, prefetcher->loss_scales,
           (size_t)model->objectives.count * sizeof(float));
    memcpy(slot->examples, prefetcher->batch.examples + slot->first, (size_t)rows * sizeof *slot->examples);
    for (int64_t row = 0; prefetcher->plan.resident && row < rows; row++)
        ((int32_t *)slot->layout.examples.data)[row] = (int32_t)slot->examples[row];
    return rows == 0 || read_fields(prefetcher, slot, error);
}
