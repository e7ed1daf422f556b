/* What `fit` does besides when it runs on several ranks. The leader alone has the output directory. */
#include <stdlib.h>
#include <string.h>

#include "engine/jobs/fit/state.h"

/* What must be the same on every rank, in the order in which a difference is worth telling. */
typedef struct {
    uint64_t data;
    Label device;
    Label config;
} RankSignature;

static RankSignature signature_of(const Fit *fit)
{
    const Backend *backend = fit->setup.backend;
    Tree *config = tree_copy(fit->region, fit->identity);
    tree_set(fit->region, config, "steps",
             tree_new_integer(fit->region, loop_total_steps(&fit->settings->training, fit->setup.dataset)));
    RankSignature signature = {fit->setup.dataset->fingerprint};
    strncpy(signature.config.text, identity_digest(fit->region, config), sizeof signature.config.text - 1);
    strncpy(signature.device.text,
            region_format(fit->region, "%s in %s", backend->remote ? "a GPU" : "the CPU",
                          precision_names[backend->precision]),
            sizeof signature.device.text - 1);
    return signature;
}

bool fit_check_ranks_agree(Fit *fit, Error *error)
{
    if (!fit->team)
        return true;
    const RankSignature own = signature_of(fit);
    RankSignature leaders = own;
    if (!team_broadcast(fit->team, &leaders, sizeof leaders, 0, error))
        return false;
    if (own.data != leaders.data)
        return fail(error, STATUS_DATA, "its data differs from rank 0's; every host needs the same files");
    if (!text_equal(own.device.text, leaders.device.text))
        return fail(error, STATUS_RESOURCE,
                    "it would compute on %s, but rank 0 on %s; set 'device' so that all agree",
                    own.device.text, leaders.device.text);
    if (!text_equal(own.config.text, leaders.config.text))
        return fail(error, STATUS_USAGE,
                    "its config differs from rank 0's; every host needs the same files and variables");
    return team_agree(fit->team, NULL, 0, error) && runner_divide_card(fit->setup.backend, fit->team, error);
}

static bool ignore_moment(Recorder *self __attribute__((unused)), Error *error __attribute__((unused)))
{
    return true;
}

static bool ignore_row(Recorder *self, const HistoryRow *row __attribute__((unused)), Error *error)
{
    return ignore_moment(self, error);
}

static bool ignore_decision(Recorder *self, const char *subject __attribute__((unused)),
                            const Tree *details __attribute__((unused)), Error *error)
{
    return ignore_moment(self, error);
}

static bool take_leaders_sums(void *context, int rank, const void *block, int64_t bytes, Error *error)
{
    Fit *fit = context;
    return rank > 0 || team_leads(fit->team) || scorer_merge(fit->loop.epoch_scorer, block, bytes, error);
}

static bool share_loop(Fit *fit, Error *error)
{
    Loop *loop = &fit->loop;
    Team *team = fit->team;
    if (!team_broadcast(team, &loop->progress, sizeof loop->progress, 0, error) ||
        !team_broadcast(team, &loop->shuffle_bytes, sizeof loop->shuffle_bytes, 0, error) ||
        (loop->best_weights && loop->progress.stopping.best_step > 0 &&
         !team_broadcast(team, loop->best_weights, loop->model->graph.weight_bytes, 0, error)))
        return false;
    for (Block block = 0; block < BLOCK_GRADIENTS; block++)
        if (!runner_follow_leader(loop->runner, block, error))
            return false;
    int64_t bytes;
    void *sums = scorer_export(loop->epoch_scorer, &bytes, error);
    bool shared = sums && team_gather(team, sums, bytes, take_leaders_sums, fit, error);
    free(sums);
    return shared;
}

bool fit_share_position(Fit *fit, Error *error)
{
    if (!fit->team)
        return true;
    Setup *setup = &fit->setup;
    Partition partition = setup->runner ? runner_memory(setup->runner)->partition : (Partition){0};
    if (!team_broadcast(fit->team, &partition, sizeof partition, 0, error))
        return false;
    if (!team_leads(fit->team)) {
        fit->recorder = (Recorder){ignore_moment, ignore_row, ignore_decision, ignore_moment};
        fit->checkpoint.state.notes.partition = partition;
        if (!fit_open_loop(fit, error))
            return false;
    }
    return runner_join(setup->runner, error) && share_loop(fit, error);
}
