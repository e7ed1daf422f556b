/* HDF5 and NumPy files: types, filters, layouts, and reading in place. */
#include <lzf.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "data/sources/stored_numbers.h"
#include "tests/support/hdf5_files.h"

#define FILE_XY "train: t.h5, input: x, target: y"
#define PAIR "train: {x: x.npy, y: y.txt}, target: y"

static const double VALUES[] = {1, 2, 3, 100, 0, 127};
static const char AS_READ[] = "1 2 > a; 3 100 > b; 0 127 > a";

/* HDF5 1.10 loses a few hundred bytes each time that it refuses an object header. */
const char *__lsan_default_suppressions(void); /* NOLINT: the name is LeakSanitizer's */
const char *__lsan_default_suppressions(void)  /* NOLINT */
{
    return "leak:libhdf5";
}

/* With no `values`, nothing is written. */
static void add(hid_t file, const char *name, hid_t stored, Shape shape, hid_t creation, hid_t given,
                const void *values)
{
    hid_t space = h5_space(shape),
          dataset = H5Dcreate2(file, name, stored, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    assert_true(dataset >= 0 &&
                (!values || H5Dwrite(dataset, given, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0));
    H5Dclose(dataset);
    H5Sclose(space);
}

static hid_t chunked(Shape chunk)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, chunk.rank, (const hsize_t *)chunk.sizes);
    return creation;
}

/* y is a, b, a. */
static hid_t new_labelled_file(void)
{
    hid_t file = h5_create("t.h5"), letter = h5_string(1);
    add(file, "y", letter, SHAPE(3), H5P_DEFAULT, letter, "aba");
    return file;
}

static void put_values(hid_t stored, hid_t creation)
{
    hid_t file = new_labelled_file();
    add(file, "x", stored, SHAPE(3, 2), creation, H5T_NATIVE_DOUBLE, VALUES);
    H5Fclose(file);
}

static void put_column(hid_t type, Shape shape, const void *values)
{
    hid_t file = new_labelled_file();
    add(file, "x", type, shape, H5P_DEFAULT, type, values);
    H5Fclose(file);
}

TEST(every_number_type_is_converted_before_it_reaches_a_device)
{
    const hid_t types[] = {H5T_STD_I8LE,
                           H5T_STD_I16BE,
                           H5T_STD_U16LE,
                           H5T_STD_I32BE,
                           H5T_STD_U32LE,
                           H5T_STD_I64LE,
                           H5T_STD_U64BE,
                           H5T_IEEE_F32BE,
                           H5T_IEEE_F64LE,
                           H5T_IEEE_F64BE,
                           H5T_NATIVE_LDOUBLE,
                           stored_number_new_half(false),
                           stored_number_new_half(true)};
    for (int i = 0; i < COUNT_OF(types); i++) {
        put_values(types[i], H5P_DEFAULT);
        assert_reads(FILE_XY, AS_READ);
        assert_int_equal(opened(FILE_XY)->schema.fields.items[0].type, TYPE_F32);
    }
    put_values(H5T_STD_U8LE, H5P_DEFAULT);
    assert_reads(FILE_XY, AS_READ);
    put_column(H5T_NATIVE_INT64, SHAPE(3), (int64_t[]){(1LL << 60) + 1, 1LL << 60, -5});
    assert_reads(FILE_XY ", columns: {x: {type: category, encode: index}}", "2 > a; 1 > b; 0 > a");
}

TEST(enums_flags_and_strings_are_columns)
{
    hid_t colour = H5Tenum_create(H5T_NATIVE_INT8), flag = H5Tenum_create(H5T_NATIVE_INT8);
    for (int8_t i = 0; i < 2; i++) {
        H5Tenum_insert(colour, i ? "blue" : "red", &i);
        H5Tenum_insert(flag, i ? "TRUE" : "FALSE", &i);
    }
    const char *backwards = "train: t.h5, input: y, target: x";
    put_column(colour, SHAPE(3), (int8_t[]){0, 1, 0});
    assert_reads(backwards, "1 0 0 > red; 0 1 0 > blue; 1 0 0 > red");
    put_column(flag, SHAPE(3), (int8_t[]){0, 1, 0});
    assert_reads(FILE_XY ", columns: {x: " RAW "}", "0 > a; 1 > b; 0 > a");
    put_column(h5_string(H5T_VARIABLE), SHAPE(3), (const char *[]){"été", "", "a longer one"});
    assert_reads(backwards, "1 0 > été; 1 0 > a longer one");
}

