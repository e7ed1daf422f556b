/* HDF5 files that are damaged, linked to others, locked, or stored in huge chunks. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "data/sources/source.h"
#include "tests/support/hdf5_files.h"

#define FILE_XY "train: t.h5, target: y, columns: {x: " RAW "}"

static const double VALUES[] = {1, 2, 3};
static const char AS_READ[] = "1 > a; 2 > b; 3 > a";

static int flock_failure;

/* Stands in for the C library's, in HDF5 too. */
int flock(int file, int how) /* NOLINT: the header's names for these are reserved */
{
    if (!flock_failure)
        return (int)syscall(SYS_flock, file, how);
    errno = flock_failure;
    return -1;
}

static void put_source(const char *name, int64_t rows)
{
    hid_t file = h5_create("real.h5");
    h5_add(file, name, H5T_NATIVE_DOUBLE, SHAPE(rows), H5P_DEFAULT, VALUES);
    H5Fclose(file);
}

static hid_t new_labelled_file(void)
{
    hid_t file = h5_create("t.h5");
    h5_add(file, "y", h5_string(1), SHAPE(3), H5P_DEFAULT, "aba");
    return file;
}

static void put_chain_of_links(void)
{
    put_source("x", 3);
    hid_t middle = h5_create("middle.h5"), file = new_labelled_file();
    H5Lcreate_external("real.h5", "x", middle, "x", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_external("middle.h5", "x", file, "x", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(middle);
    H5Fclose(file);
}

static void put_virtual(void)
{
    put_source("x", 3);
    hid_t file = new_labelled_file(), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_virtual(creation, h5_space(SHAPE(3)), "real.h5", "x", h5_space(SHAPE(3)));
    h5_add(file, "x", H5T_NATIVE_DOUBLE, SHAPE(3), creation, NULL);
    H5Fclose(file);
}

static void put_raw_storage(void)
{
    put_bytes("real.h5", VALUES, sizeof VALUES);
    hid_t file = new_labelled_file(), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_external(creation, "real.h5", 0, sizeof VALUES);
    h5_add(file, "x", H5T_NATIVE_DOUBLE, SHAPE(3), creation, NULL);
    H5Fclose(file);
}

static void (*const put_linked[])(void) = {put_chain_of_links, put_virtual, put_raw_storage};

TEST(linked_files_are_inputs_and_are_watched)
{
    for (int i = 0; i < COUNT_OF(put_linked); i++) {
        put_linked[i]();
        Dataset *data = opened(FILE_XY);
        assert_string_equal(examples_of(data, SPLIT_TRAIN), AS_READ);
        assert_true(source_reads_file(&(Tree){.kind = TREE_SCALAR, .text = "t.h5"}, "real.h5"));
        Error error;
        assert_ok(data->verify(data, &error), error);
        unlink("real.h5");
        assert_fails(data->verify(data, &error), error, STATUS_DATA, "real.h5: changed while it was in use");
        assert_refused(FILE_XY, STATUS_DATA, "is missing");
    }
}

TEST(a_source_that_lacks_values_never_reads_as_zeros)
{
    put_virtual();
    put_source("other", 3);
    assert_refused(FILE_XY, STATUS_DATA, "its source real.h5:x is missing");
    put_source("x", 2);
    assert_refused(FILE_XY, STATUS_DATA, "smaller than when it was mapped");
    put_raw_storage();
    put_bytes("real.h5", VALUES, sizeof VALUES - 1);
    assert_refused(FILE_XY, STATUS_DATA, "real.h5, which is cut short");
}

TEST(only_a_writer_s_lock_stops_reading)
{
    const int failures[] = {ENOLCK, ENOSYS, EOPNOTSUPP};
    for (int i = 0; i < 2; i++) {
        put_linked[i]();
        for (int f = 0; f < COUNT_OF(failures); f++) {
            flock_failure = failures[f];
            assert_reads(FILE_XY, AS_READ);
        }
        flock_failure = 0;
        int writer = open("real.h5", O_RDWR);
        assert_int_equal(flock(writer, LOCK_EX), 0);
        assert_refused(FILE_XY, STATUS_DATA, "real.h5: another process has it open for writing");
        close(writer);
    }
}

/* Sets a byte at an offset from the first place where `landmark` stands. */
static void damage(const char *landmark, size_t length, size_t offset)
{
    char bytes[16384];
    int file = open("t.h5", O_RDWR);
    const char *found = memmem(bytes, (size_t)max64(read(file, bytes, sizeof bytes), 0), landmark, length);
    assert_non_null(found);
    assert_int_equal(pwrite(file, "\xff", 1, found + offset - bytes), 1);
    close(file);
}

/* Bytes 24 to 31 of a heap are the length of its first string: HDF5 crashes on the one, and spins on the
 * other. */
TEST(damage_is_reported_whatever_it_does_to_the_library)
{
    enum { ROWS = 32 };
    const char *words[ROWS];
    for (int i = 0; i < ROWS; i++)
        words[i] = i % 2 ? "a" : "b";
    for (size_t offset = 24; offset <= 27; offset += 3) {
        hid_t file = h5_create("t.h5");
        h5_add(file, "y", h5_string(H5T_VARIABLE), SHAPE(ROWS), H5P_DEFAULT, words);
        H5Fclose(file);
        damage("GCOL", 4, offset);
        assert_refused("train: t.h5, input: y, target: y", STATUS_DATA, "t.h5:/y is damaged");
    }
    H5Fclose(new_labelled_file());
    damage("\3\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0", 16, 4); /* its size, and the limit of that */
    assert_refused("train: t.h5, input: y, target: y", STATUS_DATA, "damaged");
}

static void put_chunked(Shape chunk)
{
    enum { ROWS = 6000, WIDTH = 256 };
    static float values[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = (float)(i % 997) / 8;
    hid_t file = h5_create("t.h5"), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 2, (const hsize_t *)chunk.sizes);
    H5Pset_deflate(creation, 1);
    h5_add(file, "x", H5T_NATIVE_FLOAT, SHAPE(ROWS, WIDTH), creation, values);
    h5_add(file, "y", H5T_NATIVE_FLOAT, SHAPE(ROWS), H5P_DEFAULT, values);
    H5Fclose(file);
}

TEST(huge_chunks_are_unpacked_once_or_refused)
{
    const char *settings = "train: t.h5, target: y, shuffle_buffer: 1MiB";
    const Shape chunks[] = {SHAPE(6000, 256), SHAPE(6000, 1)};
    const Pass pass = {SPLIT_TRAIN, 32, true, .shuffle_bytes = MIB};
    for (int i = 0; i < COUNT_OF(chunks); i++) {
        put_chunked(chunks[i]);
        assert_fails(try_open(settings, (DataRequest){.memory_bytes = 4 * MIB}), *last_error(),
                     STATUS_RESOURCE, "t.h5:/x is stored in chunks that take");
        Dataset *held = opened(settings),
                *spilled = try_open(settings, (DataRequest){.memory_bytes = 7 * MIB});
        assert_ok(spilled, *last_error());
        assert_true(spilled->streamed);
        unlink("t.h5"); /* which shows that no pass goes back to it */
        assert_int_equal(digest_of(spilled, pass).ordered, digest_of(held, pass).ordered);
    }
}

TEST(a_damaged_file_among_many_is_the_one_that_is_named)
{
    for (int i = 0; i < 4; i++) {
        hid_t file = h5_create(spell("%d.h5", i));
        h5_add(file, "x", H5T_NATIVE_INT, SHAPE(1), H5P_DEFAULT, &i);
        h5_add(file, "y", H5T_NATIVE_INT, SHAPE(1), H5P_DEFAULT, &(int){i + 10});
        H5Fclose(file);
    }
    put("t.csv", "x,y\n7,8\n");
    const char *settings = "train: [0.h5, t.csv, '[12].h5', {x: '3.h5:/y', y: '3.h5:/x'}], target: y, "
                           "columns: {x: " RAW ", y: " RAW "}";
    assert_reads(settings, "0 > 10; 7 > 8; 1 > 11; 2 > 12; 13 > 3");
    put("2.h5", "\x89HDF\r\n\x1a\n");
    assert_refused(settings, STATUS_DATA, "2.h5 is ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(linked_files_are_inputs_and_are_watched),
        TABLE_TEST(a_source_that_lacks_values_never_reads_as_zeros),
        TABLE_TEST(only_a_writer_s_lock_stops_reading),
        TABLE_TEST(damage_is_reported_whatever_it_does_to_the_library),
        TABLE_TEST(huge_chunks_are_unpacked_once_or_refused),
        TABLE_TEST(a_damaged_file_among_many_is_the_one_that_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
