/* How a table's series run in time: their step, their length and their season. */
#pragma once

#include "data/preprocess/plan.h"

typedef struct {
    TimeStep step;  /* it has no unit if the rows have no time, or are on no grid */
    bool irregular; /* the latter */
    int64_t season; /* that the step implies or, without a calendar, that the values show; 1 for none */
    int64_t series;
    int64_t usual_steps; /* the median series', from its first target to its last */
    int64_t all_steps;
} Cadence;

/* For the plan of a table with a window that has no `every`, and one target of numbers. */
bool cadence_measure(Plan *plan, Cadence *cadence, Error *error);
