/* Turns pandas' dates, durations, categories and booleans into columns. */
#include "data/sources/hdf5/pandas_types.h"

#include <math.h>
#include <unistd.h>

enum { DAY = 86400, DAYS_BEFORE_1970 = 719163 };

/* Without a unit, as older versions wrote it, it counts nanoseconds. */
static double unit_seconds(const char *dtype)
{
    return strstr(dtype, "[s") ? 1 : strstr(dtype, "[ms") ? 1e-3 : strstr(dtype, "[us") ? 1e-6 : 1e-9;
}

static int64_t whole_argument(const Pickled *call, int64_t index)
{
    const char *text = pickled_atom(pickled_item(call, index));
    return text ? strtoll(text, NULL, 10) % DAY : 0;
}

/* As TZ takes it, from a name or an object of datetime, zoneinfo or pytz; NULL if it is none that we know. */
static const char *zone_setting(Region *region, const Pickled *zone)
{
    const Pickled *argument = pickled_item(zone, 0);
    bool is_timezone = zone->kind == PICKLED_CALL && text_equal(zone->text, "timezone");
    if (is_timezone || (zone->kind == PICKLED_CALL && text_equal(zone->text, "FixedOffset"))) {
        int64_t minutes = is_timezone ? (whole_argument(argument, 0) * DAY + whole_argument(argument, 1)) / 60
                                      : whole_argument(zone, 0);
        return region_format(region, "UTC%c%lld:%02lld", minutes > 0 ? '-' : '+', llabs(minutes) / 60,
                             llabs(minutes) % 60);
    }
    if (text_equal(zone->text, "UTC") || text_equal(zone->text, "_UTC") || text_equal(zone->text, "tzutc"))
        return "UTC0";
    const char *name = pickled_atom(zone->kind == PICKLED_ATOM ? zone : argument);
    if (!name)
        return NULL;
    const char *folder = getenv("TZDIR"), *within = strstr(name, "zoneinfo/"); /* dateutil names the file */
    Slice rest = slice_of(within ? within + strlen("zoneinfo/") : name);
    slice_take_prefix(&rest, "dateutil/");
    const char *path = region_format(region, "%s/%s", folder ? folder : "/usr/share/zoneinfo", rest.bytes);
    return !strchr(rest.bytes, '.') && access(path, R_OK) == 0 ? rest.bytes : NULL;
}

/* NaT is the least int64. */
static void count_time(Region *region, double scale, SourceColumn *source_column)
{
    Packing packing = {scale, .gaps = {(double)INT64_MIN}, 1, -(double)INFINITY, INFINITY};
    ((Hdf5Column *)source_column->handle)->packing = region_copy(region, &packing, sizeof packing);
    source_column->type = NUMBER_F64;
    source_column->has_text = source_column->whole = false;
}

void pandas_apply_type(Hdf5File *file, PandasType type, SourceColumn *source_column)
{
    static const char *truth_names[] = {"False", "True"};
    static const TextList truths = {truth_names, 2};
    Hdf5Column *column = source_column->handle;
    const char *dtype = type.dtype ? type.dtype : "";
    column->gap = type.gap;
    if (source_column->refusal || !source_column->has_numbers)
        return;
    if (type.classes) {
        column->classes = type.classes;
        source_column->has_numbers = false;
        source_column->has_text = true;
        source_column->looks_textual = !type.numeric_classes;
    } else if (text_equal(dtype, "bool")) {
        column->classes = &truths;
        source_column->has_text = source_column->looks_textual = true;
    } else if (strstr(dtype, "period")) {
        source_column->refusal = "it holds pandas periods; turn them into dates with to_timestamp()";
    } else if (strstr(dtype, "timedelta64")) {
        count_time(file->region, unit_seconds(dtype), source_column);
    } else if (text_equal(dtype, "date")) {
        hdf5_read_as_times(file, source_column, (TimeScale){DAY, -(double)DAYS_BEFORE_1970 * DAY});
    } else if (strstr(dtype, "datetime64")) {
        bool zoned = type.zone && type.zone->kind != PICKLED_NONE;
        TimeScale times = {unit_seconds(dtype), .zone = zoned ? zone_setting(file->region, type.zone) : NULL};
        if (zoned && !times.zone)
            source_column->refusal =
                "its time zone is unknown here; install tzdata, or save it after tz_convert('UTC')";
        count_time(file->region, 1, source_column);
        hdf5_read_as_times(file, source_column, times);
    }
}
