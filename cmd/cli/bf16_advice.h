/* Tells the user of a CPU what `precision: bf16` does for a model, or would do. */
#pragma once

#include "engine/setup/setup.h"

/* For a training step cut up that way. Adds `bf16_share` and `bf16_pays` to the result, and gives a note. */
void bf16_advise(const Setup *setup, Partition partition, Region *region, Tree *result);
