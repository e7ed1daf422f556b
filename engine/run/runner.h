/*
 * Feeds an Executor from a Dataset: plans the memory, cuts batches into micro-batches, loads them ahead, and
 * shares the work among ranks.
 */
#pragma once

#include "engine/execute/executor.h"

/* How work is cut up to fit in memory. It changes rounding, so a checkpoint records it for the resume. */
typedef struct {
    int64_t rows;   /* of a micro-batch, which may be the whole batch */
    int64_t frames; /* that time_distributed takes at a time, recomputing them for the gradient; 0 for all */
    int64_t ranks;  /* that share each batch */
} Partition;

/* A runner may take what the reserve and its dataset leave of `host_bytes`, the backend's overhead included.
 */
typedef struct {
    int64_t host_bytes;     /* memory_limit */
    bool by_default;        /* the user did not state it */
    int64_t reserved_bytes; /* held by the rest of the process: libraries, stacks, other models and data */
    int64_t device_bytes;   /* that the runner may hold on a remote backend */
} MemoryLimits;

typedef struct {
    const Model *model;
    Dataset *dataset;
    Backend *backend;
    const Choice *optimizer; /* NULL if it will not train */
    uint64_t seed;
    int64_t batch_size;
    int64_t micro_batch; /* the config's key, or 0 */
    Partition partition; /* used if it fits and is for as many ranks; zeroed for none */
    MemoryLimits memory;
    void *weights; /* NULL, or as in ExecutorSpec */
    Reporter *reporter;
    /*
     * With a team, each rank takes its share of every batch that is trained on or scored. All ranks then
     * join, train, settle and evaluate together, and every rank's scorer ends with the figures of all.
     */
    Team *team;
    double average_decay; /* of the weights' moving average; 0 for none */
    Dataset
        *origin; /* or NULL: what outcomes and scorers use in place of `dataset`, which was made from it */
    const Model
        *whole; /* or NULL: the one that `model` is a part of, which decides how inference cuts batches */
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

/* Allocates nothing large. If nothing fits, it fails with STATUS_RESOURCE and the bytes needed and allowed.
 */
bool runner_plan(const RunnerRequest *request, MemoryPlan *plan, Error *error);

/* All ranks call it before they open a runner. Those on one card each get an equal part of its free bytes. */
bool runner_divide_card(Backend *backend, Team *team, Error *error);

typedef struct Runner Runner;

/* To set the weights, borrow them, fill them and return them. The request's own need only be returned. */
Runner *runner_open(const RunnerRequest *request, Error *error);
Runner *runner_open_planned(const RunnerRequest *request, const MemoryPlan *plan, Error *error);
bool runner_join(Runner *runner, Error *error); /* with a team, before the first step */
void runner_close(Runner *runner);              /* accepts NULL; close it before the backend */
const RunnerRequest *runner_request(const Runner *runner);
const MemoryPlan *runner_memory(const Runner *runner);

/* For a runner that does not train: reads later passes from another dataset with the same schema. */
void runner_change_dataset(Runner *runner, Dataset *dataset);

/* As the executor's, but borrowing settles first. */
int64_t runner_block_bytes(const Runner *runner, Block block);
void *runner_borrow(Runner *runner, Block block, Error *error);
bool runner_return(Runner *runner, Block block, Error *error);
bool runner_return_first_weights(Runner *runner, Error *error); /* BLOCK_WEIGHTS, as those to train from */
void runner_trace(Runner *runner, Tracer tracer, void *context);

/* Ranks that divide the update keep only their own shards of the optimizer's moments. This completes them. */
bool runner_gather_moments(Runner *runner, Error *error);

/* Makes the block the same as the leading rank's. */
bool runner_follow_leader(Runner *runner, Block block, Error *error);

/*
 * Starts a pass over the training split, ending any earlier one. Its steps add to `scorer`. Close the runner
 * before the dataset, which stays in use until then.
 */
bool runner_start_pass(Runner *runner, const Pass *pass, Scorer *scorer, Error *error);

/*
 * Trains on the pass's next batch; there are divide_up(examples, batch_size) of them. `step` counts from 0
 * over the whole run. On a remote backend a step or two stay in flight, unscored, until later steps or
 * `settle`. Either fails with STATUS_DIVERGED, naming the step and the first layer that went non-finite.
 */
bool runner_train_step(Runner *runner, int64_t step, double learning_rate, Error *error);
bool runner_settle(Runner *runner, Error *error);

typedef bool (*OutcomeSink)(void *context, const Outcome *outcome, Error *error);

/* These three pass over a split in order, with no training. They may come between two training steps. */
bool runner_evaluate(Runner *runner, Split split, Scorer *scorer, Error *error);

/* `watcher` also gets each outcome that this rank scores. */
bool runner_evaluate_watched(Runner *runner, Split split, Scorer *scorer, OutcomeSink watcher, void *context,
                             Error *error);

/* The outcomes have predictions or sentences, and no losses or targets. */
bool runner_predict(Runner *runner, Split split, OutcomeSink sink, void *context, Error *error);

/*
 * Such a pass an outcome at a time, so that several runners can keep in step. An outcome lasts until the next
 * call, and after the last one `*more` turns false. However the pass ends, stop it.
 */
bool runner_start_inference(Runner *runner, Split split, Work work, Error *error);
bool runner_next_outcome(Runner *runner, Outcome *outcome, bool *more, Error *error);
void runner_stop_inference(Runner *runner);
