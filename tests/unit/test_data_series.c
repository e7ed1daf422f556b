/* Series and their order: several keys, periods and zones as dates, and holes. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "data/parse/period.h"
#include "data/parse/zone.h"
#include "tests/support/tables.h"

#define TABLE "train: t.csv, target: y"
#define SERIES TABLE ", columns: {y: " RAW "}"
#define BY_TIME SERIES ", window: {length: 1, order_by: t}"
#define IN_ORDER "1 > 2; 2 > 3; 3 > 4"

enum { HOUR = 3600, DAY = 86400, MONDAY_2024 = 1704067200 /* the 1st of January */ };

#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* the tables below hold formats of strftime's */

static const char *written(time_t time, const char *format)
{
    char text[64];
    strftime(text, sizeof text, format, gmtime_r(&time, &(struct tm){0}));
    return spell("%s", text);
}

TEST(several_columns_name_a_series)
{
    put("t.csv", "a,b,y\nx,yz,1\nxy,z,11\nx,z,21\nx,yz,2\nxy,z,12\nx,z,22\n");
    assert_reads(SERIES ", window: {length: 1, series: [a, b]}", "1 > 2; 11 > 12; 21 > 22");
    assert_refused(SERIES ", window: {length: 1, series: [a, a]}", STATUS_USAGE, "stands twice");
    assert_refused(SERIES ", window: {length: 1, order_by: [a, b, c, d, e, f, g, h, i]}", STATUS_USAGE,
                   "limit of 8");
    put("t.csv", "a,b,y\nx,z,1\nx,,2\n");
    assert_refused(SERIES ", window: {length: 1, series: [a, b]}", STATUS_DATA, "column 'b' has no value");
}

TEST(a_lone_key_is_recorded_as_a_name)
{
    put("t.csv", "s,t,y\nx,1,1\nx,2,2\n");
    const Dataset *dataset = opened(SERIES ", window: {length: 1, series: [s], order_by: t}");
    const Tree *records[] = {dataset->settings, dataset->fitted};
    for (int i = 0; i < COUNT_OF(records); i++) {
        assert_string_equal(tree_text(tree_get(tree_get(records[i], "window"), "series")), "s");
        assert_string_equal(tree_text(tree_get(tree_get(records[i], "window"), "order_by")), "t");
    }
}

TEST(several_columns_order_the_rows)
{
    static const char *const files[] = {
        "2024,2,4\n2023,12,2\n2024,1,3\n2023,11,1\n",
        "2024,Feb,4\n2023,december,2\n2024,JAN,3\n2023,Nov.,1\n",
        "2024,Q2,4\n2023,Q4,2\n2024,Q1,3\n2023,Q3,1\n",
        "01/02/2024,01.00.00,4\n31/01/2024,23.00.00,2\n01/02/2024,00.00.00,3\n31/01/2024,22.00.00,1\n",
    };
    for (int i = 0; i < COUNT_OF(files); i++) {
        put("t.csv", spell("a,b,y\n%s", files[i]));
        assert_reads(SERIES ", window: {length: 1, order_by: [a, b]}", IN_ORDER);
        assert_string_equal(last_said(), "");
    }
}

TEST(each_ordering_column_remembers_how_its_dates_are_written)
{
    put("t.csv", "a,b,y\n1,1/30/2024,1\n1,1/31/2024,2\n");
    const Dataset *trained = opened(SERIES ", window: {length: 1, order_by: [a, b]}");
    put("new.csv", "a,b,y\n1,2/1/2024,2\n1,1/2/2024,1\n");
    assert_string_equal(examples_of(try_reopen(trained, "new.csv", (DataRequest){DATA_SCORE}), SPLIT_TEST),
                        "1 > 2");
}

TEST(a_period_reads_as_its_first_day)
{
    static const char *const cases[][2] = {
        {"2024Q1", "2024-01-01"},   {"2024-q2", "2024-04-01"},     {"Q3 2024", "2024-07-01"},
        {"4Q24", "2024-10-01"},     {"Q4'99", "1999-10-01"},       {"2024 Quarter 2", "2024-04-01"},
        {"2024-H2", "2024-07-01"},  {"2024M01", "2024-01-01"},     {"1995m12", "1995-12-01"},
        {"2024-W05", "2024-01-29"}, {"2024-W05-3", "2024-01-31"},  {"2020W53", "2020-12-28"},
        {"2025-W01", "2024-12-30"}, {"Week 1, 2021", "2021-01-04"}};
    static const char *const others[] = {"2024Q5",   "2024Q0",     "2024M13",     "2021-W53",
                                         "2024-W00", "2024-W05-8", "4711-M10",    "Q1",
                                         "M1 24",    "2024X1",     "2024 year 1", ""};
    double wall;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_true(period_read(slice_of(cases[i][0]), &wall));
        assert_string_equal(written((time_t)wall, "%F"), cases[i][1]);
    }
    for (int i = 0; i < COUNT_OF(others); i++)
        if (period_read(slice_of(others[i]), &wall))
            fail_msg("'%s' passed for a period", others[i]);
    for (time_t day = MONDAY_2024 - 3000L * DAY; day < MONDAY_2024; day += DAY)
        assert_true(period_read(slice_of(written(day, "%G-W%V-%u")), &wall) && wall == (double)day);
}

