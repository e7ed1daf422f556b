/*
 * Runs a model on a backend over a dataset: owns the weights, the memory plan, the programs and the loader.
 */
#pragma once

#include "engine/core/backend.h"
#include "engine/metrics/scorer.h"
#include "engine/model/model.h"

/* How work is cut up to fit in memory. It changes rounding, so a checkpoint records it and a resume asks for
 * it. */
typedef struct {
    int64_t rows;   /* of a piece: a batch, or a micro-batch of it */
    int64_t frames; /* that time_distributed takes at a time, recomputing them for the gradient; 0 for all */
    int64_t ranks;  /* that share each batch */
} Partition;

typedef struct {
    const Model *model;
    Dataset *dataset;
    Backend *backend;
    const Choice *optimizer; /* NULL if it will not train */
    uint64_t seed;
    int64_t batch_size;
    int64_t micro_batch;  /* the config's key, or 0 */
    Partition partition;  /* used if it fits and is for as many ranks; zeroed for none */
    int64_t host_bytes;   /* the most that it may hold, the backend's overhead included */
    int64_t device_bytes; /* the same for a remote backend's memory */
    Reporter *reporter;
    /*
     * With a team, each rank takes its share of every batch that is trained on or scored. All ranks then
     * join, train, settle and evaluate together, and every scorer comes to hold the figures of all.
     */
    Team *team;
} RunnerRequest;

typedef struct {
    Partition partition;
    int64_t weight_bytes;   /* with gradients and optimizer moments */
    int64_t arena_bytes;    /* the most that training, scoring or decoding needs at a time */
    int64_t batch_bytes;    /* batches on their way in and results on their way out */
    int64_t resident_bytes; /* training inputs kept on a remote device, if they fit; else 0 */
    int64_t host_bytes;     /* in all */
    int64_t device_bytes;   /* in all; 0 unless the backend is remote */
} MemoryPlan;

/*
 * Allocates nothing large. Fails with STATUS_RESOURCE, giving the bytes needed and allowed, if nothing fits.
 */
bool runner_plan(const RunnerRequest *request, MemoryPlan *plan, Error *error);

/* All ranks call it before they open a runner. Those on one card each get an equal part of its free bytes. */
bool runner_divide_card(Backend *backend, Team *team, Error *error);

typedef struct Runner Runner;

/* Every block starts as zeros: borrow the weights, fill them and return them. */
Runner *runner_open(const RunnerRequest *request, Error *error);
bool runner_join(Runner *runner, Error *error); /* with a team, before the first step */
void runner_close(Runner *runner); /* accepts NULL; close it before the dataset and the backend */
const MemoryPlan *runner_memory(const Runner *runner);

typedef enum {
    BLOCK_WEIGHTS,    /* graph.weight_bytes */
    BLOCK_VELOCITIES, /* these three: graph.trainable_bytes, or none if the optimizer has no use for them */
    BLOCK_SQUARES,
    BLOCK_GRADIENTS,
    BLOCK_COUNT,
} Block;

int64_t runner_block_bytes(const Runner *runner, Block block);

/*
 * Settles, then gives the block in host memory, good until the next call that runs anything. On the CPU it is
 * the block itself, at no cost. After changing it, return it.
 */
void *runner_borrow(Runner *runner, Block block, Error *error);
bool runner_return(Runner *runner, Block block, Error *error);

/* Makes the block the same as the leading rank's. */
bool runner_follow_leader(Runner *runner, Block block, Error *error);

/* Starts a pass over the training split, ending any earlier one. Its steps add to `scorer`. */
bool runner_start_pass(Runner *runner, const Pass *pass, Scorer *scorer, Error *error);

/*
 * Trains on the pass's next batch; there are divide_up(examples, batch_size) of them. `step` counts from 0
 * over the whole run. On a remote backend a step or two stay in flight, unscored, until later steps or
 * `settle`. Either fails with STATUS_DIVERGED, naming the step and the first layer that went non-finite.
 */
bool runner_train_step(Runner *runner, int64_t step, double learning_rate, Error *error);
bool runner_settle(Runner *runner, Error *error);

/* Passes over a split in order, with no training. They may come between two steps of a training pass. */
bool runner_evaluate(Runner *runner, Split split, Scorer *scorer, Error *error);

/* The outcomes have predictions or sentences, and no losses or targets. */
typedef bool (*OutcomeSink)(void *context, const Outcome *outcome, Error *error);
bool runner_predict(Runner *runner, Split split, OutcomeSink sink, void *context, Error *error);

/* As runner_evaluate, and `watcher` also gets each outcome that this rank scores. */
bool runner_evaluate_watched(Runner *runner, Split split, Scorer *scorer, OutcomeSink watcher, void *context,
                             Error *error);

/* While a tracer is set, programs run an op at a time, and it is called once each has finished. NULL ends
 * that. */
typedef void (*Tracer)(void *context, const Op *op, double seconds);
void runner_trace(Runner *runner, Tracer tracer, void *context);
