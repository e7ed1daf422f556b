/* The short cuts that only columns of many rows take. */
#include "data/table/look_up.h"
#include "engine/core/random.h"
#include "tests/support/tables.h"

enum { ROWS = 3 * RUN_ROWS };

/* The rows are "1,a,0" and "2,a,1" in turns, but for one. */
static void put_with_row(int64_t odd_row, const char *row)
{
    put("t.csv", spell("x,t,y\n%s%s\n%s", repeated("1,a,0\n2,a,1\n", odd_row / 2), row,
                       repeated("1,a,0\n2,a,1\n", 100)));
}

TEST(one_number_beyond_floats_is_found_among_many)
{
    for (int64_t row = ROWS; row < ROWS + 8; row += 2) {
        put_with_row(row, "-3.5e38,a,0");
        assert_refused("train: t.csv, target: y", STATUS_DATA,
                       spell("t.csv:%" PRId64 ": column 'x' has -3.5e+38", row + 2));
    }
    put_with_row(ROWS, "3.4e38,a,");
    assert_int_equal(opened("train: t.csv, target: y")->dropped, 1);
}

TEST(a_stray_byte_is_found_anywhere_in_a_cell)
{
    for (int length = 1; length <= 18; length++) {
        for (int at = 0; at < length; at++) {
            put_with_row(2, spell("1,%s\xff%s,0", repeated("a", at), repeated("b", length - at - 1)));
            assert_refused("train: t.csv, target: y, csv: {encoding: utf-8}", STATUS_DATA,
                           "t.csv:4: column 't' has");
        }
    }
}

/* Texts of two letters share their first and last words in every way, and some are not in the dictionary. */
TEST(remembered_texts_are_told_apart)
{
    Region region = {0};
    Table table;
    table_start(&table, &region, &(DataRequest){0});
    Column column = {.cells = cells_new(&table.storage, sizeof(Span), 0),
                     .heap = cells_new(&table.storage, 1, 0)};
    Dictionary *dictionary = table_dictionary(&table);
    static char texts[RUN_ROWS][20];
    for (uint64_t row = 0; row < RUN_ROWS; row++) {
        const int64_t length = (int64_t)(random_mix(1, row) % 19);
        memset(texts[row], 'a', (size_t)length);
        if (length > 0 && row % 2)
            texts[row][random_mix(2, row) % (uint64_t)length] = 'b';
        cells_append(column.cells, 1, &(Span){span_new(column.heap->count, length)});
        cells_append(column.heap, length, texts[row]);
        if (row < 200)
            dictionary_add(dictionary, slice_of(texts[row]));
    }
    int32_t codes[RUN_ROWS];
    column_look_up(&column, dictionary, 0, RUN_ROWS, codes);
    for (int64_t row = 0; row < RUN_ROWS; row++)
        assert_int_equal(codes[row], dictionary_find(dictionary, slice_of(texts[row])));
    table_finish(&table);
    region_free(&region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(one_number_beyond_floats_is_found_among_many),
        TABLE_TEST(a_stray_byte_is_found_anywhere_in_a_cell),
        cmocka_unit_test(remembered_texts_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
