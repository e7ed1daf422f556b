/* Builds a model from its blueprint: the graph, then an objective for each target. */
#include "engine/model/model.h"

#include <stdlib.h>

static TargetHint hint_for(ChoiceList layers, int64_t index, const char *name,
                           const ObjectiveOptions *objective_options)
{
    ActivationKind activation = layers_last_activation(layers, index);
    return (TargetHint){
        name, activation == ACTIVATION_SOFTMAX || objective_options_want_classes(objective_options, name),
        activation != ACTIVATION_LINEAR};
}

TargetHints model_target_hints(Region *region, ChoiceList layers, const ObjectiveOptions *objective_options)
{
    TargetHints hints = {0};
    for (int64_t i = 0; i < layers.count; i++)
        if (layer_name(&layers.items[i]))
            APPEND(region, hints, hint_for(layers, i, layer_name(&layers.items[i]), objective_options));
    APPEND(region, hints, hint_for(layers, layers.count - 1, NULL, objective_options));
    return hints;
}

static bool is_scored_by(const Model *model, const Kind *metric)
{
    for (int64_t i = 0; i < model->objectives.count; i++)
        for (int64_t m = 0; m < model->objectives.items[i].metrics.count; m++)
            if (model->objectives.items[i].metrics.items[m].kind == metric)
                return true;
    return false;
}

/* In a list that several targets share, each metric must suit one of them. */
static bool check_metrics_used(Model *model, Error *error)
{
    ChoiceList shared;
    bool given;
    if (!objective_options_metrics(&model->region, &model->model_spec.objective_options, NULL, &shared,
                                   &given, error))
        return false;
    for (int64_t i = 0; i < shared.count; i++)
        if (!is_scored_by(model, shared.items[i].kind))
            return fail_at(error, shared.items[i].place, "the metric '%s' suits none of the targets",
                           shared.items[i].kind->name);
    return true;
}

static bool add_objectives(Model *model, const Layer **outputs, Error *error)
{
    const Schema *schema = model->schema;
    const int64_t *const *counts = model->model_spec.class_counts;
    for (int field = schema->input_count; field < schema->fields.count; field++) {
        Objective objective = {0};
        if (!objective_init(&model->region, &model->model_spec.objective_options, schema, field,
                            model->graph.field_timelines[field], outputs[field - schema->input_count],
                            counts ? counts[field] : NULL, &objective, error))
            return false;
        APPEND(&model->region, model->objectives, objective);
    }
    return check_metrics_used(model, error);
}

Model *model_build(const ModelSpec *model_spec, Error *error)
{
    Model *model = allocate(sizeof *model);
    model->model_spec = *model_spec;
    model->schema = model_spec->schema;
    const Layer *outputs[MAX_FIELDS];
    if (objective_options_check(&model_spec->objective_options, error) &&
        objective_options_check_targets(&model_spec->objective_options, model->schema, error) &&
        graph_build(&model->region, &model->graph, model_spec->layers, model->schema,
                    model_spec->quantization, outputs, error) &&
        add_objectives(model, outputs, error))
        return model;
    model_free(model);
    return NULL;
}

void model_free(Model *model)
{
    if (model)
        region_free(&model->region);
    free(model);
}

Tree *model_write_layers(Region *region, const Model *model)
{
    Tree *list = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < model->graph.choices.count; i++)
        tree_append(region, list, choice_write(region, &model->graph.choices.items[i]));
    return list;
}

int64_t model_parameter_count(const Model *model, bool only_trainable)
{
    const Graph *graph = &model->graph;
    int64_t count = 0;
    for (int64_t i = 0; !only_trainable && i < graph->layers.count; i++)
        count += graph->layers.items[i].parameters;
    for (int64_t i = 0; only_trainable && i < graph->parameters.count; i++)
        count += graph->parameters.items[i]->trainable ? shape_count(graph->parameters.items[i]->shape) : 0;
    return count;
}

const Parameter *model_find_non_finite(const Model *model, const void *weights)
{
    const uint32_t exponent = float_bits(INFINITY);
    for (int64_t i = 0; i < model->graph.parameters.count; i++) {
        const Parameter *parameter = model->graph.parameters.items[i];
        const float *values = (const float *)((const char *)weights + parameter->offset);
        const int64_t count = parameter->type == TYPE_F32 ? shape_count(parameter->shape) : 0;
        bool found = false;
        for (int64_t at = 0; at < count; at++)
            found |= (float_bits(values[at]) & exponent) == exponent;
        if (found)
            return parameter;
    }
    return NULL;
}
