/* Reads time steps, and counts them on the calendar. */
#include "data/parse/time_step.h"

#include <stdio.h>
#include <time.h>

#include "data/parse/numeral.h"

enum { LARGEST_COUNT = 1000000, MONTHS = 12, WEEKS = 52, LONGEST_MONTH = 31 };

/* From the longest to the shortest. */
static const struct {
    const char *suffix;
    TimeStep step;
} units[] = {
    {"y", {STEP_MONTHS, MONTHS}},       {"q", {STEP_MONTHS, 3}},
    {"mo", {STEP_MONTHS, 1}},           {"w", {STEP_SECONDS, WEEK_SECONDS}},
    {"d", {STEP_SECONDS, DAY_SECONDS}}, {"h", {STEP_SECONDS, HOUR_SECONDS}},
    {"min", {STEP_SECONDS, 60}},        {"s", {STEP_SECONDS, 1}},
};

bool time_step_read(const char *text, TimeStep *step)
{
    *step = (TimeStep){STEP_NUMBER};
    if (numeral_read_plain(slice_of(text), '.', &step->size))
        return step->size > 0 && isfinite(step->size);
    char *suffix;
    const long long count = strtoll(text, &suffix, 10);
    for (int i = 0; count > 0 && count <= LARGEST_COUNT && i < COUNT_OF(units); i++) {
        *step = (TimeStep){units[i].step.unit, units[i].step.size * (double)count};
        if (text_equal(suffix + strspn(suffix, " "), units[i].suffix))
            return true;
    }
    return false;
}

Label time_step_spell(TimeStep step)
{
    Label label = numeral_spell(step.size, false);
    for (int i = 0; i < COUNT_OF(units); i++) {
        if (units[i].step.unit == step.unit && fmod(step.size, units[i].step.size) == 0) {
            snprintf(label.text, sizeof label.text, "%.0f%s", step.size / units[i].step.size,
                     units[i].suffix);
            break;
        }
    }
    return label;
}

int64_t time_step_season(TimeStep step)
{
    if (step.unit == STEP_NONE || step.unit == STEP_NUMBER)
        return 1;
    const double cycle = step.unit == STEP_MONTHS   ? MONTHS
                         : step.size < 60           ? HOUR_SECONDS
                         : step.size < DAY_SECONDS  ? DAY_SECONDS
                         : step.size < WEEK_SECONDS ? WEEK_SECONDS
                                                    : (double)WEEKS * WEEK_SECONDS;
    return fmod(cycle, step.size) == 0 && cycle > step.size ? (int64_t)(cycle / step.size) : 1;
}

static struct tm fields_of(double wall)
{
    struct tm fields = {0};
    gmtime_r(&(time_t){(time_t)floor(wall)}, &fields);
    return fields;
}

double time_steps_between(TimeStep step, Moment from, Moment to)
{
    if (step.unit == STEP_MONTHS) {
        const struct tm first = fields_of(from.wall), last = fields_of(to.wall);
        return (MONTHS * (last.tm_year - first.tm_year) + last.tm_mon - first.tm_mon) / step.size;
    }
    /* A day stays a day when the clocks change, while hours go on by UTC. */
    const bool by_instant = time_step_within_hour(step);
    return (by_instant ? moment_instant(to) - moment_instant(from) : to.wall - from.wall) / step.size;
}

Moment time_step_advance(TimeStep step, Moment from, int64_t steps, int day_of_month)
{
    if (step.unit != STEP_MONTHS)
        return (Moment){from.wall + step.size * (double)steps, from.offset};
    struct tm same_day = fields_of(from.wall);
    same_day.tm_mon += (int)(step.size * (double)steps);
    same_day.tm_mday = day_of_month;
    struct tm last_day = same_day;
    last_day.tm_mon++;
    last_day.tm_mday = 0;
    const time_t end = timegm(&last_day);
    return (Moment){(double)min64(timegm(&same_day), end), from.offset};
}

int intended_day_of_month(Moment time, int before)
{
    const int day = date_calendar(time.wall).day;
    const bool ends_month = date_calendar(time.wall + DAY_SECONDS).day == 1;
    return !ends_month ? day : before >= day ? before : LONGEST_MONTH;
}