TEST(periods_are_classes_to_the_first_preprocessing)
{
    put("t.csv", "t,y\nQ1 2025,4\nQ3 2024,2\nQ4 2024,3\nQ2 2024,1\n");
    assert_reads(BY_TIME, IN_ORDER);
    static const char *const types[] = {[PREPROCESSING_V1] = "category", [PREPROCESSING_V2] = "datetime"};
    for (int version = PREPROCESSING_V1; version <= PREPROCESSING_V2; version++) {
        const Dataset *dataset = try_open(TABLE, (DataRequest){.version = (PreprocessingVersion)version});
        assert_string_equal(tree_text(tree_get(tree_get(dataset->description, "t"), "type")), types[version]);
    }
}

/* The newest first, around the hour that comes twice. */
static void put_autumn(const char *summer, const char *winter)
{
    put("t.csv", spell("t,y\n2023-10-29 02:00 %s,4\n2023-10-29 01:00 %s,3\n2023-10-29 01:00 %s,2\n2023-10-29 "
                       "00:00 %s,1\n",
                       winter, winter, summer, summer));
}

TEST(the_hour_that_autumn_repeats_is_in_its_place)
{
    static const char *const names[][2] = {{"CEST", "CET"}, {"BST", "GMT"}, {"EDT", "EST"},
                                           {"CDT", "CST"},  {"PDT", "PST"}, {"+0200 CST", "+0100 CST"},
                                           {"", ""}};
    for (int i = 0; i < COUNT_OF(names); i++) {
        put_autumn(names[i][0], names[i][1]);
        assert_reads(BY_TIME, IN_ORDER);
        assert_string_equal(last_said(), "");
    }
    put("t.csv", "t,y\n2023-10-29 02:00 CET,3\n2023-10-29 02:30 CEST,2\n2023-10-29 02:30 CET,4\n2023-10-29 "
                 "02:00 CEST,1\n");
    assert_reads(TABLE ", input: y, window: {length: 1, order_by: t}, columns: {y: " RAW
                       ", t: {type: datetime, format: '%F %R %Z'}}",
                 IN_ORDER);
    put("t.csv", "t,y\n2023-10-29 01:30,0\n2023-10-29 02:00,1\n2023-10-29 02:30,2\n2023-10-29 "
                 "02:00,3\n2023-10-29 02:30,4\n");
    assert_reads(BY_TIME, "0 > 1; " IN_ORDER);
    assert_string_equal(last_said(), "");
}

#define HOURS(options) TABLE ", columns: {y: " RAW ", t: {type: datetime, parts: hour, " options "}}"

static uint64_t encoded(const char *settings)
{
    return digest_of(opened(settings), (Pass){SPLIT_TRAIN, 8}).ordered;
}

TEST(an_ambiguous_zone_name_is_not_guessed)
{
    put_autumn("IST", "GMT");
    assert_refused(BY_TIME, STATUS_DATA, "has times in IST");
    assert_reads(TABLE ", input: y, window: {length: 1, order_by: t}, columns: {y: " RAW
                       ", t: {type: datetime, timezone: Europe/Dublin}}",
                 IN_ORDER);
    put("t.csv", "t,y\n2024-01-01 12:00,1\n");
    const uint64_t noon = encoded(HOURS(""));
    put("t.csv", "t,y\n2024-01-01 12:00 CST,1\n");
    assert_int_equal(encoded(HOURS("")), noon);
    put("t.csv", "t,y\n2024-01-01 20:00 CST,1\n");
    assert_refused(HOURS("to_timezone: UTC"), STATUS_DATA, "has times in CST");
    assert_int_equal(encoded(HOURS("timezone: Asia/Shanghai, to_timezone: UTC")), noon);
}

typedef struct {
    const char *zone;
    double offset;
    int wrong;
} Asking;

static void *ask_zone(void *context)
{
    Asking *asking = context;
    for (int i = 0; i < 300; i++) {
        zone_enter(asking->zone);
        asking->wrong += zone_offset(MONDAY_2024) != asking->offset;
        zone_leave();
    }
    return NULL;
}

