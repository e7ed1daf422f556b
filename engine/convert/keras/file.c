/* Gets at the JSON and the weights of a Keras file, trusting no size in it and opening no other file. */
#include "engine/convert/keras/file.h"

#include <errno.h>
#include <hdf5.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

#include "engine/base/host.h"
#include "engine/config/json.h"

enum { DEFLATE_RATIO = 1032 /* the best compression that deflate can reach */ };
#define MAX_JSON_BYTES (16 * MIB)

static const char SAVE_ADVICE[] = "in Keras, write one with model.save(\"model.keras\")";

static herr_t refuse_link(const char *parent __attribute__((unused)),
                          const char *group __attribute__((unused)),
                          const char *child __attribute__((unused)),
                          const char *object __attribute__((unused)), unsigned *flags __attribute__((unused)),
                          hid_t properties __attribute__((unused)), void *context __attribute__((unused)))
{
    return -1;
}

static TextList read_variable_texts(Region *region, hid_t attribute, hid_t type, int64_t count)
{
    TextList texts = {0};
    char **values = NEW_ARRAY(region, char *, count);
    const bool read = H5Aread(attribute, type, values) >= 0;
    for (int64_t i = 0; read && i < count; i++) {
        APPEND(region, texts, region_text(region, values[i] ? values[i] : ""));
        H5free_memory(values[i]);
    }
    return texts;
}

static TextList read_fixed_texts(Region *region, hid_t attribute, hid_t type, int64_t count)
{
    TextList texts = {0};
    const int64_t each = (int64_t)H5Tget_size(type);
    char *values = NEW_ARRAY(region, char, count *each);
    const bool read = H5Aread(attribute, type, values) >= 0;
    for (int64_t i = 0; read && i < count; i++)
        APPEND(region, texts, region_format(region, "%.*s", (int)each, values + i * each));
    return texts;
}

TextList keras_file_texts(const KerasFile *file, const char *object, const char *attribute)
{
    hid_t links = H5Pcreate(H5P_LINK_ACCESS);
    H5Pset_elink_cb(links, refuse_link, NULL);
    hid_t handle = H5Aopen_by_name(file->weights.handle, object, attribute, H5P_DEFAULT, links);
    hid_t type = H5Aget_type(handle), space = H5Aget_space(handle);
    const int64_t count = H5Sget_simple_extent_npoints(space), each = (int64_t)H5Tget_size(type);
    TextList texts = {0};
    if (H5Tget_class(type) == H5T_STRING && count > 0 && size_product(count, each) <= MAX_JSON_BYTES)
        texts = (H5Tis_variable_str(type) > 0 ? read_variable_texts : read_fixed_texts)(file->region, handle,
                                                                                        type, count);
    H5Sclose(space);
    H5Tclose(type);
    H5Aclose(handle);
    H5Pclose(links);
    return texts;
}

static const char *root_text(const KerasFile *file, const char *attribute)
{
    const TextList texts = keras_file_texts(file, "/", attribute);
    return texts.count == 1 ? texts.items[0] : NULL;
}

static const Tree *parse(const KerasFile *file, const char *json, int64_t length, Error *error)
{
    if (length <= MAX_JSON_BYTES)
        return json_parse(file->region, json, (size_t)length, file->path, error);
    error_set(error, STATUS_DATA, "%s describes its model in %s, past the limit of %s", file->path,
              format_bytes(length).text, format_bytes(MAX_JSON_BYTES).text);
    return NULL;
}

static bool open_hdf5(KerasFile *file, Error *error)
{
    TRY(archive_open(&file->weights, file->path, error));
    if (!file->weights.foreign)
        return fail(error, STATUS_DATA, "%s is a model file of trainer's already, and needs no import",
                    file->path);
    const char *model = root_text(file, "model_config"), *compiled = root_text(file, "training_config");
    if (!model && H5Aexists(file->weights.handle, "model_config") != 0)
        return fail(error, STATUS_DATA, "%s is damaged: its model_config cannot be read", file->path);
    if (!model)
        return fail(error, STATUS_DATA, "%s describes no model, as with a file from save_weights(); %s",
                    file->path, SAVE_ADVICE);
    file->version = root_text(file, "keras_version");
    file->compiled = compiled ? parse(file, compiled, (int64_t)strlen(compiled), &(Error){0}) : NULL;
    file->model = parse(file, model, (int64_t)strlen(model), error);
    return file->model != NULL;
}

static bool read_whole(zip_file_t *entry, char *bytes, int64_t count)
{
    for (int64_t read = 1; read > 0 && count > 0; bytes += read, count -= read)
        read = max64(0, zip_fread(entry, bytes, (zip_uint64_t)min64(count, GIB)));
    return count == 0 && zip_fread(entry, &(char){0}, 1) == 0; /* reaching the end checks the CRC */
}

