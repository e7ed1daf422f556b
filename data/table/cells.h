/*
 * Arrays of equal cells that stay in memory while all of them fit, and else move to one spill file.
 * Whatever grows with the number of rows is kept in these, which is what bounds a dataset's memory.
 */
#pragma once

#include <stdatomic.h>

#include "engine/base/memory.h"

typedef struct Cells Cells;

typedef LIST(Cells *) CellsList;

/*
 * Owns Cells within a limit of memory. Only one thread writes to it, but any may read what is written. Calls
 * that take no Error record their first failure here; writes then do nothing and reads give zeros, so a long
 * pass calls storage_check once, at its end.
 */
typedef struct Storage {
    Region *region;
    const struct Storage *base; /* another one whose cells its owner reads, and whose failure counts too */
    const char *folder;         /* for the spill file */
    int64_t limit, held;
    int64_t overhead; /* memory that cannot be spilled: it grows with the columns and their classes */
    int64_t ceiling;  /* the most that loading may take for a while, overhead included; 0 for no limit */
    bool overflowed;
    bool never_spills; /* it fails instead */
    int file;
    int64_t file_bytes;
    CellsList all;
    atomic_bool failed;
    Error *failure;
} Storage;

enum { MAX_EXTENTS = 36 };

struct Cells {
    Storage *storage;
    int64_t cell_bytes, count;
    char *memory; /* all the cells, if they are resident */
    int64_t capacity;
    bool in_region;   /* they are few, and that memory lasts as long as the storage, even if they move */
    int64_t *extents; /* if spilled: where its chunks of doubling size lie in the file */
    /* If they are read in place from a source, which is best read `chunk` cells at a time. */
    bool (*fetch)(void *source, int64_t first, int64_t count, void *out, Error *error);
    void *source;
    int64_t chunk;
    bool kept; /* storage_sweep's mark */
};

/* A NULL `folder` stands for the system's temporary one. */
void storage_start(Storage *storage, Region *region, const char *folder, int64_t limit);
void storage_fail(Storage *storage, const Error *failure);
bool storage_check(const Storage *storage, Error *error);
void storage_close(Storage *storage);

/* Releases all of its cells but these, which may include those of another storage. */
void storage_sweep(Storage *storage, CellsList kept);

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
/* As cells_get into `room`, but resident cells are not copied. They are valid until the next write. */
const void *cells_view(const Cells *cells, int64_t first, int64_t count, void *room);
void cells_spill(Cells *cells);   /* moves them to the file, though they may fit */
void cells_release(Cells *cells); /* accepts NULL */

/* The cells themselves if `storage` owns them, and else a copy that it owns. For cells of a few bytes. */
Cells *cells_to_edit(Storage *storage, Cells *cells);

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
