/*
 * A model: the graph that a list of layers makes of a schema, and an objective for each target. No weights.
 */
#pragma once

#include "engine/layers/wiring.h"
#include "engine/losses/objective.h"
#include "engine/model/objective_options.h"

typedef struct WeightStarter WeightStarter;

/* Gives some parameters of a new model other first values than their initializers do. */
struct WeightStarter {
    bool (*start)(const WeightStarter *self, const Graph *graph, void *weights, Error *error);
};

typedef struct {
    ChoiceList layers; /* an OPTION_KINDS of layer_kinds */
    const Schema *schema;
    ObjectiveOptions objective_options;
    const int64_t *const *class_counts; /* Dataset.class_counts; NULL leaves class weights out */
    const Tree *quantization;     /* parameter path -> {input_scale, input_zero} for I8 weights, or NULL */
    const WeightStarter *starter; /* or NULL */
    const char *output_layer; /* or NULL. A model that answers with this layer's output can only predict */
} ModelSpec;

typedef struct {
    Region region;
    ModelSpec model_spec; /* what it points to must outlive the model */
    const Schema *schema;
    Graph graph;
    ObjectiveList objectives; /* in the order of the target fields */
} Model;

/* What the layers and the loss say about encoding the targets; known before any data is read. */
TargetHints model_target_hints(Region *region, ChoiceList layers, const ObjectiveOptions *options);

/* Fails with STATUS_USAGE, at the layer's place in the config, if the shapes or the objectives cannot work.
 */
Model *model_build(const ModelSpec *spec, Error *error);
void model_free(Model *model); /* accepts NULL */

/* The `model` section with every layer's name and defaults spelt out: it builds the same model again. */
Tree *model_write_layers(Region *region, const Model *model);

int64_t model_parameter_count(const Model *model, bool only_trainable);

/*
 * Fills a weight block of graph.weight_bytes. A parameter's values follow from the seed and its path alone,
 * unless the spec's starter gives them.
 */
bool model_initialize(const Model *model, uint64_t seed, void *weights, Error *error);

/* After model_initialize: sets the statistics that follow from the training rows, such as the edges of bins.
 */
bool model_adapt(const Model *model, Dataset *dataset, void *weights, Error *error);

/* The first parameter that holds a NaN or an infinity, or NULL. */
const Parameter *model_find_non_finite(const Model *model, const void *weights);
