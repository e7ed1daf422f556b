/* Cuts a pass's batches into micro-batches and encodes each into a slot, on a loader thread where that pays.
 */
#pragma once

#include <pthread.h>

#include "engine/execute/executor.h"

/* One more than can be in flight, so that the loader always has a slot to fill. */
enum { MAX_RING_SLOTS = MAX_IN_FLIGHT + 1 };

/* A filled micro-batch, and its place in its batch. */
typedef struct {
    MicroBatch *micro_batch;
    int64_t first_row;
    bool starts_share,
        ends_share; /* of this rank in the batch. An empty share is one micro-batch of no rows */
} Prefetched;

typedef struct {
    Dataset *dataset;
    int64_t micro_batch_rows;
    bool resident; /* the inputs are on the device already, so only the examples' numbers go there */
    bool skip_targets;
    const Team *team; /* only this rank's share of each batch is read; NULL reads all */
} PrefetchPlan;

/* Slots are taken in turn, and must be released in the same order. */
typedef struct {
    const Model *model;
    const Executor *executor;
    Backend *backend;
    Prefetched ring[MAX_RING_SLOTS];
    int slot_count; /* with more than one, a loader thread fills them ahead */

    PrefetchPlan plan;
    Cursor *cursor; /* NULL between passes */
    Batch batch;
    int64_t first_row, next_row, end_row; /* of this rank's share of the batch */
    float loss_scales[MAX_FIELDS];

    bool has_loader;
    pthread_t loader;
    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t changed;
    int64_t filled, taken, released;
    bool ended, stopping;
    Error error; /* why it ended, if its status is set */
} Prefetcher;

/* A prefetcher over `slot_count` of the executor's slots, from `first_slot` on. */
void prefetcher_init(Prefetcher *prefetcher, const Model *model, Executor *executor, Backend *backend,
                     int first_slot, int slot_count);

/* Stops any earlier pass. */
bool prefetcher_start(Prefetcher *prefetcher, const Pass *pass, PrefetchPlan plan, Error *error);

/* Sets `*next` to NULL at the end of the pass. */
bool prefetcher_take(Prefetcher *prefetcher, const Prefetched **next, Error *error);
void prefetcher_release(Prefetcher *prefetcher);
void prefetcher_stop(Prefetcher *prefetcher); /* accepts a zeroed one */

/* fill.c: encodes the next micro-batch into `slot`; at the end of the pass, `*more` turns false instead. */
bool prefetcher_fill(Prefetcher *prefetcher, Prefetched *slot, bool *more, Error *error);
