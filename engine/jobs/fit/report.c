/* What `fit` gathers for report.html and the naive scores, and the writing of that page. */
#include "engine/jobs/fit/state.h"
#include "engine/model/cut.h"
#include "engine/store/atomic_file.h"

enum { EPOCHS_WORTH_A_PASS = 10, UNPLANNED_BYTES = 4 << 20 };

/* The split that says most about new data. */
static Split shown_split(const Dataset *dataset)
{
    return dataset->examples[SPLIT_TEST]         ? SPLIT_TEST
           : dataset->examples[SPLIT_VALIDATION] ? SPLIT_VALIDATION
                                                 : SPLIT_TRAIN;
}

/* The data is made at the first outcome, once the thresholds are tuned. Every rank gets at least one. */
bool fit_gather_outcome(Recorder *self, Split split, const Outcome *outcome, Error *error)
{
    Fit *fit = (Fit *)self;
    if (split != shown_split(fit->setup.dataset))
        return true;
    if (!fit->report_data)
        fit->report_data = report_data_new(fit->region, fit->setup.model, fit->setup.dataset, split, error);
    TRY(fit->report_data);
    return report_data_add(fit->report_data, outcome, error);
}

/* With nothing held out, the report shows the training split, if one more pass costs little time and memory.
 */
static bool evaluate_training(Fit *fit, const Loop *loop, Error *error)
{
    if (loop->progress.step / loop->epoch_steps < EPOCHS_WORTH_A_PASS ||
        scorer_memory_bytes(loop->model->objectives, loop->dataset->examples[SPLIT_TRAIN]) > UNPLANNED_BYTES)
        return true;
    fit->report_data = report_data_new(fit->region, loop->model, loop->dataset, SPLIT_TRAIN, error);
    TRY(fit->report_data);
    Scorer *scorer = scorer_new(loop->model->objectives, loop->dataset, SPLIT_TRAIN, true);
    const bool scored =
        runner_evaluate_watched(loop->runner, SPLIT_TRAIN, scorer, report_data_add, fit->report_data, error);
    scorer_free(scorer);
    return scored;
}

bool fit_score_naive(Fit *fit, Scores rivals, Error *error)
{
    const Setup *setup = &fit->setup;
    NaiveRequest request = {setup->model, setup->ensemble.views, fit->settings->training.batch_size,
                            fit->reporter, .rivals = rivals};
    request.splits[SPLIT_VALIDATION] = setup->dataset->examples[SPLIT_VALIDATION] > 0;
    request.splits[fit->report_data->split] = true;
    return naive_score(fit->region, &request, &fit->summary->naive, error);
}

bool fit_study_model(Recorder *self, const Loop *loop, Error *error)
{
    Fit *fit = (Fit *)self;
    if (!fit->report_data)
        TRY(evaluate_training(fit, loop, error));
    if (!fit->report_data)
        return true;
    TRY(report_data_pool(fit->report_data, fit->team, error));
    if (!team_leads(fit->team))
        return true;
    const Split shown = fit->report_data->split;
    TRY(fit_score_naive(fit, fit->trained->scores, error));
    /* The runner's own may start from a frozen backbone's features, and have no text to show. */
    const RunnerRequest whole = {loop->model, loop->dataset, .reporter = loop->reporter};
    return translations_sample(fit->region, &whole, loop->runner, shown, &fit->translations, error);
}

/* It sizes the work by counting examples and not by the clock, so that a report is the same every time. */
static bool explain_within_budget(Fit *fit, Explainer *explainer, Error *error)
{
    enum {
        TRAINED_FOR_EACH = 8,
        FEWEST_ROWS = 100,
        MOST_ROWS = 2000,
        FEWEST_EFFECT_ROWS = 8,
        MOST_EFFECT_ROWS = 128
    };
    const Split split = fit->report_data->split;
    const int64_t members = explainer->views.count;
    int64_t budget = 0;
    const bool ran_once = model_find_cuts(fit->region, fit->setup.model).count > 0; /* a frozen backbone */
    for (int64_t i = 0; i < members; i++) {
        const int64_t examples = explainer->views.items[i]->examples[SPLIT_TRAIN];
        const int64_t trained =
            fit->trained[i].progress.step * min64(fit->settings->training.batch_size, examples);
        budget += (ran_once ? min64(trained, examples) : trained) / TRAINED_FOR_EACH;
    }
    const int64_t rows =
        min64(MOST_ROWS, budget / (explainer->columns.count + 1) / (split == SPLIT_VALIDATION ? 1 : members));
    const int64_t effect_rows = min64(MOST_EFFECT_ROWS, budget / 2 / members / MOST_EFFECTS / MOST_LEVELS);
    if (rows < FEWEST_ROWS || explainer->columns.count < 2)
        return true;
    const ExplanationRequest request = {
        split, "loss", rows, rows, effect_rows < FEWEST_EFFECT_ROWS ? 0 : effect_rows, fit->reporter};
    return explanation_make(fit->region, explainer, &request, &fit->explanation, error);
}

/* A model that cannot be explained, or not within the memory limit, only has a shorter report. */
bool fit_explain_model(Fit *fit, Error *error)
{
    const Setup *setup = &fit->setup;
    if (!fit->report_data || tree_count(setup->dataset->description) < 3)
        return true;
    PredictorRequest request = setup_predictor_request(setup);
    Ensemble shown = ensemble_delivered(&setup->ensemble);
    if (setup->dataset->windowed &&
        fit->report_data->split == SPLIT_VALIDATION) /* refits have learnt those rows */
        shown.members.count = shown.views.count = 1;
    request.members = shown.members;
    for (int64_t i = 0; i < setup->ensemble.views.count; i++)
        request.memory.reserved_bytes += setup->ensemble.views.items[i]->memory_bytes + HELD_EXAMPLES_BYTES;
    Explainer explainer;
    const bool explained = !explainer_open(&explainer, request, shown.views, error) ||
                           explain_within_budget(fit, &explainer, error);
    explainer_close(&explainer);
    return explained;
}

bool fit_save_report(const Fit *fit, const Error *ending, Error *error)
{
    const Summary *summary = fit->summary;
    const Report report = {.name = fit->settings->name ? fit->settings->name : "model",
                           .summary = summary,
                           .error = ending,
                           .training = &fit->settings->training,
                           .model = fit->setup.model,
                           .dataset = fit->setup.dataset,
                           .trained = fit->trained,
                           .ranks = team_size(fit->team),
                           .report_data = summary->model ? fit->report_data : NULL,
                           .translations = fit->translations,
                           .explanation = fit->explanation};
    Text page = {0};
    bool saved =
        report_write(&report, &page, error) &&
        atomic_file_save(path_in(fit->region, summary->run, REPORT_FILE), page.bytes, page.length, error);
    text_free(&page);
    return saved;
}
