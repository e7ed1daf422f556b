/*
 * The arithmetic behind the fake libraries. They check their operands' bounds whole, so these loops need not.
 */
#include "engine/base/memory.h"
#include "engine/core/formulas.h"
#include "tests/gpu/shim/shim.h"

static int64_t span_of(Matrix matrix)
{
    return ((matrix.rows - 1) * matrix.stride + matrix.columns) * (matrix.bf16 ? 2 : 4);
}

bool matrix_is_on_device(Matrix matrix)
{
    return (uintptr_t)matrix.data % (matrix.bf16 ? 2 : 4) == 0 && is_on_device(matrix.data, span_of(matrix));
}

/* Views of one stride may interleave without sharing an element. */
bool matrices_overlap(Matrix a, Matrix b)
{
    if (a.data > b.data)
        return matrices_overlap(b, a);
    int64_t bytes = (char *)b.data - (char *)a.data, column = bytes / (a.bf16 ? 2 : 4) % a.stride;
    bool beside =
        a.bf16 == b.bf16 && a.stride == b.stride && column >= a.columns && column + b.columns <= a.stride;
    return bytes < span_of(a) && !beside;
}

UNCHECKED static float element_of(const Matrix *matrix, int64_t at)
{
    return matrix->bf16 ? float_from_bits((uint32_t)((uint16_t *)matrix->data)[at] << 16)
                        : ((float *)matrix->data)[at];
}

UNCHECKED static uint32_t rounded_bits(float value, int dropped)
{
    uint32_t bits = float_bits(value), unit = 1u << dropped;
    return isnan(value) ? 0x7fc00000 : (bits + unit / 2 - 1 + (bits >> dropped & 1)) & ~(unit - 1);
}

UNCHECKED float *matrix_read(Matrix matrix, bool transposed, bool tf32)
{
    float *values = allocate(sizeof(float) * (size_t)(matrix.rows * matrix.columns));
    for (int64_t r = 0; r < matrix.rows; r++)
        for (int64_t c = 0; c < matrix.columns; c++) {
            float value = element_of(&matrix, r * matrix.stride + c);
            values[transposed ? c * matrix.rows + r : r * matrix.columns + c] =
                tf32 ? float_from_bits(rounded_bits(value, 13)) : value;
        }
    return values;
}

/* With a beta of 0 the matrix is not read. */
UNCHECKED void matrix_write(Matrix matrix, const float *values, float alpha, float beta)
{
    for (int64_t r = 0; r < matrix.rows; r++)
        for (int64_t at = r * matrix.stride; at < r * matrix.stride + matrix.columns; at++) {
            float value = alpha * *values++ + (beta != 0 ? beta * element_of(&matrix, at) : 0);
            if (matrix.bf16)
                ((uint16_t *)matrix.data)[at] = (uint16_t)(rounded_bits(value, 16) >> 16);
            else
                ((float *)matrix.data)[at] = value;
        }
}

UNCHECKED void add_scaled(float *sums, float factor, const float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] += factor * values[i];
}

UNCHECKED float dot_product(const float *a, const float *b, int64_t count)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}
