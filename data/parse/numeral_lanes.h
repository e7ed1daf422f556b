/* Reads numerals several at a time, in vector registers. */
#pragma once

#include "data/parse/slice.h"

enum { NUMERAL_LANES = 4 };

/*
 * As numerals_read_plain, but it also gives NAN for a numeral that has over 23 bytes, a plus sign or an
 * exponent, and for the rare one that is hard to round. It reads none without a margin, without AVX2, or of
 * fewer than NUMERAL_LANES.
 */
bool numeral_lanes_read(const Slices *texts, char mark, double *values);
