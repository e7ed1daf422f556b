/* Lists the rows that each series is to have. added_rows.c then rebuilds the table from that list. */
#include "data/preprocess/steps.h"

#include "data/preprocess/added_rows.h"
#include "data/preprocess/times.h"
#include "data/preprocess/timetable.h"
#include "data/preprocess/timing.h"

/* A mistyped year or step must not fill the disk: beyond a million, a row may bring only so many others. */
enum { FREELY_ADDED = 1 << 20, MOST_ADDED_PER_ROW = 100 };

typedef struct {
    Plan *plan;
    bool last_window;
    ColumnList witnesses; /* a row that is blank in all of these has no target */
    ColumnList known;     /* those that the rows after the last target must hold */
    Scan moments;
    NewRows rows;
    int64_t absent, copies, empty_series, first_empty, cut_series;

    /* Of the current series */
    int64_t previous; /* its latest row that was kept, or -1 */
    Moment previous_time;
    bool month_ends; /* every time so far was the last day of a month */
} Stepping;

static void add_columns_of(Region *region, const Feature *feature, ColumnList *columns)
{
    for (int64_t k = 0; k < max64(feature->operands.count, 1); k++)
        APPEND(region, *columns, feature->operands.count ? feature->operands.items[k] : feature->column);
}

/* When predicting, targets are not read. Their past as an input tells, or else any input that ends with it.
 */
static void list_columns(Stepping *stepping)
{
    const Plan *plan = stepping->plan;
    const RowWindow *window = &plan->window;
    ColumnList targets = {0}, others = {0}, ahead = {0};
    for (int64_t i = 0; i < plan->features.count; i++) {
        const Feature *feature = plan->features.items[i];
        const Timing timing = feature_timing(plan, feature);
        if (!feature_is_read(feature) || timing == TIMING_STATIC)
            continue;
        const bool is_target =
            plan->table->predicting ? feature_is_history(plan, feature) : feature->is_target;
        add_columns_of(plan->region, feature,
                       is_target               ? &targets
                       : timing == TIMING_PAST ? &others
                                               : &ahead);
    }
    for (int64_t i = 0; i < ahead.count; i++)
        if (!window->every || !names_include(window->order_by, ahead.items[i]->name))
            APPEND(plan->region, stepping->known, ahead.items[i]);
    const ColumnList witnesses = targets.count ? targets : others;
    for (int64_t i = 0; window->horizon > 0 && i < witnesses.count; i++)
        if (!names_include(window->known, witnesses.items[i]->name))
            APPEND(plan->region, stepping->witnesses, witnesses.items[i]);
}

/* On a grid of times, a bad row leaves a gap and spoils no window. */
static bool is_dropped(const Stepping *stepping, int64_t row)
{
    return stepping->moments.cells && (row_marks(stepping->plan->table, row) & ROW_BAD);
}

static bool lacks_target(const Stepping *stepping, int64_t row)
{
    bool blank = stepping->witnesses.count > 0 && !(row_marks(stepping->plan->table, row) & ROW_BAD);
    for (int64_t i = 0; blank && i < stepping->witnesses.count; i++)
        blank = column_is_blank(stepping->witnesses.items[i], row);
    return blank;
}

static Moment time_after(const Stepping *stepping, int64_t steps)
{
    return stepping->moments.cells ? time_step_advance(stepping->plan->window.step, stepping->previous_time,
                                                       steps, stepping->month_ends)
                                   : (Moment){0};
}

