/* Deals the rows that are not test rows into folds, for cross-validation or a backtest. */
#pragma once

#include "data/preprocess/plan.h"

typedef struct {
    RowSplits splits;
    const Cells *folds; /* uint8_t: each row's, from 1 */
} HeldOutFold;

/*
 * Call after splits_draw. The rows of a validation share train again. It gives a way to divide the rows for
 * each RowSplits.fold from NO_FOLD on.
 */
bool folds_draw(Plan *plan, const DataRequest *request, const HeldOutFold **held_out, Error *error);
