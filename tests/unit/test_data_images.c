/* Images and frames: folders, path columns, colours, sizes and broken files. */
#include <png.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include <jpeglib.h> /* needs stdio.h first */

#include "tests/support/tables.h"

#define TABLE "train: t.csv, target: y"
#define FRAMES TABLE ", columns: {x: {type: frames, channels: 1, size: 1}}"

static void put_png(const char *path, unsigned height, unsigned width, unsigned format, const void *pixels)
{
    png_image image = {.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = format};
    put(path, "");
    assert_true(png_image_write_to_file(&image, path, false, pixels, 0, NULL));
}

static void put_dot(const char *path, uint8_t grey)
{
    put_png(path, 1, 1, PNG_FORMAT_GRAY, &grey);
}

/* All one grey, which JPEG keeps exactly. */
static void put_jpeg(const char *path, uint8_t grey, size_t bytes_lost)
{
    enum { SIDE = 64 };
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&(struct jpeg_error_mgr){0})};
    unsigned char *bytes = NULL, row[3 * SIDE];
    unsigned long length;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &length);
    jpeg.image_width = jpeg.image_height = SIDE;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_start_compress(&jpeg, true);
    for (int y = 0; y < SIDE; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){memset(row, grey, sizeof row)}, 1);
    jpeg_finish_compress(&jpeg);
    put_bytes(path, bytes, length - bytes_lost);
    jpeg_destroy_compress(&jpeg);
    free(bytes);
}

TEST(a_folder_has_a_folder_for_each_class)
{
    put_dot("photos/dog/10.png", 3);
    put_dot("photos/dog/9.png", 2);
    put_jpeg("photos/cat/deeper/A.JPG", 100, 0);
    put("photos/cat/.DS_Store", "");
    put("photos/cat/notes.txt", "");
    const char *settings = "train: photos, target: label, columns: {image: {type: image, size: 1}}";
    assert_reads(settings, "100 100 100 > cat; 2 2 2 > dog; 3 3 3 > dog");
    assert_said("1 files in its class folders are not named as images");
    Dataset *dataset = opened("train: photos, target: label");
    assert_said("2 images were resized to the first one's 64 x 64");
    assert_near(dataset->schema.fields.items[0].scaling.scale[0], 1 / 255.0, 1e-9);
    put_dot("photos/dog/9.png", 4);
    assert_int_not_equal(opened("train: photos, target: label")->fingerprint, dataset->fingerprint);
    put("loose/notes.txt", "");
    assert_refused("train: loose, target: label", STATUS_DATA, "no PNG, JPEG, BMP, TIFF or WebP files");
}

TEST(colours_and_sizes_are_converted)
{
    static const char *const cases[][2] = {{"channels: 4", "255 0 0 9 0 0 255 255"},
                                           {"channels: 3", "255 246 246 0 0 255"},
                                           {"background: black", "9 0 0 0 0 255"},
                                           {"background: none", "255 0 0 0 0 255"},
                                           {"background: none, channels: 1", "76 29"},
                                           {"background: none, size: 1", "128 0 128"},
                                           {"size: 1", "128 123 251"},
                                           {"background: none, channels: 1, size: [1, 4]", "76 64 41 29"}};
    put_png("set/pictures/a.png", 1, 2, PNG_FORMAT_RGBA, (uint8_t[]){255, 0, 0, 9, 0, 0, 255, 255});
    put("set/t.csv", "x,y\npictures\\a.png,0\n");
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_reads(spell("train: set/t.csv, target: y, columns: {x: {type: image, %s}}", cases[i][0]),
                     spell("%s > 0", cases[i][1]));
}

TEST(threads_and_a_spill_change_no_pixel)
{
    for (int i = 0; i < 300; i++)
        put_dot(spell("photos/%d/%d.png", i % 3, i), (uint8_t)i);
    const char *settings = "train: photos, target: label, columns: {image: {type: image, size: 16}}";
    Dataset *spilled = try_open(settings, (DataRequest){.memory_bytes = 128 * KIB, .threads = 3});
    Pass pass = {SPLIT_TRAIN, 32, true};
    assert_int_equal(digest_of(spilled, pass).ordered, digest_of(opened(settings), pass).ordered);
    assert_true(spilled->streamed);
}

