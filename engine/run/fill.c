/* Reads the next micro-batch of a pass from the dataset into a slot. */
#include <string.h>

#include "engine/run/prefetcher.h"

/* A loss is a mean over the whole batch's real rows, however the batch is cut up. */
static float loss_scale(const Graph *graph, const Objective *objective, const Batch *batch)
{
    if (objective_is_ctc(objective))
        return (float)(objective->weight / (double)batch->rows);
    const Value *output = objective->output;
    int64_t rows = shape_count(output->shape) / shape_last(output->shape), steps = batch->rows;
    if (output->timeline != NO_TIMELINE) {
        rows /= output->shape.sizes[0];
        steps = 0;
        for (int64_t example = 0; example < batch->rows; example++)
            steps += example_length(graph, output->timeline, batch->lengths, example);
    }
    return (float)(objective->weight / (double)max64(1, rows * steps * max64(1, objective->levels.count)));
}

static bool next_batch(Prefetcher *prefetcher, Error *error)
{
    const Model *model = prefetcher->model;
    Batch *batch = &prefetcher->batch;
    *batch = (Batch){0};
    TRY(prefetcher->cursor->next(prefetcher->cursor, batch, error));
    const Team *team = prefetcher->plan.team;
    const int64_t rank = team ? team->rank : 0;
    prefetcher->first_row = prefetcher->next_row = divide_up(batch->rows * rank, team_size(team));
    prefetcher->end_row = divide_up(batch->rows * (rank + 1), team_size(team));
    const bool has_losses = batch->rows > 0 && !prefetcher->plan.skip_targets;
    for (int i = 0; i < model->objectives.count; i++)
        prefetcher->loss_scales[i] =
            has_losses ? loss_scale(&model->graph, &model->objectives.items[i], batch) : 0;
    return true;
}

typedef struct {
    Cursor *cursor;
    const Schema *schema;
    const Destination *fields;
    int64_t first, rows, parts;
} Reading;

static void read_part(void *context, int64_t part)
{
    const Reading *reading = context;
    const int64_t first = reading->rows * part / reading->parts,
                  end = reading->rows * (part + 1) / reading->parts;
    Destination fields[MAX_FIELDS];
    for (int i = 0; i < reading->schema->fields.count; i++) {
        char *data = reading->fields[i].data;
        fields[i] = (Destination){
            data ? data + first * executor_example_bytes(&reading->schema->fields.items[i]) : NULL};
    }
    Error error;
    const bool read =
        reading->cursor->read(reading->cursor, reading->first + first, end - first, fields, &error);
    assert(read);
}

/* With no loader, the backend's threads would be idle. Each reads the rows that it is about to compute on. */
static bool read_rows(const Prefetcher *prefetcher, int64_t first, const MicroBatch *micro_batch,
                      const Destination *fields, Error *error)
{
    enum { BYTES_WORTH_A_THREAD = 16 << 10 };
    Backend *backend = prefetcher->backend;
    const int64_t rows = micro_batch->extent.rows;
    if (prefetcher->has_loader || !prefetcher->batch.is_divisible || backend->remote)
        return prefetcher->cursor->read(prefetcher->cursor, first, rows, fields, error);
    const int64_t parts =
        min64(min64(backend->threads, rows), divide_up(micro_batch->inputs.bytes, BYTES_WORTH_A_THREAD));
    backend->run_tasks(backend, parts, read_part,
                       &(Reading){prefetcher->cursor, prefetcher->model->schema, fields, first, rows, parts});
    return true;
}

bool prefetcher_fill(Prefetcher *prefetcher, Prefetched *slot, bool *more, Error *error)
{
    const Model *model = prefetcher->model;
    const Schema *schema = model->schema;
    const Batch *batch = &prefetcher->batch;
    if (prefetcher->next_row == prefetcher->end_row)
        TRY(next_batch(prefetcher, error));
    *more = batch->rows > 0;
    if (!*more)
        return true;

    const int64_t first = slot->first_row = prefetcher->next_row;
    const int64_t rows = min64(prefetcher->plan.micro_batch_rows, prefetcher->end_row - first);
    prefetcher->next_row += rows;
    slot->starts_share = first == prefetcher->first_row;
    slot->ends_share = prefetcher->next_row == prefetcher->end_row;

    MicroBatch *micro_batch = slot->micro_batch;
    const int64_t fields_read = prefetcher->plan.skip_targets ? schema->input_count : schema->fields.count;
    const int32_t *lengths[MAX_FIELDS];
    for (int i = 0; i < schema->fields.count; i++)
        lengths[i] = i < fields_read && batch->lengths[i] ? batch->lengths[i] + first : NULL;
    executor_lay_out(prefetcher->executor, micro_batch, rows, batch->examples + first, lengths,
                     prefetcher->plan.resident);
    memcpy(micro_batch->inputs.loss_scales.data, prefetcher->loss_scales,
           (size_t)model->objectives.count * sizeof(float));
    if (rows == 0)
        return true;

    Destination fields[MAX_FIELDS];
    for (int i = 0; i < schema->fields.count; i++) {
        const int timeline = model->graph.field_timelines[i];
        fields[i].data = i < fields_read ? micro_batch->inputs.fields[i].data : NULL;
        fields[i].steps = timeline == NO_TIMELINE ? 0 : micro_batch->extent.steps[timeline];
        fields[i].forecast = micro_batch->forecasts[i];
    }
    TRY(read_rows(prefetcher, first, micro_batch, fields, error));
    executor_set_weights(prefetcher->executor, micro_batch, batch->weights ? batch->weights + first : NULL);
    return executor_check_indices(prefetcher->executor, micro_batch, error);
}