/* The contents of one file in the zip, which the caller frees. */
static void *read_entry(const KerasFile *file, zip_t *zip, const char *name, int64_t *count, Error *error)
{
    zip_stat_t status;
    if (zip_stat(zip, name, 0, &status) != 0) {
        error_set(error, STATUS_DATA, "%s has no %s, so it is no whole Keras model; %s", file->path, name,
                  SAVE_ADVICE);
        return NULL;
    }
    const int64_t ratio = status.comp_method == ZIP_CM_STORE ? 1 : DEFLATE_RATIO;
    const bool possible = status.size <= (zip_uint64_t)size_product(file->bytes, ratio);
    *count = possible ? (int64_t)status.size : 0;
    if (*count > host_free_memory("")) {
        error_set(error, STATUS_RESOURCE, "not enough memory for the %s of %s in %s",
                  format_bytes(*count).text, name, file->path);
        return NULL;
    }
    void *bytes = allocate_large(*count, file->path, error);
    zip_file_t *entry = bytes && possible ? zip_fopen(zip, name, 0) : NULL;
    const bool read = entry && read_whole(entry, bytes, *count);
    if (entry)
        zip_fclose(entry);
    if (read || !bytes)
        return bytes;
    free(bytes);
    error_set(error, STATUS_DATA, "%s is damaged: its %s cannot be read, or fails its checksum", file->path,
              name);
    return NULL;
}

static const Tree *read_json(const KerasFile *file, zip_t *zip, const char *name, Error *error)
{
    int64_t length;
    char *json = read_entry(file, zip, name, &length, error);
    const Tree *tree = json ? parse(file, json, length, error) : NULL;
    free(json);
    return tree;
}

/* HDF5 would copy an image each time that it passes it on. These callbacks hand it the one block instead. */
static void *lend_image(size_t bytes __attribute__((unused)),
                        H5FD_file_image_op_t operation __attribute__((unused)), void *image)
{
    return image;
}

static void *skip_copy(void *to, const void *from __attribute__((unused)),
                       size_t bytes __attribute__((unused)),
                       H5FD_file_image_op_t operation __attribute__((unused)),
                       void *image __attribute__((unused)))
{
    return to;
}

static herr_t skip_free(void *block __attribute__((unused)),
                        H5FD_file_image_op_t operation __attribute__((unused)),
                        void *image __attribute__((unused)))
{
    return 0;
}

static void *share_context(void *image)
{
    return image;
}

static herr_t keep_context(void *image __attribute__((unused)))
{
    return 0;
}

static bool open_image(KerasFile *file, int64_t bytes, Error *error)
{
    archive_prepare_library();
    H5FD_file_image_callbacks_t callbacks = {lend_image,    skip_copy,    NULL,       skip_free,
                                             share_context, keep_context, file->image};
    hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(properties, 1, false);
    H5Pset_file_image_callbacks(properties, &callbacks);
    /* HDF5 needs a name that no file has. A path below a regular file cannot exist. */
    const char *name = region_format(file->region, "%s/model.weights.h5", file->path);
    const bool lent = H5Pset_file_image(properties, file->image, (size_t)bytes) >= 0;
    file->weights =
        (Archive){file->path, lent ? H5Fopen(name, H5F_ACC_RDONLY, properties) : -1, .foreign = true};
    H5Pclose(properties);
    return file->weights.handle >= 0 ||
           fail(error, STATUS_DATA, "%s is damaged: its model.weights.h5 is not readable as HDF5",
                file->path);
}

static bool open_zip(KerasFile *file, zip_t *zip, Error *error)
{
    int64_t bytes = 0;
    file->version = tree_text(tree_get(read_json(file, zip, "metadata.json", &(Error){0}), "keras_version"));
    file->model = read_json(file, zip, "config.json", error);
    file->compiled = tree_get(file->model, "compile_config");
    file->image = file->model ? read_entry(file, zip, "model.weights.h5", &bytes, error) : NULL;
    zip_discard(zip);
    return file->image && open_image(file, bytes, error);
}

static bool open_folder(KerasFile *file, Error *error)
{
    file->saved = NEW(file->region, SavedModel);
    TRY(saved_model_open(file->saved, file->region, file->path, error));
    file->bytes = file->saved->bytes;
    file->model = file->saved->description;
    file->version = tree_text(tree_get(file->model, "keras_version"));
    file->compiled = tree_get(file->model, "training_config");
    return true;
}

bool keras_file_open(KerasFile *file, Region *region, const char *path, Error *error)
{
    *file = (KerasFile){region, path};
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail(error, STATUS_DATA, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return open_folder(file, error);
    if (!S_ISREG(status.st_mode))
        return fail(error, STATUS_DATA, "%s is a pipe or a device, not a Keras file; %s", path, SAVE_ADVICE);
    file->bytes = status.st_size;
    zip_t *zip = file->bytes > 0 ? zip_open(path, ZIP_RDONLY, NULL) : NULL;
    if (zip)
        return open_zip(file, zip, error);
    archive_prepare_library();
    if (H5Fis_hdf5(path) == 0)
        return fail(error, STATUS_DATA, "%s is neither a .keras nor an .h5 file, or it is cut short", path);
    return open_hdf5(file, error);
}

bool keras_file_is_from(const KerasFile *file, int major, int minor)
{
    char *end = NULL;
    const long first = strtol(file->version ? file->version : "", &end, 10);
    return first > major || (first == major && (*end == '.' ? strtol(end + 1, NULL, 10) : 0) >= minor);
}

bool keras_file_is_from_keras_3(const KerasFile *file)
{
    return keras_file_is_from(file, 3, 0);
}

void keras_file_close(KerasFile *file)
{
    archive_close(&file->weights);
    free(file->image);
}
