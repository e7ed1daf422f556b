/* What `fit` gathers for report.html and the trivial baseline, and the writing of that page. */
#include "engine/jobs/fit/state.h"
#include "engine/store/atomic_file.h"

enum { EPOCHS_WORTH_A_PASS = 10, UNPLANNED_BYTES = 4 << 20 };

/* The split that says most about new data. */
static Split shown_split(const Dataset *dataset)
{
    return dataset->examples[SPLIT_TEST]         ? SPLIT_TEST
           : dataset->examples[SPLIT_VALIDATION] ? SPLIT_VALIDATION
                                                 : SPLIT_TRAIN;
}

bool fit_evaluate(Fit *fit, Split split, Scorer *scorer, Error *error)
{
    const Setup *setup = &fit->setup;
    if (split != shown_split(setup->dataset))
        return runner_evaluate(setup->runner, split, scorer, error);
    fit->report_data = report_data_new(fit->region, setup->model, setup->dataset, split);
    return runner_evaluate_watched(setup->runner, split, scorer, report_data_add, fit->report_data, error) &&
           report_data_pool(fit->report_data, fit->team, error);
}

/* With nothing held out, the training split stands in, where one more pass over it hardly counts. */
static bool evaluate_training(Fit *fit, Error *error)
{
    const Loop *loop = &fit->loop;
    if (fit->report_data || loop->progress.step / loop->epoch_steps < EPOCHS_WORTH_A_PASS ||
        scorer_memory_bytes(loop->model->objectives, loop->dataset->examples[SPLIT_TRAIN]) > UNPLANNED_BYTES)
        return true;
    Scorer *scorer = scorer_new(loop->model->objectives, loop->dataset, SPLIT_TRAIN, true);
    bool scored = fit_evaluate(fit, SPLIT_TRAIN, scorer, error);
    scorer_free(scorer);
    return scored;
}

bool fit_study_model(Fit *fit, Error *error)
{
    const Setup *setup = &fit->setup;
    if (!evaluate_training(fit, error))
        return false;
    if (!fit->report_data || !team_leads(fit->team))
        return true;
    const Split shown = fit->report_data->split;
    NaiveRequest request = {setup->model, setup->dataset, fit->settings->training.batch_size, fit->reporter,
                            .rivals = fit->summary->metrics};
    request.splits[SPLIT_VALIDATION] = setup->dataset->examples[SPLIT_VALIDATION] > 0;
    request.splits[shown] = true;
    return naive_score(fit->region, &request, &fit->summary->naive, error) &&
           translations_sample(fit->region, &setup->request, setup->runner, shown, &fit->translations, error);
}

bool fit_save_report(const Fit *fit, const Error *ending, Error *error)
{
    const Summary *summary = fit->summary;
    const Report report = {fit->settings->name ? fit->settings->name : "model",
                           summary,
                           ending,
                           &fit->loop,
                           fit->delivered_step,
                           summary->model ? fit->report_data : NULL,
                           fit->translations};
    Text page = {0};
    bool saved =
        report_write(&report, &page, error) &&
        atomic_file_save(path_in(fit->region, summary->run, REPORT_FILE), page.bytes, page.length, error);
    text_free(&page);
    return saved;
}
