/* Pooling and its gradient. */
#include "backends/cuda/kernels/windows.cuh"

struct Span {
    int first, end;

    DEVICE int64_t count() const
    {
        return greater(end - first, 0);
    }
};

/* The taps of one output that fall inside an image of `size` pixels. */
DEVICE Span taps_inside(const Axis &axis, int64_t out, int64_t size)
{
    int64_t start = tap_place(axis, out, 0);
    return {(int)greater<int64_t>(-start, 0), (int)greater<int64_t>(lesser(axis.size, size - start), 0)};
}

/* The outputs whose windows cover one input. */
DEVICE Span outputs_over(const Axis &axis, Divisor stride, int64_t in)
{
    int64_t padded = in + axis.pad;
    return {(int)stride.into(greater<int64_t>(padded - axis.size + axis.stride, 0)),
            (int)lesser(stride.into(padded) + 1, axis.out)};
}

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
    each_quad(queue, {pool.out, pool.in, pool.chosen}, [=] __device__(int64_t r, Column c) {
        const Window &window = pool.window;
        Pixel pixel = outputs.pixel_at(r);
        Span ys = taps_inside(window.height, pixel.y, length_of(pool.lengths, pixel.image, window.height.in));
        Span xs = taps_inside(window.width, pixel.x, window.width.in);
        Quad result = {};
        Four<int32_t> winners = {{-1, -1, -1, -1}};
        const int64_t corner = tap_row(window, pixel, ys.first, xs.first) - xs.first;
        for (int y = ys.first; y < ys.end; y++)
            for (int x = xs.first; x < xs.end; x++) {
                Quad values = load_quad(pool.in, corner + (y - ys.first) * window.width.in + x, c);
                FOR_QUAD (i)
                    if (pool.average)
                        result[i] += values[i];
                    else if (winners[i] < 0 || (!(values[i] <= result[i]) && result[i] == result[i])) {
                        result[i] = values[i];
                        winners[i] = y * (int)window.width.size + x;
                    }
            }
        if (pool.average)
            result = result * (1 / (float)greater<int64_t>(ys.count() * xs.count(), 1));
        store_quad(pool.out, r, c, result);
        if (present(pool.chosen))
            store_winners(pool.chosen, r, c, winners);
    });
}

/* What one input gets of the gradient of one output over it. */
DEVICE Quad share_of(const Pool &pool, Pixel in, Pixel out, int64_t height, Column column)
{
    const Window &window = pool.window;
    int64_t row = (out.image * window.height.out + out.y) * window.width.out + out.x;
    Quad gradient = load_quad(pool.out, row, column);
    if (pool.average)
        return gradient * (1 / (float)(taps_inside(window.height, out.y, height).count() *
                                       taps_inside(window.width, out.x, window.width.in).count()));
    int tap = (int)((in.y - tap_place(window.height, out.y, 0)) * window.width.size + in.x -
                  tap_place(window.width, out.x, 0));
    Four<int32_t> winners = load_winners(pool.chosen, row, column);
    return quad_of([&](int i) { return winners[i] == tap ? gradient[i] : 0; });
}

/* Each input gathers from the windows over it, which needs no atomics where they overlap. */
void queue_pool_gradient(Queue *queue, const Op *op)
{
    Pool pool = op->pool;
    Images inputs = inputs_of(pool.window);
    Divisor down = pool.window.height.stride, across = pool.window.width.stride;
    each_quad(queue, {pool.in, pool.out, pool.chosen}, [=] __device__(int64_t r, Column c) {
        Pixel pixel = inputs.pixel_at(r);
        int64_t height = length_of(pool.lengths, pixel.image, pool.window.height.in);
        Span ys = outputs_over(pool.window.height, down, pixel.y), xs = outputs_over(pool.window.width, across, pixel.x);
        Quad sum = {};
        for (int y = ys.first; y < ys.end && pixel.y < height; y++)
            for (int x = xs.first; x < xs.end; x++)
                sum = sum + share_of(pool, pixel, {pixel.image, y, x}, height, c);
        store_quad(pool.in, r, c, sum);
    });
}
