/*
 * Neighbouring pixels share most of their window. With its width and stride as constants, a tile of them
 * loads each input once, and multiplications set the pace instead of loads.
 */
#include "backends/cpu/kernels/depthwise_line.h"

enum { WIDEST = 5 };
enum { TILE_PIXELS = 7 }; /* the usual images are 7 times a power of two wide */

bool depthwise_line_suits(const Conv *conv)
{
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    const int64_t past_the_end = padded_extent(width) - width->pad - width->in;
    return (width->size == 3 || width->size == WIDEST) && width->stride <= 2 && width->dilation == 1 &&
           max64(width->pad, past_the_end) <= width->size / 2 && width->out >= TILE_PIXELS &&
           height->size <= MOST_DEPTHWISE_LINES && height->dilation == 1 && conv->groups >= LANES &&
           !conv->accumulate;
}

typedef struct {
    const float *in[MOST_DEPTHWISE_LINES]; /* the lines of the window that lie inside the image */
    int64_t lines;
    const float *kernel, *bias; /* from the first of those lines; the bias may be NULL */
    int64_t channels, in_width;
    float *out;
    Bounds bounds;
    uintptr_t ahead; /* the input below the window; 0 if only a few lines are held, which are in the cache */
} Line;

/* One vector of channels of the pixels from `x` on, whose windows start at input pixel `left`. */
INLINE void filter_tile(int size, int stride, const Line *line, int64_t x, int64_t left, int64_t channel)
{
    const int64_t channels = line->channels;
    const int span = (TILE_PIXELS - 1) * stride + size;
    Vector sums[TILE_PIXELS];
    UNROLLED
    for (int p = 0; p < TILE_PIXELS; p++)
        sums[p] = line->bias ? load(line->bias + channel) : splat(0);
    for (int64_t y = 0; y < line->lines; y++) {
        Vector weights[WIDEST];
        UNROLLED
        for (int tap = 0; tap < size; tap++)
            weights[tap] = load(line->kernel + (y * size + tap) * channels + channel);
        const float *in = line->in[y] + channel;
        int64_t at = left * channels;
#pragma GCC unroll 17 /* the longest span, which UNROLLED falls short of */
        for (int i = 0; i < span; i++, at += channels) {
            if ((i < size / 2 && left + i < 0) || (i >= span - size / 2 && left + i >= line->in_width))
                continue;
            const Vector value = load(in + at);
            UNROLLED
            for (int tap = 0; tap < size; tap++)
                if (i >= tap && (i - tap) % stride == 0 && (i - tap) / stride < TILE_PIXELS)
                    sums[(i - tap) / stride] += weights[tap] * value;
        }
    }
    UNROLLED
    for (int p = 0; p < TILE_PIXELS; p++)
        store(line->out + (x + p) * channels + channel, bounded(sums[p], line->bounds));
}

/* The processor cannot foresee the tiles' order, so each fetches its share of the next line's new input. */
INLINE uintptr_t fetch_for_next_line(int stride, uintptr_t ahead)
{
    const size_t share = sizeof(Vector) * TILE_PIXELS * stride * stride;
    UNROLLED
    for (size_t at = 0; at < share; at += LINE_FLOATS * sizeof(float))
        prefetch(ahead + at);
    return ahead + share;
}

/* The last tile and the last vector overlap the ones before, and write some values again. */
TEMPLATE void filter_line(int size, int stride, const Line *line, const Axis *width)
{
    uintptr_t ahead = line->ahead;
    for (int64_t pixel = 0; pixel < width->out; pixel += TILE_PIXELS) {
        const int64_t x = min64(pixel, width->out - TILE_PIXELS), left = x * stride - width->pad;
        for (int64_t channel = 0; channel < line->channels; channel += LANES) {
            if (ahead)
                ahead = fetch_for_next_line(stride, ahead);
            filter_tile(size, stride, line, x, left, min64(channel, line->channels - LANES));
        }
    }
}

void depthwise_line(const Conv *conv, int64_t y, const float *in, int64_t held_lines, float *out)
{
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    const int64_t top = y * height->stride - height->pad, skipped = min64(max64(0, -top), height->size - 1);
    Line line = {.kernel = floats_at(conv->kernel, skipped * width->size, 0),
                 .bias = tensor_present(conv->bias) ? conv->bias.data : NULL,
                 .channels = conv->groups,
                 .in_width = width->in,
                 .out = out,
                 .bounds = bounds_of(conv->activation.kind)};
    for (int64_t i = max64(0, top); i < min64(top + height->size, height->in); i++)
        line.in[line.lines++] = in + i % held_lines * width->in * line.channels;
    if (held_lines == height->in)
        line.ahead =
            (uintptr_t)in + (uintptr_t)((top + height->size) * width->in * line.channels) * sizeof(float);
    if (width->size == 3 && width->stride == 1)
        filter_line(3, 1, &line, width);
    else if (width->size == 3)
        filter_line(3, 2, &line, width);
    else if (width->stride == 1)
        filter_line(WIDEST, 1, &line, width);
    else
        filter_line(WIDEST, 2, &line, width);
    if (conv->activation.kind != ACTIVATION_LINEAR && !is_rectifier(conv->activation.kind))
        activate_row(conv->activation, out, out, width->out * line.channels);
}
