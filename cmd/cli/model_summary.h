/* A model and its columns at a glance, for people and for --json. */
#pragma once

#include "engine/model/model.h"

void columns_summary_print(const Tree *description); /* a Dataset.description */
void model_summary_print(const Model *model);

/* Sets `inputs`, `targets`, `layers`, `parameters` and `trainable_parameters`. They outlive the model. */
void model_summary_record(Region *region, const Model *model, Tree *result);
