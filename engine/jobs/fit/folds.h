/* A `fit` job with training.folds. */
#pragma once

#include "engine/jobs/fit/state.h"

/* Trains every member. If one fails, the others save a checkpoint and stop. */
bool folds_train(Fit *fit, Error *error);

/* Call once the first member has started, and so the run has its folder. */
void folds_start_lanes(Folds *folds);

/* fold_scores.c: on the leading rank, scores the members out of fold, and together on the test split. */
bool folds_score(Fit *fit, Error *error);

void folds_close(Folds *folds); /* accepts NULL */
