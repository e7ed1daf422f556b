/* Chooses the 256 levels that stand for the input of a product, from the values that it was seen to take. */
#pragma once

#include "engine/core/tensor.h"

/* A bin is a float's sign, exponent and first four bits of fraction, so no bounds are needed in advance. */
enum { HISTOGRAM_BITS = 1 + 8 + 4 };

/* A zeroed one is empty. */
typedef struct {
    int64_t counts[1 << HISTOGRAM_BITS];
    float lowest, highest; /* 0 included */
} Histogram;

/* From F32 in host memory. NaN and infinities are left out. */
void histogram_add(Histogram *histogram, Tensor values);

/* Level q stands for (q - zero) * scale, so 0 is exact. */
typedef struct {
    float scale;
    int32_t zero;
    double noise; /* the squared error to expect, as a share of the values' variance */
} Levels;

/* The levels with the least squared error: a narrower range rounds more finely, but clips more. */
Levels histogram_levels(const Histogram *histogram);
