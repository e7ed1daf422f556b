/* The rows' weights, from the column that `data.weight` names. */
#pragma once

#include "data/preprocess/plan.h"

/* Sets plan->weights, if it has a `weight` column. A row without a usable weight is a bad row. */
bool weights_prepare(Plan *plan, Error *error);
