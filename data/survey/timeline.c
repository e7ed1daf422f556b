/* Finds the columns that order a time series, and those that tell several series apart. */
#include "data/survey/timeline.h"

#include <math.h>

#include "data/table/date_parts.h"

enum {
    SHORTEST_SERIES = 4,
    FIRST_EXCEL_DAY = 18264,
    LAST_EXCEL_DAY = 54789 /* 1950, 2050 */
};

typedef struct {
    Region *region;
    Survey *survey;
    int64_t window;
    Profile *parts[TIME_UNITS]; /* the first column that holds each part of a date */
    Profile *clock;             /* one with times of day */
} Timeline;

static Profile *columns_end(const Survey *survey)
{
    return survey->columns.items + survey->columns.count;
}

static bool may_order(const Survey *survey, const Profile *column)
{
    return column != survey->target && !column->left_out && column->present == survey->rows &&
           column->distinct > 1;
}

/* A column of dates, and not of times of day alone, which may reach 24:00. */
static bool is_date(const Profile *column)
{
    return column->content == CONTENT_DATE &&
           (column->left_out || column->least < 0 || column->most > DAY_SECONDS);
}

/* Also "fiscal_year" and "Order Month", but not "sales_per_year". */
static TimeUnit unit_named(const char *name)
{
    const char *gap = strpbrk(name, "_ ");
    const TimeUnit whole = time_unit_named(name);
    return whole || !gap || strlen(gap) <= 3 ? whole : time_unit_named(gap + 1);
}

/* M1 to M5 may be machines, so cells that are no month names must cover the year, or the name must agree. */
static TimeUnit find_unit(const Profile *column)
{
    static const int64_t complete[TIME_UNITS] = {[UNIT_QUARTER] = 4, [UNIT_MONTH] = 12, [UNIT_WEEK] = 52};
    const TimeUnit named = unit_named(column->name);
    if (column->content == CONTENT_NUMBER)
        return column->whole && (named != UNIT_MONTH || column->most <= 12) ? named : UNIT_NONE;
    if (column->content != CONTENT_CATEGORY || !column->spelt)
        return UNIT_NONE;
    const TimeUnit unit = column_date_part(column->spelt);
    return unit == named || (complete[unit] && column->distinct >= complete[unit]) ? unit : UNIT_NONE;
}

static void find_parts(Timeline *timeline)
{
    for (Profile *column = timeline->survey->columns.items; column < columns_end(timeline->survey);
         column++) {
        if (!may_order(timeline->survey, column))
            continue;
        const TimeUnit unit = find_unit(column);
        const Profile *rival = timeline->parts[unit];
        if (unit && (!rival || (!time_unit_named(rival->name) && time_unit_named(column->name))))
            timeline->parts[unit] = column;
        if (column->content == CONTENT_DATE && !is_date(column) && !timeline->clock)
            timeline->clock = column;
    }
}

/* Whether the year goes up in the middle of the calendar's, as a fiscal one does: sorting would shuffle it.
 */
static bool is_fiscal(const Profile *year, const Profile *part)
{
    Cells *numbers = part->content == CONTENT_NUMBER
                         ? part->values
                         : column_read_date_part(part->spelt, find_unit(part), &(Error){0});
    Scan years = {year->values}, parts = {numbers};
    double last_year = NAN, last_part = NAN;
    int64_t midway = 0, elsewhere = 0;
    for (int64_t row = 0; numbers && row < numbers->count; row++) {
        const double this_year = SCAN_GET(&years, double, row), this_part = SCAN_GET(&parts, double, row);
        if (fabs(this_year - last_year) == 1)
            ++*(this_part - last_part == this_year - last_year ? &midway : &elsewhere);
        last_year = this_year;
        last_part = this_part;
    }
    scan_finish(&years);
    scan_finish(&parts);
    return midway > elsewhere && part->distinct > 2;
}

