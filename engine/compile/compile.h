/* Compiles a model, for one purpose and one extent, into a planned program. */
#pragma once

#include "engine/compile/layout.h"
#include "engine/core/backend.h"
#include "engine/graph/program.h"

typedef enum {
    PURPOSE_GRADIENT, /* losses, predictions and gradients of one piece */
    PURPOSE_UPDATE,   /* the optimizer's step alone */
    PURPOSE_SCORE,    /* losses and predictions */
    PURPOSE_PREDICT,  /* predictions; a decoder only makes ready to search */
    PURPOSE_SEARCH,   /* one step of beam search, on the state that PURPOSE_PREDICT left in the arena */
} Purpose;

/* All that tells one program of a model from another. */
typedef struct {
    Purpose purpose;
    bool accumulates; /* gradient: a later piece of a batch adds to the gradients */
    bool updates;     /* gradient: the optimizer's step follows in the same program */
    bool in_parts;    /* gradient: it is prepared as a part for each bucket that ranks sum */
    bool resident;    /* inputs are gathered from Addresses.resident */
    Extent extent;
    void *inputs, *results; /* the backend's copies of the two blocks */
} ProgramKey;

/* Backend memory that outlives programs. All of it may be NULL when only the plan is wanted. */
typedef struct {
    char *weights;
    char *gradients; /* followed by the alarm: see Loss */
    char *velocities, *squares;
    float *class_weights[MAX_FIELDS]; /* by objective */
    void *resident[MAX_FIELDS];       /* by input: every training example */
} Addresses;

typedef struct {
    const Model *model;
    Backend *backend;
    const Choice *optimizer;
    int64_t chunk_frames; /* see Partition */
    int64_t resident_examples;
    Addresses addresses;
} Compiler;

/* The result still needs program_bind. */
Program compile_program(const Compiler *compiler, const ProgramKey *key);
