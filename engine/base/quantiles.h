/* Quantiles of numbers that are not NaN. */
#pragma once

#include <stdint.h>

void numbers_sort(double *values, int64_t count);

/* Of at least one value, interpolated as NumPy's are by default. */
double sorted_quantile(const double *sorted, int64_t count, double share);
