/* Trains one trial, and stops it early if it falls behind. */
#include <math.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/config/config.h"
#include "engine/jobs/fit/fit.h"
#include "engine/jobs/tune/state.h"
#include "engine/train/cross_stopping.h"
#include "engine/train/out_of_fold.h"
#include "engine/train/train.h"

typedef struct {
    Recorder recorder; /* first, so that its hooks can cast it to the run */
    Tune *tune;
    Region *region;
    SearchTrial *trial;
    PartReporter reporter;
    bool opening; /* it holds the job's mutex of that name */
    double best;  /* of the first member so far */
    Settings settings;
    Setup setup;
    ModelFile *init;
} TrialRun;

bool tune_settings(Region *region, const TuneRequest *request, const Tree *changes, bool for_trial,
                   Settings *settings, Error *error)
{
    Tree *config = tree_copy(region, request->settings->config);
    tree_remove(config, "tune");
    for (int64_t i = 0; i < tree_count(changes); i++)
        TRY(config_set_tree(region, request->options, config, tree_item(changes, i)->key,
                            tree_item(changes, i), error));
    Tree *data = tree_get(config, "data");
    if (for_trial)
        tree_remove(config, "expect");
    if (for_trial && data &&
        !tree_number(tree_get(data, "test"), &(double){0})) /* a share stays out of training */
        tree_remove(data, "test");
    TRY(settings_read(region, config, (TextList){0}, settings, error));
    if (for_trial) /* they have no score */
        settings->training.refits = 0;
    settings->name = request->settings->name;
    settings->output = request->settings->output;
    settings->resources = request->settings->resources;
    return data_check(settings->sections.data, error);
}

static bool try_value(Region *region, const TuneRequest *request, const SearchAxis *axis, double place,
                      Error *error)
{
    Tree *changes = tree_new(region, TREE_MAP);
    tree_set(region, changes, axis->path, axis_value(region, axis, place));
    Settings settings;
    return tune_settings(region, request, changes, true, &settings, error);
}

static bool check_axis(Region *region, const TuneRequest *request, SearchAxis *axis, Error *error)
{
    const size_t section = strcspn(axis->path, ".");
    if (strncmp(axis->path, "data", section) != 0 && strncmp(axis->path, "model", section) != 0 &&
        strncmp(axis->path, "training", section) != 0 && !text_equal(axis->path, "seed"))
        return fail_at(error, axis->written->key_place,
                       "'%.100s' does not change the model; a path starts with data, model or training",
                       axis->path);
    for (int64_t i = 0, count = tree_count(axis->choices); i < count; i++)
        TRY(try_value(region, request, axis, ((double)i + 0.5) / (double)count, error));
    if (axis->choices)
        return true;
    TRY(try_value(region, request, axis, 0, error));
    TRY(try_value(region, request, axis, 1, error));
    const SearchAxis fraction = {axis->path, axis->written, .low = axis->low + 0.5,
                                 .high = axis->low + 0.5 + 1e-9};
    axis->whole = axis->low == floor(axis->low) && axis->high == floor(axis->high) &&
                  !try_value(region, request, &fraction, 0, error);
    return true;
}

bool tune_check_axes(Region *region, const TuneRequest *request, Error *error)
{
    const SearchAxes axes = request->settings->tuning.axes;
    for (int64_t i = 0; i < axes.count; i++)
        TRY(check_axis(region, request, &axes.items[i], error));
    return true;
}

static void end_opening(TrialRun *run)
{
    if (run->opening)
        pthread_mutex_unlock(&run->tune->opening);
    run->opening = false;
}

static bool start_member(Recorder *self, const Loop *loop __attribute__((unused)),
                         Error *error __attribute__((unused)))
{
    end_opening((TrialRun *)self);
    return true;
}

static void reach_rung(TrialRun *run, double score)
{
    Tune *tune = run->tune;
    APPEND(run->region, run->trial->rungs, score);
    pthread_mutex_lock(&tune->reporter.lock);
    if (study_should_stop(tune->study, run->trial->rungs))
        run->trial->status = TRIAL_STOPPED;
    pthread_mutex_unlock(&tune->reporter.lock);
}

/* The early rungs divide the first member's budget evenly. */
static bool judge_validation(Recorder *self, Loop *loop, const HistoryRow *row,
                             Error *error __attribute__((unused)))
{
    TrialRun *run = (TrialRun *)self;
    const Score *score = scores_find(row->scores, run->tune->study->tuning->metric);
    if (!score || !isfinite(score->value))
        return true;
    run->best = (score->higher_is_better ? fmax : fmin)(run->best, score->value);
    const double done = loop->total_steps ? (double)row->step / (double)loop->total_steps
                                          : row->seconds / loop->training->max_time;
    const NumberList *rungs = &run->trial->rungs;
    while (run->trial->status == TRIAL_RUNNING && done < 1 && rungs->count < EARLY_RUNGS &&
           done * (EARLY_RUNGS + 1) >= (double)rungs->count + 1)
        reach_rung(run, run->best);
    loop->progress.stopped_early |= run->trial->status == TRIAL_STOPPED;
    return true;
}

static TrainRequest request_for(TrialRun *run, int64_t index)
{
    return (TrainRequest){.training = &run->settings.training,
                          .member_index = index,
                          .seed = member_seed((uint64_t)run->settings.seed, index),
                          .init = run->init ? model_file_member(run->init, index) : NULL,
                          .backend = run->setup.backend,
                          .memory = setup_member_limits(&run->setup, index),
                          .reporter = &run->reporter.reporter,
                          .region = run->region,
                          .skips_test = true,
                          .cache = run->setup.resources.cache};
}

