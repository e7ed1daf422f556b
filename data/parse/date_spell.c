/* Writes digits by hand, since strftime would take longer than reading the rest of a row. */
#include "data/parse/date_spell.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_DAY = -719162, LAST_DAY = 2932896 }; /* of the years 1 and 9999 */
enum { MARCH_OF_YEAR_0 = -719468 };

static char *put_pair(char *out, char before, uint32_t value)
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
    /* Neri and Schneider's method, which counts quarter days and starts each year in March. */
    const uint32_t in_era = 4 * (uint32_t)(day - MARCH_OF_YEAR_0) + 3, in_century = in_era % 146097 | 3;
    const uint32_t in_year = in_century % 1461 / 4, month_and_day = 2141 * in_year + 197913;
    const uint32_t month = month_and_day >> 16, is_next_year = month > 12;
    const uint32_t year = 100 * (in_era / 146097) + in_century / 1461 + is_next_year;
    out = put_pair(put_pair(out, 0, year / 100), 0, year % 100);
    return put_pair(put_pair(out, '-', month - 12 * is_next_year), '-', (month_and_day & 0xffff) / 2141 + 1);
}

char *date_spell_clock(char *out, int64_t microseconds)
{
    const int64_t time = within_day(microseconds);
    const uint32_t seconds = (uint32_t)(time / SECOND_MICROSECONDS), fraction = time % SECOND_MICROSECONDS;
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
    const uint32_t minutes = (uint32_t)(llabs(seconds) / 60);
    return put_pair(put_pair(out, seconds < 0 ? '-' : '+', minutes / 60 % 100), ':', minutes % 60);
}
