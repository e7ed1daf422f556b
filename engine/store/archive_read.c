/* Reads archives, trusting nothing in them. */
#include <errno.h>
#include <hdf5.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/config/json.h"
#include "engine/store/archive.h"

typedef struct {
    const Archive *archive;
    const char *name;
    hid_t dataset, type;
    Shape shape;
} Entry;

typedef enum {
    ENTRY_GOOD,
    ENTRY_UNSUITED, /* missing, or of another shape or type */
    ENTRY_BAD,
} EntryState;

/* A lack of memory or descriptors is reported as such, and not as damage to the file. */
static bool fail_damaged(const Archive *archive, const char *name, const char *fault, Error *error)
{
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
        return fail(error, STATUS_RESOURCE, "cannot read %s: %s", archive->path, strerror(errno));
    return fail(error, STATUS_DATA, "%s is damaged: %s%s %s", archive->path, name ? "/" : "it",
                name ? name : "", fault);
}

static bool read_attribute(hid_t object, const char *name, uint64_t *value)
{
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    bool read = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, H5T_NATIVE_UINT64, value) >= 0;
    H5Sclose(space);
    H5Aclose(attribute);
    return read;
}

static bool check_version(Archive *archive, Error *error)
{
    uint64_t version = 0;
    archive->foreign = H5Aexists(archive->handle, "format_version") == 0;
    if (archive->foreign)
        return true;
    if (!read_attribute(archive->handle, "format_version", &version))
        return fail_damaged(archive, NULL, "has no readable format_version", error);
    return (version >= 1 && version <= FORMAT_VERSION) ||
           fail(error, STATUS_DATA, "%s has format version %" PRIu64 ", but this trainer reads up to %d%s",
                archive->path, version, FORMAT_VERSION, version > FORMAT_VERSION ? "; upgrade it" : "");
}

bool archive_open(Archive *archive, const char *path, Error *error)
{
    *archive = (Archive){.path = path};
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail(error, STATUS_DATA, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail(error, STATUS_DATA, "cannot read %s: it is a folder; name a file in it, such as model.h5",
                    path);
    if (!S_ISREG(status.st_mode))
        return fail(error, STATUS_DATA, "cannot read %s: it is not a regular file", path);
    archive_prepare_library();
    hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(properties, false,
                        true); /* our files are replaced whole and never edited, so they need no lock */
    errno = 0;
    archive->handle = H5Fopen(path, H5F_ACC_RDONLY, properties);
    H5Pclose(properties);
    if (archive->handle < 0 && H5Fis_hdf5(path) == 0)
        return fail(error, STATUS_DATA, "%s is not an HDF5 file, or its start is damaged", path);
    if (archive->handle < 0)
        return fail_damaged(archive, NULL, "is cut short or its structure is broken", error);
    if (check_version(archive, error))
        return true;
    archive_close(archive);
    return false;
}

void archive_close(Archive *archive)
{
    if (archive->handle > 0)
        H5Fclose(archive->handle);
    archive->handle = 0;
}

bool archive_blame(Error *error)
{
    if (error->status == STATUS_USAGE)
        error->status = STATUS_DATA;
    return false;
}

/* Follows the path a link at a time, to tell what is absent from what is broken or leads to another file. */
static EntryState find_link(const Archive *archive, const char *name, Error *error)
{
    EntryState state = ENTRY_GOOD;
    Text part = {0};
    for (const char *end = name; state == ENTRY_GOOD && *end;) {
        end = strchrnul(end + 1, '/');
        text_clear(&part);
        text_append_bytes(&part, name, (size_t)(end - name));
        H5L_info_t link;
        errno = 0;
        if (H5Lexists(archive->handle, part.bytes, H5P_DEFAULT) == 0) {
            error_set(error, STATUS_DATA, "%s has no /%s", archive->path, name);
            state = ENTRY_UNSUITED;
        } else if (H5Lget_info(archive->handle, part.bytes, &link, H5P_DEFAULT) < 0) {
            fail_damaged(archive, name, "cannot be reached", error);
            state = ENTRY_BAD;
        } else if (link.type != H5L_TYPE_HARD) {
            error_set(error, STATUS_DATA,
                      "%s: /%s is a link, and links are not followed; store the values there", archive->path,
                      part.bytes);
            state = ENTRY_BAD;
        }
    }
    text_free(&part);
    return state;
}

bool archive_has(const Archive *archive, const char *name)
{
    Error ignored;
    return find_link(archive, name, &ignored) != ENTRY_UNSUITED;
}

/* Whether reading it takes neither another file nor a plugin. */
static bool is_self_contained(hid_t dataset)
{
    hid_t creation = H5Dget_create_plist(dataset);
    bool contained = H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0;
    for (int i = 0; i < H5Pget_nfilters(creation); i++)
        contained &=
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL) < H5Z_FILTER_RESERVED;
    H5Pclose(creation);
    return contained;
}

static bool read_shape(Entry *entry)
{
    hsize_t sizes[H5S_MAX_RANK];
    hid_t space = H5Dget_space(entry->dataset);
    int rank =
        H5Sget_simple_extent_type(space) == H5S_NULL ? -1 : H5Sget_simple_extent_dims(space, sizes, NULL);
    H5Sclose(space);
    if (rank < 0 || rank > MAX_RANK)
        return false;
    entry->shape.rank = rank;
    for (int axis = 0; axis < rank; axis++)
        entry->shape.sizes[axis] = sizes[axis] < (hsize_t)HUGE_SIZE ? (int64_t)sizes[axis] : HUGE_SIZE;
    return true;
}

