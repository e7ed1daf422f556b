/* The `fit` job: trains what a config describes, judges the result and publishes it. */
#pragma once

#include "engine/report/summary.h"
#include "engine/setup/setup.h"

typedef enum {
    START_AUTOMATIC, /* resume the latest run if it has the same identity and was cut short */
    START_ANEW,
    START_RESUMING, /* resume it, even if it finished, or fail */
} Start;

typedef struct {
    const Settings *settings;
    const Environment *environment;
    Start start;
    bool publish;
    const char *baseline; /* the model file that `published` stands for, or NULL for the published one */
} FitRequest;

/* Fills in the summary, in `region`, however it ends. With a team, it ends with team_conclude. */
bool fit_run(Region *region, const FitRequest *request, Summary *summary, Error *error);

/* The summary of a job that failed before it could start, as for a mistake in its config. */
void fit_summarize_failure(Region *region, const Environment *environment, const Error *error,
                           Summary *summary);

/*
 * As setup_from_settings, but with the preprocessing of `training.init` and room for the best weights; it
 * also finds every mistake in monitors and gates. However it ends, close `*init` (or NULL) after the setup.
 */
bool fit_prepare(Setup *setup, const Settings *settings, ModelFile **init, Error *error);

/* Cuts each absolute path down to the file's name and any HDF5 path, so that a moved project still resumes.
 */
Tree *identity_forget_folders(Tree *tree);
const char *identity_digest(Region *region, const Tree *identity);
