/* Reads an objective's predictions as classes, or as numbers in the user's units. */
#include "engine/losses/objective.h"

Affine objective_last_affine(const Objective *objective)
{
    const NodeTraits traits = node_traits(objective->output->producer);
    const bool own = traits.affine.bias && traits.affine.bias->uses == 1 && traits.affine.kernel->uses == 1;
    return own && traits.activation.kind == ACTIVATION_LINEAR ? traits.affine : (Affine){0};
}

bool objectives_tune_thresholds(ObjectiveList objectives)
{
    bool any = false;
    for (int64_t i = 0; i < objectives.count; i++)
        any |= objectives.items[i].target->tunes_threshold;
    return any;
}

bool objective_has_flags(const Objective *objective)
{
    return objective->target->kind == FIELD_NUMBERS &&
           loss_type(&objective->loss)->link == ACTIVATION_SIGMOID;
}

bool objective_classifies(const Objective *objective)
{
    const FieldKind kind = objective->target->kind;
    return kind == FIELD_CLASS || objective_has_flags(objective) ||
           (kind == FIELD_NUMBERS && objective->predicted == ACTIVATION_SOFTMAX);
}

bool objective_is_binary(const Objective *objective)
{
    return objective_has_flags(objective) ||
           (objective_classifies(objective) && shape_last(objective->output->shape) <= 2);
}

float objective_probability(const Objective *objective, const float *row, int64_t class_index)
{
    if (shape_last(objective->output->shape) > 1)
        return row[class_index];
    return class_index == 1 ? row[0] : 1 - row[0];
}

int64_t objective_class(const Objective *objective, const float *row)
{
    const int64_t width = shape_last(objective->output->shape);
    if (width == 1 || (width == 2 && objective->predicted == ACTIVATION_SOFTMAX))
        return row[width - 1] >= objective->threshold;
    return largest_at(row, width);
}

double target_to_user(const Field *target, int64_t column, double encoded)
{
    double value =
        target->scale.count ? encoded * target->scale.items[column] + target->shift.items[column] : encoded;
    return target->logarithmic ? expm1(value) : value;
}
