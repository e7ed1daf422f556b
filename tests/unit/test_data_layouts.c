/* Tables as other programs write them: each reads as its clean twin, and what is passed over is said. */
#include <stdio.h>
#include <zlib.h>

#include "tests/support/tables.h"

#define TABLE "train: t.csv, input: x, target: y, columns: {x: " RAW ", y: " RAW "}"
#define BYTES(text) text, sizeof(text) - 1

static const char CLEAN[] = "1 > 2; 3 > 4; 5 > 6";

typedef struct {
    const char *file, *said;
} Layout;

static void assert_layouts_read(const Layout *layouts, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        put("t.csv", layouts[i].file);
        assert_reads(TABLE, CLEAN);
        assert_said(layouts[i].said);
    }
}

static const char *under_first_version(const char *settings)
{
    Dataset *dataset = try_open(settings, (DataRequest){.version = PREPROCESSING_V1});
    assert_non_null(dataset);
    return examples_of(dataset, SPLIT_TRAIN);
}

TEST(joined_files_read_as_one)
{
    static const Layout layouts[] = {
        {"x,y\n1,2\nx,y\n3,4\nX,Y\n5,6\n",
         "t.csv:3: this line repeats the header, and is not read (2 such lines)"},
        {"\ufeff\"x\",\"y\"\r\n1,2\r\n\ufeff\"x\",\"y\"\r\n3,4\r\n5,6\r\n", "t.csv:3: this line repeats"},
        {",x,y\n0,1,2\n,x,y\n0,3,4\n1,5,6\n", "t.csv:3: this line repeats"},
        {"x,y\nm,s\n1,2\nx,y\nm,s\n3,4\n5,6\n", "t.csv:4: this line repeats"},
        {"Report\nx,y\n1,2\nReport\nx,y\n3,4\n5,6\n", "t.csv:4: this line repeats"},
        {"# May\nx,y\n1,2\n# June, dry\nx,y\n3,4\n5,6\n", "t.csv:4: this line is taken for a comment"},
    };
    assert_layouts_read(layouts, COUNT_OF(layouts));
    put("t.csv", spell("x,y\n%sy,x\n2,1\n", repeated("1,2\n", 50)));
    assert_refused(TABLE ", bad_rows: skip", STATUS_DATA,
                   "t.csv:52: the header stands here again, in another order");
}

TEST(data_that_resembles_the_header_is_kept)
{
    put("t.csv", "0,1\n0,1\n1,0\n");
    assert_int_equal(opened("train: t.csv, target: '1'")->examples[SPLIT_TRAIN], 2);
    put("t.csv", "x,y\na,b\ny,y\nx,y\n");
    assert_reads("train: t.csv, target: y", "1 0 0 > b; 0 1 0 > y");
    assert_string_equal(under_first_version("train: t.csv, target: y"),
                        "1 0 0 0 > b; 0 0 1 0 > y; 0 1 0 0 > y");
}

TEST(rows_under_the_header_are_passed_over)
{
    static const Layout layouts[] = {
        {"x,y\ndegC,1/s\n1,2\n3,4\n5,6\n", "t.csv:2: 'degC,1/s' is taken for units"},
        {"x;y\n;[kg]\n1;2\n3;4\n5;6\n", "';[kg]' is taken for units"},
        {"t,x,y\nUTC,,%\n2024-01-01,1,2\n2024-01-02,3,4\n2024-01-03,5,6\n", "'UTC,,%' is taken for units"},
        {"Field,x,y\nYear,2020,2020\nday,,\n7,1,2\n8,3,4\n9,5,6\n", "t.csv:2: 'Year,2020,2020' is taken"},
        {"Field,x,y\nSymbol,A,A\nDate,,\na,1,2\nb,3,4\nc,5,6\n", "t.csv:3: 'Date,,' is taken"},
        {"\"TOA5\",\"mast\",\"CR1000\",\"77\",\"Std.32\",\"CPU:a.CR1\",\"12\",\"Hourly\"\r\n"
         "\"TIMESTAMP\",\"RECORD\",\"x\",\"y\"\r\n\"TS\",\"RN\",\"V\",\"mm\"\r\n\"\",\"\",\"Avg\",\"Tot\"\r\n"
         "\"2024-01-01 01:00:00\",0,1,2\r\n\"2024-01-01 02:00:00\",1,3,4\r\n\"2024-01-01 "
         "03:00:00\",2,5,6\r\n",
         "t.csv:4: "},
        {"#YY  x    y\n#yr  m/s  hPa\n24   1    2\n24   3    4\n24   5    6\n", "t.csv:2: '#yr"},
    };
    assert_layouts_read(layouts, COUNT_OF(layouts));
    put("t.csv", ",x,x\n,min,max\nshop,,\na,1,2\nb,3,4\n");
    assert_reads("train: t.csv, input: [shop, x_min], target: x_max", "1 0 0 -1 > -1; 0 1 0 1 > 1");
}