/* Over the first `count` members, less those whose fold gives no such score, as one of a single class may. */
static double mean_score(const TrialRun *run, const TrainResult *results, int64_t count)
{
    double mean = 0, scored = 0;
    for (int64_t i = 0; i < count; i++) {
        const Score *score = scores_find(results[i].scores, run->tune->study->tuning->metric);
        if (score && isfinite(score->value))
            mean += (score->value - mean) / ++scored;
    }
    return mean;
}

static bool train_first_round(TrialRun *run, TrainResult *results, Error *error)
{
    SearchTrial *trial = run->trial;
    const Ensemble *ensemble = &run->setup.ensemble;
    for (int64_t i = 0; i < ensemble->members.count && trial->status == TRIAL_RUNNING; i++) {
        const TrainRequest request = request_for(run, i);
        run->recorder = (Recorder){.start = start_member, .row = i == 0 ? judge_validation : NULL};
        TRY(train_once(&request, ensemble->views.items[i], &run->recorder, &ensemble->members.items[i],
                       &results[i], error));
        const double score = mean_score(run, results, i + 1);
        while (trial->status == TRIAL_RUNNING && trial->rungs.count < EARLY_RUNGS)
            APPEND(run->region, trial->rungs, isnan(run->best) ? score : run->best);
        if (trial->status == TRIAL_RUNNING && i + 1 < ensemble->members.count)
            reach_rung(run, score);
    }
    return true;
}

static bool train_second_round(TrialRun *run, TrainResult *results, Error *error)
{
    const Ensemble *ensemble = &run->setup.ensemble;
    for (int64_t i = 0; i < ensemble->members.count; i++) {
        const int64_t validation =
            cross_stopping_choose(&run->settings.training, results, ensemble->members.count, i);
        if (validation)
            TRY(cross_stopping_train(request_for(run, i), validation, ensemble->views.items[i], NULL,
                                     &ensemble->members.items[i], &results[i], error));
    }
    return true;
}

static bool score_folds(TrialRun *run, Predictor *predictor, Scores *scores, Error *error)
{
    const Setup *setup = &run->setup;
    TRY(predictor_use(predictor, setup->ensemble.views, error));
    TRY(out_of_fold_tune(predictor, setup->ensemble.members, &run->settings.training, error));
    Scorer *scorer = scorer_new(setup->model->objectives, setup->dataset, SPLIT_VALIDATION, false);
    const bool scored = predictor_score(predictor, SPLIT_VALIDATION, scorer, NULL, NULL, error);
    if (scored)
        scores_add(run->region, scores, scorer, SPLIT_VALIDATION);
    scorer_free(scorer);
    return scored;
}

/* The same steps as in `fit`, so that the best trial's config trains to the same scores. */
static bool finish_folds(TrialRun *run, TrainResult *results, Scores *scores, Error *error)
{
    if (cross_stopping_applies(&run->settings.training, run->setup.dataset))
        TRY(train_second_round(run, results, error));
    const PredictorRequest request = setup_predictor_request(&run->setup);
    Predictor *predictor = predictor_open(&request);
    *scores = (Scores){0};
    const bool scored = score_folds(run, predictor, scores, error);
    predictor_close(predictor);
    return scored;
}

static bool train_members(TrialRun *run, Error *error)
{
    SearchTrial *trial = run->trial;
    Training *training = &run->settings.training;
    const char *metric = run->tune->study->tuning->metric;
    const int64_t members = run->setup.ensemble.members.count;
    if (run->setup.dataset->examples[SPLIT_VALIDATION] == 0)
        return fail(error, STATUS_USAGE, "it has no held-out rows");
    training->max_time /= (double)(members * (1 + cross_stopping_applies(training, run->setup.dataset)));
    TrainResult *results = NEW_ARRAY(run->region, TrainResult, members);
    TRY(train_first_round(run, results, error));
    if (trial->status != TRIAL_RUNNING)
        return true;
    Scores scores = results->scores;
    if (members > 1)
        TRY(finish_folds(run, results, &scores, error));
    TRY(scores_require(scores, metric, "tune.metric", (Place){0}, error));
    const double score = scores_find(scores, metric)->value;
    if (!isfinite(score))
        return fail(error, STATUS_DIVERGED, "its %s is not a number", metric);
    APPEND(run->region, trial->rungs, score);
    trial->status = TRIAL_FINISHED;
    trial->metrics = scores_write(run->region, scores);
    trial->commits = backbones_commits(run->region, run->setup.model);
    return true;
}

bool tune_run_trial(Tune *tune, Backend *backend, Region *region, SearchTrial *trial, Error *error)
{
    const double start = clock_seconds();
    TrialRun run = {.tune = tune,
                    .region = region,
                    .trial = trial,
                    .reporter = shared_reporter_part(&tune->reporter),
                    .best = NAN};
    Environment environment = tune->alone;
    environment.reporter = &run.reporter.reporter;
    setup_begin_lane(&run.setup, &tune->setup, &environment, backend, tune->lanes);
    pthread_mutex_lock(&tune->opening);
    run.opening = true;
    const bool trained = tune_settings(region, tune->request, trial_settings(region, tune->study, trial),
                                       true, &run.settings, error) &&
                         fit_prepare(&run.setup, &run.settings, &run.init, error) &&
                         train_members(&run, error);
    end_opening(&run);
    setup_close(&run.setup);
    model_file_close(run.init);
    trial->seconds = clock_seconds() - start;
    if (trained || error->status > STATUS_SIGNAL || error->status == STATUS_BUG)
        return trained;
    trial->status = TRIAL_FAILED;
    trial->failure = region_text(region, error->message);
    return true;
}
