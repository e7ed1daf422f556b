/*
 * Brings a product's operands to types that cuBLAS takes together, and adds the bias and activation after it.
 */
#include <stdlib.h>
#include "backends/cuda/cublas.h"
#include "backends/cuda/kernels/kernels.h"

/* Up to this many multiplications our own kernel is quicker than cuBLAS. Tests set fewer, to reach cuBLAS. */
#ifndef MAX_SMALL_PRODUCT
#define MAX_SMALL_PRODUCT (getenv("SMALL") ? atol(getenv("SMALL")) : 1 << 22)
#endif

/* Tensor cores are quickest on rows that start every 16 bytes. */
static Tensor as_bf16(Queue *queue, Tensor tensor)
{
    if (tensor.type == TYPE_BF16)
        return tensor;
    Tensor copy = tensor_columns(queue_scratch(queue, TYPE_BF16, tensor.rows, round_up(tensor.columns, 8)), 0,
                                 tensor.columns);
    queue_tail(queue, (Tail){tensor, copy});
    return copy;
}

/* cuBLAS needs no layout of its own, so this asks for no workspace. */
void queue_pack(Queue *queue __attribute__((unused)), const Op *op __attribute__((unused)))
{
}

void queue_matmul(Queue *queue, const Op *op)
{
    Matmul product = op->matmul;
    if (product.b.type == TYPE_I8) {
        queue_direct_matmul(queue, &product);
        return;
    }
    if (size_product(product.out.rows, tensor_count(product.b)) <= MAX_SMALL_PRODUCT) {
        queue_small_product(queue, &product);
        return;
    }
    if (product.a.type == TYPE_BF16 || product.b.type == TYPE_BF16 || product.out.type == TYPE_BF16) {
        product.a = as_bf16(queue, product.a);
        product.b = as_bf16(queue, product.b);
    }
    if (!cublas_multiply(queue, &product)) {
        queue_note_refusal(queue, "cuBLAS");
        queue_direct_matmul(queue, &product);
    } else if (tensor_present(product.bias) || product.activation.kind != ACTIVATION_LINEAR)
        queue_tail(queue, (Tail){product.out, product.out, product.bias, product.activation});
}
