/* Gives a product to our own kernel or to cuBLAS, with its operands in the types and layouts that are
 * quickest. */
#include "backends/cuda/cublas.h"
#include "backends/cuda/kernels/kernels.h"

/* Tests divide the sizes below by this, so that small cases reach the code for large ones. */
#ifndef SHRINKAGE
#define SHRINKAGE 1
#endif

/* Measured on an H200. */
enum {
    MOST_SMALL_PRODUCT = (1 << 22) / SHRINKAGE / SHRINKAGE, /* multiplications */
    MOST_SMALL_TERMS = 4096,
    MOST_DOTTED_ROWS = 4,
    LEAST_PACKED_ROWS = 256 / SHRINKAGE,
    LEAST_TRANSPOSED_SIDE = 2048 / SHRINKAGE,
};

/* Tensor cores are quickest on rows that start every 16 bytes. */
static int64_t aligned_stride(ElementType type, int64_t columns)
{
    return round_up(columns, 16 / element_bytes(type));
}

static Tensor aligned_scratch(Queue *queue, ElementType type, int64_t rows, int64_t columns)
{
    return tensor_columns(queue_scratch(queue, type, rows, aligned_stride(type, columns)), 0, columns);
}

static Tensor as_bf16(Queue *queue, Tensor tensor)
{
    if (tensor.type == TYPE_BF16)
        return tensor;
    Tensor copy = aligned_scratch(queue, TYPE_BF16, tensor.rows, tensor.columns);
    queue_tail(queue, (Tail){tensor, copy});
    return copy;
}

static Tensor transposed(Queue *queue, Tensor tensor)
{
    Tensor copy = aligned_scratch(queue, TYPE_F32, tensor.columns, tensor.rows);
    queue_transpose(queue, tensor, copy);
    return copy;
}

/* Hopper's tensor cores take tf32 only with the summed axis contiguous. Otherwise cuBLAS is up to 60% slower.
 */
static bool minds_layout(const Queue *queue)
{
    return queue->device->backend.precision == PRECISION_TF32 &&
           card_capability(&queue->device->card) == CAPABILITY_HOPPER;
}

void queue_pack(Queue *queue, const Op *op)
{
    const Pack *pack = &op->pack;
    if (minds_layout(queue) && pack->b.type == TYPE_F32 && !pack->transpose_b &&
        pack->rows >= LEAST_PACKED_ROWS)
        transposed(queue, pack->b);
}

static Matmul laid_out(Queue *queue, Matmul product)
{
    const Tensor b = product.b;
    if (product.a.type == TYPE_BF16 || b.type == TYPE_BF16 || product.out.type == TYPE_BF16) {
        product.a = as_bf16(queue, product.a);
        product.b = as_bf16(queue, b);
    } else if (tensor_present(product.packed)) {
        product.b = tensor_columns(
            tensor_at(product.packed.data, TYPE_F32, b.columns, aligned_stride(TYPE_F32, b.rows)), 0, b.rows);
        product.transpose_b = true;
    } else if (minds_layout(queue) && product.transpose_a &&
               min64(b.rows, b.columns) >= LEAST_TRANSPOSED_SIDE) {
        product.a = transposed(queue, product.a);
        product.transpose_a = false;
    }
    return product;
}

static bool is_small(const Matmul *product)
{
    const int64_t terms = product->transpose_b ? product->b.columns : product->b.rows;
    return size_product(tensor_count(product->out), terms) <= MOST_SMALL_PRODUCT &&
           terms <= MOST_SMALL_TERMS && tensor_span(product->a) < GIB &&
           (!product->transpose_b || product->out.rows <= MOST_DOTTED_ROWS);
}

static void multiply_by_cublas(Queue *queue, Matmul product)
{
    if (!cublas_multiply(queue, &product)) {
        queue_note_refusal(queue, "cuBLAS");
        queue_direct_matmul(queue, &product);
    } else if (tensor_present(product.bias) || product.activation.kind != ACTIVATION_LINEAR)
        queue_tail(queue, (Tail){product.out, product.out, product.bias, product.activation});
}

void queue_matmul(Queue *queue, const Op *op)
{
    if (op->matmul.b.type == TYPE_I8)
        queue_direct_matmul(queue, &op->matmul);
    else if (is_small(&op->matmul))
        queue_small_product(queue, &op->matmul);
    else
        multiply_by_cublas(queue, laid_out(queue, op->matmul));
}
