/* Turns a list of layers into a graph: names them, connects them, and finds the layer of each target. */
#pragma once

#include "engine/graph/graph.h"

enum { MAX_LAYERS = 1000 }; /* nested ones and repeats included */

extern const Kind *const layer_kinds[];

/* Builds into `region`, and gives the layer of each target in `outputs`. No value is marked as used yet.
 * `output_shapes` are by field: what each target's loss asks of its layer. */
bool graph_build(Region *region, Graph *graph, ChoiceList layers, const Schema *schema,
                 const Shape *output_shapes, const Tree *quantization, const Layer **outputs, Error *error);

/* A copy of the list, nested ones too, in which every layer has a name. */
bool layers_name(Region *region, ChoiceList layers, ChoiceList *named, Error *error);

/*
 * A copy of a named list in which no block repeats: block B with `repeat: 2` holds the blocks "B.1" and
 * "B.2", and its layer L is "B.1.L" in the first.
 */
bool layers_unroll(Region *region, ChoiceList named, ChoiceList *unrolled, Error *error);

bool layers_check_names(Region *region, ChoiceList layers, Error *error); /* those that are given */

const char *layer_name(const Choice *layer);   /* NULL until it has one */
ChoiceList *layer_nested(const Choice *layer); /* the layers of a block or time_distributed; else NULL */
bool layer_holds(const Choice *outer, const char *name); /* a layer of that name, at any depth */

/* The activation that the values of layers[index] went through last, as the options say. */
ActivationKind layers_last_activation(ChoiceList layers, int64_t index);
