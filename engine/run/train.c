/* Training steps: a batch's pieces add up their gradients, and the last one brings the update. */
#include "engine/run/state.h"

static bool losses_are_finite(const Model *model, const Outcome *outcome)
{
    bool finite = isfinite(outcome->penalty);
    for (int64_t i = 0; i < model->objectives.count; i++)
        for (int64_t row = 0; row < outcome->count * outcome->targets[i].rows; row++)
            finite &= isfinite(outcome->targets[i].losses[2 * row]) != 0;
    return finite;
}

static bool score_oldest(Runner *runner, Error *error)
{
    PendingBatch pending;
    Outcome outcome;
    if (!pending_pop(runner, &runner->training, &pending, error))
        return false;
    micro_batch_outcome(runner, pending.slot, true, &outcome);
    if (!losses_are_finite(runner->request.model, &outcome))
        return fail_diverged(runner, &pending, error);
    bool scored =
        scorer_add(runner->own_scorer ? runner->own_scorer : runner->training_scorer, &outcome, error);
    prefetcher_release(&runner->training.prefetcher);
    return scored;
}

bool runner_settle(Runner *runner, Error *error)
{
    while (runner->training.count > 0)
        if (!score_oldest(runner, error))
            return false;
    if (!runner->has_own_scores)
        return true;
    runner->has_own_scores = false;
    return data_parallel_pool_scores(runner, runner->own_scorer, runner->training_scorer, error);
}

bool runner_start_pass(Runner *runner, const Pass *pass, Scorer *scorer, Error *error)
{
    if (!runner_settle(runner, error))
        return false;
    runner->training_scorer = scorer;
    PrefetchPlan plan = {runner->plan.partition.rows, .resident = runner->plan.resident_bytes > 0,
                         .team = runner->request.team};
    return prefetcher_start(&runner->training.prefetcher, pass, plan, error);
}

static bool train_on_micro_batch(Runner *runner, const Slot *slot, Error *error)
{
    ProgramKey key = micro_batch_key(slot, PURPOSE_GRADIENT);
    key.accumulates = !slot->starts_share;
    if (slot->ends_share && runner->request.team)
        return data_parallel_finish_batch(runner, slot, key, error);
    key.updates = slot->ends_share;
    return micro_batch_run(runner, &key, error);
}

bool runner_train_step(Runner *runner, int64_t step, double learning_rate, Error *error)
{
    StepState state =
        optimizer_step_state(runner->request.optimizer, runner->request.seed, step, learning_rate);
    for (bool done = false; !done;) {
        Slot *slot;
        if (!prefetcher_take(&runner->training.prefetcher, &slot, error))
            return false;
        if (!slot)
            return fail(error, STATUS_BUG, "step %" PRId64 " is past the end of its pass over the data",
                        step + 1);
        state.first_example = slot->first;
        *(StepState *)slot->layout.state.data = state;
        done = slot->ends_share;
        if (!micro_batch_upload(runner, slot, error) || !train_on_micro_batch(runner, slot, error) ||
            !pending_push(runner, &runner->training, slot, step, error) ||
            (pending_is_full(runner, &runner->training) && !score_oldest(runner, error)))
            return false;
    }
    return true;
}
