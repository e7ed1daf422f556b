/* Writes archives. */
#include <errno.h>
#include <hdf5.h>
#include <string.h>
#include <xxhash.h>

#include "engine/config/json.h"
#include "engine/store/archive.h"

void archive_prepare_library(void)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

uint64_t archive_checksum(const char *name, const void *bytes, int64_t count)
{
    return XXH3_64bits_withSeed(bytes, (size_t)count, XXH3_64bits(name, strlen(name)));
}

/* Passes on the result of a call to HDF5, and notes why it failed. */
static hid_t watch(ArchiveWriter *writer, hid_t result)
{
    if (result < 0 && !writer->failure)
        writer->failure = errno ? errno : EIO;
    errno = 0;
    return result;
}

/* Creation properties under which an object does not record when it was made. */
static hid_t timeless(hid_t class)
{
    hid_t properties = H5Pcreate(class);
    H5Pset_obj_track_times(properties, false);
    return properties;
}

static void put_attribute(ArchiveWriter *writer, hid_t object, const char *name, uint64_t value)
{
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = watch(writer, H5Acreate2(object, name, H5T_STD_U64LE, space, H5P_DEFAULT, H5P_DEFAULT));
    watch(writer, H5Awrite(attribute, H5T_NATIVE_UINT64, &value));
    watch(writer, H5Aclose(attribute));
    H5Sclose(space);
}

bool archive_create(ArchiveWriter *writer, const char *path, int version, Error *error)
{
    *writer = (ArchiveWriter){0};
    TRY(atomic_file_begin(&writer->file, path, error));
    if (writer->file.direct) {
        atomic_file_abandon(&writer->file);
        return fail(error, STATUS_USAGE, "cannot write %s: HDF5 needs a regular file", path);
    }
    archive_prepare_library();
    hid_t creation = timeless(H5P_FILE_CREATE), access = H5Pcreate(H5P_FILE_ACCESS);
    /* 1.8 is the first format in which HDF5 checksums its own structure. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_file_locking(access, false, true);
    writer->handle = watch(writer, H5Fcreate(writer->file.temporary, H5F_ACC_TRUNC, creation, access));
    H5Pclose(access);
    H5Pclose(creation);
    put_attribute(writer, writer->handle, "format_version", (uint64_t)version);
    return true;
}

/* HDF5 can make the parent groups itself, but it puts times in them, and equal models would then differ. */
static void make_groups(ArchiveWriter *writer, const char *name)
{
    hid_t creation = timeless(H5P_GROUP_CREATE);
    Text group = {0};
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        text_clear(&group);
        text_append_bytes(&group, name, (size_t)(slash - name));
        if (watch(writer, H5Lexists(writer->handle, group.bytes, H5P_DEFAULT)) == 0)
            H5Gclose(
                watch(writer, H5Gcreate2(writer->handle, group.bytes, H5P_DEFAULT, creation, H5P_DEFAULT)));
    }
    text_free(&group);
    H5Pclose(creation);
}

static void put_entry(ArchiveWriter *writer, const char *name, hid_t type, Shape shape, const void *data)
{
    if (writer->failure)
        return;
    make_groups(writer, name);
    hsize_t sizes[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        sizes[axis] = (hsize_t)shape.sizes[axis];
    hid_t space = H5Screate_simple(shape.rank, sizes, NULL), creation = timeless(H5P_DATASET_CREATE);
    hid_t dataset =
        watch(writer, H5Dcreate2(writer->handle, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    put_attribute(writer, dataset, "checksum",
                  archive_checksum(name, data, shape_count(shape) * (int64_t)H5Tget_size(type)));
    watch(writer, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
    watch(writer, H5Dclose(dataset)); /* a small write is buffered, and fails only here */
    H5Pclose(creation);
    H5Sclose(space);
}

void archive_put_bytes(ArchiveWriter *writer, const char *name, const void *bytes, int64_t count)
{
    put_entry(writer, name, H5T_NATIVE_UINT8, SHAPE(count), bytes);
}

void archive_put_tree(ArchiveWriter *writer, const char *name, const Tree *tree)
{
    Text json = {0};
    json_write(tree, JSON_LOSSLESS, &json);
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, json.length);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, H5T_CSET_UTF8);
    put_entry(writer, name, type, (Shape){0}, json.bytes);
    H5Tclose(type);
    text_free(&json);
}

void archive_put_block(ArchiveWriter *writer, const char *group, const Graph *graph, const void *block,
                       int64_t bytes)
{
    Region region = {0};
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        if (parameter->offset < bytes)
            put_entry(writer, region_format(&region, "%s/%s", group, parameter->path),
                      parameter->type == TYPE_I8 ? H5T_NATIVE_INT8 : H5T_NATIVE_FLOAT, parameter->shape,
                      (const char *)block + parameter->offset);
    }
    region_free(&region);
}

bool archive_commit(ArchiveWriter *writer, Error *error)
{
    watch(writer, H5Fclose(writer->handle));
    if (!writer->failure)
        return atomic_file_commit(&writer->file, error);
    file_fail_to_write(error, writer->file.path, writer->failure);
    atomic_file_abandon(&writer->file);
    return false;
}

void archive_abandon(ArchiveWriter *writer)
{
    H5Fclose(writer->handle);
    atomic_file_abandon(&writer->file);
}
