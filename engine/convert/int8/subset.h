/* Shows a runner only some of a split's examples. */
#pragma once

#include "engine/core/dataset.h"

typedef struct {
    Dataset dataset; /* it has only what a runner's passes need */
    Dataset *whole;
    bool shuffled;
    uint64_t seed;

    /* Unless a prefetching thread reads ahead, these tell what the runner is working on. */
    Batch batch;
    int64_t batches; /* so far, over all passes */
} Subset;

/* It starts as all of `whole`, which must outlive it, and holds nothing that needs closing. */
Subset subset_of(Dataset *whole);

/*
 * Passes over the split then yield at most this many examples: the first, or the same random ones each time.
 */
void subset_take_first(Subset *subset, Split split, int64_t rows);
void subset_take_random(Subset *subset, Split split, int64_t rows, uint64_t seed);
