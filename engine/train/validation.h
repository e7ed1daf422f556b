/* The part of the loop that scores the weights and acts on the scores. */
#pragma once

#include "engine/train/loop.h"

/* The rate that the schedule gives for a step. */
double loop_learning_rate(const Loop *loop, int64_t step);

/* Scores the validation split, records the row, and updates early stopping, best weights and plateau. */
bool loop_validate(Loop *loop, Error *error);

/* Tells the user the training figures of an epoch that ended with no validation. */
bool loop_announce_epoch(Loop *loop, Error *error);

/* Fails with STATUS_DIVERGED if a weight is not finite. */
bool loop_check_weights(Loop *loop, Error *error);
