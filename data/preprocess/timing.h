/* When a forecast's columns are known, and the inputs that its window implies. */
#pragma once

#include "data/preprocess/plan.h"

Timing feature_timing(const Plan *plan, const Feature *feature);

/* Whether an input is the past of one of the targets' columns. */
bool feature_is_history(const Plan *plan, const Feature *feature);

/* Whether a window lists this name in `known`, `static` or the like. */
bool names_include(TextList names, const char *name);

/* Call when the plan has its inputs but not yet its targets. Adds those that the window asks for. */
bool timing_add_inputs(Plan *plan, Error *error);
