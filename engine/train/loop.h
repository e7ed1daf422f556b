/* The training loop: steps, validations, and the decisions to checkpoint and to stop. It writes nothing. */
#pragma once

#include "engine/train/kept_features.h"
#include "engine/train/recorder.h"
#include "engine/train/training.h"

/* Where a run stands. The epoch, the place in the data and every random draw follow from `step`. */
typedef struct {
    int64_t step; /* steps done */
    double seconds;
    int64_t validations; /* counted only with folds */
    int64_t validated_step;
    double validated_seconds;
    bool stopped_early;
    Stopping stopping;
    Plateau plateau;
} Progress;

typedef enum { STOP_NONE, STOP_EPOCHS, STOP_MAX_STEPS, STOP_MAX_TIME, STOP_EARLY } StopReason;

extern const char *const stop_reason_names[];

#define NO_COST 1e300 /* of a validation that cannot be the best */

struct Loop {
    /* Set these, then call loop_open. */
    const Training *training;
    const Model *model;
    Dataset *dataset;
    Runner *runner;
    KeptFeatures *kept; /* that the runner reads in place of some inputs, or NULL; closed with the loop */
    uint64_t seed;
    Reporter *reporter;
    Recorder *recorder;
    Team *team;
    int64_t last_validation; /* to stop at, from 1; or 0 */

    /* With the runner's weights and moments, these are all that a checkpoint restores. */
    Progress progress;
    int64_t shuffle_bytes;
    Scorer *epoch_scorer;     /* of this epoch's steps so far */
    void *best_weights;       /* NULL unless the run delivers the best */
    const Tree *best_figures; /* the training figures that went with them; in best_region */
    Region best_region;
    NumberList
        costs; /* with folds, the monitor at each validation, so that lower is better; in costs_region */
    Region costs_region;

    StopReason stop_reason; /* once it has finished */

    /* For the loop alone. */
    Scorer *validation_scorer; /* NULL without validation data */
    int64_t epoch_steps, total_steps;
    bool in_pass;
    double clock_origin; /* the clock at the first step, had the run never been interrupted */
    int64_t checkpoint_step;
    double checkpoint_seconds, checkpoint_cost, heartbeat_seconds;
};

int64_t loop_epoch_steps(const Training *training, const Dataset *dataset);

/* The steps that `epochs` and `max_steps` allow, or 0 if neither is set. */
int64_t loop_total_steps(const Training *training, const Dataset *dataset);
bool loop_delivers_best(const Training *training, const Dataset *dataset);

/* The names of a HistoryRow's scores. */
Scores loop_score_names(Region *region, const Model *model, const Dataset *dataset);

/* Puts the loop before its first step. However it ends, close the loop. */
bool loop_open(Loop *loop, Error *error);
void loop_close(Loop *loop); /* accepts a zeroed one */

/* The epoch, from 1, that ended with or was in progress after this many steps. */
int64_t loop_epoch(const Loop *loop, int64_t steps);

/* Whether `best_weights` has been filled by a validation. */
bool loop_has_best_weights(const Loop *loop);

/* Trains until a budget or early stopping ends it. On signal n, it checkpoints and fails with STATUS_SIGNAL +
 * n. */
bool loop_run(Loop *loop, Error *error);

/* After loop_run: puts the best or last weights in the runner, and gives their step and training figures. */
bool loop_deliver(Loop *loop, Region *region, int64_t *step, Scores *figures, Error *error);
