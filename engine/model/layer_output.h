/* A model that answers with one layer's output in place of its targets: see ModelSpec.output_layer. */
#pragma once

#include "engine/model/model.h"

/* Whether a whole model's layer of that name can be one. It fails with STATUS_USAGE. */
bool layer_output_check(const Graph *graph, const char *name, Error *error);

/* In place of model_add_objectives. */
bool model_add_layer_output(Model *model, const char *name, Error *error);
