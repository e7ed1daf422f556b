/* How text and numbers become cells. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/predict/csv_writer.h"
#include "tests/support/testing.h"

static void assert_cell(const char *text, bool verbatim, const char *expected)
{
    CsvWriter writer = {.delimiter = ',', .verbatim = verbatim};
    csv_put_text(&writer, text);
    assert_string_equal(writer.pending.bytes, expected);
    text_free(&writer.pending);
}

TEST(text_is_quoted_only_where_it_must_be)
{
    assert_cell("<script>", false, "<script>");
    assert_cell("a,\"b\"", false, "\"a,\"\"b\"\"\"");
    assert_cell("two\nlines", false, "\"two\nlines\"");
    assert_cell(" padded", false, "\" padded\"");
}

TEST(formulas_are_guarded_and_signed_numbers_are_not)
{
    assert_cell("=1+1", false, "'=1+1");
    assert_cell("@SUM(A1,A2)", false, "\"'@SUM(A1,A2)\"");
    assert_cell("-2+3", false, "'-2+3");
    assert_cell("=1+1", true, "=1+1");
    assert_cell("-1", false, "-1");
    assert_cell("+2.5e-3", false, "+2.5e-3");
    assert_cell("-", false, "-");
}

TEST(a_lone_empty_cell_is_not_a_blank_line)
{
    CsvWriter writer = {.delimiter = ','};
    Error error;
    csv_put_integer(&writer, -120);
    assert_ok(csv_end_row(&writer, &error), error);
    csv_put_text(&writer, "");
    assert_ok(csv_end_row(&writer, &error), error);
    assert_string_equal(writer.pending.bytes, "-120\n\"\"\n");
    text_free(&writer.pending);
}

TEST(numbers_are_spelt_as_printf_spells_them)
{
    static const double edges[] = {0,          1,         0.5, 100,   1e-4,    9.9999999e-5,
                                   0.99999999, 9999999.6, 1e7, 1e300, INFINITY};
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 20000; i++) {
        double value =
            i < COUNT_OF(edges) ? edges[i] : (erand48(seed) - 0.5) * pow(10, 16 * erand48(seed) - 6);
        int digits = i < COUNT_OF(edges) ? 7 : 7 + i % 3;
        char expected[40];
        snprintf(expected, sizeof expected, "%.*g", digits, value);
        CsvWriter writer = {.delimiter = ','};
        csv_put_number(&writer, value, digits);
        assert_string_equal(writer.pending.bytes, expected);
        text_free(&writer.pending);
    }
}

TEST(so_are_small_ones_even_beside_a_tie)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 20000; i++) {
        const double unit = pow(10, -11 - i % 35), tie = floor(1e6 + 9e6 * erand48(seed)) + 0.5;
        const double value = unit * (i % 4 == 0   ? tie
                                     : i % 4 == 1 ? 1e6
                                     : i % 4 == 2 ? 1e7 - 0.3
                                                  : -1e7 * erand48(seed));
        const int digits = i % 3 ? 7 : 7 + i / 3 % 9;
        char expected[40];
        snprintf(expected, sizeof expected, "%.*g", digits, value);
        Text text = {0};
        number_append(&text, value, digits);
        assert_string_equal(text.bytes, expected);
        text_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_quoted_only_where_it_must_be),
        cmocka_unit_test(formulas_are_guarded_and_signed_numbers_are_not),
        cmocka_unit_test(a_lone_empty_cell_is_not_a_blank_line),
        cmocka_unit_test(numbers_are_spelt_as_printf_spells_them),
        cmocka_unit_test(so_are_small_ones_even_beside_a_tie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
