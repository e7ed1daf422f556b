/* The attributes in which other programs say what a dataset means. */
#pragma once

#include <hdf5.h>

#include "engine/base/memory.h"

/* Says how many it read: none if the attribute is absent, is not numeric, or has more than `most`. */
int attribute_numbers(hid_t object, const char *name, double *values, int most);
double attribute_number(hid_t object, const char *name, double otherwise);

/* NULL unless it is one string. */
const char *attribute_text(Region *region, hid_t object, const char *name);
