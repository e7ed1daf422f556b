/* Where each layer of a config stands, and what lies between it and an input, before any data is read. */
#pragma once

#include "engine/base/options.h"

/* The way to a layer, by each layer's first `from`. */
typedef struct {
    const char *input; /* NULL for the model's only one */
    bool framed;       /* it leads into a time_distributed */
    bool scaled;       /* a layer on it rescales or normalises */
    bool transformed;  /* one does more than that, or than to resize or augment an image */
} InputPath;

typedef struct {
    const Choice *choice;
    InputPath path;
    bool repeated; /* by a block around it */
} PlacedLayer;

typedef LIST(PlacedLayer) PlacedLayers;

/* Of a named list, with the layers in its blocks and time_distributed layers. */
PlacedLayers layers_place(Region *region, ChoiceList layers);
