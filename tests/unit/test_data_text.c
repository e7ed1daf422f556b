/* Text files as people save them: dialects, encodings, bad rows, limits, and several files as one source. */
#include <iconv.h>
#include <unistd.h>
#include <zlib.h>

#include "tests/support/tables.h"

#define TABLE "train: t.csv, target: y"
#define NUMBERS TABLE ", columns: {x: " RAW ", y: " RAW "}"

/* Standard scaling makes -1 and 1 of two values, so the means and deviations are compared too. */
static const char CLEAN[] = "x,city,y\n1234.5,Zürich,2\n-0.25,São Paulo,4\n";

static const char *understanding_of(const char *settings)
{
    Dataset *dataset = opened(settings);
    const char *text = examples_of(dataset, SPLIT_TRAIN);
    for (int64_t i = 0; i < tree_count(dataset->description); i++)
        text = spell("%s; %s", text, tree_text(tree_get(tree_item(dataset->description, i), "detail")));
    return text;
}

static void assert_as_clean(const char *settings)
{
    assert_string_equal(understanding_of(settings),
                        "1 0 1 0 > -1; -1 1 0 0 > 1; mean 617.125, deviation 617.375; "
                        "2 classes: São Paulo, Zürich; mean 3, deviation 1");
}

TEST(every_dialect_reads_as_the_clean_file)
{
    static const char *const files[] = {
        CLEAN,
        "x,city,y\r\n1234.5,Zürich,2\r\n-0.25,São Paulo,4\r\n",
        "x,city,y\r1234.5,Zürich,2\r-0.25,São Paulo,4",
        "\ufeff\"x\",\"city\",\"y\"\n\"1234.5\",\"Zürich\",\"2\"\n\"-0.25\",\"São Paulo\",\"4\"\n",
        "x;city;y\n1.234,5;Zürich;2\n-0,25;São Paulo;4\n",
        "x,city,y\n\"1,234.50\",Zürich,2.0\n(0.25),São\u00a0Paulo,+4\n",
        "x\tcity\ty\n1234.5\tZürich\t2\n-0.25\tSão Paulo\t4\n",
        "x | city | y\n1234.5 | Zürich | 2\n-0.25 | São Paulo | 4\n",
        "     x  city         y\n1234.5  Zürich       2\n -0.25  \"São Paulo\"  4\n",
        "sep=;\nx;city;y\n1234,5;Zürich;2\n-0,25;São Paulo;4\n",
        "X, City, Y\n1234.5, \"Zürich\", 2\n-0.25, São Paulo , 4\n\x1a",
        "Sales report\nMade on,2024-01-31\n\nx,city,y\n1234.5,Zürich,2\n-0.25,São Paulo,4\n",
        ",,,,\n,x,city,y,\n,1234.5,Zürich,2,\n,,,,\n\n,-0.25,São Paulo,4,\n,,,,\n",
        "x,city,y\n1234.5,Zürich,2\n-0.25,São Paulo,4\nTotal,,6\n\nSource: the till\n",
        "| x | city | y |\n|---:|:---|---|\n| 1234.5 | Zürich | 2 |\n| -0.25 | São Paulo | 4 |\n",
        "x | city | y\n---+---+---\n1234.5 | Zürich | 2\n-0.25 | São Paulo | 4\n(2 rows)\n",
        "```csv\nx,city,y\n1234.5,Zürich,2\n-0.25,São Paulo,4\n```\n",
    };
    for (int i = 0; i < COUNT_OF(files); i++) {
        put("t.csv", files[i]);
        assert_as_clean(TABLE);
    }
    assert_said("the table starts on line 2");
    assert_said("are taken for a footer and not read");
}

static void put_encoded(const char *text, const char *encoding)
{
    char bytes[512], *in = (char *)text, *out = bytes;
    size_t in_left = strlen(text), out_left = sizeof bytes;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(converter, &in, &in_left, &out, &out_left), 0);
    iconv_close(converter);
    put_bytes("t.csv", bytes, (size_t)(out - bytes));
}

