/* Inference, the default input, and the encoders of tables and text. */
#include "tests/support/tables.h"

#define TABLE "train: t.csv, target: y"

/* The encoding of these cells of x, a row each, when x has this encoder. */
static const char *encoded(const char *encoder, const char *cells)
{
    Text text = {0};
    text_append(&text, "y;x\n0;");
    for (; *cells; cells++)
        text_format(&text, *cells == '|' ? "\n0;" : "%c", *cells);
    put("t.csv", text.bytes);
    text_clear(&text);
    Dataset *dataset = try_open(
        spell(TABLE ", csv: {delimiter: ';', header: true}, columns: {x: %s}", encoder), (DataRequest){0});
    for (const char *at = dataset ? examples_of(dataset, SPLIT_TRAIN) : ""; *at; at++)
        if (strncmp(at, " > 0", 4) == 0)
            at += 3;
        else
            text_append_bytes(&text, at, 1);
    const char *result = spell("%s", dataset ? text_string(&text) : last_error()->message);
    text_free(&text);
    return result;
}

#define assert_encodes(encoder, cells, expected) assert_string_equal(encoded(encoder, cells), expected)

static const char *about(const Dataset *dataset, const char *column, const char *key)
{
    const char *text = tree_text(tree_get(tree_get(dataset->description, column), key));
    return text ? text : "absent";
}

TEST(numbers_are_scaled_and_filled)
{
    assert_encodes("number", "1|NA|3", "-1; 0; 1");
    assert_encodes("{type: number, scale: minmax}", "2|4|10", "0; 0.25; 1");
    assert_encodes("{type: number, scale: log1p}", "0|9|99", "-1.22474; 0; 1.22474");
    assert_encodes(RAW, "1||n/a|NULL|?|nan|5", "1; 3; 3; 3; 3; 3; 5");
    assert_encodes("{type: number, scale: none, fill: previous}", "|1||5|", "3; 1; 1; 5; 5");
    assert_encodes("{type: number, scale: none, fill: -1, missing: [-200]}", "1|-200.0|5", "1; -1; 5");
    assert_encodes("{type: number, scale: none, fill: drop}", "1||5", "1; 5");
    assert_said("1 row dropped: a missing input");
    assert_contains(encoded("{type: number, missing: [-200]}", "1|NA"), "this row has 'NA'");
    assert_contains(encoded("{type: number, scale: log1p}", "1|-1"),
                    "t.csv:3: column 'x' has -1, which is too low");
}

TEST(numbers_keep_their_precision_until_they_are_scaled)
{
    assert_encodes("number", "1700000000001|1700000000003", "-1; 1");
    put("t.csv",
        spell("x,y\n%s%s", repeated("1000000000001,0\n", 5000), repeated("1000000000005,1\n", 5000)));
    assert_string_equal(about(opened(TABLE), "x", "detail"), "mean 1e+12, deviation 2");
}

TEST(a_constant_encodes_as_zero)
{
    assert_encodes("number", "0.1|0.1|0.1", "0; 0; 0");
    assert_said("column 'x' is always 0.1");
}

TEST(only_training_rows_are_learnt_from)
{
    put("t.csv", "x,c,y\n1,a,0\n2,a,1\n3,b,0\n1000,z,1\n");
    Dataset *dataset = opened(TABLE ", validation: 1, split: ordered");
    assert_string_equal(about(dataset, "x", "detail"), "mean 2, deviation 0.816497");
    assert_string_equal(about(dataset, "c", "detail"), "2 classes: a, b");
}

TEST(a_row_with_no_target_is_dropped_and_counted)
{
    put("t.csv", "x,y\n1,2\n2,\n3,6\n");
    Dataset *dataset = opened(TABLE);
    assert_said("1 row dropped: no target");
    assert_int_equal(dataset->dropped, 1);
    assert_string_equal(examples_of(dataset, SPLIT_TRAIN), "-1 > -1; 1 > 1");
}

