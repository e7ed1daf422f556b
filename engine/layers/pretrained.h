/* The options of the pretrained layer, which setup completes from a checkpoint. */
#pragma once

#include "engine/layers/layer.h"

typedef enum { OUTPUT_POOLED, OUTPUT_SEQUENCE } BackboneOutput;

typedef struct {
    LayerCommon common;
    const char *model, *revision;
    BackboneOutput output;

    /* From the checkpoint. Model files keep them, so that they never need it again. */
    ChoiceList layers;
    bool class_token;
    const char *digest;
} PretrainedLayer;

PretrainedLayer *layer_as_pretrained(const Choice *layer); /* NULL for a layer of another kind */

/* A copy of the graph for summaries: a pretrained layer stands for those in it, and counts their parameters.
 */
Graph graph_outline(Region *region, const Graph *graph);
