/*
 * Each column's share in one answer, as a sampled Shapley value. A row turns into each background example a
 * column at a time, in an order of that example's own, and a column's share is the mean change that it makes.
 * So the shares and the background's mean answer add up to the row's, which does not depend on other rows.
 */
#pragma once

#include "engine/explain/explainer.h"

typedef struct {
    Mixing mixing;
    Explainer explainer;
    Cursor *cursors[MAX_FOLDS];
    Batch *batches;  /* by member */
    int64_t taken;   /* of their rows */
    int64_t *orders; /* by background example, all the columns */
    int64_t class_index;
    double previous; /* the answer one step before */

    double base, *values; /* of the last row; the values are by column */
} Shares;

/*
 * For the test split of `views`. Where `file` holds no background, as for images, those rows give one.
 * However it ends, close it.
 */
bool shares_open(Shares *shares, const PredictorRequest *request, DatasetList views, const ModelFile *file,
                 Error *error);
void shares_close(Shares *shares); /* accepts a zeroed one */

/* Call for every row in order, with its answer: of two classes the positive one is explained, else the
 * chosen. */
bool shares_next(Shares *shares, const Outcome *outcome, int64_t index, Error *error);
