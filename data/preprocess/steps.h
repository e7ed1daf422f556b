/* Gives a forecast's series a row for each step, from their first to the last that is of use. */
#pragma once

#include "data/preprocess/plan.h"

/*
 * Under window.every, an absent step gets a blank row. A series then ends with its last target, or when
 * predicting, a horizon later. Call it once the rows are arranged, and before the encoders see them.
 */
bool steps_complete(Plan *plan, bool last_window, Error *error);
