/* Puts the steps of `fit` in order. */
#include "engine/base/clock.h"
#include "engine/jobs/fit/state.h"

static bool prepare(Fit *fit, PreprocessingVersion version, Error *error)
{
    fit->setup.version = version;
    TRY(fit_prepare(&fit->setup, fit->settings, &fit->init, error));
    fit->identity = fit_identity(fit);
    return true;
}

/* A run that an earlier release began goes on under that release's preprocessing. A new run never does. */
static bool prepare_as_the_run_began(Fit *fit, Error *error)
{
    const Tree *old = team_leads(fit->team) ? fit_resumable_identity(fit) : NULL;
    PreprocessingVersion version = old ? identity_version(old) : PREPROCESSING_LATEST;
    TRY(team_broadcast(fit->team, &version, sizeof version, 0, error));
    if (version == PREPROCESSING_LATEST)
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

/* Up to the first step, nothing lasting is written. */
static bool get_ready(Fit *fit, Error *error)
{
    const Environment *environment = fit->request->environment;
    const bool leads = team_leads(fit->team);
    setup_begin(&fit->setup, environment, &fit->settings->resources);
    TRY(settings_require(fit->settings, "data", error));
    TRY(settings_require(fit->settings, "model", error));
    if (leads)
        TRY(fit_claim_output(fit, error));
    TRY(prepare_as_the_run_began(fit, error));
    TRY(fit_check_ranks_agree(fit, error));
    if (leads) {
        TRY(fit_study_baseline(fit, error));
        TRY(fit_take_position(fit, error));
    }
    TRY(fit_share_position(fit, error));
    return environment->check_warnings(environment, error);
}

static void release(Fit *fit)
{
    run_log_close(&fit->log);
    tensorboard_close(&fit->tensorboard);
    checkpoint_close(&fit->checkpoint);
    loop_close(&fit->loop);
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
    bool succeeded = get_ready(&fit, error) && (!team_leads(fit.team) || fit_record_start(&fit, error)) &&
                     loop_run(&fit.loop, error) && fit_finish(&fit, error);
    succeeded = fit_record_end(&fit, succeeded, error);
    succeeded = team_conclude(fit.team, succeeded, error); /* linked cards can only be released together */
    release(&fit);
    return succeeded;
}
