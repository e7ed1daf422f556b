/* The job behind `trainer eval`. */
#include "engine/jobs/evaluate.h"

#include "engine/metrics/scores.h"

static DataRequest data_for(const EvaluateRequest *request)
{
    return (DataRequest){request->source ? DATA_SCORE : DATA_TRAIN, request->data, .source = request->source,
                         .folds = request->source ? 0 : model_file_folds(request->file)};
}

static bool choose_split(const Setup *setup, const EvaluateRequest *request, Split *split, Error *error)
{
    const Dataset *dataset = setup->dataset;
    *split = request->source || dataset->examples[SPLIT_TEST] ? SPLIT_TEST : SPLIT_VALIDATION;
    if (dataset->examples[*split] == 0)
        return request->source
                   ? fail(error, STATUS_DATA,
                          "--data holds no example with a target, so there is nothing to score")
                   : fail(error, STATUS_USAGE,
                          "%s was trained with no test or validation data; name some with --data SOURCE",
                          request->file->path);
    if (!request->source && dataset->fingerprint != request->file->notes.fingerprint)
        report_warning(
            setup->environment->reporter,
            "the data has changed since %s was trained, so these may not be the rows that were held out",
            request->file->path);
    return true;
}

/* Losses are given on the scales of `scales`, so that two models' can be compared. */
static bool score(Setup *setup, Split split, const Schema *scales, Region *region, Scores *scores,
                  Error *error)
{
    Scorer *scorer = scorer_new(setup->model->objectives, setup->dataset, split, false);
    if (scales)
        scorer_use_scales(scorer, scales);
    bool scored = predictor_score(setup->predictor, split, scorer, NULL, NULL, error) &&
                  setup->dataset->verify(setup->dataset, error);
    if (scored)
        *scores = scorer_scores(region, scorer);
    scorer_free(scorer);
    return scored;
}

static Scores measure_spread(Region *region, const Predictor *predictor, int64_t folds)
{
    Scores *lists = NEW_ARRAY(region, Scores, folds);
    for (int64_t i = 0; i < folds; i++)
        lists[i] = predictor_fold_scores(predictor, i);
    return scores_spread(region, lists, folds);
}

static bool score_baseline(const Setup *first, const EvaluateRequest *request, Region *region,
                           Evaluation *evaluation, Error *error)
{
    DataRequest data = data_for(request);
    if (!request->source)
        data.settings = first->dataset->settings;
    data.seeks_training_rows = true;
    Setup setup;
    setup_begin_beside(&setup, first);
    bool scored = setup_from_model_file(&setup, request->baseline, data, error) &&
                  score(&setup, evaluation->split, &first->dataset->schema, region,
                        &evaluation->baseline_scores, error);
    if (scored) {
        setup_report_trained_rows(&setup, request->baseline, evaluation->split);
        scores_warn_of_non_finite(evaluation->baseline_scores,
                                  region_format(region, " of %s", request->baseline->path),
                                  first->environment->reporter);
    }
    setup_close(&setup);
    if (!scored)
        error_prepend(error, "scoring the baseline %s: ", request->baseline->path);
    return scored;
}

static bool check_gates(Setup *setup, Gates gates, Error *error)
{
    Scorer *scorer = scorer_new(setup->model->objectives, NULL, SPLIT_TEST, false);
    Scores names = scorer_scores(&setup->region, scorer);
    bool known = gates_check(gates, names, error);
    scorer_free(scorer);
    return known;
}

bool evaluate_open(Setup *setup, const EvaluateRequest *request, Split *split, Error *error)
{
    if (!request->source && !request->data &&
        tree_is(tree_get(request->file->notes.data, "train"), TREE_NULL))
        return fail(error, STATUS_USAGE, "%s knows of no data of its own; name some with --data SOURCE",
                    request->file->path);
    if (!setup_from_model_file(setup, request->file, data_for(request), error)) {
        if (error->status == STATUS_DATA && !request->source && !setup->dataset)
            error_append(error, " (this is the data that the model was trained on; --data names other data)");
        return false;
    }
    return choose_split(setup, request, split, error);
}

bool evaluate_run(Setup *setup, const EvaluateRequest *request, Region *region, Evaluation *evaluation,
                  Error *error)
{
    *evaluation = (Evaluation){0};
    TRY(evaluate_open(setup, request, &evaluation->split, error));
    TRY(check_gates(setup, request->gates, error));
    TRY(setup->environment->check_warnings(setup->environment, error));
    TRY(score(setup, evaluation->split, NULL, region, &evaluation->scores, error));
    scores_warn_of_non_finite(evaluation->scores, "", setup->environment->reporter);
    const DatasetList views = predictor_views(setup->predictor);
    evaluation->rows = views_count_examples(views, evaluation->split);
    if (evaluation->split == SPLIT_VALIDATION && views_hold_folds(views))
        evaluation->spread = measure_spread(region, setup->predictor, views.count);
    evaluation->dropped = setup->dataset->dropped;
    setup_keep_only_data(setup);
    if (request->baseline)
        TRY(score_baseline(setup, request, region, evaluation, error));
    evaluation->verdicts = gates_judge(region, request->gates, evaluation->scores,
                                       request->baseline ? &evaluation->baseline_scores : NULL);
    return setup->environment->check_warnings(setup->environment, error);
}
