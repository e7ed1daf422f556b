/* The quartiles of a column of doubles, from a bounded sample that depends only on the rows' numbers. */
#pragma once

#include "data/table/table.h"

typedef struct {
    double lower, median, upper;
} Quartiles;

/* Over the `count` training rows that have a value; there is at least one. */
Quartiles quartiles_measure(Table *table, Cells *values, int64_t count);
