/* Looks for the fewest layers to leave in float that bring a model within its budget. */
#pragma once

#include "engine/base/options.h"

/* How much worse than the float model's a score is: negative if it is better, infinite if it is NaN. */
typedef struct {
    double metric;
    double loss; /* tells layers apart when the metric moves in steps, as accuracy does */
} Harm;

/* A layer that could be int8. */
typedef struct {
    const char *layer;
    double noise; /* an estimate of its harm, for when there are too few trials to measure that */
    Harm harm;    /* with it alone in int8, if measured */
    bool measured;
} Candidate;

typedef struct {
    TextList layers; /* those in int8 */
    Harm harm;
} Trial;

typedef struct {
    Region *region;
    LIST(Candidate) candidates; /* at least one; the search sorts them, the most harmful first */
    double allowance;           /* of harm to the metric */
    int64_t max_trials;
    bool (*measure)(void *context, TextList layers, Harm *harm, Error *error);
    void *context;

    LIST(Trial) trials; /* one for each call of `measure`; the first has every candidate */
} Search;

/* Fails only if `measure` does. */
bool search_run(Search *search, Error *error);

bool search_accepts(const Search *search, const Trial *trial);

/* The accepted trial with the most layers in int8 or, if none was accepted, the one that came nearest. */
const Trial *search_best(const Search *search);
