/* Gives a model an objective for each of its targets. */
#pragma once

#include "engine/model/model.h"

/* `outputs` holds the layer of each target. Fails if a layer cannot be trained towards its target. */
bool model_add_objectives(Model *model, const Layer *const *outputs, Error *error);