/* Adds the time of day to a day. A finer part that is not needed does no harm, but a missing one would. */
static bool try_with_clock(Timeline *timeline, ProfileList order, int64_t fewest_rows)
{
    if (timeline->clock && timeline->clock != order.items[0])
        APPEND(timeline->region, order, timeline->clock);
    for (int unit = UNIT_HOUR; !timeline->clock && unit <= UNIT_SECOND && timeline->parts[unit]; unit++)
        APPEND(timeline->region, order, timeline->parts[unit]);
    return survey_try_order(timeline->region, timeline->survey, order, fewest_rows);
}

static ProfileList list_of(Region *region, Profile *column)
{
    ProfileList list = {0};
    APPEND(region, list, column);
    return list;
}

/* A column that repeats may need the time of day, or a number such as `period`, beside it. */
static bool try_column(Timeline *timeline, Profile *first, int64_t fewest_rows)
{
    Region *region = timeline->region;
    Survey *survey = timeline->survey;
    if (survey_try_order(region, survey, list_of(region, first), fewest_rows))
        return true;
    const bool dated = first->content == CONTENT_DATE || first == timeline->parts[UNIT_YEAR];
    if (!dated && first->runs != first->rises + 1) /* it may come round, as `day` does */
        return false;
    if ((timeline->clock || timeline->parts[UNIT_HOUR]) && first != timeline->parts[UNIT_HOUR] &&
        try_with_clock(timeline, list_of(region, first), fewest_rows))
        return true;
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++) {
        if (!dated || column == first || column->content != CONTENT_NUMBER || !may_order(survey, column) ||
            !name_suggests_time(column->name))
            continue;
        ProfileList order = list_of(region, first);
        APPEND(region, order, column);
        if (survey_try_order(region, survey, order, fewest_rows))
            return true;
    }
    return false;
}

static bool try_dates(Timeline *timeline, int64_t fewest_rows)
{
    for (Profile *column = timeline->survey->columns.items; column < columns_end(timeline->survey); column++)
        if (may_order(timeline->survey, column) && is_date(column) &&
            try_column(timeline, column, fewest_rows))
            return true;
    return false;
}

/* The year, with the finest parts that divide it. */
static ProfileList list_calendar(const Timeline *timeline)
{
    static const TimeUnit choices[][2] = {
        {UNIT_MONTH, UNIT_DAY}, {UNIT_DAY_OF_YEAR}, {UNIT_WEEK}, {UNIT_MONTH},
        {UNIT_QUARTER},         {UNIT_HALF},        {UNIT_DAY}};
    Profile *const *parts = timeline->parts;
    for (int i = 0; parts[UNIT_YEAR] && i < COUNT_OF(choices); i++) {
        if (!parts[choices[i][0]] || (choices[i][1] && !parts[choices[i][1]]))
            continue;
        ProfileList order = list_of(timeline->region, parts[UNIT_YEAR]);
        for (int k = 0; k < 2 && choices[i][k]; k++)
            APPEND(timeline->region, order, parts[choices[i][k]]);
        return order;
    }
    return (ProfileList){0};
}

static bool try_numbers(Timeline *timeline)
{
    for (Profile *column = timeline->survey->columns.items; column < columns_end(timeline->survey); column++)
        if (may_order(timeline->survey, column) && column->content == CONTENT_NUMBER &&
            (name_suggests_time(column->name) || name_suggests_date(column->name) ||
             column == timeline->parts[UNIT_YEAR]) &&
            try_column(timeline, column, timeline->window))
            return true;
    return false;
}

/* Stores 1 to 50 on one day after another look like a count too, unless its stretches are `ragged`. */
static bool try_counters(Timeline *timeline, bool ragged)
{
    Survey *survey = timeline->survey;
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++) {
        if (!may_order(survey, column) || name_suggests_cycle(column->name) ||
            (name_suggests_unit(column->name) && !name_suggests_numbering(column->name)))
            continue;
        const Counting counting = profile_counting(column);
        Profile *name =
            counting.restarts && counting.ragged == ragged ? survey_name_stretches(survey, column) : NULL;
        if (!name || (!name_suggests_unit(name->name) && name->content == CONTENT_NUMBER &&
                      name->distinct * timeline->window >= survey->rows))
            continue;
        survey->order = list_of(timeline->region, column);
        survey->series = list_of(timeline->region, name);
        survey->series_count = name->distinct;
        return true;
    }
    return false;
}

