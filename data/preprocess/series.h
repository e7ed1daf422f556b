/* Puts the table's rows in order: source by source, series by series, and in time within each. */
#pragma once

#include "data/preprocess/plan.h"

/* Also marks where each series starts; with no `series`, a source is one. */
bool series_arrange(Plan *plan, Error *error);
