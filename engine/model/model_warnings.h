/* Warnings about a model that can be trained, but hardly as its author meant. */
#pragma once

#include "engine/model/model.h"

/* `rows` is how many examples go through the model together. Fails only if the data cannot be read. */
bool model_warnings_report(const Model *model, Dataset *dataset, int64_t rows, Reporter *reporter,
                           Error *error);
