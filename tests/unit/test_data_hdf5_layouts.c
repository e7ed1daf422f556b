/* HDF5 files as netCDF, pandas and MATLAB write them. */
#include "data/parse/pickle.h"
#include "data/sources/hdf5/times.h"
#include "tests/support/hdf5_files.h"

#define RAW_X "train: t.h5, target: y, columns: {x: " RAW "}"
#define CLASSES_OF(column) \
    "train: t.h5, input: y, columns: {y: " RAW ", " column ": category}, target: " column

static const char *under_first_version(const char *settings)
{
    return examples_of(try_open(settings, (DataRequest){.version = PREPROCESSING_V1}), SPLIT_TRAIN);
}

/* The file is left open. Unless it is NULL, `fill` is what the dataset was pre-filled with. */
static hid_t new_netcdf(hid_t type, const void *values, const void *fill)
{
    hid_t file = h5_create("t.h5"), creation = H5Pcreate(H5P_DATASET_CREATE);
    if (fill)
        H5Pset_fill_value(creation, type, fill);
    h5_set_text(file, "/", "_NCProperties", "version=2");
    h5_add(file, "x", type, SHAPE(3), creation, values);
    h5_add(file, "y", h5_string(1), SHAPE(3), H5P_DEFAULT, "aba");
    return file;
}

TEST(netcdf_s_default_fills_are_gaps)
{
    const struct {
        hid_t type;
        const void *values;
    } cases[] = {{H5T_NATIVE_INT8, (int8_t[]){-127, 1, 3}},
                 {H5T_NATIVE_UINT8, (uint8_t[]){255, 1, 3}},
                 {H5T_NATIVE_UINT16, (uint16_t[]){65535, 1, 3}},
                 {H5T_NATIVE_INT32, (int32_t[]){-2147483647, 1, 3}},
                 {H5T_NATIVE_UINT32, (uint32_t[]){UINT32_MAX, 1, 3}},
                 {H5T_NATIVE_INT64, (int64_t[]){INT64_MIN + 2, 1, 3}},
                 {H5T_NATIVE_UINT64, (uint64_t[]){UINT64_MAX - 1, 1, 3}},
                 {H5T_NATIVE_FLOAT, (float[]){9.96921e36F, 1, 3}},
                 {H5T_NATIVE_DOUBLE, (double[]){9.969209968386869e36, 1, 3}},
                 {H5T_NATIVE_INT16, (int16_t[]){-32767, 1, 3}}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        H5Fclose(new_netcdf(cases[i].type, cases[i].values, cases[i].values));
        assert_reads(RAW_X, "2 > a; 1 > b; 3 > a");
    }
    assert_string_equal(under_first_version(RAW_X), "-32767 > a; 1 > b; 3 > a");
    H5Fclose(new_netcdf(H5T_NATIVE_UINT8, cases[1].values, NULL));
    assert_reads(RAW_X, "255 > a; 1 > b; 3 > a");
}

TEST(netcdf_s_ranges_and_unsigned_bytes_are_heeded)
{
    hid_t file = new_netcdf(H5T_NATIVE_INT8, (int8_t[]){-56, 100, -1}, NULL);
    h5_set_text(file, "x", "_Unsigned", "true");
    h5_set_numbers(file, "x", "valid_range", 2, (double[]){0, 250});
    H5Fclose(file);
    assert_reads(RAW_X, "200 > a; 100 > b; 150 > a");
}

TEST(cf_times_are_dates)
{
    const struct {
        const char *units, *calendar;
        double count;
        const char *spelt;
    } cases[] = {{"hours since 1-1-1 00:00:0.0", NULL, 17522904, "2000-01-01 00:00:00"},
                 {"hours since 1-1-1", "proleptic_gregorian", 17522904, "2000-01-03 00:00:00"},
                 {"days since 1992-10-8 15:15:42.5 -6:00", "standard", 1, "1992-10-09 21:15:42.500000"},
                 {"seconds since 1970-01-01T00:00:00Z", NULL, -1, "1969-12-31 23:59:59"}};
    TimeScale times;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_true(times_from_cf(cases[i].units, cases[i].calendar, &times));
        assert_string_equal(times_spell(&times, cases[i].count).text, cases[i].spelt);
    }
    assert_false(times_from_cf("days since 2000-1-1", "360_day", &times));
    assert_false(times_from_cf("days since planting", NULL, &times));

    hid_t file = new_netcdf(H5T_NATIVE_INT32, (int32_t[]){0, 31, 60}, NULL);
    h5_set_text(file, "x", "units", "days since 2024-01-01");
    H5Fclose(file);
    assert_reads("train: t.h5, input: y, target: x",
                 "1 0 0 > 2024-01-01; 0 1 0 > 2024-02-01; 1 0 0 > 2024-03-01");
    assert_reads(RAW_X, "0 > a; 31 > b; 60 > a");
}

