/* Writes digits by hand, since strftime would take longer than reading the rest of a row. */
#include "data/parse/date_spell.h"

#include <stdlib.h>
#include <string.h>

#include "data/parse/day.h"

enum { FIRST_DAY = -719162, LAST_DAY = 2932896 }; /* of the years 1 and 9999 */

#define PAIRS_FROM(tens) \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static inline char *put_pair(char *out, char before, uint32_t value)
{
    static const char pairs[] = PAIRS_FROM("0") PAIRS_FROM("1") PAIRS_FROM("2") PAIRS_FROM("3")
        PAIRS_FROM("4") PAIRS_FROM("5") PAIRS_FROM("6") PAIRS_FROM("7") PAIRS_FROM("8") PAIRS_FROM("9");
    if (before)
        *out++ = before;
    memcpy(out, &pairs[2 * (size_t)value], 2);
    return out + 2;
}

static int64_t within_day(int64_t microseconds)
{
    const int64_t rest = microseconds % DAY_MICROSECONDS;
    return rest < 0 ? rest + DAY_MICROSECONDS : rest;
}

char *date_spell_day(char *out, int64_t microseconds)
{
    const int64_t days = microseconds / DAY_MICROSECONDS - (microseconds % DAY_MICROSECONDS < 0);
    if (days < FIRST_DAY || days > LAST_DAY)
        return stpcpy(out, "out of range");
    const Day day = day_from_march((uint32_t)(days - MARCH_OF_YEAR_0));
    out = put_pair(put_pair(out, 0, day.year / 100), 0, day.year % 100);
    return put_pair(put_pair(out, '-', day.month), '-', day.day);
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
