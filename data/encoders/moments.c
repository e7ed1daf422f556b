/* Measures runs of rows side by side, and merges them in order. */
#include "data/encoders/moments.h"

#include <math.h>

enum { LANES = 4, RUNS_AT_ONCE = 512 };

static double sum_from(double origin, const double *values, int64_t count)
{
    double sums[LANES] = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += values[i + lane] - origin;
    for (; i < count; i++)
        sums[0] += values[i] - origin;
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static Moments moments_of(const double *values, int64_t count)
{
    double origin = values[0], mean = sum_from(origin, values, count) / (double)count;
    double squares = 0, least = origin, most = origin;
    for (int64_t i = 0; i < count; i++) {
        squares += (values[i] - origin - mean) * (values[i] - origin - mean);
        least = least < values[i] ? least : values[i];
        most = most > values[i] ? most : values[i];
    }
    return (Moments){(double)count, 0, least, most, origin, mean, squares};
}

static Moments merged(Moments a, Moments b)
{
    if (a.count == 0 || b.count == 0)
        return a.count == 0 ? b : a;
    double step = b.origin - a.origin + b.mean - a.mean, share = b.count / (a.count + b.count);
    return (Moments){a.count + b.count,
                     a.raw_sum + b.raw_sum,
                     fmin(a.least, b.least),
                     fmax(a.most, b.most),
                     a.origin,
                     a.mean + step * share,
                     a.squares + b.squares + step * step * a.count * share};
}

typedef struct {
    const Table *table;
    const Cells *values;
    bool logarithmic;
    Moments runs[RUNS_AT_ONCE];
} Measuring;

/* It reads a few values before it stores any: where a store goes is known late, and holds up later reads. */
static int64_t keep_training_values(const double *all, const uint8_t *marks, int64_t count, uint8_t unfit,
                                    double *kept)
{
    enum { AT_ONCE = 8, FETCHED_AHEAD = 256 };
    double *next = kept;
    int64_t i = 0;
    for (; i + AT_ONCE <= count; i += AT_ONCE) {
        __builtin_prefetch(all + min64(i + FETCHED_AHEAD, count));
        double values[AT_ONCE];
        bool keeps[AT_ONCE];
#pragma GCC unroll 8
        for (int k = 0; k < AT_ONCE; k++)
            keeps[k] = !isnan(values[k] = all[i + k]) & !(marks[i + k] & unfit);
#pragma GCC unroll 8
        for (int k = 0; k < AT_ONCE; next += keeps[k++])
            *next = values[k];
    }
    for (; i < count; i++)
        if (!isnan(all[i]) && !(marks[i] & unfit))
            *next++ = all[i];
    return next - kept;
}

static void measure_run(void *context, int64_t first, int64_t count)
{
    Measuring *measuring = context;
    double values[RUN_ROWS];
    uint8_t room[RUN_ROWS], unfit = (uint8_t)marks_against_training(measuring->table);
    const uint8_t *marks = cells_view(measuring->table->marks.cells, first, count, room);
    const int64_t kept = keep_training_values(cells_view(measuring->values, first, count, values), marks,
                                              count, unfit, values);
    double raw_sum = sum_from(0, values, kept);
    for (int64_t i = 0; measuring->logarithmic && i < kept; i++)
        values[i] = log1p(values[i]);
    Moments *moments = &measuring->runs[first / RUN_ROWS % RUNS_AT_ONCE];
    *moments = kept > 0 ? moments_of(values, kept) : (Moments){0};
    moments->raw_sum = raw_sum;
}

Moments moments_measure(Table *table, const Cells *values, bool logarithmic)
{
    Measuring measuring = {table, values, logarithmic};
    Moments all = {0};
    for (int64_t first = 0, count, rows = table->sources[SPLIT_TRAIN].rows; first < rows; first += count) {
        count = min64((int64_t)RUNS_AT_ONCE * RUN_ROWS, rows - first);
        table_for_runs(table, first, count, measure_run, &measuring);
        for (int64_t run = 0; run < divide_up(count, RUN_ROWS); run++)
            all = merged(all, measuring.runs[run]);
    }
    return all;
}
