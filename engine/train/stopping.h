/* Early stopping, and which validation was the best. */
#pragma once

#include "engine/metrics/scorer.h"

typedef enum { MODE_AUTO, MODE_MIN, MODE_MAX } MonitorMode;

extern const char *const monitor_modes[];

/* A metric that is watched for progress. */
typedef struct {
    const char *metric;
    MonitorMode mode;
    double min_delta;
    int64_t patience;
} Monitor;

bool monitor_prefers_higher(const Monitor *monitor, const Score *score);

/*
 * Whether a score beats `best` by more than min_delta. Any finite score beats a `best` of NAN, and a score
 * that is not finite beats nothing.
 */
bool monitor_improves(const Monitor *monitor, const Score *score, double best);

typedef struct {
    bool enabled; /* if not, the monitor still picks the best validation */
    Monitor monitor;
    double baseline;
    int64_t start_from_epoch;
} EarlyStopping;

extern const Option early_stopping_options[];

typedef struct {
    double best;       /* NAN while there is none */
    int64_t best_step; /* 0 while there is none */
    int64_t wait;      /* validations since the last that was good enough */
} Stopping;

typedef enum { DECISION_WARMING_UP, DECISION_IMPROVED, DECISION_WAIT, DECISION_STOP } Decision;

/* Takes in the validation after `step` steps, which fell in `epoch` (from 1). */
Decision stopping_observe(Stopping *stopping, const EarlyStopping *rule, const Score *score, int64_t epoch,
                          int64_t step);
