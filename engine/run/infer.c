/* Passes without training: scoring a split, and predicting for one. */
#include "engine/run/state.h"

typedef struct {
    Runner *runner;
    Split split;
    Work work;
    Scorer *scorer;   /* NULL when predicting */
    OutcomeSink sink; /* may be NULL when scoring */
    void *context;
    int64_t done;
} Inference;

static bool deliver_oldest(Inference *pass, Error *error)
{
    Runner *runner = pass->runner;
    Outcome outcome;
    TRY(executor_collect(runner->executor, &outcome, error));
    if (pass->scorer)
        TRY(scorer_add(pass->scorer, &outcome, error));
    if (pass->sink)
        TRY(pass->sink(pass->context, &outcome, error));
    prefetcher_release(&runner->scoring);
    pass->done += outcome.count;
    const int64_t total = runner->request.dataset->examples[pass->split];
    return report_progress(runner->request.reporter, pass->scorer ? "scoring" : "predicting",
                           min64(pass->done * team_size(runner->scoring.plan.team), total), total, "examples",
                           error);
}

static bool run_pass(Inference *pass, Error *error)
{
    Runner *runner = pass->runner;
    const RunnerRequest *request = &runner->request;
    const Pass in_order = {pass->split, request->batch_size,
                           .shuffle_bytes = request->dataset->shuffle_bytes};
    const PrefetchPlan plan = {request->dataset, runner->plan.partition.rows, .skip_targets = !pass->scorer,
                               .team = pass->scorer ? request->team : NULL};
    TRY(runner_settle(runner, error));
    TRY(prefetcher_start(&runner->scoring, &in_order, plan, error));
    for (;;) {
        const Prefetched *next;
        TRY(prefetcher_take(&runner->scoring, &next, error));
        if (!next)
            break;
        TRY(executor_submit(runner->executor, next->micro_batch, pass->work, error));
        if (executor_must_collect(runner->executor))
            TRY(deliver_oldest(pass, error));
    }
    while (executor_in_flight(runner->executor) > 0)
        TRY(deliver_oldest(pass, error));
    return true;
}

static bool infer(Inference *pass, Error *error)
{
    const bool finished = run_pass(pass, error);
    executor_discard(pass->runner->executor);
    prefetcher_stop(&pass->runner->scoring);
    return finished;
}

/* A signal to one rank stops all in the same way, so that they can still checkpoint together. */
static bool agree_on_signal(Team *team, bool finished, Error *error)
{
    if (!finished && error->status < STATUS_SIGNAL)
        return false;
    int64_t signal = finished ? 0 : error->status - STATUS_SIGNAL;
    TRY(team_agree(team, &signal, 1, error));
    return signal == 0 || fail(error, STATUS_SIGNAL + (int)signal, "stopped by signal %d", (int)signal);
}

bool runner_evaluate(Runner *runner, Split split, Scorer *scorer, Error *error)
{
    return runner_evaluate_watched(runner, split, scorer, NULL, NULL, error);
}

bool runner_evaluate_watched(Runner *runner, Split split, Scorer *scorer, OutcomeSink watcher, void *context,
                             Error *error)
{
    const RunnerRequest *request = &runner->request;
    const Work work = {PURPOSE_SCORE, .searches = scorer_needs_sentences(scorer)};
    Inference pass = {runner, split, work, scorer, watcher, context};
    if (!request->team)
        return infer(&pass, error);

    /* Each rank's batch norm has its own moving statistics. The leader's are saved, so score with those. */
    if (request->model->graph.mixes_examples)
        TRY(runner_follow_leader(runner, BLOCK_WEIGHTS, error));
    TRY(runner_settle(runner, error));
    pass.scorer = scorer_new(request->model->objectives, request->dataset, split, false);
    pass.work.searches = scorer_needs_sentences(pass.scorer);
    const bool finished = infer(&pass, error);
    const bool pooled = agree_on_signal(request->team, finished, error) &&
                        data_parallel_pool_scores(runner, pass.scorer, scorer, error);
    scorer_free(pass.scorer);
    return pooled;
}

bool runner_predict(Runner *runner, Split split, OutcomeSink sink, void *context, Error *error)
{
    const Work work = {PURPOSE_PREDICT, .searches = runner->request.model->graph.decoder != NULL};
    return infer(&(Inference){runner, split, work, NULL, sink, context}, error);
}
