/* The state of a `fit` job, and the steps that fit.c puts in order. */
#pragma once

#include "engine/jobs/fit/fit.h"
#include "engine/record/checkpoint.h"
#include "engine/record/tensorboard.h"
#include "engine/report/report.h"

typedef struct {
    Recorder recorder; /* first, so that the loop's recorder is the job */
    Region *region;
    const FitRequest *request;
    const Settings *settings;
    Reporter *reporter;
    Team *team;
    Summary *summary;
    double clock_origin; /* when it began, less the time that earlier starts trained */

    OutputFolder output;
    ModelFile *init;
    Setup setup;
    const Tree *identity;
    bool has_baseline;
    Scores baseline; /* empty if it could not be scored */

    int64_t run;               /* its number; 0 while it is to be a new one */
    bool resumed;              /* it had been started before */
    RunStatus previous_status; /* how that start ended */
    const char *reason;        /* why the latest run is not resumed, or NULL */
    bool damaged;              /* its checkpoint is the reason */
    Checkpoint checkpoint;     /* that it resumes from; else zeroed */
    const char *checkpoint_path;
    RunLog log;
    TensorBoard tensorboard;
    Loop loop;
    int64_t delivered_step;
    ReportData *report_data; /* NULL until the delivered model is scored */
    Translations translations;
} Fit;

/* fit_prepare.c: fills the runner's weights from the seed and `training.init`. */
bool fit_initialize_weights(Fit *fit, Error *error);

/* fit_baseline.c: warns of columns that differ from the published model's, and scores it if a gate asks. */
bool fit_study_baseline(Fit *fit, Error *error);

/* fit_identity.c: what must be the same for a run to be resumed, a hash of it, and how two differ. */
const Tree *fit_identity(const Fit *fit);
PreprocessingVersion identity_version(const Tree *identity);
const char *identity_digest(Region *region, const Tree *identity);
bool identities_match(const Tree *old, const Tree *current, Error *difference);

/* fit_resume.c: the identity in the checkpoint that this start may resume from, or NULL. */
const Tree *fit_resumable_identity(Fit *fit);

/* fit_resume.c: picks the run, and opens the runner and the loop at the step where it stands. */
bool fit_take_position(Fit *fit, Error *error);
bool fit_open_loop(Fit *fit, Error *error);

/* fit_ranks.c: both do nothing without a team. The other ranks take their position from the leader. */
bool fit_check_ranks_agree(Fit *fit, Error *error);
bool fit_share_position(Fit *fit, Error *error);

/* fit_record.c: every write of the job. */
bool fit_claim_output(Fit *fit, Error *error);
bool fit_record_start(Fit *fit, Error *error);
bool fit_record_model(Fit *fit, Error *error);
bool fit_record_publication(Fit *fit, Error *error);
bool fit_record_end(Fit *fit, bool succeeded, Error *error); /* returns how the job ends after all */

/* fit_finish.c: scores the delivered weights, saves them, judges them and publishes them. */
bool fit_finish(Fit *fit, Error *error);

/*
 * fit_report.c: every rank evaluates the delivered model through the first, and then calls the second, which
 * scores the trivial baseline. `ending` is NULL if the job succeeded.
 */
bool fit_evaluate(Fit *fit, Split split, Scorer *scorer, Error *error);
bool fit_study_model(Fit *fit, Error *error);
bool fit_save_report(const Fit *fit, const Error *ending, Error *error);

/* fit_summary.c: completes the summary. `error` is NULL if the job succeeded. */
void fit_summarize(Fit *fit, const Error *error);
