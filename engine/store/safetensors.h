/* Reads safetensors files: the length of a JSON header, that header, and the bytes of the tensors it lists.
 */
#pragma once

#include "engine/base/tree.h"
#include "engine/core/shape.h"

typedef struct {
    const char *name;
    const char *type; /* as the format spells it: F32, BF16, I64 and so on */
    Shape shape;
    const char *path; /* of its file */
    int descriptor;
    int64_t offset, bytes; /* in that file */
} StoredTensor;

/* The tensors of one file, or of all the shards of a checkpoint. A zeroed one is empty. */
typedef struct {
    Region region;
    LIST(StoredTensor) tensors; /* in the order of their names */
    LIST(int) descriptors;
    const Tree *metadata; /* of the last file, or NULL */
} Safetensors;

/* Lists a file's tensors, and keeps it open. Whatever is wrong with it is STATUS_DATA. */
bool safetensors_add_file(Safetensors *set, const char *path, Error *error);
void safetensors_close(Safetensors *set);

const StoredTensor *safetensors_find(const Safetensors *set, const char *name); /* or NULL */

/* Reads shape_count(tensor->shape) values, from F64, F32, F16 or BF16. With a NULL `out` it checks the type.
 */
bool safetensors_read(const StoredTensor *tensor, float *out, Error *error);
