/* Maximum and average pooling, a vector of channels at a time. */
#include "backends/cpu/kernels/kernels.h"

enum { MOST_VECTORS = 32 / LANES, MOST_CHANNELS = MOST_VECTORS * LANES };

typedef enum { MEAN, MAXIMUM, MAXIMUM_AND_TAP } Goal;

/* The taps of one output that fall inside the image: `first` to before `end`, tap 0 being at `origin`. */
typedef struct {
    int64_t origin, first, end;
} Taps;

INLINE Taps taps_inside(const Axis *axis, int64_t output, int64_t extent)
{
    int64_t origin = output * axis->stride - axis->pad, first = max64(0, -origin);
    return (Taps){origin, first, max64(first, min64(axis->size, extent - origin))};
}

INLINE int64_t tap_count(Taps down, Taps across)
{
    return (down.end - down.first) * (across.end - across.first);
}

INLINE void store_chosen(const Tensor *chosen, int64_t pixel, int64_t channel, Integers taps, int64_t count)
{
    if (chosen->type == TYPE_U8)
        store_bytes((uint8_t *)chosen->data + pixel * chosen->stride + channel, taps & 255, count);
    else
        store_part(integers_at(*chosen, pixel, channel), (Vector)taps, count);
}

INLINE Integers load_chosen(const Tensor *chosen, int64_t pixel, int64_t channel, int64_t count)
{
    if (chosen->type == TYPE_U8)
        return load_bytes((const uint8_t *)chosen->data + pixel * chosen->stride + channel, count);
    return (Integers)load_part(floats_at(*chosen, pixel, channel), count);
}

/* The window of the output `pixel`; `corner` is the input pixel under tap (0, 0). */
typedef struct {
    int64_t pixel, corner;
    Taps down, across;
} Spot;

/* Pools `vectors` vectors of `count` channels each from `channel` on, so that they share the loops over taps.
 */
INLINE void pool_channels(Goal goal, int64_t vectors, const Pool *pool, Spot spot, int64_t channel,
                          int64_t count)
{
    const Axis *width = &pool->window.width;
    int64_t taps = tap_count(spot.down, spot.across);
    Vector results[MOST_VECTORS];
    Integers chosen[MOST_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        results[v] = splat(goal == MEAN || taps == 0 ? 0 : -INFINITY);
        chosen[v] =
            (Integers){0} + (taps == 0 ? -1 : (int32_t)(spot.down.first * width->size + spot.across.first));
    }
    for (int64_t y = spot.down.first; y < spot.down.end; y++) {
        for (int64_t x = spot.across.first; x < spot.across.end; x++) {
            const float *in = floats_at(pool->in, spot.corner + y * width->in + x, channel);
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                Vector value = load_part(in + v * LANES, count);
                Integers wins =
                    ~(value <= results[v]) & (results[v] <= splat(INFINITY)); /* a NaN wins, and stays */
                results[v] = goal == MEAN ? results[v] + value : choose(wins, value, results[v]);
                chosen[v] = (wins & (int32_t)(y * width->size + x)) | (~wins & chosen[v]);
            }
        }
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++, channel += LANES) {
        store_part(floats_at(pool->out, spot.pixel, channel),
                   goal == MEAN ? results[v] / (float)max64(taps, 1) : results[v], count);
        if (goal == MAXIMUM_AND_TAP)
            store_chosen(&pool->chosen, spot.pixel, channel, chosen[v], count);
    }
}

INLINE void pool_line(Goal goal, const Pool *pool, int64_t line)
{
    const Axis *height = &pool->window.height, *width = &pool->window.width;
    int64_t image = line / height->out, channels = pool->out.columns, channel;
    Taps down = taps_inside(height, line % height->out, length_of(pool->lengths, image, height->in));
    for (int64_t x = 0; x < width->out; x++) {
        Spot spot = {line * width->out + x, .down = down, .across = taps_inside(width, x, width->in)};
        spot.corner = (image * height->in + down.origin) * width->in + spot.across.origin;
        for (channel = 0; channel + MOST_CHANNELS <= channels; channel += MOST_CHANNELS)
            pool_channels(goal, MOST_VECTORS, pool, spot, channel, LANES);
        for (; channel < channels; channel += LANES)
            pool_channels(goal, 1, pool, spot, channel, channels - channel);
    }
}

/* A row here is one line of an output image. */
static void pool_block(const void *job, Block block)
{
    const Pool pool = *(const Pool *)job;
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        if (pool.average)
            pool_line(MEAN, &pool, line);
        else if (tensor_present(pool.chosen))
            pool_line(MAXIMUM_AND_TAP, &pool, line);
        else
            pool_line(MAXIMUM, &pool, line);
    }
}

void run_pool(const Cpu *cpu, const Op *op)
{
    const Window *window = &op->pool.window;
    run_blocks(cpu,
               split_rows(window->images * window->height.out, window->width.out * op->pool.out.columns,
                          window->height.size * window->width.size),
               pool_block, &op->pool);
}

/* Adds the gradient of the output `pixel` to row `y` of its window, which starts at input pixel `start`. */
INLINE void spread_channels(const Pool *pool, int64_t pixel, int64_t start, int64_t y, Taps down, Taps across,
                            int64_t channel, int64_t count)
{
    Vector gradient = load_part(floats_at(pool->out, pixel, channel), count);
    Integers chosen = {0};
    if (pool->average)
        gradient /= (float)tap_count(down, across);
    else
        chosen = load_chosen(&pool->chosen, pixel, channel, count);
    for (int64_t x = across.first; x < across.end; x++) {
        float *in = floats_at(pool->in, start + x, channel);
        Integers owed = chosen == (pool->average ? 0 : (int32_t)(y * pool->window.width.size + x));
        store_part(in, load_part(in, count) + choose(owed, gradient, splat(0)), count);
    }
}

INLINE void spread_line(const Pool *pool, int64_t out_line, int64_t in_line, int64_t y, Taps down)
{
    const Axis *width = &pool->window.width;
    int64_t channels = pool->out.columns, whole = channels - channels % LANES;
    for (int64_t x = 0; x < width->out; x++) {
        Taps across = taps_inside(width, x, width->in);
        int64_t pixel = out_line * width->out + x, start = in_line * width->in + across.origin;
        for (int64_t channel = 0; channel < whole; channel += LANES)
            spread_channels(pool, pixel, start, y, down, across, channel, LANES);
        if (whole < channels)
            spread_channels(pool, pixel, start, y, down, across, whole, channels - whole);
    }
}

/* A row here is one line of an input image, which collects from every window over it. */
static void pool_gradient_block(const void *job, Block block)
{
    const Pool pool = *(const Pool *)job;
    const Axis *height = &pool.window.height;
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        int64_t image = line / height->in, y = line % height->in;
        int64_t length = length_of(pool.lengths, image, height->in);
        row_clear(floats_at(pool.in, line * pool.window.width.in, 0), block.columns);
        int64_t first = divide_up(max64(0, y + height->pad - height->size + 1), height->stride);
        int64_t end = y < length ? min64(height->out, (y + height->pad) / height->stride + 1) : 0;
        for (int64_t output = first; output < end; output++) {
            Taps down = taps_inside(height, output, length);
            spread_line(&pool, image * height->out + output, line, y - down.origin, down);
        }
    }
}

void run_pool_gradient(const Cpu *cpu, const Op *op)
{
    const Window *window = &op->pool.window;
    run_blocks(
        cpu,
        split_rows(window->images * window->height.in, window->width.in * op->pool.in.columns, COST_PLAIN),
        pool_gradient_block, &op->pool);
}
