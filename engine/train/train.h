/* Trains one member on a dataset. It needs no config file or run folder, and writes nothing. */
#pragma once

#include "engine/predict/member.h"
#include "engine/store/model_file.h"
#include "engine/train/loop.h"

typedef struct {
    const Training *training;
    int64_t member_index; /* from 0 */
    uint64_t seed;
    const ModelFile *init; /* the file that training->init names, opened; else NULL */
    Backend *backend;
    MemoryLimits memory; /* if loop_delivers_best, the reserve must include a second copy of the weights */
    Partition partition; /* of the checkpoint that the recorder will restore; else zeroed */
    Reporter *reporter;  /* or NULL */
    Team *team;          /* or NULL. All ranks call train_once together, and if one fails, all do */
    Region *region;      /* for the result's scores */
    bool skips_test;     /* the test split is not scored */
    int64_t last_validation; /* to stop at, from 1; or 0 */
    const char *cache;       /* a folder for what does not fit in memory; NULL for the system's */
} TrainRequest;

/* As far as the training got, even if it failed. */
typedef struct {
    Progress progress;
    StopReason stop_reason;
    int64_t delivered_step; /* whose weights the member has */
    Scores scores;          /* of those weights: the training figures, then val_* and test_* */
    NumberList costs;       /* as in a Loop; in the request's region */
} TrainResult;

/*
 * Takes a member whose model was built on the dataset's schema, and gives it weights and tuned thresholds.
 * However it ends, the caller frees member->weights. `recorder` may be NULL.
 *
 * Calls on several threads at once give the same bytes as one after another. Each needs its own dataset,
 * model, backend and region; they may share `training`.
 */
bool train_once(const TrainRequest *request, Dataset *dataset, Recorder *recorder, Member *member,
                TrainResult *result, Error *error);

uint64_t member_seed(uint64_t seed, int64_t index); /* the first member has the run's own */

/* What training asks of a runner. The caller adds the model, the dataset, the backend and the memory. */
RunnerRequest train_runner_request(const Training *training, uint64_t seed, Team *team);
