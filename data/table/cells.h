/*
 * Arrays of equal cells that stay in memory while all of them fit, and else move to one spill file.
 * Whatever grows with the number of rows is kept in these, which is what bounds a dataset's memory.
 */
#pragma once

#include "engine/base/memory.h"

typedef struct Cells Cells;

/*
 * Calls that take no Error are for the thread that opens the dataset. Their first failure is kept here,
 * after which writes do nothing and reads give zeros, so a long pass checks once, at its end.
 */
typedef struct {
    Region *region;
    const char *folder; /* for the spill file; NULL for the system's temporary one */
    int64_t limit, held;
    int64_t overhead; /* what grows with the columns and their classes */
    int64_t ceiling;  /* for all that loading takes, if only for a while; 0 for none */
    bool overflowed;
    int file;
    int64_t file_bytes;
    LIST(Cells *) all;
    Error failure;
} Storage;

enum { MAX_EXTENTS = 36 };

struct Cells {
    Storage *storage;
    int64_t cell_bytes, count;
    char *memory; /* all the cells, if they are resident */
    int64_t capacity;
    int64_t *extents; /* if spilled: where its chunks of doubling size lie in the file */
    /* If they are read in place from a source, which is best read `chunk` cells at a time. */
    bool (*fetch)(void *source, int64_t first, int64_t count, void *out, Error *error);
    void *source;
    int64_t chunk;
    bool kept; /* survives storage_sweep */
};

void storage_start(Storage *storage, Region *region, const char *folder, int64_t limit);
bool storage_check(const Storage *storage, Error *error);
void storage_sweep(Storage *storage);
void storage_close(Storage *storage);

/* Spills what is large if `bytes` more would not fit, and says whether they do then. */
bool storage_make_room(Storage *storage, int64_t bytes);

/* Counts memory that cannot be spilled, before it is taken; fails if the ceiling has no room for it. */
bool storage_add_overhead(Storage *storage, int64_t bytes, Error *error);

/* As much of it as the process has not set aside for such things anyway. */
int64_t storage_overhead(const Storage *storage);

/* What loading may still take, as for decoding a file. */
static inline int64_t storage_spare_bytes(const Storage *storage)
{
    return storage->ceiling - storage->held - storage_overhead(storage);
}

/* A file with no name in the spill folder, or -1. */
int storage_scratch_file(Storage *storage, Error *error);
bool storage_write_file(const Storage *storage, int file, const void *bytes, int64_t length, int64_t offset,
                        Error *error);

Cells *cells_new(Storage *storage, int64_t cell_bytes, int64_t count); /* zeroed */
Cells *cells_new_unset(Storage *storage, int64_t cell_bytes, int64_t count);
void cells_reserve(Cells *cells, int64_t count);
void cells_grow(Cells *cells, int64_t count); /* reserves, with room to spare */
void cells_write(Cells *cells, int64_t first, int64_t count, const void *in); /* may extend them */
void cells_get(const Cells *cells, int64_t first, int64_t count, void *out);
void cells_release(Cells *cells); /* accepts NULL */

/* From any thread, once nothing is written any more. */
bool cells_read(const Cells *cells, int64_t first, int64_t count, void *out, Error *error);

static inline void cells_append(Cells *cells, int64_t count, const void *in)
{
    cells_write(cells, cells->count, count, in);
}

static inline bool cells_resident(const Cells *cells)
{
    return !cells->extents && !cells->fetch;
}
