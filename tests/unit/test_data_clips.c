/* Folders of images: frames of clips in a split, classes named like gaps, and files that change. */
#include <png.h>

#include "tests/support/tables.h"

#define FOLDER "train: set, target: label, validation: 0.5"
#define SPLIT_BY(word) ", split: {group: {column: image, by: " word "}}"

static void put_dot(const char *path, int grey)
{
    png_image image = {.version = PNG_IMAGE_VERSION, .width = 1, .height = 1, .format = PNG_FORMAT_GRAY};
    put(path, "");
    assert_true(png_image_write_to_file(&image, path, false, &(uint8_t){(uint8_t)grey}, 0, NULL));
}

/* Four classes of two clips of three frames, at set/CLASS/`before`CLIP`between`FRAME.png. A clip is one grey.
 */
static void put_clips(const char *before, const char *between)
{
    for (int clip = 0; clip < 8; clip++)
        for (int frame = 0; frame < 3; frame++)
            put_dot(spell("set/%c/%s%d%s%d.png", 'a' + clip / 2, before, clip, between, frame), 10 + clip);
}

static void assert_clips_stay_whole(const char *settings)
{
    Dataset *dataset = opened(settings);
    assert_string_equal(last_said(), "");
    const char *train = examples_of(dataset, SPLIT_TRAIN),
               *validation = examples_of(dataset, SPLIT_VALIDATION);
    for (int clip = 0; clip < 8; clip++)
        assert_true(!strstr(train, spell("%d >", 10 + clip)) !=
                    !strstr(validation, spell("%d >", 10 + clip)));
    for (int label = 0; label < 4; label++)
        assert_int_equal(dataset->class_counts[1][label], 3);
}

TEST(clips_in_folders_get_advice_that_works)
{
    put_clips("clip", "/frame");
    opened(FOLDER ", split: stratified");
    assert_said("{group: {column: image, by: folder}}");
    assert_clips_stay_whole(FOLDER SPLIT_BY("folder"));
    assert_int_equal(opened(FOLDER SPLIT_BY("file"))->examples[SPLIT_TRAIN], 12);
    assert_string_equal(last_said(), "");
}

TEST(clips_in_names_get_advice_that_works)
{
    put_clips("video", "_00");
    opened(FOLDER ", split: stratified");
    assert_said("{group: {column: image, by: prefix}}");
    assert_clips_stay_whole(FOLDER SPLIT_BY("prefix"));
}

TEST(folders_of_classes_are_no_clips)
{
    const char *table = "x,y\n";
    for (int i = 0; i < 48; i++) {
        const char *path = spell("set/%d/%c/IMG_%d.png", 2020 + i % 3, 'a' + i % 4, i / 12);
        put_dot(path, i);
        table = spell("%s%s,%c\n", table, path, 'p' + i % 4);
    }
    put("t.csv", table);
    opened("train: t.csv, target: y, columns: {x: image}, validation: 0.5, split: stratified");
    assert_string_equal(last_said(), "");
    opened("train: set/2020, target: label, validation: 0.5, split: stratified");
    assert_string_equal(last_said(), "");
}

TEST(a_folder_named_like_a_gap_is_a_class)
{
    put_dot("set/NA/1.png", 1);
    put_dot("set/a/1.png", 2);
    put_dot("set/b/1.png", 3);
    put_dot("set/null/1.png", 4);
    const char *settings = "train: set, target: label";
    assert_reads(settings, "1 1 1 > NA; 2 2 2 > a; 3 3 3 > b; 4 4 4 > null");
    assert_reads(spell("%s, csv: {missing: [b]}", settings), "1 1 1 > NA; 2 2 2 > a; 4 4 4 > null");
    assert_int_equal(try_open(settings, (DataRequest){.version = PREPROCESSING_V1})->dropped, 2);
}

TEST(an_image_that_changes_fails_verification)
{
    put_dot("set/a/1.png", 1);
    put_dot("set/b/1.png", 2);
    Dataset *dataset = opened("train: set, target: label");
    Error error;
    assert_true(dataset->verify(dataset, &error));
    put("set/b/1.png", "half written");
    assert_fails(dataset->verify(dataset, &error), error, STATUS_DATA,
                 "set/b/1.png: changed while it was in use");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(clips_in_folders_get_advice_that_works),
        TABLE_TEST(clips_in_names_get_advice_that_works),
        TABLE_TEST(folders_of_classes_are_no_clips),
        TABLE_TEST(a_folder_named_like_a_gap_is_a_class),
        TABLE_TEST(an_image_that_changes_fails_verification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
