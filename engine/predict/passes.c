/* A Predictor's passes: every member runs the same micro-batch, and their outcomes become one. */
#include "engine/predict/state.h"

typedef struct {
    Split split;
    Work work;
    int64_t first, end; /* the members that take part */
    Scorer *scorer;     /* NULL when predicting */
    OutcomeSink sink;   /* may be NULL when scoring */
    void *context;
} MemberPass;

static bool start_member(Predictor *predictor, int64_t index, const MemberPass *pass, Error *error)
{
    Seat *seat = &predictor->seats[index];
    if (!seat->runner) {
        seat->request.weights = predictor->request.members.items[index].weights;
        assert(seat->request.weights);
        seat->runner = runner_open_planned(&seat->request, &seat->plan, error);
        TRY(seat->runner);
        TRY(runner_return(seat->runner, BLOCK_WEIGHTS, error));
    }
    return runner_start_inference(seat->runner, pass->split, pass->work, error);
}

static bool next_outcome(Predictor *predictor, const MemberPass *pass, Outcome *outcome, bool *more,
                         Error *error)
{
    const Model *model = predictor_model(predictor);
    TRY(runner_next_outcome(predictor->seats[pass->first].runner, outcome, more, error));
    if (!*more || pass->end - pass->first == 1)
        return true;
    Average *average = &predictor->average;
    TRY(average_start(average, model, outcome, error));
    average_add(average, predictor->seats[pass->first].model, outcome);
    for (int64_t i = pass->first + 1; i < pass->end; i++) {
        Outcome other;
        TRY(runner_next_outcome(predictor->seats[i].runner, &other, more, error));
        assert(*more && other.count == outcome->count);
        average_add(average, predictor->seats[i].model, &other);
    }
    average_finish(average, predictor->seats[pass->first].model, outcome);
    return true;
}

static bool deliver_outcomes(Predictor *predictor, const MemberPass *pass, Error *error)
{
    const int64_t total = predictor->views.items[pass->first]->examples[pass->split];
    for (int64_t i = pass->first; i < pass->end; i++) {
        if (predictor->views.items[i]->examples[pass->split] != total)
            return fail(error, STATUS_DATA, "the model's members do not agree on which rows are usable");
        TRY(start_member(predictor, i, pass, error));
    }
    for (int64_t done = 0;;) {
        Outcome outcome;
        bool more;
        TRY(next_outcome(predictor, pass, &outcome, &more, error));
        if (!more)
            return true;
        if (pass->scorer)
            TRY(scorer_add(pass->scorer, &outcome, error));
        if (pass->sink)
            TRY(pass->sink(pass->context, &outcome, error));
        done += outcome.count;
        TRY(report_progress(predictor->request.reporter, pass->scorer ? "scoring" : "predicting", done, total,
                            "examples", error));
    }
}

static bool run_pass(Predictor *predictor, const MemberPass *pass, Error *error)
{
    const bool finished = deliver_outcomes(predictor, pass, error);
    for (int64_t i = pass->first; i < pass->end; i++)
        if (predictor->seats[i].runner)
            runner_stop_inference(predictor->seats[i].runner);
    return finished;
}

bool predictor_predict(Predictor *predictor, Split split, OutcomeSink sink, void *context, Error *error)
{
    const Work work = {PURPOSE_PREDICT, .searches = predictor_model(predictor)->graph.decoder != NULL};
    return run_pass(predictor, &(MemberPass){split, work, 0, predictor->views.count, NULL, sink, context},
                    error);
}

static bool score_fold(Predictor *predictor, int64_t index, MemberPass pass, Error *error)
{
    Scorer *pooled = pass.scorer;
    pass.scorer = scorer_new_like(pooled, predictor->views.items[index]);
    pass.first = index;
    pass.end = index + 1;
    const bool scored = run_pass(predictor, &pass, error) && scorer_absorb(pooled, pass.scorer, error);
    predictor->seats[index].fold_scores = scorer_scores(&predictor->region, pass.scorer);
    scorer_free(pass.scorer);
    return scored;
}

bool predictor_score(Predictor *predictor, Split split, Scorer *scorer, OutcomeSink watcher, void *context,
                     Error *error)
{
    const Work work = {PURPOSE_SCORE, .searches = scorer_needs_sentences(scorer)};
    const MemberPass pass = {split, work, 0, predictor->views.count, scorer, watcher, context};
    if (split == SPLIT_TEST || !views_hold_folds(predictor->views))
        return run_pass(predictor, &pass, error);
    for (int64_t i = 0; i < predictor->views.count; i++)
        if (predictor->views.items[i]->examples[split] > 0)
            TRY(score_fold(predictor, i, pass, error));
    return true;
}

Scores predictor_fold_scores(const Predictor *predictor, int64_t member)
{
    return predictor->seats[member].fold_scores;
}
