/* Opens the runner and the loop, with initial or restored weights that all ranks share. */
#include "engine/train/start.h"

#include <stdlib.h>

#include "engine/core/random.h"

uint64_t member_seed(uint64_t seed, int64_t index)
{
    return index ? random_mix(seed, (uint64_t)index) : seed;
}

RunnerRequest train_runner_request(const Training *training, uint64_t seed, Team *team)
{
    return (RunnerRequest){.optimizer = &training->optimizer,
                           .seed = seed,
                           .batch_size = training->batch_size,
                           .micro_batch = training->micro_batch,
                           .team = team,
                           .average_decay = training->average_weights};
}

static bool open_loop(const TrainRequest *request, Partition partition, Member *member, Loop *loop,
                      Error *error)
{
    RunnerRequest wanted = train_runner_request(request->training, request->seed, request->team);
    wanted.model = member->model;
    wanted.dataset = loop->dataset;
    wanted.backend = request->backend;
    wanted.partition = partition;
    wanted.memory = request->memory;
    wanted.reporter = request->reporter;
    TRY(kept_features_open(&wanted, request->cache, request->skips_test, &loop->kept, error));
    MemoryPlan plan;
    TRY(runner_plan(&wanted, &plan,
                    error)); /* refuses a model that is too large before it takes any memory */
    wanted.weights = member->weights = executor_allocate_weights(member->model, error);
    TRY(member->weights);
    loop->runner = runner_open_planned(&wanted, &plan, error);
    TRY(loop->runner);
    return loop_open(loop, error);
}

static bool read_matching_weights(const TrainRequest *request, const Model *model, void *weights,
                                  Error *error)
{
    const int64_t count = model->graph.parameters.count;
    TextList skipped = {0};
    TRY(model_file_read_some_weights(request->init, model, weights, request->region, &skipped, error));
    if (skipped.count == count)
        return fail(error, STATUS_DATA,
                    "%s has none of this model's weights; they are matched by layer name and shape",
                    request->init->path);
    Text names = {0};
    for (int64_t i = 0; i < skipped.count; i++)
        text_format(&names, "%s%s", i ? ", " : "; starting anew: ", skipped.items[i]);
    report_note(request->reporter, "took %" PRId64 " of %" PRId64 " weights from %s%s", count - skipped.count,
                count, request->init->path, text_string(&names));
    text_free(&names);
    return true;
}

static bool initialize_weights(const TrainRequest *request, Dataset *dataset, const Member *member,
                               Error *error)
{
    const Model *model = member->model;
    const bool partial = request->training->init.partial;
    if (!request->init || partial) {
        TRY(model_initialize(model, request->seed, member->weights, error));
        TRY(model_adapt(model, dataset, member->weights, error));
    }
    if (!request->init)
        return true;
    if (partial)
        TRY(read_matching_weights(request, model, member->weights, error));
    else
        TRY(model_file_read_weights(request->init, model, member->weights, error));
    const Parameter *bad = model_find_non_finite(model, member->weights);
    return !bad || fail(error, STATUS_DATA, "%s: %s%s holds NaN or infinity", request->init->path,
                        request->init->first->tensors ? "" : "/weights/", bad->path);
}

static bool resume_or_start(const TrainRequest *request, Member *member, Loop *loop, Error *error)
{
    Recorder *recorder = loop->recorder;
    if (recorder->restore) {
        bool restored = false;
        TRY(open_loop(request, request->partition, member, loop, error));
        TRY(recorder->restore(recorder, loop, &restored, error));
        if (restored)
            return true;
        runner_close(loop->runner);
        loop->runner = NULL;
        loop_close(loop);
        free(member->weights);
        member->weights = NULL;
    }
    TRY(open_loop(request, (Partition){0}, member, loop, error));
    TRY(initialize_weights(request, loop->dataset, member, error));
    return runner_return_first_weights(loop->runner, error);
}

static bool take_leaders_sums(void *context, int rank, const void *block, int64_t bytes, Error *error)
{
    Loop *loop = context;
    return rank > 0 || team_leads(loop->team) || scorer_merge(loop->epoch_scorer, block, bytes, error);
}

/* Gives every rank all that a checkpoint restores. */
static bool follow_leader(Loop *loop, Error *error)
{
    Team *team = loop->team;
    TRY(team_broadcast(team, &loop->progress, sizeof loop->progress, 0, error));
    TRY(team_broadcast(team, &loop->shuffle_bytes, sizeof loop->shuffle_bytes, 0, error));
    if (loop_has_best_weights(loop))
        TRY(team_broadcast(team, loop->best_weights, loop->model->graph.weight_bytes, 0, error));
    for (Block block = 0; block < BLOCK_GRADIENTS; block++)
        TRY(runner_follow_leader(loop->runner, block, error));
    int64_t bytes;
    void *sums = scorer_export(loop->epoch_scorer, &bytes, error);
    const bool shared = sums && team_gather(team, sums, bytes, take_leaders_sums, loop, error);
    free(sums);
    return shared;
}

bool train_start(const TrainRequest *request, Member *member, Loop *loop, Error *error)
{
    Team *team = request->team;
    if (team_leads(team))
        TRY(resume_or_start(request, member, loop, error));
    if (!team)
        return true;
    /* The other ranks cut their batches as the leader does. */
    Partition partition = team_leads(team) ? runner_memory(loop->runner)->partition : (Partition){0};
    TRY(team_broadcast(team, &partition, sizeof partition, 0, error));
    if (!team_leads(team))
        TRY(open_loop(request, partition, member, loop, error));
    TRY(runner_join(loop->runner, error));
    return follow_leader(loop, error);
}
