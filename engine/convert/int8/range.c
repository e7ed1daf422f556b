/* A histogram of a product's input, and the search for the range that suits it best. */
#include "engine/convert/int8/range.h"

#include <float.h>

#include "engine/core/formulas.h"

enum { BIN_SHIFT = 32 - HISTOGRAM_BITS, BINS = 1 << HISTOGRAM_BITS, STEPS = UINT8_MAX };

/* Each end of the range is tried at PLACES values, each SHRINK times the last: down to a hundredth. */
enum { PLACES = 90, ROUNDS = 2 };
static const double SHRINK = 0.95;

void histogram_add(Histogram *histogram, Tensor values)
{
    for (int64_t row = 0; row < values.rows; row++) {
        const float *value = (const float *)values.data + row * values.stride;
        for (const float *end = value + values.columns; value < end; value++) {
            if (!isfinite(*value))
                continue;
            histogram->counts[float_bits(*value) >> BIN_SHIFT]++;
            histogram->lowest = *value < histogram->lowest ? *value : histogram->lowest;
            histogram->highest = *value > histogram->highest ? *value : histogram->highest;
        }
    }
}

static double clamped(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

static double bin_middle(const Histogram *histogram, uint32_t bin)
{
    return clamped(float_from_bits(bin << BIN_SHIFT | 1u << (BIN_SHIFT - 1)), histogram->lowest,
                   histogram->highest);
}

/* Rounding errs evenly within a step, except that a value near 0 errs by no more than itself. */
static double squared_error(const Histogram *histogram, const double ends[2])
{
    const double step = (ends[1] - ends[0]) / STEPS;
    double sum = 0;
    for (uint32_t bin = 0; bin < BINS; bin++) {
        if (histogram->counts[bin] == 0)
            continue;
        const double value = bin_middle(histogram, bin), clipped = value - clamped(value, ends[0], ends[1]);
        sum += (double)histogram->counts[bin] * (clipped * clipped + fmin(value * value, step * step / 12));
    }
    return sum;
}

static double squared_deviation(const Histogram *histogram)
{
    double count = 0, sum = 0, squares = 0;
    for (uint32_t bin = 0; bin < BINS; bin++) {
        const double weight = (double)histogram->counts[bin], value = weight ? bin_middle(histogram, bin) : 0;
        count += weight;
        sum += weight * value;
        squares += weight * value * value;
    }
    return squares - sum * sum / count;
}

static void move_end(const Histogram *histogram, double ends[2], int side)
{
    double tried[2] = {ends[0], ends[1]}, least = squared_error(histogram, ends);
    tried[side] = side ? histogram->highest : histogram->lowest;
    for (int place = 0; place < PLACES && tried[side] != 0; place++, tried[side] *= SHRINK) {
        const double error = squared_error(histogram, tried);
        ends[side] = error < least ? tried[side] : ends[side];
        least = fmin(least, error);
    }
}

Levels histogram_levels(const Histogram *histogram)
{
    double ends[2] = {histogram->lowest, histogram->highest};
    if (ends[1] - ends[0] < 1e-20) /* only zeros were seen; -1 to 1 suits a state or a one-hot input */
        return (Levels){1.0f / 127, 128};
    for (int turn = 0; turn < 2 * ROUNDS; turn++)
        move_end(histogram, ends, turn % 2);
    const double scale = (ends[1] - ends[0]) / STEPS;
    return (Levels){(float)scale, (int32_t)lrint(-ends[0] / scale),
                    squared_error(histogram, ends) / fmax(squared_deviation(histogram), DBL_MIN)};
}
