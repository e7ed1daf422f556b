/* An output directory: the published model, the numbered runs and the link to the latest. */
#pragma once

#include "engine/base/options.h"
#include "engine/base/reporter.h"
#include "engine/record/lock.h"
#include "engine/store/files.h"

#define PUBLISHED_FILE "model.h5"
#define LATEST_LINK "latest"
#define NEXT_LATEST_LINK ".latest.tmp"

/* In a run's folder. */
#define CONFIG_FILE "config.yaml"
#define BEST_FILE "best.h5"
#define CHECKPOINT_FILE "checkpoint.h5"
#define FINAL_CHECKPOINT_FILE                                                                \
    "final.checkpoint.h5"             /* of a member that trains again: see cross_stopping.h \
                                       */
#define BACKBONE_FOLDER "pretrained." /* and a layer's name: its checkpoint's files, but for the weights */
#define HISTORY_FILE "history.csv"
#define EVENTS_FILE "events.jsonl"
#define TENSORBOARD_FILE "events.out.tfevents.trainer"
#define REPORT_FILE "report.html"
#define SUMMARY_FILE "summary.json"

typedef enum { RUN_FAILED, RUN_FINISHED, RUN_REJECTED, RUN_DIVERGED, RUN_INTERRUPTED } RunStatus;

extern const char *const run_status_names[];

typedef struct {
    Region *region; /* for the paths that it gives out */
    const char *path;
    const char *published; /* where the published model is or will be */
    Lock lock;
    TextList made;    /* the folders that opening it made, outermost first */
    IntegerList runs; /* their numbers, rising */
} OutputFolder;

/* Fails if a run could not be written or published there, and leaves nothing behind. */
bool output_probe(Region *region, const char *path, Error *error);

/* Makes the directory if need be, locks it, and sweeps it of temporaries. However it ends, close it. */
bool output_open(OutputFolder *output, Region *region, const char *path, Error *error);

/* Only finds the runs, to read them. It needs no closing. */
bool output_list(OutputFolder *output, Region *region, const char *path, Error *error);

/* Unlocks it, and removes it again if it is new and still empty. Accepts a zeroed one. */
void output_close(OutputFolder *output);

int64_t output_latest_run(const OutputFolder *output); /* 0 if there is none */
const char *output_run_path(const OutputFolder *output, int64_t run);
const char *output_run_file(const OutputFolder *output, int64_t run, const char *name);

/* The logs and the checkpoint of a later fold, from 2, have its number before their names. */
const char *output_fold_file(Region *region, const char *run, int fold, const char *name);

const Tree *output_run_summary(const OutputFolder *output, int64_t run); /* NULL if there is none to read */

/* What its summary says. A run with none was killed, which counts as interrupted. */
RunStatus output_run_status(const OutputFolder *output, int64_t run);

bool output_add_run(OutputFolder *output, int64_t *run, Error *error);
bool output_link_latest(const OutputFolder *output, Error *error);

/* Where `latest` is a folder: the run that it is a copy of, or 0. */
int64_t output_run_copied_as_latest(const OutputFolder *output);

/* If `latest` is a folder, removes its copies of a run's files and moves the rest aside, to free the name. */
bool output_clear_latest(const OutputFolder *output, Reporter *reporter, Error *error);

/* If the published model is a link to a run's, replaces it with a copy, so that resuming cannot change it. */
bool output_detach_published(const OutputFolder *output, Error *error);

/* Replaces the published model with a copy of this file. It fails only if the old one is still in place. */
bool output_publish(const OutputFolder *output, const char *model, Reporter *reporter, Error *error);

/* Neither can fail a run: what they cannot remove stays for the next time. */
void output_drop_older_checkpoints(const OutputFolder *output);
void output_keep_runs(const OutputFolder *output, int64_t count); /* and the published one; 0 keeps all */