TEST(threads_each_get_their_own_zone)
{
    Asking paris = {"Europe/Paris", HOUR}, tokyo = {"Asia/Tokyo", 9 * HOUR};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, ask_zone, &paris), 0);
    ask_zone(&tokyo);
    pthread_join(thread, NULL);
    assert_int_equal(paris.wrong + tokyo.wrong, 0);
}

/* A row every `step` seconds where `pattern`, as strftime writes it, is not among `absent`. */
typedef struct {
    const char *header, *format;
    int step, days;
    const char *pattern, *absent;
} Schedule;

static bool has_hole(Schedule schedule, int first_missing_day, int missing_days)
{
    Text text = {0};
    const char *last = "";
    text_format(&text, "%s,y\n", schedule.header);
    for (time_t time = MONDAY_2024; time < MONDAY_2024 + (time_t)schedule.days * DAY; time += schedule.step) {
        const char *cell = written(time, schedule.format);
        time_t missing = (time - MONDAY_2024) / DAY - first_missing_day;
        if (!text_equal(cell, last) && (missing < 0 || missing >= missing_days) &&
            !(schedule.pattern && strstr(schedule.absent, written(time, schedule.pattern))))
            text_format(&text, "%s,%d\n", cell, (int)(time % 97));
        last = cell;
    }
    put("t.csv", text.bytes);
    text_free(&text);
    opened(spell(SERIES ", window: {length: 3, order_by: [%s]}", schedule.header));
    return strstr(last_said(), "hole") != NULL;
}

TEST(holes_get_a_warning_and_the_calendar_does_not)
{
    static const Schedule schedules[] = {
        {"t", "%F", DAY, 400},
        {"t", "%Y%m%d", DAY, 400},
        {"t", "%Y-%m", DAY, 1200},
        {"t", "%G-W%V", DAY, 1200},
        {"year,month", "%Y,%b", DAY, 1200},
        {"year,week", "%G,%V", DAY, 1200},
        {"year,month,day,hour", "%Y,%m,%d,%H", HOUR, 150},
        {"t", "%j", DAY, 360},
        {"t", "%F", DAY, 400, "%a", "Sat Sun"},
        {"t", "%F %R", HOUR, 150, "%H", "00 01 02 03 04 05 06 07 12 18 19 20 21 22 23"},
        {"t", "%F %R", HOUR, 150, "%m-%dT%H", "03-31T02"},
    };
    for (int i = 0; i < COUNT_OF(schedules); i++)
        if (has_hole(schedules[i], 0, 0) || !has_hole(schedules[i], 100, 31))
            fail_msg("schedule %d: %s", i, last_said());
    assert_true(has_hole(schedules[0], 100, 1));
    assert_said("t.csv:102: 't' leaps to this row, and 3 windows span");
    assert_false(has_hole((Schedule){"t", "%F", DAY, 400, "%a", "Sat Sun"}, 88, 4)); /* Easter */
    assert_false(has_hole((Schedule){"t", "%F", DAY, 9, "%a", "Sat Sun"}, 0, 2));
    assert_false(has_hole((Schedule){"t", "%F", DAY, 1200, "%b", "Nov Dec Jan Feb"}, 0, 0));
}

TEST(a_hole_that_no_window_spans_gets_no_warning)
{
    put("t.csv", "s,t,y\na,2024-01-01,1\na,2024-01-02,2\na,2024-01-03,3\na,2024-01-04,4\nb,2024-03-01,5\n"
                 "b,2024-03-02,6\nb,2024-03-03,7\nb,2024-03-04,8\n");
    opened(SERIES ", window: {length: 2, order_by: t, series: s}");
    assert_string_equal(last_said(), "");
    const Dataset *trained = opened(SERIES ", window: {length: 2, order_by: t}");
    assert_said("2 windows span");
    assert_non_null(try_reopen(trained, "t.csv", (DataRequest){DATA_PREDICT, .last_window = true}));
    assert_string_equal(last_said(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(several_columns_name_a_series),
        TABLE_TEST(a_lone_key_is_recorded_as_a_name),
        TABLE_TEST(several_columns_order_the_rows),
        TABLE_TEST(each_ordering_column_remembers_how_its_dates_are_written),
        TABLE_TEST(a_period_reads_as_its_first_day),
        TABLE_TEST(periods_are_classes_to_the_first_preprocessing),
        TABLE_TEST(the_hour_that_autumn_repeats_is_in_its_place),
        TABLE_TEST(an_ambiguous_zone_name_is_not_guessed),
        TABLE_TEST(threads_each_get_their_own_zone),
        TABLE_TEST(holes_get_a_warning_and_the_calendar_does_not),
        TABLE_TEST(a_hole_that_no_window_spans_gets_no_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
