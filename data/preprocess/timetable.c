/* Joins the columns of order_by into one time, and takes a time apart again. */
#include "data/preprocess/timetable.h"

#include <stdio.h>
#include <time.h>

#include "data/parse/numeral.h"
#include "data/preprocess/times.h"

enum { LARGEST_PACKED_MONTH = 999999 };

static Moment moment_at(const Timetable *timetable, Times *times, int64_t row, double *values)
{
    times_at(times, row, values);
    if (timetable->step.unit == STEP_NUMBER)
        return (Moment){values[0], NAN};
    const double offset =
        times->columns[0].dated ? SCAN_GET(&times->columns[0].values, Moment, row).offset : NAN;
    return (Moment){times_step_instant(times, values) + (isnan(offset) ? 0 : offset), offset};
}

static void choose_spellings(Timetable *timetable, const Times *times, bool has_clock, double first_value)
{
    for (int i = 0; i < times->count; i++) {
        TimeSpelling *spelling = &timetable->columns[i].spelling;
        if (timetable->step.unit == STEP_NUMBER)
            *spelling = SPELT_NUMBER;
        else if (times->columns[i].dated)
            *spelling = i > 0 ? SPELT_CLOCK : has_clock && times->count == 1 ? SPELT_DATE_TIME : SPELT_DATE;
        else if (i == 0 && first_value > LARGEST_PACKED_MONTH / 10.0)
            *spelling = first_value > LARGEST_PACKED_MONTH ? SPELT_PACKED_DAY
                        : times->packs_weeks               ? SPELT_PACKED_WEEK
                                                           : SPELT_PACKED_MONTH;
        else
            *spelling = SPELT_PART;
        timetable->columns[i].unit = times->columns[i].unit;
    }
}

static bool read_moments(Plan *plan, Timetable *timetable, Times *times, Error *error)
{
    Table *table = plan->table;
    const TimeStep step = timetable->step;
    const Place place = option_place(plan->settings->written_window, "every");
    if (step.unit == STEP_NUMBER && (times->count > 1 || times->columns[0].dated))
        return fail_at(error, place, "'%s' holds dates, so 'every' needs a unit, as in 1h, 1d, 1w or 1mo",
                       columns_named(plan->region, plan->order));
    timetable->by_week = times_count_weeks(times);
    times->packs_weeks = step.unit == STEP_SECONDS && fmod(step.size, WEEK_SECONDS) == 0;

    Scan moments = {timetable->moments = cells_new_unset(&table->storage, sizeof(Moment), table->rows)};
    bool going = true, has_clock = step.unit == STEP_SECONDS && fmod(step.size, DAY_SECONDS) != 0;
    double values[MAX_WINDOW_KEYS] = {0}, first_value = 0;
    for (int64_t row = 0; going && row < table->rows; row++) {
        const Moment moment = moment_at(timetable, times, row, values);
        SCAN_SET(&moments, Moment, row, moment);
        if (!isfinite(moment.wall)) {
            going = table_reject(table, plan->order.items[0], row, error,
                                 "'%s' holds no date here, which 'every: %s' needs; for a count, give "
                                 "'every' as a plain number",
                                 columns_named(plan->region, plan->order), plan->window.every);
            continue;
        }
        first_value = first_value ? first_value : values[0];
        has_clock = has_clock || (int64_t)moment.wall % DAY_SECONDS != 0;
    }
    scan_finish(&moments);
    choose_spellings(timetable, times, has_clock, first_value);
    return going;
}

Timetable *timetable_read(Plan *plan, Error *error)
{
    Timetable *timetable = NEW(plan->region, Timetable);
    timetable->step = plan->window.step;
    Times times;
    if (!times_read(plan, &times, error))
        return NULL;
    const bool read = read_moments(plan, timetable, &times, error);
    times_release(&times);
    return read ? timetable : NULL;
}

static int compare_rows(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

bool timetable_is_closed(const Timetable *timetable, int64_t row)
{
    const IntegerList rows = timetable->closed_rows;
    return rows.count > 0 && bsearch(&row, rows.items, (size_t)rows.count, sizeof row, compare_rows);
}

static Label spell_part(const Timetable *timetable, TimeUnit unit, const struct tm *at)
{
    Label label;
    const int parts[TIME_UNITS] = {[UNIT_YEAR] = 1900 + at->tm_year,
                                   [UNIT_HALF] = at->tm_mon / 6 + 1,
                                   [UNIT_QUARTER] = at->tm_mon / 3 + 1,
                                   [UNIT_MONTH] = at->tm_mon + 1,
                                   [UNIT_DAY_OF_YEAR] = at->tm_yday + 1,
                                   [UNIT_DAY] = at->tm_mday,
                                   [UNIT_HOUR] = at->tm_hour,
                                   [UNIT_MINUTE] = at->tm_min,
                                   [UNIT_SECOND] = at->tm_sec};
    if (!timetable->by_week || (unit != UNIT_YEAR && unit != UNIT_WEEK))
        return numeral_spell(parts[unit], false);
    strftime(label.text, sizeof label.text, unit == UNIT_YEAR ? "%G" : "%V", at);
    return numeral_spell(strtod(label.text, NULL), false);
}

Label timetable_spell(const Timetable *timetable, int64_t column, Moment moment)
{
    Label label = {0};
    struct tm at = {0};
    const TimeSpelling spelling = timetable->columns[column].spelling;
    if (spelling != SPELT_NUMBER)
        gmtime_r(&(time_t){(time_t)floor(moment.wall)}, &at);
    switch (spelling) {
    case SPELT_NUMBER: /* 15 digits leave out the rounding of adding up steps such as 0.1 */
        snprintf(label.text, sizeof label.text, "%.15g", moment.wall);
        break;
    case SPELT_PART:
        return spell_part(timetable, timetable->columns[column].unit, &at);
    case SPELT_PACKED_DAY:
    case SPELT_PACKED_MONTH:
        strftime(label.text, sizeof label.text, spelling == SPELT_PACKED_DAY ? "%Y%m%d" : "%Y%m", &at);
        break;
    case SPELT_PACKED_WEEK:
        strftime(label.text, sizeof label.text, "%G%V", &at);
        break;
    case SPELT_DATE:
    case SPELT_CLOCK:
        strftime(label.text, sizeof label.text, spelling == SPELT_DATE ? "%F" : "%T", &at);
        break;
    case SPELT_DATE_TIME: {
        const size_t length = strftime(label.text, sizeof label.text, "%F %T", &at);
        const int minutes = isnan(moment.offset) ? 0 : (int)(fabs(moment.offset) / 60);
        if (!isnan(moment.offset))
            snprintf(label.text + length, sizeof label.text - length, "%c%02d:%02d",
                     moment.offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
    }
    }
    return label;
}

const char *timetable_spell_whole(const Plan *plan, Moment time)
{
    const char *text = "";
    for (int64_t i = 0; i < plan->order.count; i++)
        text = region_format(plan->region, "%s%s%s", text, i ? " " : "",
                             timetable_spell(plan->timetable, i, time).text);
    return text;
}
