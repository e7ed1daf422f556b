/* Tells what kind of thing a file holds. */
#pragma once

typedef enum {
    CONTENT_NONE, /* no regular file, or an empty one */
    CONTENT_TEXT,
    CONTENT_CONFIG,
    CONTENT_XML,
    CONTENT_ONNX,
    CONTENT_HDF5,
    CONTENT_FOREIGN_MODEL, /* Keras's, or bare weights */
    CONTENT_TRAINED_MODEL, /* or a checkpoint */
    CONTENT_QUANTIZED_MODEL,
    CONTENT_IMPORTED_MODEL,
    CONTENT_EXPORTED_WEIGHTS, /* as safetensors */
    CONTENT_FOREIGN_WEIGHTS,
    CONTENT_PARQUET,
    CONTENT_BINARY, /* any other: an image, an archive, an array */
    CONTENT_UNREADABLE,
} FileContent;

/* Any model of trainer's is CONTENT_TRAINED_MODEL here; model_content reads it to tell them apart. */
FileContent file_content(const char *path);
FileContent model_content(const char *path);
