/* Ranks a model file's columns by what shuffling each one costs. */
#pragma once

#include "engine/explain/importance.h"
#include "engine/jobs/evaluate.h"

enum { USUAL_EXPLAINED_ROWS = 4096 };

/* The data is chosen as for scoring. `setup` has only been begun. */
bool explain_run(Setup *setup, const EvaluateRequest *data, const char *metric, int64_t rows, Region *region,
                 Explanation *explanation, Error *error);
