/* Samples a column and sorts the sample. */
#include "data/encoders/quartiles.h"

#include <math.h>

#include "engine/base/quantiles.h"
#include "engine/core/random.h"

enum { SAMPLE_SIZE = 8192 };

/* Rows are drawn by a hash, because every n-th one might always fall on the same hour or weekday. */
Quartiles quartiles_measure(Table *table, Cells *values, int64_t count)
{
    const double share = (double)SAMPLE_SIZE / (double)count;
    Buffer sample = {0};
    Scan cells = {values};
    for (int64_t row = 0; row < table->sources[SPLIT_TRAIN].rows; row++) {
        if (sample.length > 0 && random_fraction(random_mix(SAMPLE_SIZE, (uint64_t)row)) >= share)
            continue;
        const double value = SCAN_GET(&cells, double, row);
        if (!isnan(value) && row_trains(table, row))
            BUFFER_PUSH(&sample, double, value);
    }
    scan_finish(&cells);
    if (sample.length == 0) /* the spill file failed, which the storage reports */
        BUFFER_PUSH(&sample, double, 0);
    double *sorted = (double *)sample.bytes;
    const int64_t size = BUFFER_COUNT(&sample, double);
    numbers_sort(sorted, size);
    const Quartiles quartiles = {sorted_quantile(sorted, size, 0.25), sorted_quantile(sorted, size, 0.5),
                                 sorted_quantile(sorted, size, 0.75)};
    buffer_free(&sample);
    return quartiles;
}
