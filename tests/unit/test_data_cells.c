/*
 * Reading one cell or row: numerals, dates, formulas and the row cutter, against the C library where it can.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "data/parse/date.h"
#include "data/parse/formula.h"
#include "data/parse/numeral.h"
#include "data/parse/numeral_lanes.h"
#include "data/sources/regular_rows.h"
#include "engine/core/random.h"
#include "tests/support/testing.h"

static int draw(uint64_t *seed, int bound)
{
    *seed = random_mix(*seed, 1);
    return (int)(random_fraction(*seed) * bound);
}

TEST(plain_numerals_are_those_of_strtod)
{
    static const char alphabet[] = "0000111223456789999990123456789...e-+/: ";
    uint64_t seed = 1;
    int numerals = 0;
    for (int trial = 0; trial < 200000; trial++) {
        char text[32] = "", *end;
        int length = 1 + draw(&seed, 24);
        for (int i = 0; i < length; i++)
            text[i] = alphabet[draw(&seed, trial % 2 ? 33 : (int)strlen(alphabet))];
        double value, expected = strtod(text, &end);
        const char *exponent = strchr(text, 'e');
        if (*text == ' ' || (exponent && strlen(exponent) > 5))
            continue;
        bool read = numeral_read_plain(slice_of(text), '.', &value);
        if (read != (!*end && isfinite(expected)) || (read && value != expected))
            fail_msg("'%s' was misread", text);
        numerals += read;
    }
    assert_true(numerals > 50000);
}

/* Most cells are good. The trials take turns at cells of one, two and three or more words. */
TEST(a_column_of_numerals_reads_as_its_cells_do_one_by_one)
{
    enum { MOST_CELLS = 75, LONGEST = 26 };
    uint64_t seed = 3;
    int64_t numerals = 0, whole_columns = 0;
    for (int trial = 0; trial < 10000; trial++) {
        const char mark = trial % 2 ? '.' : ',';
        const int count = 1 + draw(&seed, trial % 5 ? 9 : MOST_CELLS);
        char text[MOST_CELLS * LONGEST + SLICE_MARGIN], *end = memset(text, '7', sizeof text);
        Slice cells[MOST_CELLS];
        for (int i = 0; i < count; i++) {
            const int length = draw(&seed, 1 + (trial % 3 == 2 ? LONGEST : 8 + 8 * (trial % 3)));
            for (int k = 0; k < length; k++)
                end[k] = (char)('0' + draw(&seed, 10));
            if (draw(&seed, 3))
                end[draw(&seed, length)] = mark;
            if (draw(&seed, 2))
                end[0] = '-';
            if (draw(&seed, 20) == 0)
                end[draw(&seed, length)] = ".,e-+/: \xb0"[draw(&seed, 9)];
            cells[i] = (Slice){end, length};
            end += length;
        }
        double values[MOST_CELLS], alone;
        const bool all_read =
            numerals_read_plain(&(Slices){cells, count, 1, .has_margin = true}, mark, values);
        int read = 0;
        for (int i = 0; i < count; i++) {
            const bool is_plain = numeral_read_plain(cells[i], mark, &alone);
            if (is_plain ? values[i] != alone || !signbit(values[i]) != !signbit(alone) : !isnan(values[i]))
                fail_msg("'%.*s' was misread", (int)cells[i].length, cells[i].bytes);
            read += is_plain;
        }
        assert_int_equal(all_read, read == count);
        numerals += read;
        whole_columns += all_read && count >= NUMERAL_LANES;
    }
    assert_true(numerals > 80000 && whole_columns > 1000);
}

/* Long numerals at the midpoint of two doubles, or a last digit away from it, with the mark anywhere. */
TEST(a_column_of_long_numerals_is_rounded_as_strtod_does)
{
    enum { CELLS = 8, ROOM = 2 * SLICE_MARGIN };
    uint64_t seed = 5;
    for (int trial = 0; trial < 5000; trial++) {
        char texts[CELLS][ROOM] = {""};
        Slice cells[CELLS];
        for (int i = 0; i < CELLS; i++) {
            const uint64_t odd = (seed = random_mix(seed, 1)) >> 10 | (uint64_t)1 << 53 | 1;
            const int scale = draw(&seed, 76) - 56, whole_digits = (int)fmax(1, 17 + 0.31 * scale);
            const int length = snprintf(texts[i], ROOM, "%.*Lf",
                                        draw(&seed, (int)max64(1, 24 - whole_digits)), ldexpl(odd, scale));
            if (draw(&seed, 2))
                texts[i][length - 1] = (char)('0' + draw(&seed, 10));
            cells[i] = slice_of(texts[i]);
        }
        double values[CELLS];
        assert_true(numerals_read_plain(&(Slices){cells, CELLS, 1, .has_margin = true}, '.', values));
        for (int i = 0; i < CELLS; i++)
            if (values[i] != strtod(texts[i], NULL))
                fail_msg("'%s' was misread", texts[i]);
    }
}

