/* Lists the rows that each series is to have. added_rows.c then rebuilds the table from that list. */
#include "data/preprocess/steps.h"

#include "data/preprocess/stepping.h"
#include "data/preprocess/times.h"
#include "data/preprocess/timetable.h"
#include "data/preprocess/timing.h"

/* A mistyped year or step must not fill the disk: beyond a million, a row may bring only so many others. */
enum { FREELY_ADDED = 1 << 20, MOST_ADDED_PER_ROW = 100 };

/* When predicting, targets are not read. Their past as an input tells, or else any input that ends with it.
 */
static void list_columns(Stepping *stepping)
{
    const Plan *plan = stepping->plan;
    const RowWindow *window = &plan->window;
    ColumnList targets = {0}, others = {0}, ahead = {0};
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        const Timing timing = feature_timing(plan, feature);
        if (!feature_is_read(feature) || timing == TIMING_STATIC)
            continue;
        const bool is_target =
            plan->table->predicting ? feature_is_history(plan, feature) : feature->is_target;
        ColumnList *list = is_target ? &targets : timing == TIMING_PAST ? &others : &ahead;
        const ColumnList own = feature_columns(feature);
        for (int64_t k = 0; k < own.count; k++)
            APPEND(plan->region, *list, own.items[k]);
    }
    for (int64_t i = 0; i < ahead.count; i++)
        if (!window->every || !names_include(window->order_by, ahead.items[i]->name))
            APPEND(plan->region, stepping->known, ahead.items[i]);
    const ColumnList witnesses = targets.count ? targets : others;
    for (int64_t i = 0; window->horizon > 0 && i < witnesses.count; i++)
        if (!names_include(window->known, witnesses.items[i]->name))
            APPEND(plan->region, stepping->witnesses, witnesses.items[i]);
}

static void survey_history(Stepping *stepping)
{
    const Plan *plan = stepping->plan;
    const ColumnList known = stepping->known;
    int64_t rows = 0, *blanks = NEW_ARRAY(plan->region, int64_t, known.count);
    for (int64_t row = 0; row < plan->table->rows; row++) {
        if (stepping_drops(stepping, row) || stepping_lacks_target(stepping, row))
            continue;
        if (rows++ == 0 || stepping_time_of(stepping, row).wall > stepping->latest_origin.wall)
            stepping->latest_origin = stepping_time_of(stepping, row);
        for (int64_t i = 0; i < known.count; i++)
            blanks[i] += column_is_blank(known.items[i], row);
    }
    for (int64_t i = 0; i < known.count; i++)
        if (2 * blanks[i] <= rows)
            APPEND(plan->region, stepping->required, known.items[i]);
}

static void add_blank_rows(Stepping *stepping, int64_t count)
{
    for (int64_t step = 1; step <= count; step++)
        new_rows_add_blank(&stepping->rows, stepping->previous, stepping_time_after(stepping, step));
}

static bool keep_history(Stepping *stepping, int64_t first, int64_t end, Error *error)
{
    const Plan *plan = stepping->plan;
    for (int64_t row = first, steps; row < end; row++) {
        if (stepping_drops(stepping, row))
            continue;
        TRY(stepping_count(stepping, row, &steps, error));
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
        stepping_keep(stepping, row);
        if (stepping->closures.cycle)
            closures_add_row(&stepping->closures, steps, !stepping_lacks_target(stepping, row));
    }
    stepping->origin = stepping->previous_time;
    return true;
}

/* The first of the known columns that a row lacks. With no row (-1), that is the very first. */
static const Column *find_lacking(const Stepping *stepping, int64_t row)
{
    if (row < 0)
        return stepping->known.count ? stepping->known.items[0] : NULL;
    for (int64_t i = 0; i < stepping->required.count; i++)
        if (column_is_blank(stepping->required.items[i], row))
            return stepping->required.items[i];
    return NULL;
}

/* `step` counts from the origin, and `ahead` from the previous row. */
static bool refuse_unknown(const Stepping *stepping, const Column *column, int64_t row, int64_t step,
                           int64_t ahead, Error *error)
{
    const Plan *plan = stepping->plan;
    error_set(error, STATUS_DATA, "the forecast needs '%s' for ", column->name);
    if (stepping->moments.cells)
        error_append(error, "%s, ", timetable_spell_whole(plan, stepping_time_after(stepping, ahead)));
    error_append(error, "step %" PRId64 " of %" PRId64 ", but %s", step, plan->window.horizon,
                 row < 0 ? "no usable row for it follows this one" : "this row has none");
    error_append(error, "; after its last target");
    if (stepping->moments.cells)
        error_append(error, " (%s)", timetable_spell_whole(plan, stepping->origin));
    error_append(error, ", each series needs a row for every step, with the known columns filled in and the "
                        "target blank");
    row_blame(plan->table, column, row < 0 ? stepping->previous : row, error);
    return false;
}

/* Of an absent step, one of `absent` in a row: the series never has it, or the clocks skip it. */
static bool is_closed(const Stepping *stepping, int64_t step, int64_t ahead, int64_t absent, bool row_follows)
{
    const TimeStep every = stepping->plan->window.step;
    if (!stepping->closures.cycle)
        return false;
    const bool skipped = row_follows && time_step_within_hour(every) &&
                         (double)absent * every.size == HOUR_SECONDS &&
                         clocks_may_change(stepping_time_after(stepping, ahead).wall);
    return skipped || closures_include(&stepping->closures, step);
}

