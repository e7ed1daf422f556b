/* Averages predictions, and works out the losses of the mean. */
#include "engine/predict/average.h"

#include <stdlib.h>
#include <string.h>

#include "engine/predict/row_losses.h"

static bool same_classes(const Field *a, const Field *b)
{
    bool same = a->classes.count == b->classes.count;
    for (int64_t i = 0; same && i < a->classes.count; i++)
        same = text_equal(a->classes.items[i], b->classes.items[i]);
    return same;
}

bool average_check(const Model *model, const Model *other, Error *error)
{
    if (model->objectives.count != other->objectives.count)
        return fail(error, STATUS_DATA, "the members predict different targets");
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *a = &model->objectives.items[i], *b = &other->objectives.items[i];
        if (a->target->kind == FIELD_TOKENS)
            return fail(error, STATUS_DATA,
                        "the sentences that several members write for '%s' cannot be averaged",
                        a->target->name);
        if (!same_classes(a->target, b->target))
            return fail(error, STATUS_DATA, "the members have different classes for '%s'", a->target->name);
        if (a->target->kind != b->target->kind || a->target->logarithmic != b->target->logarithmic ||
            !shape_equal(a->output->shape, b->output->shape))
            return fail(error, STATUS_DATA, "the members encode '%s' differently", a->target->name);
    }
    return true;
}

bool average_start(Average *average, const Model *model, const Outcome *outcome, Error *error)
{
    average->model = model;
    average->members = 0;
    average->penalty = 0;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        TargetAverage *target = &average->targets[i];
        const int64_t width = objective_width(&model->objectives.items[i]);
        const int64_t levels = model->objectives.items[i].levels.count;
        target->rows = outcome->count * outcome->targets[i].rows;
        const int64_t floats = size_product(target->rows, (2 + levels) * width + 2);
        if (floats > target->capacity || !target->predictions) {
            free(target->predictions);
            target->predictions =
                allocate_large(floats * (int64_t)sizeof(float), "the members' predictions", error);
            TRY(target->predictions);
            target->capacity = floats;
        }
        target->quantiles = target->predictions + target->rows * width;
        target->targets = target->quantiles + target->rows * levels * width;
        target->losses = target->targets + target->rows * width;
        memset(target->predictions, 0, (size_t)(target->losses - target->predictions) * sizeof(float));
    }
    return true;
}

/* Adds values that are encoded as `from` says to `sums`, which are encoded as `to` says. */
static void add_rescaled(float *sums, const Field *to, const float *values, const Field *from, int64_t rows,
                         int64_t width)
{
    for (int64_t column = 0; column < width; column++) {
        const double scale = to->scale.count ? to->scale.items[column] : 1;
        const double factor = (from->scale.count ? from->scale.items[column] : 1) / scale;
        const double shift = (from->shift.count ? from->shift.items[column] : 0) -
                             (to->shift.count ? to->shift.items[column] : 0);
        for (int64_t at = column; at < rows * width; at += width)
            sums[at] += (float)(values[at] * factor + shift / scale);
    }
}

void average_add(Average *average, const Model *member, const Outcome *outcome)
{
    average->members++;
    average->penalty += outcome->penalty;
    for (int64_t i = 0; i < member->objectives.count; i++) {
        const Objective *objective = &average->model->objectives.items[i];
        add_rescaled(average->targets[i].predictions, objective->target, outcome->targets[i].predictions,
                     member->objectives.items[i].target, average->targets[i].rows,
                     objective_width(objective));
        add_rescaled(average->targets[i].quantiles, objective->target, outcome->targets[i].quantiles,
                     member->objectives.items[i].target, average->targets[i].rows * objective->levels.count,
                     objective_width(objective));
    }
}

void average_finish(Average *average, const Model *member, Outcome *outcome)
{
    outcome->penalty = average->penalty / (double)average->members;
    for (int64_t i = 0; i < member->objectives.count; i++) {
        const Objective *objective = &average->model->objectives.items[i];
        const TargetAverage *mean = &average->targets[i];
        TargetOutcome *target = &outcome->targets[i];
        for (float *sum = mean->predictions; sum < mean->targets; sum++)
            *sum /= (float)average->members;
        target->quantiles = target->quantiles ? mean->quantiles : NULL;
        target->predictions = mean->predictions;
        if (!target->losses)
            continue;
        if (objective->target->kind == FIELD_NUMBERS) {
            add_rescaled(mean->targets, objective->target, target->targets,
                         member->objectives.items[i].target, mean->rows,
                         shape_last(objective->target->shape));
            target->targets = mean->targets;
        }
        row_losses_of(objective, target, mean->rows, mean->losses);
        target->losses = mean->losses;
    }
}

void average_free(Average *average)
{
    for (int i = 0; i < MAX_FIELDS; i++)
        free(average->targets[i].predictions);
}
