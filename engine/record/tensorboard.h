/*
 * A run's learning curves as an event file for TensorBoard. It mirrors history.csv, and so is never synced.
 */
#pragma once

#include "engine/train/loop.h"

typedef struct {
    const char *path; /* NULL while it is closed */
    int descriptor;
    double origin; /* the time of day at which a run that was never broken would have begun */
} TensorBoard;

/*
 * Starts the file afresh from the run's history.csv, whose scores are `names`, so that a resume repeats no
 * step. The run has trained for `seconds` so far. However it ends, close it.
 */
bool tensorboard_open(TensorBoard *board, Region *region, const char *run, Scores names, double seconds,
                      Error *error);
bool tensorboard_add(TensorBoard *board, const HistoryRow *row, Error *error);
void tensorboard_close(TensorBoard *board); /* accepts a zeroed one */
