/* Training steps: a batch's micro-batches add up their gradients, and the last one also updates the weights.
 */
#include "engine/compile/optimizer.h"
#include "engine/compile/update.h"
#include "engine/run/state.h"

static bool score_oldest(Runner *runner, Error *error)
{
    Outcome outcome;
    TRY(executor_collect(runner->executor, &outcome, error));
    TRY(scorer_add(runner->own_scorer ? runner->own_scorer : runner->training_scorer, &outcome, error));
    prefetcher_release(&runner->training);
    return true;
}

bool runner_settle(Runner *runner, Error *error)
{
    while (executor_in_flight(runner->executor) > 0)
        TRY(score_oldest(runner, error));
    if (!runner->has_own_scores)
        return true;
    runner->has_own_scores = false;
    TRY(data_parallel_gather_average(runner, error));
    return data_parallel_pool_scores(runner, runner->own_scorer, runner->training_scorer, error);
}

bool runner_start_pass(Runner *runner, const Pass *pass, Scorer *scorer, Error *error)
{
    TRY(runner_settle(runner, error));
    runner->training_scorer = scorer;
    const PrefetchPlan plan = {runner->request.dataset, runner->plan.partition.rows,
                               .resident = runner->plan.resident_bytes > 0, .team = runner->request.team};
    return prefetcher_start(&runner->training, pass, plan, error);
}

bool runner_train_step(Runner *runner, int64_t step, double learning_rate, Error *error)
{
    const RunnerRequest *request = &runner->request;
    StepState state = optimizer_step_state(request->optimizer, request->seed, step, learning_rate);
    Work work = {PURPOSE_GRADIENT, .step = step};
    while (!work.updates) {
        const Prefetched *next;
        TRY(prefetcher_take(&runner->training, &next, error));
        if (!next)
            return fail(error, STATUS_BUG, "step %" PRId64 " is past the end of its pass over the data",
                        step + 1);
        state.first_example = next->first_row;
        *(StepState *)next->micro_batch->inputs.state.data = state;
        update_write_states(&request->model->graph, state, request->average_decay,
                            next->micro_batch->inputs.update_states);
        work.accumulates = !next->starts_share;
        work.updates = next->ends_share;
        if (work.updates && request->team)
            TRY(data_parallel_submit(runner, next->micro_batch, work, error));
        else
            TRY(executor_submit(runner->executor, next->micro_batch, work, error));
        if (executor_must_collect(runner->executor))
            TRY(score_oldest(runner, error));
    }
    return true;
}
