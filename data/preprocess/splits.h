/* Gives every row its split. */
#pragma once

#include "data/preprocess/plan.h"

/* As the config says. The inputs play no part, so another model's encoders get the same splits. */
bool splits_draw(const Plan *plan, Error *error);

/* Changes the splits that were drawn, in an overlay or in the table of a lone view. */
bool splits_reassign(Table *table, const RowSplits *splits, Error *error);

/* What folds are drawn by, too. */

/* For a rule other than `group`: fails if it cannot apply, and warns if it would part frames of a clip. */
bool split_check_rule(const Plan *plan, Error *error);
Cells *split_target_classes(const Plan *plan); /* NULL if no target has classes */
uint64_t split_key_hash(const Plan *plan, TextScan *keys, int64_t row);