TEST(categories_are_sorted_with_a_slot_for_the_rest)
{
    assert_encodes("category", "b|a|", "0 1 0; 1 0 0; 0 0 1");
    assert_encodes("{type: category, encode: index}", "10|9|9.0|-1", "2; 1; 1; 0");
    assert_encodes("{type: category, encode: index}", "10|9|a|B", "0; 1; 3; 2");
    assert_encodes("{type: category, encode: index}", "007|7", "0; 1");
    assert_encodes("{type: category, encode: index, max_classes: 1}", "a|b|b|c", "1; 0; 0; 1");
    assert_encodes("{type: category, encode: index, map: {Y: 'yes', NA: 'no'}}", "yes|Y|NA", "1; 1; 0");
    encoded("category", "Oslo|OSLO");
    assert_said("has both 'OSLO' and 'Oslo'");
}

TEST(two_spellings_of_a_class_get_a_warning)
{
    static const char *const twins[] = {"pets|pets.", "pets|ｐｅｔｓ", "café|cafe\u0301"};
    for (int i = 0; i < COUNT_OF(twins); i++) {
        encoded("category", twins[i]);
        assert_said("has both");
    }
    encoded("category", "A+|A-|Киев|Рига|cafe|café|cafes");
    assert_null(strstr(last_said(), "has both"));
}

TEST(an_unseen_input_has_its_slot_and_an_unseen_target_is_an_error)
{
    put("t.csv", "x,y\nred,a\nblue,b\n");
    Dataset *trained = opened(TABLE);
    put("new.csv", "y,x\nb,green\na,red\n");
    assert_string_equal(examples_of(try_reopen(trained, "new.csv", (DataRequest){DATA_SCORE}), SPLIT_TEST),
                        "0 0 1 > b; 0 1 0 > a");
    assert_said("1 row has a class that training did not see, such as 'green'");
    put("new.csv", "x,y\nred,c\n");
    assert_fails(try_reopen(trained, "new.csv", (DataRequest){DATA_SCORE}), *last_error(), STATUS_DATA,
                 "new.csv:2: the training rows have no class 'c'");
}

TEST(the_model_decides_how_a_numeric_target_is_encoded)
{
    put("t.csv", "x,y\n0,8\n0,3\n0,5\n");
    TargetHint classes = {.wants_classes = true}, activated = {.has_activation = true};
    Dataset *dataset = try_open(TABLE, (DataRequest){.hints = {&classes, 1}});
    assert_string_equal(about(dataset, "y", "detail"), "3 classes: 3, 5, 8");
    dataset = try_open(TABLE, (DataRequest){.hints = {&activated, 1}});
    assert_string_equal(about(dataset, "y", "detail"), "mean 5.33333, not scaled");
    assert_near(opened(TABLE)->schema.fields.items[1].scale.items[0], sqrt(38) / 3, 1e-12);
    assert_reads(TABLE ", columns: {y: array}", "0 > 8; 0 > 3; 0 > 5");
}

TEST(the_positive_class_is_last)
{
    put("t.csv", "x,y\n1,bad\n2,good\n");
    Field field = opened(TABLE)->schema.fields.items[1];
    assert_true(text_equal(field.classes.items[1], "good") && field.threshold == 0.5 &&
                !field.tunes_threshold);
    field = opened(TABLE ", columns: {y: {type: category, positive: bad, threshold: best_f1}}")
                ->schema.fields.items[1];
    assert_true(text_equal(field.classes.items[1], "bad") && field.tunes_threshold);
    assert_refused(TABLE ", columns: {y: {type: category, positive: ugly}}", STATUS_USAGE,
                   "must name one of two");
}