TEST(a_first_row_with_words_for_gaps_is_no_row_of_units)
{
    static const char *const starts[] = {"t,x,y\n2024-01-01,off,off\n", "t,x,y\nAnn,off,\n",
                                         "t,x,y\n,off,off\nCy,off,1\n"};
    for (int i = 0; i < COUNT_OF(starts); i++) {
        put("t.csv", spell("%s%s", starts[i], repeated("Bo,1,2\n", 20)));
        assert_refused(TABLE, STATUS_DATA, "t.csv:2: column 'x' is a number, but this row has 'off'");
    }
}

TEST(comments_above_the_table_are_passed_over)
{
    const Layout layouts[] = {
        {spell("%sx,y\n1,2\n3,4\n5,6\n", repeated("# read daily, by hand\n", 300)), "starts on line 301"},
        {"# a; b; c\n\n# \"open\nx\ty\n1\t2\n3\t4\n5\t6\n", "starts on line 4"},
        {"# the mast at noon\n# x y\n1 2\n3 4\n5 6\n", "starts on line 2"},
        {"# x,y\n1,2\n3,4\n5,6\n", ""},
        {"#,x,y\n#1,1,2\n#2,3,4\n3,5,6\n", ""},
    };
    assert_layouts_read(layouts, COUNT_OF(layouts));
    put("t.csv", "# made today\n#f00,1,2\n#0f0,3,4\nnone,5,6\n");
    assert_reads(TABLE ", csv: {names: [colour, x, y]}", CLEAN);
}

TEST(a_header_may_lack_the_names_of_the_rows)
{
    static const Layout layouts[] = {
        {"\"x\" \"y\"\n\"1\" 1 2\n\"2\" 3 4\n\"3\" 5 6\n", "as R writes them"},
        {"x\ty\nBRCA1\t1\t2\nTP53\t3\t4\nEGFR\t5\t6\n", "list every column in data.csv.names"},
    };
    assert_layouts_read(layouts, COUNT_OF(layouts));
    assert_reads(TABLE ", csv: {names: [gene, x, y]}", CLEAN);
    assert_string_equal(last_said(), "");
    put("t.csv", "x,y\n1.5,2,7\n3.5,4,7\n");
    assert_refused(TABLE, STATUS_DATA, "2 cells expected, 3 found");
}

TEST(rows_may_leave_off_a_tail_that_is_mostly_empty)
{
    static const Layout layouts[] = {
        {"x,y,note\n1,2,\n3,4\n5,6\n", "t.csv:3: the row is short"},
        {"x,y,note\n1,2\n3,4,wet\n5,6\n", "t.csv:2: the row is short"},
    };
    assert_layouts_read(layouts, COUNT_OF(layouts));
    put("t.csv", "x,y,z\n1,2,7\n3,4,7\n5,6\n");
    assert_refused(TABLE, STATUS_DATA, "t.csv:4: 3 cells expected, 2 found");
}

