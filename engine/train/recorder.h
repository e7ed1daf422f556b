/* How a caller of train_once follows the training, saves it and resumes it. */
#pragma once

#include "engine/metrics/scorer.h"

typedef struct Loop Loop;

/* One validation. */
typedef struct {
    int64_t epoch, step;
    double learning_rate, seconds;
    Scores scores;
} HistoryRow;

typedef struct Recorder Recorder;

/*
 * The hooks are listed in the order of their first call, and any may be NULL. They are called on the thread
 * that trains, and one that fails ends the training with its error. With a team, each rank has a recorder.
 */
struct Recorder {
    /*
     * On the leading rank only: puts a checkpoint into a loop that has just opened. If it sets `*restored` to
     * false, as for a damaged checkpoint, the loop is opened afresh and starts at its first step.
     */
    bool (*restore)(Recorder *self, Loop *loop, bool *restored, Error *error);

    /* Every rank stands where it will train from, and nothing has been trained yet. */
    bool (*start)(Recorder *self, const Loop *loop, Error *error);
    bool (*heartbeat)(Recorder *self, const Loop *loop, Error *error); /* about once a second */

    /* After each validation. Setting loop->progress.stopped_early, on every rank, ends the training there. */
    bool (*row)(Recorder *self, Loop *loop, const HistoryRow *row, Error *error);

    /* What early stopping or the plateau schedule made of that validation. */
    bool (*decision)(Recorder *self, const Loop *loop, const char *subject, const Tree *details,
                     Error *error);

    /* When checkpoint_every or a signal asks for one, and after the last step. */
    bool (*checkpoint)(Recorder *self, const Loop *loop, Error *error);

    /* This rank's share of the delivered weights' predictions, for the validation split and then the test. */
    bool (*outcome)(Recorder *self, Split split, const Outcome *outcome, Error *error);

    /* The scores are final, and the loop's runner, which holds the delivered weights, is about to close. */
    bool (*finish)(Recorder *self, const Loop *loop, Error *error);
};