TEST(a_value_on_an_edge_goes_up)
{
    assert_encodes("{type: bins, edges: [1, 2]}", "0|1|2|", "1 0 0; 0 1 0; 0 0 1; 0 0 0");
    assert_encodes("{type: bins, edges: [1, 2], closed: right}", "1|2|3", "1 0 0; 0 1 0; 0 0 1");
    assert_encodes("{type: bins, edges: [1, 2], cumulative: true}", "0|1|5", "0 0; 1 0; 1 1");
    assert_contains(encoded("{type: bins, edges: [2, 1]}", "1"), "each above the one before");
}

TEST(dates_give_their_parts)
{
    assert_encodes("{type: datetime, parts: [weekday, quarter_hour]}", "2024-01-01 10:00|2024-01-07 10:59|",
                   "1 0 0 0 0 0 0 1 0 0 0; 0 0 0 0 0 0 1 0 0 0 1; 0 0 0 0 0 0 0 0 0 0 0");
    assert_encodes("{type: datetime, parts: [hour], encode: cyclic}", "00:00|03:00",
                   "0 1; 0.707107 0.707107");
    put("t.csv", "x,y\n2024-01-01 10:00,1\n2024-01-02 11:00,2\n");
    assert_string_equal(about(opened(TABLE), "x", "detail"), "weekday, hour");
}

TEST(time_zones_follow_summer_time)
{
    const char *zoned = "{type: datetime, parts: [hour], timezone: Europe/Paris, to_timezone: Asia/Tokyo}";
    assert_string_equal(encoded(zoned, "2024-01-15 12:00|2024-07-15 12:00|2024-07-15T12:00Z"),
                        encoded("{type: datetime, parts: [hour]}", "20:00|19:00|21:00"));
    assert_contains(encoded("{type: datetime, timezone: Mars/Olympus}", "12:00"), "unknown time zone");
}

TEST(the_whole_column_decides_where_the_day_stands)
{
    const char *days = "{type: datetime, parts: [day]}", *iso = encoded(days, "2024-02-01|2024-01-13");
    assert_encodes(days, "01/02/2024|13/01/2024", iso);
    Dataset *trained = opened(TABLE ", columns: {x: {type: datetime, parts: [day]}}");
    assert_encodes(days, "02/01/2024|01/13/2024", iso);
    assert_contains(encoded(days, "01/02/2024|03/04/2024"), "no row shows which number is the day");
    assert_encodes("{type: datetime, parts: [day], format: month_first}", "02/01/2024 10:00|2024-01-13", iso);
    put("iso.csv", "x,y\n2024-02-01,0\n");
    put("new.csv", "x,y\n01/02/2024,0\n");
    assert_string_equal(examples_of(try_reopen(trained, "new.csv", (DataRequest){DATA_SCORE}), SPLIT_TEST),
                        examples_of(try_reopen(trained, "iso.csv", (DataRequest){DATA_SCORE}), SPLIT_TEST));
}

TEST(formulas_and_second_views_make_columns)
{
    put("t.csv", "a,b c,x\n1,3,7\n0,0,8\n4,1,9\n");
    const char *share = "y: {type: number, scale: none, formula: 'a / (a + `b c`)'}";
    assert_reads(spell(TABLE ", columns: {x: " RAW ", %s}", share), "7 > 0.25; 9 > 0.8");
    assert_reads(spell(TABLE ", input: [high, x], columns: {x: " RAW
                             ", high: {type: bins, from: x, edges: [8]}, %s}",
                       share),
                 "1 0 7 > 0.25; 0 1 9 > 0.8");
    assert_refused(TABLE ", columns: {y: {formula: a + nothing}}", STATUS_DATA, "no column 'nothing'");
}

