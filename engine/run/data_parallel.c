/* What ranks exchange while they train: gradients, scores, and the leader's weights. */
#include <stdlib.h>
#include <string.h>

#include "engine/compile/update.h"
#include "engine/run/state.h"

typedef struct {
    const char *card;
    int64_t users;
} CardSurvey;

static bool compare_cards(void *context, int rank __attribute__((unused)), const void *block,
                          int64_t bytes __attribute__((unused)), Error *error __attribute__((unused)))
{
    CardSurvey *survey = context;
    survey->users += text_equal(block, survey->card);
    return true;
}

/* The ranks that use this rank's card, itself included; 0 on failure. */
static int64_t count_card_users(const Backend *backend, Team *team, Error *error)
{
    CardSurvey survey = {backend->card};
    const int64_t bytes = (int64_t)strlen(survey.card) + 1;
    return team_gather(team, survey.card, bytes, compare_cards, &survey, error) ? survey.users : 0;
}

bool runner_divide_card(Backend *backend, Team *team, Error *error)
{
    const int64_t users = backend->remote ? count_card_users(backend, team, error) : 1;
    TRY(users > 0);
    backend->free_bytes /= users;
    return true;
}

static float *bucket_in(char *block, Bucket bucket)
{
    return (float *)(block + bucket.offset);
}

static int64_t bucket_floats(Bucket bucket)
{
    return bucket.bytes / (int64_t)sizeof(float);
}

/* Without the alarm, where the first bucket of the gradients ends. */
static int64_t bucket_weights(const Runner *runner, int index)
{
    return bucket_floats(runner->buckets.items[index]) - (index == 0);
}

static int64_t norm_count(const Runner *runner)
{
    return update_norm_count(&runner->request.model->graph, runner->request.optimizer);
}

/* A shard of every bucket, so that all ranks have a part in each sum. */
static void take_shards(Runner *runner)
{
    const Team *team = runner->request.team;
    for (int i = 0; i < runner->buckets.count; i++) {
        runner->shards[i] = team_shard(team, team->rank, bucket_weights(runner, i));
        runner->shards[i].first += runner->buckets.items[i].offset / (int64_t)sizeof(float);
    }
    float *square_sums = allocate((size_t)norm_count(runner) * sizeof(float));
    runner->share = (UpdateShare){runner->shards, runner->buckets.count, square_sums};
    executor_share_update(runner->executor, &runner->share);
}

/* Devices sum among themselves if each rank has its own. Otherwise gradients go through host memory. */
bool runner_join(Runner *runner, Error *error)
{
    const RunnerRequest *request = &runner->request;
    Backend *backend = request->backend;
    runner->buckets = buckets_of(&request->model->graph);
    runner->own_scorer = scorer_new(request->model->objectives, request->dataset, SPLIT_TRAIN, true);
    if (!backend->remote) {
        take_shards(runner);
        return true;
    }
    int64_t most_users = count_card_users(backend, request->team, error);
    TRY(most_users > 0);
    TRY(team_agree(request->team, &most_users, 1, error));
    if (most_users == 1)
        TRY(backend->link(backend, request->team, &runner->link, error));
    if (runner->link)
        return true;
    report_note(request->reporter, "%s, so gradients are summed in host memory",
                most_users > 1 ? "ranks share a card" : "NCCL is not available");
    const int64_t bytes = runner_block_bytes(runner, BLOCK_GRADIENTS) + ARENA_ALIGNMENT;
    runner->staged_gradients = backend->allocate(backend, MEMORY_STAGING, bytes, "the gradients", error);
    return runner->staged_gradients != NULL;
}

void data_parallel_end(Runner *runner)
{
    Backend *backend = runner->request.backend;
    if (runner->link)
        runner->link->close(runner->link);
    Error ignored;
    backend_finish(backend, &ignored);
    backend->release(backend, MEMORY_STAGING, runner->staged_gradients);
    scorer_free(runner->own_scorer);
    free(runner->share.square_sums);
}

/* In the three ways of summing, a rank that fails still takes part in every sum, as the others are waiting.
 */

static bool sum_shards(Runner *runner, Error *error)
{
    Team *team = runner->request.team;
    const Buckets *buckets = &runner->buckets;
    char *gradients = executor_block_address(runner->executor, BLOCK_GRADIENTS);
    bool good = true;
    for (int i = 0; i < buckets->count; i++) {
        good = good && executor_run_bucket(runner->executor, i, error);
        team->reduce_scatter(team, bucket_in(gradients, buckets->items[i]), bucket_weights(runner, i),
                             i == buckets->count - 1);
    }
    return good;
}

static bool sum_on_devices(Runner *runner, Error *error)
{
    const Buckets *buckets = &runner->buckets;
    char *gradients = executor_block_address(runner->executor, BLOCK_GRADIENTS);
    Error later;
    bool good = true;
    for (int i = 0; i < buckets->count; i++) {
        const Bucket bucket = buckets->items[i];
        good = good && executor_run_bucket(runner->executor, i, error);
        good &= runner->link->sum(runner->link, bucket_in(gradients, bucket), bucket_floats(bucket),
                                  i == buckets->count - 1, good ? error : &later);
    }
    return good;
}

