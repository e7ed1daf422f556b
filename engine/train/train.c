/* Puts the steps of train_once in order, and scores the weights that it delivers. */
#include "engine/train/train.h"

#include <math.h>

#include "engine/metrics/scores.h"
#include "engine/train/calibrate.h"
#include "engine/train/start.h"
#include "engine/train/widening.h"

static bool tune_thresholds(const Loop *loop, Model *model, Error *error)
{
    if (!objectives_tune_thresholds(model->objectives) || loop->dataset->fold == NO_FOLD)
        return true;
    Scorer *scorer = scorer_new(model->objectives, loop->dataset, SPLIT_VALIDATION, false);
    const bool scored = runner_evaluate(loop->runner, SPLIT_VALIDATION, scorer, error);
    if (scored)
        scorer_tune_thresholds(scorer, model->objectives);
    scorer_free(scorer);
    return scored;
}

typedef struct {
    Recorder *recorder;
    Split split;
} Watcher;

static bool record_outcome(void *context, const Outcome *outcome, Error *error)
{
    const Watcher *watcher = context;
    Recorder *recorder = watcher->recorder;
    return !recorder->outcome || recorder->outcome(recorder, watcher->split, outcome, error);
}

static bool score_split(const Loop *loop, Split split, Region *region, TrainResult *result, Error *error)
{
    if (loop->dataset->examples[split] == 0)
        return true;
    const int64_t first_score = result->scores.count;
    Scorer *scorer = scorer_new(loop->model->objectives, loop->dataset, split, false);
    Watcher watcher = {loop->recorder, split};
    const bool scored = runner_evaluate_watched(loop->runner, split, scorer, record_outcome, &watcher, error);
    if (scored)
        scores_add(region, &result->scores, scorer, split);
    scorer_free(scorer);
    TRY(scored);
    /* Weights can be finite and still so large that what they compute is not. */
    const Score *loss = &result->scores.items[first_score];
    return isfinite(loss->value) ||
           fail(error, STATUS_DIVERGED,
                "training diverged by step %" PRId64 ": %s is %g; try a lower learning_rate, or look for "
                "extreme values in that split",
                result->delivered_step, loss->name, fabs(loss->value));
}

static bool train(const TrainRequest *request, Loop *loop, Member *member, TrainResult *result, Error *error)
{
    Recorder *recorder = loop->recorder;
    TRY(train_start(request, member, loop, error));
    if (recorder->start)
        TRY(recorder->start(recorder, loop, error));
    TRY(kept_features_compute(loop->kept, loop->runner, error));
    TRY(loop_run(loop, error));
    TRY(loop_deliver(loop, request->region, &result->delivered_step, &result->scores, error));
    const bool alone = !request->training->folds && !request->training->refits; /* or see out_of_fold.h */
    if (alone && request->training->calibrate)
        TRY(calibrate_probabilities(loop, error));
    if (alone)
        TRY(widen_quantiles(loop, member->model, error));
    TRY(tune_thresholds(loop, member->model, error));
    TRY(score_split(loop, SPLIT_VALIDATION, request->region, result, error));
    if (!request->skips_test)
        TRY(score_split(loop, SPLIT_TEST, request->region, result, error));
    if (recorder->finish)
        TRY(recorder->finish(recorder, loop, error));
    TRY(loop->dataset->verify(loop->dataset, error));
    return runner_borrow(loop->runner, BLOCK_WEIGHTS, error) != NULL; /* from a GPU, into member->weights */
}

static bool train_as_asked(const TrainRequest *request, Dataset *dataset, Recorder *recorder, Member *member,
                           TrainResult *result, Error *error)
{
    Recorder no_recorder = {0};
    Loop loop = {.training = request->training,
                 .model = member->model,
                 .dataset = dataset,
                 .seed = request->seed,
                 .reporter = request->reporter,
                 .recorder = recorder ? recorder : &no_recorder,
                 .team = request->team,
                 .last_validation = request->last_validation};
    *result = (TrainResult){0};
    member->weights = NULL;
    bool trained = train(request, &loop, member, result, error);
    result->progress = loop.progress;
    result->stop_reason = loop.stop_reason;
    for (int64_t i = 0; i < loop.costs.count; i++)
        APPEND(request->region, result->costs, loop.costs.items[i]);
    /* Linked cards can only be released together, so no rank may still be waiting for a failed one. */
    trained = team_agree_on_success(request->team, trained, error);
    runner_close(loop.runner);
    loop_close(&loop);
    return trained;
}

bool train_once(const TrainRequest *request, Dataset *dataset, Recorder *recorder, Member *member,
                TrainResult *result, Error *error)
{
    if (request->member_index % 2 == 0)
        return train_as_asked(request, dataset, recorder, member, result, error);
    /* The decay is multiplied by the rate, so a step still shrinks the weights by the same share. */
    Training training = *request->training;
    Optimizer optimizer = *(const Optimizer *)training.optimizer.spec;
    optimizer.learning_rate *= training.alternate_rate_factor;
    optimizer.weight_decay /= training.alternate_rate_factor;
    training.optimizer.spec = &optimizer;
    TrainRequest alternate = *request;
    alternate.training = &training;
    return train_as_asked(&alternate, dataset, recorder, member, result, error);
}