TEST(encodings_are_detected_or_named)
{
    static const char *const encodings[] = {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32", "ISO-8859-1"};
    for (int i = 0; i < COUNT_OF(encodings); i++) {
        put_encoded(CLEAN, encodings[i]);
        assert_as_clean(TABLE);
    }
    put_encoded(CLEAN, "MACINTOSH");
    assert_as_clean(TABLE ", csv: {encoding: macintosh}");
    assert_refused(TABLE ", csv: {encoding: utf-8}", STATUS_DATA,
                   "t.csv:2: column 'city' has 'Z?rich', which is not valid UTF-8");
    assert_refused(TABLE ", csv: {encoding: runes}", STATUS_USAGE, "unknown encoding 'runes'");

    put("t.csv", spell("x,y\n%s1,caf\xe9\n", repeated("1,tea\n", 100000)));
    assert_string_equal(opened(TABLE)->schema.fields.items[1].classes.items[0], "café");
}

static void append_gzipped(const char *text)
{
    gzFile file = gzopen("t.csv", "ab");
    gzputs(file, text);
    assert_int_equal(gzclose(file), Z_OK);
}

TEST(gzip_is_read_to_its_last_member)
{
    append_gzipped("x,city,y\n1234.5,Zürich,2\n");
    append_gzipped("-0.25,São Paulo,4\n");
    assert_as_clean(TABLE);
    assert_int_equal(truncate("t.csv", 30), 0);
    assert_refused(TABLE, STATUS_DATA, "the gzip data is cut short");
}

TEST(options_say_what_cannot_be_detected)
{
    put("t.csv", "1234.5,Zürich,2\n# a remark\n-0.25,São Paulo,4\n");
    assert_as_clean(TABLE ", csv: {names: [x, city, y], comment: '#'}");
    assert_as_clean("train: t.csv, target: column_3, csv: {comment: '#'}");
    assert_refused(TABLE, STATUS_DATA, "name its columns in data.csv.names");
    put("t.csv", "a~b~c\nx~city~y\n1234.5~Zürich~2\n-0.25~São Paulo~4\n");
    assert_as_clean(TABLE ", csv: {delimiter: '~', skip_rows: 1}");
    put("t.csv", "name,2023,2024\na,1,2\nb,3,4\n");
    assert_reads("train: t.csv, input: '2023', target: '2024'", "-1 > -1; 1 > 1");
}

TEST(an_ambiguous_mark_is_never_guessed)
{
    put("t.csv", "x;y\n1,234;1\n2,500;2\n");
    assert_refused(NUMBERS, STATUS_DATA, "t.csv:2: column 'x' has '1,234', whose mark may be decimal");
    assert_reads(NUMBERS ", csv: {decimal: ','}", "1.234 > 1; 2.5 > 2");
    assert_reads(NUMBERS ", csv: {decimal: '.'}", "1234 > 1; 2500 > 2");
    put("t.csv", "x;y\n1,234;1,5\n2,500;2\n");
    Dataset *trained = opened(NUMBERS);
    assert_string_equal(examples_of(trained, SPLIT_TRAIN), "1.234 > 1.5; 2.5 > 2");
    put("new.csv", "x;y\n7,125;1\n");
    assert_string_equal(examples_of(try_reopen(trained, "new.csv", (DataRequest){DATA_SCORE}), SPLIT_TEST),
                        "7.125 > 1");
}

TEST(quotes_keep_what_is_inside_them)
{
    put("t.csv", "x,y\n1,\"a,\"\"b\"\"\"\n2,\"two\nlines\"\n3,5\" nails\n4,\"{\"\"k\"\": [1]}\"\n");
    assert_reads(TABLE ", columns: {x: " RAW "}",
                 "1 > a,\"b\"; 2 > two\nlines; 3 > 5\" nails; 4 > {\"k\": [1]}");
    put("t.csv", "x,y\n1,a\n2,\"open\n3,c\n4,d\n");
    assert_refused(TABLE, STATUS_DATA, "t.csv:3: a quote opens in this row and is never closed");
}

TEST(threads_change_nothing_though_blocks_end_inside_quotes)
{
    Text text = {0};
    text_append(&text, "x,note,y\n");
    for (int i = 0; i < 20000; i++)
        text_format(&text, "%d.5,\"%d\n1,2,3\n4,5,6\n\",%d\n", i * 7 % 1000, i % 3, i % 11);
    put("t.csv", text.bytes);
    put("bad.csv", spell("%s1,2\n1,2,3\n", text.bytes));
    text_free(&text);
    Digest alone = digest_of(opened(TABLE), (Pass){SPLIT_TRAIN, 64});
    assert_int_equal(alone.count, 20000);
    for (int threads = 2; threads < 9; threads += 3) {
        DataRequest request = {.threads = threads};
        assert_int_equal(digest_of(try_open(TABLE, request), (Pass){SPLIT_TRAIN, 64}).ordered, alone.ordered);
        assert_int_equal(digest_of(try_open(TABLE ", rows: 12345", request), (Pass){SPLIT_TRAIN, 64}).count,
                         12345);
        assert_fails(try_open("train: bad.csv, target: y", request), *last_error(), STATUS_DATA,
                     "bad.csv:80002: 3 cells");
    }
}

/* The line after the CR is so long that the text's middle, where two threads share it, lies in that line. */
TEST(no_block_ends_at_a_lone_carriage_return)
{
    const char *rows = repeated("1,2\n3,4\n", 200);
    put("t.csv", spell("x,y\n%s5\r%s6\n%s", rows, repeated(" ", 40000), rows));
    for (int threads = 1; threads <= 2; threads++)
        assert_fails(try_open(TABLE, (DataRequest){.threads = threads}), *last_error(), STATUS_DATA,
                     "t.csv:402: a carriage return (CR) parts this line");
}

/* Their cells are copied, and wait for a batch unless they are too long for that. */
TEST(rows_with_doubled_quotes_keep_their_own_cells)
{
    Text text = {0};
    text_append(&text, "note,x,y\n");
    for (int i = 0; i < 300; i++)
        text_format(&text, "%s%s%s,%d,%d\n", i % 4 ? "\"" : "",
                    repeated("z", i % 50 == 7 ? 40000 : 1 + 3 * i), i % 4 ? "\"\"\"" : "", i, 1000 - i);
    put("t.csv", text.bytes);
    text_clear(&text);
    for (int i = 0; i < 300; i++)
        text_format(&text, "%s%d > %d", i ? "; " : "", i, 1000 - i);
    assert_string_equal(examples_of(opened(NUMBERS ", ignore: [note]"), SPLIT_TRAIN), text.bytes);
    text_free(&text);
}

TEST(threads_change_no_statistic_or_date)
{
    Text text = {0};
    text_append(&text, "day,x,y\n");
    for (int i = 0; i < 70000; i++)
        text_format(&text, "%d/%d/2024,%d.1,%d\n", i < 69990 ? i % 12 + 1 : 13, i % 7 + 1, i * 7 % 1013, i);
    put("t.csv", text.bytes);
    put("bad.csv", spell("%s30/2/2024,1,1\n", text.bytes));
    text_free(&text);
    DataRequest threaded = {.threads = 3};
    Dataset *alone = opened(TABLE), *shared = try_open(TABLE, threaded);
    assert_true(tree_equal(alone->fitted, shared->fitted));
    assert_near(shared->schema.fields.items[1].scale.items[0], sqrt((70000.0 * 70000 - 1) / 12), 1e-8);
    assert_int_equal(digest_of(shared, (Pass){SPLIT_TRAIN, 64}).ordered,
                     digest_of(alone, (Pass){SPLIT_TRAIN, 64}).ordered);
    assert_fails(try_open("train: bad.csv, target: y", threaded), *last_error(), STATUS_DATA,
                 "bad.csv:70002: column 'day' is a date, but this row has '30/2/2024'");
}

TEST(a_bad_row_is_named)
{
    put("t.csv", "x,y\n1,2\n3,4,5\n6,7\n");
    assert_refused(TABLE, STATUS_DATA, "t.csv:3: 2 cells expected, 3 found");
    put("t.csv", "x,y\n1,2\n3,4\n6");
    assert_refused(TABLE, STATUS_DATA, "t.csv:4: 2 cells expected, 1 found");
    put("t.csv", spell("x,y\n%sn.a,3\n", repeated("1,2\n", 9)));
    assert_refused(TABLE, STATUS_DATA, "t.csv:11: column 'x' is a number, but this row has 'n.a'");
    assert_int_equal(opened(TABLE ", csv: {missing: [N.A]}")->examples[SPLIT_TRAIN], 10);
    put("t.csv", spell("x,y\nmm,1\n%s", repeated("1,2\n", 9)));
    assert_refused(TABLE, STATUS_DATA, "if the row holds units");
}

TEST(skipped_rows_are_counted_up_to_a_twentieth)
{
    put("t.csv", spell("x,y\n1,2,3\noops,4\n%s", repeated("1,2\n3,4\n", 19)));
    Dataset *dataset = opened(TABLE ", bad_rows: skip");
    assert_said("t.csv:2: 2 cells expected, 3 found (skipped)");
    assert_said("t.csv:3: column 'x'");
    assert_int_equal(dataset->examples[SPLIT_TRAIN], 38);
    assert_int_equal(dataset->dropped, 2);
    assert_refused(TABLE ", bad_rows: skip, rows: 39", STATUS_DATA,
                   "2 of 39 rows are bad, and bad_rows skips at most 5%");
}

TEST(what_is_no_table_is_named)
{
    static const char *const cases[][2] = {{"", "t.csv has no rows"},
                                           {"x,y\n", "t.csv has no rows"},
                                           {"PAR1,x\n1,2\n", "t.csv has no column 'y'"},
                                           {"x,x,y\n1,2,3\n", "its name stands twice"},
                                           {"x,yy\n1,2\n", "t.csv has no column 'y'"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        put("t.csv", cases[i][0]);
        assert_refused(TABLE, STATUS_DATA, cases[i][1]);
    }
    assert_refused("train: gone.csv, target: y", STATUS_DATA, "gone.csv: cannot be read: No such file");
    assert_refused("train: '*.tsv', target: y", STATUS_DATA, "no file matches");
    assert_refused("train: '-', target: y", STATUS_USAGE, "only eval and predict");
}

TEST(each_limit_is_named)
{
    put("t.csv", spell("x,y\na,1\n%s,2\n", repeated("a", MIB)));
    assert_int_equal(opened(TABLE)->examples[SPLIT_TRAIN], 2);
    put("t.csv", spell("x,y\na,1\n%s,2\n", repeated("a", MIB + 1)));
    assert_refused(TABLE, STATUS_DATA, "t.csv:3: a cell is beyond the limit of 1 MiB");
    put("t.csv", spell("x,y\n%s%s", repeated("1,2\n", 20), repeated("abcdefghijklmnopq", MIB)));
    assert_refused(TABLE, STATUS_DATA, "t.csv:22: the row is beyond the limit of 16 MiB");
    put("t.csv", spell("y%s\n1%s\n", repeated(",x", 65536), repeated(",1", 65536)));
    assert_refused(TABLE, STATUS_DATA, "more columns than the limit of 65,536");
}

TEST(files_follow_one_another_matched_by_name)
{
    put("part10.csv", "y;unused;x\n6;a;5\n");
    put("part2.csv", "x,y\n1,2\n3,4\n");
    const char *rest = "input: x, target: y, columns: {x: " RAW ", y: " RAW "}";
    assert_reads(spell("train: part*.csv, %s", rest), "1 > 2; 3 > 4; 5 > 6");
    assert_reads(spell("train: [part10.csv, part2.csv], rows: 2, %s", rest), "5 > 6; 1 > 2");
    put("part11.csv", "x,z\n1,2\n");
    assert_refused(spell("train: part*.csv, %s", rest), STATUS_DATA, "part11.csv has no column 'y'");
}

TEST(line_aligned_files_must_stay_aligned)
{
    const char *pair = "train: {x: a.txt, y: b.txt}, target: y, columns: {x: text, y: text}";
    put("a.txt", "\ufeffgood, \"morning\"\r\nNA\r\n\r\n");
    put("b.txt", "guten Morgen\nnull");
    assert_reads(pair, "good, \"morning\" > guten Morgen </s>; NA > null </s>");
    put("b.txt", "eins\nzwei\ndrei\n");
    assert_refused(pair, STATUS_DATA, "a.txt has 2 lines, but b.txt has 3");
    put("a.txt", "one\n\nthree\n");
    assert_refused(pair, STATUS_DATA, "a.txt:2: the line is empty");
    put("a.txt", "one\ntwo\nthr\xff\n");
    assert_refused(pair, STATUS_DATA, "a.txt:3: column 'x' has 'thr?', which is not valid UTF-8");
}

TEST(the_fingerprint_follows_the_cells_and_not_their_dress)
{
    put("t.csv", "x,y\n1.5,a\n2,b\n");
    uint64_t first = opened(TABLE)->fingerprint;
    put("t.csv", "x;y\r\n1,5;\"a\"\r\n2,0;b\r\n");
    assert_int_equal(opened(TABLE)->fingerprint, first);
    put("t.csv", "x,y\n1.5,a\n2.001,b\n");
    assert_int_not_equal(opened(TABLE)->fingerprint, first);
}

TEST(two_stars_match_any_depth_of_folders)
{
    put("logs/a.csv", "x,y\n1,2\n");
    put("logs/b/a.csv", "x,y\n3,4\n");
    put("logs/b/c[1]/d/a.csv", "x,y\n5,6\n");
    assert_int_equal(symlink("..", "logs/b/loop"), 0);
    const char *rest = "target: y, columns: {x: " RAW ", y: " RAW "}";
    assert_reads(spell("train: logs/**/*.csv, %s", rest), "1 > 2; 3 > 4; 5 > 6");
    assert_reads(spell("train: '**/b/**/**/a.csv', %s", rest), "3 > 4; 5 > 6");
}

TEST(a_total_row_is_data_only_where_its_label_recurs_in_its_column)
{
    put("t.csv", "name,x,y\nTotally new,1,2\nOld,3,4\nTotal,4,6\n");
    assert_reads(NUMBERS ", input: x", "1 > 2; 3 > 4");
    assert_said("from 'Total,4,6', are taken for a footer");
    put("t.csv", "id,name,x,y\n7,a,1,2\n8,b,3,4\n,Total:,4,6\n");
    assert_reads(NUMBERS ", input: x", "1 > 2; 3 > 4");
    put("t.csv", "id,name,x,y\n7,\"Total\",1,2\n8,b,3,4\n,Total,4,6\n");
    assert_reads(NUMBERS ", input: x", "1 > 2; 3 > 4; 4 > 6");
}

TEST(the_label_of_a_total_is_sought_in_the_whole_of_a_long_file)
{
    enum { ROWS = 150000 };
    const char *rows = repeated("a name that is long,1,2\n", ROWS);
    put("recurs.csv", spell("name,x,y\nb,5,6\nTOTAL,3,4\n%sTotal,4,6\n", rows));
    put("footer.csv", spell("total,x,y\nb,5,6\nTotally,3,4\n%sTotal,4,6\n", rows));
    for (int threads = 1; threads <= 16; threads *= 4) {
        const DataRequest request = {.threads = threads};
        const Pass pass = {SPLIT_TRAIN, 512};
        assert_int_equal(digest_of(try_open("train: recurs.csv, input: x, target: y", request), pass).count,
                         ROWS + 3);
        assert_int_equal(digest_of(try_open("train: footer.csv, input: x, target: y", request), pass).count,
                         ROWS + 2);
        assert_said("taken for a footer");
        assert_non_null(try_open("train: footer.csv, input: x, target: y, rows: 50", request));
        assert_null(strstr(last_said(), "footer"));
    }
}

TEST(another_script_is_not_taken_for_latin)
{
    put("t.csv", "x,y\n1,\xea\xf0\xe0\xf1\xed\xfb\xe9\n2,\xf1\xe8\xed\xe8\xe9\n");
    assert_reads(TABLE, "-1 > красный; 1 > синий");
    assert_said("is taken for WINDOWS-1251");
    assert_reads(TABLE ", csv: {encoding: windows-1251}", "-1 > красный; 1 > синий");
    put("t.csv", "x,y\n1,\xa3\xa3\xa3\xa3\xa3\n2,a\xe7\xe3o\n");
    assert_reads(TABLE, "-1 > £££££; 1 > ação");
    put("t.csv", "x,y\n1,cr\xe8me\n2,caf\xe9\n");
    assert_reads(TABLE, "-1 > crème; 1 > café");
}

TEST(a_late_decimal_comma_names_the_option)
{
    put("t.csv", spell("x\ty\n%s1,5\t3\n", repeated("1\t2\n", 1200)));
    assert_refused(TABLE, STATUS_DATA,
                   "'1,5'; its decimal mark is not the one in use, which data.csv.decimal");
    assert_int_equal(opened(TABLE ", csv: {decimal: ','}")->examples[SPLIT_TRAIN], 1201);
}

TEST(a_saved_index_is_no_input_even_out_of_order)
{
    put("t.csv", spell(",x,y\n%s", repeated("17,1,2\n4,3,4\n", 50)));
    assert_int_equal(tree_count(opened(TABLE ", columns: {column_1: number}")->description), 3);
    assert_string_equal(last_said(), "");
    assert_int_equal(opened(TABLE)->schema.fields.items[0].shape.sizes[0], 1);
    assert_said("column 'column_1' looks like a data frame's index, so it is left out");
    put("t.csv", spell(",x,y\n%s", repeated("17.5,1,2\n4,3,4\n", 50)));
    assert_int_equal(opened(TABLE)->schema.fields.items[0].shape.sizes[0], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(every_dialect_reads_as_the_clean_file),
        TABLE_TEST(encodings_are_detected_or_named),
        TABLE_TEST(gzip_is_read_to_its_last_member),
        TABLE_TEST(options_say_what_cannot_be_detected),
        TABLE_TEST(an_ambiguous_mark_is_never_guessed),
        TABLE_TEST(quotes_keep_what_is_inside_them),
        TABLE_TEST(threads_change_nothing_though_blocks_end_inside_quotes),
        TABLE_TEST(no_block_ends_at_a_lone_carriage_return),
        TABLE_TEST(rows_with_doubled_quotes_keep_their_own_cells),
        TABLE_TEST(threads_change_no_statistic_or_date),
        TABLE_TEST(a_bad_row_is_named),
        TABLE_TEST(skipped_rows_are_counted_up_to_a_twentieth),
        TABLE_TEST(what_is_no_table_is_named),
        TABLE_TEST(each_limit_is_named),
        TABLE_TEST(files_follow_one_another_matched_by_name),
        TABLE_TEST(line_aligned_files_must_stay_aligned),
        TABLE_TEST(the_fingerprint_follows_the_cells_and_not_their_dress),
        TABLE_TEST(two_stars_match_any_depth_of_folders),
        TABLE_TEST(a_total_row_is_data_only_where_its_label_recurs_in_its_column),
        TABLE_TEST(the_label_of_a_total_is_sought_in_the_whole_of_a_long_file),
        TABLE_TEST(another_script_is_not_taken_for_latin),
        TABLE_TEST(a_late_decimal_comma_names_the_option),
        TABLE_TEST(a_saved_index_is_no_input_even_out_of_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
