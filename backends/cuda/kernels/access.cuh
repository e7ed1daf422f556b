/* How kernels read and write tensors of either float type, an element at a time. */
#pragma once

#include <cuda_runtime.h>

extern "C" {
#include "backends/cuda/kernels/kernels.h"
#include "engine/core/random.h"
}

#define DEVICE __device__ __forceinline__

#ifndef HOLDS
#define HOLDS(condition) /* the tests' stand-in for a card checks it */
#endif

template <class Number> DEVICE Number lesser(Number a, Number b)
{
    return a < b ? a : b;
}

template <class Number> DEVICE Number greater(Number a, Number b)
{
    return a > b ? a : b;
}

DEVICE bool present(const Tensor &tensor)
{
    return tensor.rows > 0;
}

template <class Element> DEVICE Element &at(const Tensor &tensor, int64_t row, int64_t column)
{
    return static_cast<Element *>(tensor.data)[row * tensor.stride + column];
}

/* Rounds to the nearest, halves to even. */
DEVICE uint32_t bf16_bits(float value)
{
#if __CUDA_ARCH__ >= 800
    uint16_t rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    return rounded;
#else
    uint32_t bits = float_bits(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

/*
 * What a load gives for either type; the other half is 0. Converting in a branch would make the thread wait
 * there for each load in turn, where straight code has all its loads under way at once.
 */
DEVICE float either(uint32_t f32, uint32_t bf16)
{
    return float_from_bits(f32 | bf16 << 16);
}

DEVICE float load(const Tensor &tensor, int64_t row, int64_t column, bool wanted = true)
{
    return either(wanted & (tensor.type == TYPE_F32) ? at<uint32_t>(tensor, row, column) : 0,
                  wanted & (tensor.type == TYPE_BF16) ? at<uint16_t>(tensor, row, column) : 0);
}

DEVICE float load_or(const Tensor &tensor, int64_t row, int64_t column, float if_absent)
{
    return present(tensor) ? load(tensor, row, column) : if_absent;
}

DEVICE void store(const Tensor &tensor, int64_t row, int64_t column, float value)
{
    if (tensor.type == TYPE_F32)
        at<float>(tensor, row, column) = value;
    else
        at<uint16_t>(tensor, row, column) = (uint16_t)bf16_bits(value);
}

/* An example's length, which is `steps` if there are no lengths. */
DEVICE int64_t length_of(const Tensor &lengths, int64_t example, int64_t steps)
{
    return present(lengths) ? lesser<int64_t>(greater(at<int32_t>(lengths, example, 0), 0), steps) : steps;
}

DEVICE bool is_real(const Mask &mask, int64_t row)
{
    const int64_t place = mask.step_rows > 1 ? row / mask.step_rows : row;
    return !present(mask.lengths) || place % mask.steps < at<int32_t>(mask.lengths, place / mask.steps, 0);
}

/* A view is aligned to its element, and this one's element is a byte. */
DEVICE StepState state_in(const Tensor &tensor)
{
    union {
        StepState state;
        uint8_t bytes[sizeof(StepState)];
    } both;
    if ((uintptr_t)tensor.data % alignof(StepState) == 0)
        return *static_cast<const StepState *>(tensor.data);
    for (int i = 0; i < (int)sizeof both; i++)
        both.bytes[i] = at<uint8_t>(tensor, 0, i);
    return both.state;
}

DEVICE uint64_t row_key(const Draw &draw, int64_t row)
{
    int64_t place = present(draw.places) ? greater(at<int32_t>(draw.places, row, 0), 0) : row;
    return random_row_key(state_in(draw.state), draw.stream, place / draw.steps,
                          draw.first_step + place % draw.steps);
}

/* One head's equal share of the columns. */
DEVICE Tensor head_columns(Tensor tensor, int head, int64_t heads)
{
    tensor.columns = (int)tensor.columns / (int)heads;
    tensor.data =
        static_cast<char *>(tensor.data) + head * tensor.columns * (tensor.type == TYPE_F32 ? 4 : 2);
    return tensor;
}
