/* The figures of a run with folds: out of fold, by fold, and of the members together on the test split. */
#include "engine/jobs/fit/folds.h"
#include "engine/train/out_of_fold.h"

static bool score_split(Fit *fit, Predictor *predictor, Split split, Error *error)
{
    const Setup *setup = &fit->setup;
    ReportData *shown = split == fit->report_data->split ? fit->report_data : NULL;
    Scorer *scorer = scorer_new(setup->model->objectives, setup->dataset, split, false);
    const bool scored =
        predictor_score(predictor, split, scorer, shown ? report_data_add : NULL, shown, error);
    if (scored)
        scores_add(fit->region, &fit->summary->metrics, scorer, split);
    scorer_free(scorer);
    return scored;
}

static void list_folds(Fit *fit, Predictor *predictor)
{
    Region *region = fit->region;
    const int64_t count = fit->setup.ensemble.members.count;
    Scores *lists = NEW_ARRAY(region, Scores, count);
    if (views_count_folds(fit->setup.ensemble.views) < 2)
        return;
    for (int64_t i = 0; i < count; i++) {
        if (fit->setup.ensemble.views.items[i]->fold == NO_FOLD)
            continue;
        const TrainResult *trained = &fit->trained[i];
        const int64_t steps = loop_epoch_steps(&fit->settings->training, fit->setup.ensemble.views.items[i]);
        FoldSummary fold = {divide_up(trained->progress.step, steps),
                            divide_up(trained->delivered_step, steps)};
        scores_add_prefixed(region, &fold.metrics, predictor_fold_scores(predictor, i), SPLIT_VALIDATION);
        lists[fit->summary->folds.count] = fold.metrics;
        APPEND(region, fit->summary->folds, fold);
    }
    fit->summary->spread = scores_spread(region, lists, fit->summary->folds.count);
}

/* The training figures come first in each member's scores. */
static void average_training_figures(Fit *fit)
{
    const int64_t members = fit->setup.ensemble.members.count;
    Scores *metrics = &fit->summary->metrics;
    scores_add_names(fit->region, metrics, fit->setup.model->objectives, SPLIT_TRAIN);
    for (int64_t i = 0; i < metrics->count; i++) {
        metrics->items[i].value = 0;
        for (int64_t m = 0; m < members; m++)
            metrics->items[i].value += fit->trained[m].scores.items[i].value / (double)members;
    }
}

static bool score_folds(Fit *fit, Predictor *predictor, Error *error)
{
    const Setup *setup = &fit->setup;
    const bool has_test = setup->dataset->examples[SPLIT_TEST] > 0;
    TRY(predictor_use(predictor, setup->ensemble.views, error));
    TRY(out_of_fold_tune(predictor, setup->ensemble.members, &fit->settings->training, error));
    fit->report_data = report_data_new(fit->region, setup->model, setup->dataset,
                                       has_test ? SPLIT_TEST : SPLIT_VALIDATION, error);
    TRY(fit->report_data);
    average_training_figures(fit);
    TRY(score_split(fit, predictor, SPLIT_VALIDATION, error));
    list_folds(fit, predictor);
    return true;
}

static bool score_test(Fit *fit, Error *error)
{
    const Ensemble delivered = ensemble_delivered(&fit->setup.ensemble);
    PredictorRequest request = setup_predictor_request(&fit->setup);
    request.members = delivered.members;
    Predictor *predictor = predictor_open(&request);
    const bool scored =
        predictor_use(predictor, delivered.views, error) && score_split(fit, predictor, SPLIT_TEST, error);
    predictor_close(predictor);
    return scored;
}

bool folds_score(Fit *fit, Error *error)
{
    const PredictorRequest request = setup_predictor_request(&fit->setup);
    Predictor *predictor = predictor_open(&request);
    const bool scored = score_folds(fit, predictor, error);
    predictor_close(predictor);
    TRY(scored);
    if (fit->report_data->split == SPLIT_TEST)
        TRY(score_test(fit, error));
    TRY(fit_score_naive(fit, fit->summary->metrics, error));
    return fit->setup.dataset->verify(fit->setup.dataset, error);
}
