/* Sorts numbers, and reads quantiles from them. */
#include "engine/base/quantiles.h"

#include <stdlib.h>

static int compare(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

void numbers_sort(double *values, int64_t count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
}

double sorted_quantile(const double *sorted, int64_t count, double share)
{
    const double place = share * (double)(count - 1);
    const int64_t below = (int64_t)place, above = below + 1 < count ? below + 1 : below;
    return sorted[below] + (place - (double)below) * (sorted[above] - sorted[below]);
}