static bool sum_through_host(Runner *runner, Error *error)
{
    Backend *backend = runner->request.backend;
    Team *team = runner->request.team;
    const Buckets *buckets = &runner->buckets;
    char *device = executor_block_address(runner->executor, BLOCK_GRADIENTS),
         *host = runner->staged_gradients;
    int64_t marks[MAX_BUCKETS] = {0};
    bool good = true;
    for (int i = 0; good && i < buckets->count; i++) {
        const Bucket bucket = buckets->items[i];
        good = executor_run_bucket(runner->executor, i, error) &&
               backend->download(backend, bucket_in(host, bucket), bucket_in(device, bucket), bucket.bytes,
                                 error);
        marks[i] = backend->mark(backend);
    }
    for (int i = 0; i < buckets->count; i++) {
        const Bucket bucket = buckets->items[i];
        good = good && backend->wait(backend, marks[i], error);
        team->reduce_scatter(team, bucket_in(host, bucket), bucket_floats(bucket), i == buckets->count - 1);
    }
    for (int i = 0; i < buckets->count; i++)
        team->all_gather(team, bucket_in(host, buckets->items[i]), bucket_floats(buckets->items[i]));
    const int64_t all_bytes = buckets->items[0].offset + buckets->items[0].bytes;
    return good && backend->upload(backend, device, host, all_bytes, error);
}

/* One rank's alarm must stop the update on all, and all must clip by the same norms. */
static bool agree_on_update(Runner *runner, Error *error)
{
    Team *team = runner->request.team;
    char *gradients = executor_block_address(runner->executor, BLOCK_GRADIENTS);
    float *alarm = (float *)(gradients + runner->request.model->graph.trainable_bytes);
    int64_t raised = *alarm != 0;
    TRY(team_agree(team, &raised, 1, error));
    *alarm = (float)raised;
    if (norm_count(runner) > 0) {
        team->reduce_scatter(team, runner->share.square_sums, norm_count(runner), true);
        team->all_gather(team, runner->share.square_sums, norm_count(runner));
    }
    return true;
}

static bool gather_shards(Runner *runner, Block block, Error *error)
{
    Team *team = runner->request.team;
    char *values = executor_block_address(runner->executor, block);
    TRY(team_agree(team, NULL, 0, error));
    for (int i = 0; values && i < runner->buckets.count; i++)
        team->all_gather(team, bucket_in(values, runner->buckets.items[i]), bucket_weights(runner, i));
    return true;
}

static bool keeps_average(const Runner *runner)
{
    return runner_block_bytes(runner, BLOCK_RAW_WEIGHTS) > 0;
}

/* On the CPU the update is a good part of a step. Trading new weights costs no more than trading sums would.
 */
static bool update_shards(Runner *runner, MicroBatch *micro_batch, Work work, Error *error)
{
    TRY(sum_shards(runner, error));
    memset(runner->share.square_sums, 0, (size_t)norm_count(runner) * sizeof(float));
    TRY(executor_run_norms(runner->executor, micro_batch, error));
    TRY(agree_on_update(runner, error));
    TRY(executor_end_buckets(runner->executor, micro_batch, work, error));
    return gather_shards(runner, keeps_average(runner) ? BLOCK_RAW_WEIGHTS : BLOCK_WEIGHTS, error);
}

bool data_parallel_submit(Runner *runner, MicroBatch *micro_batch, Work work, Error *error)
{
    TRY(executor_begin_buckets(runner->executor, micro_batch, work, error));
    TRY(team_agree(runner->request.team, NULL, 0, error));
    runner->has_own_scores = true;
    if (runner->share.shards)
        return update_shards(runner, micro_batch, work, error);
    TRY(runner->link ? sum_on_devices(runner, error) : sum_through_host(runner, error));
    return executor_end_buckets(runner->executor, micro_batch, work, error);
}

bool data_parallel_gather_average(Runner *runner, Error *error)
{
    return !runner->share.shards || !keeps_average(runner) || gather_shards(runner, BLOCK_WEIGHTS, error);
}

bool runner_gather_moments(Runner *runner, Error *error)
{
    if (!runner->share.shards)
        return true;
    TRY(gather_shards(runner, BLOCK_VELOCITIES, error));
    return gather_shards(runner, BLOCK_SQUARES, error);
}

static bool merge_block(void *scorer, int rank __attribute__((unused)), const void *block, int64_t bytes,
                        Error *error)
{
    return scorer_merge(scorer, block, bytes, error);
}

bool data_parallel_pool_scores(Runner *runner, Scorer *own, Scorer *total, Error *error)
{
    int64_t bytes;
    void *block = scorer_export(own, &bytes, error);
    const bool pooled = block && team_gather(runner->request.team, block, bytes, merge_block, total, error);
    free(block);
    scorer_reset(own);
    return pooled;
}

bool runner_follow_leader(Runner *runner, Block block, Error *error)
{
    void *values = runner_borrow(runner, block, error);
    TRY(values);
    TRY(team_broadcast(runner->request.team, values, runner_block_bytes(runner, block), 0, error));
    return runner_return(runner, block, error);
}
