/* Matches an output with its target: the shapes, the loss, where the logits are, and the metrics. */
#include "engine/model/objectives.h"

#include <string.h>

#include "engine/layers/layer.h"
#include "engine/layers/wiring.h"
#include "engine/metrics/metric.h"

/* Looks back through reshapes, permutations and dropout, to the value that was computed. */
static Value *original_of(Value *value)
{
    while (node_traits(value->producer).only_moves_values)
        value = value->producer->inputs.items[0];
    return value;
}

static const char *shape_remedy(const Value *output, const Field *target, int target_timeline)
{
    Shape places = output->shape;
    places.rank--;
    if (output->timeline != target_timeline)
        return "a target for each step needs the input's 'lengths'";
    if (shape_equal(places, target->shape) && shape_count(places) > 1)
        return "for a number at each step or pixel, end with 'dense: 1' and give the column a 'shape' that "
               "ends in 1; a class at each must be one-hot in the data, or an image of type 'mask'";
    if (output->shape.rank > target->shape.rank)
        return "reduce it first with flatten, a global pool or 'return_sequences: false'";
    return "end with 'dense: {units: auto}'";
}

static bool check_ctc_shape(const Layer *layer, const Field *target, Error *error)
{
    const Value *output = layer->output;
    const Place place = layer->choice->place;
    if (node_traits(output->producer).writes_tokens)
        return fail_at(error, place,
                       "decoder '%s' is trained with categorical_crossentropy; for ctc, end with 'dense: "
                       "{units: auto}' instead",
                       layer->name);
    if (output->shape.rank == 2 && output->shape.sizes[0] > MAX_STEPS)
        return fail_at(error, place, "layer '%s' gives %s steps, beyond the limit of 16,384", layer->name,
                       format_count(output->shape.sizes[0]).text);
    return (output->shape.rank == 2 && shape_last(output->shape) == target->classes.count) ||
           fail_at(error, place,
                   "layer '%s' gives %s, but ctc needs [steps, %" PRId64 "] for the tokens of '%s'; %s",
                   layer->name, describe_shape(output->shape, output->timeline).text, target->classes.count,
                   target->name,
                   output->shape.rank == 2 ? "end with 'dense: {units: auto}'"
                   : output->shape.rank < 2
                       ? "keep the steps, as with 'return_sequences: true'"
                       : "make each step a vector first, with reshape or time_distributed");
}

static bool check_shape(const Layer *layer, const Objective *objective, int target_timeline, Error *error)
{
    const Field *target = objective->target;
    const Shape wanted = loss_output_shape(&objective->loss, target);
    const Value *output = layer->output;
    const Place place = layer->choice->place;
    const Label shape = describe_shape(output->shape, output->timeline);
    const int64_t classes = target->classes.count, width = shape_last(output->shape);
    if (objective_is_ctc(objective))
        return check_ctc_shape(layer, target, error);
    if (target->kind == FIELD_TOKENS)
        return node_traits(output->producer).writes_tokens ||
               fail_at(error, place,
                       "the target '%s' is text, which only a decoder layer can write, unless training.loss "
                       "is ctc or the column is 'aligned'",
                       target->name);
    if (target->kind == FIELD_CLASS && target->timeline &&
        (output->shape.rank != 2 || output->timeline != target_timeline))
        return fail_at(
            error, place,
            "layer '%s' gives %s, but the target '%s' has a label for each token of '%s'; keep every "
            "step, with 'return_sequences: true' or 'padding: same' and no pooling",
            layer->name, shape.text, target->name, target->timeline);
    if (target->kind == FIELD_CLASS && !target->timeline && !field_is_mask(target) && output->shape.rank > 1)
        return fail_at(error, place,
                       "layer '%s' gives %s, but the target '%s' is one class; reduce it first with "
                       "flatten, a global pool or 'return_sequences: false'",
                       layer->name, shape.text, target->name);
    if (target->kind == FIELD_CLASS)
        return width == shape_last(wanted) || (width == 1 && classes == 2) ||
               fail_at(error, place,
                       "layer '%s' gives %s, but the target '%s' has %" PRId64 " classes; end with '%s'",
                       layer->name, shape.text, target->name, classes,
                       field_is_mask(target) ? "conv2d: {filters: auto, kernel_size: 1}"
                                             : "dense: {units: auto}");
    if (shape_equal(output->shape, wanted) && output->timeline == target_timeline)
        return true;
    return fail_at(error, place, "layer '%s' gives %s, but the target '%s' is %s; %s", layer->name,
                   shape.text, target->name, describe_shape(wanted, target_timeline).text,
                   shape_remedy(output, target, target_timeline));
}

