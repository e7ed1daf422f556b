/* Atomic files and model files, whole and damaged. */
#include <fcntl.h>
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/config/config.h"
#include "engine/store/files.h"
#include "engine/store/model_file.h"
#include "engine/store/temporary.h"
#include "tests/support/testing.h"

static const char MODEL[] = "model.h5", OTHER[] = "other.h5";

static Region region;
static Error error;
static char folder[] = "/tmp/trainer-store-XXXXXX";
static Model *model;
static void *weights;

/* HDF5 1.10 loses a few hundred bytes each time that it refuses an object header. */
const char *__lsan_default_suppressions(void); /* NOLINT: the name is LeakSanitizer's */
const char *__lsan_default_suppressions(void)  /* NOLINT */
{
    return "leak:libhdf5";
}

static const Tree *yaml(const char *text)
{
    return config_parse_text(&region, text, "test", &error);
}

static Model *build_model(void)
{
    Schema *schema = NEW(&region, Schema);
    Field input = {"x", FIELD_NUMBERS, TYPE_U8, SHAPE(3), .scaling = {1, {1 / 255.0f}, {-0.1f}}};
    Field target = {"y", FIELD_CLASS, TYPE_I32, SHAPE(1), .threshold = 0.5, .tunes_threshold = true};
    APPEND(&region, target.classes, "007");
    APPEND(&region, target.classes, "${HOME}\xff");
    APPEND(&region, schema->fields, input);
    APPEND(&region, schema->fields, target);
    schema->input_count = 1;
    Choice layer;
    ModelSpec model_spec = {.schema = schema};
    choice_read(&region, layer_kinds, yaml("dense: {name: out, units: 1, activation: sigmoid}"), "layer",
                &layer, &error);
    APPEND(&region, model_spec.layers, layer);
    return model_build(&model_spec, &error);
}

static int set_up(void **state)
{
    (void)state;
    model = build_model();
    weights = model ? allocate((size_t)model->graph.weight_bytes) : NULL;
    return !mkdtemp(folder) || chdir(folder) != 0 || !model || !model_initialize(model, 1, weights, &error);
}

static int tear_down(void **state)
{
    (void)state;
    unlink(MODEL);
    unlink(OTHER);
    free(weights);
    model_free(model);
    region_free(&region);
    return rmdir(folder); /* which fails if a temporary was left */
}

static void write_model(const char *path)
{
    model->objectives.items[0].threshold = 0.25;
    const ModelNotes notes = {.fitted = yaml("{mean: 1e-3, text: '5'}"), .fingerprint = UINT64_MAX - 1};
    assert_ok(model_file_write(path, model, weights, &notes, &error), error);
}

/* Whatever loads must be what was written. */
static bool loads(const char *path)
{
    ModelFile *file = model_file_open(path, &error);
    Model *loaded = file ? model_file_build(file, NULL, &error) : NULL;
    void *block = allocate((size_t)model->graph.weight_bytes);
    bool read = loaded && model_file_read_weights(file, loaded, block, &error);
    if (read) {
        assert_memory_equal(block, weights, (size_t)model->graph.weight_bytes);
        assert_true(loaded->objectives.items[0].threshold == 0.25 &&
                    file->notes.fingerprint == UINT64_MAX - 1);
        assert_true(file->schema.fields.items[0].scaling.scale[0] == 1 / 255.0f);
        assert_string_equal(file->schema.fields.items[1].classes.items[0], "007");
        assert_string_equal(file->schema.fields.items[1].classes.items[1], "${HOME}\xff");
        assert_true(tree_get(file->notes.fitted, "text")->quoted);
    } else {
        assert_int_equal(error.status, STATUS_DATA);
    }
    free(block);
    model_free(loaded);
    model_file_close(file);
    return read;
}

TEST(a_model_reads_back_and_is_always_the_same_bytes)
{
    write_model(MODEL);
    assert_ok(loads(MODEL), error);
    H5O_info_t info;
    hid_t file = H5Fopen(MODEL, H5F_ACC_RDONLY, H5P_DEFAULT);
    const char *const objects[] = {"/", "weights", "weights/out", "weights/out/bias"};
    for (int64_t i = 0; i < COUNT_OF(objects); i++)
        assert_true(H5Oget_info_by_name2(file, objects[i], &info, H5O_INFO_TIME, H5P_DEFAULT) >= 0 &&
                    !info.ctime);
    H5Fclose(file);
    write_model(OTHER);
    assert_true(files_equal(MODEL, OTHER));
}

