/* Reads dates inside a graph, and encodes their parts. The calendar's arithmetic is that of
 * data/parse/date.c. */
#include <math.h>

#include "engine/convert/onnx/raw.h"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400, ERA = 146097, MARCH_OF_YEAR_0 = -719468, ERAS_BEFORE = 100 };
enum { LAST_YEAR_OF_2000S = 68, SERIAL_OF_1970 = 25569, LAST_SERIAL = 2958465 };

static const double MOST_UNIX_TIME = 1e11, MINUTES_A_YEAR = 365.2425 * 24 * 60;

/* (x * factor + term) / divisor, in whole numbers. */
static const char *affine(OnnxGraph *g, const char *x, int64_t factor, int64_t term, int64_t divisor)
{
    x = factor == 1 ? x : with_integer(g, "Mul", x, factor);
    x = term == 0 ? x : with_integer(g, "Add", x, term);
    return divisor == 1 ? x : with_integer(g, "Div", x, divisor);
}

/* `sum`, plus x / divisor or, for a negative one, less x / -divisor. */
static const char *add_quotient(OnnxGraph *g, const char *sum, const char *x, int64_t divisor)
{
    return NODE(g, divisor > 0 ? "Add" : "Sub", sum,
                with_integer(g, "Div", x, divisor > 0 ? divisor : -divisor));
}

/* Years are counted from March, which puts the leap day last. */
static const char *days_before(OnnxGraph *g, const char *year)
{
    const char *days = add_quotient(g, with_integer(g, "Mul", year, 365), year, 4);
    return add_quotient(g, add_quotient(g, days, year, -100), year, 400);
}

/* Fills in the parts of `wall`, which is in seconds from 1970. */
static void find_calendar(OnnxGraph *g, const char *wall, const char **parts)
{
    const char *seconds = with_integer(g, "Add", onnx_cast(g, NODE(g, "Floor", wall), ONNX_INT64),
                                       (ERAS_BEFORE * (int64_t)ERA - MARCH_OF_YEAR_0) * DAY);
    const char *days = with_integer(g, "Mod", with_integer(g, "Div", seconds, DAY), ERA);
    const char *plain_days = add_quotient(g, add_quotient(g, days, days, -1460), days, 36524);
    const char *year = with_integer(g, "Div", add_quotient(g, plain_days, days, 1 - ERA), 365);
    const char *day = NODE(g, "Sub", days, days_before(g, year)), *month = affine(g, day, 5, 2, 153);
    parts[CALENDAR_MONTH] = with_integer(g, "Mod", with_integer(g, "Add", month, 2), 12);
    parts[CALENDAR_DAY] = NODE(g, "Sub", day, affine(g, month, 153, 2, 5));
    parts[CALENDAR_WEEKDAY] = with_integer(g, "Mod", with_integer(g, "Add", days, 2), 7);
    parts[CALENDAR_HOUR] = with_integer(g, "Div", with_integer(g, "Mod", seconds, DAY), HOUR);
    parts[CALENDAR_MINUTE] = with_integer(g, "Div", with_integer(g, "Mod", seconds, HOUR), MINUTE);
    parts[CALENDAR_QUARTER_HOUR] = with_integer(g, "Div", parts[CALENDAR_MINUTE], 15);
    const char *minutes = NODE(g, "Clip", with_double(g, "Div", wall, MINUTE), onnx_double(g, INT32_MIN),
                               onnx_double(g, INT32_MAX));
    parts[CALENDAR_TIME] = onnx_cast(g, minutes, ONNX_INT64);
}

/* The spelling that each row has, or -1. */
static const char *find_spelling(OnnxGraph *g, DateSpellings spellings, const char *text)
{
    const char *found = onnx_integer(g, -1);
    for (int64_t i = 0; i < spellings.count; i++)
        found = NODE(g, "Where", raw_matches(g, text, spellings.items[i].pattern), onnx_integer(g, i), found);
    return found;
}

/* [batch, WRITTEN_FIELDS, 1]: for each row, its spelling's array that lies at `offset`. */
static const char *by_spelling(OnnxGraph *g, DateSpellings spellings, size_t offset, const char *spelling)
{
    IntegerList table = {0};
    for (int64_t i = 0; i < spellings.count; i++)
        for (int field = 0; field < WRITTEN_FIELDS; field++)
            APPEND(&g->region, table, ((const int64_t *)((const char *)&spellings.items[i] + offset))[field]);
    const char *rows =
        onnx_small_constant(g, ONNX_INT64, SHAPE(spellings.count, WRITTEN_FIELDS, 1), table.items);
    return onnx_gather(g, rows, NODE(g, "Squeeze", spelling, INTEGERS(g, 1)), 0);
}

