/*
 * Averages the outcomes that several members give for one micro-batch. Each member scales its targets by its
 * own training rows, so all are first brought to the scales of one model.
 */
#pragma once

#include "engine/metrics/scorer.h"
#include "engine/model/model.h"

typedef struct {
    float *predictions, *quantiles, *targets, *losses; /* one block, which `predictions` owns */
    int64_t rows, capacity;
} TargetAverage;

/* A zeroed one is ready. It keeps its memory from one micro-batch to the next. */
typedef struct {
    const Model *model;
    int64_t members;
    double penalty;
    TargetAverage targets[MAX_FIELDS]; /* by objective */
} Average;

/* Fails with STATUS_DATA unless the two models' predictions mean the same, scales aside. */
bool average_check(const Model *model, const Model *other, Error *error);

/* Makes room for outcomes like this one, in the scales of `model`. */
bool average_start(Average *average, const Model *model, const Outcome *outcome, Error *error);
void average_add(Average *average, const Model *member, const Outcome *outcome);

/* Points one member's outcome at the mean predictions and, if it has losses, at theirs. */
void average_finish(Average *average, const Model *member, Outcome *outcome);
void average_free(Average *average);