/* The loss's formula includes its link, so it reads the value before a closing activation of that kind. */
static bool read_before_link(Objective *objective, const Layer *layer, Value **output, Error *error)
{
    const char *loss = objective->loss.kind->name;
    const Place place = objective->loss.place.file ? objective->loss.place : layer->choice->place;
    const ActivationKind closing = value_closing_activation(*output).kind;
    objective->finish = loss_type(&objective->loss)->link;
    objective->predicted = loss_reads_logits(&objective->loss) ? objective->finish : ACTIVATION_LINEAR;
    if (closing == objective->finish || !objective->target->imported)
        objective->delivered = objective->finish;
    if (objective->finish == ACTIVATION_SOFTMAX && shape_last((*output)->shape) == 1)
        return fail_at(error, place,
                       "%s needs two or more units, but layer '%s' has one; use binary_crossentropy", loss,
                       layer->name);
    const ActivationKind last = node_traits(original_of(*output)->producer).activation.kind;
    if (objective->finish == ACTIVATION_EXPONENTIAL && closing != objective->finish &&
        last != ACTIVATION_LINEAR)
        return fail_at(
            error, place,
            "%s takes the exponential of the last layer, but layer '%s' ends in %s; remove that activation",
            loss, layer->name, activation_names[last]);
    if (activation_gives_probabilities(closing) && closing != objective->finish)
        return fail_at(error, place, "%s goes with %s, but layer '%s' ends in %s", loss,
                       activation_names[objective->finish], layer->name, activation_names[closing]);
    if (closing == objective->finish)
        *output = (*output)->producer->inputs.items[0];
    else if (activation_gives_probabilities(value_closing_activation(original_of(*output)).kind))
        return fail_at(error, layer->choice->place, "under %s the %s must come last, after layer '%s'", loss,
                       activation_names[value_closing_activation(original_of(*output)).kind], layer->name);
    return true;
}

static const char *describe_target(const Field *target)
{
    if (target->separator)
        return "tags";
    if (target->kind == FIELD_CLASS)
        return target->classes.count == 2 ? "a category of two classes"
                                          : "a category of more than two classes";
    return target->kind == FIELD_TOKENS ? "text"
                                        : "a number; if it holds classes, make its column a 'category'";
}

static bool choose_metrics(Model *model, Objective *objective, Error *error)
{
    const ObjectiveOptions *options = &model->model_spec.objective_options;
    const Field *target = objective->target;
    ChoiceList wanted;
    bool given;
    TRY(objective_options_metrics(&model->region, options, target->name, &wanted, &given, error));
    /* One list for several targets gives each the metrics that suit it. */
    const int64_t targets = model->schema->fields.count - model->schema->input_count;
    const bool shared = targets > 1 && !tree_is(options->metrics, TREE_MAP);
    for (int64_t i = 0; i < wanted.count; i++) {
        const Choice *metric = &wanted.items[i];
        const char *need = metric_of(metric)->unmet_need(objective);
        if (need && !shared && (target->kind == FIELD_NUMBERS || objective_is_ctc(objective)) &&
            strstr(need, "loss"))
            return fail_at(error, metric->place, "the metric '%s' needs %s", metric->kind->name, need);
        if (need && !shared)
            return fail_at(error, metric->place, "the metric '%s' needs %s, but '%s' is %s",
                           metric->kind->name, need, target->name, describe_target(target));
        if (!need)
            APPEND(&model->region, objective->metrics, *metric);
    }
    if (!given)
        objective->metrics = metrics_default(&model->region, objective);
    return true;
}

static bool choose_loss(Model *model, Objective *objective, const Value *output, Error *error)
{
    const ObjectiveOptions *options = &model->model_spec.objective_options;
    const Field *target = objective->target;
    const ActivationKind closing = value_closing_activation(output).kind;
    Choice *loss = &objective->loss;
    TRY(objective_options_loss(&model->region, options, target->name, loss, error));
    if (!loss->kind)
        *loss = loss_default(&model->region, target, shape_last(output->shape), closing);
    loss_choose_form(loss, target, shape_last(output->shape), closing);
    objective->rule = loss_rule(loss);
    objective->levels = loss_levels(loss);
    const char *need = loss_type(loss)->unmet_need ? loss_type(loss)->unmet_need(target) : NULL;
    if (!need && target->separator && loss_type(loss)->link != ACTIVATION_SIGMOID)
        need = "a row may have any number of tags, so they are trained with binary_crossentropy or focal";
    if (!need && field_is_mask(target) && !loss_reads_logits(loss))
        need = "a mask is trained with a cross-entropy, dice or focal";
    return !need || fail_at(error, loss->place, "%s", need);
}

