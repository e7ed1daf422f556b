/* Checks that every rank of a `fit` job is about to train the same thing. */
#include <string.h>

#include "engine/jobs/fit/state.h"

/* What must be the same on every rank, in the order in which differences are reported. */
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
    TRY(team_broadcast(fit->team, &leaders, sizeof leaders, 0, error));
    if (own.data != leaders.data)
        return fail(error, STATUS_DATA, "its data differs from rank 0's; every host needs the same files");
    if (!text_equal(own.device.text, leaders.device.text))
        return fail(
            error, STATUS_RESOURCE,
            "it would compute on %s, but rank 0 on %s; set 'device' and 'precision' so that all agree",
            own.device.text, leaders.device.text);
    if (!text_equal(own.config.text, leaders.config.text))
        return fail(error, STATUS_USAGE,
                    "its config differs from rank 0's; every host needs the same files and variables");
    TRY(team_agree(fit->team, NULL, 0, error));
    return runner_divide_card(fit->setup.backend, fit->team, error);
}
