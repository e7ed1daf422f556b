/* Reads CF units of time, and spells times. */
#include "data/sources/hdf5/times.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "data/parse/slice.h"

enum { DAY = 86400 };
#define GREGORIAN_REFORM (-12219292800.0) /* 15 October 1582 */
#define FURTHEST_SECONDS 1e14

static double unit_seconds(Slice word)
{
    static const struct {
        const char *names[3];
        double seconds;
    } units[] = {{{"week"}, 7 * DAY},
                 {{"day", "d"}, DAY},
                 {{"hour", "hr", "h"}, 3600},
                 {{"minute", "min"}, 60},
                 {{"second", "sec", "s"}, 1},
                 {{"millisecond", "msec", "ms"}, 1e-3},
                 {{"microsecond", "usec", "us"}, 1e-6},
                 {{"nanosecond", "nsec", "ns"}, 1e-9}};
    if (word.length > 2 && !slice_take_suffix(&word, "s"))
        slice_take_suffix(&word, "S");
    for (int i = 0; i < COUNT_OF(units); i++)
        for (int name = 0; name < 3 && units[i].names[name]; name++)
            if (slice_equals_any_case(word, units[i].names[name]))
                return units[i].seconds;
    return 0;
}

/* As in "1-1-1 0:0:0.0" or "1992-10-08T15:15:42.5 -6:00", with any number of digits. NAN if it is not. */
static double read_epoch(const char *text, bool is_proleptic)
{
    double fields[] = {NAN, 1, 1, 0, 0, 0};
    static const char *const separators[] = {" ", "-", "-", "T ", ":", ":"};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        const char *digits = text + strspn(text, separators[i]);
        if (digits == text || !is_digit(*digits))
            break;
        fields[i] = fmin(strtod(digits, (char **)&text), 1e6);
    }
    if (isnan(fields[0]))
        return NAN;
    int year = (int)fields[0], month = (int)fields[1];
    double seconds = (double)timegm(&(struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = 1}) +
                     (fields[2] - 1) * DAY + fields[3] * 3600 + fields[4] * 60 + fields[5];
    if (!is_proleptic && seconds < GREGORIAN_REFORM) { /* a Julian date, which has more leap days behind it */
        int centuries = (year - (month < 3)) / 100, lag = centuries - centuries / 4 - 2;
        seconds += lag * DAY;
    }
    const char *sign = strpbrk(text, "+-");
    if (!sign || !is_digit(sign[1]))
        return seconds;
    char *end;
    int64_t hours = min64(strtoll(sign + 1, &end, 10), 9999);
    double minutes = *end == ':' ? (double)hours * 60 + strtod(end + 1, NULL)
                                 : (double)(end - sign > 3 ? hours / 100 * 60 + hours % 100 : hours * 60);
    return seconds + (*sign == '-' ? 60 : -60) * minutes;
}

bool times_from_cf(const char *units, const char *calendar, TimeScale *times)
{
    const char *since = units ? strcasestr(units, " since ") : NULL;
    bool is_proleptic = calendar && strcasecmp(calendar, "proleptic_gregorian") == 0;
    if (!since || (calendar && !is_proleptic && strcasecmp(calendar, "standard") != 0 &&
                   strcasecmp(calendar, "gregorian") != 0))
        return false;
    *times = (TimeScale){unit_seconds(slice_trim((Slice){units, since - units})),
                         read_epoch(since + strlen(" since"), is_proleptic)};
    return times->unit > 0 && isfinite(times->epoch);
}

Label times_spell(const TimeScale *times, double count)
{
    double seconds = count * times->unit + times->epoch;
    if (!(fabs(seconds) < FURTHEST_SECONDS))
        return isnan(count) ? (Label){""} : format_double(count);
    /* A fraction of a day or an hour is seldom exact. */
    double whole = floor(seconds), ticks = times->unit > 1 ? 1e3 : 1e6;
    int microseconds = (int)(round((seconds - whole) * ticks) * (1e6 / ticks));
    time_t instant = (time_t)whole + microseconds / 1000000;
    microseconds %= 1000000;
    struct tm fields = {0};
    (times->zone ? localtime_r : gmtime_r)(&instant, &fields);
    Label label;
    char *end = label.text + strftime(label.text, sizeof label.text, "%F", &fields);
    if (times->dates_only && instant % DAY == 0 && microseconds == 0)
        return label;
    end += sprintf(end, " %02d:%02d:%02d", fields.tm_hour, fields.tm_min, fields.tm_sec);
    if (microseconds)
        end += sprintf(end, ".%06d", microseconds);
    if (times->zone)
        sprintf(end, "%c%02ld:%02ld", fields.tm_gmtoff < 0 ? '-' : '+', labs(fields.tm_gmtoff) / 3600,
                labs(fields.tm_gmtoff) / 60 % 60);
    return label;
}
