/* Periods of the calendar, such as 2024Q1, and the parts of a date that have a column each. */
#pragma once

#include "data/parse/slice.h"

/* From the longest to the shortest. */
typedef enum {
    UNIT_NONE,
    UNIT_YEAR,
    UNIT_HALF,
    UNIT_QUARTER,
    UNIT_MONTH,
    UNIT_WEEK,
    UNIT_DAY_OF_YEAR,
    UNIT_DAY,
    UNIT_HOUR,
    UNIT_MINUTE,
    UNIT_SECOND,
    TIME_UNITS
} TimeUnit;

/* 2024Q1, Q1 2024, 1Q24, 2024-H2, 2024M01 or ISO 8601's 2024-W05 and 2024-W05-3: its start, as Moment.wall.
 */
bool period_read(Slice text, double *wall);

/* The same with no year: Q1, M03, W05, or a month's name. UNIT_NONE for other text. */
TimeUnit period_read_part(Slice text, int *number);

/* What a column of that name counts, as `yr` and `Month` do. */
TimeUnit time_unit_named(const char *name);
