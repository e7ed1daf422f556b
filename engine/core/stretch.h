/* Which inputs each output of a Resample reads, stated once for C and CUDA. */
#pragma once

#include "engine/core/op.h"

/* A tap whose weight is 0 may lie outside the image. */
typedef struct {
    int64_t places[2];
    float weights[2];
} StretchTaps;

/* In integers, so that a centre exactly between two inputs goes the same way on every device. */
FORMULA StretchTaps stretch_taps(Stretch axis, int64_t out, bool bilinear)
{
    const int64_t unit = 2 * axis.out, last = (axis.count - 1) * unit;
    int64_t centre = (2 * out + 1) * axis.count;
    if (bilinear)
        centre = centre < axis.out ? 0 : centre - axis.out > last ? last : centre - axis.out;
    const int64_t place = axis.first + centre / unit;
    const float fraction = bilinear ? (float)(centre % unit) / (float)unit : 0;
    StretchTaps taps = {{place, place + 1}, {1 - fraction, fraction}};
    for (int tap = 0; tap < 2; tap++)
        if (taps.places[tap] < 0 || taps.places[tap] >= axis.in)
            taps.weights[tap] = 0;
    return taps;
}

FORMULA float stretch_weight(Stretch axis, int64_t out, int64_t in, bool bilinear)
{
    const StretchTaps taps = stretch_taps(axis, out, bilinear);
    return in == taps.places[0] ? taps.weights[0] : in == taps.places[1] ? taps.weights[1] : 0;
}

typedef struct {
    int64_t first, end;
} StretchReaders;

/* All the outputs that read an input, and perhaps a few that give it no weight. */
FORMULA StretchReaders stretch_readers(Stretch axis, int64_t in, bool bilinear)
{
    const int64_t first = (in - axis.first - bilinear) * axis.out / axis.count;
    const int64_t end = ((in - axis.first + 1 + bilinear) * axis.out + axis.count - 1) / axis.count;
    const StretchReaders readers = {first < 0 ? 0 : first, end > axis.out ? axis.out : end};
    return readers;
}
