/* The columns of window.order_by, as numbers to sort by and as a place in the calendar. */
#pragma once

#include "data/parse/period.h"
#include "data/preprocess/plan.h"

typedef struct {
    int count;
    struct {
        Scan values;   /* Moments if it is dated, and else doubles */
        bool dated;    /* a date, a time of day, or both */
        bool borrowed; /* the cells are the column's own */
        TimeUnit unit; /* of a number, where the column's name or cells tell */
    } columns[MAX_WINDOW_KEYS];
    bool packs_weeks; /* the caller sets it: a lone 202401 is that year's first week, and not its January */
} Times;

bool times_read(Plan *plan, Times *times, Error *error);

/* A value for each column; NAN where there is none. */
void times_at(Times *times, int64_t row, double *values);

/* Frees the cells. What `times_instant` needs stays. */
void times_release(Times *times);

/* The seconds from 1970 that a row's values stand for; NAN if they are no date. */
double times_instant(const Times *times, const double *values);

/* Whether a column after the year holds weeks. */
bool times_count_weeks(const Times *times);

/* As `times_instant`, but weeks are ISO 8601's, which lie seven days apart across New Year too. */
double times_step_instant(const Times *times, const double *values);

/* Whether some country puts its clocks forward or back in this hour: a night of spring or autumn. */
bool clocks_may_change(double wall);