TEST(dressed_numerals_give_their_value)
{
    static const struct {
        const char *text;
        DecimalMark mark;
        double value;
    } cases[] = {
        {"1,234.5", DECIMAL_POINT, 1234.5},     {"1.234,5", DECIMAL_COMMA, 1234.5},
        {"1.234.567", DECIMAL_EITHER, 1234567}, {"1 234,5", DECIMAL_EITHER, 1234.5},
        {"1\u202f234", DECIMAL_EITHER, 1234},   {"1'234.5", DECIMAL_POINT, 1234.5},
        {"12,34,567", DECIMAL_POINT, 1234567},  {"0,125", DECIMAL_EITHER, 0.125},
        {"-$12.50", DECIMAL_POINT, -12.5},      {"$-3", DECIMAL_POINT, -3},
        {"12,5 €", DECIMAL_COMMA, 12.5},        {"12.3%", DECIMAL_POINT, 0.123},
        {"(1,200)", DECIMAL_POINT, -1200},      {"59.31-", DECIMAL_POINT, -59.31},
        {"\u22121e-3", DECIMAL_POINT, -0.001},  {"－１０．３", DECIMAL_POINT, -10.3},
        {"1,5E3", DECIMAL_COMMA, 1500},         {"9007199254740993", DECIMAL_POINT, 0x1p53},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        double value;
        if (numeral_read(slice_of(cases[i].text), cases[i].mark, &value) != NUMERAL_READ ||
            value != cases[i].value)
            fail_msg("'%s' was misread", cases[i].text);
    }
}

TEST(other_cells_are_no_numerals)
{
    static const char *const cases[] = {"",      "-",     ".",   "1e",        "0x10",  "inf",
                                        "1e999", "1,2,3", "1 2", "-5-",       "18-25", "10.0.0.1",
                                        "12:30", "12 kg", "$5%", "2024-01-31"};
    double value;
    for (int i = 0; i < COUNT_OF(cases); i++)
        if (numeral_read(slice_of(cases[i]), DECIMAL_EITHER, &value) != NUMERAL_NONE)
            fail_msg("'%s' was read as %g", cases[i], value);
    assert_int_equal(numeral_read(slice_of("1,234"), DECIMAL_EITHER, &value), NUMERAL_AMBIGUOUS);
    assert_int_equal(numeral_read(slice_of("1.234"), DECIMAL_EITHER, &value), NUMERAL_AMBIGUOUS);
}

static Label in_utc(Moment moment)
{
    Label label;
    struct tm parts;
    gmtime_r(&(time_t){(time_t)floor(moment.wall - (isnan(moment.offset) ? 0 : moment.offset))}, &parts);
    strftime(label.text, sizeof label.text, "%F %T", &parts);
    return label;
}

static Label date_in_utc(const char *text, DateOrder order)
{
    DateFields fields;
    Moment moment;
    return date_cut(slice_of(text), &fields) && date_resolve(&fields, order, &moment) ? in_utc(moment)
                                                                                      : (Label){"no date"};
}

