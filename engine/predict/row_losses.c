/* Undoes a loss's link, and applies the formula that the backends use. */
#include "engine/predict/row_losses.h"

#include <float.h>

#include "engine/losses/quantiles.h"

float value_before_link(ActivationKind link, float prediction)
{
    if (link == ACTIVATION_LINEAR || isnan(prediction))
        return prediction;
    const float logarithm = logf(fmaxf(prediction, FLT_MIN));
    return link == ACTIVATION_SIGMOID ? logarithm - logf(fmaxf(1 - prediction, FLT_EPSILON / 2)) : logarithm;
}

static float target_at(const Objective *objective, const void *targets, int64_t row, int64_t column)
{
    const int64_t width = objective_width(objective);
    if (objective->target->kind == FIELD_NUMBERS)
        return ((const float *)targets)[row * width + column];
    const int32_t label = ((const int32_t *)targets)[row];
    return (float)(width == 1 ? label : label == column);
}

static float row_loss(const Objective *objective, LossRule rule, const TargetOutcome *outcome, int64_t row)
{
    const ActivationKind link = loss_type(&objective->loss)->link;
    const int64_t width = objective_width(objective);
    if (outcome->quantiles)
        return quantiles_loss(objective, outcome->quantiles + row * width * objective->levels.count,
                              (const float *)outcome->targets + row * width, NULL);
    double sum = 0;
    for (int64_t column = 0; column < width; column++) {
        const float value = value_before_link(link, outcome->predictions[row * width + column]);
        const float target = target_at(objective, outcome->targets, row, column);
        sum += rule.kind == LOSS_CATEGORICAL_FOCAL
                   ? focal_term(rule, fminf(value, 0), target, (float)width).value
               : link == ACTIVATION_SOFTMAX ? -value * smoothed_target(rule, target, (float)width)
                                            : loss_value(rule, value, target) / (float)width;
    }
    return (float)sum;
}

/* Of the image that starts at row `first`: see Dice. */
static float dice_loss(const Objective *objective, const TargetOutcome *outcome, int64_t first)
{
    const int64_t width = objective_width(objective),
                  scores = loss_pools_classes(&objective->loss) ? 1 : width;
    double overlaps[MAX_DICE_CLASSES] = {0}, totals[MAX_DICE_CLASSES] = {0}, loss = 1;
    for (int64_t row = first; row < first + outcome->rows; row++) {
        if (field_is_mask(objective->target) && ((const int32_t *)outcome->targets)[row] == NO_CLASS)
            continue;
        for (int64_t column = 0; column < width; column++) {
            const float probability = outcome->predictions[row * width + column];
            const float target = target_at(objective, outcome->targets, row, column);
            overlaps[column % scores] += probability * target;
            totals[column % scores] += probability + target;
        }
    }
    for (int64_t i = 0; i < scores; i++)
        loss -= dice_score((float)overlaps[i], (float)totals[i]) / (double)scores;
    return (float)loss;
}

void row_losses_of(const Objective *objective, const TargetOutcome *outcome, int64_t rows, float *losses)
{
    const LossRule plain = unsmoothed(objective->rule);
    for (int64_t row = 0; row < rows; row++) {
        if (loss_type(&objective->loss)->is_dice)
            losses[2 * row] =
                row % outcome->rows ? losses[2 * (row - 1)] : dice_loss(objective, outcome, row);
        else
            losses[2 * row] = row_loss(objective, objective->rule, outcome, row);
        losses[2 * row + 1] =
            objective->rule.smoothing == 0 ? losses[2 * row] : row_loss(objective, plain, outcome, row);
    }
}
