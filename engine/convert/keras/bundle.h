/* Reads the checkpoint of a SavedModel, which TensorFlow calls a bundle: an index, and shards of tensors. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "engine/base/memory.h"
#include "engine/core/shape.h"

typedef struct {
    const uint8_t *start;
    int64_t count;
} Bytes;

typedef struct {
    Region *region;
    const char *folder; /* the SavedModel's */
    int shards;
    int64_t bytes; /* of all shards */
    LIST(struct BundleItem) items;
} Bundle;

/* Whatever is wrong with the files is STATUS_DATA. All that is read lives in the region. */
bool bundle_open(Bundle *bundle, Region *region, const char *folder, Error *error);

/* Fails unless the tensor is float32 and has this shape. With a NULL `out` it checks only that. */
bool bundle_read_floats(const Bundle *bundle, const char *key, Shape shape, void *out, Error *error);
bool bundle_read_string(const Bundle *bundle, const char *key, Bytes *string, Error *error);

/* For the folder's other files. */
bool bundle_read_file(const Bundle *bundle, const char *name, Bytes *bytes, Error *error);
void *bundle_unpack(const Bundle *bundle, const ProtobufCMessageDescriptor *type, Bytes bytes); /* or NULL */
