/* What quantizing does to each layer of a model, and why. */
#pragma once

#include "engine/base/memory.h"

typedef enum {
    FATE_UNCHANGED, /* it has no weights */
    FATE_INT8,
    FATE_FLOAT,
    FATE_FOLDED,
    FATE_DROPPED,
} FateKind;

typedef struct {
    const char *layer, *kind;
    int depth; /* 1 inside time_distributed */
    FateKind fate;
    const char *reason;
    const char *host; /* the layer that a folded one went into */
    double harm;      /* how much worse the metric is with this layer alone in int8; NAN if not measured */
    int64_t bytes_before, bytes_after; /* of its weights */
} Fate;

typedef LIST(Fate) Fates; /* in the order of the float model's Graph.layers */
