/* Passes without training: scoring a split, and predicting for one. */
#include "engine/run/state.h"

typedef struct {
    Runner *runner;
    Split split;
    bool scores, searches;
    OutcomeSink sink;
    void *context;
    int64_t done;
} Inference;

static bool deliver_oldest(Inference *pass, const Sentence *sentences, Error *error)
{
    Runner *runner = pass->runner;
    const Model *model = runner->request.model;
    PendingBatch pending;
    Outcome outcome;
    if (!pending_pop(runner, &runner->scoring, &pending, error))
        return false;
    micro_batch_outcome(runner, pending.slot, pass->scores, &outcome);
    for (int64_t i = 0; i < model->objectives.count; i++)
        if (model->objectives.items[i].target->kind == FIELD_TOKENS)
            outcome.targets[i].sentences = sentences;
    bool taken = pass->sink(pass->context, &outcome, error);
    prefetcher_release(&runner->scoring.prefetcher);
    pass->done += outcome.count;
    const int64_t total = runner->request.dataset->examples[pass->split];
    return taken &&
           report_progress(runner->request.reporter, pass->scores ? "scoring" : "predicting",
                           min64(pass->done * team_size(runner->scoring.prefetcher.plan.team), total), total,
                           "examples", error);
}

/*
 * A search waits for the backend at every step, so there is nothing to gain by keeping its piece in flight.
 */
static bool infer_micro_batch(Inference *pass, Slot *slot, Error *error)
{
    Runner *runner = pass->runner;
    Region region = {0};
    const Sentence *sentences = NULL;
    ProgramKey key = micro_batch_key(slot, pass->scores ? PURPOSE_SCORE : PURPOSE_PREDICT);
    const bool empty = slot->extent.rows == 0;
    bool good = micro_batch_upload(runner, slot, error);
    if (good && !empty && (pass->scores || !pass->searches))
        good = micro_batch_run(runner, &key, error);
    if (good && !empty && pass->searches) {
        sentences = search_sentences(runner, &region, slot, error);
        good = sentences != NULL;
    }
    good = good && pending_push(runner, &runner->scoring, slot, 0, error);
    if (good && (pass->searches || pending_is_full(runner, &runner->scoring)))
        good = deliver_oldest(pass, sentences, error);
    region_free(&region);
    return good;
}

static bool infer(Inference *pass, Error *error)
{
    Runner *runner = pass->runner;
    PendingQueue *queue = &runner->scoring;
    const Pass in_order = {pass->split, runner->request.batch_size,
                           .shuffle_bytes = runner->request.dataset->shuffle_bytes};
    const PrefetchPlan plan = {runner->plan.partition.rows, .skip_targets = !pass->scores,
                               .team = pass->scores ? runner->request.team : NULL};
    bool good = runner_settle(runner, error) && prefetcher_start(&queue->prefetcher, &in_order, plan, error);
    for (Slot *slot = runner->slots; good && slot;)
        good = prefetcher_take(&queue->prefetcher, &slot, error) &&
               (!slot || infer_micro_batch(pass, slot, error));
    while (good && queue->count > 0)
        good = deliver_oldest(pass, NULL, error);

    Error ignored; /* after a failure, the slots must not be refilled under a transfer */
    backend_finish(runner->request.backend, &ignored);
    queue->count = 0;
    prefetcher_stop(&queue->prefetcher);
    return good;
}

typedef struct {
    Scorer *scorer;
    OutcomeSink watcher; /* or NULL */
    void *context;
} Scoring;

static bool add_to_scorer(void *context, const Outcome *outcome, Error *error)
{
    const Scoring *scoring = context;
    return scorer_add(scoring->scorer, outcome, error) &&
           (!scoring->watcher || scoring->watcher(scoring->context, outcome, error));
}

static bool evaluate_share(Runner *runner, Split split, Scoring scoring, Error *error)
{
    const bool searches = scorer_needs_sentences(scoring.scorer);
    return infer(&(Inference){runner, split, true, searches, add_to_scorer, &scoring}, error);
}

/* A signal to one rank stops all in the same way, so that they can still checkpoint together. */
static bool agree_on_signal(Team *team, bool finished, Error *error)
{
    int64_t signal = finished ? 0 : error->status - STATUS_SIGNAL;
    return signal >= 0 && team_agree(team, &signal, 1, error) &&
           (signal == 0 || fail(error, STATUS_SIGNAL + (int)signal, "stopped by signal %d", (int)signal));
}

bool runner_evaluate(Runner *runner, Split split, Scorer *scorer, Error *error)
{
    return runner_evaluate_watched(runner, split, scorer, NULL, NULL, error);
}

bool runner_evaluate_watched(Runner *runner, Split split, Scorer *scorer, OutcomeSink watcher, void *context,
                             Error *error)
{
    const RunnerRequest *request = &runner->request;
    if (!request->team)
        return evaluate_share(runner, split, (Scoring){scorer, watcher, context}, error);
    /* Each rank's batch norm has moved its own statistics. The leader's are the ones that are saved. */
    if (request->model->graph.mixes_examples && !runner_follow_leader(runner, BLOCK_WEIGHTS, error))
        return false;
    Scorer *own = scorer_new(request->model->objectives, request->dataset, split, false);
    const Scoring scoring = {own, watcher, context};
    bool good = runner_settle(runner, error) &&
                agree_on_signal(request->team, evaluate_share(runner, split, scoring, error), error) &&
                data_parallel_pool_scores(runner, own, scorer, error);
    scorer_free(own);
    return good;
}

bool runner_predict(Runner *runner, Split split, OutcomeSink sink, void *context, Error *error)
{
    bool searches = runner->request.model->graph.decoder != NULL;
    return infer(&(Inference){runner, split, false, searches, sink, context}, error);
}
