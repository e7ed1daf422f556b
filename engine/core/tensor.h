/* The operand of an op: a matrix view of backend memory. */
#pragma once

#include "engine/core/shape.h"

/*
 * Element (r, c) is at data[r * stride + c]. Columns are the last axis, and rows all axes before it with the
 * batch outermost: images are [examples * height * width, channels], sequences [examples * steps, features].
 * A zeroed Tensor is absent. Views are aligned to their element and no further.
 */
typedef struct {
    void *data; /* a backend address; NULL while the tensor still waits for the memory plan */
    int64_t rows, columns, stride;
    ElementType type;
    int32_t buffer; /* for the planner: the temporary that this is a view of, from 1; 0 for fixed memory */
    int64_t offset; /* for the planner: bytes into that temporary */
} Tensor;

static inline bool tensor_present(Tensor tensor)
{
    return tensor.rows > 0;
}

static inline bool tensor_contiguous(Tensor tensor)
{
    return tensor.stride == tensor.columns || tensor.rows == 1;
}

static inline int64_t tensor_count(Tensor tensor)
{
    return size_product(tensor.rows, tensor.columns);
}

/* A contiguous matrix at a known address. */
Tensor tensor_at(void *data, ElementType type, int64_t rows, int64_t columns);

/* Views. Of an absent tensor they are absent. */
Tensor tensor_rows(Tensor tensor, int64_t first, int64_t count);
Tensor tensor_columns(Tensor tensor, int64_t first, int64_t count);
Tensor tensor_reshaped(Tensor tensor, int64_t rows, int64_t columns); /* of a contiguous tensor */
Tensor tensor_in_rows(Tensor tensor, int64_t rows); /* likewise, with the columns that this leaves */
Tensor tensor_step(Tensor sequences, int64_t step, int64_t steps); /* [examples, features] at one step */
Tensor tensor_repeated(Tensor row, int64_t rows); /* with a stride of 0: for a Copy or a Combine to read */

/* The bytes from its first element to past its last, and whether two placed tensors may share any. */
int64_t tensor_span(Tensor tensor);
bool tensors_overlap(Tensor a, Tensor b);
