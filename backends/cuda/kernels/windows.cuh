/* The arithmetic of sliding windows. */
#pragma once

#include "backends/cuda/kernels/launch.cuh"

struct Pixel {
    int64_t image, y, x;
};

/* The images that a tensor's rows make up. */
struct Images {
    Divisor height, width;

    DEVICE Pixel pixel_at(int64_t row) const
    {
        int64_t line = width.into(row), image = height.into(line);
        return {image, line - image * height.value, row - line * width.value};
    }
};

static inline Images inputs_of(const Window &window)
{
    return {window.height.in, window.width.in};
}

static inline Images outputs_of(const Window &window)
{
    return {window.height.out, window.width.out};
}

/* These give -1 for a pixel outside the image. */
DEVICE int64_t row_at(Pixel pixel, int64_t height, int64_t width)
{
    bool inside = pixel.y >= 0 && pixel.y < height && pixel.x >= 0 && pixel.x < width;
    return inside ? (pixel.image * height + pixel.y) * width + pixel.x : -1;
}

DEVICE int64_t in_row(const Window &window, Pixel pixel)
{
    return row_at(pixel, window.height.in, window.width.in);
}

DEVICE int64_t out_row(const Window &window, Pixel pixel)
{
    return row_at(pixel, window.height.out, window.width.out);
}

DEVICE int64_t tap_place(const Axis &axis, int64_t out, int64_t tap)
{
    return out * axis.stride + tap * axis.dilation - axis.pad;
}

/* The input row that an output reads at tap (y, x). */
DEVICE int64_t tap_row(const Window &window, Pixel out, int64_t y, int64_t x)
{
    return in_row(window, {out.image, tap_place(window.height, out.y, y), tap_place(window.width, out.x, x)});
}
