/* The options of the block layer, which naming and unrolling read too. */
#pragma once

#include "engine/layers/layer.h"

typedef struct {
    LayerCommon common;
    ChoiceList layers;
    int64_t repeat; /* 1 by the time that it is built: see layers_unroll */
    bool residual;
    ActivationKind activation;
} BlockLayer;

BlockLayer *layer_as_block(const Choice *layer); /* NULL for a layer of another kind */
