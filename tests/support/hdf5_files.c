/* Writes HDF5 files for tests. */
#include "tests/support/hdf5_files.h"

#include <string.h>
#include <unistd.h>

hid_t h5_create(const char *path)
{
    unlink(path);
    return H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
}

hid_t h5_space(Shape shape)
{
    return H5Screate_simple(shape.rank, (const hsize_t *)shape.sizes, NULL);
}

hid_t h5_string(size_t size)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
}

void h5_add(hid_t file, const char *name, hid_t type, Shape shape, hid_t creation, const void *values)
{
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, true);
    hid_t dataset = H5Dcreate2(file, name, type, h5_space(shape), links, creation, H5P_DEFAULT);
    assert_true(dataset >= 0);
    assert_true(!values || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    H5Dclose(dataset);
}

static void set_attribute(hid_t file, const char *object, const char *name, hid_t type, int count,
                          const void *values)
{
    hid_t attribute = H5Acreate_by_name(file, object, name, type, h5_space(SHAPE(count)), H5P_DEFAULT,
                                        H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Awrite(attribute, type, values) >= 0);
    H5Aclose(attribute);
}

void h5_set_text(hid_t file, const char *object, const char *name, const char *text)
{
    set_attribute(file, object, name, h5_string(strlen(text)), 1, text);
}

void h5_set_numbers(hid_t file, const char *object, const char *name, int count, const double *values)
{
    set_attribute(file, object, name, H5T_NATIVE_DOUBLE, count, values);
}