/* However it ends, close the entry. */
static EntryState entry_open(Entry *entry, const Archive *archive, const char *name, Error *error)
{
    *entry = (Entry){archive, name, H5I_INVALID_HID, H5I_INVALID_HID};
    EntryState state = find_link(archive, name, error);
    if (state != ENTRY_GOOD)
        return state;
    entry->dataset = H5Dopen2(archive->handle, name, H5P_DEFAULT);
    entry->type = H5Dget_type(entry->dataset);
    if (entry->type >= 0 && !is_self_contained(entry->dataset))
        error_set(error, STATUS_DATA, "%s: /%s needs another file or a plugin; store it plainly or gzipped",
                  archive->path, name);
    else if (entry->type < 0 || !read_shape(entry))
        fail_damaged(archive, name, "is not a readable array", error);
    else
        return ENTRY_GOOD;
    return ENTRY_BAD;
}

static void entry_close(const Entry *entry)
{
    H5Tclose(entry->type);
    H5Dclose(entry->dataset);
}

static bool entry_read(const Entry *entry, hid_t type, void *data, int64_t bytes, Error *error)
{
    uint64_t checksum;
    errno = 0;
    if (H5Dread(entry->dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) < 0)
        return fail_damaged(entry->archive, entry->name, "cannot be read", error);
    return entry->archive->foreign ||
           (read_attribute(entry->dataset, "checksum", &checksum) &&
            checksum == archive_checksum(entry->name, data, bytes)) ||
           fail_damaged(entry->archive, entry->name, "does not match its checksum", error);
}

/* Reads text or bytes. They are stored uncompressed, so a size beyond the file's is refused. */
static void *entry_read_raw(const Entry *entry, int64_t *count, Error *error)
{
    H5T_class_t class = H5Tget_class(entry->type);
    hsize_t file_bytes = 0;
    H5Fget_filesize(entry->archive->handle, &file_bytes);
    *count = size_product(shape_count(entry->shape), (int64_t)H5Tget_size(entry->type));
    bool fixed = class == H5T_INTEGER || (class == H5T_STRING && H5Tis_variable_str(entry->type) == 0);
    if (!fixed || *count > (int64_t)file_bytes) {
        fail_damaged(entry->archive, entry->name, "has the wrong type or size", error);
        return NULL;
    }
    void *bytes = allocate_large(*count, entry->archive->path, error);
    if (bytes && entry_read(entry, entry->type, bytes, *count, error))
        return bytes;
    free(bytes);
    return NULL;
}

void *archive_read_bytes(const Archive *archive, const char *name, int64_t *count, Error *error)
{
    Entry entry;
    void *bytes =
        entry_open(&entry, archive, name, error) == ENTRY_GOOD ? entry_read_raw(&entry, count, error) : NULL;
    entry_close(&entry);
    return bytes;
}

Tree *archive_read_tree(const Archive *archive, const char *name, Region *region, Error *error)
{
    int64_t length;
    char *json = archive_read_bytes(archive, name, &length, error);
    Tree *tree = json ? json_parse(region, json, (size_t)length, archive->path, error) : NULL;
    free(json);
    return tree;
}

static bool entry_suits(const Entry *entry, const Parameter *parameter, Error *error)
{
    H5T_class_t class = H5Tget_class(entry->type);
    bool quantized = parameter->type == TYPE_I8;
    if (quantized ? class != H5T_INTEGER || H5Tget_size(entry->type) != 1 : class != H5T_FLOAT)
        return fail(error, STATUS_DATA, "%s: /%s does not hold %s", entry->archive->path, entry->name,
                    quantized ? "int8 values" : "floats");
    return shape_equal(entry->shape, parameter->shape) ||
           fail(error, STATUS_DATA, "%s: /%s is %s, not %s", entry->archive->path, entry->name,
                format_shape(entry->shape).text, format_shape(parameter->shape).text);
}

bool archive_read_parameter(const Archive *archive, const char *group, const Parameter *parameter, void *out,
                            bool *found, Error *error)
{
    Text name = {0};
    text_format(&name, "%s/%s", group, parameter->path);
    Entry entry;
    EntryState state = entry_open(&entry, archive, name.bytes, error);
    if (state == ENTRY_GOOD && !entry_suits(&entry, parameter, error))
        state = ENTRY_UNSUITED;
    if (state == ENTRY_GOOD && out &&
        !entry_read(&entry, parameter->type == TYPE_I8 ? H5T_NATIVE_INT8 : H5T_NATIVE_FLOAT, out,
                    parameter_bytes(parameter), error))
        state = ENTRY_BAD;
    if (state == ENTRY_UNSUITED)
        error_append(error, " (weight '%s' of layer '%s')", strrchr(name.bytes, '/') + 1, parameter->layer);
    entry_close(&entry);
    text_free(&name);
    *found = state == ENTRY_GOOD;
    return state != ENTRY_BAD;
}

bool archive_read_block(const Archive *archive, const char *group, const Graph *graph, void *block,
                        int64_t bytes, Error *error)
{
    if (block) /* the gaps between parameters */
        memset(block, 0, (size_t)bytes);
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        if (parameter->offset >= bytes)
            continue;
        bool found;
        TRY(archive_read_parameter(archive, group, parameter,
                                   block ? (char *)block + parameter->offset : NULL, &found, error));
        TRY(found);
    }
    return true;
}
