/* How kernels read and write four elements at a time, which they must to reach the card's bandwidth. */
#pragma once

#include <initializer_list>

#include "backends/cuda/kernels/access.cuh"

/* Four neighbours in a row. Past the row's end, and in an absent tensor, they load as 0 and are not stored.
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

DEVICE float total_of(Quad quad)
{
    return (quad[0] + quad[1]) + (quad[2] + quad[3]);
}

/*
 * What a kernel is compiled to know of its tensors; finding it out at each access takes four times the
 * instructions. The quads of a whole tensor are full and aligned, and 32 bits index them.
 */
enum Form { ANY, WHOLE, WHOLE_F32, WHOLE_BF16 };

static inline __host__ __device__ bool is_whole(const Tensor &tensor)
{
    const int bytes = tensor.type == TYPE_BF16 ? 2 : tensor.type == TYPE_U8 || tensor.type == TYPE_I8 ? 1 : 4;
    const int64_t stride = tensor.rows > 1 ? tensor.stride : 0;
    return (tensor.columns | stride) % QUAD == 0 && (uintptr_t)tensor.data % (QUAD * bytes) == 0 &&
           tensor.rows * stride + tensor.columns <= UINT32_MAX;
}

using Tensors = std::initializer_list<Tensor>;

/* What a kernel moves by quads. It covers the first of `floats`. `fixed` are those whose type its code
 * states. */
struct Moved {
    int64_t rows, columns;
    Form form;

    Moved(Tensors floats, Tensors fixed = {}) : rows(floats.begin()->rows), columns(floats.begin()->columns)
    {
        bool whole = true, all_f32 = true, all_bf16 = true;
        for (const Tensor &tensor : floats) {
            whole &= is_whole(tensor);
            all_f32 &= !tensor_present(tensor) || tensor.type == TYPE_F32;
            all_bf16 &= !tensor_present(tensor) || tensor.type == TYPE_BF16;
        }
        for (const Tensor &tensor : fixed)
            whole &= is_whole(tensor);
        form = !whole ? ANY : all_f32 ? WHOLE_F32 : all_bf16 ? WHOLE_BF16 : WHOLE;
    }
};

/* Picks among the instances of a kernel whose first template parameter is a Form. */
#define IN_FORM(form, kernel, ...)                            \
    ((form) == ANY         ? kernel<ANY, ##__VA_ARGS__>       \
     : (form) == WHOLE     ? kernel<WHOLE, ##__VA_ARGS__>     \
     : (form) == WHOLE_F32 ? kernel<WHOLE_F32, ##__VA_ARGS__> \
                           : kernel<WHOLE_BF16, ##__VA_ARGS__>)

/* Where a quad starts. */
struct Column {
    int64_t first;
    Form form;

    DEVICE Column(int64_t column, Form known = ANY) : first(column), form(known)
    {
    }

    DEVICE operator int64_t() const
    {
        return first;
    }
};

DEVICE bool is_f32(const Tensor &tensor, Form form)
{
    HOLDS(!present(tensor) || form <= WHOLE || tensor.type == (form == WHOLE_F32 ? TYPE_F32 : TYPE_BF16));
    return form <= WHOLE ? tensor.type == TYPE_F32 : form == WHOLE_F32;
}

/* `Whole` is four elements. The empty asm keeps the compiler from widening the index's arithmetic. */
template <class Whole> DEVICE Whole &whole_at(const Tensor &tensor, int64_t row, int64_t column)
{
    HOLDS(is_whole(tensor) && column % QUAD == 0 && column < tensor.columns);
    uint32_t index = (uint32_t)row * ((uint32_t)tensor.stride / QUAD) + (uint32_t)column / QUAD;
    asm("" : "+r"(index));
    return static_cast<Whole *>(tensor.data)[index];
}

template <class Element>
DEVICE Four<Element> load_four(const Tensor &tensor, int64_t row, Column column, bool wanted = true)
{
    Four<Element> four = {};
    if (column.form != ANY && wanted)
        four = whole_at<Four<Element>>(tensor, row, column);
    FOR_QUAD (i)
        if (column.form == ANY && wanted && column + i < tensor.columns)
            four[i] = at<Element>(tensor, row, column + i);
    return four;
}

template <class Element>
DEVICE void store_four(const Tensor &tensor, int64_t row, Column column, Four<Element> four)
{
    if (column.form != ANY)
        whole_at<Four<Element>>(tensor, row, column) = four;
    FOR_QUAD (i)
        if (column.form == ANY && column + i < tensor.columns)
            at<Element>(tensor, row, column + i) = four[i];
}

/* Of an optional F32 tensor. */
DEVICE Quad load_exact(const Tensor &tensor, int64_t row, Column column)
{
    HOLDS(!present(tensor) || tensor.type == TYPE_F32);
    return load_four<float>(tensor, row, column, present(tensor));
}

DEVICE void store_exact(const Tensor &tensor, int64_t row, Column column, Quad quad, bool accumulate = false)
{
    if (present(tensor))
        store_four(tensor, row, column, accumulate ? quad + load_exact(tensor, row, column) : quad);
}

/* Four bf16 stay one word until they are needed, since taking them apart waits for the load. */
DEVICE Quad load_quad(const Tensor &tensor, int64_t row, Column column, bool wanted = true)
{
    wanted &= present(tensor);
    if (column.form == ANY)
        return quad_of(
            [&](int i) { return load(tensor, row, column + i, wanted && column + i < tensor.columns); });
    Four<uint32_t> f32 = load_four<uint32_t>(tensor, row, column, wanted & is_f32(tensor, column.form));
    uint64_t bf16 = wanted & !is_f32(tensor, column.form) ? whole_at<uint64_t>(tensor, row, column) : 0;
    return quad_of([&](int i) { return either(f32[i], (uint32_t)(bf16 >> 16 * i)); });
}

DEVICE void store_quad(const Tensor &tensor, int64_t row, Column column, Quad quad)
{
    if (!present(tensor))
        return;
    if (is_f32(tensor, column.form))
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

/* Calls body(activation) so that the commonest kinds get code of their own, without a switch for each
 * element. */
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
