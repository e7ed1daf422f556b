/* Writes digits by hand, since strftime would take longer than reading the rest of a row. */
#include "data/parse/date_spell.h"

#include <stdlib.h>
#include <string.h>

#include "data/parse/date.h"

enum { FIRST_DAY = -719162, LAST_DAY = 2932896 }; /* of the years 1 and 9999 */

static char *put_pair(char *out, char before, int64_t value)
{
    if (before)
        *out++ = before;
    *out++ = (char)('0' + value / 10);
    *out++ = (char)('0' + value % 10);
    return out;
}

static int64_t within_day(int64_t microseconds)
{
    const int64_t rest = microseconds % DAY_MICROSECONDS;
    return rest < 0 ? rest + DAY_MICROSECONDS : rest;
}

char *date_spell_day(char *out, int64_t microseconds)
{
    const int64_t day = microseconds / DAY_MICROSECONDS - (microseconds % DAY_MICROSECONDS < 0);
    if (day < FIRST_DAY || day > LAST_DAY)
        return stpcpy(out, "out of range");
    const Calendar at = date_calendar((double)day * 86400);
    /* A month's middle is never near enough to the turn of a year for the mean length to mislead. */
    const int64_t year = 1 + (day - at.day + 15 - FIRST_DAY) * 400 / 146097;
    out = put_pair(put_pair(out, 0, year / 100), 0, year % 100);
    return put_pair(put_pair(out, '-', at.month), '-', at.day);
}

char *date_spell_clock(char *out, int64_t microseconds)
{
    const int64_t time = within_day(microseconds);
    const int64_t seconds = time / SECOND_MICROSECONDS, fraction = time % SECOND_MICROSECONDS;
    out = put_pair(put_pair(put_pair(out, 0, seconds / 3600), ':', seconds / 60 % 60), ':', seconds % 60);
    if (fraction == 0)
        return out;
    return put_pair(put_pair(put_pair(out, '.', fraction / 10000), 0, fraction / 100 % 100), 0,
                    fraction % 100);
}

char *date_spell_moment(char *out, int64_t microseconds)
{
    out = date_spell_day(out, microseconds);
    *out++ = ' ';
    return date_spell_clock(out, microseconds);
}

char *date_spell_offset(char *out, int64_t seconds)
{
    const int64_t minutes = llabs(seconds) / 60;
    return put_pair(put_pair(out, seconds < 0 ? '-' : '+', minutes / 60 % 100), ':', minutes % 60);
}
