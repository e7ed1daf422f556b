/* IEEE half precision, which files hold but nothing here computes in. */
#pragma once

#include <math.h>

static inline float float_from_half(unsigned bits)
{
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? (float)fraction * 0x1p-24F
                                 : (float)(fraction + 1024) * (float)(1U << exponent) * 0x1p-25F;
    return bits >> 15 ? -size : size;
}
