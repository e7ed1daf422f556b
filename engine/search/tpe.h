/*
 * The tree-structured Parzen estimator. It draws candidates near the best points so far, and proposes the one
 * that is likeliest under those and least likely under the rest.
 */
#pragma once

#include "engine/search/space.h"

typedef struct {
    const double *point; /* a place on each axis */
    double rank;         /* lower is better; INFINITY for a trial that is unfinished or has no score */
} Observation;

/* The first few points are spread evenly instead. `number` counts the trials from 0. */
void tpe_propose(SearchAxes axes, const Observation *seen, int64_t count, uint64_t seed, int64_t number,
                 double *point);
