/* Reads dates and times. */
#include "data/parse/date.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>
#include <time.h>

#include "data/parse/bytes.h"
#include "data/parse/day.h"
#include "data/parse/numeral.h"
#include "data/parse/zone.h"

enum { LONGEST_DATE = 100, DAY = 86400, HOUR = 3600, MINUTE = 60, LAST_YEAR_OF_2000S = 68 };

static const char *const month_names[] = {"january",   "february", "march",    "april",
                                          "may",       "june",     "july",     "august",
                                          "september", "october",  "november", "december"};
static const char *const weekday_names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                            "friday", "saturday", "sunday"};

static int take_number(const char **at, int most_digits, int *value)
{
    int digits = 0;
    for (*value = 0; digits < most_digits && is_digit(**at); digits++)
        *value = *value * 10 + *(*at)++ - '0';
    return digits;
}

static bool take_offset(const char **at, DateFields *fields)
{
    int sign = *(*at)++ == '-' ? -1 : 1, hours, minutes;
    if (take_number(at, 2, &hours) == 0)
        return false;
    *at += **at == ':';
    take_number(at, 2, &minutes);
    fields->offset = sign * (hours * HOUR + minutes * MINUTE);
    return hours < 24 && minutes < 60;
}

/* 18:30, 18.30.00, 183000, with a fraction of a second; the hour alone after a date. */
static bool take_time(const char **at, DateFields *fields)
{
    int parts[3] = {0};
    take_number(at, 2, &parts[0]);
    for (int i = 1; i < 3; i++) {
        bool separated = (**at == ':' || **at == '.') && is_digit((*at)[1]);
        *at += separated;
        if (take_number(at, 2, &parts[i]) == 0)
            break;
    }
    fields->has_time = true;
    fields->seconds = parts[0] * HOUR + parts[1] * MINUTE + parts[2];
    double weight = 1;
    if (**at == '.' || **at == ',')
        for (++*at; is_digit(**at); ++*at)
            fields->seconds += (**at - '0') * (weight /= 10);
    return fields->seconds <= DAY && parts[1] < 60 && parts[2] <= 60 && !is_digit(**at);
}

static bool add_field(const char **at, int most_digits, DateFields *fields)
{
    if (fields->count == 3)
        return false;
    fields->digits[fields->count] = take_number(at, most_digits, &fields->values[fields->count]);
    fields->count++;
    return true;
}

static bool take_digits(const char **at, DateFields *fields)
{
    size_t length = strspn(*at, "0123456789");
    int date_fields = fields->count + (fields->month > 0);
    if (!fields->has_time && (date_fields == 3 || (*at)[length] == ':'))
        return take_time(at, fields);
    if (date_fields == 0 && (length == 8 || length == 12 || length == 14))
        return add_field(at, 4, fields) && add_field(at, 2, fields) && add_field(at, 2, fields);
    if (length > 4 || !add_field(at, 4, fields))
        return false;
    if (fields->count == 1)
        fields->separator = **at;
    return true;
}

static int find_name(const char *const *names, int count, Slice word)
{
    for (int i = 0; word.length >= 3 && i < count; i++)
        if (strncasecmp(names[i], word.bytes, (size_t)word.length) == 0)
            return i + 1;
    return 0;
}

int date_month_named(Slice word)
{
    return find_name(month_names, 12, word);
}

