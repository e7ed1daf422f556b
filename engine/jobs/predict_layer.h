/* `predict --layer`: embeddings, or any other layer's output, in place of the targets. */
#pragma once

#include "engine/base/reporter.h"
#include "engine/store/model_file.h"

/* From then on the file stands for its first member, up to that layer. Such a model can only predict. */
bool predict_choose_layer(ModelFile *file, const char *name, Reporter *reporter, Error *error);
