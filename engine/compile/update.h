/* Lowers the optimizer's step. */
#pragma once

#include "engine/graph/lowering.h"

void lower_update(Lowering *l, const Choice *optimizer);
