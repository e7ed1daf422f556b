/* Guesses at a column's meaning from the last word of its name. */
#include <ctype.h>
#include <strings.h>

#include "data/survey/parts.h"

static bool is_letter(char c)
{
    return isalpha((unsigned char)c) || (unsigned char)c > 127;
}

/* "ID" of "Customer ID", "customer_id" and "customerID". */
static Slice last_word(const char *name)
{
    const char *end = name + strlen(name);
    while (end > name && !is_letter(end[-1]) && !is_digit(end[-1]))
        end--;
    const char *start = end;
    while (start > name && is_letter(start[-1]) &&
           !(start < end && isupper((unsigned char)*start) && islower((unsigned char)start[-1])))
        start--;
    return (Slice){start, end - start};
}

bool name_suggests_identifier(const char *name)
{
    static const char *const words[] = {"id",  "ids", "uuid", "guid", "key",  "zip", "plz", "fips",
                                        "sku", "ean", "upc",  "gtin", "isbn", "ssn", NULL};
    const Slice word = last_word(name);
    const bool is_code = word.length >= 4 && slice_equals_any_case(slice_from(word, word.length - 4), "code");
    const bool is_amount = strcasestr(name, "lines") || strcasestr(name, "_of_") || strcasestr(name, " of ");
    return slice_is_one_of(word, words) || (is_code && !is_amount);
}

bool name_suggests_numbering(const char *name)
{
    static const char *const words[] = {"no", "nr", "nbr", "number", NULL};
    static const char *const alone[] = {"phone", "telephone", "account", "postal", NULL};
    const Slice word = last_word(name);
    return (word.bytes > name && slice_is_one_of(word, words)) || slice_is_one_of(word, alone);
}

/* By the whole name, since "sales per store" is an amount. */
static bool names_place(const char *name)
{
    static const char *const places[] = {"country", "state", "region", "county", "district",   "zone", "site",
                                         "station", "store", "shop",   "branch", "department", "dept", NULL};
    return slice_is_one_of(slice_of(name), places);
}

bool name_suggests_classes(const char *name)
{
    static const char *const words[] = {"label",    "labels", "class", "classes",
                                        "category", "type",   "kind",  NULL};
    return slice_is_one_of(last_word(name), words) || names_place(name) || name_suggests_identifier(name);
}

bool name_suggests_series(const char *name)
{
    static const char *const words[] = {"unit", "engine",  "machine", "device",  "sensor", "meter",
                                        "item", "product", "patient", "subject", "user",   "series",
                                        "run",  "episode", "id",      NULL};
    return slice_is_one_of(last_word(name), words) || names_place(name);
}

bool name_suggests_unit(const char *name)
{
    return name_suggests_series(name) || name_suggests_classes(name) || name_suggests_numbering(name);
}

bool name_suggests_date(const char *name)
{
    static const char *const words[] = {"date",  "dates", "datetime", "timestamp",
                                        "datum", "fecha", "dt",       NULL};
    static const char *const alone[] = {"day",      "time",      "month",     "week",       "period", "when",
                                        "yearweek", "year_week", "yearmonth", "year_month", NULL};
    return slice_is_one_of(last_word(name), words) || slice_is_one_of(slice_of(name), alone) ||
           (strncasecmp(name, "date", 4) == 0 && !islower((unsigned char)name[4]));
}

/* By the whole name, since "cups per day" and "hours" are amounts. */
bool name_suggests_cycle(const char *name)
{
    static const char *const names[] = {"hour",  "hr",   "weekday", "dow",     "dayofweek", "day_of_week",
                                        "month", "mnth", "season",  "quarter", NULL};
    return slice_is_one_of(slice_of(name), names);
}

bool name_suggests_time(const char *name)
{
    static const char *const names[] = {"t",    "time", "timestamp", "step", "timestep", "cycle",  "period",
                                        "date", "day",  "week",      "year", "yr",       "minute", NULL};
    return slice_is_one_of(slice_of(name), names) || name_suggests_cycle(name);
}
