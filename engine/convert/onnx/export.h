/* Exports a model as ONNX. docs/onnx.md describes the files. */
#pragma once

#include "engine/store/model_file.h"

enum { ONNX_OPSET = 17 };

typedef struct {
    StoredMembers members;
    const char *path;
    bool external_data;  /* keep the weights in PATH.data even if they would fit */
    bool signed_weights; /* write int8 weights as they are, not shifted to uint8 */
    bool (*may_write)(void *context, const char *path, Error *error); /* asked of each file; may be NULL */
    void *context;
} ExportRequest;

typedef struct {
    const char *path;
    int64_t bytes;
} ExportedFile;

typedef LIST(ExportedFile) ExportedFiles;

typedef struct {
    ExportedFiles files;
    Tree *metadata; /* as in the files: `inputs`, `outputs`, and perhaps `decoder` and the preprocessing */
} Exported;

/* With a decoder, `path` gets the encoder, and NAME.step.onnx beside it one step of the decoder. */
bool onnx_export(Region *region, const ExportRequest *request, Exported *exported, Error *error);
