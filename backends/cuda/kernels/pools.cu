/* Pooling and its gradient. */
#include <assert.h>

#include "backends/cuda/kernels/windows.cuh"

struct Span {
    int first, end;

    DEVICE int count() const
    {
        return greater(end - first, 0);
    }
};

/* An Axis in 32 bits, since this arithmetic takes longer than the memory does. */
struct Side {
    int in, out, size, stride, pad;
    Divisor by_stride;

    /* A lone window never moves, so its stride, which may then be of any size, is left out. */
    Side(Axis axis)
        : in((int)axis.in), out((int)axis.out), size((int)axis.size),
          stride(axis.out > 1 ? (int)axis.stride : 1), pad((int)axis.pad), by_stride(stride)
    {
        assert(axis.in + axis.pad + stride <= INT32_MAX);
    }

    DEVICE int start_of(int64_t output) const
    {
        return (int)output * stride - pad;
    }

    /* The taps of one output that fall inside an image of `length` pixels. */
    DEVICE Span taps_inside(int64_t output, int length) const
    {
        return {greater(-start_of(output), 0), lesser(size, length - start_of(output))};
    }

    /* The outputs whose windows cover one input. */
    DEVICE Span outputs_over(int64_t input) const
    {
        const int padded = (int)input + pad;
        return {(int)by_stride.into((uint32_t)greater(padded - size + stride, 0)),
                lesser((int)by_stride.into((uint32_t)padded) + 1, out)};
    }
};

DEVICE void store_winners(const Tensor &chosen, int64_t row, Column column, Four<int32_t> taps)
{
    if (chosen.type == TYPE_I32)
        return store_four(chosen, row, column, taps);
    Four<uint8_t> bytes;
    FOR_QUAD (i)
        bytes[i] = (uint8_t)taps[i];
    store_four(chosen, row, column, bytes);
}

DEVICE Four<int32_t> load_winners(const Tensor &chosen, int64_t row, Column column)
{
    if (chosen.type == TYPE_I32)
        return load_four<int32_t>(chosen, row, column);
    Four<uint8_t> bytes = load_four<uint8_t>(chosen, row, column);
    return {{bytes[0], bytes[1], bytes[2], bytes[3]}};
}

void queue_pool(Queue *queue, const Op *op)
{
    Pool pool = op->pool;
    Images outputs = outputs_of(pool.window);
    Side down = pool.window.height, across = pool.window.width;
    each_quad(queue, Moved({pool.out, pool.in}, {pool.chosen}), [=] __device__(int64_t r, Column c) {
        Pixel pixel = outputs.pixel_at(r);
        Span ys = down.taps_inside(pixel.y, (int)length_of(pool.lengths, pixel.image, down.in));
        Span xs = across.taps_inside(pixel.x, across.in);
        const int64_t corner =
            (pixel.image * down.in + down.start_of(pixel.y)) * across.in + across.start_of(pixel.x);
        Quad result = {};
        Four<int32_t> winners = {{-1, -1, -1, -1}};
        for (int y = ys.first; y < ys.end; y++)
            for (int x = xs.first; x < xs.end; x++) {
                Quad values = load_quad(pool.in, corner + (int64_t)y * across.in + x, c);
                FOR_QUAD (i)
                    if (pool.average)
                        result[i] += values[i];
                    else if (winners[i] < 0 || (!(values[i] <= result[i]) && result[i] == result[i])) {
                        result[i] = values[i];
                        winners[i] = y * across.size + x;
                    }
            }
        if (pool.average)
            result = result * (1 / fmaxf((float)ys.count() * (float)xs.count(), 1));
        store_quad(pool.out, r, c, result);
        if (present(pool.chosen))
            store_winners(pool.chosen, r, c, winners);
    });
}

/* Each input gathers from the windows over it, which needs no atomics where they overlap. */
template <bool AVERAGE> static void gather_shares(Queue *queue, Pool pool)
{
    Images inputs = inputs_of(pool.window);
    Side down = pool.window.height, across = pool.window.width;
    each_quad(queue, Moved({pool.in, pool.out}, {pool.chosen}), [=] __device__(int64_t r, Column c) {
        Pixel pixel = inputs.pixel_at(r);
        const int height = (int)length_of(pool.lengths, pixel.image, down.in);
        Span ys = down.outputs_over(pixel.y), xs = across.outputs_over(pixel.x);
        Quad sum = {};
#pragma unroll 1
        for (int y = ys.first; y < ys.end && pixel.y < height; y++)
#pragma unroll 1
            for (int x = xs.first; x < xs.end; x++) {
                const int64_t row = (pixel.image * down.out + y) * across.out + x;
                Quad gradient = load_quad(pool.out, row, c);
                if (AVERAGE) {
                    const float taps = (float)down.taps_inside(y, height).count() *
                                       (float)across.taps_inside(x, across.in).count();
                    sum = sum + gradient * (1 / taps);
                    continue;
                }
                const int tap =
                    ((int)pixel.y - down.start_of(y)) * across.size + (int)pixel.x - across.start_of(x);
                Four<int32_t> winners = load_winners(pool.chosen, row, c);
                sum = sum + quad_of([&](int i) { return winners[i] == tap ? gradient[i] : 0; });
            }
        store_quad(pool.in, r, c, sum);
    });
}

void queue_pool_gradient(Queue *queue, const Op *op)
{
    (op->pool.average ? gather_shares<true> : gather_shares<false>)(queue, op->pool);
}