/* [batch, WRITTEN_FIELDS]. A number's place is the count of those up to it, and other words count as 0. */
static const char *cut_fields(OnnxGraph *g, DateSpellings spellings, const char *spelling, const char *text)
{
    for (const char *separator = DATE_SEPARATORS; *separator; separator++)
        text = raw_blank_out(g, text, region_format(&g->region, "%c", *separator));
    const char *words = onnx_unsqueeze(g, raw_words(g, text), 1);
    const char *is_number = raw_matches(g, words, "\\d{1,18}");
    const char *numbers = onnx_cast(g, NODE(g, "Where", is_number, words, onnx_texts(g, "0", 1)), ONNX_INT64);
    const char *places = with_integer(g, "CumSum", onnx_cast(g, is_number, ONNX_INT64), 2);
    const char *wanted =
        NODE(g, "Equal", places, by_spelling(g, spellings, offsetof(DateSpelling, places), spelling));
    const char *fields =
        NODE(g, "ReduceSum", NODE(g, "Mul", onnx_cast(g, wanted, ONNX_INT64), numbers), INTEGERS(g, 2));
    fields = NODE(g, "Div", fields, by_spelling(g, spellings, offsetof(DateSpelling, divisors), spelling));
    fields = NODE(g, "Mod", fields, by_spelling(g, spellings, offsetof(DateSpelling, moduli), spelling));
    return NODE(g, "Flatten",
                NODE(g, "Add", fields, by_spelling(g, spellings, offsetof(DateSpelling, usual), spelling)));
}

/* Applies what the text says in words, and gives a year of two digits its century. */
static void amend_fields(OnnxGraph *g, const char *text, const char **fields)
{
    static const char *const months[] = {"jan", "feb", "mar", "apr", "may", "jun",
                                         "jul", "aug", "sep", "oct", "nov", "dec"};
    for (int64_t i = 0; i < COUNT_OF(months); i++)
        fields[WRITTEN_MONTH] =
            NODE(g, "Where", raw_matches(g, text, region_format(&g->region, "(?i).*%s.*", months[i])),
                 onnx_integer(g, i + 1), fields[WRITTEN_MONTH]);
    const char *hour = fields[WRITTEN_HOUR], *morning = with_integer(g, "Mod", hour, 12);
    hour = NODE(g, "Where", raw_matches(g, text, "(?i).* am.*"), morning, hour);
    fields[WRITTEN_HOUR] =
        NODE(g, "Where", raw_matches(g, text, "(?i).* pm.*"), with_integer(g, "Add", morning, 12), hour);
    const char *year = fields[WRITTEN_YEAR];
    const char *century = NODE(g, "Where", with_integer(g, "Greater", year, LAST_YEAR_OF_2000S),
                               onnx_integer(g, 1900), onnx_integer(g, 2000));
    fields[WRITTEN_YEAR] =
        NODE(g, "Where", with_integer(g, "Less", year, 100), NODE(g, "Add", year, century), year);
}

/* Seconds matter only in that the minutes before 1970 are rounded up, so any count as one. */
static const char *wall_of_fields(OnnxGraph *g, const char *text, const char *const *fields)
{
    const char *early = onnx_cast(g, with_integer(g, "Less", fields[WRITTEN_MONTH], 3), ONNX_INT64);
    const char *month = with_integer(g, "Mod", with_integer(g, "Add", fields[WRITTEN_MONTH], 9), 12);
    const char *day = NODE(g, "Add", affine(g, month, 153, 2, 5), fields[WRITTEN_DAY]);
    const char *days = NODE(g, "Add", days_before(g, NODE(g, "Sub", fields[WRITTEN_YEAR], early)), day);
    const char *hours =
        NODE(g, "Add", affine(g, days, 24, (int64_t)(MARCH_OF_YEAR_0 - 1) * 24, 1), fields[WRITTEN_HOUR]);
    const char *minutes = NODE(g, "Add", with_integer(g, "Mul", hours, 60), fields[WRITTEN_MINUTE]);
    const char *second = onnx_cast(g, raw_matches(g, text, ".*:\\d\\d:[0.,]*[1-9].*"), ONNX_INT64);
    return onnx_cast(g, NODE(g, "Add", with_integer(g, "Mul", minutes, MINUTE), second), ONNX_DOUBLE);
}

