/* The inside of an Executor, for the files of this folder. */
#pragma once

#include "engine/execute/executor.h"
#include "engine/execute/programs.h"

/* A slot's own block on the backend and, if all slots' programs share another, the copy between the two. */
typedef struct {
    void *block;
    Op op;
    Prepared *copy;
} Relay;

/* Room for one micro-batch and its results. Where the backend is not remote, both sides are the same memory.
 */
typedef struct {
    MicroBatch micro_batch; /* first, so that a pointer to it is one to the slot */
    void *host_inputs, *host_results;
    void *inputs, *results;            /* where programs find them */
    Relay inputs_relay, results_relay; /* where transfers find them */
} Slot;

/* A micro-batch that the backend has been given, and whose results are yet to be read. */
typedef struct {
    Slot *slot;
    Work work;
    int64_t mark;
} PendingBatch;

struct Executor {
    ExecutorSpec spec;
    Programs programs;
    char *blocks[BLOCK_COUNT];
    void *mirrors[BLOCK_COUNT]; /* a remote backend's blocks on the host, made when first borrowed */
    Slot slots[MAX_SLOTS];
    void *shared_inputs, *shared_results; /* see slots_share_programs */

    PendingBatch pending[MAX_IN_FLIGHT]; /* oldest first */
    int pending_count;
    const Compiled *bucketed; /* between begin_buckets and end_buckets; NULL for a micro-batch of no rows */
    Sentence *sentences;      /* of the last search, in sentence_region */
    Region sentence_region;
    Region ctc_region; /* the sentences that CTC gave in the last outcome */

    Tracer tracer;
    void *tracer_context;
};

/* measure.c */
int64_t executor_spec_block_bytes(const ExecutorSpec *spec, Block block);
void slot_sizes(const ExecutorSpec *spec, int64_t *input_bytes, int64_t *result_bytes);
/*
 * A program holds its addresses, so each slot needs its own program for every extent. Where extents vary and
 * preparing a program is slow, all slots share one block of inputs and one of results instead, at the price
 * of two copies for each micro-batch.
 */
bool slots_share_programs(const ExecutorSpec *spec);

/* slots.c */
bool slots_open(Executor *executor, Error *error);
void slots_close(Executor *executor); /* once the backend has finished */
ProgramKey slot_program_key(const Slot *slot, Purpose purpose);
bool slot_upload(const Executor *executor, const Slot *slot, Error *error);
bool slot_download(const Executor *executor, const Slot *slot, Error *error);
bool slot_download_training(const Executor *executor, const Slot *slot, Error *error); /* see Results */

/* submit.c */
bool executor_run_program(Executor *executor, const ProgramKey *key, Error *error);
bool executor_zero_block(Executor *executor, Block block, int64_t bytes, Error *error); /* and waits */

/* search.c: sets `sentences` for an uploaded slot, and makes its other predictions on the way. */
bool executor_search(Executor *executor, const Slot *slot, Error *error);

/* divergence.c: always fails, naming the first layer that went non-finite in this micro-batch. */
bool executor_fail_diverged(Executor *executor, const PendingBatch *pending, Error *error);
