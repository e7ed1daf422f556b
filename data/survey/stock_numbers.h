/* Stock numbers: those that stand for a gap where they lie far from all of a column's other values. */
#pragma once

#include "data/parse/missing.h"

enum { EXTREMES_KEPT = 8 };

typedef struct {
    double value;
    int64_t count;
} Extreme;

/* The lowest distinct values of a column and the highest, each from the outside in. It starts zeroed. */
typedef struct {
    struct {
        Extreme items[EXTREMES_KEPT];
        int count;
    } sides[2];
} Extremes;

void extremes_add(Extremes *extremes, double value);
NumberList extremes_stock_numbers(Region *region, const Extremes *extremes, bool also_high);
