/* Matches an output with its target: the shapes, the loss, where the logits are, and the metrics. */
#include "engine/losses/objective.h"

#include "engine/layers/layer.h"
#include "engine/layers/wiring.h"
#include "engine/metrics/metric.h"

static ActivationKind closing_activation(const Value *value)
{
    const Node *node = value->producer;
    return node->type == &activation_node ? ((const Activation *)node->spec)->kind : ACTIVATION_LINEAR;
}

static bool gives_probabilities(ActivationKind kind)
{
    return kind == ACTIVATION_SOFTMAX || kind == ACTIVATION_SIGMOID;
}

/* The value that this one is at most a rearranged or thinned copy of. */
static Value *original_of(Value *value)
{
    const NodeType *type = value->producer->type;
    bool passes_on = type == &reshape_node || type == &permute_node || type == &dropout_node;
    return passes_on ? original_of(value->producer->inputs.items[0]) : value;
}

static const char *shape_remedy(const Value *output, const Field *target, int target_timeline)
{
    Shape places = output->shape;
    places.rank--;
    if (output->timeline != target_timeline)
        return "a target for each step needs the input's 'lengths'";
    if (shape_equal(places, target->shape) && shape_count(places) > 1)
        return "for a number at each step or pixel, end with 'dense: 1' and give the column a 'shape' that "
               "ends in 1; a class at each must be one-hot in the data";
    if (output->shape.rank > target->shape.rank)
        return "reduce it first with flatten, a global pool or 'return_sequences: false'";
    return "end with 'dense: {units: auto}'";
}

static bool check_shape(const Layer *layer, const Field *target, int target_timeline, Error *error)
{
    const Value *output = layer->output;
    const Place place = layer->choice->place;
    const Label shape = describe_shape(output->shape, output->timeline);
    const int64_t classes = target->classes.count, width = output->shape.sizes[0];
    if (target->kind == FIELD_TOKENS)
        return output->producer->type == &decoder_node ||
               fail_at(error, place, "the target '%s' is text, which only a decoder layer can write",
                       target->name);
    if (target->kind == FIELD_CLASS && output->shape.rank > 1)
        return fail_at(error, place,
                       "layer '%s' gives %s, but the target '%s' is one class; reduce it first with "
                       "flatten, a global pool or 'return_sequences: false'",
                       layer->name, shape.text, target->name);
    if (target->kind == FIELD_CLASS)
        return width == classes || (width == 1 && classes == 2) ||
               fail_at(error, place,
                       "layer '%s' gives %s, but the target '%s' has %" PRId64
                       " classes; end with 'dense: {units: auto}'",
                       layer->name, shape.text, target->name, classes);
    if (shape_equal(output->shape, target->shape) && output->timeline == target_timeline)
        return true;
    return fail_at(error, place, "layer '%s' gives %s, but the target '%s' is %s; %s", layer->name,
                   shape.text, target->name, describe_shape(target->shape, target_timeline).text,
                   shape_remedy(output, target, target_timeline));
}

static LossKind default_loss(const Field *target, const Value *output)
{
    if (target->kind == FIELD_NUMBERS)
        return closing_activation(output) == ACTIVATION_SOFTMAX ? LOSS_CATEGORICAL_CROSSENTROPY : LOSS_MSE;
    bool each_alone = shape_last(output->shape) == 1 || closing_activation(output) == ACTIVATION_SIGMOID;
    return each_alone ? LOSS_BINARY_CROSSENTROPY : LOSS_CATEGORICAL_CROSSENTROPY;
}

