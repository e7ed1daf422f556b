/* Traces the encoded inputs back to the user's own columns. */
#pragma once

#include "data/preprocess/plan.h"

ColumnSpans plan_list_spans(Region *region, const Plan *plan);
