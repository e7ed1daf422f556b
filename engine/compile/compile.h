/* Compiles a model, for one purpose and one extent, into a planned program. */
#pragma once

#include "engine/compile/layout.h"
#include "engine/core/backend.h"
#include "engine/graph/program.h"

typedef struct {
    const Model *model;
    Backend *backend;
    const Choice *optimizer;
    int64_t chunk_frames; /* see Partition */
    int64_t resident_examples;
    Addresses addresses;
    const UpdateShare *share; /* NULL unless ranks divide the update among them */
} Compiler;

/* The result still needs program_bind. */
Program compile_program(const Compiler *compiler, const ProgramKey *key);
