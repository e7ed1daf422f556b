/* A product on one thread that reads its operands where they lie, for blocks that stay in its caches. */
#pragma once

#include "backends/cpu/kernels/tile.h"

/* out = a * b + (accumulate ? out : 0), with `a` transposed as flagged. The depth is the rows of `b`. */
void small_product(const Tensor *a, bool transpose_a, const Tensor *b, const Tensor *out, bool accumulate);

/* Likewise a whole Matmul of floats. A transposed `b` must come packed. */
void small_matmul(const Matmul *matmul);

/* Writes `in` transposed at `room`, with columns of zeros up to a whole vector, and returns that matrix. */
Tensor transposed_into(float *room, Tensor in);
