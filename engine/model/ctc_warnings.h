/* Warns of the examples whose labels CTC cannot fit into the model's steps. */
#pragma once

#include "engine/model/model.h"

bool ctc_warnings_report(const Model *model, Dataset *dataset, Split split, Reporter *reporter, Error *error);