static void add_block(hid_t file, int block, const char *names, hid_t type, const void *values)
{
    int64_t count = (int64_t)strlen(names);
    h5_add(file, spell("f/block%d_items", block), h5_string(1), SHAPE(count), H5P_DEFAULT, names);
    h5_add(file, spell("f/block%d_values", block), type, SHAPE(2, count), H5P_DEFAULT, values);
}

TEST(a_fixed_frame_has_its_own_columns)
{
    hid_t file = h5_create("t.h5");
    h5_add(file, "f/axis0", h5_string(1), SHAPE(5), H5P_DEFAULT, "ybxws");
    h5_add(file, "f/axis1", H5T_NATIVE_INT64, SHAPE(2), H5P_DEFAULT, (int64_t[]){7, 9});
    h5_set_text(file, "f", "pandas_type", "frame");
    h5_set_text(file, "f/axis1", "name", "N.");
    add_block(file, 0, "xy", H5T_NATIVE_DOUBLE, (double[]){10, 1, 20, 2});
    add_block(file, 1, "b", H5T_NATIVE_B8, (uint8_t[]){1, 0});
    add_block(file, 2, "w", H5T_NATIVE_INT64, (int64_t[]){1700000000000, 1690000000500});
    h5_set_text(file, "f/block2_values", "value_type", "datetime64[ms]");
    h5_set_text(file, "f/block2_values", "tz", "Europe/Paris");
    add_block(file, 3, "s", H5Tvlen_create(H5T_NATIVE_UINT8), NULL);
    H5Fclose(file);
    assert_reads("train: t.h5, target: b, ignore: [w, s], columns: {x: " RAW ", y: " RAW "}",
                 "1 10 > True; 2 20 > False");
    assert_reads(CLASSES_OF("w"), "1 > 2023-11-14 23:13:20+01:00; 2 > 2023-07-22 06:26:40.500000+02:00");
    assert_reads(CLASSES_OF("index"), "1 > 7; 2 > 9");
    assert_refused(CLASSES_OF("s"), STATUS_DATA, "save the frame with format='table'");
}

TEST(a_table_frame_has_its_own_columns)
{
    struct Row {
        int64_t index;
        double block[2];
        int8_t kind;
    } rows[] = {{0, {1, 10}, 1}, {86400, {2, 20}, 0}, {172800, {3, 30}, -1}};
    hid_t file = h5_create("t.h5"), row = H5Tcreate(H5T_COMPOUND, sizeof *rows),
          class = H5Tcreate(H5T_COMPOUND, 3);
    H5Tinsert(row, "index", 0, H5T_NATIVE_INT64);
    H5Tinsert(row, "values_block_0", offsetof(struct Row, block),
              H5Tarray_create2(H5T_NATIVE_DOUBLE, 1, (hsize_t[]){2}));
    H5Tinsert(row, "kind", offsetof(struct Row, kind), H5T_NATIVE_INT8);
    H5Tinsert(class, "values", 0, h5_string(3));
    h5_add(file, "f/table", row, SHAPE(3), H5P_DEFAULT, rows);
    h5_add(file, "f/meta/kind/meta/table", class, SHAPE(2), H5P_DEFAULT, "catdog");
    h5_set_text(file, "f", "pandas_type", "frame_table");
    h5_set_text(file, "f", "table_type", "appendable_frame");
    h5_set_text(file, "f", "non_index_axes", "(lp0\n(I1\n(lp1\nVy\np2\naVkind\np3\naV\\u20ac\np4\natp5\na.");
    h5_set_text(file, "f", "info", "(dp0\nVindex\np1\n(dp2\nVindex_name\np3\nVday\np4\nss.");
    h5_set_text(file, "f/table", "index_kind", "datetime64[s]");
    h5_set_text(file, "f/table", "values_block_0_kind", "(lp0\nVy\np1\naV\\u20ac\np2\na.");
    h5_set_text(file, "f/table", "kind_kind", "(lp0\nVkind\np1\na.");
    h5_set_text(file, "f/table", "kind_meta", "category");
    H5Fclose(file);
    assert_reads(CLASSES_OF("kind"), "1 > dog; 2 > cat");
    assert_reads(CLASSES_OF("€"), "1 > 10; 2 > 20; 3 > 30");
    assert_reads(CLASSES_OF("day"), "1 > 1970-01-01; 2 > 1970-01-02; 3 > 1970-01-03");
    assert_reads("train: 't.h5:/f/table', input: values_block_0, target: kind", "1 10 > dog; 2 20 > cat");
}

