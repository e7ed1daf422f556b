/*
 * The loss table. A new loss is a row in loss.c, and a LossKind with its value and slope in formulas.h. Other
 * code asks the row what a loss is like, and never compares kinds.
 */
#pragma once

#include "engine/core/dataset.h"

typedef struct LossType {
    Kind kind;
    LossKind formula;
    /*
     * The activation that the formula includes, or linear. The loss reads the value before it, and a
     * prediction is the value after it. A target of numbers is not scaled under a loss that has a link.
     */
    ActivationKind link;

    /* Each of these may be NULL. */
    void (*set_parameters)(const void *spec, LossRule *rule); /* copies the options that the formula reads */
    const char *(*unmet_need)(const Field *target); /* an error message, or NULL if the target suits */
    NumberList (*levels)(const void *spec);         /* of the quantiles that the output holds, rising */
    bool (*check)(const Choice *loss, Error *error);

    bool is_ctc;  /* the Ctc op computes it for a whole example, in place of `formula` for each row */
    bool is_dice; /* likewise the Dice op */
    /* Or NULL: the row that takes this one's place where each output is a yes or a no. */
    const struct LossType *binary_form;
} LossType;

extern const Kind *const loss_kinds[];

static inline const LossType *loss_type(const Choice *loss)
{
    return (const LossType *)loss->kind;
}

static inline bool activation_gives_probabilities(ActivationKind kind)
{
    return kind == ACTIVATION_SOFTMAX || kind == ACTIVATION_SIGMOID;
}

/* Whether the loss treats its target as classes, and so the output as their logits. */
static inline bool loss_reads_logits(const Choice *loss)
{
    return activation_gives_probabilities(loss_type(loss)->link);
}

LossRule loss_rule(const Choice *loss); /* for the Loss op */

enum { MAX_LEVELS = 19 };

NumberList loss_levels(const Choice *loss); /* empty unless it predicts quantiles */

/* What the last layer must give: a value a class, or the target's shape with a last axis for each level. */
Shape loss_output_shape(const Choice *loss, const Field *target);

/* For a config that names no loss. The last layer gives `width` values a row, and ends in `closing`. */
Choice loss_default(Region *region, const Field *target, int64_t width, ActivationKind closing);

/* Gives a loss its binary form, if it has one and such a last layer calls for it. */
void loss_choose_form(Choice *loss, const Field *target, int64_t width, ActivationKind closing);

bool loss_pools_classes(const Choice *dice);
