/* Puts the steps of `fit` in order. */
#include "engine/base/clock.h"
#include "engine/jobs/fit/folds.h"

static bool prepare(Fit *fit, PreprocessingVersion version, Error *error)
{
    fit->setup.version = version;
    TRY(fit_prepare(&fit->setup, fit->settings, &fit->init, error));
    fit->identity = fit_identity(fit);
    return true;
}

static bool has_backbone(const Tree *layers)
{
    bool found = tree_get(layers, "pretrained") != NULL;
    for (int64_t i = 0; !found && i < tree_count(layers); i++)
        found = has_backbone(tree_item(layers, i));
    return found;
}

/* A run resumes with the preprocessing and the backbones that it began with. A new run uses the latest. */
static bool prepare_as_the_run_began(Fit *fit, Error *error)
{
    const Tree *old = team_leads(fit->team) ? fit_resumable_identity(fit) : NULL;
    PreprocessingVersion version = old ? identity_version(old) : PREPROCESSING_LATEST;
    TRY(team_broadcast(fit->team, &version, sizeof version, 0, error));
    if (old && has_backbone(tree_get(old, "model")))
        fit->setup.resumed_run = output_run_path(&fit->output, output_latest_run(&fit->output));
    int64_t looks_back = version != PREPROCESSING_LATEST || fit->setup.resumed_run;
    TRY(team_agree(fit->team, &looks_back, 1, error));
    if (!looks_back)
        return prepare(fit, version, error);

    const bool prepared = prepare(fit, version, error);
    if (!prepared && error->status != STATUS_DATA && error->status != STATUS_USAGE)
        return false;
    int64_t differs = !prepared || (old && !tree_equal(old, fit->identity));
    TRY(team_agree(fit->team, &differs, 1, error));
    if (!differs)
        return true;
    setup_close(&fit->setup);
    model_file_close(fit->init);
    setup_begin(&fit->setup, fit->request->environment, &fit->settings->resources);
    return prepare(fit, PREPROCESSING_LATEST, error);
}

/* Writes nothing that outlasts the job, so a mistake found here leaves no trace. */
static bool get_ready(Fit *fit, Error *error)
{
    const bool leads = team_leads(fit->team);
    setup_begin(&fit->setup, fit->request->environment, &fit->settings->resources);
    TRY(settings_require(fit->settings, "data", error));
    TRY(settings_require(fit->settings, "model", error));
    if (leads)
        TRY(fit_claim_output(fit, error));
    TRY(prepare_as_the_run_began(fit, error));
    const Backend *backend = fit->setup.backend;
    fit->arithmetic =
        region_format(fit->region, "%s (%s)", precision_names[backend->precision], backend->description);
    TRY(fit_check_ranks_agree(fit, error));
    if (leads) {
        TRY(fit_study_baseline(fit, error));
        TRY(fit_choose_run(fit, error));
    }
    return true;
}

static bool start_run(Recorder *self, const Loop *loop, Error *error)
{
    Fit *fit = (Fit *)self;
    const Environment *environment = fit->request->environment;
    TRY(environment->check_warnings(environment, error));
    if (team_leads(fit->team))
        TRY(fit_record_start(fit, &loop->progress, error));
    if (fit->folds)
        folds_start_lanes(fit->folds);
    return true;
}

TrainRequest fit_train_request(const Fit *fit, int index)
{
    const Setup *setup = &fit->setup;
    return (TrainRequest){.training = &fit->settings->training,
                          .member_index = index,
                          .seed = member_seed((uint64_t)fit->settings->seed, index),
                          .init = fit->init ? model_file_member(fit->init, index) : NULL,
                          .backend = setup->backend,
                          .memory = setup_member_limits(setup, index),
                          .partition = index ? (Partition){0} : fit->checkpoint.state.notes.partition,
                          .reporter = fit->reporter,
                          .team = fit->team,
                          .region = fit->region,
                          .skips_test = setup->ensemble.members.count > 1,
                          .cache = setup->resources.cache};
}

static bool train(Fit *fit, Error *error)
{
    const MemberList members = fit->setup.ensemble.members;
    fit->trained = NEW_ARRAY(fit->region, TrainResult, members.count);
    fit->recorder.start = start_run;
    if (members.count > 1)
        return folds_train(fit, error) && (!team_leads(fit->team) || folds_score(fit, error));
    fit->recorder.outcome = fit_gather_outcome;
    fit->recorder.finish = fit_study_model;
    const TrainRequest request = fit_train_request(fit, 0);
    const bool trained =
        train_once(&request, fit->setup.dataset, &fit->recorder, members.items, fit->trained, error);
    fit->summary->metrics = fit->trained->scores;
    return trained;
}

static bool judge(Fit *fit, Error *error)
{
    Summary *summary = fit->summary;
    /* A run that was killed after publishing has passed the gates, and must not be compared with itself. */
    const bool may_be_published =
        fit->resumed && fit->previous_status != RUN_REJECTED && !fit->request->baseline;
    const bool compared =
        fit->has_baseline && !(may_be_published && files_equal(summary->model, fit->output.published));
    summary->verdicts =
        gates_judge(fit->region, fit->settings->gates, summary->metrics, compared ? &fit->baseline : NULL,
                    naive_values(fit->region, summary->naive));
    if (verdicts_pass(summary->verdicts, error))
        return true;
    error_append(error, "; not published, but kept as %s", summary->model);
    return false;
}

/* A run that is killed after its last checkpoint does the rest again, with the same result. */
static bool train_and_publish(Fit *fit, Error *error)
{
    const Environment *environment = fit->request->environment;
    TRY(get_ready(fit, error));
    TRY(train(fit, error));
    if (!team_leads(fit->team))
        return true;
    scores_warn_of_non_finite(fit->summary->metrics, "", fit->reporter);
    TRY(fit_explain_model(fit, error));
    TRY(fit_record_model(fit, error));
    TRY(judge(fit, error));
    TRY(environment->check_warnings(environment, error));
    return !fit->request->publish || fit_record_publication(fit, error);
}

static void release(Fit *fit)
{
    run_log_close(&fit->log);
    tensorboard_close(&fit->tensorboard);
    checkpoint_close(&fit->checkpoint);
    folds_close(fit->folds);
    setup_close(&fit->setup);
    model_file_close(fit->init);
    output_close(&fit->output);
}

bool fit_run(Region *region, const FitRequest *request, Summary *summary, Error *error)
{
    *summary = (Summary){0};
    Fit fit = {.region = region,
               .request = request,
               .settings = request->settings,
               .reporter = request->environment->reporter,
               .team = request->environment->team,
               .summary = summary,
               .clock_origin = clock_seconds()};
    bool succeeded = train_and_publish(&fit, error);
    succeeded = fit_record_end(&fit, succeeded, error);
    succeeded = team_conclude(fit.team, succeeded, error);
    release(&fit);
    return succeeded;
}