TEST(summaries_and_frames_under_the_table_are_a_footer)
{
    static const Layout layouts[] = {
        {"n,x,y\na,1,2\nb,3,4\nc,5,6\nAverage,3,4\n", "from 'Average,3,4'"},
        {"n,x,y\na,1,2\nb,3,4\nc,5,6\nTotal,-,12\nMean,3,4\nMax,5,6\n", "from 'Total,-,12'"},
        {"n,x,y\n2021,1,2\n2022,3,4\n2023,5,6\nAll,9,12\n", "from 'All,9,12'"},
        {"n,x,y\nAda,1,2\nBo,3,4\nMax,5,6\n", ""},
        {"n,x,y\nAverage,1,2\nGood,3,4\nAverage,5,6\n", ""},
        {"+---+---+\n| x | y |\n+---+---+\n| 1 | 2 |\n| 3 | 4 |\n| 5 | 6 |\n+---+---+\n3 rows in set (0.00 "
         "sec)\n",
         "taken for a footer"},
        {"x   y\n--  ----\n1   2\n3   4\n5   6\n", ""},
    };
    assert_layouts_read(layouts, COUNT_OF(layouts));
    put("t.csv", layouts[0].file);
    assert_string_equal(under_first_version(TABLE), "1 > 2; 3 > 4; 5 > 6; 3 > 4");
}

TEST(a_stray_quote_loses_no_row_quietly)
{
    put("t.csv", "x\tn\ty\n1\t\"left\t2\n3\tok\t4\n5\tcut to 5\"\t6\n7\tok\t8\n");
    assert_reads(TABLE, "1 > 6; 7 > 8");
    assert_said("t.csv:2: a quote here makes one cell of lines that look like rows");
    assert_reads(TABLE ", csv: {literal_quotes: true}", "1 > 2; 3 > 4; 5 > 6; 7 > 8");
    put("t.csv", "x\tn\ty\n1\t\"left\t2\n3\t\"Hi\" she said\t4\n5\tok\t6\n");
    assert_reads(TABLE, CLEAN);
    assert_said("t.csv:2: a quote here encloses no cell");
    put("t.csv", "y,x,n\n2,1,\"Dear Al,\nhello, again\"\n4,3,b\n6,5,c\n");
    assert_reads(TABLE, CLEAN);
    assert_string_equal(last_said(), "");
}

TEST(a_lone_carriage_return_shifts_nothing_quietly)
{
    const char *pair = "train: {x: a.txt, y: b.txt}, target: y, columns: {x: text, y: text}";
    put("a.txt", "a\rb\nc\nd\n");
    put("b.txt", "e\r\r\nf\rg\r\nh\r\n");
    assert_reads(pair, "a b > e </s>; c > f g </s>; d > h </s>");
    assert_said("a.txt:1: a carriage return (CR) stands inside this line");
    put("b.txt", "e\rf\rg\r");
    assert_reads(pair, "a b > e </s>; c > f </s>; d > g </s>");
    put("b.txt", "e\nf\rg\nh\n");
    assert_string_equal(under_first_version(pair), "a > e </s>; b > f </s>; c > g </s>; d > h </s>");
    put("t.csv", "x,n,y\n1,a,2\n3,b\rc,4\n5,d,6\n");
    assert_refused(TABLE, STATUS_DATA, "t.csv:3: a carriage return (CR) parts this line");
}

