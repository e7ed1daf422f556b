/* A micro-batch's trip through the backend: up, through a program, down, and into an Outcome. */
#include <math.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/execute/state.h"
#include "engine/losses/ctc.h"
#include "engine/losses/forecast.h"
#include "engine/losses/quantiles.h"

/* Prepares the op, runs it once and waits for it. */
static bool run_alone(Backend *backend, const Op *op, double *seconds, Error *error)
{
    Prepared *prepared = backend->prepare(backend, op, 1, error);
    TRY(prepared);
    const double start = clock_seconds();
    const bool ran = backend->run(backend, prepared, error) && backend_finish(backend, error);
    *seconds = clock_seconds() - start;
    backend->discard(backend, prepared);
    return ran;
}

bool executor_zero_block(Executor *executor, Block block, int64_t bytes, Error *error)
{
    const Tensor values = tensor_at(executor->blocks[block], TYPE_F32, 1, bytes / (int64_t)sizeof(float));
    double seconds;
    return run_alone(executor->spec.backend, &(Op){OP_FILL, "", .fill = {values}}, &seconds, error);
}

bool executor_run_program(Executor *executor, const ProgramKey *key, Error *error)
{
    Backend *backend = executor->spec.backend;
    const Compiled *compiled = programs_get(&executor->programs, key, error);
    TRY(compiled);
    if (compiled->program.count == 0) /* as for a rank whose shards are empty */
        return true;
    if (!executor->tracer)
        return backend->run(backend, compiled->parts[0], error);
    for (const Op *op = compiled->program.ops; op < compiled->program.ops + compiled->program.count; op++) {
        double seconds;
        TRY(run_alone(backend, op, &seconds, error));
        executor->tracer(executor->tracer_context, op, seconds);
    }
    return true;
}

/* Queues the download of the results behind the work, and counts the micro-batch as in flight. */
static bool put_in_flight(Executor *executor, Slot *slot, Work work, Error *error)
{
    Backend *backend = executor->spec.backend;
    assert(!executor_must_collect(executor));
    TRY((work.purpose == PURPOSE_GRADIENT ? slot_download_training : slot_download)(executor, slot, error));
    executor->pending[executor->pending_count++] = (PendingBatch){slot, work, backend->mark(backend)};
    return true;
}

bool executor_submit(Executor *executor, MicroBatch *micro_batch, Work work, Error *error)
{
    Slot *slot = (Slot *)micro_batch;
    ProgramKey key = slot_program_key(slot, work.purpose);
    key.accumulates = work.accumulates;
    key.updates = work.updates;
    const bool has_rows = micro_batch->extent.rows > 0;
    const bool search_predicts = work.searches && work.purpose == PURPOSE_PREDICT;
    TRY(slot_upload(executor, slot, error));
    if (has_rows && !search_predicts)
        TRY(executor_run_program(executor, &key, error));
    if (has_rows && work.searches)
        TRY(executor_search(executor, slot, error));
    return put_in_flight(executor, slot, work, error);
}

bool executor_begin_buckets(Executor *executor, MicroBatch *micro_batch, Work work, Error *error)
{
    const Slot *slot = (Slot *)micro_batch;
    ProgramKey key = slot_program_key(slot, PURPOSE_GRADIENT);
    key.accumulates = work.accumulates;
    key.in_parts = true;
    executor->bucketed = NULL;
    TRY(slot_upload(executor, slot, error));
    if (micro_batch->extent.rows == 0)
        return true;
    executor->bucketed = programs_get(&executor->programs, &key, error);
    return executor->bucketed != NULL;
}

bool executor_run_bucket(Executor *executor, int bucket, Error *error)
{
    Backend *backend = executor->spec.backend;
    const Compiled *compiled = executor->bucketed;
    if (compiled)
        return !compiled->parts[bucket] || backend->run(backend, compiled->parts[bucket], error);
    /* A short last batch may leave a rank without a row. Its gradients are then zeros. */
    const int64_t bytes = executor_block_bytes(executor, BLOCK_GRADIENTS);
    return bucket > 0 || executor_zero_block(executor, BLOCK_GRADIENTS, bytes, error);
}

void executor_share_update(Executor *executor, const UpdateShare *share)
{
    executor->programs.compiler.share = share;
}

bool executor_run_norms(Executor *executor, MicroBatch *micro_batch, Error *error)
{
    const Slot *slot = (Slot *)micro_batch;
    const ProgramKey norms = {PURPOSE_NORMS, .inputs = slot->inputs, .results = slot->results};
    return executor_run_program(executor, &norms, error);
}

bool executor_end_buckets(Executor *executor, MicroBatch *micro_batch, Work work, Error *error)
{
    Slot *slot = (Slot *)micro_batch;
    const ProgramKey update = {PURPOSE_UPDATE, .inputs = slot->inputs, .results = slot->results};
    TRY(executor_run_program(executor, &update, error));
    return put_in_flight(executor, slot, work, error);
}

int executor_in_flight(const Executor *executor)
{
    return executor->pending_count;
}

/* A search has waited for the backend at every step, so there is nothing to gain by leaving it in flight. */
bool executor_must_collect(const Executor *executor)
{
    const int count = executor->pending_count;
    return count > 0 && (!executor->spec.backend->remote || count == MAX_IN_FLIGHT ||
                         executor->pending[count - 1].work.searches);
}

static void settle_quantiles(const Objective *objective, Tensor medians, TargetOutcome *outcome)
{
    float *quantiles = (float *)outcome->predictions, *losses = (float *)outcome->losses;
    quantiles_settle(objective, medians.rows, quantiles, medians.data);
    outcome->quantiles = quantiles;
    outcome->predictions = medians.data;
    for (int64_t row = 0; losses && row < medians.rows; row++)
        losses[2 * row] = losses[2 * row + 1] =
            quantiles_loss(objective, quantiles + row * shape_last(objective->output->shape),
                           (const float *)outcome->targets + row * medians.columns, NULL);
}

