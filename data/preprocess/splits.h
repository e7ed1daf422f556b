/* Gives every row its split. */
#pragma once

#include "data/preprocess/plan.h"

/* As the config says. The inputs play no part, so another model's encoders get the same splits. */
bool splits_draw(const Plan *plan, Error *error);

/* Changes the splits that were drawn, in an overlay or in the table of a lone view. */
bool splits_reassign(Table *table, const RowSplits *splits, Error *error);
