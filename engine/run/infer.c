/* Passes without training: scoring a split, and predicting for one. */
#include "engine/run/state.h"

bool runner_start_inference(Runner *runner, Split split, Work work, Error *error)
{
    const RunnerRequest *request = &runner->request;
    const bool scores = work.purpose == PURPOSE_SCORE;
    const Pass in_order = {split, request->batch_size, .shuffle_bytes = request->dataset->shuffle_bytes};
    const int64_t rows = min64(runner->plan.partition.rows, runner->inference_rows);
    const PrefetchPlan plan = {request->dataset, rows, .skip_targets = !scores,
                               .team = scores ? request->team : NULL};
    runner->inference = (Inference){work};
    TRY(runner_settle(runner, error));
    return prefetcher_start(&runner->scoring, &in_order, plan, error);
}

bool runner_next_outcome(Runner *runner, Outcome *outcome, bool *more, Error *error)
{
    Inference *inference = &runner->inference;
    if (inference->holds_slot)
        prefetcher_release(&runner->scoring);
    while (!inference->all_submitted && !executor_must_collect(runner->executor)) {
        const Prefetched *next;
        TRY(prefetcher_take(&runner->scoring, &next, error));
        inference->all_submitted = !next;
        if (next)
            TRY(executor_submit(runner->executor, next->micro_batch, inference->work, error));
    }
    *more = inference->holds_slot = executor_in_flight(runner->executor) > 0;
    outcome->dataset = runner->request.origin ? runner->request.origin : runner->request.dataset;
    return !*more || executor_collect(runner->executor, outcome, error);
}

void runner_stop_inference(Runner *runner)
{
    executor_discard(runner->executor);
    prefetcher_stop(&runner->scoring);
}

typedef struct {
    Runner *runner;
    Split split;
    Work work;
    Scorer *scorer;   /* NULL when predicting */
    OutcomeSink sink; /* may be NULL when scoring */
    void *context;
} WholePass;

static bool run_pass(const WholePass *pass, Error *error)
{
    Runner *runner = pass->runner;
    const int64_t total = runner->request.dataset->examples[pass->split];
    TRY(runner_start_inference(runner, pass->split, pass->work, error));
    for (int64_t done = 0;;) {
        Outcome outcome;
        bool more;
        TRY(runner_next_outcome(runner, &outcome, &more, error));
        if (!more)
            return true;
        if (pass->scorer)
            TRY(scorer_add(pass->scorer, &outcome, error));
        if (pass->sink)
            TRY(pass->sink(pass->context, &outcome, error));
        done += outcome.count * team_size(runner->scoring.plan.team);
        TRY(report_progress(runner->request.reporter, pass->scorer ? "scoring" : "predicting",
                            min64(done, total), total, "examples", error));
    }
}

static bool infer(const WholePass *pass, Error *error)
{
    const bool finished = run_pass(pass, error);
    runner_stop_inference(pass->runner);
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
    WholePass pass = {runner, split, work, scorer, watcher, context};
    if (!request->team)
        return infer(&pass, error);

    /* Each rank's batch norm has its own moving statistics. The leader's are saved, so score with those. */
    if (request->model->graph.mixes_examples)
        TRY(runner_follow_leader(runner, BLOCK_WEIGHTS, error));
    TRY(runner_settle(runner, error));
    pass.scorer = scorer_new_like(scorer, request->origin ? request->origin : request->dataset);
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
    return infer(&(WholePass){runner, split, work, NULL, sink, context}, error);
}