static bool take_word(const char **at, DateFields *fields)
{
    static const char *const fillers[] = {"T", "st", "nd", "rd", "th", "at", "of", NULL};
    static const char *const universal[] = {"Z", "UTC", "GMT", NULL};
    static const char *const halves[] = {"am", "pm", NULL};
    Slice word = {*at, 0};
    for (; isalpha((unsigned char)**at); ++*at)
        word.length++;
    if (fields->has_time && slice_is_one_of(word, halves)) {
        bool fits = fields->seconds < 13 * HOUR;
        fields->seconds = fmod(fields->seconds, 12 * HOUR) + ((*word.bytes | ' ') == 'p' ? 12 * HOUR : 0);
        return fits;
    }
    if (fields->has_time && slice_is_one_of(word, universal)) {
        fields->offset = isnan(fields->offset) ? 0 : fields->offset;
        return true;
    }
    if (fields->has_time && !fields->zone && (fields->zone = zone_name_find(word)))
        return true;
    int month = date_month_named(word);
    if (month && !fields->month)
        return (fields->month = month);
    return (fields->count > 0 && slice_is_one_of(word, fillers)) || find_name(weekday_names, 7, word);
}

static bool terminate(Slice text, char copy[LONGEST_DATE + 1])
{
    text = slice_trim_fully(text);
    if (text.length > LONGEST_DATE)
        return false;
    *(char *)mempcpy(copy, text.bytes, (size_t)text.length) = '\0';
    return true;
}

static inline int two_digits(const char *at)
{
    return (at[0] - '0') * 10 + at[1] - '0';
}

static inline bool is_digit_pair(const char *at, char before)
{
    return at[0] == before && is_digit(at[1]) && is_digit(at[2]);
}

/* What may follow the seconds: a fraction, and then Z or +01:00. */
__attribute__((always_inline)) static inline bool cut_iso_ending(Slice rest, DateFields *fields)
{
    double weight = 1;
    if (rest.length > 0 && *rest.bytes == '.')
        for (rest = slice_from(rest, 1); rest.length > 0 && is_digit(*rest.bytes); rest = slice_from(rest, 1))
            fields->seconds += (*rest.bytes - '0') * (weight /= 10);
    const char *at = rest.bytes;
    if (rest.length <= 1) {
        fields->offset = rest.length ? 0 : NAN;
        return rest.length == 0 || *at == 'Z';
    }
    if (rest.length != strlen("+01:00") || !(is_digit_pair(at, '+') || is_digit_pair(at, '-')) ||
        !is_digit_pair(at + 3, ':'))
        return false;
    fields->offset = (*at == '-' ? -1 : 1) * (two_digits(at + 1) * HOUR + two_digits(at + 4) * MINUTE);
    return two_digits(at + 1) < 24 && two_digits(at + 4) < 60;
}

/* A short cut for what programs write: 2024-01-31, then perhaps 18:30, or 18:30:00 and its ending. */
__attribute__((always_inline)) static inline bool cut_iso(Slice text, DateFields *fields)
{
    enum { DAY_END = 10, MINUTE_END = 16, SECOND_END = 19 };
    static const char pattern[] = "0000-00-00 00:00";
    static const Bytes leeway = {9, 9, 9, 9, 0, 9, 9, 0, 9, 9, UINT8_MAX, 9, 9, 0, 9, 9};
    char padded[MINUTE_END];
    const char *at = text.bytes;
    const bool timed = text.length != DAY_END, has_seconds = text.length >= SECOND_END;
    if (!timed)
        at = memcpy(memcpy(padded, pattern, MINUTE_END), at, DAY_END);
    else if (has_seconds ? text.length > LONGEST_DATE || !is_digit_pair(at + MINUTE_END, ':')
                         : text.length != MINUTE_END)
        return false;
    if (bytes_high_bits((Bytes)((bytes_load(at) ^ bytes_load(pattern)) > leeway)) ||
        (at[DAY_END] != ' ' && at[DAY_END] != 'T'))
        return false;
    const int hour = two_digits(at + 11), minute = two_digits(at + 14),
              second = has_seconds ? two_digits(at + 17) : 0;
    *fields =
        (DateFields){3,
                     {100 * two_digits(at) + two_digits(at + 2), two_digits(at + 5), two_digits(at + 8)},
                     {4, 2, 2},
                     .separator = '-',
                     .has_time = timed,
                     .seconds = hour * HOUR + minute * MINUTE + second,
                     .offset = NAN};
    return hour < 24 && minute < 60 && second < 60 &&
           (!has_seconds || cut_iso_ending(slice_from(text, SECOND_END), fields));
}

