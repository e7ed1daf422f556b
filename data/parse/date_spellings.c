/* Compiles formats of strptime's, with a few directives of our own, to DateSpellings. */
#include "data/parse/date_spellings.h"

enum { NO_FIELD = WRITTEN_FIELDS, NO_NUMBER, LONGEST_FORMAT = 40 };

#define SECONDS "(:[0-5]\\d([.,]\\d{1,9})?)?"
#define ANY_CLOCK "(([01]?\\d|2[0-3]):[0-5]\\d" SECONDS "|(0?\\d|1[0-2]):[0-5]\\d" SECONDS " [aApP][mM])"
#define ANY_ZONE "( ?Z| UTC| GMT| ?[+-]([01]\\d|2[0-3])(:?[0-5]\\d)?)?"

typedef struct {
    char letter;
    int field;
    const char *pattern;
    const char *padded; /* where it touches another number */
    int64_t limit;      /* 10 to the power of its digits then */
} Directive;

static const char users_letters[] = "YymdHMSfbB";

static const Directive directives[] = {
    {'Y', WRITTEN_YEAR, "[1-9]\\d{3}", "[1-9]\\d{3}", 10000},
    {'y', WRITTEN_YEAR, "\\d\\d", "\\d\\d", 100},
    {'m', WRITTEN_MONTH, "0?[1-9]|1[0-2]", "0[1-9]|1[0-2]", 100},
    {'d', WRITTEN_DAY, "0?[1-9]|[12]\\d|3[01]", "0[1-9]|[12]\\d|3[01]", 100},
    {'H', WRITTEN_HOUR, "[01]?\\d|2[0-3]", "[01]\\d|2[0-3]", 100},
    {'M', WRITTEN_MINUTE, "[0-5]\\d", "[0-5]\\d", 100},
    {'S', NO_FIELD, "[0-5]\\d", "[0-5]\\d", 100},
    {'f', NO_FIELD, "\\d{1,9}"},
    {'b', NO_NUMBER,
     "(?i:jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|"
     "nov(ember)?|dec(ember)?)"},
    /* Ours: either kind of year, a separator, a time of day, and one that may follow a date. */
    {'J', WRITTEN_YEAR, "[1-9]\\d{3}|\\d\\d"},
    {'_', NO_NUMBER, "[-/.]"},
    {'~', NO_NUMBER, "[-/]"},
    {'=', NO_NUMBER, "[- ]|, "},
    {'K', WRITTEN_HOUR, ANY_CLOCK ANY_ZONE},
    {'L', WRITTEN_HOUR, "([ T]" ANY_CLOCK ANY_ZONE ")?"},
};

static const Directive *directive_at(const char *at)
{
    for (int64_t i = 0; *at == '%' && i < COUNT_OF(directives); i++)
        if (directives[i].letter == (at[1] == 'B' ? 'b' : at[1]))
            return &directives[i];
    return NULL;
}

static bool is_padded_number(const Directive *directive)
{
    return directive && directive->padded;
}

/* The fields that it touches on its left move up by its digits. */
static void place_number(DateSpelling *spelling, const Directive *directive, int64_t place)
{
    for (int field = 0; field < WRITTEN_FIELDS; field++)
        if (spelling->places[field] == place)
            spelling->divisors[field] *= directive->limit;
    if (directive->field == NO_FIELD)
        return;
    spelling->places[directive->field] = place;
    spelling->usual[directive->field] = 0;
    if (directive->limit)
        spelling->moduli[directive->field] = directive->limit;
    if (directive->letter == 'K' || directive->letter == 'L')
        spelling->places[WRITTEN_MINUTE] = place + 1;
}

static DateSpelling compile(Region *region, const char *format)
{
    DateSpelling spelling = {
        .divisors = {1, 1, 1, 1, 1}, .moduli = {10000, 100, 100, 100, 100}, .usual = {1970, 1, 1}};
    Text pattern = {0};
    const Directive *previous = NULL;
    int64_t place = 0;
    for (const char *at = format; *at; at += previous ? 2 : 1) {
        const Directive *directive = directive_at(at);
        const bool joins = is_padded_number(previous) && is_padded_number(directive);
        if (!directive)
            text_format(&pattern, "[%c]", *at);
        else if (joins || (directive->padded && is_padded_number(directive_at(at + 2))))
            text_format(&pattern, "(%s)", directive->padded);
        else
            text_format(&pattern, "(%s)", directive->pattern);
        if (directive && directive->field != NO_NUMBER)
            place_number(&spelling, directive, place += !joins);
        previous = directive;
    }
    spelling.pattern = region_text(region, text_string(&pattern));
    text_free(&pattern);
    return spelling;
}

DateForm date_form(const char *format)
{
    return text_equal(format, "%s")      ? DATES_UNIX_TIME
           : text_equal(format, "excel") ? DATES_SPREADSHEET
                                         : DATES_SPELT;
}

DateSpellings date_usual_spellings(Region *region, int order)
{
    static const char *const always[] = {"%Y%_%m%_%d%L", "%Y%m%d",      "%Y%~%m", "%K",
                                         "%d%=%b%=%J%L", "%b %d%=%Y%L", "%b%=%Y"};
    static const char *const by_order[DATE_ORDERS] = {[DAY_FIRST] = "%d%_%m%_%J%L",
                                                      [MONTH_FIRST] = "%m%_%d%_%J%L",
                                                      [YEAR_FIRST] = "%y%_%m%_%d%L",
                                                      [CLOCK] = "%H.%M.%S"};
    DateSpellings spellings = {0};
    for (int64_t i = 0; i < COUNT_OF(always); i++)
        APPEND(region, spellings, compile(region, always[i]));
    if (order >= 0)
        APPEND(region, spellings, compile(region, by_order[order]));
    return spellings;
}

/* Each directive stands once, and only padded numbers may touch each other. */
static bool is_plain_format(const char *format)
{
    int counts[UINT8_MAX + 1] = {0};
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            TRY(strchr(" " DATE_SEPARATORS, *at) && ++counts[(uint8_t)*at] <= MOST_SEPARATORS);
            continue;
        }
        TRY(at[1] && strchr(users_letters, at[1]) && ++counts[(uint8_t)at[1]] == 1);
        TRY(at[2] != '%' || (is_padded_number(directive_at(at)) && is_padded_number(directive_at(at + 2))));
        at++;
    }
    return strlen(format) <= LONGEST_FORMAT;
}

DateSpellings date_spellings_of_format(Region *region, const char *format)
{
    DateSpellings spellings = {0};
    if (is_plain_format(format))
        APPEND(region, spellings, compile(region, format));
    return spellings;
}
