/* What quantizing does to each layer of a model, and why. */
#pragma once

#include "engine/base/memory.h"

typedef enum {
    LAYER_UNCHANGED, /* it has no weights */
    LAYER_INT8,
    LAYER_FLOAT,
    LAYER_FOLDED,
    LAYER_DROPPED,
} LayerTreatment;

typedef struct {
    const char *layer, *kind;
    int depth; /* 1 inside time_distributed */
    LayerTreatment treatment;
    const char *reason;
    const char *host; /* the layer that a folded one went into */
    double harm;      /* how much worse the metric is with this layer alone in int8; NAN if not measured */
    int64_t bytes_before, bytes_after; /* of its weights */
} LayerDecision;

typedef LIST(LayerDecision) LayerDecisions; /* in the order of the float model's Graph.layers */
