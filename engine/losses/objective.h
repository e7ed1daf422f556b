/* What is asked of each output: its target, its loss and the metrics that score it. */
#pragma once

#include "engine/losses/loss.h"
#include "engine/losses/mask_moves.h"

typedef struct {
    int field;
    const Field *target;
    const Value *output;    /* what the loss reads: the value before its link, such as logits */
    const Value *step_mask; /* or NULL: the steps of the output that are scored */
    /* What turns `output` into a prediction when scoring: the loss's link. */
    ActivationKind finish;
    /* The same when predicting or exporting. It differs for an imported model that answers in logits. */
    ActivationKind delivered;
    ActivationKind predicted; /* softmax or sigmoid if predictions are probabilities; else linear */
    Choice loss;              /* of loss_kinds */
    LossRule rule;
    NumberList levels; /* of its quantiles, or empty: see quantiles.h */
    double weight;
    const float *class_weights; /* one a class, or NULL */
    ChoiceList metrics;
    double threshold; /* two classes: starts as the field's; tuning, a model file or a flag may replace it */
    NumberList
        widening;    /* by level, or empty: what multiplies a forecast quantile's distance from the median */
    MaskMoves moves; /* if its target is a mask */
} Objective;

typedef LIST(Objective) ObjectiveList;

/* Its target is text, and its output a logit for each token at each step. It has one loss an example. */
static inline bool objective_is_ctc(const Objective *objective)
{
    return objective->loss.kind && loss_type(&objective->loss)->is_ctc;
}

/* Whether a decoder writes its text. */
static inline bool objective_is_searched(const Objective *objective)
{
    return objective->target->kind == FIELD_TOKENS && !objective_is_ctc(objective);
}

/* Of a prediction. It is the output's, unless that holds quantiles: their median is the prediction. */
static inline Shape objective_shape(const Objective *objective)
{
    Shape shape = objective->output->shape;
    shape.sizes[shape.rank - 1] /= max64(1, objective->levels.count);
    return shape;
}

static inline int64_t objective_width(const Objective *objective)
{
    return shape_last(objective->output->shape) / (objective->levels.count ? objective->levels.count : 1);
}

/* The weights that give the output, if that is all they do and nothing follows them; else both are NULL. */
Affine objective_last_affine(const Objective *objective);

bool objectives_tune_thresholds(ObjectiveList objectives); /* whether any does */

/* Whether the target is an array of independent yes-or-no flags, so that each output is an answer. */
bool objective_has_flags(const Objective *objective);

/* Whether the outputs stand for classes: those of a category, of flags, or of a one-hot array. */
bool objective_classifies(const Objective *objective);
bool objective_is_binary(const Objective *objective); /* each answer is a yes or a no */

/* A class's probability, and the class to answer, from one row of predictions for a FIELD_CLASS target. */
float objective_probability(const Objective *objective, const float *row, int64_t class_index);
int64_t objective_class(const Objective *objective, const float *row);

/* The answer for one of a target's flags. Only tags have a threshold of their own. */
static inline bool objective_flag(const Objective *objective, float probability)
{
    return objective->target->separator ? probability >= objective->threshold : probability > 0.5f;
}

/* What one encoded unit of a target's column is in the user's units. */
static inline double target_scale(const Field *target, int64_t column)
{
    return column < target->scale.count ? target->scale.items[column] : 1;
}

/* A target's value in the user's units. */
double target_to_user(const Field *target, int64_t column, double encoded);

static inline bool all_finite(const float *values, int64_t count)
{
    bool finite = true;
    for (int64_t i = 0; i < count; i++)
        finite &= isfinite(values[i]) != 0;
    return finite;
}

/* The index of the first largest value. */
static inline int64_t largest_at(const float *values, int64_t count)
{
    int64_t best = 0;
    float largest = values[0];
    for (int64_t i = 1; i < count; i++) {
        best += (values[i] > largest) * (i - best); /* a branch here would often be mispredicted */
        largest = values[i] > largest ? values[i] : largest;
    }
    return best;
}
