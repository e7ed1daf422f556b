/* Deals the rows that are not test rows into folds, for cross-validation. */
#pragma once

#include "data/preprocess/plan.h"

typedef struct {
    RowSplits splits;
    const Cells *folds; /* uint8_t: each row's, from 1 */
} HeldOutFold;

/*
 * Call after splits_draw. The rows of a validation share train again. It gives count + 1 ways to divide the
 * rows, by their RowSplits.fold: EVERY_FOLD first.
 */
bool folds_draw(const Plan *plan, int count, const HeldOutFold **held_out, Error *error);
