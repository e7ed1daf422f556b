/* Any bytes as one cell: a number must agree with strtod, and a date with the C library's calendar. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "data/parse/date.h"
#include "data/parse/numeral.h"
#include "data/parse/period.h"
#include "data/parse/zone.h"
#include "tests/fuzz/harness.h"

static void check_number(Slice cell, const char *terminated)
{
    double value, again;
    for (int mark = DECIMAL_POINT; mark <= DECIMAL_EITHER; mark++)
        require(numeral_read(cell, (DecimalMark)mark, &value) != NUMERAL_READ || isfinite(value));
    if (!numeral_read_plain(cell, '.', &value))
        return;
    char *end;
    require(value == strtod(terminated, &end) && end == terminated + cell.length);
    require(numeral_read_plain(slice_of(numeral_spell(value, false).text), '.', &again) && again == value);
}

static void check_date(Slice cell)
{
    DateFields fields;
    Moment moment, again;
    for (int order = 0; date_cut(cell, &fields) && order < DATE_ORDERS; order++) {
        struct tm parts;
        char iso[64];
        if (!date_resolve(&fields, (DateOrder)order, &moment))
            continue;
        require(gmtime_r(&(time_t){(time_t)floor(moment.wall)}, &parts));
        require(date_calendar(moment.wall).day == parts.tm_mday);
        strftime(iso, sizeof iso, "%F %T", &parts);
        require(parts.tm_year > 9999 - 1900 ||
                (date_read_formatted(slice_of(iso), "%F %T", &again) && again.wall == floor(moment.wall)));
    }
    date_read_formatted(cell, "%d/%m/%Y %H:%M:%S.%f%z", &moment);
    date_read_formatted(cell, "%s", &moment);
}

static void check_period(Slice cell)
{
    double wall;
    int number;
    if (period_read(cell, &wall))
        require(fmod(wall, 86400) == 0);
    if (period_read_part(cell, &number) != UNIT_NONE)
        require(number >= 1 && number <= 53);
    require(!(fabs(zone_name_offset(zone_name_find(cell))) > 14 * 3600));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    Slice cell = {(const char *)bytes, (int64_t)length};
    check_number(cell, harness_text(&region, bytes, length));
    check_date(cell);
    check_period(cell);
    require(slice_is_utf8(slice_of(slice_excerpt(cell).text)));
    region_free(&region);
    return 0;
}