/* Java and JavaScript write the zone's name in brackets at the end. */
static bool take_bracketed_zone(const char **at, DateFields *fields)
{
    const char *closing = strchr(*at, **at == '[' ? ']' : ')');
    if (!closing || closing[1])
        return false;
    *at = closing + 1;
    fields->zone = ZONE_IN_BRACKETS;
    return true;
}

bool date_cut(Slice text, DateFields *fields)
{
    if (cut_iso(text, fields))
        return true;
    char copy[LONGEST_DATE + 1];
    *fields = (DateFields){.offset = NAN};
    bool cut = terminate(text, copy);
    for (const char *at = copy; cut && *at;) {
        if (is_digit(*at))
            cut = take_digits(&at, fields);
        else if (fields->has_time && (*at == '+' || *at == '-') && is_digit(at[1]))
            cut = take_offset(&at, fields);
        else if (isalpha((unsigned char)*at))
            cut = take_word(&at, fields);
        else if (!isnan(fields->offset) && (*at == '[' || *at == '('))
            cut = take_bracketed_zone(&at, fields);
        else if (strncmp(at, "\u202f", 3) == 0) /* before AM and PM, in recent software */
            at += 3;
        else
            cut = at++ > copy && strchr(" -/.,_", at[-1]);
    }
    return cut;
}

bool date_needs_order(const DateFields *fields)
{
    return fields->count == 3 && fields->digits[0] <= 2;
}

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* By hand, as timegm takes 900 instructions and a lock that the threads would queue for. */
__attribute__((always_inline)) static inline bool find_midnight(int year, int month, int day, double *wall)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (year < 1 || month < 1 || month > 12 || day < 1 ||
        (day > before[month] - before[month - 1] && !(day == 29 && is_leap(year))))
        return false;
    const uint32_t leaping = (uint32_t)year - (month <= 2); /* the last year whose February is over */
    const int64_t days = (int64_t)(year - 1) * 365 + leaping / 4 - leaping / 100 + leaping / 400 - 719162 +
                         before[month - 1] + day - 1;
    *wall = (double)(days * DAY);
    return true;
}

bool date_at(int year, int month, int day, double *wall)
{
    return find_midnight(year, month, day, wall);
}

bool date_read_iso(Slice text, Moment *moment)
{
    DateFields fields;
    double midnight;
    TRY(cut_iso(text, &fields) &&
        find_midnight(fields.values[0], fields.values[1], fields.values[2], &midnight));
    *moment = (Moment){fields.seconds + midnight, fields.offset};
    return true;
}

int date_full_year(int year)
{
    return year + (year <= LAST_YEAR_OF_2000S ? 2000 : 1900);
}

/* Eras of 400 years are all alike, and start on a Wednesday. */
Calendar date_calendar(double wall)
{
    enum { ERAS_BEFORE = 100 };
    int64_t whole = (int64_t)wall - (wall < (double)(int64_t)wall);
    uint64_t seconds = (uint64_t)(whole + (ERAS_BEFORE * (int64_t)ERA_DAYS - MARCH_OF_YEAR_0) * DAY);
    const uint32_t days = (uint32_t)(seconds / DAY % ERA_DAYS), minutes = (uint32_t)(seconds % DAY) / MINUTE;
    const Day day = day_from_march(days);
    return (Calendar){(int)day.month, (int)day.day, (int)((days + 2) % 7), (int)(minutes / 60),
                      (int)(minutes % 60)};
}

