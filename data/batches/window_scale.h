/* The level, the season and the spread of one window, by which window.normalize measures it and its future.
 */
#pragma once

#include "engine/base/base.h"

/* What is expected at a step is `level` + `trust` * its offset. */
typedef struct {
    int64_t season;
    double level;    /* the window's mean: on held-out steps it does better than the last season's */
    double *offsets; /* [season]: the mean season about 0. The first is that of the first step ahead */
    double trust;    /* from 0 to 1: the share of the offsets that is no mere noise */
    double *counts;  /* [season]: room to work in */
} SeasonalProfile;

typedef struct {
    SeasonalProfile profile;
    double unit; /* the deviation or, if seasonal, the usual change from one season to the next */
    double mean, deviation;
    int64_t observed;
} WindowScale;

/* `values` has NAN for gaps, and `scratch` room for as many. The profile needs its season and arrays. */
void window_scale_measure(WindowScale *scale, const double *values, int64_t length, bool seasonal,
                          double *scratch);

/* A gap takes the value of a season before or, with none, what the profile expects. */
void window_fill_gaps(const WindowScale *scale, double *values, int64_t length);

/* The place in `offsets` of a window's first row. */
static inline int64_t first_phase(int64_t length, int64_t season)
{
    return (season - length % season) % season;
}

static inline int64_t next_phase(int64_t phase, int64_t season)
{
    return phase + 1 == season ? 0 : phase + 1;
}

static inline double profile_at(const SeasonalProfile *profile, int64_t phase)
{
    return profile->level + profile->trust * profile->offsets[phase];
}