TEST(a_broken_pickle_is_no_value)
{
    const char *broken[] = {"", "a.", "(l", "l.", "Ns.", "g5\n.", "Np7\n.", "NR.", "(.", "NN.", "\x80\x02N."};
    Region region = {0};
    for (int i = 0; i < COUNT_OF(broken); i++)
        assert_null(pickle_parse(&region, broken[i]));
    assert_string_equal(pickled_atom(pickled_get(pickle_parse(&region, "(dp1\nS'a'\np2\ng2\ns."), "a")), "a");
    region_free(&region);
}

static void put_matlab(Shape stored, const double *values, Shape stored_target, const char *class)
{
    hid_t file = h5_create("t.h5");
    h5_add(file, "x", H5T_NATIVE_DOUBLE, stored, H5P_DEFAULT, values);
    h5_add(file, "y", H5T_NATIVE_DOUBLE, stored_target, H5P_DEFAULT, (double[]){0, 1, 0});
    h5_set_text(file, "x", "MATLAB_class", class);
    h5_set_text(file, "y", "MATLAB_class", "double");
    H5Fclose(file);
}

TEST(matlab_s_examples_are_found_on_either_axis)
{
    const char *settings = "train: t.h5, target: y, columns: {y: category}";
    const double values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    put_matlab(SHAPE(2, 2, 3), values, SHAPE(1, 3), "double");
    assert_reads(settings, "1 7 4 10 > 0; 2 8 5 11 > 1; 3 9 6 12 > 0");
    put_matlab(SHAPE(3, 2), values, SHAPE(3, 1), "double");
    assert_reads(settings, "1 2 > 0; 3 4 > 1; 5 6 > 0");
    put_matlab(SHAPE(2, 3), values, SHAPE(1, 3), "char");
    assert_refused(settings, STATUS_DATA, "it is a MATLAB char");
    put("t.h5", "MATLAB 5.0 MAT-file, Platform: GLNXA64");
    assert_refused(settings, STATUS_DATA, "older than version 7.3");
}

TEST(other_files_show_the_axis_of_a_lone_matlab_matrix)
{
    hid_t file = h5_create("t.h5");
    h5_add(file, "x", H5T_NATIVE_DOUBLE, SHAPE(3, 2), H5P_DEFAULT, (double[]){1, 2, 3, 4, 5, 6});
    h5_set_text(file, "x", "MATLAB_class", "double");
    H5Fclose(file);
    const char *settings = "train: {x: 't.h5:/x', y: y.txt}, target: y, columns: {y: category}";
    put("y.txt", "a\nb\na\n");
    assert_reads(settings, "1 2 > a; 3 4 > b; 5 6 > a");
    put("y.txt", "a\nb\n");
    assert_reads(settings, "1 3 5 > a; 2 4 6 > b");
}

TEST(matlab_matrices_of_one_size_have_examples_on_the_longer_axis)
{
    hid_t file = h5_create("t.h5");
    for (int i = 0; i < 2; i++) {
        h5_add(file, i ? "y" : "x", H5T_NATIVE_DOUBLE, SHAPE(3, 2), H5P_DEFAULT,
               (double[]){1, 2, 3, 4, 5, 6});
        h5_set_text(file, i ? "y" : "x", "MATLAB_class", "double");
    }
    H5Fclose(file);
    assert_reads("train: t.h5, target: y", "1 2 > 1 2; 3 4 > 3 4; 5 6 > 5 6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(netcdf_s_default_fills_are_gaps),
        TABLE_TEST(netcdf_s_ranges_and_unsigned_bytes_are_heeded),
        TABLE_TEST(cf_times_are_dates),
        TABLE_TEST(a_fixed_frame_has_its_own_columns),
        TABLE_TEST(a_table_frame_has_its_own_columns),
        TABLE_TEST(a_broken_pickle_is_no_value),
        TABLE_TEST(matlab_s_examples_are_found_on_either_axis),
        TABLE_TEST(other_files_show_the_axis_of_a_lone_matlab_matrix),
        TABLE_TEST(matlab_matrices_of_one_size_have_examples_on_the_longer_axis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