/* Gives the rows that hold a date. A day that its month lacks comes back as another. */
static const char *read_spelt(OnnxGraph *g, DateSpellings spellings, Reading *reading)
{
    const char *spelling = find_spelling(g, spellings, reading->text);
    const char *spelt = with_integer(g, "GreaterOrEqual", spelling, 0);
    const char *text = NODE(g, "Where", spelt, reading->text, onnx_texts(g, "0", 1)); /* bounds the words */
    const char *all = cut_fields(g, spellings, spelling, text), *fields[WRITTEN_FIELDS];
    for (int field = 0; field < WRITTEN_FIELDS; field++)
        fields[field] = onnx_gather(g, all, INTEGERS(g, field), 1);
    amend_fields(g, text, fields);
    find_calendar(g, wall_of_fields(g, text, fields), reading->calendar);
    const char *day = with_integer(g, "Add", reading->calendar[CALENDAR_DAY], 1);
    return NODE(g, "And", spelt, NODE(g, "Equal", day, fields[WRITTEN_DAY]));
}

/* Likewise, for seconds from 1970 or a spreadsheet's days. */
static const char *read_counted(OnnxGraph *g, DateForm form, Reading *reading)
{
    const char *x = reading->number;
    const char *valid = form == DATES_UNIX_TIME ? with_double(g, "Less", NODE(g, "Abs", x), MOST_UNIX_TIME)
                                                : NODE(g, "And", with_double(g, "GreaterOrEqual", x, 0),
                                                       with_double(g, "LessOrEqual", x, LAST_SERIAL));
    x = NODE(g, "Where", valid, x, onnx_double(g, 0));
    if (form == DATES_SPREADSHEET)
        x = NODE(g, "Round", with_double(g, "Mul", with_double(g, "Sub", x, SERIAL_OF_1970), DAY));
    find_calendar(g, x, reading->calendar);
    return valid;
}

void raw_read_date(RawGraph *raw, const DateTransform *date, Reading *reading)
{
    OnnxGraph *g = raw->graph;
    const char *valid = date->form == DATES_SPELT ? read_spelt(g, date->spellings, reading)
                                                  : read_counted(g, date->form, reading);
    raw_refuse_rows(raw, NODE(g, "Not", NODE(g, "Or", valid, reading->gap)));
}

/* [batch, 2 * cycles]: a sine and a cosine for each count of cycles in one of `turns`. */
static const char *waves(OnnxGraph *g, const char *turns, IntegerList cycles)
{
    NumberList factors = {0};
    IntegerList order = {0};
    for (int64_t i = 0; i < cycles.count; i++) {
        APPEND(&g->region, factors, 2 * M_PI * (double)cycles.items[i]);
        APPEND(&g->region, order, i);
        APPEND(&g->region, order, cycles.count + i);
    }
    const char *angles = onnx_cast(g, NODE(g, "Mul", turns, onnx_doubles(g, factors)), ONNX_FLOAT);
    const char *sines = NODE(g, "Sin", angles), *both = onnx_concat(g, sines, NODE(g, "Cos", angles), 1);
    return onnx_gather(g, both, onnx_integers(g, order.items, order.count), 1);
}

static const char *encode_time(OnnxGraph *g, const DateTransform *date, const char *minutes)
{
    const double span = (double)(date->latest - date->earliest);
    const char *since = with_double(g, "Sub", minutes, (double)date->earliest);
    const char *share = NODE(g, "Clip", with_double(g, "Div", since, fmax(span, 1)),
                             onnx_double(g, span > 0 ? 0 : 0.5), onnx_double(g, span > 0 ? 1 : 0.5));
    return onnx_cast(g, with_double(g, "Sub", with_double(g, "Mul", share, 4), 2), ONNX_FLOAT);
}

static const char *encode_part(OnnxGraph *g, const DateTransform *date, int64_t index, const Reading *reading)
{
    const int64_t part = date->parts.items[index], size = date->sizes.items[index];
    if (part < CALENDAR_TIME && !date->cyclic)
        return raw_one_hot(g, reading->calendar[part], size);
    const char *x = onnx_cast(g, reading->calendar[min64(part, CALENDAR_TIME)], ONNX_DOUBLE);
    if (part < CALENDAR_TIME)
        return waves(g, with_double(g, "Div", x, (double)size), (IntegerList){&(int64_t){1}, 1});
    if (part == CALENDAR_TIME)
        return encode_time(g, date, x);
    const char *years = with_double(g, "Div", x, MINUTES_A_YEAR);
    return waves(g, NODE(g, "Sub", years, NODE(g, "Floor", years)), date->yearly_cycles);
}

const char *raw_encode_date(OnnxGraph *g, const DateTransform *date, const Reading *reading)
{
    TextList parts = {0};
    for (int64_t i = 0; i < date->parts.count; i++)
        APPEND(&g->region, parts, encode_part(g, date, i, reading));
    return NODE(g, "Where", reading->gap, onnx_float(g, 0), onnx_join(g, parts));
}
