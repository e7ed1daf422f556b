/* The job behind `trainer eval`. */
#include "engine/jobs/evaluate.h"

#include <string.h>

#include "engine/metrics/scores.h"
#include "engine/model/ctc_warnings.h"
#include "engine/naive/answers.h"
#include "engine/naive/scores.h"

/* A model with no window has no steps, so `step` can be one of its columns. */
static bool is_by_step(const EvaluateRequest *request)
{
    return request->by.count == 1 && text_equal(request->by.items[0], "step") &&
           model_file_is_windowed(request->file);
}

static DataRequest data_for(const EvaluateRequest *request)
{
    DataRequest data = model_file_data_request(request->file, request->data, request->source);
    if (!is_by_step(request))
        data.keep = request->by;
    return data;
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

/* Frees the scorer. */
static bool score(Setup *setup, Split split, Scorer *scorer, Region *region, Scores *scores, Error *error)
{
    bool scored = predictor_score(setup->predictor, split, scorer, NULL, NULL, error) &&
                  setup->dataset->verify(setup->dataset, error);
    if (scored)
        *scores = scorer_scores(region, scorer);
    scorer_free(scorer);
    return scored;
}

static bool score_model(Setup *setup, const EvaluateRequest *request, Region *region, Evaluation *evaluation,
                        Error *error)
{
    const ObjectiveList objectives = setup->model->objectives;
    Scorer *scorer = scorer_new(objectives, setup->dataset, evaluation->split, false);
    Breakdown *breakdown = request->by.count ? breakdown_new(scorer, objectives, is_by_step(request)) : NULL;
    const bool scored = score(setup, evaluation->split, scorer, region, &evaluation->scores, error);
    if (scored && breakdown)
        evaluation->parts = breakdown_parts(region, breakdown);
    breakdown_free(breakdown);
    return scored;
}

/* Under the metrics' plain names. */
static bool score_naive(Setup *setup, const Evaluation *evaluation, Region *region, Scores *scores,
                        Error *error)
{
    NaiveRequest request = {setup->model, predictor_views(setup->predictor), setup->request.batch_size,
                            setup->environment->reporter};
    request.splits[evaluation->split] = true;
    scores_add_prefixed(region, &request.rivals, evaluation->scores, evaluation->split);
    NaiveScores naive = {0};
    TRY(naive_score(region, &request, &naive, error));
    *scores = naive_values(region, naive);
    for (int64_t i = 0; i < scores->count; i++)
        scores->items[i].name += strlen(split_prefix(evaluation->split));
    return true;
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
    bool scored = setup_from_model_file(&setup, request->baseline, data, error);
    if (scored) {
        Scorer *scorer = scorer_new(setup.model->objectives, setup.dataset, evaluation->split, false);
        scorer_use_scales(scorer, &first->dataset->schema); /* so that the two models' losses compare */
        scored = score(&setup, evaluation->split, scorer, region, &evaluation->baseline_scores, error);
    }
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
    TRY(known);
    if (gates_refer_to(gates, REFERENCE_NAIVE) && setup->dataset->examples[SPLIT_TRAIN] == 0 &&
        naive_answers_need_training(setup->model, setup->dataset))
        return fail(error, STATUS_USAGE,
                    "this model's naive answer comes of its training rows, so a rule that names 'naive' does "
                    "not go with --data");
    return true;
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
    TRY(ctc_warnings_report(setup->model, setup->dataset, evaluation->split, setup->environment->reporter,
                            error));
    TRY(setup->environment->check_warnings(setup->environment, error));
    TRY(score_model(setup, request, region, evaluation, error));
    scores_warn_of_non_finite(evaluation->scores, "", setup->environment->reporter);
    const DatasetList views = predictor_views(setup->predictor);
    evaluation->rows = views_count_examples(views, evaluation->split);
    if (evaluation->split == SPLIT_VALIDATION && views_count_folds(views) > 1)
        evaluation->spread = measure_spread(region, setup->predictor, views.count);
    evaluation->dropped = setup->dataset->dropped;
    setup_keep_only_data(setup);
    Scores naive = {0};
    if (gates_refer_to(request->gates, REFERENCE_NAIVE))
        TRY(score_naive(setup, evaluation, region, &naive, error));
    if (request->baseline)
        TRY(score_baseline(setup, request, region, evaluation, error));
    evaluation->verdicts = gates_judge(region, request->gates, evaluation->scores,
                                       request->baseline ? &evaluation->baseline_scores : NULL, naive);
    return setup->environment->check_warnings(setup->environment, error);
}