static const char *spell_time(const Plan *plan, Moment time)
{
    const char *text = "";
    for (int64_t i = 0; i < plan->order.count; i++)
        text = region_format(plan->region, "%s%s%s", text, i ? " " : "",
                             timetable_spell(plan->timetable, i, time).text);
    return text;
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

/* How many steps after the previous row this one lies; 0 for a copy of it. */
static bool count_steps(Stepping *stepping, int64_t row, int64_t *steps, Error *error)
{
    const Plan *plan = stepping->plan;
    const TimeStep step = plan->window.step;
    *steps = 1;
    if (!stepping->moments.cells || stepping->previous < 0)
        return true;
    const Moment time = SCAN_GET(&stepping->moments, Moment, row);
    const double distance = time_steps_between(step, stepping->previous_time, time), whole = round(distance);
    *steps = (int64_t)fmax(1, fmin(whole, (double)HUGE_SIZE));
    const bool clocks_go_back = whole < 1 && step.unit == STEP_SECONDS && step.size <= HOUR_SECONDS &&
                                isnan(time.offset) && clocks_may_change(time.wall);
    if (clocks_go_back || (whole >= 1 && fabs(distance - whole) < STEP_LEEWAY))
        return true;
    *steps = 0;
    if (distance == 0 && is_copy(stepping, row)) {
        stepping->copies++;
        return true;
    }
    if (distance == 0)
        error_set(error, STATUS_DATA,
                  "this is a second row for the step of %s; add up the rows of each step, or name the "
                  "columns that tell them apart in window.series",
                  spell_time(plan, stepping->previous_time));
    else
        error_set(error, STATUS_DATA,
                  "%s comes %.3g steps of %s after %s; mend the time, or set window.every to the data's step",
                  spell_time(plan, time), distance, plan->window.every,
                  spell_time(plan, stepping->previous_time));
    row_blame(plan->table, plan->order.items[0], row, error);
    return false;
}

static void add_blank_rows(Stepping *stepping, int64_t count)
{
    for (int64_t step = 1; step <= count; step++)
        new_rows_add_blank(&stepping->rows, stepping->previous, time_after(stepping, step));
}

static void keep_row(Stepping *stepping, int64_t row)
{
    Table *table = stepping->plan->table;
    const Moment time = stepping->moments.cells ? SCAN_GET(&stepping->moments, Moment, row) : (Moment){0};
    const int marks = (row_marks(table, row) & ~ROW_STARTS_SERIES) |
                      (stepping->previous < 0 ? ROW_STARTS_SERIES : 0) |
                      (table->predicting && lacks_target(stepping, row) ? ROW_NO_TARGET : 0);
    new_rows_keep(&stepping->rows, row, (uint8_t)marks);
    stepping->month_ends = stepping->plan->window.step.unit == STEP_MONTHS &&
                           (stepping->previous < 0 || stepping->month_ends) && date_ends_month(time.wall);
    stepping->previous = row;
    stepping->previous_time = time;
}

static bool keep_history(Stepping *stepping, int64_t first, int64_t end, Error *error)
{
    const Plan *plan = stepping->plan;
    for (int64_t row = first, steps; row < end; row++) {
        if (is_dropped(stepping, row))
            continue;
        TRY(count_steps(stepping, row, &steps, error));
        if (steps == 0)
            continue;
        stepping->absent += steps - 1;
        if (stepping->absent > FREELY_ADDED + MOST_ADDED_PER_ROW * plan->table->rows) {
            error_set(error, STATUS_DATA,
                      "by this row %s steps of %s are absent, over %d for each row that is there; check its "
                      "time, and window.every",
                      format_count(stepping->absent).text, plan->window.every, MOST_ADDED_PER_ROW);
            row_blame(plan->table, plan->order.items[0], row, error);
            return false;
        }
        add_blank_rows(stepping, steps - 1);
        keep_row(stepping, row);
    }
    return true;
}

/* The first of the known columns that a row lacks. With no row (-1), that is the very first. */
static const Column *find_lacking(const Stepping *stepping, int64_t row)
{
    for (int64_t i = 0; i < stepping->known.count; i++)
        if (row < 0 || column_is_blank(stepping->known.items[i], row))
            return stepping->known.items[i];
    return NULL;
}

static bool refuse_unknown(const Stepping *stepping, const Column *column, int64_t row, int64_t step,
                           Error *error)
{
    const Plan *plan = stepping->plan;
    error_set(error, STATUS_DATA, "the forecast needs '%s' for ", column->name);
    if (stepping->moments.cells)
        error_append(error, "%s, ", spell_time(plan, time_after(stepping, 1)));
    error_append(error, "step %" PRId64 " of %" PRId64 ", but %s", step, plan->window.horizon,
                 row < 0 ? "no such row follows this one" : "this row has none");
    error_append(error, "; after its last target, each series needs a row for every step, with the known "
                        "columns filled in and the target blank");
    row_blame(plan->table, column, row < 0 ? stepping->previous : row, error);
    return false;
}

/* Takes the horizon from rows `next` to `end`, and adds those that are absent if no column is needed of them.
 */
static bool keep_horizon(Stepping *stepping, int64_t next, int64_t end, Error *error)
{
    for (int64_t step = 1, steps = 0; step <= stepping->plan->window.horizon; step += steps) {
        while (next < end && is_dropped(stepping, next))
            next++;
        const int64_t left = stepping->plan->window.horizon - step + 1;
        steps = left + 1;
        if (next < end)
            TRY(count_steps(stepping, next, &steps, error));
        const Column *lacking = find_lacking(stepping, steps == 1 ? next : -1);
        if (lacking && stepping->last_window)
            return refuse_unknown(stepping, lacking, steps == 1 ? next : -1, step, error);
        stepping->cut_series += lacking != NULL;
        if (lacking)
            return true;
        add_blank_rows(stepping, min64(steps - 1, left));
        if (steps <= left)
            keep_row(stepping, next++);
    }
    return true;
}

static bool complete_series(Stepping *stepping, int64_t first, int64_t end, Error *error)
{
    const Plan *plan = stepping->plan;
    int64_t future = end;
    if (plan->table->predicting && stepping->witnesses.count == 0 && stepping->known.count > 0)
        future = max64(first, end - plan->window.horizon); /* every input is known, so only the count tells */
    while (future > first && (is_dropped(stepping, future - 1) || lacks_target(stepping, future - 1)))
        future--;
    if (future == first) {
        stepping->first_empty = stepping->empty_series++ ? stepping->first_empty : first;
        return true;
    }
    stepping->previous = -1;
    TRY(keep_history(stepping, first, future, error));
    return !plan->table->predicting || keep_horizon(stepping, future, end, error);
}

static void report(const Stepping *stepping)
{
    const Plan *plan = stepping->plan;
    Reporter *reporter = plan->table->reporter;
    if (stepping->absent > 0)
        report_note(reporter, "%s step%s of %s had no row, and count%s as gaps",
                    format_count(stepping->absent).text, stepping->absent == 1 ? "" : "s", plan->window.every,
                    stepping->absent == 1 ? "s" : "");
    if (stepping->copies > 0)
        report_warning(reporter,
                       "%s row%s left out for repeating the time and the target of another; if they are "
                       "separate events, add up the rows of each step",
                       format_count(stepping->copies).text, stepping->copies == 1 ? " is" : "s are");
    if (stepping->cut_series > 0)
        report_note(reporter,
                    "%s series end without known columns for a whole horizon, so their latest origins have "
                    "no forecast",
                    format_count(stepping->cut_series).text);
    if (stepping->empty_series == 0)
        return;
    Error warning;
    error_set(&warning, STATUS_DATA, "%s series, starting with this row's, had no target yet and %s",
              format_count(stepping->empty_series).text,
              plan->table->predicting ? "got no forecast" : "went unused");
    row_blame(plan->table, NULL, stepping->first_empty, &warning);
    (plan->table->predicting ? report_warning : report_note)(reporter, "%s", warning.message);
}

static bool complete_sources(Stepping *stepping, Error *error)
{
    Table *table = stepping->plan->table;
    for (int split = 0; split < SPLIT_COUNT; split++) {
        const int64_t source_end = table->sources[split].first_row + table->sources[split].rows;
        for (int64_t first = table->sources[split].first_row, end = first + 1; end <= source_end; end++) {
            if (end < source_end && !(row_marks(table, end) & ROW_STARTS_SERIES))
                continue;
            TRY(complete_series(stepping, first, end, error));
            first = end;
        }
        stepping->rows.source_ends[split] = stepping->rows.count;
    }
    if (stepping->rows.count == 0 && table->rows > 0)
        return fail(error, STATUS_DATA,
                    "%s has no usable row with a target, so there is nothing to forecast from",
                    table->files.items[0]->name);
    return true;
}

bool steps_complete(Plan *plan, bool last_window, Error *error)
{
    Stepping stepping = {plan, last_window};
    if (plan->window.every) {
        TRY(plan->timetable = timetable_read(plan, error));
        stepping.moments.cells = plan->timetable->moments;
    }
    list_columns(&stepping);
    new_rows_start(&stepping.rows, plan);
    const bool listed = complete_sources(&stepping, error);
    scan_finish(&stepping.moments);
    if (listed)
        report(&stepping);
    new_rows_finish(&stepping.rows, listed);
    return listed && storage_check(&plan->table->storage, error);
}
