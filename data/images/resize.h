/* Resizes an image as its rows arrive: bilinear, and averaging over the whole footprint when it shrinks. */
#pragma once

#include "data/images/image.h"

enum { LANES = 16 }; /* a loop of a fixed length is vectorized at -O2 */

/* The inputs that make one output along an axis. */
typedef struct {
    int64_t first, count;
    const float *weights;
} Footprint;

typedef struct {
    ImageSize from, to;
    const Footprint *down, *across;
    float *lines; /* a ring of the output rows in the making, still as wide as the input */
    int64_t line_count;
    float *row;
    int64_t taken, given; /* rows */
} Resizer;

int64_t resizer_bytes(ImageSize from, ImageSize to);
Resizer resizer_start(Region *region, ImageSize from, ImageSize to);

/* After each input row, take output rows until there is none. Their sums start from `bias`. */
void resizer_add(Resizer *resizer, const float *row);
const float *resizer_next(Resizer *resizer, float bias);