TEST(arrays_can_be_written_as_text)
{
    assert_encodes("array", "1 2|[3, 4]", "1 2; 3 4");
    assert_encodes("{type: array, divide: [2, 4], subtract: 1}", "2 4|4 12", "0 0; 1 2");
    assert_encodes("{type: array, scale: standard}", "1 10|3 30", "-1 -1; 1 1");
    assert_contains(encoded("array", "1 2|3 4 5"),
                    "t.csv:3: column 'x' is an array of 2 numbers, but this row has 3");
    put("t.csv", "x,n,y\n1 2 3,2,a\n4 5 6,3,b\n");
    assert_reads(TABLE ", columns: {x: {type: array, lengths: n}}", "1 2 > a; 4 5 6 > b");
    put("t.csv", "x,n,y\n1 2 3,2,a\n4 5 6,4,b\n");
    assert_refused(TABLE ", columns: {x: {type: array, lengths: n}}", STATUS_DATA,
                   "t.csv:3: column 'n' must be a length from 1 to 3");
}

TEST(text_is_cut_into_tokens)
{
    assert_encodes("text", "a  b, c|NA", "a b, c; NA");
    assert_encodes("{type: text, tokenize: word, lowercase: true}", "L'ÉTÉ, 2024!", "l ' été , 2024 !");
    assert_encodes("{type: text, tokenize: char, reverse: true}", "né", "é n");
    assert_encodes("{type: text, min_count: 2}", "a b|b c", "<unk> b; b <unk>");
    assert_encodes("{type: text, max_tokens: 1}", "a b b", "<unk> b b");
    assert_encodes("{type: text, drop: '__.*__|\\d'}", "__ON__ a 1 12", "a 12");
    assert_encodes("{type: text, max_length: 2}", "a b c|d", "a b; d");
    assert_said("longer than its max_length in 1 of the rows, which are cut");
    put("words.txt", "<unk>\r\nb 12\r\nz\t3\r\n");
    assert_encodes("{type: text, vocabulary: words.txt}", "a b z", "<unk> b z");
    assert_contains(encoded("text", repeated("a ", 16385)), "beyond the limit of 16,384 steps; set its");
    put("t.csv", spell("x,y\n1,a b\n2,%s\n", repeated("a ", 16385)));
    assert_refused("train: t.csv, target: y, columns: {y: {type: text, max_length: 9}}", STATUS_DATA,
                   "steps; remove the row");
}

TEST(long_targets_leave_training_only_and_references_stay_whole)
{
    put("t.csv", "x,y\na,b\na,b b b\na,b new b\n");
    Dataset *dataset =
        opened(TABLE ", validation: 1, split: ordered, columns: {x: text, y: {type: text, max_length: 2}}");
    assert_string_equal(examples_of(dataset, SPLIT_TRAIN), "a > b </s>");
    assert_string_equal(examples_of(dataset, SPLIT_VALIDATION), "a > b <unk> b </s>");
    assert_int_equal(dataset->dropped, 1);
    Text reference = {0};
    assert_true(dataset->reference(dataset, SPLIT_VALIDATION, 1, 0, &reference, &(Error){0}));
    assert_string_equal(reference.bytes, "b new b");
    text_free(&reference);
}

static void put_people(int rows)
{
    Text text = {0};
    text_append(&text, "row,name,town,mostly,partly,weight,y\n");
    for (int i = 0; i < rows; i++)
        text_format(&text, "%d,n%d,t%d,%s,%s,%d kg,%d\n", i + 1, i, i % 3, i % 10 == 9 ? "-" : "1",
                    i % 5 == 4 ? "-" : "1", i % 9, i % 2);
    put("t.csv", text.bytes);
    text_free(&text);
}

TEST(types_are_inferred_and_useless_inputs_left_out)
{
    put_people(100);
    assert_refused(TABLE, STATUS_DATA, "column 'mostly' is a number, but this row has '-'");
    Dataset *dataset = opened(TABLE ", ignore: mostly");
    assert_string_equal(about(dataset, "mostly", "role"), "absent");
    assert_string_equal(about(dataset, "partly", "type"), "category");
    assert_said("column 'row' merely counts the rows, so it is left out");
    assert_said("column 'name' is text with too many different values");
    assert_said("column 'weight' looks numeric, but cells such as '0 kg' make it a category");
    assert_null(strstr(last_said(), "'town'"));

    dataset = opened(TABLE ", ignore: mostly, columns: {row: number, name: category, weight: category}");
    assert_string_equal(last_said(), "");
    assert_string_equal(about(dataset, "name", "role"), "input");
    assert_int_equal(tree_count(opened(TABLE ", input: [row, name]")->description), 3);
    put_people(99);
    assert_string_equal(about(opened(TABLE ", ignore: mostly"), "row", "role"), "input");
}

