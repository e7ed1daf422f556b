/* Reads a SavedModel folder of Keras 2 from its metadata and checkpoint. Its graph is never opened. */
#pragma once

#include "engine/base/tree.h"
#include "engine/core/shape.h"

typedef struct {
    const Tree *description; /* class_name, config, keras_version and training_config */
    int64_t bytes;           /* of its tensors */
    struct SavedObjects *objects;
} SavedModel;

/* Whatever is wrong with the folder is STATUS_DATA. The result lives in the region. */
bool saved_model_open(SavedModel *saved, Region *region, const char *folder, Error *error);

/* A path leads from the model to an object by the names of attributes, as in "layer-2/cell/kernel". */

/* The attribute under which the model at `path` has the layer of that name; or NULL. */
const char *saved_model_find_layer(const SavedModel *saved, const char *path, const char *name);

/* Fails unless there is a float32 variable of this shape. With a NULL `out` it checks only that. */
bool saved_model_read(const SavedModel *saved, const char *path, Shape shape, void *out, Error *error);
