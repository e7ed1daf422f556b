/* Gives every row its split. */
#pragma once

#include "data/preprocess/plan.h"

/* It looks at nothing that depends on the inputs, so another model's encoders get the same splits. */
bool splits_assign(const Plan *plan, Error *error);
