/*
 * Runs micro-batches of one model on one backend. It owns the device memory, the program cache and the
 * micro-batches in flight, and knows nothing of where examples come from. Use it from one thread.
 */
#pragma once

#include "engine/compile/layout.h"
#include "engine/core/backend.h"
#include "engine/metrics/scorer.h"

enum {
    MAX_IN_FLIGHT = 3, /* on a remote backend: one is collected while one runs and one waits behind it */
    MAX_SLOTS = 8,
};

typedef struct {
    const Model *model;
    Backend *backend;
    const Choice *optimizer;   /* NULL if it will not train */
    bool averages;             /* training keeps a moving average of the weights */
    int64_t rows;              /* of the largest micro-batch */
    int64_t chunk_frames;      /* that time_distributed takes at a time; 0 for all */
    int slot_count;            /* micro-batches that can be in use at once, filled or in flight */
    int64_t resident_examples; /* whose inputs stay on the device; 0 for none */
    /*
     * NULL, or the caller's own host memory for BLOCK_WEIGHTS, from executor_allocate_weights. A backend that
     * is not remote computes on it in place, so executors that only predict can share one copy.
     */
    void *weights;
} ExecutorSpec;

typedef enum {
    BLOCK_WEIGHTS,     /* graph.weight_bytes: what scores and predicts, so the average if there is one */
    BLOCK_RAW_WEIGHTS, /* as many with an average, else none: what training then goes on from */
    BLOCK_VELOCITIES,  /* these three: graph.trainable_bytes, or none if the optimizer has no use for them */
    BLOCK_SQUARES,
    BLOCK_GRADIENTS,
    BLOCK_COUNT,
} Block;

/* What an executor will hold. All of it is the backend's memory, except the programs. */
typedef struct {
    int64_t block_bytes[BLOCK_COUNT];
    int64_t arena_bytes; /* the most that training, scoring or decoding needs at a time */
    int64_t slot_bytes;
    int64_t resident_bytes;
    int64_t program_bytes; /* host memory that the program cache can grow to */
} ExecutorMemory;

/* Compiles the largest program of each purpose to find its needs, and allocates nothing large. */
ExecutorMemory executor_measure(const ExecutorSpec *spec);
int64_t executor_example_bytes(const Field *field); /* at its full length */

typedef struct Executor Executor;

/* `arena_bytes` is what executor_measure gave. The blocks that it allocates start as zeros. */
Executor *executor_open(const ExecutorSpec *spec, int64_t arena_bytes, Error *error);
void executor_close(Executor *executor); /* accepts NULL; close it before the backend */

/* Blocks */

void *executor_allocate_weights(const Model *model, Error *error); /* zeroed; release it with free() */
int64_t executor_block_bytes(const Executor *executor, Block block);
void *executor_block_address(const Executor *executor, Block block); /* on the backend */

/*
 * The block in host memory, valid until the next submit. Nothing may be in flight. On the CPU it is the block
 * itself, at no cost. After changing it, return it, which uploads it to a remote backend.
 */
void *executor_borrow(Executor *executor, Block block, Error *error);
bool executor_return(Executor *executor, Block block, Error *error);

/* Micro-batches */

/* The host side of a slot. The caller lays it out, fills it and submits it, and reuses it once collected. */
typedef struct {
    Extent extent;
    Inputs inputs;
    int64_t *examples;                    /* each row's number, for messages and for the Outcome */
    float *weights;                       /* each row's, if the schema is `weighted`; else NULL */
    ForecastValue *forecasts[MAX_FIELDS]; /* by field, for those that are forecasts */
} MicroBatch;

MicroBatch *executor_slot(Executor *executor, int index);

/*
 * Sets the extent and the inputs for these examples, and writes their numbers and lengths; the caller then
 * writes the fields. With `resident`, the input fields are left out, as the device gathers them by number.
 * This and the check below change nothing but the micro-batch, so a loader thread may call them.
 */
void executor_lay_out(const Executor *executor, MicroBatch *micro_batch, int64_t rows,
                      const int64_t *examples, const int32_t *const *field_lengths, bool resident);

/* After filling it. NULL gives every example a weight of 1. */
void executor_set_weights(const Executor *executor, MicroBatch *micro_batch, const float *weights);

/* Fails with STATUS_DATA if an input holds an index that its embedding has no row for. */
bool executor_check_indices(const Executor *executor, const MicroBatch *micro_batch, Error *error);

/* Copies the inputs of consecutive examples to their place among the resident ones, and waits. */
bool executor_make_resident(Executor *executor, const MicroBatch *micro_batch, Error *error);

/* What to compute for a micro-batch. */
typedef struct {
    Purpose purpose;  /* PURPOSE_GRADIENT, PURPOSE_SCORE or PURPOSE_PREDICT */
    bool accumulates; /* gradient: add to the gradients of the batch's earlier micro-batches */
    bool updates;     /* gradient: the optimizer's step follows */
    int64_t step;     /* gradient: from 0, to name it if it diverges */
    bool searches;    /* score or predict: also decode sentences by beam search */
} Work;

/* Queues the work. On a remote backend it returns before the work is done. A micro-batch may have no rows. */
bool executor_submit(Executor *executor, MicroBatch *micro_batch, Work work, Error *error);

int executor_in_flight(const Executor *executor);

/* Whether to collect before the next submit. Until then a GPU runs ahead of the host. */
bool executor_must_collect(const Executor *executor);

/*
 * Waits for the oldest micro-batch in flight. Its outcome is valid until its slot is filled again, and its
 * sentences until the next submit. A gradient whose loss is not finite fails with STATUS_DIVERGED, naming the
 * step and the first layer that went non-finite.
 */
bool executor_collect(Executor *executor, Outcome *outcome, Error *error);

/* Waits for all that is in flight and drops it, so that the slots are safe to fill after a failure. */
void executor_discard(Executor *executor);

/*
 * executor_submit for a gradient with its update, in three steps, so that ranks can sum each of the graph's
 * Buckets while the next is computed: begin, run every bucket in order, and end, which updates the weights.
 */
bool executor_begin_buckets(Executor *executor, MicroBatch *micro_batch, Work work, Error *error);
bool executor_run_bucket(Executor *executor, int bucket, Error *error);
bool executor_end_buckets(Executor *executor, MicroBatch *micro_batch, Work work, Error *error);

/*
 * Before the first step: leaves all but this share of the update to other ranks. Each step then needs
 * executor_run_norms between its last bucket and its end. The share must outlast the executor.
 */
void executor_share_update(Executor *executor, const UpdateShare *share);
bool executor_run_norms(Executor *executor, MicroBatch *micro_batch, Error *error);

/* While a tracer is set, programs run an op at a time, and it is called after each. NULL removes it. */
typedef void (*Tracer)(void *context, const Op *op, double seconds);
void executor_trace(Executor *executor, Tracer tracer, void *context);
