/* Lowers what is asked of an output. */
#pragma once

#include "engine/graph/lowering.h"
#include "engine/losses/objective.h"

void lower_prediction(Lowering *l, const Objective *objective, Tensor predictions);

/* In training it also gives the output its gradient. `index` is the objective's. */
void lower_loss(Lowering *l, const Objective *objective, int index);
