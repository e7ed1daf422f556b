/* The state of a `fit` job, and the steps that fit.c puts in order. */
#pragma once

#include "engine/jobs/fit/fit.h"
#include "engine/record/checkpoint.h"
#include "engine/record/tensorboard.h"
#include "engine/report/report.h"
#include "engine/train/train.h"

typedef struct Folds Folds;

typedef struct {
    Recorder recorder; /* first, so that its hooks can cast it to the job */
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
    const char *arithmetic; /* the precision and the device, which a resumed run may change */
    bool has_baseline;
    Scores baseline; /* empty if it could not be scored */

    int64_t run;               /* its number; 0 while it is to be a new one */
    bool resumed;              /* it had been started before */
    RunStatus previous_status; /* how the earlier start ended */
    const char *reason;        /* why the latest run is not resumed, or NULL */
    bool damaged;              /* that reason is a damaged checkpoint */
    Checkpoint checkpoint;     /* that it resumes from; else zeroed */
    const char *checkpoint_path;
    RunLog log;
    TensorBoard tensorboard;

    TrainResult *trained;    /* by member of the setup; NULL until training begins */
    Folds *folds;            /* NULL without training.folds */
    ReportData *report_data; /* NULL until the delivered model is scored */
    Translations translations;
    Explanation explanation;
} Fit;

/* fit.c: for the member with this index. */
TrainRequest fit_train_request(const Fit *fit, int index);

/* baseline.c: warns of columns that differ from the published model's, and scores it if a gate asks. */
bool fit_study_baseline(Fit *fit, Error *error);

/* identity.c: what must be the same for a run to be resumed, and how two differ. */
const Tree *fit_identity(const Fit *fit);
PreprocessingVersion identity_version(const Tree *identity);
bool identity_matches(const Tree *old, const Tree *current, Error *difference);

/* resume.c: the identity in the checkpoint that this start may resume from, or NULL. */
const Tree *fit_resumable_identity(Fit *fit);

/* resume.c: picks the run to continue, if any. If that has a checkpoint, it sets the recorder's `restore`. */
bool fit_choose_run(Fit *fit, Error *error);

/* ranks.c: fails unless all ranks have the same data, device and config. */
bool fit_check_ranks_agree(Fit *fit, Error *error);

/* record.c: every write of the job, all on the leading rank. Claiming sets the recorder's hooks that write.
 */
bool fit_claim_output(Fit *fit, Error *error);
bool fit_record_start(Fit *fit, const Progress *progress, Error *error);
bool fit_record_model(Fit *fit, Error *error);
bool fit_record_publication(Fit *fit, Error *error);
bool fit_record_end(Fit *fit, bool succeeded, Error *error); /* returns whether the job still succeeds */

/* report.c: the recorder's `outcome` and `finish`, on every rank, gather the report's data and naive scores.
 */
bool fit_gather_outcome(Recorder *self, Split split, const Outcome *outcome, Error *error);
bool fit_study_model(Recorder *self, const Loop *loop, Error *error);
bool fit_score_naive(Fit *fit, Scores rivals, Error *error);
bool fit_explain_model(Fit *fit, Error *error); /* on the leading rank, once the members have their weights */
bool fit_save_report(const Fit *fit, const Error *ending, Error *error); /* `ending` is NULL on success */

/* summary.c: completes the summary. `error` is NULL if the job succeeded. */
void fit_summarize(Fit *fit, const Error *error);

/* summary.c: the epoch, from 1, that ended with or was in progress after this many steps. */
int64_t fit_epoch(const Fit *fit, int64_t steps);
