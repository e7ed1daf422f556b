/* The `tune` section: the settings to search, and for how long. */
#pragma once

#include "engine/base/options.h"

enum { MAX_AXES = 32, MAX_TRIALS = 10000 };

/* One setting. A place on it is a number from 0 to 1. */
typedef struct {
    const char *path;    /* as for --set */
    const Tree *written; /* for messages */
    const Tree *choices; /* a list; or NULL for the numbers from `low` to `high` */
    double low, high;
    bool logarithmic;
    bool whole; /* whoever knows the setting finds out that it takes no fractions */
} SearchAxis;

typedef LIST(SearchAxis) SearchAxes;

typedef struct {
    int64_t trials; /* 0 for no such budget; there is at least one of the two */
    double max_time;
    const char *metric;
    const Tree *space;
    SearchAxes axes;
} Tuning;

extern const Option tuning_options[];

/* With no section, it has no axes. */
bool tuning_read(Region *region, const Tree *section, Tuning *tuning, Error *error);

Tree *axis_value(Region *region, const SearchAxis *axis, double place);
bool space_points_agree(SearchAxes axes, const double *a, const double *b); /* in every setting's value */
int64_t space_count_points(SearchAxes axes); /* HUGE_SIZE if an axis has fractions */
