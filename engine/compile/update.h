/* Lowers the optimizer's step. */
#pragma once

#include "engine/graph/lowering.h"

/* How many norms the optimizer clips by: none, one, or one for each parameter. */
int64_t update_norm_count(const Graph *graph, const Choice *optimizer);

/* A NULL share stands for all the weights. */
void lower_update(Lowering *l, const Choice *optimizer, const UpdateShare *share);
