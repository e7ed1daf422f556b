/* The inside of a Runner, for the files of this folder. */
#pragma once

#include "engine/compile/optimizer.h"
#include "engine/execute/programs.h"
#include "engine/run/prefetcher.h"
#include "engine/run/runner.h"

/* A piece that the backend has been given, and whose results are yet to be read. */
typedef struct {
    Slot *slot;
    int64_t mark;
    int64_t step;
} PendingBatch;

/* A feed, and its pieces in flight from the oldest on. */
typedef struct {
    Prefetcher prefetcher;
    PendingBatch pending[MAX_SLOTS];
    int count;
} PendingQueue;

struct Runner {
    RunnerRequest request;
    MemoryPlan plan;
    Programs programs;
    char *blocks[BLOCK_COUNT];
    void *mirrors[BLOCK_COUNT]; /* a remote backend's blocks on the host, made when first borrowed */
    Slot slots[2 * MAX_SLOTS];
    void *shared_inputs, *shared_results; /* see slots_share_programs */

    PendingQueue training, scoring;
    Scorer *training_scorer;

    /* With a team */
    Buckets buckets;
    Link *link;
    char *staged_gradients; /* a remote backend's on the host, where there is no link */
    Scorer *own_scorer;     /* this rank's steps since the last settling, */
    bool has_own_scores;    /* if there were any */

    Tracer tracer;
    void *tracer_context;
};

/* plan.c */
int slots_per_prefetcher(const RunnerRequest *request);
int slot_count(const RunnerRequest *request);
/*
 * A program holds its addresses, so each slot needs its own for every extent. Where extents vary and programs
 * are dear, all slots share one block of inputs and one of results instead, at the price of two copies a
 * piece.
 */
bool slots_share_programs(const RunnerRequest *request);
int64_t block_bytes(const RunnerRequest *request, Block block);
void slot_sizes(const Model *model, int64_t rows, int64_t *input_bytes, int64_t *result_bytes);

/* slots.c */
bool slots_open(Runner *runner, Error *error);
void slots_close(Runner *runner); /* once the backend has finished */

/* piece.c */
ProgramKey micro_batch_key(const Slot *slot, Purpose purpose);
bool run_ops(Backend *backend, const Op *ops, int64_t count, Error *error); /* once, and waits */
bool micro_batch_upload(Runner *runner, const Slot *slot, Error *error);
bool micro_batch_run(Runner *runner, const ProgramKey *key, Error *error);
bool micro_batch_download(Runner *runner, const Slot *slot, Error *error);
void micro_batch_outcome(const Runner *runner, const Slot *slot, bool scored, Outcome *outcome);

/* Downloads the slot's results behind the backend's work, and counts it as in flight. */
bool pending_push(Runner *runner, PendingQueue *queue, Slot *slot, int64_t step, Error *error);
bool pending_is_full(const Runner *runner, const PendingQueue *queue);
bool pending_pop(Runner *runner, PendingQueue *queue, PendingBatch *pending,
                 Error *error); /* waits for the oldest */

/*
 * search.c: the best sentence for each row of an uploaded piece, whose other predictions it makes on the way.
 */
Sentence *search_sentences(Runner *runner, Region *region, const Slot *slot, Error *error);

/* divergence.c: always fails, naming the first layer that went non-finite in this piece. */
bool fail_diverged(Runner *runner, const PendingBatch *pending, Error *error);

/* together.c: with a team. A batch's last piece sums the gradients over all ranks, and then updates. */

void data_parallel_end(Runner *runner);
bool data_parallel_finish_batch(Runner *runner, const Slot *slot, ProgramKey key, Error *error);
bool data_parallel_pool_scores(Runner *runner, Scorer *own, Scorer *total, Error *error); /* empties `own` */

/* resident.c: copies every training input to the device. */
bool load_resident_inputs(Runner *runner, Error *error);
