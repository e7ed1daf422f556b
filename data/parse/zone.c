/* Knows the usual names of time zones, and asks the C library for a zone's clock. */
#include "data/parse/zone.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "engine/base/text.h"

enum { HOUR = 3600, HALF_YEAR = 182 * 24 * HOUR, JANUARY_2020 = 1579046400 };

typedef struct {
    const char *text;
    double hours; /* ahead of UTC; if the name is ambiguous, in North America */
    bool american, ambiguous;
} ZoneName;

/* As in the zone database, where CST is also China's, PST the Philippines', and IST is three countries'. */
static const ZoneName names[MAX_ZONE_NAMES] = {
    {"", NAN},
    {"WET", 0},
    {"WEST", 1},
    {"BST", 1},
    {"CET", 1},
    {"CEST", 2},
    {"MEZ", 1},
    {"MESZ", 2},
    {"EET", 2},
    {"EEST", 3},
    {"MSK", 3},
    {"WAT", 1},
    {"CAT", 2},
    {"SAST", 2},
    {"EAT", 3},
    {"IDT", 3},
    {"PKT", 5},
    {"WIB", 7},
    {"WITA", 8},
    {"WIT", 9},
    {"HKT", 8},
    {"SGT", 8},
    {"JST", 9},
    {"KST", 9},
    {"AWST", 8},
    {"ACST", 9.5},
    {"ACDT", 10.5},
    {"AEST", 10},
    {"AEDT", 11},
    {"NZST", 12},
    {"NZDT", 13},
    {"BRT", -3},
    {"BRST", -2},
    {"NST", -3.5, true},
    {"NDT", -2.5, true},
    {"ADT", -3, true},
    {"EST", -5, true},
    {"EDT", -4, true},
    {"CDT", -5, true},
    {"MST", -7, true},
    {"MDT", -6, true},
    {"PDT", -7, true},
    {"AKST", -9, true},
    {"AKDT", -8, true},
    {"HST", -10, true},
    {"HDT", -9, true},
    {"AST", -4, .ambiguous = true},
    {"CST", -6, .ambiguous = true},
    {"PST", -8, .ambiguous = true},
    {"IST", NAN, .ambiguous = true},
    {"ET", NAN, .ambiguous = true},
    {"CT", NAN, .ambiguous = true},
    {"MT", NAN, .ambiguous = true},
    {"PT", NAN, .ambiguous = true},
};

int zone_name_find(Slice word)
{
    for (int name = 1; word.length > 0 && name < MAX_ZONE_NAMES && names[name].text; name++)
        if (*word.bytes == *names[name].text && slice_equals_any_case(word, names[name].text))
            return name;
    return 0;
}

const char *zone_name_text(int name)
{
    return names[name].text;
}

double zone_name_offset(int name)
{
    return names[name].ambiguous ? NAN : names[name].hours * HOUR;
}

double zone_name_settle(int name, const char *zone, uint64_t company)
{
    double offset = zone_name_offset(name);
    if (!names[name].ambiguous)
        return offset;
    for (int other = 1; other < COUNT_OF(names); other++)
        if (names[other].american && (company >> other & 1))
            offset = names[name].hours * HOUR;
    if (!zone)
        return offset;
    zone_enter(zone);
    for (time_t season = 0; season < 2; season++) {
        struct tm clock;
        if (localtime_r(&(time_t){JANUARY_2020 + season * HALF_YEAR}, &clock) &&
            text_equal(clock.tm_zone, names[name].text))
            offset = (double)clock.tm_gmtoff;
    }
    zone_leave();
    return offset;
}

static pthread_mutex_t zone_lock = PTHREAD_MUTEX_INITIALIZER;
static char *own_zone; /* the process's TZ, while the lock is held */

bool zone_is_known(const char *zone)
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "/usr/share/zoneinfo", zone);
    struct stat status;
    return *zone != '/' && !strchr(zone, '.') && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

void zone_enter(const char *zone)
{
    pthread_mutex_lock(&zone_lock);
    const char *own = getenv("TZ");
    own_zone = own ? strdup(own) : NULL;
    setenv("TZ", zone, true);
    tzset();
}

void zone_leave(void)
{
    if (own_zone)
        setenv("TZ", own_zone, true);
    else
        unsetenv("TZ");
    tzset();
    free(own_zone);
    pthread_mutex_unlock(&zone_lock);
}

double zone_offset(double instant)
{
    struct tm clock = {0};
    localtime_r(&(time_t){(time_t)floor(instant)}, &clock);
    return (double)clock.tm_gmtoff;
}