TEST(the_usual_spellings_of_a_date_agree)
{
    static const char *const day_first[] = {"2024-01-31 18:30:00",
                                            "2024-01-31T18:30",
                                            "2024-01-31T18:30:00.250Z",
                                            "2024-01-31T19:30:00+01:00",
                                            "2024/1/31 18:30",
                                            "20240131183000",
                                            "31/01/2024 18:30",
                                            "31.01.2024 18.30.00",
                                            "31-Jan-24 6:30 pm",
                                            "January 31st, 2024 at 6:30\u202fPM",
                                            "Wed, 31 Jan 2024 13:30:00 -0500",
                                            "Wed Jan 31 18:30:00 UTC 2024"};
    for (int i = 0; i < COUNT_OF(day_first); i++)
        assert_string_equal(date_in_utc(day_first[i], DAY_FIRST).text, "2024-01-31 18:30:00");
    assert_string_equal(date_in_utc("1/2/24 12:05 AM", MONTH_FIRST).text, "2024-01-02 00:05:00");
    assert_string_equal(date_in_utc("1/2/69", DAY_FIRST).text, "1969-02-01 00:00:00");
    assert_string_equal(date_in_utc("2024-02", DAY_FIRST).text, "2024-02-01 00:00:00");
    assert_string_equal(date_in_utc("18.30.00", CLOCK).text, "1970-01-01 18:30:00");
}

/* A space before a date leads it past the short cut. */
TEST(the_short_cut_for_iso_dates_agrees_with_the_long_way)
{
    static const char *const forms[] = {"2024-02-29",
                                        "1999-12-31T23:59",
                                        "2023-02-28 19:30:59",
                                        "0001-01-01 00:00:00.123456",
                                        "2100-03-01T18:30:00.25Z",
                                        "2000-02-29 18:30:00-09:30",
                                        "1969-10-31 20:00:00.5+14:00"};
    uint64_t seed = 4;
    int short_cuts = 0;
    for (int trial = 0; trial < 50000; trial++) {
        char spaced[48] = " ",
             *text = strcpy(spaced + 1, forms[trial % COUNT_OF(forms)]); /* NOLINT: it fits */
        const int length = (int)strlen(text);
        for (int changes = draw(&seed, 4); changes > 0; changes--)
            text[draw(&seed, length)] = "01234567890123456789-:.+TZ /\0\xb0"[draw(&seed, 30)];
        Moment quick, slow;
        DateFields fields;
        if (!date_read_iso((Slice){text, length}, &quick))
            continue;
        if (!date_cut((Slice){spaced, length + 1}, &fields) || !date_resolve(&fields, DAY_FIRST, &slow) ||
            quick.wall != slow.wall ||
            !(quick.offset == slow.offset || (isnan(quick.offset) && isnan(slow.offset))))
            fail_msg("'%s' was misread", text);
        short_cuts++;
    }
    assert_true(short_cuts > 15000);
}

TEST(the_start_of_each_day_is_that_of_timegm)
{
    for (int year = 1; year <= 9999; year += year < 1890 || year > 2110 ? 33 : 1) {
        for (int month = 1; month <= 12; month++) {
            for (int day = 1; day <= 32; day++) {
                struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
                double wall, expected = (double)timegm(&parts);
                const bool exists = date_at(year, month, day, &wall);
                assert_true(exists == (parts.tm_mday == day) && (!exists || wall == expected));
            }
        }
    }
}

TEST(impossible_dates_are_refused)
{
    static const char *const cases[] = {"2023-02-29",
                                        "2024-13-01",
                                        "2024-01-31 25:00",
                                        "2024-01-31 10:61",
                                        "2024-0a-31",
                                        "May",
                                        "1.5",
                                        "13/13/2024",
                                        "room 12",
                                        "202/4/20",
                                        ""};
    for (int i = 0; i < COUNT_OF(cases); i++)
        if (date_is_readable(slice_of(cases[i])))
            fail_msg("'%s' passed for a date", cases[i]);
}

TEST(a_format_says_how_to_read)
{
    static const char *const cases[][2] = {{"2024|031 18h30", "%Y|%j %Hh%M"},
                                           {"1706725800", "%s"},
                                           {"45322.770833", "excel"},
                                           {"31/01/2024 20:30:00.5+0200", "%d/%m/%Y %H:%M:%S.%f%z"}};
    Moment moment;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_true(date_read_formatted(slice_of(cases[i][0]), cases[i][1], &moment));
        assert_string_equal(in_utc(moment).text, "2024-01-31 18:30:00");
    }
    assert_false(date_read_formatted(slice_of("30/02/2024"), "%d/%m/%Y", &moment));
}

TEST(the_calendar_is_that_of_gmtime)
{
    for (time_t second = -100000000000; second < 100000000000; second += 9999991) {
        struct tm parts;
        gmtime_r(&second, &parts);
        Calendar calendar = date_calendar((double)second + 0.5);
        Calendar expected = {parts.tm_mon + 1, parts.tm_mday, (parts.tm_wday + 6) % 7, parts.tm_hour,
                             parts.tm_min};
        assert_memory_equal(&calendar, &expected, sizeof calendar);
    }
}

