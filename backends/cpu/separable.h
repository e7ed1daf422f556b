/* Decides which separable blocks run as one. */
#pragma once

#include "backends/cpu/kernel.h"

/* Whether such a block starts with the first of `ops`. The ops between its convolutions must run first. */
bool separable_plan(const Kernel *kernels, const Op *ops, int64_t count, Separable *block);
