/* Reads safetensors files. Every size in a header is checked against the file before it is used. */
#include "engine/store/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/half.h"
#include "engine/config/json.h"
#include "engine/core/formulas.h"
#include "engine/store/files.h"

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 16 << 20, CHUNK_BYTES = 32 << 10 };

typedef enum { STORED_F64, STORED_F32, STORED_F16, STORED_BF16, STORED_OTHER } StoredType;

static const struct {
    const char *name;
    int64_t bytes;
} float_types[] = {{"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2}};

static StoredType type_of(const StoredTensor *tensor)
{
    StoredType type = 0;
    while (type < STORED_OTHER && !text_equal(float_types[type].name, tensor->type))
        type++;
    return type;
}

static bool read_at(const StoredTensor *file, int64_t offset, int64_t bytes, void *out, Error *error)
{
    return file_read_fully(file->descriptor, file->offset + offset, bytes, out) ||
           fail(error, STATUS_DATA, "cannot read %s: %s", file->path,
                errno ? strerror(errno) : "it is cut short; download or copy it again");
}

/* What people have in place of a safetensors file, by its first bytes. */
static const char *other_format(const char *start)
{
    if (memcmp(start, "version ", LENGTH_BYTES) == 0)
        return "it is a Git LFS pointer; run 'git lfs pull' in its folder";
    if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "\x80\x02\x8a\x0a", 4) == 0)
        return "it holds pickled weights, which can run code and are never read; save them again with "
               "safetensors.torch.save_file";
    return "it does not start with the length of a header of up to 16 MiB";
}

static const Tree *read_header(Region *region, StoredTensor *file, Error *error)
{
    char start[LENGTH_BYTES];
    uint64_t length;
    if (!read_at(file, 0, LENGTH_BYTES, start, error))
        return NULL;
    memcpy(&length, start, sizeof length);
    if (length > MAX_HEADER_BYTES) {
        error_set(error, STATUS_DATA, "%s is not a safetensors file: %s", file->path, other_format(start));
        return NULL;
    }
    char *json = allocate_large((int64_t)length + 1, "the header of a safetensors file", error);
    const Tree *header = json && read_at(file, LENGTH_BYTES, (int64_t)length, json, error)
                             ? json_parse(region, json, length, file->path, error)
                             : NULL;
    free(json);
    file->offset = LENGTH_BYTES + (int64_t)length;
    file->bytes -= file->offset;
    return header;
}

static bool read_sizes(const Tree *list, int64_t most, int64_t *sizes)
{
    TRY(tree_is(list, TREE_LIST) && tree_count(list) <= most);
    for (int64_t i = 0; i < tree_count(list); i++)
        TRY(tree_integer(tree_item(list, i), &sizes[i]) && sizes[i] >= 0 && sizes[i] < HUGE_SIZE);
    return true;
}

/* `file` stands for all the bytes after the header. */
static bool read_entry(Region *region, const StoredTensor *file, const Tree *entry, StoredTensor *tensor,
                       Error *error)
{
    const Tree *shape = tree_get(entry, "shape"), *offsets = tree_get(entry, "data_offsets");
    const char *type = tree_text(tree_get(entry, "dtype"));
    int64_t span[2] = {0};
    *tensor = *file;
    if (!type || !read_sizes(shape, MAX_RANK, tensor->shape.sizes) || tree_count(offsets) != 2 ||
        !read_sizes(offsets, 2, span) || span[0] > span[1])
        return fail(error, STATUS_DATA,
                    "%s: tensor '%.200s' needs a dtype, a shape of up to %d axes and two data_offsets",
                    file->path, entry->key, MAX_RANK);
    if (span[1] > file->bytes)
        return fail(error, STATUS_DATA,
                    "%s is cut short before the end of '%.200s'; download or copy it again", file->path,
                    entry->key);
    tensor->name = region_text(region, entry->key);
    tensor->type = region_text(region, type);
    tensor->shape.rank = (int)tree_count(shape);
    tensor->offset += span[0];
    tensor->bytes = span[1] - span[0];
    const StoredType known = type_of(tensor);
    if (known != STORED_OTHER && tensor->bytes != shape_count(tensor->shape) * float_types[known].bytes)
        return fail(error, STATUS_DATA, "%s: tensor '%.200s' has %s bytes, which is not %s of %s", file->path,
                    entry->key, format_count(tensor->bytes).text, format_shape(tensor->shape).text, type);
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const StoredTensor *)a)->name, ((const StoredTensor *)b)->name);
}

