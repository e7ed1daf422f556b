/* One table of op cases that every backend must pass, judged by a naive reference in double precision. */
#pragma once

#include "engine/core/backend.h"

typedef struct {
    Backend *backend;
    const char *label;
    bool repeats; /* it must give the very bytes of the subject before it */
    bool replays; /* its second run of each program is judged, not its first */
} Subject;

typedef struct {
    int64_t cases, failures;
    int64_t cases_of[OP_KIND_COUNT];
    Text complaints; /* a line a failure; the caller frees it */
} Tally;

typedef enum {
    FAMILY_ELEMENTWISE,
    FAMILY_PIECEWISE,
    FAMILY_ACTIVATIONS,
    FAMILY_RANDOM,
    FAMILY_PRODUCTS,
    FAMILY_CONVOLUTIONS,
    FAMILY_POOLS,
    FAMILY_NORMS,
    FAMILY_CELLS,
    FAMILY_ATTENTION,
    FAMILY_HEADS,
    FAMILY_TRAINING,
    FAMILY_CTC,
    FAMILY_RESAMPLING,
    FAMILY_COUNT,
} Family;

const char *family_name(Family family);

/* Runs a family's cases, in every layout, on subjects of one precision, and adds the outcome to `tally`. */
void op_table_run(Family family, const Subject *subjects, int subject_count, Tally *tally);
