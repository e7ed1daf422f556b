/* The forward pass of the usual depthwise convolutions, a line at a time. */
#pragma once

#include "backends/cpu/kernels/kernels.h"

enum { MOST_DEPTHWISE_LINES = 7 }; /* that a window covers */

bool depthwise_line_suits(const Conv *conv);

/* Writes line `y` of an output image. Line i of its input image is line i % `held_lines` of `in`. */
void depthwise_line(const Conv *conv, int64_t y, const float *in, int64_t held_lines, float *out);
