/* Products with a kernel and their gradients, for every node that has one. */
#pragma once

#include "engine/graph/lowering.h"

/* Each of these returns a Matmul that lacks only its `a` and `out`. */
Matmul product_with(Lowering *l, const Parameter *kernel, Tensor bias);
Matmul product_part(Matmul product, int64_t first_input, int64_t inputs); /* with some of the kernel's rows */
Matmul product_backwards(Matmul product); /* from the output's gradient to the input's */

/* Has the backend lay the weights out once, for a product that runs at each of several steps. */
Matmul product_repeated(Lowering *l, Matmul product, int64_t rows, int64_t steps);

void emit_product(Lowering *l, Matmul product, Tensor in, Tensor out);
void emit_added_product(Lowering *l, Matmul product, Tensor in, Tensor out);

/* The gradients of out = in * kernel + bias. Both do nothing for NULL or a frozen parameter. */
void emit_kernel_gradient(Lowering *l, Tensor in, Tensor out_gradient, const Parameter *kernel);
void emit_bias_gradient(Lowering *l, Tensor out_gradient, const Parameter *bias);

/*
 * For out = in * kernel: the kernel's gradient, and the input's if it needs one. The gradient of the larger
 * of the two comes last. An input's can then take its memory, and a backend can update a kernel at once.
 */
void emit_product_gradients(Lowering *l, const Value *in, Tensor out_gradient, const Parameter *kernel);

/* For out = activation(sum + bias): writes the bias's gradient, and returns the sum's. */
Tensor emit_sum_gradient(Lowering *l, const Value *out, Activation activation, const Parameter *bias);

/* The gradient of table[indices]. */
void emit_table_gradient(Lowering *l, const Parameter *table, Tensor indices, Tensor rows_gradient);
