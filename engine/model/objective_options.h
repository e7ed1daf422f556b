/* The keys of `training` that say what to aim for, read for one target at a time. */
#pragma once

#include "engine/losses/loss.h"

/* Each may be a mapping by target, so they are read once the targets are known. */
typedef struct {
    const Tree *loss, *loss_weights, *metrics, *class_weight;
} ObjectiveOptions;

extern const Option objective_option_table[];

/* Finds the mistakes that show without data. */
bool objective_options_check(const ObjectiveOptions *options, Error *error);

/* The loss that the config names for this target (NULL: the only one), or NULL if it names none. */
const LossType *objective_options_named_loss(const ObjectiveOptions *options, const char *target);

/* Whether it names one that treats the target as classes. */
bool objective_options_want_classes(const ObjectiveOptions *options, const char *target);

/* Finds keys that should name a target and do not. */
bool objective_options_check_targets(const ObjectiveOptions *options, const Schema *schema, Error *error);

/* These leave `loss` without a kind, and `metrics` with `given` false, where the config is silent. */
bool objective_options_loss(Region *region, const ObjectiveOptions *options, const char *target, Choice *loss,
                            Error *error);
bool objective_options_metrics(Region *region, const ObjectiveOptions *options, const char *target,
                               ChoiceList *metrics, bool *given, Error *error);
double objective_options_loss_weight(const ObjectiveOptions *options, const char *target);

/* Leaves `weights` NULL when there are none for this target. */
bool objective_options_class_weights(Region *region, const ObjectiveOptions *options, const Field *target,
                                     const int64_t *class_counts, const float **weights, Error *error);
