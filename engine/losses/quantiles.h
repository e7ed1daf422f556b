/*
 * A target that is predicted as several quantiles. A row of the output holds all the target's columns at the
 * lowest level, then all at the next, and so on.
 */
#pragma once

#include "engine/losses/objective.h"

/* The two levels that the median lies between, and how far it is from the lower towards the upper. */
typedef struct {
    int64_t lower, upper;
    float share;
} MedianPlace;

/* If all levels lie on one side of a half, the nearest stands in for it. */
MedianPlace quantiles_median_place(NumberList levels);

/* Sorts each column's quantiles, so that they never cross, and gives their medians. */
void quantiles_settle(const Objective *objective, int64_t rows, float *quantiles, float *medians);

/* Applies the objective's widening to settled quantiles. */
void quantiles_widen(const Objective *objective, int64_t rows, float *quantiles, const float *medians);

/* Of one row: the mean over levels and columns. `factors` multiply each column's error, and may be NULL. */
float quantiles_loss(const Objective *objective, const float *quantiles, const float *targets,
                     const double *factors);

Label quantile_name(double level); /* q10 for 0.1, q2.5 for 0.025 */
