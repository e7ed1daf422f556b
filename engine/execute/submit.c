/* One piece's trip through the backend: up, through a program, down, and into an Outcome. */
#include <string.h>

#include "engine/base/clock.h"
#include "engine/run/state.h"

enum { MOST_PENDING = 2 }; /* on a remote backend: one runs while the next waits in its queue */

ProgramKey micro_batch_key(const Slot *slot, Purpose purpose)
{
    return (ProgramKey){purpose, .resident = tensor_present(slot->layout.examples), .extent = slot->extent,
                        .inputs = slot->inputs, .results = slot->results};
}

static bool run_timed(Backend *backend, const Op *ops, int64_t count, double *seconds, Error *error)
{
    Prepared *prepared = backend->prepare(backend, ops, count, error);
    if (!prepared)
        return false;
    double start = clock_seconds();
    bool ran = backend->run(backend, prepared, error) && backend_finish(backend, error);
    *seconds = clock_seconds() - start;
    backend->discard(backend, prepared);
    return ran;
}

bool run_ops(Backend *backend, const Op *ops, int64_t count, Error *error)
{
    double seconds;
    return run_timed(backend, ops, count, &seconds, error);
}

bool micro_batch_upload(Runner *runner, const Slot *slot, Error *error)
{
    Backend *backend = runner->request.backend;
    const Relay *relay = &slot->inputs_relay;
    if (!backend->remote)
        return true;
    TRY(backend->upload(backend, relay->block, slot->host_inputs, slot->layout.bytes, error));
    return !relay->copy || backend->run(backend, relay->copy, error);
}

bool micro_batch_run(Runner *runner, const ProgramKey *key, Error *error)
{
    Backend *backend = runner->request.backend;
    const Compiled *compiled = programs_get(&runner->programs, key, error);
    if (!compiled)
        return false;
    if (!runner->tracer)
        return backend->run(backend, compiled->parts[0], error);
    for (const Op *op = compiled->program.ops; op < compiled->program.ops + compiled->program.count; op++) {
        double seconds;
        if (!run_timed(backend, op, 1, &seconds, error))
            return false;
        runner->tracer(runner->tracer_context, op, seconds);
    }
    return true;
}

bool micro_batch_download(Runner *runner, const Slot *slot, Error *error)
{
    Backend *backend = runner->request.backend;
    const Relay *relay = &slot->results_relay;
    if (!backend->remote)
        return true;
    TRY(!relay->copy || backend->run(backend, relay->copy, error));
    Results results;
    results_lay_out(&results, runner->request.model, &slot->extent, NULL);
    return backend->download(backend, slot->host_results, relay->block, results.bytes, error);
}

void micro_batch_outcome(const Runner *runner, const Slot *slot, bool scored, Outcome *outcome)
{
    const Model *model = runner->request.model;
    Results results;
    results_lay_out(&results, model, &slot->extent, slot->host_results);
    outcome->count = slot->extent.rows;
    outcome->examples = slot->examples;
    outcome->penalty = scored && outcome->count > 0 && tensor_present(results.penalty)
                           ? *(const float *)results.penalty.data
                           : 0;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        const int timeline = objective->output->timeline;
        outcome->targets[i] = (TargetOutcome){
            .rows = results.objectives[i].losses.rows / max64(outcome->count, 1),
            .steps = timeline == NO_TIMELINE ? 1 : slot->extent.steps[timeline],
            .lengths = timeline == NO_TIMELINE ? NULL : slot->layout.timelines[timeline].lengths.data,
            .losses = scored ? results.objectives[i].losses.data : NULL,
            .predictions = results.objectives[i].predictions.data,
            .targets = scored ? slot->layout.fields[objective->field].data : NULL,
        };
    }
}

bool pending_push(Runner *runner, PendingQueue *queue, Slot *slot, int64_t step, Error *error)
{
    Backend *backend = runner->request.backend;
    if (!micro_batch_download(runner, slot, error))
        return false;
    queue->pending[queue->count++] = (PendingBatch){slot, backend->mark(backend), step};
    return true;
}

bool pending_is_full(const Runner *runner, const PendingQueue *queue)
{
    return queue->count > (runner->request.backend->remote ? MOST_PENDING : 0);
}

bool pending_pop(Runner *runner, PendingQueue *queue, PendingBatch *pending, Error *error)
{
    Backend *backend = runner->request.backend;
    *pending = queue->pending[0];
    memmove(queue->pending, queue->pending + 1, (size_t)--queue->count * sizeof *pending);
    return backend->wait(backend, pending->mark, error);
}