TEST(frames_come_in_natural_order)
{
    put_dot("one/f10.png", 10);
    put_dot("one/f2.png", 2);
    put_jpeg("one/f11.jpg", 100, 0);
    put_dot("two/f1.png", 1);
    put("t.csv", "x,y\none,a\ntwo/,b\n");
    assert_reads(FRAMES, "2 10 100 > a; 1 > b");
    assert_reads(TABLE ", columns: {x: {type: frames, channels: 1, max_length: 2, reverse: true}}",
                 "10 2 > a; 1 > b");
    assert_said("longer than its max_length in 1 of the rows");
}

TEST(a_missing_empty_or_broken_frame_folder_is_named_with_its_row)
{
    put_dot("good/1.png", 1);
    put("t.csv", spell("x,y\ngood,a\nbad,a\n%s", repeated("good,b\n", 18)));
    assert_refused(FRAMES, STATUS_DATA, "t.csv:3: bad: cannot be read: No such file");
    put("bad/readme", "");
    assert_refused(FRAMES, STATUS_DATA, "t.csv:3: bad has no PNG, JPEG, BMP, TIFF or WebP frames");
    put_jpeg("bad/1.jpg", 100, 20);
    assert_refused(FRAMES, STATUS_DATA, "t.csv:3: bad/1.jpg: the JPEG image is broken");
    Dataset *dataset = opened(FRAMES ", bad_rows: skip");
    assert_true(dataset->examples[SPLIT_TRAIN] == 19 && dataset->dropped == 1);
}

TEST(a_broken_or_huge_image_is_named_with_its_row)
{
    const char *settings = TABLE ", columns: {x: {type: image, size: 2}}";
    put("t.csv", "x,y\na.png,0\n");
    put("a.png", "GIF89a");
    assert_refused(settings, STATUS_DATA, "t.csv:2: a.png: it is in the GIF format, which is not read");
    put("a.png", "<html>");
    assert_refused(settings, STATUS_DATA, "t.csv:2: a.png: it is not a PNG, JPEG, BMP, TIFF or WebP image");
    put_dot("a.png", 1);
    assert_int_equal(truncate("a.png", 40), 0);
    assert_refused(settings, STATUS_DATA, "t.csv:2: a.png: the PNG image is broken");

    uint8_t huge[] = "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x27\x10\0\0\x27\x10\x08\0\0\0\0....\0\0\0\0IDAT";
    png_save_uint_32(huge + 29, (png_uint_32)crc32(0, huge + 12, 17));
    put_bytes("a.png", huge, sizeof huge);
    assert_refused(settings, STATUS_DATA, "10000 x 10000 pixels, beyond the limit of 64 megapixels");
}

TEST(folders_of_splits_are_not_classes)
{
    put("photos/Train/cat/1.png", "");
    put("photos/val/cat/1.png", "");
    assert_refused("train: photos, target: label", STATUS_DATA, "the folders in it are splits, not classes");
}

TEST(the_first_preprocessing_ignores_opacity_and_other_formats)
{
    put_png("photos/a/1.png", 1, 1, PNG_FORMAT_RGBA, (uint8_t[]){1, 2, 3, 0});
    put_png("photos/b/1.png", 1, 1, PNG_FORMAT_LINEAR_Y, (uint16_t[]){1000});
    put("photos/b/2.bmp", "");
    Dataset *dataset = try_open("train: photos, target: label", (DataRequest){.version = PREPROCESSING_V1});
    assert_string_equal(examples_of(dataset, SPLIT_TRAIN), "1 2 3 > a; 4 4 4 > b");
    assert_said("photos/b/2.bmp is in the BMP format");
}

TEST(images_of_other_formats_are_named)
{
    put("photos/a/1.heic", "");
    assert_refused("train: photos, target: label", STATUS_DATA, "photos/a/1.heic is in the HEIC format");
    put_dot("photos/a/1.png", 1);
    put_dot("photos/b/1.png", 2);
    opened("train: photos, target: label");
    assert_said("1 of its images are left out; photos/a/1.heic is in the HEIC format");
    put("t.csv", "x,y\nphotos/a,a\nphotos/b,b\n");
    opened(FRAMES);
    assert_said("leaves out frames such as photos/a/1.heic");
}

