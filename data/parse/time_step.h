/* The step of a time series, such as 15min or 1mo, and the arithmetic of the calendar that goes with it. */
#pragma once

#include "data/parse/date.h"
#include "engine/base/text.h"

enum { HOUR_SECONDS = 3600, DAY_SECONDS = 86400, WEEK_SECONDS = 7 * DAY_SECONDS };

/* How far off its step a time may lie, in steps: a weekly report may come a day late. */
#define STEP_LEEWAY 0.25

typedef enum { STEP_NONE, STEP_NUMBER, STEP_SECONDS, STEP_MONTHS } StepUnit;

/* Under STEP_NUMBER, the times are plain numbers, which stand in Moment.wall. */
typedef struct {
    StepUnit unit;
    double size;
} TimeStep;

bool time_step_read(const char *text, TimeStep *step);
Label time_step_spell(TimeStep step);

/* The steps in the shortest usual cycle: a day of hours, a week of days, or a year. 1 if there is none. */
int64_t time_step_season(TimeStep step);

/* Whether the hour, the weekday or the month can differ from one step to another. */
static inline bool time_step_has_calendar(TimeStep step)
{
    return step.unit == STEP_SECONDS || (step.unit == STEP_MONTHS && step.size < 12);
}

/* Whether a change of the clocks skips or repeats a step. */
static inline bool time_step_within_hour(TimeStep step)
{
    return step.unit == STEP_SECONDS && step.size <= HOUR_SECONDS;
}

/* How many steps lie between two times. It is no whole number if one of them is off the other's grid. */
double time_steps_between(TimeStep step, Moment from, Moment to);

/* Steps of months land on `day_of_month`, or the last day of a month that lacks it. */
Moment time_step_advance(TimeStep step, Moment from, int64_t steps, int day_of_month);

/* The end of February may stand for a later day. `before` is the result for the time before, or else 0. */
int intended_day_of_month(Moment time, int before);