TEST(the_members_of_a_compound_are_columns)
{
    struct Record {
        double inner;
        int32_t pair[2];
        char y[2];
    } records[] = {{0.5, {1, 2}, "no"}, {1.5, {3, 4}, "ja"}};
    hid_t file = h5_create("t.h5"), inner = H5Tcreate(H5T_COMPOUND, sizeof(double)),
          type = H5Tcreate(H5T_COMPOUND, sizeof *records);
    H5Tinsert(inner, "value", 0, H5T_NATIVE_DOUBLE);
    H5Tinsert(type, "inner", 0, inner);
    H5Tinsert(type, "pair", offsetof(struct Record, pair),
              H5Tarray_create2(H5T_NATIVE_INT32, 1, (hsize_t[]){2}));
    H5Tinsert(type, "y", offsetof(struct Record, y), h5_string(2));
    H5Gclose(H5Gcreate2(file, "group", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    add(file, "group/records", type, SHAPE(2), H5P_DEFAULT, type, records);
    H5Fclose(file);
    assert_reads("train: 't.h5:/group/records', input: [inner.value, pair], target: y",
                 "-1 1 2 > no; 1 3 4 > ja");
    assert_reads("train: 't.h5:/group', target: y", "-1 1 2 > no; 1 3 4 > ja");
    assert_refused("train: t.h5, target: y", STATUS_DATA, "write it as in t.h5:/group");
    assert_refused("train: 't.h5:/grope', target: y", STATUS_DATA,
                   "no group or dataset '/grope'; it has /group");
}

/* Writes x as one chunk that has passed through a filter which this process cannot apply. */
static void put_filtered(H5Z_filter_t filter, const void *bytes, size_t length)
{
    H5Zunregister(filter);
    hid_t file = new_labelled_file(), creation = chunked(SHAPE(3, 2));
    H5Pset_filter(creation, filter, H5Z_FLAG_OPTIONAL, 0, NULL);
    add(file, "x", H5T_NATIVE_DOUBLE, SHAPE(3, 2), creation, 0, NULL);
    hid_t dataset = H5Dopen2(file, "x", H5P_DEFAULT);
    assert_true(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){0, 0}, length, bytes) >= 0);
    H5Dclose(dataset);
    H5Fclose(file);
}

TEST(filters_are_undone_or_named)
{
    hid_t creation = chunked(SHAPE(2, 1));
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, 6);
    H5Pset_fletcher32(creation);
    put_values(H5T_IEEE_F32LE, creation);
    assert_reads(FILE_XY, AS_READ);

    char packed[100];
    put_filtered(32000, packed, lzf_compress(VALUES, sizeof VALUES, packed, sizeof packed));
    assert_reads(FILE_XY, AS_READ);
    put_filtered(32000, "\xff\xff\xff", 3);
    assert_refused(FILE_XY, STATUS_DATA, "t.h5:/x is damaged");
    put_filtered(511, VALUES, sizeof VALUES);
    assert_refused(FILE_XY, STATUS_DATA, "t.h5:/x: column 'x' cannot be read: it needs the HDF5 filter");
    assert_contains(last_error()->message, "(511)");
}

TEST(what_cannot_be_used_is_refused_by_name)
{
    put_column(H5Tvlen_create(H5T_NATIVE_INT), SHAPE(3), NULL);
    assert_refused(FILE_XY, STATUS_DATA,
                   "t.h5:/x: column 'x' cannot be read: it holds sequences of varying length");
    put_column(H5T_NATIVE_FLOAT, SHAPE(4, 2), NULL);
    assert_refused(FILE_XY, STATUS_DATA, "t.h5:/x has 4 rows, but t.h5:/y has 3");
    assert_int_equal(opened("train: t.h5, input: x, target: x")->examples[SPLIT_TRAIN], 4);
    put_column(H5T_NATIVE_FLOAT, SHAPE(3, 1LL << 31), NULL);
    assert_refused(FILE_XY, STATUS_DATA, "beyond the limit of 2^31 - 1");
    put_column(H5T_NATIVE_FLOAT, SHAPE(3, 2), (float[]){1, 2, 3, NAN, 5, 6});
    assert_refused(FILE_XY, STATUS_DATA, "t.h5:/x: row 2: column 'x' has a missing value");
    assert_refused(FILE_XY ", columns: {x: {type: array, shape: [3]}}", STATUS_USAGE,
                   "do not reshape to [3]");
    assert_int_equal(truncate("t.h5", 1000), 0);
    assert_refused(FILE_XY, STATUS_DATA, "a damaged or incomplete HDF5 file");
}

