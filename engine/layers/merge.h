/* What the layers that merge several inputs share. */
#pragma once

#include "engine/layers/layer.h"

extern const Option merge_options[]; /* of a LayerCommon, in place of layer_options */
