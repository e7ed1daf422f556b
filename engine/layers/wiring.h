/* Turns a list of layers into a graph: names them, connects them, and finds the layer of each target. */
#pragma once

#include "engine/graph/graph.h"

extern const Kind *const layer_kinds[];

/* Builds into `region`, and gives the layer of each target in `outputs`. No value is marked as used yet.
 * `output_shapes` are by field: what each target's loss asks of its layer. */
bool graph_build(Region *region, Graph *graph, ChoiceList layers, const Schema *schema,
                 const Shape *output_shapes, const Tree *quantization, const Layer **outputs, Error *error);

/* A copy of the list, nested ones too, in which every layer has a name. */
bool layers_name(Region *region, ChoiceList layers, ChoiceList *named, Error *error);

const char *layer_name(const Choice *layer);   /* NULL until it has one */
ChoiceList *layer_nested(const Choice *layer); /* time_distributed's layers; else NULL */

/* The activation that the values of layers[index] went through last, as the options say. */
ActivationKind layers_last_activation(ChoiceList layers, int64_t index);
