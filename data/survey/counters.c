/* Recognises a count that starts again with each unit, and finds the column that names the units. */
#include <math.h>
#include <strings.h>

#include "data/survey/timeline.h"

enum { MONTHS_DIFFER_BY = 3 };

Counting profile_counting(const Profile *column)
{
    const int64_t rows = column->content == CONTENT_NUMBER && column->whole ? column->values->count : 0;
    const int64_t falls = column->runs - 1 - column->rises;
    if (rows == 0 || column->present < rows || falls == 0 || 2 * column->steps_of_one < rows ||
        10 * (column->steps_of_one + falls) < 9 * (rows - 1))
        return (Counting){0};
    Scan values = {column->values};
    double last = NAN, lowest_peak = INFINITY;
    int64_t restarts = 0;
    for (int64_t row = 0; row < rows; row++) {
        const double value = SCAN_GET(&values, double, row);
        if (value < last) {
            lowest_peak = fmin(lowest_peak, last);
            restarts += value <= column->least + 1;
        }
        last = value;
    }
    scan_finish(&values);
    return 2 * restarts > falls ? (Counting){restarts, column->most - lowest_peak > MONTHS_DIFFER_BY}
                                : (Counting){0};
}

static bool changes_at_each_restart(const Profile *column, const Profile *counter)
{
    Scan names = {column->values}, counts = {counter->values};
    double last_name = NAN, last_count = INFINITY;
    bool agrees = true;
    for (int64_t row = 0; agrees && row < counter->values->count; row++) {
        const double name = SCAN_GET(&names, double, row), count = SCAN_GET(&counts, double, row);
        agrees = (name != last_name) == (count < last_count);
        last_name = name;
        last_count = count;
    }
    scan_finish(&names);
    scan_finish(&counts);
    return agrees;
}

Profile *survey_name_stretches(const Survey *survey, const Profile *counter)
{
    for (int64_t i = 0; i < survey->columns.count; i++) {
        Profile *column = &survey->columns.items[i];
        if (may_name_series(survey, column) && column->runs == column->distinct &&
            changes_at_each_restart(column, counter))
            return column;
    }
    return NULL;
}

/* Stretches of one length with nothing to name them are rather the row numbers of files that were joined. */
bool profile_is_age(const Survey *survey, const Profile *column)
{
    const Counting counting = profile_counting(column);
    if (counting.restarts == 0 || column->column->source_columns[0]->heads_rows)
        return false;
    return counting.ragged || name_suggests_time(column->name) || strcasecmp(column->name, "age") == 0 ||
           survey_name_stretches(survey, column);
}