/* A column's value is the length of its name. */
static double evaluate(const char *text, Error *error)
{
    Region region = {0};
    Formula formula;
    double operands[8], value = -INFINITY;
    if (formula_parse(&region, text, &formula, error)) {
        for (int i = 0; i < formula.operands.count; i++)
            operands[i] = (double)strlen(formula.operands.items[i].column);
        value = formula_evaluate(&formula, operands);
    }
    region_free(&region);
    return value;
}

TEST(formulas_follow_arithmetic)
{
    Error error;
    assert_near(evaluate("a + bb * ccc", &error), 7, 0);
    assert_near(evaluate("ccc - bb - a", &error), 0, 0);
    assert_near(evaluate("dddd / bb / bb", &error), 1, 0);
    assert_near(evaluate("-(a + bb) * -2e1", &error), 60, 0);
    assert_near(evaluate("min(ccc, 9, bb) + max(a, .5) + abs(-`x (y)`)", &error), 8, 0);
    assert_near(evaluate("log(pm2.5)", &error), log(5), 0);
    assert_true(isnan(evaluate("a / 0", &error)) && isnan(evaluate("min(1, log(a - 1))", &error)));
}

TEST(a_bad_formula_says_what_is_wrong)
{
    static const char *const cases[][2] = {{"a +", "ends where"},  {"(a", "')'"},
                                           {"a b", "backticks"},   {"sqrt(a)", "'sqrt'"},
                                           {"1 + 2", "no column"}, {"2a", "a number"}};
    Error error;
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_fails(isfinite(evaluate(cases[i][0], &error)), error, STATUS_USAGE, cases[i][1]);
    char deep[LONGEST_FORMULA + 2] = "";
    assert_fails(isfinite(evaluate(memset(deep, '(', LONGEST_FORMULA + 1), &error)), error, STATUS_USAGE,
                 "1,024 bytes");
}

static void write_cell(Text *row, const char *cell, bool quoted)
{
    text_append(row, quoted ? "\"" : "");
    for (; *cell; cell++)
        text_format(row, *cell == '"' ? "\"%c" : "%c", *cell);
    text_append(row, quoted ? "\"" : "");
}

TEST(any_written_row_is_cut_back_into_its_cells)
{
    static const char *const alphabets[] = {"abc", "abc, ", "abc,\" \n\r"}, *const ends[] = {"", "\n", "\r\n",
                                                                                             "\r"};
    uint64_t seed = 2;
    RowCutter cutter;
    row_cutter_start(&cutter, ',', &(CsvOptions){0});
    for (int trial = 0; trial < 5000; trial++) {
        char cells[12][80] = {""};
        const char *alphabet = alphabets[trial % 3];
        int count = 2 + draw(&seed, 11);
        Text row = {0};
        for (int i = 0; i < count; i++) {
            for (int length = draw(&seed, draw(&seed, 2) ? 4 : 80); length > 0; length--)
                cells[i][length - 1] = alphabet[draw(&seed, (int)strlen(alphabet))];
            text_append(&row, draw(&seed, 16) ? "" : " "); /* blanks around a cell are not part of it */
            write_cell(&row, cells[i], strpbrk(cells[i], ",\" \n\r") || draw(&seed, 2));
            text_append(&row, draw(&seed, 16) ? "" : "\t ");
            text_append(&row, i + 1 < count ? "," : ends[trial % 4]);
        }
        Slice text = slice_of(text_string(&row));
        assert_int_equal(row_cut(&cutter, &text), ROW_READ);
        assert_int_equal(text.length, 0);
        assert_int_equal(cutter.count, count);
        for (int i = 0; i < count; i++) {
            assert_int_equal(cutter.cells[i].length, strlen(cells[i]));
            assert_memory_equal(cutter.cells[i].bytes, cells[i], strlen(cells[i]));
        }
        text_free(&row);
    }
    row_cutter_free(&cutter);
}

