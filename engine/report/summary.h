/* How a run ended, as summary.json, report.html and the terminal tell it. */
#pragma once

#include "engine/metrics/gate.h"
#include "engine/naive/scores.h"
#include "engine/record/output_folder.h"
#include "engine/train/loop.h"

typedef struct {
    int64_t epochs, best_epoch;
    Scores metrics; /* on its own fold */
} FoldSummary;

/* As much as the job got to know. */
typedef struct {
    RunStatus status;
    StopReason stop_reason;
    const char *run;   /* its folder, or NULL */
    const char *model; /* the file that it delivered, or published; or NULL */
    bool published;
    Verdicts verdicts;
    int64_t epochs, steps, best_epoch;
    int64_t resumed_step; /* 0 for an unbroken run */
    int64_t examples[SPLIT_COUNT], dropped;
    Scores metrics;
    NaiveScores naive;
    LIST(FoldSummary) folds;        /* empty without them. The epochs and steps above are the first one's */
    Scores spread;                  /* the standard deviation of the folds' metrics */
    const char *device, *precision; /* NULL until it has opened */
    int threads;
    double seconds;
    Tree *tree; /* all of that, as in summary.json */
} Summary;
