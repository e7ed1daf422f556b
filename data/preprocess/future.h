/* The rows at the end of a series that only hold a place for what is to come. */
#pragma once

#include "data/preprocess/plan.h"

/*
 * For predict --last with a window that does not look ahead: marks them with ROW_NO_TARGET, so that the
 * forecast starts before them. Call it once the rows are arranged, and before the encoders fill their gaps.
 */
void future_rows_mark(const Plan *plan);