/* From here on a forecast is in its field's encoding, like any other prediction. */
static void settle_forecast(const Objective *objective, int64_t rows, TargetOutcome *outcome)
{
    const Field *target = objective->target;
    float *predictions = (float *)outcome->predictions, *quantiles = (float *)outcome->quantiles;
    float *targets = (float *)outcome->targets;
    if (target->normalized) {
        forecast_decode(target, outcome->forecast, rows, 1, predictions);
        forecast_decode(target, outcome->forecast, rows, objective->levels.count, quantiles);
        for (int64_t at = 0; targets && at < rows * objective_width(objective); at++)
            targets[at] = isnan(outcome->forecast[at].actual) ? 0 : outcome->forecast[at].actual;
    }
    quantiles_widen(objective, rows, quantiles, predictions);
}

static const Sentence *decode_ctc(Region *region, const Objective *objective, int64_t examples,
                                  const TargetOutcome *outcome)
{
    const int64_t width = objective_width(objective),
                  padded = outcome->lengths ? outcome->steps : objective->output->shape.sizes[0];
    Sentence *sentences = NEW_ARRAY(region, Sentence, examples);
    for (int64_t example = 0; example < examples; example++) {
        const int64_t steps = outcome->lengths ? outcome->lengths[example] : padded;
        const float *logits = outcome->predictions + example * padded * width;
        int32_t *tokens = NEW_ARRAY(region, int32_t, steps);
        sentences[example] =
            (Sentence){tokens, ctc_decode(logits, steps, width, tokens), !all_finite(logits, steps * width)};
    }
    return sentences;
}

/* From here on the steps are gone: an example has one loss and, unless it was trained on, a sentence. */
static void settle_ctc(Region *region, const Objective *objective, const PendingBatch *pending,
                       TargetOutcome *outcome)
{
    const Sentence *sentences =
        pending->work.purpose == PURPOSE_GRADIENT
            ? NULL
            : decode_ctc(region, objective, pending->slot->micro_batch.extent.rows, outcome);
    *outcome = (TargetOutcome){.rows = 1, .steps = 1, .losses = outcome->losses, .sentences = sentences};
}

static void read_outcome(Executor *executor, const PendingBatch *pending, Outcome *outcome)
{
    const Model *model = executor->spec.model;
    const MicroBatch *micro_batch = &pending->slot->micro_batch;
    const bool scored = pending->work.purpose != PURPOSE_PREDICT;
    Results results;
    results_lay_out(&results, model, &micro_batch->extent, pending->slot->host_results);
    region_free(&executor->ctc_region);
    outcome->count = micro_batch->extent.rows;
    outcome->examples = micro_batch->examples;
    outcome->weights = micro_batch->weights;
    const bool has_penalty = scored && outcome->count > 0 && tensor_present(results.penalty);
    outcome->penalty = has_penalty ? *(const float *)results.penalty.data : 0;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        const int timeline = objective->output->timeline;
        const bool has_sentences = pending->work.searches && objective_is_searched(objective);
        outcome->targets[i] = (TargetOutcome){
            .rows = results.objectives[i].losses.rows / max64(outcome->count, 1),
            .steps = timeline == NO_TIMELINE ? 1 : micro_batch->extent.steps[timeline],
            .lengths = timeline == NO_TIMELINE ? NULL : micro_batch->inputs.timelines[timeline].lengths.data,
            .losses = scored ? results.objectives[i].losses.data : NULL,
            .predictions = results.objectives[i].predictions.data,
            .targets = scored ? micro_batch->inputs.fields[objective->field].data : NULL,
            .sentences = has_sentences ? executor->sentences : NULL,
            .forecast = micro_batch->forecasts[objective->field],
            .kept = scored ? results.objectives[i].kept.data : NULL,
        };
        if (scored && mask_moves_apply(&objective->moves, pending->work.purpose == PURPOSE_GRADIENT))
            outcome->targets[i].targets = results.objectives[i].masks.data;
        if (objective_is_ctc(objective))
            settle_ctc(&executor->ctc_region, objective, pending, &outcome->targets[i]);
        if (objective->levels.count > 0)
            settle_quantiles(objective, results.objectives[i].medians, &outcome->targets[i]);
        if (objective->target->forecast || objective->widening.count > 0)
            settle_forecast(objective, outcome->count * outcome->targets[i].rows, &outcome->targets[i]);
    }
}

static bool losses_are_finite(const Model *model, const Outcome *outcome)
{
    bool finite = isfinite(outcome->penalty);
    for (int64_t i = 0; i < model->objectives.count; i++)
        for (int64_t row = 0; row < outcome->count * outcome->targets[i].rows; row++)
            finite &= isfinite(outcome->targets[i].losses[2 * row]) != 0;
    return finite;
}

bool executor_collect(Executor *executor, Outcome *outcome, Error *error)
{
    assert(executor->pending_count > 0);
    Backend *backend = executor->spec.backend;
    const PendingBatch oldest = executor->pending[0];
    executor->pending_count--;
    memmove(executor->pending, executor->pending + 1, (size_t)executor->pending_count * sizeof oldest);
    TRY(backend->wait(backend, oldest.mark, error));
    read_outcome(executor, &oldest, outcome);
    if (oldest.work.purpose == PURPOSE_GRADIENT && !losses_are_finite(executor->spec.model, outcome))
        return executor_fail_diverged(executor, &oldest, error);
    return true;
}

void executor_discard(Executor *executor)
{
    Error ignored;
    backend_finish(executor->spec.backend, &ignored);
    executor->pending_count = 0;
}
