/* Exports a model as ONNX. docs/onnx.md describes the files. */
#pragma once

#include "engine/store/model_file.h"

/* Raw columns need the operators on strings, and the LabelEncoder of doubles, that came with ONNX 1.15. */
enum { ONNX_OPSET = 17, ONNX_RAW_OPSET = 20, ONNX_ML_OPSET = 4 };

typedef struct {
    StoredMembers members;
    const char *path;
    bool external_data;  /* keep the weights in PATH.data even if they would fit */
    bool signed_weights; /* write int8 weights as they are, not shifted to uint8 */
    bool (*may_write)(void *context, const char *path, Error *error); /* asked of each file; may be NULL */
    void *context;
    bool raw; /* the graph takes the source's columns, and encodes them itself */
} ExportRequest;

static inline int onnx_opset(const ExportRequest *request)
{
    return request->raw ? ONNX_RAW_OPSET : ONNX_OPSET;
}

typedef struct {
    const char *path;
    int64_t bytes;
} ExportedFile;

typedef LIST(ExportedFile) ExportedFiles;

typedef struct {
    ExportedFiles files;
    Tree *metadata;  /* as in the files: `inputs`, `outputs`, and perhaps `decoder` and the preprocessing */
    Tree *obstacles; /* if raw columns are refused: a list of {column, reason}; else NULL */
} Exported;

/* With a decoder, `path` gets the encoder, and NAME.step.onnx beside it one step of the decoder. */
bool onnx_export(Region *region, const ExportRequest *request, Exported *exported, Error *error);