TEST(no_altered_byte_and_no_cut_loads_wrongly)
{
    write_model(MODEL);
    int descriptor = open(MODEL, O_RDWR);
    off_t size = lseek(descriptor, 0, SEEK_END), refused = 0;
    for (off_t at = 0; at < size; at++) {
        uint8_t byte, altered;
        assert_int_equal(pread(descriptor, &byte, 1, at), 1);
        altered = byte ^ (uint8_t)(1 << at % 7);
        assert_int_equal(pwrite(descriptor, &altered, 1, at), 1);
        refused += !loads(MODEL);
        assert_int_equal(pwrite(descriptor, &byte, 1, at), 1);
    }
    assert_true(refused > size / 4); /* the rest is padding */
    for (off_t length = size - 1; length >= 0; length -= 61) {
        assert_int_equal(ftruncate(descriptor, length), 0);
        assert_false(loads(MODEL));
    }
    close(descriptor);
}

/* Opens a fresh model file with its kernel removed. */
static hid_t open_without_kernel(void)
{
    write_model(MODEL);
    hid_t file = H5Fopen(MODEL, H5F_ACC_RDWR, H5P_DEFAULT);
    assert_true(H5Ldelete(file, "weights/out/kernel", H5P_DEFAULT) >= 0);
    return file;
}

static void put_kernel(hid_t file, hsize_t rows, hid_t creation)
{
    hid_t space = H5Screate_simple(2, (hsize_t[]){rows, 1}, NULL);
    H5Dclose(
        H5Dcreate2(file, "weights/out/kernel", H5T_NATIVE_FLOAT, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Sclose(space);
    H5Fclose(file);
}

TEST(a_missing_or_misshapen_weight_is_named)
{
    H5Fclose(open_without_kernel());
    assert_fails(loads(MODEL), error, STATUS_DATA,
                 "has no /weights/out/kernel (weight 'kernel' of layer 'out')");
    put_kernel(open_without_kernel(), (hsize_t)1 << 40, H5P_DEFAULT);
    assert_fails(loads(MODEL), error, STATUS_DATA, "is [1099511627776, 1], not [3, 1]");
    put_kernel(open_without_kernel(), 3, H5P_DEFAULT);
    assert_fails(loads(MODEL), error, STATUS_DATA, "does not match its checksum");
}

TEST(loading_opens_no_other_file)
{
    write_model(OTHER);
    hid_t file = open_without_kernel();
    H5Lcreate_external(OTHER, "weights/out/kernel", file, "weights/out/kernel", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    assert_fails(loads(MODEL), error, STATUS_DATA, "links are not followed");
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_external(creation, OTHER, 0, 3 * sizeof(float));
    put_kernel(open_without_kernel(), 3, creation);
    H5Pclose(creation);
    assert_fails(loads(MODEL), error, STATUS_DATA, "needs another file or a plugin");
}

TEST(a_newer_format_is_refused)
{
    write_model(MODEL);
    hid_t file = H5Fopen(MODEL, H5F_ACC_RDWR, H5P_DEFAULT),
          attribute = H5Aopen(file, "format_version", H5P_DEFAULT);
    H5Awrite(attribute, H5T_NATIVE_INT, &(int){FORMAT_VERSION + 1});
    H5Aclose(attribute);
    H5Fclose(file);
    assert_fails(loads(MODEL), error, STATUS_DATA, "upgrade it");
}

TEST(a_sweep_spares_a_file_that_is_being_written)
{
    AtomicFile file;
    assert_ok(atomic_file_begin(&file, OTHER, &error), error);
    close(creat(".other.h5.1-0.tmp", 0666));
    temporaries_sweep_own_folder(".");
    assert_false(path_exists(".other.h5.1-0.tmp"));
    assert_ok(atomic_file_commit(&file, &error), error);
}

TEST(replacing_a_file_keeps_its_mode_and_links_to_it)
{
    struct stat status;
    assert_ok(atomic_file_save(OTHER, "old", 3, &error), error);
    assert_true(chmod(OTHER, 0640) == 0 && symlink(OTHER, "link") == 0);
    assert_ok(atomic_file_save("link", "newer", 5, &error), error);
    assert_true(stat(OTHER, &status) == 0 && status.st_size == 5 && (status.st_mode & 0777) == 0640);
    assert_int_equal(unlink("link"), 0);
    assert_fails(atomic_file_save("absent/file", "", 0, &error), error, STATUS_USAGE,
                 "cannot write absent/file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_reads_back_and_is_always_the_same_bytes),
        cmocka_unit_test(no_altered_byte_and_no_cut_loads_wrongly),
        cmocka_unit_test(a_missing_or_misshapen_weight_is_named),
        cmocka_unit_test(loading_opens_no_other_file),
        cmocka_unit_test(a_newer_format_is_refused),
        cmocka_unit_test(a_sweep_spares_a_file_that_is_being_written),
        cmocka_unit_test(replacing_a_file_keeps_its_mode_and_links_to_it),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