/* A count that starts again with each combination of several columns, such as a subject and a trial. */
static bool try_counters_with_keys(Timeline *timeline)
{
    Survey *survey = timeline->survey;
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++)
        if (may_order(survey, column) && !name_suggests_cycle(column->name) &&
            !time_unit_named(column->name) && !name_suggests_unit(column->name) &&
            profile_counting(column).restarts > 0 &&
            survey_try_order(timeline->region, survey, list_of(timeline->region, column), timeline->window))
            return true;
    return false;
}

/* A count that goes up by one whenever each of the units has had its row. */
static bool try_rounds(Timeline *timeline)
{
    Survey *survey = timeline->survey;
    bool has_units = false;
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++)
        has_units |= name_suggests_unit(column->name) && column->runs > column->distinct;
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++)
        if (has_units && may_order(survey, column) && column->content == CONTENT_NUMBER &&
            column->runs < survey->rows && column->steps_of_one == column->runs - 1 &&
            !name_suggests_unit(column->name) &&
            survey_try_order(timeline->region, survey, list_of(timeline->region, column), timeline->window))
            return true;
    return false;
}

/* With no time to go by, a name that fills one stretch of the file after another. */
static void find_stretches(Timeline *timeline)
{
    Survey *survey = timeline->survey;
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++) {
        if (column->runs == column->distinct && column->distinct > survey->series_count &&
            column->distinct * timeline->window < survey->rows && may_name_series(survey, column) &&
            (column->content != CONTENT_NUMBER || name_suggests_unit(column->name) || column->coded)) {
            survey->series = list_of(timeline->region, column);
            survey->series_count = column->distinct;
        }
    }
}

static bool find_order(Timeline *timeline)
{
    const ProfileList calendar = list_calendar(timeline);
    if (try_counters(timeline, true) || try_dates(timeline, timeline->window))
        return true;
    if (calendar.count > 0 && is_fiscal(calendar.items[0], calendar.items[1]))
        return false;
    if (calendar.count > 0 && try_with_clock(timeline, calendar, timeline->window))
        return true;
    return try_numbers(timeline) || try_counters(timeline, false) || try_rounds(timeline) ||
           (timeline->window > SHORTEST_SERIES && try_dates(timeline, SHORTEST_SERIES)) ||
           try_counters_with_keys(timeline);
}

/* What the column shows of an order or of series, in words that follow its name; or NULL. */
static const char *describe_missed_order(const Survey *survey, const Profile *column)
{
    const Counting counting = may_order(survey, column) ? profile_counting(column) : (Counting){0};
    const bool counts_time =
        counting.restarts > 0 && name_suggests_time(column->name) && !name_suggests_cycle(column->name);
    if ((counting.ragged || counts_time) && !time_unit_named(column->name))
        return "starts again like the count of a new series, but no column names the series";
    const bool in_order = !column->left_out && column->rises == column->present - 1;
    if (is_date(column) && !in_order && column->distinct != 1)
        return "holds dates that repeat, have gaps or need options under data.columns";
    const bool is_text = column->content == CONTENT_CATEGORY || column->content == CONTENT_SENTENCE;
    if (is_text && column != survey->target && name_suggests_date(column->name) && profile_is_varied(column))
        return "is named like a time, but needs {type: datetime} and a 'format' under data.columns to be "
               "read as one";
    return NULL;
}

/* Where neither an order nor series were found, though the table shows signs of them. */
static void warn_of_file_order(Region *region, Survey *survey)
{
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++) {
        const char *sign = describe_missed_order(survey, column);
        if (!sign)
            continue;
        APPEND(region, survey->warnings,
               region_format(
                   region,
                   "column '%.100s' %s, so windows follow the file's order and may join unrelated rows; "
                   "window.series and window.order_by part and sort them",
                   column->name, sign));
        return;
    }
}

