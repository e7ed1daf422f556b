/* What other stages need to know of a feature whose encoder is `category`. */
#pragma once

#include "data/encoders/encoder.h"

enum { MAX_SEPARATE_INDICES = 1 << 24 }; /* a float holds each of them exactly */

/* With `encode: index`, that of the first class. It can be set once the feature is described. */
int64_t category_first_index(const Feature *feature);
void category_set_first_index(Feature *feature, int64_t index);

/* A word such as NA that only the usual list made a gap of, and that may be a class; or NULL. */
const char *category_gap_word(const Feature *feature);
