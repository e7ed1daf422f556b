/* Opens a Keras file: a .keras zip of JSON and HDF5, an .h5 with its JSON in attributes, or a SavedModel. */
#pragma once

#include "engine/convert/keras/saved_model.h"
#include "engine/store/archive.h"

typedef struct {
    Region *region;
    const char *path;
    int64_t bytes;
    const char *version;  /* of the Keras that wrote it, or NULL */
    const Tree *model;    /* its class_name and config */
    const Tree *compiled; /* the arguments of compile(), or NULL */
    Archive weights;
    void *image;       /* of the HDF5 file within a zip; NULL for the others */
    SavedModel *saved; /* in place of `weights`, for a folder */
} KerasFile;

/* Whatever is wrong with the file is STATUS_DATA. Whether or not it succeeds, close it. */
bool keras_file_open(KerasFile *file, Region *region, const char *path, Error *error);
void keras_file_close(KerasFile *file);

bool keras_file_is_from_keras_3(const KerasFile *file);
bool keras_file_is_from(const KerasFile *file, int major, int minor); /* that version of Keras, or a later */

/* The strings in an attribute of the HDF5 file; none if there is no such attribute or it cannot be read. */
TextList keras_file_texts(const KerasFile *file, const char *object, const char *attribute);
