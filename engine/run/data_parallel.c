/*
 * What ranks exchange while they train: gradients, scores, and the statistics that only the leader's count.
 */
#include <stdlib.h>
#include <string.h>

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
    if (users > 0)
        backend->free_bytes /= users;
    return users > 0;
}

/*
 * Devices sum among themselves if each rank has one of its own. Otherwise gradients go through host memory.
 */
bool runner_join(Runner *runner, Error *error)
{
    Backend *backend = runner->request.backend;
    Team *team = runner->request.team;
    runner->buckets = buckets_of(&runner->request.model->graph);
    runner->own_scorer =
        scorer_new(runner->request.model->objectives, runner->request.dataset, SPLIT_TRAIN, true);
    if (!backend->remote)
        return true;
    int64_t most_users = count_card_users(backend, team, error);
    if (most_users == 0 || !team_agree(team, &most_users, 1, error) ||
        (most_users == 1 && !backend->link(backend, team, &runner->link, error)))
        return false;
    if (runner->link)
        return true;
    report_note(runner->request.reporter, "%s, so gradients are summed in host memory",
                most_users > 1 ? "ranks share a card" : "NCCL is not available");
    runner->staged_gradients = backend->allocate(
        backend, MEMORY_STAGING, block_bytes(&runner->request, BLOCK_GRADIENTS) + ARENA_ALIGNMENT,
        "the gradients", error);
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
}

static float *bucket_in(char *block, const Runner *runner, int bucket)
{
    return (float *)(block + runner->buckets.items[bucket].offset);
}

static int64_t bucket_bytes(const Runner *runner, int bucket)
{
    return runner->buckets.items[bucket].bytes;
}

/* A rank that the short last batch has no row for has no program, and adds zeros. */
static bool run_part(Runner *runner, const Compiled *compiled, int bucket, Error *error)
{
    Backend *backend = runner->request.backend;
    if (compiled)
        return !compiled->parts[bucket] || backend->run(backend, compiled->parts[bucket], error);
    const int64_t count = runner->request.model->graph.trainable_bytes / (int64_t)sizeof(float);
    const Op zeros = {OP_FILL, "", .fill = {tensor_at(runner->blocks[BLOCK_GRADIENTS], TYPE_F32, 1, count)}};
    return bucket > 0 || run_ops(backend, &zeros, 1, error);
}

/* In the three that follow, a rank that fails still takes part in every sum, for the others are waiting. */

static bool sum_in_place(Runner *runner, const Compiled *compiled, Error *error)
{
    Team *team = runner->request.team;
    bool good = true;
    for (int bucket = 0; bucket < runner->buckets.count; bucket++) {
        good = good && run_part(runner, compiled, bucket, error);
        team->sum(team, bucket_in(runner->blocks[BLOCK_GRADIENTS], runner, bucket),
                  bucket_bytes(runner, bucket) / 4, bucket == runner->buckets.count - 1);
    }
    return good;
}

static bool sum_on_devices(Runner *runner, const Compiled *compiled, Error *error)
{
    Error later;
    bool good = true;
    for (int bucket = 0; bucket < runner->buckets.count; bucket++) {
        good = good && run_part(runner, compiled, bucket, error);
        good &= runner->link->sum(runner->link, bucket_in(runner->blocks[BLOCK_GRADIENTS], runner, bucket),
                                  bucket_bytes(runner, bucket) / 4, bucket == runner->buckets.count - 1,
                                  good ? error : &later);
    }
    return good;
}

static bool sum_through_host(Runner *runner, const Compiled *compiled, Error *error)
{
    Backend *backend = runner->request.backend;
    Team *team = runner->request.team;
    char *device = runner->blocks[BLOCK_GRADIENTS], *host = runner->staged_gradients;
    const int count = runner->buckets.count;
    int64_t marks[MAX_BUCKETS] = {0};
    bool good = true;
    for (int bucket = 0; good && bucket < count; bucket++) {
        good = run_part(runner, compiled, bucket, error) &&
               backend->download(backend, bucket_in(host, runner, bucket), bucket_in(device, runner, bucket),
                                 bucket_bytes(runner, bucket), error);
        marks[bucket] = backend->mark(backend);
    }
    for (int bucket = 0; bucket < count; bucket++) {
        good = good && backend->wait(backend, marks[bucket], error);
        team->sum(team, bucket_in(host, runner, bucket), bucket_bytes(runner, bucket) / 4,
                  bucket == count - 1);
    }
    return good && backend->upload(backend, device, host,
                                   runner->buckets.items[0].offset + bucket_bytes(runner, 0), error);
}

bool data_parallel_finish_batch(Runner *runner, const Slot *slot, ProgramKey key, Error *error)
{
    const ProgramKey update = {PURPOSE_UPDATE, .inputs = slot->inputs, .results = slot->results};
    key.in_parts = true;
    const Compiled *compiled = slot->extent.rows ? programs_get(&runner->programs, &key, error) : NULL;
    if ((slot->extent.rows && !compiled) || !team_agree(runner->request.team, NULL, 0, error))
        return false;
    runner->has_own_scores = true;
    return (runner->link               ? sum_on_devices
            : runner->staged_gradients ? sum_through_host
                                       : sum_in_place)(runner, compiled, error) &&
           micro_batch_run(runner, &update, error);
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
    bool pooled = block && team_gather(runner->request.team, block, bytes, merge_block, total, error);
    free(block);
    scorer_reset(own);
    return pooled;
}

bool runner_follow_leader(Runner *runner, Block block, Error *error)
{
    const int64_t bytes = runner_block_bytes(runner, block);
    void *values = runner_borrow(runner, block, error);
    return values && team_broadcast(runner->request.team, values, bytes, 0, error) &&
           runner_return(runner, block, error);
}
