/* A straight line of ops over temporaries, and the plan that places those temporaries in one arena. */
#pragma once

#include "engine/base/memory.h"
#include "engine/core/op.h"

enum { ARENA_ALIGNMENT = 256 };

typedef struct {
    int64_t bytes, offset;
    int64_t first_use, last_use; /* op indices; -1 while unused */
    bool pinned;                 /* outlives the program: see program_temporary */
} Buffer;

/* A zeroed Program is empty. */
typedef struct {
    Region region;
    Op *ops;
    int64_t count, capacity;
    LIST(Buffer) buffers; /* Tensor.buffer - 1 indexes this */
    int64_t arena_bytes;  /* once planned */
} Program;

/*
 * A tensor with no address yet. Pinned ones are placed at the arena's start in the order of these calls, so
 * programs that make the same calls share their contents.
 */
Tensor program_temporary(Program *program, ElementType type, int64_t rows, int64_t columns, bool pinned);
void program_append(Program *program, const Op *op);

/* Gives each temporary an offset, sharing memory between those that are never alive together. */
void program_plan(Program *program);

/*
 * For a backend that overlaps ops: an op that reuses memory must wait for all that used it before. This grows
 * a planned arena a little, and moves temporaries away from those of nearby ops as far as that allows.
 */
void program_space_out(Program *program);

/* Gives each tensor of a planned program its address. */
void program_bind(Program *program, void *arena);

int64_t program_host_bytes(const Program *program);
void program_free(Program *program);