TEST(a_late_16_bit_file_deepens_the_column_however_it_is_decoded)
{
    for (int i = 0; i < 300; i++)
        put_dot(spell("photos/a/%d.png", i), (uint8_t)i);
    put_png("photos/b/1.png", 1, 1, PNG_FORMAT_LINEAR_Y, (uint16_t[]){1000});
    const char *settings = "train: photos, target: label, columns: {image: {type: image, size: 16}}";
    Dataset *spilled = try_open(settings, (DataRequest){.memory_bytes = 128 * KIB, .threads = 3});
    Dataset *held = opened(settings);
    Pass pass = {SPLIT_TRAIN, 32, true};
    assert_int_equal(digest_of(spilled, pass).ordered, digest_of(held, pass).ordered);
    assert_int_equal(spilled->fingerprint, held->fingerprint);
    assert_int_equal(held->schema.fields.items[0].type, TYPE_F32);
}

TEST(frames_keep_16_bits_and_a_narrow_range_is_stretched_on_request)
{
    put_png("one/1.png", 1, 1, PNG_FORMAT_LINEAR_Y, (uint16_t[]){1000});
    put_png("one/2.png", 1, 1, PNG_FORMAT_LINEAR_Y, (uint16_t[]){1001});
    put_png("two/1.png", 1, 1, PNG_FORMAT_LINEAR_Y, (uint16_t[]){1004});
    put("t.csv", "x,y\none,a\ntwo,b\n");
    opened(FRAMES);
    assert_said("{type: frames, range: [1000, 1004]}");
    assert_reads(TABLE ", columns: {x: {type: frames, channels: 1, range: [1000, 1004]}}",
                 "0 0.25 > a; 1 > b");
    assert_string_equal(last_said(), "");
}

TEST(a_large_image_is_shrunk_as_it_is_read_or_refused)
{
    enum { SIDE = 2000 };
    uint8_t *pixels = memset(allocate((size_t)SIDE * SIDE), 7, (size_t)SIDE * SIDE);
    put_png("a.png", SIDE, SIDE, PNG_FORMAT_GRAY, pixels);
    assert_true(stbi_write_bmp("a.bmp", SIDE, SIDE / 2, 1, pixels));
    free(pixels);
    const char *settings = TABLE ", columns: {x: {type: image, size: 1, channels: 1}, y: " RAW "}";
    put("t.csv", "x,y\na.png,0\n");
    Dataset *dataset = try_open(settings, (DataRequest){.memory_bytes = MIB});
    assert_string_equal(examples_of(dataset, SPLIT_TRAIN), "7 > 0");
    put("t.csv", "x,y\na.bmp,0\na.bmp,1\n"); /* held whole: there is room for one at a time */
    dataset = try_open(settings, (DataRequest){.memory_bytes = 8 * MIB, .threads = 2});
    assert_string_equal(examples_of(dataset, SPLIT_TRAIN), "7 > 0; 7 > 1");
    assert_fails(try_open(settings, (DataRequest){.memory_bytes = MIB}), *last_error(), STATUS_RESOURCE,
                 "a.bmp: decoding it takes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_folder_has_a_folder_for_each_class),
        TABLE_TEST(colours_and_sizes_are_converted),
        TABLE_TEST(threads_and_a_spill_change_no_pixel),
        TABLE_TEST(frames_come_in_natural_order),
        TABLE_TEST(a_missing_empty_or_broken_frame_folder_is_named_with_its_row),
        TABLE_TEST(a_broken_or_huge_image_is_named_with_its_row),
        TABLE_TEST(folders_of_splits_are_not_classes),
        TABLE_TEST(the_first_preprocessing_ignores_opacity_and_other_formats),
        TABLE_TEST(images_of_other_formats_are_named),
        TABLE_TEST(a_late_16_bit_file_deepens_the_column_however_it_is_decoded),
        TABLE_TEST(frames_keep_16_bits_and_a_narrow_range_is_stretched_on_request),
        TABLE_TEST(a_large_image_is_shrunk_as_it_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
