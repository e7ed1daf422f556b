/* Reads the columns that order a window. */
#include "data/preprocess/times.h"

#include "data/encoders/datetime.h"
#include "data/table/date_parts.h"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400, FIRST_YEAR = 1600, LAST_YEAR = 2299 };

/* In a brief history, one mistyped cell is enough to get here. */
static bool refuse_as_order(const Column *column, Error *error)
{
    Label cell;
    const int64_t row = column->form == FORM_TEXT ? column_find_non_time(column, &cell) : -1;
    error_set(error, STATUS_DATA, "column '%s' orders the window, so it must hold numbers or dates",
              column->name);
    if (row >= 0) {
        error_append(error, ", but this row has '%s'", cell.text);
        row_blame(column->table, column, row, error);
    }
    error_append(error, "; for unusual dates, give it a pattern under data.columns, as in {type: datetime, "
                        "format: '%%b-%%y'} for Jan-24");
    return false;
}

static bool read_column(Plan *plan, Times *times, int index, Error *error)
{
    const Column *column = plan->order.items[index];
    const ColumnSetting *setting = plan_setting(plan, column->name);
    DateStyle style = datetime_style(setting ? &setting->choice : NULL);
    Cells **cells = &times->columns[index].values.cells;
    TimeUnit *unit = &times->columns[index].unit;
    bool is_text = column->form == FORM_TEXT;
    if (column->form == FORM_NUMBER) {
        *cells = column->cells;
        *unit = time_unit_named(column->name);
        times->columns[index].borrowed = true;
    } else if (is_text && (style.format || column->table->rows == 0 || column_holds_dates(column))) {
        style.order = plan->date_orders[index];
        *cells = column_read_dates(column, &style, error);
        plan->date_orders[index] = style.order;
        times->columns[index].dated = true;
    } else if (is_text && (*unit = column_date_part(column))) {
        *cells = column_read_date_part(column, *unit, error);
    } else {
        return refuse_as_order(column, error);
    }
    return *cells != NULL;
}

bool times_read(Plan *plan, Times *times, Error *error)
{
    *times = (Times){(int)plan->order.count};
    for (int i = 0; i < times->count; i++)
        TRY(read_column(plan, times, i, error));
    return true;
}

void times_at(Times *times, int64_t row, double *values)
{
    for (int i = 0; i < times->count; i++) {
        Scan *scan = &times->columns[i].values;
        values[i] = times->columns[i].dated ? moment_instant(SCAN_GET(scan, Moment, row))
                                            : SCAN_GET(scan, double, row);
    }
}

void times_release(Times *times)
{
    for (int i = 0; i < times->count; i++) {
        scan_finish(&times->columns[i].values);
        if (!times->columns[i].borrowed)
            cells_release(times->columns[i].values.cells);
    }
}

static double day_start(double year, double month, double day)
{
    double wall;
    bool fits = year >= FIRST_YEAR && year <= LAST_YEAR && fabs(month) <= 12 && fabs(day) <= 31;
    return fits && year == floor(year) && date_at((int)year, (int)month, (int)day, &wall) ? wall : NAN;
}

/* 20240131 or 202401. */
static double packed_date(double number)
{
    number = number < 1e6 ? 100 * number + 1 : number;
    return day_start(floor(number / 1e4), fmod(floor(number / 100), 100), fmod(number, 100));
}

double times_instant(const Times *times, const double *values)
{
    if (times->count == 1 && times->columns[0].dated)
        return isfinite(*values) ? *values : NAN;
    double parts[TIME_UNITS] = {[UNIT_YEAR] = NAN, [UNIT_HALF] = 1,        [UNIT_QUARTER] = 1,
                                [UNIT_WEEK] = 1,   [UNIT_DAY_OF_YEAR] = 1, [UNIT_DAY] = 1};
    double start = times->columns[0].dated ? values[0] : packed_date(values[0]), clock = 0;
    for (int i = !isnan(start); i < times->count; i++) {
        if (times->columns[i].dated && fabs(values[i]) <= DAY)
            clock += values[i];
        else if (times->columns[i].unit >= (isnan(start) ? UNIT_YEAR : UNIT_HOUR))
            parts[times->columns[i].unit] = values[i];
        else
            return NAN;
    }
    if (isnan(start)) {
        double month =
            parts[UNIT_MONTH] ? parts[UNIT_MONTH] : 6 * parts[UNIT_HALF] + 3 * parts[UNIT_QUARTER] - 8;
        start = day_start(parts[UNIT_YEAR], month, parts[UNIT_DAY]) +
                (7 * parts[UNIT_WEEK] + parts[UNIT_DAY_OF_YEAR] - 8) * DAY;
    }
    double instant =
        start + clock + parts[UNIT_HOUR] * HOUR + parts[UNIT_MINUTE] * MINUTE + parts[UNIT_SECOND];
    return fabs(instant) < 1e12 ? instant : NAN;
}

bool times_count_weeks(const Times *times)
{
    bool weeks = false;
    for (int i = 1; i < times->count; i++)
        weeks |= times->columns[i].unit == UNIT_WEEK;
    return weeks;
}

/* From weeks that are counted from the first of January. ISO's week 1 has the year's first Thursday. */
static double iso_monday(double wall)
{
    enum { THURSDAY = 3 };
    return isnan(wall) ? NAN : wall + ((THURSDAY + 7 - date_calendar(wall).weekday) % 7 - THURSDAY) * DAY;
}

double times_step_instant(const Times *times, const double *values)
{
    if (times->packs_weeks && times->count == 1 && !times->columns[0].dated && values[0] < 1e6) {
        const double week = fmod(values[0], 100), new_year = day_start(floor(values[0] / 100), 1, 1);
        return week >= 1 && week <= 53 ? iso_monday(new_year + (week - 1) * 7 * DAY) : NAN;
    }
    const double instant = times_instant(times, values);
    return times_count_weeks(times) ? iso_monday(instant) : instant;
}

bool clocks_may_change(double wall)
{
    enum { SUNDAY = 6, LAST_HOUR = 3 };
    Calendar at = date_calendar(wall);
    return at.weekday == SUNDAY && at.hour <= LAST_HOUR &&
           (at.month == 3 || at.month == 4 || (at.month >= 9 && at.month <= 11));
}
