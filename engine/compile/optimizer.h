/* The optimizers that a config can name. */
#pragma once

#include "engine/base/options.h"
#include "engine/core/formulas.h"

extern const Kind *const optimizer_kinds[];

/* The spec of every optimizer kind; each reads the options that it has. */
typedef struct {
    double learning_rate;
    double momentum, beta_1, beta_2, rho, epsilon;
    bool nesterov;
    double weight_decay;
    struct Clipping {
        double clipnorm, global_clipnorm, clipvalue; /* NAN when not given */
    } clipping;
} Optimizer;

/* Finds options that contradict each other. */
bool optimizer_check(const Choice *optimizer, Error *error);

UpdateRule optimizer_rule(const Choice *optimizer);
bool optimizer_has_velocities(const Choice *optimizer);
bool optimizer_has_squares(const Choice *optimizer);

/* The rates for a step, counted from 0, at the learning rate that the schedule gives for it. */
StepState optimizer_step_state(const Choice *optimizer, uint64_t seed, int64_t step, double learning_rate);
