/* How kernels read and write tensors of either float type, one element or four at a time. */
#pragma once

#include <cuda_runtime.h>

extern "C" {
#include "backends/cuda/kernels/kernels.h"
#include "engine/core/random.h"
}

#define DEVICE __device__ __forceinline__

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
    uint32_t bits = float_bits(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

DEVICE float load(const Tensor &tensor, int64_t row, int64_t column)
{
    if (tensor.type == TYPE_F32)
        return at<float>(tensor, row, column);
    return float_from_bits((uint32_t)at<uint16_t>(tensor, row, column) << 16);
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

/*
 * Four neighbours in a row. They move as one access where the address allows, which memory-bound kernels need
 * to reach the card's bandwidth. Past the row's end, and in an absent tensor, they load as 0 and are not
 * stored.
 */
enum { QUAD = 4 };

template <class Element> struct alignas(QUAD * sizeof(Element)) Four {
    Element values[QUAD];

    DEVICE Element &operator[](int i)
    {
        return values[i];
    }
};

using Quad = Four<float>;

#define FOR_QUAD(i) _Pragma("unroll") for (int i = 0; (i) < QUAD; (i)++)

template <class Value> DEVICE Quad quad_of(Value value)
{
    Quad quad;
    FOR_QUAD (i)
        quad[i] = value(i);
    return quad;
}

DEVICE Quad operator+(Quad a, Quad b)
{
    return quad_of([&](int i) { return a[i] + b[i]; });
}

DEVICE Quad operator-(Quad a, Quad b)
{
    return quad_of([&](int i) { return a[i] - b[i]; });
}

DEVICE Quad operator*(Quad a, Quad b)
{
    return quad_of([&](int i) { return a[i] * b[i]; });
}

DEVICE Quad operator*(Quad a, float b)
{
    return quad_of([&](int i) { return a[i] * b; });
}

template <class Element> DEVICE bool is_whole(const Tensor &tensor, int64_t column, const Element *first)
{
    return column + QUAD <= tensor.columns && (uintptr_t)first % sizeof(Four<Element>) == 0;
}

template <class Element> DEVICE Four<Element> load_four(const Tensor &tensor, int64_t row, int64_t column)
{
    const Element *first = &at<Element>(tensor, row, column);
    if (is_whole(tensor, column, first))
        return *reinterpret_cast<const Four<Element> *>(first);
    Four<Element> four;
    FOR_QUAD (i)
        four[i] = column + i < tensor.columns ? first[i] : 0;
    return four;
}

template <class Element>
DEVICE void store_four(const Tensor &tensor, int64_t row, int64_t column, Four<Element> four)
{
    Element *first = &at<Element>(tensor, row, column);
    if (is_whole(tensor, column, first)) {
        *reinterpret_cast<Four<Element> *>(first) = four;
        return;
    }
    FOR_QUAD (i)
        if (column + i < tensor.columns)
            first[i] = four[i];
}

DEVICE Quad load_quad(const Tensor &tensor, int64_t row, int64_t column)
{
    if (!present(tensor))
        return {};
    if (tensor.type == TYPE_F32)
        return load_four<float>(tensor, row, column);
    Four<uint16_t> halves = load_four<uint16_t>(tensor, row, column);
    return quad_of([&](int i) { return float_from_bits((uint32_t)halves[i] << 16); });
}

DEVICE void store_quad(const Tensor &tensor, int64_t row, int64_t column, Quad quad)
{
    if (!present(tensor))
        return;
    if (tensor.type == TYPE_F32)
        return store_four(tensor, row, column, quad);
    Four<uint16_t> halves;
    FOR_QUAD (i)
        halves[i] = (uint16_t)bf16_bits(quad[i]);
    store_four(tensor, row, column, halves);
}

DEVICE void add_quad(const Tensor &tensor, int64_t row, int64_t column, Quad quad, bool accumulate = true)
{
    store_quad(tensor, row, column, accumulate ? quad + load_quad(tensor, row, column) : quad);
}
