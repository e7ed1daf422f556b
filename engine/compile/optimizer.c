/* The optimizers' options, and the update rule that each stands for. */
#include "engine/compile/optimizer.h"

typedef struct Clipping Clipping;

static const Option clipping_options[] = {
    OPTION(Clipping, clipnorm, NUMBER, "scales each tensor's gradient down to this norm", POSITIVE),
    OPTION(Clipping, global_clipnorm, NUMBER, "scales all gradients together down to this norm", POSITIVE),
    OPTION(Clipping, clipvalue, NUMBER, "cuts each gradient element to this size", POSITIVE),
    {0},
};

#define RATE_OPTION(rate) \
    OPTION(Optimizer, learning_rate, NUMBER, "the size of a step", .fallback = (rate), .max = 1e38)
#define DECAY_AND_CLIPPING(decay)                                                                   \
    OPTION(Optimizer, weight_decay, NUMBER, "each step shrinks the weights by this times the rate", \
           .fallback = (decay)),                                                                    \
        INCLUDE_OPTIONS(Optimizer, clipping, clipping_options)
#define EPSILON_OPTION \
    OPTION(Optimizer, epsilon, NUMBER, "guards the division", .fallback = "1e-7", .min = 1e-30)
#define MOMENTUM_OPTION                                                                                \
    OPTION(Optimizer, momentum, NUMBER, "the share of the last step that carries on", .fallback = "0", \
           .max = 1)

static const Option moment_options[] = {
    OPTION(Optimizer, beta_1, NUMBER, "decay of the gradient's running mean", .fallback = "0.9", FRACTION),
    OPTION(Optimizer, beta_2, NUMBER, "decay of its running square", .fallback = "0.999", FRACTION),
    EPSILON_OPTION,
    {0},
};

static const Option adam_options[] = {
    RATE_OPTION("0.001"),
    SHARE_OPTIONS(moment_options),
    DECAY_AND_CLIPPING("0"),
    {0},
};
static const Option adamw_options[] = {
    RATE_OPTION("0.001"),
    SHARE_OPTIONS(moment_options),
    DECAY_AND_CLIPPING("0.004"),
    {0},
};

static const Option rmsprop_options[] = {
    RATE_OPTION("0.001"),
    OPTION(Optimizer, rho, NUMBER, "decay of the gradient's running square", .fallback = "0.9", FRACTION),
    MOMENTUM_OPTION,
    EPSILON_OPTION,
    DECAY_AND_CLIPPING("0"),
    {0},
};

static const Option sgd_options[] = {
    RATE_OPTION("0.01"),
    MOMENTUM_OPTION,
    OPTION(Optimizer, nesterov, FLAG, "looks a step ahead", .fallback = "false"),
    DECAY_AND_CLIPPING("0"),
    {0},
};

static const Kind adam = {"adam", "Steps scaled by running moments of the gradient.", adam_options,
                          sizeof(Optimizer)};
static const Kind adamw = {"adamw", "Adam with weight decay by default.", adamw_options, sizeof(Optimizer)};
static const Kind rmsprop = {"rmsprop", "Steps scaled by the gradient's running square.", rmsprop_options,
                             sizeof(Optimizer)};
static const Kind sgd = {"sgd", "Plain gradient descent, with optional momentum.", sgd_options,
                         sizeof(Optimizer)};

const Kind *const optimizer_kinds[] = {&adam, &adamw, &rmsprop, &sgd, NULL};

static UpdateKind update_kind(const Choice *optimizer)
{
    return optimizer->kind == &sgd ? UPDATE_SGD : optimizer->kind == &rmsprop ? UPDATE_RMSPROP : UPDATE_ADAM;
}

bool optimizer_check(const Choice *optimizer, Error *error)
{
    const Clipping *clipping = &((const Optimizer *)optimizer->spec)->clipping;
    if (!isnan(clipping->clipnorm) + !isnan(clipping->global_clipnorm) + !isnan(clipping->clipvalue) > 1)
        return fail_at(error, optimizer->place,
                       "%s takes only one of clipnorm, global_clipnorm and clipvalue", optimizer->kind->name);
    return true;
}

UpdateRule optimizer_rule(const Choice *optimizer)
{
    const Optimizer *spec = optimizer->spec;
    const Clipping *clipping = &spec->clipping;
    const UpdateKind kind = update_kind(optimizer);
    return (UpdateRule){
        .kind = kind,
        .momentum = (float)(kind == UPDATE_ADAM ? spec->beta_1 : spec->momentum),
        .square_share = (float)(1 - (kind == UPDATE_ADAM ? spec->beta_2 : spec->rho)),
        .epsilon = (float)spec->epsilon,
        .nesterov = spec->nesterov,
        .weight_decay = (float)spec->weight_decay,
        .clip_value = isnan(clipping->clipvalue) ? INFINITY : (float)clipping->clipvalue,
        .clip_norm = (float)fmin(fmin(clipping->clipnorm, clipping->global_clipnorm), INFINITY),
    };
}

bool optimizer_has_velocities(const Choice *optimizer)
{
    return update_kind(optimizer) == UPDATE_ADAM || ((const Optimizer *)optimizer->spec)->momentum > 0;
}

bool optimizer_has_squares(const Choice *optimizer)
{
    return update_kind(optimizer) != UPDATE_SGD;
}

StepState optimizer_step_state(const Choice *optimizer, uint64_t seed, int64_t step, double learning_rate)
{
    const Optimizer *spec = optimizer->spec;
    const double t = (double)step + 1;
    double correction = 1;
    if (update_kind(optimizer) == UPDATE_ADAM)
        correction = sqrt(1 - pow(spec->beta_2, t)) / (1 - pow(spec->beta_1, t));
    return (StepState){seed, step, 0, (float)learning_rate, (float)(learning_rate * correction)};
}
