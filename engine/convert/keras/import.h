/* Makes a model of ours from a Keras file. docs/keras.md says what is taken and what is refused. */
#pragma once

#include "engine/model/model.h"

/* Settles the sizes of an input. */
typedef struct {
    const char *input; /* NULL for the only one */
    Shape shape;
} GivenShape;

typedef struct {
    const char *path;
    LIST(GivenShape) shapes;
    const Tree *loss;   /* NULL: what the file says */
    const char *target; /* the name for the target of a model with one output; NULL: that layer's */
    Reporter *reporter;
} ImportRequest;

typedef struct {
    Region region;
    Schema schema;    /* of unscaled arrays, named after Keras's inputs and outputs */
    TextList outputs; /* the layer of each target */
    Model *model;
    void *weights;
    const Tree *training;      /* its losses, their weights and its metrics */
    const char *keras_version; /* may be NULL */
} Imported;

/* What is wrong with the file, or cannot be honoured, is STATUS_DATA. Free the result either way. */
bool keras_import(const ImportRequest *request, Imported *imported, Error *error);
void imported_free(Imported *imported);
