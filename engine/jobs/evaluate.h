/* Scores a model file on data. */
#pragma once

#include "engine/metrics/breakdown.h"
#include "engine/setup/setup.h"

typedef struct {
    const ModelFile *file;
    const Tree *source; /* NULL: the test split of the model's data, or else its validation split */
    const Tree *data;   /* a `data` section to use instead of the model's, or NULL */
    Gates gates;
    const ModelFile *baseline; /* what `published` means in the gates, or NULL */
    TextList by;               /* `step`, columns, or nothing */
} EvaluateRequest;

typedef struct {
    Split split;
    int64_t rows, dropped;
    Scores scores, baseline_scores;
    Scores spread; /* over the folds, if the scores are out of fold */
    BreakdownParts parts;
    Verdicts verdicts;
} Evaluation;

/* `setup` has only been begun. A gate that is not met is no failure here: see the verdicts. */
bool evaluate_run(Setup *setup, const EvaluateRequest *request, Region *region, Evaluation *evaluation,
                  Error *error);

/* Its first step: opens the model over the data, and chooses the split to score. */
bool evaluate_open(Setup *setup, const EvaluateRequest *request, Split *split, Error *error);
