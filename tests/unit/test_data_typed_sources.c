/* What the readers of databases and workbooks work out for themselves: queries, URLs, formats and dates. */
#include <time.h>

#include "data/parse/date_spell.h"
#include "data/sources/sql/address.h"
#include "data/sources/sql/query.h"
#include "data/sources/unzip.h"
#include "data/sources/xlsx/serials.h"
#include "tests/support/testing.h"

static void queries_are_told_from_paths(void **state)
{
    (void)state;
    static const char *const queries[] = {"SELECT * FROM t", "select*from t", "-- all\n(Select x from t)",
                                          "WITH s AS (SELECT 1) SELECT * FROM s", "SELECT 1 AS y"};
    static const char *const paths[] = {
        "select.csv", "select rows.csv", "with outliers.csv", "select/from.csv", "-", "--"};
    for (int64_t i = 0; i < COUNT_OF(queries); i++)
        assert_true(query_is_source(queries[i]));
    for (int64_t i = 0; i < COUNT_OF(paths); i++)
        assert_false(query_is_source(paths[i]));
}

static void only_the_outermost_order_is_completed(void **state)
{
    (void)state;
    static const struct {
        SqlDialect dialect;
        const char *sql, *sorted; /* NULL if it has no order of its own */
    } cases[] = {
        {SQL_SQLITE, "SELECT a FROM t Order\nBy a DESC; -- b", "SELECT a FROM t Order\nBy a DESC, 1, 3 "},
        {SQL_SQLITE, "SELECT a FROM t ORDER BY f(a) -- c\nLIMIT 5",
         "SELECT a FROM t ORDER BY f(a), 1, 3  -- c\nLIMIT 5"},
        {SQL_POSTGRES, "SELECT a FROM t ORDER BY t.offset OFFSET 2",
         "SELECT a FROM t ORDER BY t.offset, 1, 3  OFFSET 2"},
        {SQL_POSTGRES, "TABLE t ORDER BY a FETCH FIRST ROW WITH TIES",
         "TABLE t ORDER BY a FETCH FIRST ROW WITH TIES"},
        {SQL_SQLITE, "SELECT rank() OVER (ORDER BY a), 'it''s ORDER BY', [order by], `;` FROM t"},
        {SQL_POSTGRES,
         "SELECT $a$ $$ ORDER BY $a$, E'\\' ORDER BY', x[1], \"ORDER BY\" /* /* */ ORDER BY */ FROM t"},
    };
    Region region = {0};
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        const char *sql = cases[i].sql;
        const QueryShape shape = query_shape(sql, cases[i].dialect);
        assert_false(shape.has_more);
        assert_string_equal(
            query_sorted(&region, sql, shape, (IntegerList){(int64_t[]){1, 3}, 2}),
            cases[i].sorted ? cases[i].sorted
                            : region_format(&region, "SELECT * FROM (%s) AS unordered ORDER BY 1, 3", sql));
    }
    region_free(&region);
}

static void urls_lose_their_passwords_and_nothing_else(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"postgresql://ann:p%40ss:w@[::1]:5432/shop", "postgresql://ann@[::1]:5432/shop"},
        {"postgres://db:5432/shop?password=x&sslmode=require&sslpassword=y&port=1",
         "postgres://db:5432/shop?sslmode=require&port=1"},
        {"postgresql:///shop?pass%77ord=x", "postgresql:///shop"},
        {"https://ann:p@ss@example.org/a.csv", "https://ann@example.org/a.csv"},
        {"shop:2024@home.db", "shop:2024@home.db"},
    };
    Region region = {0};
    for (int64_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(address_without_password(&region, cases[i][0]), cases[i][1]);
    region_free(&region);
}

static void formats_tell_dates_from_numbers(void **state)
{
    (void)state;
    static const struct {
        const char *code;
        SerialKind kind;
    } cases[] = {{"General", SERIAL_NUMBER},
                 {"0.00E+00", SERIAL_NUMBER},
                 {"[Red]\"days \"0", SERIAL_NUMBER},
                 {"[$DM-407]\\h#,##0", SERIAL_NUMBER},
                 {"@", SERIAL_NUMBER},
                 {"[$-409]mmmm;@", SERIAL_DATE},
                 {"YYYY\\-MM\\-DD\\ HH:MM:SS.000", SERIAL_DATE},
                 {"h:mm AM/PM", SERIAL_CLOCK},
                 {"mm:ss.0", SERIAL_CLOCK},
                 {"[hh]:mm", SERIAL_DURATION}};
    for (int64_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(serial_kind_of_code(cases[i].code), cases[i].kind);
}

static void serials_count_as_in_excel(void **state)
{
    (void)state;
    assert_string_equal(serial_spell(1, SERIAL_DATE, false).text, "1900-01-01");
    assert_string_equal(serial_spell(61, SERIAL_DATE, false).text, "1900-03-01");
    assert_string_equal(serial_spell(45351.99999999999, SERIAL_DATE, false).text, "2024-03-01");
    assert_string_equal(serial_spell(0.75, SERIAL_DATE, true).text, "1904-01-01 18:00:00");
    assert_string_equal(serial_spell(0.75, SERIAL_CLOCK, true).text, "18:00:00");
    assert_string_equal(serial_spell(1e300, SERIAL_DATE, false).text, "out of range");
}

static void moments_are_spelt_as_gmtime_has_them(void **state)
{
    (void)state;
    for (time_t at = -62135596800; at < 253402300800; at += 17 * 86400 + 3661) {
        struct tm day;
        gmtime_r(&at, &day);
        Label expected, found = {""};
        snprintf(expected.text, sizeof expected.text, "%04d-%02d-%02d %02d:%02d:%02d", day.tm_year + 1900,
                 day.tm_mon + 1, day.tm_mday, day.tm_hour, day.tm_min, day.tm_sec);
        date_spell_moment(found.text, at * SECOND_MICROSECONDS);
        assert_string_equal(found.text, expected.text);
    }
}

static void expansion_is_limited_by_both_size_and_ratio(void **state)
{
    (void)state;
    Error error;
    assert_true(expansion_check("a.zip", 100, 1024 * MIB, &error));
    assert_true(expansion_check("a.zip", 10 * MIB, 5000 * MIB, &error));
    assert_false(expansion_check("a.zip", 10 * MIB, 5001 * MIB, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_are_told_from_paths),
        cmocka_unit_test(only_the_outermost_order_is_completed),
        cmocka_unit_test(urls_lose_their_passwords_and_nothing_else),
        cmocka_unit_test(formats_tell_dates_from_numbers),
        cmocka_unit_test(serials_count_as_in_excel),
        cmocka_unit_test(moments_are_spelt_as_gmtime_has_them),
        cmocka_unit_test(expansion_is_limited_by_both_size_and_ratio),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
