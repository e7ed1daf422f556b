/* The `tune` job: trains a config under many settings, and writes the best as a config of its own. */
#pragma once

#include "engine/search/study.h"
#include "engine/setup/setup.h"

#define TUNE_FOLDER "tune"
#define TRIALS_FILE "trials.csv"
#define BEST_CONFIG_FILE "best.yaml"

typedef struct {
    const Settings *settings;
    const Option *options; /* of a whole config, the keys of `data` included */
    const Environment *environment;
    bool restart;
} TuneRequest;

/*
 * Fills in the study however it ends; free its region after use. With a team, it ends with team_conclude.
 * It fails if no trial finished.
 */
bool tune_run(Region *region, const TuneRequest *request, Study *study, Error *error);