TEST(arrays_read_in_place_equal_those_in_memory_until_the_file_changes)
{
    enum { ROWS = 3000, WIDTH = 40 };
    static float values[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = (float)(i % 9973) / 8;
    hid_t file = h5_create("t.h5"), creation = chunked(SHAPE(16, WIDTH));
    H5Pset_deflate(creation, 1);
    add(file, "x", H5T_IEEE_F32BE, SHAPE(ROWS, WIDTH), creation, H5T_NATIVE_FLOAT, values);
    add(file, "y", H5T_NATIVE_FLOAT, SHAPE(ROWS), H5P_DEFAULT, H5T_NATIVE_FLOAT, values);
    H5Fclose(file);
    const char *settings = "train: [t.h5, t.h5], target: y, validation: 0.1, shuffle_buffer: 128KiB";
    Dataset *held = opened(settings),
            *streamed = try_open(settings, (DataRequest){.memory_bytes = 512 * KIB});
    Pass pass = {SPLIT_TRAIN, 32, true};
    assert_int_equal(digest_of(streamed, pass).ordered, digest_of(held, pass).ordered);
    assert_true(streamed->streamed && streamed->memory_bytes < held->memory_bytes);

    Error error;
    assert_ok(streamed->verify(streamed, &error), error);
    put_values(H5T_NATIVE_FLOAT, H5P_DEFAULT);
    assert_fails(streamed->verify(streamed, &error), error, STATUS_DATA, "t.h5: changed while it was in use");
    assert_fails(held->verify(held, &error), error, STATUS_DATA, "t.h5: changed while it was in use");
}

TEST(large_plain_cells_are_not_held_for_predicting)
{
    enum { ROWS = 3, WIDTH = 16 << 10 };
    static float values[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = (float)i / 8;
    hid_t file = h5_create("packed.h5"), creation = chunked(SHAPE(1, WIDTH));
    H5Pset_deflate(creation, 1);
    add(file, "x", H5T_NATIVE_FLOAT, SHAPE(ROWS, WIDTH), creation, H5T_NATIVE_FLOAT, values);
    H5Fclose(file);
    put_column(H5T_NATIVE_FLOAT, SHAPE(ROWS, WIDTH), values);
    const Dataset *trained = opened(FILE_XY);
    Dataset *plain = try_reopen(trained, "t.h5", (DataRequest){DATA_PREDICT}),
            *packed = try_reopen(trained, "packed.h5", (DataRequest){DATA_PREDICT});
    assert_true(!trained->streamed && plain->streamed && !packed->streamed);

    static float read[ROWS * WIDTH];
    Error error;
    Batch batch = {0};
    Cursor *cursor = plain->start(plain, &(Pass){SPLIT_TEST, ROWS}, &error);
    assert_ok(cursor && cursor->next(cursor, &batch, &error), error);
    assert_ok(cursor->read(cursor, 0, ROWS, (Destination[2]){{read}}, &error), error);
    cursor->close(cursor);
    assert_memory_equal(read, values, sizeof values);
}

TEST(large_chunks_are_held_for_predicting_even_where_no_filter_shows)
{
    enum { ROWS = 3, WIDTH = 96 << 10 };
    static float values[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = (float)(i % 7) / 8;
    hid_t file = h5_create("tiled.h5"), creation = chunked(SHAPE(ROWS, WIDTH / 2));
    add(file, "x", H5T_NATIVE_FLOAT, SHAPE(ROWS, WIDTH), creation, H5T_NATIVE_FLOAT, values);
    H5Fclose(file);
    file = h5_create("packed.h5"), creation = chunked(SHAPE(ROWS, WIDTH));
    H5Pset_deflate(creation, 1);
    add(file, "x", H5T_NATIVE_FLOAT, SHAPE(ROWS, WIDTH), creation, H5T_NATIVE_FLOAT, values);
    H5Fclose(file);
    file = h5_create("virtual.h5"), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_virtual(creation, h5_space(SHAPE(ROWS, WIDTH)), "packed.h5", "x", h5_space(SHAPE(ROWS, WIDTH)));
    add(file, "x", H5T_NATIVE_FLOAT, SHAPE(ROWS, WIDTH), creation, H5T_NATIVE_FLOAT, NULL);
    H5Fclose(file);
    put_column(H5T_NATIVE_FLOAT, SHAPE(ROWS, WIDTH), values);
    const Dataset *trained = opened(FILE_XY);
    assert_false(try_reopen(trained, "tiled.h5", (DataRequest){DATA_PREDICT})->streamed);
    assert_false(try_reopen(trained, "virtual.h5", (DataRequest){DATA_PREDICT})->streamed);
}

TEST(a_sparse_dataset_past_two_billion_values_reads_in_bounded_memory)
{
    enum { ROWS = 2200000, WIDTH = 1000 };
    uint8_t written[WIDTH], read[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        written[i] = (uint8_t)(i % 251);
    hid_t file = h5_create("t.h5"), creation = chunked(SHAPE(500, WIDTH));
    H5Pset_fill_value(creation, H5T_NATIVE_UINT8,
                      &(uint8_t){UINT8_MAX}); /* ends the search for the largest */
    add(file, "x", H5T_NATIVE_UINT8, SHAPE(ROWS, WIDTH), creation, 0, NULL);
    hid_t dataset = H5Dopen2(file, "x", H5P_DEFAULT), space = H5Dget_space(dataset);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){ROWS - 1, 0}, NULL, (hsize_t[]){1, WIDTH}, NULL);
    assert_true(H5Dwrite(dataset, H5T_NATIVE_UINT8, h5_space(SHAPE(WIDTH)), space, H5P_DEFAULT, written) >=
                0);
    H5Dclose(dataset);
    H5Fclose(file);

    Dataset *data = try_open("train: t.h5, input: x, target: x, shuffle_buffer: 32MiB",
                             (DataRequest){.memory_bytes = 128 * MIB});
    assert_ok(data, *last_error());
    Error error;
    Batch batch;
    Cursor *cursor = data->start(data, &(Pass){SPLIT_TRAIN, 1, .first_batch = ROWS - 1}, &error);
    assert_ok(cursor->next(cursor, &batch, &error) &&
                  cursor->read(cursor, 0, 1, (Destination[MAX_FIELDS]){{read}}, &error),
              error);
    cursor->close(cursor);
    assert_memory_equal(read, written, WIDTH);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    assert_true(data->memory_bytes <= 128 * MIB && usage.ru_maxrss * KIB < GIB);
}

static void put_numpy(const char *type, const char *order, const char *shape, const void *values,
                      size_t length)
{
    char bytes[256] = "\x93NUMPY\1\0\x76";
    snprintf(bytes + 10, 119, "%-117s\n",
             spell("{'descr': %s, 'fortran_order': %s, 'shape': %s, }", type, order, shape));
    memcpy(bytes + 128, values, length);
    put_bytes("x.npy", bytes, 128 + length);
    put("y.txt", "a\nb\na\n");
}

TEST(numpy_files_read_in_any_type_and_order)
{
    put_numpy("'<f8'", "False", "(3, 2)", VALUES, sizeof VALUES);
    assert_reads(PAIR, AS_READ);
    put_numpy("'>i2'", "False", "(3, 2)", "\0\1\0\2\0\3\0\x64\0\0\0\x7f", 12);
    assert_reads(PAIR, AS_READ);
    put_numpy("'|u1'", "True", "(3, 2)", "\1\3\0\2\x64\x7f", 6);
    assert_reads(PAIR, AS_READ);
    put_numpy("'|i1'", "True", "(3, 2, 2)", "\1\0\0\3\0\0\2\0\0\xff\0\0", 12);
    assert_reads(PAIR, "1 2 3 -1 > a; 0 0 0 0 > b; 0 0 0 0 > a");
    put_numpy("'<f2'", "False", "(3, 1)", "\0\x3c\0\xc1\1\0", 6);
    assert_reads(PAIR, "1 > a; -2.5 > b; 5.96046e-08 > a");
    put_numpy("'|b1'", "False", "(3,)", "\1\0\1", 3);
    assert_reads(PAIR ", columns: {x: " RAW "}", "1 > a; 0 > b; 1 > a");
    put_numpy("'<U2'", "False", "(3,)", (uint32_t[]){0xe9, 0, 'n', 'o', 0xe9, 0}, 24);
    assert_reads("train: x.npy, input: x, target: x", "0 1 0 > é; 1 0 0 > no; 0 1 0 > é");
}

TEST(other_numpy_files_are_refused)
{
    put_numpy("'|O'", "False", "(3,)", "", 0);
    assert_refused(PAIR, STATUS_DATA, "x.npy cannot be read: it holds records, objects, dates");
    put_numpy("'<f8'", "False", "(3, 2)", VALUES, sizeof VALUES - 1);
    assert_refused(PAIR, STATUS_DATA, "x.npy is cut short");
    put_numpy("'|u1'", "False", "(3, 1, 1, 1, 1, 1, 1, 1, 1)", "abc", 3);
    assert_refused(PAIR, STATUS_DATA, "8 axes");
}

static void set_attribute(const char *name, double value)
{
    hid_t file = H5Fopen("t.h5", H5F_ACC_RDWR, H5P_DEFAULT), space = h5_space(SHAPE(1));
    hid_t attribute =
        H5Acreate_by_name(file, "x", name, H5T_IEEE_F64LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Awrite(attribute, H5T_NATIVE_DOUBLE, &value) >= 0);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Fclose(file);
}

TEST(packed_numbers_are_unpacked_and_their_gaps_are_missing)
{
    put_column(H5T_NATIVE_SHORT, SHAPE(3), (short[]){2, -9999, 6});
    set_attribute("_FillValue", -9999);
    assert_reads(FILE_XY ", columns: {x: " RAW "}", "2 > a; 4 > b; 6 > a");
    set_attribute("scale_factor", 0.25);
    set_attribute("add_offset", 10);
    assert_reads(FILE_XY ", columns: {x: " RAW "}", "10.5 > a; 11 > b; 11.5 > a");
    put_column(H5T_NATIVE_FLOAT, SHAPE(3), (float[]){1, -999.9F, 2});
    set_attribute("missing_value", -999.9);
    assert_reads(FILE_XY ", columns: {x: " RAW "}", "1 > a; 1.5 > b; 2 > a");
    put_values(H5T_STD_U8LE, H5P_DEFAULT);
    set_attribute("scale_factor", 0.5);
    assert_reads(FILE_XY, "0.5 1 > a; 1.5 50 > b; 0 63.5 > a");
    set_attribute("_FillValue", 100);
    assert_refused(FILE_XY, STATUS_DATA, "row 2: column 'x' has a missing value");
}

TEST(a_marker_matches_floats_at_their_precision)
{
    put_column(H5T_NATIVE_FLOAT, SHAPE(3, 1), (float[]){1, -999.9F, 2});
    assert_refused(FILE_XY ", columns: {x: {type: array, missing: -999.9}}", STATUS_DATA,
                   "row 2: column 'x' has a missing value");
    assert_reads(FILE_XY ", columns: {x: {type: number, scale: none, missing: -999.9}}",
                 "1 > a; 1.5 > b; 2 > a");
}

TEST(long_numpy_ids_stay_apart)
{
    const char *settings =
        "train: {x: x.npy, y: y.txt}, input: y, target: x, columns: {x: category, y: category}";
    put_numpy("'<i8'", "False", "(3,)", (int64_t[]){(1LL << 60) + 1, 1LL << 60, -1}, 24);
    assert_reads(settings, "1 0 0 > 1152921504606846977; 0 1 0 > 1152921504606846976; 1 0 0 > -1");
    put_numpy("'>u8'", "False", "(3,)", "\xff\0\0\0\0\0\0\1\xff\0\0\0\0\0\0\2\0\0\0\0\0\0\0\3", 24);
    assert_reads(settings, "1 0 0 > 18374686479671623681; 0 1 0 > 18374686479671623682; 1 0 0 > 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(every_number_type_is_converted_before_it_reaches_a_device),
        TABLE_TEST(enums_flags_and_strings_are_columns),
        TABLE_TEST(the_members_of_a_compound_are_columns),
        TABLE_TEST(filters_are_undone_or_named),
        TABLE_TEST(what_cannot_be_used_is_refused_by_name),
        TABLE_TEST(arrays_read_in_place_equal_those_in_memory_until_the_file_changes),
        TABLE_TEST(large_plain_cells_are_not_held_for_predicting),
        TABLE_TEST(large_chunks_are_held_for_predicting_even_where_no_filter_shows),
        TABLE_TEST(a_sparse_dataset_past_two_billion_values_reads_in_bounded_memory),
        TABLE_TEST(numpy_files_read_in_any_type_and_order),
        TABLE_TEST(other_numpy_files_are_refused),
        TABLE_TEST(packed_numbers_are_unpacked_and_their_gaps_are_missing),
        TABLE_TEST(a_marker_matches_floats_at_their_precision),
        TABLE_TEST(long_numpy_ids_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
