/* Places each row on its series' grid of steps. */
#include "data/preprocess/stepping.h"

#include "data/preprocess/times.h"
#include "data/preprocess/timetable.h"

bool stepping_drops(const Stepping *stepping, int64_t row)
{
    return stepping->moments.cells && (row_marks(stepping->plan->table, row) & ROW_BAD);
}

bool stepping_lacks_target(const Stepping *stepping, int64_t row)
{
    bool blank = stepping->witnesses.count > 0 && !(row_marks(stepping->plan->table, row) & ROW_BAD);
    for (int64_t i = 0; blank && i < stepping->witnesses.count; i++)
        blank = column_is_blank(stepping->witnesses.items[i], row);
    return blank;
}

Moment stepping_time_of(Stepping *stepping, int64_t row)
{
    return stepping->moments.cells ? SCAN_GET(&stepping->moments, Moment, row) : (Moment){0};
}

Moment stepping_time_after(const Stepping *stepping, int64_t steps)
{
    return stepping->moments.cells ? time_step_advance(stepping->plan->window.step, stepping->previous_time,
                                                       steps, stepping->day_of_month)
                                   : (Moment){0};
}

/* Exports that overlap leave a row twice. */
static bool is_copy(const Stepping *stepping, int64_t row)
{
    bool same = stepping->witnesses.count > 0;
    for (int64_t i = 0; same && i < stepping->witnesses.count; i++) {
        const Column *column = stepping->witnesses.items[i];
        double values[2] = {NAN, NAN};
        for (int k = 0; k < 2 && column->form == FORM_NUMBER; k++)
            cells_get(column->cells, k ? row : stepping->previous, 1, &values[k]);
        same = values[0] == values[1];
    }
    return same;
}

/* People keep to the local clock, so a season does too: where that changes, an hour is absent or left out. */
static bool follows_local_clock(TimeStep step, Moment from, Moment to)
{
    const double shift = fabs(to.offset - from.offset);
    if (!time_step_within_hour(step) || shift == 0 || shift > HOUR_SECONDS)
        return false;
    return clocks_may_change(to.wall) || time_steps_between(step, from, to) > 1 + STEP_LEEWAY;
}

bool stepping_count(Stepping *stepping, int64_t row, int64_t *steps, Error *error)
{
    const Plan *plan = stepping->plan;
    const TimeStep step = plan->window.step;
    *steps = 1;
    if (!stepping->moments.cells || stepping->previous < 0)
        return true;
    const Moment before = stepping->previous_time, time = stepping_time_of(stepping, row);
    const bool local = follows_local_clock(step, before, time);
    const double distance =
        local ? (time.wall - before.wall) / step.size : time_steps_between(step, before, time);
    const double whole = round(distance);
    *steps = (int64_t)fmax(1, fmin(whole, (double)HUGE_SIZE));
    if (whole >= 1 && fabs(distance - whole) < STEP_LEEWAY)
        return true;
    *steps = 0;
    if (whole < 1 && local && clocks_may_change(time.wall)) {
        stepping->repeated_by_clocks++;
        return true;
    }
    if (distance == 0 && is_copy(stepping, row)) {
        stepping->copies++;
        return true;
    }
    if (distance == 0)
        error_set(error, STATUS_DATA,
                  "this is a second row for the step of %s; add up the rows of each step, or name the "
                  "columns that tell them apart in window.series",
                  timetable_spell_whole(plan, stepping->previous_time));
    else
        error_set(error, STATUS_DATA,
                  "%s comes %.3g steps of %s after %s; mend the time, or set window.every to the data's step",
                  timetable_spell_whole(plan, time), distance, plan->window.every,
                  timetable_spell_whole(plan, stepping->previous_time));
    row_blame(plan->table, plan->order.items[0], row, error);
    return false;
}

void stepping_keep(Stepping *stepping, int64_t row)
{
    Table *table = stepping->plan->table;
    const Moment time = stepping_time_of(stepping, row);
    const int marks = (row_marks(table, row) & ~ROW_STARTS_SERIES) |
                      (stepping->previous < 0 ? ROW_STARTS_SERIES : 0) |
                      (table->predicting && stepping_lacks_target(stepping, row) ? ROW_NO_TARGET : 0);
    new_rows_keep(&stepping->rows, row, (uint8_t)marks);
    if (stepping->plan->window.step.unit == STEP_MONTHS)
        stepping->day_of_month =
            intended_day_of_month(time, stepping->previous < 0 ? 0 : stepping->day_of_month);
    stepping->previous = row;
    stepping->previous_time = time;
}
