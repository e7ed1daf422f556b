/* The keys of `training` that say what to aim for, read for one target at a time. */
#pragma once

#include "engine/core/dataset.h"

/* Each may be a mapping by target, so they are read once the targets are known. */
typedef struct {
    const Tree *loss, *loss_weights, *metrics, *class_weight;
} Goals;

extern const Option goal_options[];
extern const Kind *const loss_kinds[];

/* Finds the mistakes that show without data. */
bool goals_check(const Goals *goals, Error *error);

/* Whether the loss for this target (NULL: the only one) is a cross-entropy. */
bool goals_want_classes(const Goals *goals, const char *target);

/* Finds keys that should name a target and do not. */
bool goals_check_targets(const Goals *goals, const Schema *schema, Error *error);

/* These leave `loss` without a kind, and `metrics` with `given` false, where the config is silent. */
bool goals_loss(Region *region, const Goals *goals, const char *target, Choice *loss, Error *error);
bool goals_metrics(Region *region, const Goals *goals, const char *target, ChoiceList *metrics, bool *given,
                   Error *error);
double goals_loss_weight(const Goals *goals, const char *target);

/* Leaves `weights` NULL when there are none for this target. */
bool goals_class_weights(Region *region, const Goals *goals, const Field *target, const int64_t *class_counts,
                         const float **weights, Error *error);

LossRule loss_rule(const Choice *loss);
Choice loss_with_defaults(Region *region, LossKind kind);
