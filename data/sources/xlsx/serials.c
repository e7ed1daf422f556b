/* Reads number formats as ECMA-376 defines them, and counts days as Excel does. */
#include "data/sources/xlsx/serials.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "data/parse/date_spell.h"

enum { SERIAL_OF_1970 = 25569, DAYS_TO_1904 = 1462, FALSE_LEAP_DAY = 60, FURTHEST_DAYS = 3000000 };

SerialKind serial_kind_of_builtin(int64_t format)
{
    static const struct {
        int first, last;
        SerialKind kind;
    } ranges[] = {{14, 17, SERIAL_DATE},  {18, 21, SERIAL_CLOCK},    {22, 22, SERIAL_DATE},
                  {27, 31, SERIAL_DATE},  {32, 33, SERIAL_CLOCK},    {34, 36, SERIAL_DATE},
                  {45, 45, SERIAL_CLOCK}, {46, 46, SERIAL_DURATION}, {47, 47, SERIAL_CLOCK},
                  {50, 58, SERIAL_DATE},  {71, 78, SERIAL_DATE},     {81, 81, SERIAL_DATE}};
    for (int64_t i = 0; i < COUNT_OF(ranges); i++)
        if (format >= ranges[i].first && format <= ranges[i].last)
            return ranges[i].kind;
    return SERIAL_NUMBER;
}

/* The last character of the literal text, or of the colour, currency or condition, that starts here. */
static const char *end_of_aside(const char *at)
{
    const char *end = *at == '"' ? strchr(at + 1, '"') : *at == '[' ? strchr(at, ']') : at[1] ? at + 1 : at;
    return end ? end : at;
}

SerialKind serial_kind_of_code(const char *code)
{
    bool has_day = false, has_clock = false, has_m = false;
    for (const char *at = code; *at && *at != ';'; at++) {
        const size_t letters = *at == '[' ? strspn(at + 1, "hmsHMS") : 0;
        if (letters > 0 && at[1 + letters] == ']')
            return SERIAL_DURATION;
        if (strchr("0#?", *at) && !has_clock)
            return SERIAL_NUMBER;
        const int letter = tolower((uint8_t)*at);
        has_day |= letter == 'y' || letter == 'd';
        has_clock |= letter == 'h' || letter == 's';
        has_m |= letter == 'm';
        at = strchr("\"[\\_*", *at) ? end_of_aside(at) : at;
    }
    return has_day || (has_m && !has_clock) ? SERIAL_DATE : has_clock ? SERIAL_CLOCK : SERIAL_NUMBER;
}

Label serial_spell(double days, SerialKind kind, bool counts_from_1904)
{
    if (!(fabs(days) < FURTHEST_DAYS))
        return (Label){"out of range"};
    const bool is_clock = days >= 0 && days < 1 && (kind == SERIAL_CLOCK || !counts_from_1904);
    /* Excel takes 1900 for a leap year. */
    const int shift = counts_from_1904 ? DAYS_TO_1904 : days >= 1 && days < FALSE_LEAP_DAY;
    const int64_t milliseconds = llround(days * 86400e3); /* a fraction of a day is seldom exact */
    const int64_t time = milliseconds * 1000 + (shift - SERIAL_OF_1970) * DAY_MICROSECONDS;
    Label label = {""};
    (is_clock                  ? date_spell_clock
     : time % DAY_MICROSECONDS ? date_spell_moment
                               : date_spell_day)(label.text, time);
    return label;
}