TEST(other_kinds_of_compression_are_unpacked)
{
    /* printf 'x,y\n1,2\n3,4\n' through bzip2, xz and zstd */
    static const struct {
        const char *bytes;
        size_t length;
    } files[] = {
        {BYTES("\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xf9\xd0\xb7\x7f\x00\x00\x05\x58\x80\x00\x10\x00"
               "\x04\x3c\x00\x00\x60\x20\x00\x22\x1e\xa1\x88\x43\x02\x27\x34\xe3\x80\x1e\x2e\xe4\x8a\x70"
               "\xa1\x21\xf3\xa1\x6e\xfe")},
        {BYTES("\xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x16\x00\x00\x00\x74\x2f"
               "\xe5\xa3\x01\x00\x0b\x78\x2c\x79\x0a\x31\x2c\x32\x0a\x33\x2c\x34\x0a\x00\x78\x1d\xaa\x18"
               "\x29\x74\xd9\x64\x00\x01\x24\x0c\xa6\x18\xd8\xd8\x1f\xb6\xf3\x7d\x01\x00\x00\x00\x00\x04"
               "\x59\x5a")},
        {BYTES("\x28\xb5\x2f\xfd\x04\x58\x61\x00\x00\x78\x2c\x79\x0a\x31\x2c\x32\x0a\x33\x2c\x34\x0a\x59"
               "\x35\x53\xe4")}};
    for (int i = 0; i < COUNT_OF(files); i++) {
        put_bytes("t.csv", files[i].bytes, files[i].length);
        assert_reads(TABLE, "1 > 2; 3 > 4");
        put_bytes("t.csv", files[i].bytes, files[i].length - 6);
        assert_refused(TABLE, STATUS_DATA, "damaged or cut short");
    }
}

TEST(a_changed_digit_in_a_gzip_file_is_found_by_its_checksum)
{
    gzFile packed = gzopen("t.csv", "wb0");
    gzputs(packed, "x,y\n1,2\n3,4\n");
    assert_int_equal(gzclose(packed), Z_OK);
    FILE *file = fopen("t.csv", "r+");
    fseek(file, 19, SEEK_SET);
    fputc('7', file);
    fclose(file);
    assert_refused(TABLE, STATUS_DATA, "the gzip data is damaged");
}

TEST(other_formats_are_named)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *said;
    } files[] = {
        {BYTES("[\n {\n  \"x\": 1,\n"), "the JSON is damaged or cut short"},
        {BYTES("SQLite format 3\0\x10\0\1\1\0@  \0\0\0\1"), "is damaged or cut short"},
        {BYTES("<?xml version=\"1.0\"?>\n<rows></rows>\n"), "XML"},
        {BYTES("<!DOCTYPE html>\n<html><body>Sign in</body></html>\n"), "HTML"},
        {BYTES("\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\0\0\0\0"), "give the folder of images"},
        {BYTES("zq\nj\1k\2m\3n\4p\5q\0"), "is neither text nor in a format that trainer reads"},
        {BYTES("x,y\n1,2\n3\0,4\n"), "t.csv:3: column 'x' has '3?', which holds a zero byte"},
    };
    for (int i = 0; i < COUNT_OF(files); i++) {
        put_bytes("t.csv", files[i].bytes, files[i].length);
        assert_refused(TABLE, STATUS_DATA, files[i].said);
    }
    put("t.csv", "<id>,x,y\na,1,2\nb,3,4\nc,5,6\n");
    assert_reads(TABLE, CLEAN);
}

TEST(skipping_is_advised_only_where_it_would_work)
{
    put("t.csv", spell("x,y\n%s1,2,3\n", repeated("1,2\n", 19)));
    assert_refused(TABLE, STATUS_DATA, "set data.bad_rows to skip");
    assert_non_null(opened(TABLE ", bad_rows: skip"));
    assert_null(strstr(last_said(), "bad_rows"));
    put("t.csv", spell("x,y\n%s1,2,3\n", repeated("1,2\n", 18)));
    assert_refused(TABLE, STATUS_DATA, "2 cells expected, 3 found");
    assert_null(strstr(last_error()->message, "bad_rows"));

    const char *pair = "train: {x: a.txt, y: b.txt}, target: y, columns: {x: text}";
    put("a.txt", spell("\n%s", repeated("a b\n", 19)));
    put("b.txt", repeated("1\n2\n", 10));
    assert_refused(pair, STATUS_DATA, "the line is empty; fill it, or set data.bad_rows to skip");
    put("a.txt", spell("\n\n%s", repeated("a b\n", 18)));
    assert_refused(pair, STATUS_DATA, "the line is empty");
    assert_null(strstr(last_error()->message, "bad_rows"));
}

