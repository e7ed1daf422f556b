/* Measures a window from its own values alone, so that a series of any size looks alike to the model. */
#include "data/batches/window_scale.h"

#include <math.h>
#include <string.h>

enum { FEWEST_CHANGES = 3 };

static const double ROUNDING = 1e-9;      /* a difference below this share of the values is none */
static const double FLAT_SHARE = 0.1;     /* of its level: the unit of a window that never changes */
static const double LEAST_UNIT = 1e-3;    /* of the deviation, for a window that repeats almost exactly */
static const double UNTESTED_TRUST = 0.5; /* in a season that was seen only once */

/*
 * Leaves each phase's mean, about 0 and without the slope, in `offsets`. Returns the share of their variance
 * that noise does not explain: 1 - 1 / F of an analysis of variance.
 */
static double average_phases(SeasonalProfile *profile, const double *values, int64_t length, double slope)
{
    const int64_t season = profile->season;
    double *sums = memset(profile->offsets, 0, (size_t)season * sizeof(double));
    double *counts = memset(profile->counts, 0, (size_t)season * sizeof(double));
    const double origin = isnan(values[length - 1]) ? 0 : values[length - 1]; /* against cancellation */
    double squares = 0;
    for (int64_t i = 0, phase = first_phase(length, season); i < length; i++) {
        const double value = values[i] - origin - slope * (double)i;
        if (!isnan(value)) {
            sums[phase] += value;
            counts[phase]++;
            squares += value * value;
        }
        phase = next_phase(phase, season);
    }
    double count = 0, total = 0, phases = 0, explained = 0, centre = 0;
    for (int64_t phase = 0; phase < season; phase++) {
        const double mean = sums[phase] / fmax(counts[phase], 1);
        count += counts[phase];
        total += sums[phase];
        phases += counts[phase] > 0;
        explained += mean * sums[phase];
        centre += sums[phase] = mean;
    }
    for (int64_t phase = 0; phase < season; phase++)
        sums[phase] -= counts[phase] > 0 ? centre / phases : 0;
    if (phases < 2 || count - phases < FEWEST_CHANGES)
        return phases > 1 && phases == (double)season ? UNTESTED_TRUST : 0;
    const double between = (explained - total * total / count) / (phases - 1);
    const double within = fmax(squares - explained, 0) / (count - phases);
    return between > within ? 1 - within / between : 0;
}

typedef struct {
    int64_t count, moves; /* the pairs of values, and those that differ */
    double total, size;   /* of the differences, and of their absolute values */
} Changes;

static Changes measure_changes(const double *values, int64_t length, int64_t lag, double rounding)
{
    Changes changes = {0};
    for (int64_t i = lag; i < length; i++) {
        const double change = values[i] - values[i - lag];
        if (isnan(change))
            continue;
        changes.count++;
        changes.moves += fabs(change) > rounding;
        changes.total += change;
        changes.size += fabs(change);
    }
    return changes;
}

static void measure_moments(WindowScale *scale, const double *values, int64_t length)
{
    double total = 0, squares = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < length; i++) {
        total += isnan(values[i]) ? 0 : values[i];
        count += !isnan(values[i]);
    }
    const double mean = total / fmax((double)count, 1);
    for (int64_t i = 0; i < length; i++)
        squares += isnan(values[i]) ? 0 : (values[i] - mean) * (values[i] - mean);
    scale->observed = count;
    scale->mean = mean;
    scale->deviation = sqrt(squares / fmax((double)count, 1));
}

void window_scale_measure(WindowScale *scale, const double *values, int64_t length, bool seasonal,
                          double *scratch)
{
    SeasonalProfile *profile = &scale->profile;
    measure_moments(scale, values, length);
    const double rounding = ROUNDING * fabs(scale->mean);
    if (!(scale->deviation > rounding))
        scale->deviation = scale->mean ? FLAT_SHARE * fabs(scale->mean) : 1;
    scale->unit = scale->deviation;
    profile->level = scale->mean;
    profile->trust = 0;
    if (!seasonal || scale->observed == 0)
        return;

    /* Only the steps that moved count, or a series that is mostly 0 would have a unit far below any sale. */
    const Changes seasons = measure_changes(values, length, profile->season, rounding);
    const bool repeats = seasons.count >= FEWEST_CHANGES;
    const Changes changes = repeats ? seasons : measure_changes(values, length, 1, rounding);
    if (changes.moves > 0)
        scale->unit = fmax(changes.size / (double)changes.moves, LEAST_UNIT * scale->deviation);

    /* A wandering level hides a season from the test on values, and noise hides it from that on their steps.
     */
    scratch[0] = NAN;
    for (int64_t i = 1; i < length; i++)
        scratch[i] = values[i] - values[i - 1];
    const double slope = repeats ? seasons.total / (double)(seasons.count * profile->season) : 0;
    const double trust_of_steps = average_phases(profile, scratch, length, 0);
    profile->trust = fmax(trust_of_steps, average_phases(profile, values, length, slope));
}

void window_fill_gaps(const WindowScale *scale, double *values, int64_t length)
{
    const int64_t season = scale->profile.season;
    for (int64_t i = 0, phase = first_phase(length, season); scale->observed < length && i < length; i++) {
        if (isnan(values[i]))
            values[i] = i < season ? profile_at(&scale->profile, phase) : values[i - season];
        phase = next_phase(phase, season);
    }
}
