/* Reads short numerals several at a time, in the lanes of a vector. */
#pragma once

#include "data/parse/slice.h"

enum { NUMERAL_LANES = 4 };

/*
 * As numerals_read_plain, but in whole groups of NUMERAL_LANES, and only of numerals that are at most 16
 * bytes after a minus sign, have no exponent, and lie in the surroundings. Without AVX2 it reads none.
 */
int64_t numeral_lanes_read(Slices texts, char mark, double *values);