/* Cross-entropy is computed from logits, so the loss reads the value before a closing softmax or sigmoid. */
static bool reach_logits(Objective *objective, const Layer *layer, Value **output, Error *error)
{
    const char *loss = objective->loss.kind->name;
    const Place place = objective->loss.place.file ? objective->loss.place : layer->choice->place;
    const ActivationKind closing = closing_activation(*output);
    objective->finish =
        objective->rule.kind == LOSS_BINARY_CROSSENTROPY ? ACTIVATION_SIGMOID : ACTIVATION_SOFTMAX;
    objective->predicted = objective->finish;
    if (closing == objective->finish || !objective->target->imported)
        objective->delivered = objective->finish;
    if (objective->finish == ACTIVATION_SOFTMAX && shape_last((*output)->shape) == 1)
        return fail_at(error, place,
                       "%s needs two or more units, but layer '%s' has one; use binary_crossentropy", loss,
                       layer->name);
    if (gives_probabilities(closing) && closing != objective->finish)
        return fail_at(error, place, "%s goes with %s, but layer '%s' ends in %s", loss,
                       activation_names[objective->finish], layer->name, activation_names[closing]);
    if (closing == objective->finish)
        *output = (*output)->producer->inputs.items[0];
    else if (gives_probabilities(closing_activation(original_of(*output))))
        return fail_at(error, layer->choice->place, "under %s the %s must come last, after layer '%s'", loss,
                       activation_names[closing_activation(original_of(*output))], layer->name);
    return true;
}

static bool choose_metrics(Region *region, const ObjectiveOptions *objective_options, bool alone,
                           Objective *objective, Error *error)
{
    ChoiceList wanted;
    bool given;
    if (!objective_options_metrics(region, objective_options, objective->target->name, &wanted, &given,
                                   error))
        return false;
    /* One list for several targets gives each the metrics that suit it. */
    const bool shared = !alone && !tree_is(objective_options->metrics, TREE_MAP);
    for (int64_t i = 0; i < wanted.count; i++) {
        const Choice *metric = &wanted.items[i];
        const char *need = metric_of(metric)->unmet_need(objective);
        if (need && !shared)
            return fail_at(error, metric->place, "the metric '%s' needs %s, but '%s' is %s",
                           metric->kind->name, need, objective->target->name, describe_target(objective));
        if (!need)
            APPEND(region, objective->metrics, *metric);
    }
    if (!given)
        objective->metrics = default_metrics(region, objective);
    return true;
}

bool objective_init(Region *region, const ObjectiveOptions *objective_options, const Schema *schema,
                    int field, int timeline, const Layer *layer, const int64_t *class_counts,
                    Objective *objective, Error *error)
{
    const Field *target = &schema->fields.items[field];
    *objective = (Objective){.field = field, .target = target, .threshold = target->threshold};
    objective->weight = objective_options_loss_weight(objective_options, target->name);
    if (!check_shape(layer, target, timeline, error) ||
        !objective_options_loss(region, objective_options, target->name, &objective->loss, error))
        return false;
    if (!objective->loss.kind)
        objective->loss = loss_with_defaults(region, default_loss(target, layer->output));
    objective->rule = loss_rule(&objective->loss);
    if (target->kind == FIELD_TOKENS && objective->rule.kind != LOSS_CATEGORICAL_CROSSENTROPY)
        return fail_at(error, objective->loss.place,
                       "a text target is trained with categorical_crossentropy");

    Value *output = layer->output;
    if (gives_probabilities(closing_activation(original_of(output))))
        objective->predicted = closing_activation(original_of(output));
    if (objective->rule.kind >= LOSS_BINARY_CROSSENTROPY && !reach_logits(objective, layer, &output, error))
        return false;
    objective->output = output;
    output->exact = original_of(output)->exact = target->kind != FIELD_TOKENS;
    graph_mark_used(output);
    return objective_options_class_weights(region, objective_options, target, class_counts,
                                           &objective->class_weights, error) &&
           choose_metrics(region, objective_options, schema->fields.count - schema->input_count == 1,
                          objective, error);
}

double target_to_user(const Field *target, int64_t column, double encoded)
{
    double value =
        target->scale.count ? encoded * target->scale.items[column] + target->shift.items[column] : encoded;
    return target->logarithmic ? expm1(value) : value;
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
