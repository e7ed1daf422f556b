/* Checkpoints: all that a run needs to go on as if it had never stopped. */
#pragma once

#include "engine/record/run_log.h"
#include "engine/store/archive.h"

/* What a checkpoint holds besides the state of the loop and its runner. */
typedef struct {
    const Tree *identity;
    Partition partition;
    LogLengths logs;
    const char *arithmetic; /* the precision and the device; NULL in older checkpoints */
} CheckpointNotes;

/* Writes atomically, straight from the runner's blocks. */
bool checkpoint_write(const char *path, const CheckpointNotes *notes, const Loop *loop, Error *error);

/* The tree at /state. */
typedef struct {
    CheckpointNotes notes;
    Progress progress;
    int64_t shuffle_bytes;
    const Tree *best_figures;
    NumberList costs;
} CheckpointState;

typedef struct {
    Archive archive;
    CheckpointState state;
} Checkpoint;

/* Reads the state into `region`. However it ends, close the checkpoint. What is damaged is STATUS_DATA. */
bool checkpoint_open(Checkpoint *checkpoint, Region *region, const char *path, Error *error);
void checkpoint_close(Checkpoint *checkpoint); /* accepts a zeroed one */

/* Into a loop that has just opened. After a failure, neither the loop nor its runner can be used. */
bool checkpoint_restore(const Checkpoint *checkpoint, Loop *loop, Error *error);
