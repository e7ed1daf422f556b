/* Emits products with a kernel and their gradients. */
#include "engine/nodes/products.h"

/* Tensor cores are quickest on rows that start every 16 bytes. */
enum { BF16_ROW_ALIGNMENT = 8 };

/* A GPU in bf16 multiplies by a bf16 copy, which all of a program's products with these weights share. */
static Tensor factor_of(Lowering *l, const Parameter *kernel)
{
    const Backend *backend = l->backend;
    Tensor weights = weights_of(l, kernel), *copy = &l->parameters[kernel->index].bf16_copy;
    if (!backend->remote || backend->precision != PRECISION_BF16 || weights.type != TYPE_F32)
        return weights;
    if (!tensor_present(*copy)) {
        Tensor room = new_temporary(l, weights.rows, round_up(weights.columns, BF16_ROW_ALIGNMENT));
        *copy = tensor_columns(room, 0, weights.columns);
        emit_copy(l, weights, *copy);
    }
    return *copy;
}

Matmul product_with(Lowering *l, const Parameter *kernel, Tensor bias)
{
    return (Matmul){.b = factor_of(l, kernel), .bias = bias, .quantization = quantization_of(l, kernel)};
}

Matmul product_part(Matmul product, int64_t first_input, int64_t inputs)
{
    product.b = tensor_rows(product.b, first_input, inputs);
    return product;
}

Matmul product_backwards(Matmul product)
{
    return (Matmul){.b = product.b, .transpose_b = true};
}

Matmul product_repeated(Lowering *l, Matmul product, int64_t rows, int64_t steps)
{
    Op pack = {.kind = OP_PACK, .pack = {product.b, product.transpose_b, rows}};
    if (steps > 1)
        emit_op(l, &pack);
    product.packed = pack.workspace;
    return product;
}

void emit_product(Lowering *l, Matmul product, Tensor in, Tensor out)
{
    product.a = in;
    product.out = out;
    emit_op(l, &(Op){.kind = OP_MATMUL, .matmul = product});
}

void emit_added_product(Lowering *l, Matmul product, Tensor in, Tensor out)
{
    product.accumulate = true;
    emit_product(l, product, in, out);
}

void emit_kernel_gradient(Lowering *l, Tensor in, Tensor out_gradient, const Parameter *kernel)
{
    if (kernel && kernel->trainable)
        EMIT(l, MATMUL, matmul, .a = in, .b = out_gradient, .out = weight_gradient_of(l, kernel),
             .transpose_a = true, .accumulate = gradient_accumulates(l, kernel));
}

void emit_product_gradients(Lowering *l, const Value *in, Tensor out_gradient, const Parameter *kernel)
{
    const Tensor input = tensor_of(l, in);
    const bool kernel_first = !in->needs_gradient || tensor_count(input) > shape_count(kernel->shape);
    if (kernel_first)
        emit_kernel_gradient(l, input, out_gradient, kernel);
    if (!in->needs_gradient)
        return;
    const Tensor in_gradient = new_temporary_like(l, input);
    emit_product(l, product_backwards(product_with(l, kernel, (Tensor){0})), out_gradient, in_gradient);
    if (!kernel_first)
        emit_kernel_gradient(l, input, out_gradient, kernel);
    add_gradient(l, in, in_gradient);
}

void emit_bias_gradient(Lowering *l, Tensor out_gradient, const Parameter *bias)
{
    if (bias && bias->trainable)
        EMIT(l, ACTIVATE_GRADIENT, activate_gradient, .out_gradient = out_gradient,
             .bias_gradient = weight_gradient_of(l, bias), .accumulate = gradient_accumulates(l, bias));
}

Tensor emit_sum_gradient(Lowering *l, const Value *out, Activation activation, const Parameter *bias)
{
    if (activation.kind == ACTIVATION_LINEAR) {
        emit_bias_gradient(l, gradient_of(l, out), bias);
        return gradient_of(l, out);
    }
    Tensor sum_gradient = gradient_room(l, out);
    EMIT(l, ACTIVATE_GRADIENT, activate_gradient, .saved = tensor_of(l, out),
         .out_gradient = gradient_of(l, out), .in_gradient = sum_gradient,
         .bias_gradient = weight_gradient_of(l, bias), .activation = activation,
         .accumulate = gradient_accumulates(l, bias));
    return sum_gradient;
}

void emit_table_gradient(Lowering *l, const Parameter *table, Tensor indices, Tensor rows_gradient)
{
    if (!table->trainable)
        return;
    if (!gradient_accumulates(l, table))
        emit_zeros(l, weight_gradient_of(l, table));
    EMIT(l, SCATTER, lookup, .table = weight_gradient_of(l, table), .rows = rows_gradient,
         .indices = indices);
}
