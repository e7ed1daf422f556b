/* Reads half years, quarters, months and weeks. */
#include "data/parse/period.h"

#include <ctype.h>

#include "data/parse/date.h"
#include "engine/base/error.h"

enum { DAY = 86400, MOST_TOKENS = 4, MOST_WORDS = 14 };
enum { FIRST_YEAR = 1600, LAST_YEAR = 2299 }; /* beyond them, 4711-M10 is rather a part number */

static const struct {
    int in_year;
    const char *letters;           /* that mark it in a cell */
    const char *words[MOST_WORDS]; /* that do so too, or name a column */
} units[TIME_UNITS] = {
    [UNIT_YEAR] = {0, "", {"year", "yr", "yyyy", "jahr", "annee", "année", "año", "ano", "anno"}},
    [UNIT_HALF] = {2, "HS", {"half", "semester"}},
    [UNIT_QUARTER] = {4, "Q", {"quarter", "qtr", "quartal", "trimestre"}},
    [UNIT_MONTH] = {12,
                    "M",
                    {"month", "mon", "mnth", "mth", "mo", "mm", "m", "monat", "mois", "mes", "mese"}},
    [UNIT_WEEK] = {53, "W", {"week", "wk", "weekofyear", "week_of_year", "woche", "semaine", "semana"}},
    [UNIT_DAY_OF_YEAR] = {0, "", {"doy", "yday", "dayofyear", "day_of_year"}},
    [UNIT_DAY] = {0, "", {"day", "dy", "dd", "dayofmonth", "day_of_month", "jour", "dia", "día"}},
    [UNIT_HOUR] = {0, "", {"hour", "hr", "hourofday", "hour_of_day", "hh", "stunde", "heure", "hora"}},
    [UNIT_MINUTE] = {0, "", {"minute"}},
    [UNIT_SECOND] = {0, "", {"second"}},
};

static TimeUnit find_unit(Slice word)
{
    for (int unit = UNIT_YEAR; unit < TIME_UNITS; unit++)
        for (const char *const *known = units[unit].words; *known; known++)
            if (slice_equals_any_case(word, *known))
                return (TimeUnit)unit;
    return UNIT_NONE;
}

TimeUnit time_unit_named(const char *name)
{
    return find_unit(slice_of(name));
}

/* A cell's numbers, and its one word. */
typedef struct {
    char layout[MOST_TOKENS + 1]; /* a character each: how many digits, or w for the word */
    int values[MOST_TOKENS];
    Slice word;
    TimeUnit unit; /* that the word marks */
} Tokens;

static bool cut_tokens(Slice text, Tokens *tokens)
{
    *tokens = (Tokens){0};
    text = slice_trim_fully(text);
    for (int count = 0; text.length > 0; count++) {
        int length = 0;
        if (count == MOST_TOKENS)
            return false;
        for (; length < min64(text.length, 5) && is_digit(text.bytes[length]); length++)
            tokens->values[count] = 10 * tokens->values[count] + text.bytes[length] - '0';
        tokens->layout[count] = (char)(length ? '0' + length : 'w');
        if (length == 0) {
            while (length < text.length && isalpha((unsigned char)text.bytes[length]))
                length++;
            tokens->word = (Slice){text.bytes, length};
        }
        if (length == 0)
            return false;
        for (text = slice_from(text, length);
             text.length > 0 && *text.bytes && strchr(" -/._:,'", *text.bytes);)
            text = slice_from(text, 1);
    }
    for (int unit = UNIT_YEAR; tokens->word.length == 1 && unit < TIME_UNITS; unit++)
        if (strchr(units[unit].letters, toupper((unsigned char)*tokens->word.bytes)))
            tokens->unit = (TimeUnit)unit;
    if (tokens->word.length > 1)
        tokens->unit = find_unit(tokens->word);
    return true;
}

/* Week 1 is the one with the 4th of January, and a week is in the year of its Thursday. */
static bool read_week(int year, int week, int weekday, double *wall)
{
    double fourth, new_year;
    if (weekday < 1 || weekday > 7 || !date_at(year, 1, 4, &fourth) || !date_at(year + 1, 1, 1, &new_year))
        return false;
    double monday = fourth + (7 * (week - 1) - date_calendar(fourth).weekday) * DAY;
    *wall = monday + (weekday - 1) * DAY;
    return monday + 3 * DAY < new_year;
}

bool period_read(Slice text, double *wall)
{
    /* Which tokens are the year and the period's number, and the only unit that is written so. */
    static const struct {
        const char *layout;
        int year, number;
        TimeUnit only;
    } forms[] = {{"4w1", 0, 2},
                 {"4w2", 0, 2},
                 {"w14", 2, 1},
                 {"w24", 2, 1},
                 {"1w4", 2, 0, UNIT_QUARTER},
                 {"1w2", 2, 0, UNIT_QUARTER},
                 {"w12", 2, 1, UNIT_QUARTER},
                 {"4w21", 0, 2, UNIT_WEEK}};
    Tokens tokens;
    TRY(cut_tokens(text, &tokens));
    for (int i = 0; i < COUNT_OF(forms); i++) {
        if (strcmp(tokens.layout, forms[i].layout) != 0 || (forms[i].only && forms[i].only != tokens.unit))
            continue;
        int year = tokens.values[forms[i].year], number = tokens.values[forms[i].number];
        if (tokens.layout[forms[i].year] == '2')
            year = date_full_year(year);
        if (year < FIRST_YEAR || year > LAST_YEAR || number < 1 || number > units[tokens.unit].in_year)
            return false;
        if (tokens.unit == UNIT_WEEK)
            return read_week(year, number, tokens.layout[3] ? tokens.values[3] : 1, wall);
        return date_at(year, 1 + (number - 1) * 12 / units[tokens.unit].in_year, 1, wall);
    }
    return false;
}

TimeUnit period_read_part(Slice text, int *number)
{
    Tokens tokens;
    if (!cut_tokens(text, &tokens))
        return UNIT_NONE;
    if (strcmp(tokens.layout, "w") == 0)
        return (*number = date_month_named(tokens.word)) ? UNIT_MONTH : UNIT_NONE;
    *number = tokens.values[1];
    bool numbered = strcmp(tokens.layout, "w1") == 0 || strcmp(tokens.layout, "w2") == 0;
    return numbered && *number >= 1 && *number <= units[tokens.unit].in_year ? tokens.unit : UNIT_NONE;
}
