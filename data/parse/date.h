/* Dates and times in their usual spellings. */
#pragma once

#include <math.h>

#include "data/parse/slice.h"

/* How to read three short numbers. CLOCK is for times written as 18.30.00. */
typedef enum { DAY_FIRST, MONTH_FIRST, YEAR_FIRST, CLOCK, DATE_ORDERS } DateOrder;

typedef struct {
    double wall;   /* what the clock showed, in seconds from 1970; NAN when missing */
    double offset; /* seconds ahead of UTC; NAN if the text does not say */
} Moment;

/* In UTC, if the offset is known. */
static inline double moment_instant(Moment moment)
{
    return moment.wall - (isnan(moment.offset) ? 0 : moment.offset);
}

/* A date cut into its fields, before their order is known. */
typedef struct {
    int count, values[3], digits[3];
    int month; /* from 1, if it was a word */
    char separator;
    bool has_time;
    double seconds, offset;
    int zone; /* from zone_name_find; `offset` is only one that was written as a number */
} DateFields;

bool date_cut(Slice text, DateFields *fields);
bool date_needs_order(const DateFields *fields);
bool date_resolve(const DateFields *fields, DateOrder order, Moment *moment);

/* Those three in one step, but only for the plainest spellings of ISO 8601. */
bool date_read_iso(Slice text, Moment *moment);

/*
 * With a format of strptime's, where %f is a fraction of a second. %s alone counts seconds from 1970, and
 * "excel" days as spreadsheets do.
 */
bool date_read_formatted(Slice text, const char *format, Moment *moment);

/* The start of a day, as Moment.wall; false if there is no such day. */
bool date_at(int year, int month, int day, double *wall);
int date_full_year(int year);     /* of two digits */
int date_month_named(Slice word); /* from 1, or 0 */

typedef struct {
    int month, day; /* from 1 */
    int weekday;    /* from 0 on Monday */
    int hour, minute;
} Calendar;

/* What gmtime gives, in a fraction of its time. */
Calendar date_calendar(double wall);

/* In any order. */
bool date_is_readable(Slice text);
