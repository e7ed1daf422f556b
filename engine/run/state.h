/* The inside of a Runner, for the files of this folder. */
#pragma once

#include "engine/execute/buckets.h"
#include "engine/run/prefetcher.h"
#include "engine/run/runner.h"

/* Where a pass without training stands. */
typedef struct {
    Work work;
    bool all_submitted;
    bool holds_slot; /* that of the outcome which the caller is reading */
} Inference;

struct Runner {
    RunnerRequest request;
    MemoryPlan plan;
    int64_t inference_rows;
    Executor *executor;
    Prefetcher training, scoring; /* a validation in the middle of an epoch leaves training's slots filled */
    Scorer *training_scorer;
    Inference inference;

    /* With a team */
    Buckets buckets;
    Shard shards[MAX_BUCKETS]; /* on the CPU: what this rank updates of each bucket */
    UpdateShare share;
    Link *link;
    char *staged_gradients; /* a remote backend's gradients on the host, where there is no link */
    Scorer *own_scorer;     /* of this rank's steps since it last settled */
    bool has_own_scores;    /* there have been such steps */
};

/* plan.c */
int runner_ring_slots(const RunnerRequest *request);         /* of one prefetcher */
int64_t runner_inference_rows(const RunnerRequest *request); /* the most at a time, where memory allows */
ExecutorSpec runner_executor_spec(const RunnerRequest *request, Partition partition, bool resident);
void runner_explain_shortage(const RunnerRequest *request, Error *error);

/* data_parallel.c: submits a batch's last micro-batch, summing the gradients over all ranks before the
 * update. */
bool data_parallel_submit(Runner *runner, MicroBatch *micro_batch, Work work, Error *error);
bool data_parallel_pool_scores(Runner *runner, Scorer *own, Scorer *total, Error *error); /* empties `own` */
bool data_parallel_gather_average(Runner *runner, Error *error); /* of which each rank keeps its shards */
void data_parallel_end(Runner *runner);