/* Sensors that report at times of their own never share one, so the times cannot show that they are series.
 */
static void warn_of_mixed_series(const Timeline *timeline)
{
    Survey *survey = timeline->survey;
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++) {
        if (!name_suggests_series(column->name) || !may_name_series(survey, column) ||
            column->distinct * timeline->window >= survey->rows)
            continue;
        APPEND(timeline->region, survey->warnings,
               region_format(
                   timeline->region,
                   "windows mix the rows of all values of column '%.100s'; if each has a series of its "
                   "own, name the column in window.series",
                   column->name));
        return;
    }
}

/* The hour or month that orders the rows has its pattern, and a count within series of unequal length is an
 * age. */
static void assign_roles(const Survey *survey)
{
    for (int64_t i = 0; i < survey->series.count; i++)
        survey->series.items[i]->only_arranges = true;
    for (int64_t i = 0; i < survey->order.count; i++) {
        Profile *column = survey->order.items[i];
        const TimeUnit unit = column->content == CONTENT_DATE ? UNIT_HOUR : find_unit(column);
        const bool cycles = i > 0 && (unit == UNIT_HOUR || unit == UNIT_MONTH || unit == UNIT_QUARTER);
        const bool ages = i == 0 && survey->series.count > 0 && !time_unit_named(column->name) &&
                          profile_counting(column).ragged;
        column->only_arranges = !cycles && !ages;
        column->arranges_too = cycles || ages;
        if (cycles && column->content == CONTENT_NUMBER)
            column->encoder = "category";
    }
}

static ProfileList list_named(const Timeline *timeline, TextList names)
{
    ProfileList list = {0};
    for (int64_t i = 0; i < names.count; i++)
        APPEND(timeline->region, list, survey_find_column(timeline->survey, names.items[i]));
    return list;
}

/* A day that is named alone may need its hour. If nothing tells its rows apart, training says so. */
static void take_stated_order(Timeline *timeline, const RowWindow *window)
{
    Survey *survey = timeline->survey;
    const ProfileList order = list_named(timeline, window->order_by);
    if (!(order.count == 1 ? try_column(timeline, order.items[0], 1)
                           : survey_try_order(timeline->region, survey, order, 1)))
        survey->order = order;
}

void survey_find_timeline(Region *region, Survey *survey, const RowWindow *window)
{
    /* Series go by how their names are written: 01 is not 1, and a double takes long neighbours for one. */
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++) {
        if (column == survey->target || column->content != CONTENT_NUMBER || !column->coded ||
            name_suggests_time(column->name))
            continue;
        Profile written = *column;
        profile_make_category(&written);
        if (written.distinct > column->distinct)
            *column = written;
    }
    Timeline timeline = {region, survey, window->length};
    find_parts(&timeline);
    if (window->order_by.count > 0)
        take_stated_order(&timeline, window);
    else if (!find_order(&timeline))
        find_stretches(&timeline);
    if (window->series.count > 0)
        survey->series = list_named(&timeline, window->series);
    if (survey->order.count + survey->series.count == 0)
        warn_of_file_order(region, survey);
    if (survey->series.count == 0 && survey->warnings.count == 0)
        warn_of_mixed_series(&timeline);
    assign_roles(survey);
}

void survey_warn_of_day_numbers(Region *region, Survey *survey)
{
    for (Profile *column = survey->columns.items; column < columns_end(survey); column++)
        if (column != survey->target && column->content == CONTENT_NUMBER &&
            name_suggests_date(column->name) && column->least >= FIRST_EXCEL_DAY &&
            column->most <= LAST_EXCEL_DAY)
            APPEND(region, survey->warnings,
                   region_format(
                       region,
                       "column '%.100s' seems to hold a spreadsheet's day numbers; to read them as dates, "
                       "make it {type: datetime, format: excel} under data.columns%s",
                       column->name, column->left_out ? ", and take it out of data.ignore" : ""));
}
