/* Private to steps.c: a walk along one series after another, and what it knows of a row. */
#pragma once

#include "data/preprocess/added_rows.h"
#include "data/preprocess/closures.h"

typedef struct {
    int64_t count, first_row;
} SeriesCount;

typedef struct {
    Plan *plan;
    bool last_window;
    ColumnList witnesses; /* a row that is blank in all of these has no target */
    ColumnList known;     /* those that the rows after the last target are there for */
    ColumnList required;  /* of those, all but the mostly blank ones, such as a holiday's name */
    Scan moments;
    NewRows rows;
    Moment latest_origin; /* of any series */
    int64_t absent, copies, repeated_by_clocks, cut_series;
    SeriesCount empty, ended;

    /* Of the current series */
    int64_t previous; /* its latest row that was kept, or -1 */
    Moment previous_time, origin;
    int day_of_month; /* on which steps of months land */
    Closures closures;
} Stepping;

/* On a grid of times, a bad row leaves a gap and spoils no window. */
bool stepping_drops(const Stepping *stepping, int64_t row);

bool stepping_lacks_target(const Stepping *stepping, int64_t row);
Moment stepping_time_of(Stepping *stepping, int64_t row);
Moment stepping_time_after(const Stepping *stepping, int64_t steps);

/* How many steps after the previous row this one lies; 0 if it is to be left out. */
bool stepping_count(Stepping *stepping, int64_t row, int64_t *steps, Error *error);

void stepping_keep(Stepping *stepping, int64_t row);