static bool add_entries(Safetensors *set, const StoredTensor *file, const Tree *header, Error *error)
{
    if (!tree_is(header, TREE_MAP))
        return fail(error, STATUS_DATA, "%s is not a safetensors file: its header is no mapping", file->path);
    int64_t bytes = 0;
    for (int64_t i = 0; i < tree_count(header) && bytes <= file->bytes; i++) {
        StoredTensor tensor;
        if (text_equal(tree_item(header, i)->key, "__metadata__"))
            continue;
        TRY(read_entry(&set->region, file, tree_item(header, i), &tensor, error));
        APPEND(&set->region, set->tensors, tensor);
        bytes += tensor.bytes;
    }
    return bytes == file->bytes ||
           fail(error, STATUS_DATA,
                "%s is damaged: its tensors do not add up to its size; download or copy it again",
                file->path);
}

static bool sort_names(Safetensors *set, Error *error)
{
    StoredTensor *tensors = set->tensors.items;
    if (tensors)
        qsort(tensors, (size_t)set->tensors.count, sizeof *tensors, by_name);
    for (int64_t i = 1; tensors && i < set->tensors.count; i++)
        if (by_name(&tensors[i - 1], &tensors[i]) == 0)
            return fail(error, STATUS_DATA, "%s and %s both hold '%.200s'", tensors[i - 1].path,
                        tensors[i].path, tensors[i].name);
    return true;
}

bool safetensors_add_file(Safetensors *set, const char *path, Error *error)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hang us */
    if (descriptor < 0)
        return fail(error, STATUS_DATA, "cannot open %s: %s", path, strerror(errno));
    APPEND(&set->region, set->descriptors, descriptor);
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return fail(error, STATUS_DATA, "%s is not a plain file", path);

    StoredTensor file = {
        .path = region_text(&set->region, path), .descriptor = descriptor, .bytes = status.st_size};
    Region scratch = {0};
    const Tree *header = read_header(&scratch, &file, error);
    const bool added = header && add_entries(set, &file, header, error);
    const Tree *metadata = tree_get(header, "__metadata__");
    set->metadata = metadata ? tree_copy(&set->region, metadata) : NULL;
    region_free(&scratch);
    return added && sort_names(set, error);
}

void safetensors_close(Safetensors *set)
{
    for (int64_t i = 0; i < set->descriptors.count; i++)
        close(set->descriptors.items[i]);
    region_free(&set->region);
    *set = (Safetensors){0};
}

const StoredTensor *safetensors_find(const Safetensors *set, const char *name)
{
    if (set->tensors.count == 0)
        return NULL;
    return bsearch(&(StoredTensor){name}, set->tensors.items, (size_t)set->tensors.count,
                   sizeof(StoredTensor), by_name);
}

static float widen(StoredType type, const char *bytes)
{
    if (type == STORED_F64) {
        double value;
        memcpy(&value, bytes, sizeof value);
        return (float)value;
    }
    uint16_t bits;
    memcpy(&bits, bytes, sizeof bits);
    return type == STORED_F16 ? float_from_half(bits) : float_from_bits((uint32_t)bits << 16);
}

bool safetensors_read(const StoredTensor *tensor, float *out, Error *error)
{
    const StoredType type = type_of(tensor);
    if (type == STORED_OTHER)
        return fail(
            error, STATUS_DATA,
            "%s: tensor '%.200s' is of type %.20s, but weights must be F32, F16, BF16 or F64; use the "
            "checkpoint that was not quantized",
            tensor->path, tensor->name, tensor->type);
    if (!out || type == STORED_F32)
        return !out || read_at(tensor, 0, tensor->bytes, out, error);
    char chunk[CHUNK_BYTES];
    for (int64_t first = 0; first < tensor->bytes; first += CHUNK_BYTES) {
        const int64_t bytes = min64(CHUNK_BYTES, tensor->bytes - first);
        TRY(read_at(tensor, first, bytes, chunk, error));
        for (int64_t at = 0; at < bytes; at += float_types[type].bytes)
            *out++ = widen(type, chunk + at);
    }
    return true;
}
