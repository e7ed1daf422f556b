/* Looks at a file's first bytes and, in HDF5, at who wrote it. */
#include "cmd/cli/file_content.h"

#include <fnmatch.h>
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "data/sources/parquet/parts.h"
#include "engine/store/model_tensors.h"

enum { HEAD_BYTES = 4096 };

static bool holds_weights(const Archive *archive)
{
    static const char *const groups[] = {"weights", "model_weights", "layers"};
    for (int64_t i = 0; i < COUNT_OF(groups); i++) {
        hid_t group =
            archive_has(archive, groups[i]) ? H5Gopen2(archive->handle, groups[i], H5P_DEFAULT) : -1;
        if (group >= 0) {
            H5Gclose(group);
            return true;
        }
    }
    return H5Aexists(archive->handle, "layer_names") > 0;
}

static FileContent hdf5_content(const char *path)
{
    Archive archive;
    if (!archive_open(&archive, path, &(Error){0}))
        return CONTENT_UNREADABLE;
    const bool foreign = archive.foreign, has_weights = holds_weights(&archive);
    archive_close(&archive);
    return !foreign ? CONTENT_TRAINED_MODEL : has_weights ? CONTENT_FOREIGN_MODEL : CONTENT_HDF5;
}

FileContent model_content(const char *path)
{
    ModelFile *file = model_file_open(path, &(Error){0});
    const char *command = file ? tree_text(tree_get(file->notes.origin, "command")) : NULL;
    FileContent content = text_equal(command, "quantize") ? CONTENT_QUANTIZED_MODEL
                          : text_equal(command, "import") ? CONTENT_IMPORTED_MODEL
                                                          : CONTENT_TRAINED_MODEL;
    model_file_close(file);
    return content;
}

static FileContent safetensors_content(const char *path)
{
    Safetensors set = {0};
    const FileContent content = !safetensors_add_file(&set, path, &(Error){0}) ? CONTENT_BINARY
                                : model_tensors_has_tree(&set, "model")        ? CONTENT_EXPORTED_WEIGHTS
                                                                               : CONTENT_FOREIGN_WEIGHTS;
    safetensors_close(&set);
    return content;
}

FileContent file_content(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return CONTENT_NONE;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return CONTENT_UNREADABLE;
    char head[HEAD_BYTES + 1] = {0};
    size_t length = fread(head, 1, HEAD_BYTES, stream);
    fclose(stream);
    if (text_starts_with(head, "\x89HDF"))
        return hdf5_content(path);
    if (memcmp(head + 4, "\0\0\0\0{", 5) == 0) /* the length of a header, and its start */
        return safetensors_content(path);
    if (head[0] == '\x08') /* protobuf's tag for ir_version, the first field */
        return CONTENT_ONNX;
    if (parquet_is_head((Slice){head, (int64_t)length}))
        return CONTENT_PARQUET;
    if (strlen(head) < length)
        return CONTENT_BINARY;
    if (text_starts_with(head, "<?xml") || text_starts_with(head, "<testsuite"))
        return CONTENT_XML;
    char *target = realpath(path, NULL);
    bool is_config = target && fnmatch("*.@(yaml|yml)", target, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    free(target);
    return is_config ? CONTENT_CONFIG : CONTENT_TEXT;
}
