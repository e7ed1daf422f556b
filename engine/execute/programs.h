/* The programs in use, prepared for the backend, over the one arena that they share. */
#pragma once

#include "engine/compile/compile.h"
#include "engine/execute/buckets.h"

/* Past this much host memory, or this many programs, the least recently used are dropped. */
enum { PROGRAM_CACHE_BYTES = 32 << 20, PROGRAM_CACHE_ENTRIES = 256 };
enum { MIN_PROGRAMS = 4 }; /* are kept whatever their size, so that each slot of a ring keeps one */

typedef struct {
    ProgramKey key;
    Program program;
    Prepared *parts[MAX_BUCKETS]; /* just the first, unless the key asks for parts; an empty one is NULL */
    int64_t last_use;
} Compiled;

/* Set `compiler`, zero the rest, and reserve the arena. */
typedef struct {
    Compiler compiler;
    void *arena;
    int64_t arena_bytes;
    Compiled *entries[PROGRAM_CACHE_ENTRIES];
    int count;
    int64_t uses;
} Programs;

bool programs_reserve(Programs *programs, int64_t arena_bytes, Error *error);

/* The result is valid until the next call. A program that needs a larger arena moves it, losing its contents.
 */
const Compiled *programs_get(Programs *programs, const ProgramKey *key, Error *error);
void programs_free(Programs *programs); /* once the backend has finished */
