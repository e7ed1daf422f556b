/*
 * A row of a few columns, such as a model's output, leaves most of a vector's lanes empty. Kernels for such
 * rows run their vectors along the other axis.
 */
#pragma once

#include "backends/cpu/kernels/kernels.h"

enum { NARROW_COLUMNS = 8, STRIP_ROWS = 64 };

/* Up to STRIP_ROWS rows of a narrow tensor, transposed. */
typedef float Columns[NARROW_COLUMNS][STRIP_ROWS];

INLINE bool is_narrow(Tensor tensor)
{
    return tensor.columns <= NARROW_COLUMNS;
}

INLINE void load_columns(Columns columns, Tensor tensor, int64_t first_row, int64_t rows)
{
    for (int64_t column = 0; column < tensor.columns; column++) {
        const float *from = floats_at(tensor, first_row, column);
        INDEPENDENT
        for (int64_t row = 0; row < rows; row++)
            columns[column][row] = from[row * tensor.stride];
    }
}

INLINE void store_columns(Columns columns, Tensor tensor, int64_t first_row, int64_t rows)
{
    for (int64_t column = 0; column < tensor.columns; column++) {
        float *to = floats_at(tensor, first_row, column);
        INDEPENDENT
        for (int64_t row = 0; row < rows; row++)
            to[row * tensor.stride] = columns[column][row];
    }
}

/* narrow_product.c */
bool narrow_product_suits(const Matmul *matmul);
void narrow_product_run(const Cpu *cpu, const Matmul *matmul);