/* Which of the fields are the year, the month and the day; -1 for one that is not a number. */
static bool find_positions(const DateFields *fields, DateOrder order, int at[3])
{
    static const int by_order[][3] = {
        [DAY_FIRST] = {2, 1, 0}, [MONTH_FIRST] = {2, 0, 1}, [YEAR_FIRST] = {0, 1, 2}};
    bool leads = fields->digits[0] == 4;
    if (fields->digits[0] == 3)
        return false;
    if (fields->count == 3) {
        memcpy(at, by_order[leads ? YEAR_FIRST : order], sizeof by_order[0]);
        return !fields->month;
    }
    at[0] = leads ? 0 : fields->count - 1;
    at[1] = fields->month ? -1 : 1 - at[0];
    at[2] = fields->month && fields->count == 2 ? 1 - at[0] : -1;
    if (fields->month)
        return fields->count == 2 || (fields->count == 1 && leads);
    return fields->count == 2 && fields->digits[at[0]] == 4 &&
           (fields->separator == '-' || fields->separator == '/');
}

bool date_resolve(const DateFields *fields, DateOrder order, Moment *moment)
{
    const int *values = fields->values;
    *moment = (Moment){fields->seconds, fields->offset};
    if (fields->count == 0)
        return fields->has_time && !fields->month;
    if (order == CLOCK && date_needs_order(fields)) {
        moment->wall = values[0] * HOUR + values[1] * MINUTE + values[2];
        return fields->separator == '.' && !fields->has_time && !fields->month && fields->digits[1] == 2 &&
               fields->digits[2] == 2 && values[0] < 24 && values[1] < 60 && values[2] < 60;
    }
    int at[3];
    if (!find_positions(fields, order, at) || fields->digits[at[0]] % 2 != 0)
        return false;
    int year = fields->digits[at[0]] == 2 ? date_full_year(values[at[0]]) : values[at[0]];
    double midnight;
    if (!date_at(year, at[1] < 0 ? fields->month : values[at[1]], at[2] < 0 ? 1 : values[at[2]], &midnight))
        return false;
    moment->wall += midnight;
    return true;
}

bool date_is_readable(Slice text)
{
    DateFields fields;
    Moment moment;
    bool cut = date_cut(text, &fields), resolved = false;
    for (int order = 0; cut && !resolved && order < DATE_ORDERS; order++)
        resolved = date_resolve(&fields, (DateOrder)order, &moment);
    return resolved;
}

static bool read_serial(Slice text, Moment *moment)
{
    enum { SERIAL_OF_1970 = 25569, LAST_SERIAL = 2958465 };
    double days;
    if (!(numeral_read_plain(text, '.', &days) || numeral_read_plain(text, ',', &days)) || days < 0 ||
        days > LAST_SERIAL)
        return false;
    *moment = (Moment){round((days - SERIAL_OF_1970) * DAY), NAN};
    return true;
}

bool date_read_formatted(Slice text, const char *format, Moment *moment)
{
    char copy[LONGEST_DATE + 1], head[LONGEST_DATE + 1];
    *moment = (Moment){0, 0};
    if (text_equal(format, "%s"))
        return numeral_read_plain(slice_trim(text), '.', &moment->wall) && fabs(moment->wall) < 1e11;
    if (text_equal(format, "excel"))
        return read_serial(slice_trim(text), moment);
    const char *fraction = strstr(format, "%f");
    Slice before = {format, fraction ? fraction - format : (int64_t)strlen(format)};
    struct tm fields = {.tm_year = 70, .tm_mday = 1};
    const char *at = terminate(text, copy) && terminate(before, head) ? strptime(copy, head, &fields) : NULL;
    double weight = 1;
    for (; at && fraction && is_digit(*at); at++)
        moment->wall += (*at - '0') * (weight /= 10);
    if (at && fraction)
        at = strptime(at, fraction + 2, &fields);
    double midnight;
    if (!at || *at || !date_at(fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday, &midnight))
        return false;
    moment->wall += midnight + fields.tm_hour * HOUR + fields.tm_min * MINUTE + fields.tm_sec;
    moment->offset = strstr(format, "%z") ? (double)fields.tm_gmtoff : NAN;
    return true;
}
