/* Builds a model from its spec: the graph, then an objective for each target. */
#include "engine/model/model.h"

#include <stdlib.h>

#include "engine/model/layer_output.h"
#include "engine/model/objectives.h"

static TargetHint hint_for(ChoiceList layers, int64_t index, const char *name,
                           const ObjectiveOptions *options)
{
    const ActivationKind activation = layers_last_activation(layers, index);
    const LossType *loss = objective_options_named_loss(options, name);
    const ActivationKind link = loss ? loss->link : ACTIVATION_LINEAR;
    return (TargetHint){
        .name = name,
        .wants_classes = activation == ACTIVATION_SOFTMAX || activation_gives_probabilities(link),
        .has_activation = activation != ACTIVATION_LINEAR || link != ACTIVATION_LINEAR,
    };
}

TargetHints model_target_hints(Region *region, ChoiceList layers, const ObjectiveOptions *options)
{
    TargetHints hints = {0};
    for (int64_t i = 0; i < layers.count; i++)
        if (layer_name(&layers.items[i]))
            APPEND(region, hints, hint_for(layers, i, layer_name(&layers.items[i]), options));
    APPEND(region, hints, hint_for(layers, layers.count - 1, NULL, options));
    return hints;
}

static bool build_parts(Model *model, const ModelSpec *spec, Error *error)
{
    const Layer *outputs[MAX_FIELDS];
    TRY(objective_options_check(&spec->objective_options, error));
    TRY(objective_options_check_targets(&spec->objective_options, spec->schema, error));
    Shape output_shapes[MAX_FIELDS];
    for (int i = spec->schema->input_count; i < spec->schema->fields.count; i++) {
        const Field *target = &spec->schema->fields.items[i];
        Choice loss;
        TRY(objective_options_loss(&model->region, &spec->objective_options, target->name, &loss, error));
        output_shapes[i] = loss_output_shape(&loss, target);
    }
    TRY(graph_build(&model->region, &model->graph, spec->layers, spec->schema, output_shapes,
                    spec->quantization, outputs, error));
    if (spec->output_layer)
        return model_add_layer_output(model, spec->output_layer, error);
    return model_add_objectives(model, outputs, error);
}

Model *model_build(const ModelSpec *spec, Error *error)
{
    Model *model = allocate(sizeof *model);
    *model = (Model){.model_spec = *spec, .schema = spec->schema};
    if (build_parts(model, spec, error))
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
