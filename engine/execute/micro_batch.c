/* Lays out a micro-batch's inputs, writes its lengths and frame indices, and checks its embedding indices. */
#include <math.h>
#include <string.h>

#include "engine/execute/state.h"

static void write_frame_indices(const MicroBatch *micro_batch, int timeline)
{
    const Inputs *inputs = &micro_batch->inputs;
    const int32_t *lengths = inputs->timelines[timeline].lengths.data;
    int32_t *places = inputs->timelines[timeline].places.data;
    int32_t *indices = inputs->timelines[timeline].indices.data;
    const int64_t steps = micro_batch->extent.steps[timeline];
    int32_t count = 0;
    for (int32_t place = 0; place < micro_batch->extent.rows * steps; place++) {
        const bool real = place % steps < lengths[place / steps];
        indices[place] = real ? count : -1;
        if (real)
            places[count++] = place;
    }
    *(int32_t *)inputs->timelines[timeline].count.data = count;
    for (; count < micro_batch->extent.frames[timeline]; count++)
        places[count] = -1;
}

void executor_lay_out(const Executor *executor, MicroBatch *micro_batch, int64_t rows,
                      const int64_t *examples, const int32_t *const *field_lengths, bool resident)
{
    const Model *model = executor->spec.model;
    const Graph *graph = &model->graph;
    Inputs *inputs = &micro_batch->inputs;
    assert(rows <= executor->spec.rows);
    micro_batch->extent = extent_fitting(model, rows, field_lengths, executor->spec.backend->remote);
    inputs_lay_out(inputs, model, &micro_batch->extent, resident, ((Slot *)micro_batch)->host_inputs);

    for (int timeline = 0; timeline < graph->timelines.count; timeline++) {
        int32_t *lengths = inputs->timelines[timeline].lengths.data;
        for (int64_t row = 0; row < rows; row++)
            lengths[row] = (int32_t)example_length(graph, timeline, field_lengths, row);
        if (graph->timelines.items[timeline].packed)
            write_frame_indices(micro_batch, timeline);
    }
    memcpy(micro_batch->examples, examples, (size_t)rows * sizeof *examples);
    for (int64_t row = 0; resident && row < rows; row++)
        ((int32_t *)inputs->examples.data)[row] = (int32_t)examples[row];
}

void executor_set_weights(const Executor *executor, MicroBatch *micro_batch, const float *weights)
{
    const int64_t examples = micro_batch->extent.rows;
    for (int64_t example = 0; micro_batch->weights && example < examples; example++)
        micro_batch->weights[example] = weights ? weights[example] : 1;
    for (int64_t i = 0; examples > 0 && i < executor->spec.model->objectives.count; i++) {
        const Objective *objective = &executor->spec.model->objectives.items[i];
        const ForecastValue *forecast = micro_batch->forecasts[objective->field];
        const Tensor by_row = micro_batch->inputs.weights[i];
        const int64_t width = objective_width(objective);
        for (int64_t row = 0; row < by_row.rows; row++) {
            float weight = forecast ? forecast[row * width].weight : 1;
            for (int64_t column = 1; forecast && column < width; column++)
                weight = fminf(weight, forecast[row * width + column].weight);
            ((float *)by_row.data)[row] = weights ? weight * weights[row / (by_row.rows / examples)] : weight;
        }
    }
}

bool executor_check_indices(const Executor *executor, const MicroBatch *micro_batch, Error *error)
{
    const Model *model = executor->spec.model;
    for (int i = 0; i < model->schema->input_count; i++) {
        const int64_t limit = model->graph.index_limits[i];
        const Tensor values = micro_batch->inputs.fields[i];
        for (int64_t at = 0; limit > 0 && at < tensor_count(values); at++) {
            const double value = values.type == TYPE_F32   ? (double)((const float *)values.data)[at]
                                 : values.type == TYPE_I32 ? ((const int32_t *)values.data)[at]
                                                           : ((const uint8_t *)values.data)[at];
            if (value >= 0 && value < (double)limit && value == floor(value))
                continue;
            return fail(error, STATUS_DATA,
                        "example %" PRId64 " of '%s' holds %g, but its embedding takes whole numbers "
                        "from 0 to %" PRId64,
                        micro_batch->examples[at / values.columns] + 1, model->schema->fields.items[i].name,
                        value, limit - 1);
        }
    }
    return true;
}
