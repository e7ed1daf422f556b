/* Compares training targets with what a closing sigmoid, tanh or exponential can give. */
#include "engine/model/output_warnings.h"

#include <math.h>
#include <stdlib.h>

#include "engine/layers/layer.h"

enum { VALUES_AT_ONCE = 1 << 12, MOST_VALUES = 1 << 18 };

typedef struct {
    float least, most;
    bool flags; /* all are 0 or 1 */
} TargetRange;

static bool measure_target(Dataset *dataset, const Objective *objective, int64_t most_values,
                           TargetRange *range, Error *error)
{
    const Shape shape = objective->target->shape;
    const int64_t width = shape_count(shape), rows = max64(VALUES_AT_ONCE / width, 1);
    const Pass in_order = {SPLIT_TRAIN, rows, .shuffle_bytes = dataset->shuffle_bytes};
    float *values = allocate_large(rows * width * (int64_t)sizeof *values, "a batch of targets", error);
    Cursor *cursor = values ? dataset->start(dataset, &in_order, error) : NULL;
    Destination fields[MAX_FIELDS] = {0};
    fields[objective->field] = (Destination){values, shape.sizes[0]};
    *range = (TargetRange){INFINITY, -INFINITY, true};
    bool good = cursor != NULL;
    for (int64_t seen = 0; good && seen < most_values; seen += rows * width) {
        Batch batch;
        good = cursor->next(cursor, &batch, error);
        if (!good || batch.rows == 0)
            break;
        good = cursor->read(cursor, 0, batch.rows, fields, error);
        for (int64_t i = 0; good && i < batch.rows * width; i++) {
            range->least = fminf(range->least, values[i]);
            range->most = fmaxf(range->most, values[i]);
            range->flags &= values[i] == 0 || values[i] == 1;
        }
    }
    if (cursor)
        cursor->close(cursor);
    free(values);
    return good;
}

static ActivationKind closing_activation(const Model *model, const Objective *objective)
{
    const ChoiceList layers = model->graph.choices;
    int64_t index = layers.count - 1;
    while (model->objectives.count > 1 &&
           !text_equal(layer_name(&layers.items[index]), objective->target->name))
        index--;
    return layers_last_activation(layers, index);
}

static bool warn_of_output(const Model *model, Dataset *dataset, const Objective *objective,
                           Reporter *reporter, Error *error)
{
    const Field *target = objective->target;
    const ActivationKind closing = closing_activation(model, objective);
    if (target->kind != FIELD_NUMBERS || objective->finish != ACTIVATION_LINEAR ||
        (closing != ACTIVATION_SIGMOID && closing != ACTIVATION_TANH))
        return true;
    TargetRange range;
    TRY(measure_target(dataset, objective, MOST_VALUES, &range, error));
    const float lowest = closing == ACTIVATION_SIGMOID ? 0 : -1, slack = 1e-3f;
    if (range.least < lowest - slack || range.most > 1 + slack)
        report_warning(
            reporter,
            "the target '%s' reaches %g, but its layer ends in a %s, which gives %g to 1; remove that "
            "activation, or if the values are classes, give the column the type category",
            target->name, range.most > 1 + slack ? range.most : range.least, activation_names[closing],
            lowest);
    else if (range.flags && closing == ACTIVATION_SIGMOID &&
             !objective_options_named_loss(&model->model_spec.objective_options, target->name))
        report_warning(
            reporter,
            "the target '%s' is 0 or 1 under a sigmoid, but with no loss named it is trained as an "
            "amount, by mse; set its training.loss to binary_crossentropy, or to mse if that is meant",
            target->name);
    return true;
}

static bool check_not_negative(Dataset *dataset, const Objective *objective, Error *error)
{
    const Field *target = objective->target;
    if (objective->finish != ACTIVATION_EXPONENTIAL)
        return true;
    TargetRange range;
    TRY(measure_target(dataset, objective, HUGE_SIZE, &range, error));
    if (range.least >= 0)
        return true;
    return fail(error, STATUS_DATA, "the loss %s is for targets from 0 up, but '%s' reaches %g%s",
                objective->loss.kind->name, target->name, range.least,
                target->scale.count ? " once it is scaled; give it 'scale: none'" : "");
}

bool output_warnings_report(const Model *model, Dataset *dataset, Reporter *reporter, Error *error)
{
    for (int64_t i = 0; i < model->objectives.count; i++) {
        TRY(check_not_negative(dataset, &model->objectives.items[i], error));
        TRY(warn_of_output(model, dataset, &model->objectives.items[i], reporter, error));
    }
    return true;
}
