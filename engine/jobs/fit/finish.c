/* Takes a run from its last checkpoint to a published model. Doing it again gives the same result. */
#include <math.h>

#include "engine/jobs/fit/state.h"

static bool tunes_thresholds(const Model *model)
{
    for (int64_t i = 0; i < model->objectives.count; i++)
        if (model->objectives.items[i].target->tunes_threshold)
            return true;
    return false;
}

static bool tune_thresholds(const Setup *setup, Error *error)
{
    Model *model = setup->model;
    if (!tunes_thresholds(model))
        return true;
    Scorer *scorer = scorer_new(model->objectives, setup->dataset, SPLIT_VALIDATION, false);
    bool scored = runner_evaluate(setup->runner, SPLIT_VALIDATION, scorer, error);
    for (int i = 0; scored && i < model->objectives.count; i++)
        if (model->objectives.items[i].target->tunes_threshold)
            model->objectives.items[i].threshold = scorer_best_threshold(scorer, i);
    scorer_free(scorer);
    return scored;
}

/* Weights can be finite and still so large that what they compute is not. */
static bool score_split(Fit *fit, Split split, Error *error)
{
    const Setup *setup = &fit->setup;
    Scores *metrics = &fit->summary->metrics;
    if (setup->dataset->examples[split] == 0)
        return true;
    int64_t loss = metrics->count;
    Scorer *scorer = scorer_new(setup->model->objectives, setup->dataset, split, false);
    bool scored = fit_evaluate(fit, split, scorer, error);
    if (scored)
        scores_add(fit->region, metrics, scorer, split);
    scorer_free(scorer);
    return scored &&
           (isfinite(metrics->items[loss].value) ||
            fail(error, STATUS_DIVERGED,
                 "training diverged by step %" PRId64 ": %s is %g; try a lower learning_rate, or look for "
                 "extreme values in that split",
                 fit->delivered_step, metrics->items[loss].name, fabs(metrics->items[loss].value)));
}

/* A start that was killed after publishing has passed the gates, and must not now be compared with itself. */
static bool is_already_published(const Fit *fit)
{
    return fit->resumed && fit->previous_status != RUN_REJECTED && !fit->request->baseline &&
           files_equal(fit->summary->model, fit->output.published);
}

static bool judge(Fit *fit, Error *error)
{
    Summary *summary = fit->summary;
    bool compared = fit->has_baseline && !is_already_published(fit);
    summary->verdicts =
        gates_judge(fit->region, fit->settings->gates, summary->metrics, compared ? &fit->baseline : NULL);
    if (verdicts_pass(summary->verdicts, error))
        return true;
    error_append(error, "; not published, but kept as %s", summary->model);
    return false;
}

bool fit_finish(Fit *fit, Error *error)
{
    const Environment *environment = fit->request->environment;
    Dataset *dataset = fit->setup.dataset;
    if (!loop_deliver(&fit->loop, fit->region, &fit->delivered_step, &fit->summary->metrics, error) ||
        !tune_thresholds(&fit->setup, error) || !score_split(fit, SPLIT_VALIDATION, error) ||
        !score_split(fit, SPLIT_TEST, error) || !fit_study_model(fit, error) ||
        !dataset->verify(dataset, error) || !team_agree(fit->team, NULL, 0, error))
        return false;
    if (!team_leads(fit->team))
        return true;
    scores_warn_of_non_finite(fit->summary->metrics, "", fit->reporter);
    return fit_record_model(fit, error) && judge(fit, error) &&
           environment->check_warnings(environment, error) &&
           (!fit->request->publish || fit_record_publication(fit, error));
}