/* Rows as programs write them, and in every other trial a few bytes that spoil one. */
static void write_rows(uint64_t *seed, int width, char delimiter, Text *text)
{
    static const char *const cells[] = {
        "",
        "7",
        "-12.5",
        "a b",
        "\"\"",
        "\"a,b;\t\"",
        "\" c \"",
        " d",
        "e ",
        " ",
        "a cell that is longer than the sixty-four bytes which are looked at in one go"};
    const int kinds = 2 + draw(seed, COUNT_OF(cells) - 1);
    for (int rows = 1 + draw(seed, 40); rows > 0; rows--) {
        for (int i = 0; i < width; i++)
            text_format(text, "%.*s%s", i > 0, &delimiter, cells[draw(seed, kinds)]);
        text_append(text, draw(seed, 4) ? "\n" : "\r\n");
    }
    for (int spoilt = draw(seed, 2) * (1 + draw(seed, 2)); spoilt > 0; spoilt--)
        text->bytes[draw(seed, (int)text->length)] = "\"\r\n,;\t x"[draw(seed, 8)];
}

TEST(regular_rows_are_cut_as_they_are_one_by_one)
{
    enum { WIDEST = 9, MOST_ROWS = 30 };
    static const char delimiters[] = ",;\tx";
    uint64_t seed = 4;
    int64_t all_rows = 0;
    for (int trial = 0; trial < 10000; trial++) {
        const int width = 1 + draw(&seed, WIDEST), most_rows = 1 + draw(&seed, MOST_ROWS);
        RowCutter cutter;
        row_cutter_start(&cutter, delimiters[trial % 4], &(CsvOptions){0});
        Text written = {0};
        write_rows(&seed, width, cutter.delimiter, &written);
        text_append(&written, "\n\n\n"); /* beyond the text, as another block's lines are */
        Slice text = {written.bytes, (int64_t)written.length - 3},
              cells[WIDEST * MOST_ROWS + REGULAR_ROWS_SLACK];
        const int64_t rows = regular_rows_cut(&cutter, text, width, most_rows, cells);
        assert_in_range(rows, 0, most_rows);
        for (const Slice *row = cells; row < cells + rows * width; row += width) {
            assert_int_equal(row_cut(&cutter, &text), ROW_READ);
            assert_true(cutter.count == width && cutter.lines == 1);
            assert_ptr_equal(regular_row_end(row[width - 1]), text.bytes);
            for (int i = 0; i < width; i++) {
                assert_int_equal(row[i].length, cutter.cells[i].length);
                assert_memory_equal(row[i].bytes, cutter.cells[i].bytes, row[i].length);
            }
        }
        all_rows += rows;
        text_free(&written);
        row_cutter_free(&cutter);
    }
    assert_true(regular_rows_are_supported() ? all_rows > 50000 : all_rows == 0);
}

TEST(bytes_beyond_ascii_are_counted_in_a_text_of_any_length)
{
    static char text[10000];
    for (int64_t i = 0; i < COUNT_OF(text); i++)
        text[i] = "\0\x01\x7f\x80"[i % 4];
    for (int64_t length = 0; length <= COUNT_OF(text); length += 4 + length / 8 * 4)
        assert_int_equal(slice_count_beyond_ascii((Slice){text, length}), length / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_numerals_are_those_of_strtod),
        cmocka_unit_test(a_column_of_numerals_reads_as_its_cells_do_one_by_one),
        cmocka_unit_test(a_column_of_long_numerals_is_rounded_as_strtod_does),
        cmocka_unit_test(dressed_numerals_give_their_value),
        cmocka_unit_test(other_cells_are_no_numerals),
        cmocka_unit_test(the_usual_spellings_of_a_date_agree),
        cmocka_unit_test(the_short_cut_for_iso_dates_agrees_with_the_long_way),
        cmocka_unit_test(the_start_of_each_day_is_that_of_timegm),
        cmocka_unit_test(impossible_dates_are_refused),
        cmocka_unit_test(a_format_says_how_to_read),
        cmocka_unit_test(the_calendar_is_that_of_gmtime),
        cmocka_unit_test(formulas_follow_arithmetic),
        cmocka_unit_test(a_bad_formula_says_what_is_wrong),
        cmocka_unit_test(any_written_row_is_cut_back_into_its_cells),
        cmocka_unit_test(regular_rows_are_cut_as_they_are_one_by_one),
        cmocka_unit_test(bytes_beyond_ascii_are_counted_in_a_text_of_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
