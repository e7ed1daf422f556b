/* Outputs whose closing activation does not suit their target's values, or their loss. */
#pragma once

#include "engine/model/model.h"

bool output_warnings_report(const Model *model, Dataset *dataset, Reporter *reporter, Error *error);
