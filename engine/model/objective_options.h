/* The keys of `training` that say what to aim for, read for one target at a time. */
#pragma once

#include "engine/core/dataset.h"

/* Each may be a mapping by target, so they are read once the targets are known. */
typedef struct {
    const Tree *loss, *loss_weights, *metrics, *class_weight;
} ObjectiveOptions;

extern const Option objective_option_table[];
extern const Kind *const loss_kinds[];

/* Finds the mistakes that show without data. */
bool objective_options_check(const ObjectiveOptions *objective_options, Error *error);

/* Whether the loss for this target (NULL: the only one) is a cross-entropy. */
bool objective_options_want_classes(const ObjectiveOptions *objective_options, const char *target);

/* Finds keys that should name a target and do not. */
bool objective_options_check_targets(const ObjectiveOptions *objective_options, const Schema *schema,
                                     Error *error);

/* These leave `loss` without a kind, and `metrics` with `given` false, where the config is silent. */
bool objective_options_loss(Region *region, const ObjectiveOptions *objective_options, const char *target,
                            Choice *loss, Error *error);
bool objective_options_metrics(Region *region, const ObjectiveOptions *objective_options, const char *target,
                               ChoiceList *metrics, bool *given, Error *error);
double objective_options_loss_weight(const ObjectiveOptions *objective_options, const char *target);

/* Leaves `weights` NULL when there are none for this target. */
bool objective_options_class_weights(Region *region, const ObjectiveOptions *objective_options,
                                     const Field *target, const int64_t *class_counts, const float **weights,
                                     Error *error);

LossRule loss_rule(const Choice *loss);
Choice loss_with_defaults(Region *region, LossKind kind);
