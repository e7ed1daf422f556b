/* Safetensors files, whole, sharded and damaged. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/store/safetensors.h"
#include "tests/support/testing.h"

#define ENTRY(name, type, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static Error error;

static bool add_bytes(Safetensors *set, const Text *file)
{
    char path[] = "/tmp/trainer-safetensors-XXXXXX";
    const int descriptor = mkstemp(path);
    assert_int_equal(write(descriptor, file->bytes, file->length), file->length);
    close(descriptor);
    const bool added = safetensors_add_file(set, path, &error);
    unlink(path);
    return added;
}

static bool add(Safetensors *set, const char *header, const void *data, size_t bytes)
{
    const uint64_t length = strlen(header);
    Text file = {0};
    text_append_bytes(&file, (const char *)&length, sizeof length);
    text_append(&file, header);
    text_append_bytes(&file, data, bytes);
    const bool added = add_bytes(set, &file);
    text_free(&file);
    return added;
}

static void assert_holds(const Safetensors *set, const char *name, float first, float second)
{
    float values[2];
    assert_ok(safetensors_read(safetensors_find(set, name), values, &error), error);
    assert_true(values[0] == first && values[1] == second);
}

TEST(every_float_type_reads_exactly_across_shards)
{
    Safetensors set = {0};
    assert_null(safetensors_find(&set, "single"));
    assert_ok(add(&set,
                  "{\"__metadata__\":{\"format\":\"pt\"}," ENTRY("single", "F32", "[1,2]", "[0,8]") "}  ",
                  (float[]){0.1f, -3}, 8),
              error);
    assert_ok(add(&set,
                  "{" ENTRY("half", "F16", "[2]", "[4,8]") "," ENTRY("brain", "BF16", "[2]", "[0,4]") "}",
                  (uint16_t[]){0x3FC0, 0xC2F7, 0x0001, 0xFBFF}, 8),
              error);
    assert_ok(add(&set, "{" ENTRY("double", "F64", "[2]", "[0,16]") "}", (double[]){0.25, 1e10}, 16), error);
    assert_holds(&set, "single", 0.1f, -3);
    assert_holds(&set, "brain", 1.5f, -123.5f);
    assert_holds(&set, "half", 0x1p-24f, -65504);
    assert_holds(&set, "double", 0.25f, 1e10f);
    assert_true(shape_equal(safetensors_find(&set, "single")->shape, SHAPE(1, 2)));
    assert_null(safetensors_find(&set, "absent"));
    assert_fails(add(&set, "{" ENTRY("half", "F16", "[0]", "[0,0]") "}", "", 0), error, STATUS_DATA,
                 "both hold 'half'");
    safetensors_close(&set);
}

TEST(integers_are_listed_but_not_read_as_weights)
{
    Safetensors set = {0};
    assert_ok(add(&set, "{" ENTRY("steps", "I64", "[]", "[0,8]") "}", &(int64_t){7}, 8), error);
    assert_fails(safetensors_read(safetensors_find(&set, "steps"), NULL, &error), error, STATUS_DATA,
                 "'steps' is of type I64");
    safetensors_close(&set);
}

TEST(a_header_that_disagrees_with_its_file_is_refused)
{
    static const char *const cases[][2] = {
        {"{" ENTRY("a", "F32", "[3]", "[0,12]") "}", "cut short before the end of 'a'"},
        {"{" ENTRY("a", "F32", "[1]", "[0,4]") "}", "do not add up"},
        {"{" ENTRY("a", "F32", "[3]", "[0,8]") "}", "has 8 bytes, which is not [3] of F32"},
        {"{" ENTRY("a", "F32", "[4294967296,4294967296,2]", "[0,8]") "}", "has 8 bytes"},
        {"{" ENTRY("a", "F32", "[-2]", "[0,8]") "}", "needs a dtype"},
        {"{" ENTRY("a", "F32", "[2]", "[8,0]") "}", "needs a dtype"},
        {"[]", "no mapping"},
        {"{", "bad JSON"},
    };
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        Safetensors set = {0};
        assert_fails(add(&set, cases[i][0], "12345678", 8), error, STATUS_DATA, cases[i][1]);
        safetensors_close(&set);
    }
}

TEST(other_files_are_named_for_what_they_are)
{
    static const char *const cases[][2] = {
        {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
        {"PK\3\4 archive/data.pkl", "pickled weights"},
        {"<!DOCTYPE html>", "not a safetensors file"},
        {"abc", "cut short"},
    };
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        Safetensors set = {0};
        Text file = {0};
        text_append(&file, cases[i][0]);
        assert_fails(add_bytes(&set, &file), error, STATUS_DATA, cases[i][1]);
        text_free(&file);
        safetensors_close(&set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_float_type_reads_exactly_across_shards),
        cmocka_unit_test(integers_are_listed_but_not_read_as_weights),
        cmocka_unit_test(a_header_that_disagrees_with_its_file_is_refused),
        cmocka_unit_test(other_files_are_named_for_what_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
