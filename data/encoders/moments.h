/* Statistics of a column of doubles. They do not depend on the threads, or on where the cells are kept. */
#pragma once

#include "data/table/table.h"

typedef struct {
    double count, raw_sum;
    /* After log1p, if that was asked for. Measuring from a first value saves the precision of large ones. */
    double least, most, origin;
    double mean, squares; /* of distances from the origin, and from the mean */
} Moments;

/* Over the training rows that have a value. */
Moments moments_measure(Table *table, const Cells *values, bool logarithmic);