TEST(a_total_among_the_rows_gets_a_warning)
{
    const char *rows = "a,1.5,2\na,2,3\na,4,1\na,3,2\na,1,4\n", *total = "11.5,12\n";
    put("t.csv", spell("shop,x,y\n%sa Total,%s%s", rows, total, rows));
    assert_int_equal(opened("train: t.csv, target: y")->examples[SPLIT_TRAIN], 11);
    assert_said("t.csv:7: this row holds the sum of the rows above it");
    put("t.csv", spell("shop,x,y\n%s,%s", rows, total));
    opened("train: t.csv, target: y");
    assert_said("t.csv:7: this row holds the sum of the rows above it");
    put("t.csv", spell("shop,x,y\nWorld,%s%s", total, rows));
    opened("train: t.csv, target: y");
    assert_said("t.csv:2: this row holds the sum of the rows below it");
    /* In small counts, and in a column that doubles, such sums come by chance. */
    put("t.csv", "x,y\n1,1\n1,1\n1,2\n3,4\n0,8\n1,17\n0,33\n");
    opened("train: t.csv, target: y");
    assert_null(strstr(last_said(), "the sum"));
}

TEST(refusals_name_the_format_or_the_option_that_helps)
{
    put("t.csv", "x,y\n1,2\n# restarted\n3,4\n5,6\n");
    assert_refused(TABLE, STATUS_DATA,
                   "t.csv:3: the row is too short; if it is a comment, set data.csv.comment");
    assert_reads(TABLE ", csv: {comment: '#'}", CLEAN);
    put("t.csv", "note,x,y\na,1,2\n\"big\" nail,3,4\nb,5,6\n");
    assert_refused(TABLE, STATUS_DATA, "set data.csv.literal_quotes to true");
    assert_reads(TABLE ", csv: {literal_quotes: true}", CLEAN);
    put("t.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n");
    assert_refused(TABLE, STATUS_DATA, "t.csv is only a Git LFS pointer");
    put_bytes("t.pkl", BYTES("\x80\4\x95\x10\0\0\0\0\0\0\0]\x94(K\1K\2e."));
    assert_refused("train: t.pkl, target: y", STATUS_DATA,
                   "t.pkl is not a table in text, but a Python pickle");
    put("t.csv", "y\na\na\na\na\nb\n");
    assert_refused("train: t.csv, target: y, validation: 1, window: 1", STATUS_DATA,
                   "hold out fewer of the latest");
}

TEST(a_model_of_a_file_with_no_header_answers_a_single_row)
{
    put("t.csv", "1,a,2\n3,b,4\n5,a,6\n");
    const Dataset *trained = opened("train: t.csv, target: column_3, columns: {column_1: " RAW "}");
    put("one.csv", "7,b\n");
    Dataset *one = try_reopen(trained, "one.csv", (DataRequest){DATA_PREDICT});
    assert_non_null(one);
    assert_int_equal(one->examples[SPLIT_TEST], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(joined_files_read_as_one),
        TABLE_TEST(data_that_resembles_the_header_is_kept),
        TABLE_TEST(rows_under_the_header_are_passed_over),
        TABLE_TEST(a_first_row_with_words_for_gaps_is_no_row_of_units),
        TABLE_TEST(comments_above_the_table_are_passed_over),
        TABLE_TEST(a_header_may_lack_the_names_of_the_rows),
        TABLE_TEST(rows_may_leave_off_a_tail_that_is_mostly_empty),
        TABLE_TEST(summaries_and_frames_under_the_table_are_a_footer),
        TABLE_TEST(a_stray_quote_loses_no_row_quietly),
        TABLE_TEST(a_lone_carriage_return_shifts_nothing_quietly),
        TABLE_TEST(other_kinds_of_compression_are_unpacked),
        TABLE_TEST(a_changed_digit_in_a_gzip_file_is_found_by_its_checksum),
        TABLE_TEST(other_formats_are_named),
        TABLE_TEST(skipping_is_advised_only_where_it_would_work),
        TABLE_TEST(a_total_among_the_rows_gets_a_warning),
        TABLE_TEST(refusals_name_the_format_or_the_option_that_helps),
        TABLE_TEST(a_model_of_a_file_with_no_header_answers_a_single_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