static bool take_step_mask(Model *model, Objective *objective, const Layer *layer, Error *error)
{
    if (!layer->mask || objective->target->kind == FIELD_TOKENS)
        return true;
    if (objective->output->shape.rank != 2 || loss_type(&objective->loss)->is_dice)
        return fail_at(error, layer->choice->place,
                       "layer '%s' has a mask, which needs [steps, features] and a loss other than dice; "
                       "'set_mask' takes it away",
                       layer->name);
    objective->step_mask = layer->mask;
    graph_mark_used(layer->mask);
    model->graph.mixes_examples = true; /* the loss is divided by the kept steps of its micro-batch */
    return true;
}

static bool add_objective(Model *model, int field, const Layer *layer, Error *error)
{
    Region *region = &model->region;
    const ObjectiveOptions *options = &model->model_spec.objective_options;
    const Field *target = &model->schema->fields.items[field];
    Value *output = layer->output;
    Objective objective = {.field = field, .target = target, .threshold = target->threshold};
    objective.weight = objective_options_loss_weight(options, target->name);

    TRY(choose_loss(model, &objective, output, error));
    const LossType *loss = loss_type(&objective.loss);
    if (target->normalized && (loss->link != ACTIVATION_LINEAR ||
                               value_closing_activation(original_of(output)).kind != ACTIVATION_LINEAR))
        return fail_at(
            error, loss->link != ACTIVATION_LINEAR ? objective.loss.place : layer->choice->place,
            "window.normalize gives '%s' either sign, so the model must end without an activation, "
            "and train by mse, mae, huber or quantile",
            target->name);
    if (field_is_mask(target))
        TRY(mask_moves_find(region, &model->graph, layer, target, &objective.moves, error));
    TRY(check_shape(layer, &objective, model->graph.field_timelines[field], error));

    if (loss->link != ACTIVATION_LINEAR)
        TRY(read_before_link(&objective, layer, &output, error));
    else if (activation_gives_probabilities(value_closing_activation(original_of(output)).kind))
        objective.predicted = value_closing_activation(original_of(output)).kind;
    objective.output = output;
    output->exact = original_of(output)->exact = !objective_is_searched(&objective);
    graph_mark_used(output);
    TRY(take_step_mask(model, &objective, layer, error));

    const int64_t *const *counts = model->model_spec.class_counts;
    TRY(objective_options_class_weights(region, options, target, counts ? counts[field] : NULL,
                                        &objective.class_weights, error));
    if (objective.class_weights && loss->is_dice)
        return fail_at(
            error, options->class_weight->place,
            "dice weighs every class alike, whatever its size; remove class_weight, or use another loss");
    TRY(choose_metrics(model, &objective, error));
    APPEND(region, model->objectives, objective);
    return true;
}

static bool is_scored_by(ObjectiveList objectives, const Kind *metric)
{
    for (int64_t i = 0; i < objectives.count; i++)
        for (int64_t m = 0; m < objectives.items[i].metrics.count; m++)
            if (objectives.items[i].metrics.items[m].kind == metric)
                return true;
    return false;
}

bool model_add_objectives(Model *model, const Layer *const *outputs, Error *error)
{
    const Schema *schema = model->schema;
    for (int field = schema->input_count; field < schema->fields.count; field++)
        TRY(add_objective(model, field, outputs[field - schema->input_count], error));

    /* In a list that several targets share, each metric must suit one of them. */
    const ObjectiveOptions *options = &model->model_spec.objective_options;
    ChoiceList shared;
    bool given;
    TRY(objective_options_metrics(&model->region, options, NULL, &shared, &given, error));
    for (int64_t i = 0; i < shared.count; i++)
        if (!is_scored_by(model->objectives, shared.items[i].kind))
            return fail_at(error, shared.items[i].place, "the metric '%s' suits none of the targets",
                           shared.items[i].kind->name);
    return true;
}