/* Takes the horizon from rows `next` to `end`, and adds those that are absent if no column is needed of them.
 */
static bool keep_horizon(Stepping *stepping, int64_t next, int64_t end, Error *error)
{
    for (int64_t step = 1, steps = 0; step <= stepping->plan->window.horizon; step += steps) {
        while (next < end && stepping_drops(stepping, next))
            next++;
        const int64_t left = stepping->plan->window.horizon - step + 1;
        steps = left + 1;
        if (next < end)
            TRY(stepping_count(stepping, next, &steps, error));
        for (int64_t ahead = 1; ahead <= min64(steps, left); ahead++) {
            const int64_t row = ahead == steps ? next : -1, own_step = step + ahead - 1;
            const bool closed = row < 0 && is_closed(stepping, own_step, ahead, steps - 1, next < end);
            const Column *lacking = closed ? NULL : find_lacking(stepping, row);
            if (lacking && stepping->last_window)
                return refuse_unknown(stepping, lacking, row, own_step, ahead, error);
            stepping->cut_series += lacking != NULL;
            if (lacking)
                return true;
            if (closed)
                APPEND(stepping->plan->region, stepping->plan->timetable->closed_rows, stepping->rows.count);
            if (row < 0)
                new_rows_add_blank(&stepping->rows, stepping->previous, stepping_time_after(stepping, ahead));
            else
                stepping_keep(stepping, row);
        }
        next += steps <= left;
    }
    return true;
}

static void count_series(SeriesCount *series, int64_t row)
{
    series->first_row = series->count++ ? series->first_row : row;
}

/* Whether a series stopped before the others did, as an item that is no longer sold. */
static bool has_ended(Stepping *stepping, int64_t origin, int64_t planned_rows)
{
    const RowWindow *window = &stepping->plan->window;
    if (!stepping->last_window || !stepping->moments.cells || window->horizon == 0)
        return false;
    const double lag =
        round(time_steps_between(window->step, stepping_time_of(stepping, origin), stepping->latest_origin));
    const bool long_ago = lag >= (double)window->horizon;
    if (stepping->known.count == 0) /* the counts of two series need not be of one clock */
        return long_ago && window->step.unit != STEP_NUMBER;
    return lag > 0 && planned_rows < (long_ago ? window->horizon : 1);
}

static bool complete_series(Stepping *stepping, int64_t first, int64_t end, Error *error)
{
    const Plan *plan = stepping->plan;
    int64_t future = end;
    if (plan->table->predicting && stepping->witnesses.count == 0 && stepping->known.count > 0)
        future = max64(first, end - plan->window.horizon); /* every input is known, so only the count tells */
    while (future > first &&
           (stepping_drops(stepping, future - 1) || stepping_lacks_target(stepping, future - 1)))
        future--;
    if (future == first) {
        count_series(&stepping->empty, first);
        return true;
    }
    if (has_ended(stepping, future - 1, end - future)) {
        count_series(&stepping->ended, future - 1);
        if (stepping->known.count > 0)
            return true;
    }
    stepping->previous = -1;
    if (stepping->closures.cycle)
        closures_start_series(&stepping->closures);
    TRY(keep_history(stepping, first, future, error));
    return !plan->table->predicting || keep_horizon(stepping, future, end, error);
}

static void report_series(const Plan *plan, SeriesCount series, const char *what)
{
    if (series.count == 0)
        return;
    Error warning;
    error_set(&warning, STATUS_DATA, "%s series, starting with this row's, %s",
              format_count(series.count).text, what);
    row_blame(plan->table, NULL, series.first_row, &warning);
    (plan->table->predicting ? report_warning : report_note)(plan->table->reporter, "%s", warning.message);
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
    if (stepping->repeated_by_clocks > 0)
        report_note(reporter, "where the clocks go back, the repeated hour is left out (rows: %s)",
                    format_count(stepping->repeated_by_clocks).text);
    if (plan->timetable && plan->timetable->closed_rows.count > 0)
        report_note(reporter,
                    "forecasts are blank where a series never has a row, as on a day of rest (steps: %s)",
                    format_count(plan->timetable->closed_rows.count).text);
    report_series(plan, stepping->empty,
                  plan->table->predicting ? "had no target yet and got no forecast"
                                          : "had no target yet and went unused");
    report_series(plan, stepping->ended,
                  stepping->known.count > 0
                      ? "ended before the others, had no plan and got no forecast"
                      : "ended over a horizon before the others, and got a forecast from there");
}

static bool complete_sources(Stepping *stepping, Error *error)
{
    Table *table = stepping->plan->table;
    for (int split = 0; split < SPLIT_COUNT; split++) {
        const int64_t source_end = table->sources[split].first_row + table->sources[split].rows;
        for (int64_t first = table->sources[split].first_row, end; first < source_end; first = end) {
            end = series_end(table, first, source_end);
            TRY(complete_series(stepping, first, end, error));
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
    if (last_window || (plan->table->predicting && stepping.known.count > 0))
        survey_history(&stepping);
    if (last_window && plan->window.every)
        stepping.closures = closures_new(plan->region, &plan->window);
    new_rows_start(&stepping.rows, plan);
    const bool listed = complete_sources(&stepping, error);
    scan_finish(&stepping.moments);
    if (listed)
        report(&stepping);
    new_rows_finish(&stepping.rows, listed);
    return listed && storage_check(&plan->table->storage, error);
}
