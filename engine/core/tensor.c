/* Views of tensors. */
#include "engine/core/tensor.h"

Tensor tensor_at(void *data, ElementType type, int64_t rows, int64_t columns)
{
    return (Tensor){.data = data, .rows = rows, .columns = columns, .stride = columns, .type = type};
}

static Tensor advanced(Tensor tensor, int64_t elements)
{
    int64_t bytes = elements * element_bytes(tensor.type);
    tensor.offset += bytes;
    if (tensor.data)
        tensor.data = (char *)tensor.data + bytes;
    return tensor;
}

Tensor tensor_rows(Tensor tensor, int64_t first, int64_t count)
{
    if (!tensor_present(tensor))
        return tensor;
    assert(first >= 0 && count > 0 && first + count <= tensor.rows);
    tensor.rows = count;
    return advanced(tensor, size_product(first, tensor.stride));
}

Tensor tensor_columns(Tensor tensor, int64_t first, int64_t count)
{
    if (!tensor_present(tensor))
        return tensor;
    assert(first >= 0 && count > 0 && first + count <= tensor.columns);
    tensor.columns = count;
    return advanced(tensor, first);
}

Tensor tensor_reshaped(Tensor tensor, int64_t rows, int64_t columns)
{
    if (!tensor_present(tensor))
        return tensor;
    assert(tensor_contiguous(tensor) && size_product(rows, columns) == tensor_count(tensor));
    tensor.rows = rows;
    tensor.columns = tensor.stride = columns;
    return tensor;
}

Tensor tensor_in_rows(Tensor tensor, int64_t rows)
{
    return tensor_reshaped(tensor, rows, tensor_count(tensor) / rows);
}

Tensor tensor_step(Tensor sequences, int64_t step, int64_t steps)
{
    if (!tensor_present(sequences))
        return sequences;
    assert(step >= 0 && step < steps && sequences.rows % steps == 0);
    Tensor view = tensor_rows(sequences, step, 1);
    view.rows = sequences.rows / steps;
    view.stride = size_product(sequences.stride, steps);
    return view;
}

Tensor tensor_repeated(Tensor row, int64_t rows)
{
    assert(row.rows == 1);
    row.rows = rows;
    row.stride = 0;
    return row;
}

int64_t tensor_span(Tensor tensor)
{
    if (!tensor_present(tensor))
        return 0;
    return (size_product(tensor.rows - 1, tensor.stride) + tensor.columns) * element_bytes(tensor.type);
}

bool tensors_overlap(Tensor a, Tensor b)
{
    uintptr_t a_start = (uintptr_t)a.data, b_start = (uintptr_t)b.data;
    return tensor_present(a) && tensor_present(b) && a_start < b_start + (uintptr_t)tensor_span(b) &&
           b_start < a_start + (uintptr_t)tensor_span(a);
}
