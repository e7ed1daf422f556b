/* Cuts a pass's batches into pieces and encodes each into a slot, on a thread of its own where that pays. */
#pragma once

#include <pthread.h>

#include "engine/compile/layout.h"
#include "engine/core/backend.h"

enum { MAX_SLOTS = 4 };

/* A slot's own block on the backend; and if all slots' programs share another, the copy between the two. */
typedef struct {
    void *block;
    Op op;
    Prepared *copy;
} Relay;

/* Room for one piece and its results. Where the backend is not remote, both sides are the same memory. */
typedef struct {
    void *host_inputs, *host_results;
    void *inputs, *results;            /* where programs find them */
    Relay inputs_relay, results_relay; /* where transfers do */
    int64_t *examples;

    Extent extent;
    Inputs layout;                 /* of host_inputs */
    int64_t first;                 /* the place of its first row in the batch */
    bool starts_share, ends_share; /* of this rank in the batch. An empty share is one piece of no rows */
} Slot;

typedef struct {
    int64_t micro_batch_rows;
    bool resident; /* inputs are on the device already, so only the examples' numbers go there */
    bool skip_targets;
    const Team *team; /* only this rank's share of each batch is read; NULL reads all */
} PrefetchPlan;

/* Set the first fields and zero the rest. Slots are taken in turn, and must be released in the same order. */
typedef struct {
    const Model *model;
    Dataset *dataset;
    Slot *slots;
    int slot_count; /* with more than one, a loader thread fills them ahead */
    bool coarse;    /* see extent_fitting */

    PrefetchPlan plan;
    Cursor *cursor;
    Batch batch;
    int64_t first_row, next_row, end_row; /* of the share */
    float loss_scales[MAX_FIELDS];

    pthread_t loader;
    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t changed;
    int64_t filled, taken, released;
    bool ended, stopping;
    Error error; /* why it ended, if its status is set */
} Prefetcher;

bool prefetcher_start(Prefetcher *prefetcher, const Pass *pass, PrefetchPlan plan,
                      Error *error);                                     /* stops any earlier pass */
bool prefetcher_take(Prefetcher *prefetcher, Slot **slot, Error *error); /* gives NULL at the end */
void prefetcher_release(Prefetcher *prefetcher);
void prefetcher_stop(Prefetcher *prefetcher);

/* Fills a slot with the next piece; `*more` turns false at the end of the pass instead. */
bool prefetcher_fill(Prefetcher *prefetcher, Slot *slot, bool *more, Error *error);
