/* How kernels read and write tensors of either float type, one element or four at a time. */
#pragma once

#include <cuda_runtime.h>
#include <initializer_list>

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

/* Four neighbours in a row. Past the row's end, and in an absent tensor, they load as 0 and are not stored. */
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

/* Whether all of a tensor's quads are full and aligned. One that has no address yet counts as aligned. */
static inline __host__ __device__ bool is_whole(const Tensor &tensor)
{
    const int bytes = tensor.type == TYPE_BF16 ? 2 : tensor.type == TYPE_U8 || tensor.type == TYPE_I8 ? 1 : 4;
    return (tensor.columns | (tensor.rows > 1 ? tensor.stride : 0)) % QUAD == 0 &&
           (uintptr_t)tensor.data % (QUAD * bytes) == 0;
}

using Tensors = std::initializer_list<Tensor>;

static inline bool are_whole(Tensors tensors)
{
    bool whole = true;
    for (const Tensor &tensor : tensors)
        whole = whole && is_whole(tensor);
    return whole;
}

/* Where a quad starts. A whole one moves as one access, which a kernel needs to reach the card's bandwidth. */
struct Column {
    int64_t first;
    bool whole;

    DEVICE Column(int64_t column, bool in_whole_tensors = false) : first(column), whole(in_whole_tensors)
    {
    }

    DEVICE operator int64_t() const
    {
        return first;
    }
};

template <class Element> DEVICE Four<Element> &whole_at(const Tensor &tensor, int64_t row, int64_t column)
{
    HOLDS(is_whole(tensor) && column % QUAD == 0 && column < tensor.columns);
    return reinterpret_cast<Four<Element> &>(at<Element>(tensor, row, column));
}

template <class Element>
DEVICE Four<Element> load_four(const Tensor &tensor, int64_t row, Column column, bool wanted = true)
{
    Four<Element> four = {};
    if (column.whole && wanted)
        four = whole_at<Element>(tensor, row, column);
    FOR_QUAD (i)
        if (!column.whole && wanted && column + i < tensor.columns)
            four[i] = at<Element>(tensor, row, column + i);
    return four;
}

template <class Element>
DEVICE void store_four(const Tensor &tensor, int64_t row, Column column, Four<Element> four)
{
    if (column.whole)
        whole_at<Element>(tensor, row, column) = four;
    FOR_QUAD (i)
        if (!column.whole && column + i < tensor.columns)
            at<Element>(tensor, row, column + i) = four[i];
}

DEVICE Quad load_quad(const Tensor &tensor, int64_t row, Column column, bool wanted = true)
{
    wanted &= present(tensor);
    Four<uint32_t> f32 = load_four<uint32_t>(tensor, row, column, wanted & (tensor.type == TYPE_F32));
    Four<uint16_t> bf16 = load_four<uint16_t>(tensor, row, column, wanted & (tensor.type == TYPE_BF16));
    return quad_of([&](int i) { return either(f32[i], bf16[i]); });
}

DEVICE void store_quad(const Tensor &tensor, int64_t row, Column column, Quad quad)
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

DEVICE void add_quad(const Tensor &tensor, int64_t row, Column column, Quad quad, bool accumulate = true)
{
    store_quad(tensor, row, column, accumulate ? quad + load_quad(tensor, row, column) : quad);
}

/* Calls body(activation) so that the commonest kinds get code of their own, without a switch for each element. */
template <class Body> DEVICE Quad with_activation(Activation activation, Body body)
{
    return activation.kind == ACTIVATION_RELU     ? body(Activation{ACTIVATION_RELU})
           : activation.kind == ACTIVATION_LINEAR ? body(Activation{ACTIVATION_LINEAR})
                                                  : body(activation);
}

DEVICE Quad activated(Activation activation, Quad sums)
{
    return with_activation(activation, [&](Activation known) {
        return quad_of([&](int i) { return activate(known, sums[i]); });
    });
}

DEVICE Quad slopes_at(Activation activation, Quad saved)
{
    return with_activation(activation, [&](Activation known) {
        return quad_of([&](int i) { return activation_slope(known, saved[i]); });
    });
}

/* Stores a quad of a Tail, whose own `sums` go unread. */
DEVICE void finish_quad(const Tail &tail, int64_t row, Column column, Quad sums)
{
    sums = sums + load_quad(tail.bias, 0, column) + load_quad(tail.out, row, column, tail.accumulate);
    store_quad(tail.out, row, column, activated(tail.activation, sums));
}
