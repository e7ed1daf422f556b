/* Reads sizes and times that are written with a unit. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/options.h"

typedef struct {
    const char *name;
    double factor;
} Unit;

static bool quantity_parse(const char *text, const Unit *units, double *value)
{
    if (!text || !(isdigit((unsigned char)*text) || *text == '.') || strpbrk(text, "xX"))
        return false;
    char *name;
    double amount = strtod(text, &name);
    name += strspn(name, " ");
    while (units->name && strcasecmp(units->name, name) != 0)
        units++;
    *value = amount * units->factor;
    return *value > 0 && *value < (double)HUGE_SIZE;
}

bool bytes_parse(const char *text, int64_t *bytes)
{
    static const Unit units[] = {
        {"", 1},         {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9}, {"TB", 1e12},
        {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {0},
    };
    double value;
    if (!quantity_parse(text, units, &value) || value < 1)
        return false;
    *bytes = (int64_t)value;
    return true;
}

bool duration_parse(const char *text, double *seconds)
{
    static const Unit units[] = {
        {"ms", 1e-3}, {"s", 1},       {"sec", 1},      {"second", 1}, {"seconds", 1}, {"m", 60},
        {"min", 60},  {"minute", 60}, {"minutes", 60}, {"h", 3600},   {"hour", 3600}, {"hours", 3600},
        {"d", 86400}, {"day", 86400}, {"days", 86400}, {0},
    };
    return quantity_parse(text, units, seconds);
}
