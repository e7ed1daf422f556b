/* What Warp and Recolour make of their random numbers, stated once for C and CUDA. */
#pragma once

#include "engine/core/op.h"
#include "engine/core/random.h"

FORMULA float drawn_between(Between range, uint64_t key, uint32_t element)
{
    return range.low + (range.high - range.low) * random_element(key, element);
}

/* The input index that a place reads, which may lie outside the image; -1 for the constant. */
FORMULA int64_t folded_in(int64_t place, int64_t size, EdgeKind edge)
{
    if (place >= 0 && place < size)
        return place;
    if (edge == EDGE_CONSTANT)
        return -1;
    if (edge == EDGE_NEAREST)
        return place < 0 ? 0 : size - 1;
    const int64_t period = edge == EDGE_WRAP ? size : 2 * size, phase = (place % period + period) % period;
    return phase < size ? phase : period - 1 - phase;
}

FORMULA float sampled_place(float place, bool nearest)
{
    return nearest ? floorf(place + 0.5f) : place;
}

/* The draws of one image's Warp. */
typedef struct {
    float cosine, sine, zoom_y, zoom_x, shift_y, shift_x;
} Pose;

FORMULA float whole_shift(int64_t spare, float draw)
{
    const int64_t start = (int64_t)((double)draw * (double)(spare + 1)), middle = spare / 2;
    return (float)(start - middle);
}

FORMULA Pose drawn_pose(const Warp *op, uint64_t key)
{
    const float angle = drawn_between(op->angle, key, 0);
    const Pose pose = {cosf(angle),
                       sinf(angle),
                       drawn_between(op->zoom_height, key, 1),
                       drawn_between(op->zoom_width, key, op->keeps_aspect ? 1 : 2),
                       whole_shift(op->spare_height, random_element(key, 3)),
                       whole_shift(op->spare_width, random_element(key, 4))};
    return pose;
}

/* The four pixels that one of a Warp's output reads. A tap whose weight is 0 may lie outside the image. */
typedef struct {
    int64_t pixels[4];
    float weights[4];
} WarpTaps;

FORMULA WarpTaps warp_taps(const Warp *op, Pose pose, int64_t y, int64_t x)
{
    const float middle_y = 0.5f * (float)(op->height - 1), middle_x = 0.5f * (float)(op->width - 1);
    const float down = pose.zoom_y * ((float)y - middle_y), across = pose.zoom_x * ((float)x - middle_x);
    const float from_y =
        sampled_place(pose.sine * across + pose.cosine * down + middle_y + pose.shift_y, op->nearest);
    const float from_x =
        sampled_place(pose.cosine * across - pose.sine * down + middle_x + pose.shift_x, op->nearest);
    const float top = floorf(from_y), left = floorf(from_x);
    WarpTaps taps;
    for (int tap = 0; tap < 4; tap++) {
        const int64_t line = folded_in((int64_t)top + tap / 2, op->height, op->edge);
        const int64_t column = folded_in((int64_t)left + tap % 2, op->width, op->edge);
        const float weight =
            (tap / 2 ? from_y - top : 1 - (from_y - top)) * (tap % 2 ? from_x - left : 1 - (from_x - left));
        taps.pixels[tap] = line * op->width + column;
        taps.weights[tap] = line < 0 || column < 0 ? 0 : weight;
    }
    return taps;
}

/* Of one axis, by the draws `element` and the next. */
FORMULA bool is_erased_along(const Recolour *op, uint64_t key, uint32_t element, int64_t place, int64_t size)
{
    const float length = sqrtf(drawn_between(op->erased_share, key, element)) * (float)size;
    const float start = random_element(key, element + 1) * ((float)size - length);
    return (float)place >= start && (float)place < start + length;
}

enum { RECOLOUR_DRAWS = 7 }; /* an image's, before those of its elements */

FORMULA bool is_erased(const Recolour *op, uint64_t key, int64_t y, int64_t x)
{
    return random_element(key, 2) < op->erase_chance && is_erased_along(op, key, 3, y, op->height) &&
           is_erased_along(op, key, 5, x, op->width);
}

FORMULA float erased_value(const Recolour *op, uint64_t key, int64_t column)
{
    return drawn_between(op->fill, key, RECOLOUR_DRAWS + (uint32_t)column);
}

FORMULA float recoloured(const Recolour *op, uint64_t key, float value, float mean)
{
    value =
        (value - mean) * drawn_between(op->contrast, key, 0) + mean + drawn_between(op->brightness, key, 1);
    return value < op->limits.low ? op->limits.low : value > op->limits.high ? op->limits.high : value;
}
