/* Scores by the step ahead, or by the values of a column. */
#pragma once

#include "engine/metrics/scorer.h"

enum { MOST_BREAKDOWN_PARTS = 100000 };

typedef struct {
    const char *name;
    int64_t count; /* of examples or, in a forecast, of their steps */
    Scores scores;
} BreakdownPart;

typedef LIST(BreakdownPart) BreakdownParts;

typedef struct Breakdown Breakdown;

/* From now on it watches the scorer. By columns, those must be the datasets' only labels. */
Breakdown *breakdown_new(Scorer *scorer, ObjectiveList objectives, bool by_step);
void breakdown_free(Breakdown *breakdown); /* accepts NULL */

/* In the order of their names, with numbers by size. */
BreakdownParts breakdown_parts(Region *region, Breakdown *breakdown);