TEST(a_type_is_that_of_the_whole_column)
{
    put("t.csv", spell("x,y\n%s%s", repeated("1,0\n", 1500), repeated("a,1\n", 500)));
    assert_string_equal(about(opened(TABLE), "x", "detail"), "2 classes: 1, a");
}

TEST(one_hot_classes_have_a_limit)
{
    Text text = {0};
    text_append(&text, "x,y\n");
    for (int i = 0; i <= 65536; i++)
        text_format(&text, "c%d,%d\n", i, i % 2);
    put("t.csv", text.bytes);
    text_free(&text);
    assert_refused(TABLE ", input: x", STATUS_DATA, "65,537 classes, beyond the limit of 65,536");
    assert_int_equal(
        opened(TABLE ", columns: {x: {type: category, encode: index}}")->schema.fields.items[0].index_count,
        65538);
}

TEST(inputs_and_targets_can_be_several)
{
    put("t.csv", "a,b,c,d,e\n1,10,x,p,5\n3,30,z,q,7\n");
    assert_reads("train: t.csv, input: {left: [a, b], right: c}, target: {kind: d, size: e}",
                 "-1 -1 | 1 0 0 > p | -1; 1 1 | 0 1 0 > q | 1");
    assert_refused("train: t.csv, target: [d, e]", STATUS_USAGE, "write 'target' as a mapping");
}

TEST(a_late_gap_in_a_class_target_is_dropped_like_an_early_one)
{
    put("t.csv", spell("x,y\n1,\n%s3,\n4,a\n", repeated("1,a\n2,b\n", 2500)));
    Dataset *dataset = opened(TABLE);
    assert_int_equal(dataset->examples[SPLIT_TRAIN], 5001);
    assert_int_equal(dataset->dropped, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(numbers_are_scaled_and_filled),
        TABLE_TEST(numbers_keep_their_precision_until_they_are_scaled),
        TABLE_TEST(a_constant_encodes_as_zero),
        TABLE_TEST(only_training_rows_are_learnt_from),
        TABLE_TEST(a_row_with_no_target_is_dropped_and_counted),
        TABLE_TEST(categories_are_sorted_with_a_slot_for_the_rest),
        TABLE_TEST(two_spellings_of_a_class_get_a_warning),
        TABLE_TEST(an_unseen_input_has_its_slot_and_an_unseen_target_is_an_error),
        TABLE_TEST(the_model_decides_how_a_numeric_target_is_encoded),
        TABLE_TEST(the_positive_class_is_last),
        TABLE_TEST(a_value_on_an_edge_goes_up),
        TABLE_TEST(dates_give_their_parts),
        TABLE_TEST(time_zones_follow_summer_time),
        TABLE_TEST(the_whole_column_decides_where_the_day_stands),
        TABLE_TEST(formulas_and_second_views_make_columns),
        TABLE_TEST(arrays_can_be_written_as_text),
        TABLE_TEST(text_is_cut_into_tokens),
        TABLE_TEST(long_targets_leave_training_only_and_references_stay_whole),
        TABLE_TEST(types_are_inferred_and_useless_inputs_left_out),
        TABLE_TEST(a_type_is_that_of_the_whole_column),
        TABLE_TEST(one_hot_classes_have_a_limit),
        TABLE_TEST(inputs_and_targets_can_be_several),
        TABLE_TEST(a_late_gap_in_a_class_target_is_dropped_like_an_early_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
