/* Under window.every: each row's whole time, and how the columns of order_by spell one. */
#pragma once

#include "data/parse/period.h"
#include "data/parse/time_step.h"
#include "data/preprocess/plan.h"

typedef enum {
    SPELT_NUMBER,
    SPELT_DATE,         /* 2024-01-31 */
    SPELT_DATE_TIME,    /* 2024-01-31 18:00:00, and its offset if it has one */
    SPELT_CLOCK,        /* 18:00:00 */
    SPELT_PACKED_DAY,   /* 20240131 */
    SPELT_PACKED_MONTH, /* 202401 */
    SPELT_PACKED_WEEK,  /* 202452 */
    SPELT_PART,         /* the year, the hour or another part */
} TimeSpelling;

struct Timetable {
    TimeStep step;
    Cells *moments; /* a Moment a row */
    struct {
        TimeSpelling spelling;
        TimeUnit unit;
    } columns[MAX_WINDOW_KEYS];
    bool by_week;            /* a column counts weeks, so they and the year are ISO 8601's */
    IntegerList closed_rows; /* rising: those of a last horizon that get no forecast */
};

/* For rows that are arranged. Bad rows may have no time. */
Timetable *timetable_read(Plan *plan, Error *error);

bool timetable_is_closed(const Timetable *timetable, int64_t row);

/* What that column of order_by holds at this time. */
Label timetable_spell(const Timetable *timetable, int64_t column, Moment moment);

/* All of those columns, for a message. */
const char *timetable_spell_whole(const Plan *plan, Moment time);
