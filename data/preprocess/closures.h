/* The steps of the week or season at which a series never has a row, such as a shop's Sundays. */
#pragma once

#include "data/preprocess/plan.h"

typedef struct {
    int64_t cycle;
    bool *open;                /* [cycle] */
    int64_t steps, with_value; /* of the series so far */
    int64_t open_phases;
} Closures;

Closures closures_new(Region *region, const RowWindow *window);
void closures_start_series(Closures *closures);

/* Notes a row of the history that lies `steps` after the one before. */
void closures_add_row(Closures *closures, int64_t steps, bool has_value);

/* Whether the series is closed at this step after its history, from 1. */
bool closures_include(const Closures *closures, int64_t step);
