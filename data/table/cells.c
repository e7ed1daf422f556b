/* Keeps arrays in memory or in the spill file. */
#include "data/table/cells.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/text.h"

enum { FIRST_EXTENT = 16 << 10, UNPLACED = -1, USUAL_OVERHEAD = 4 << 20 };

void storage_start(Storage *storage, Region *region, const char *folder, int64_t limit)
{
    const char *temporary = folder ? NULL : getenv("TMPDIR");
    *storage = (Storage){.region = region, .limit = limit, .file = -1};
    storage->folder = region_text(region, folder ? folder : temporary && *temporary ? temporary : "/tmp");
}

void storage_fail(Storage *storage, const Error *failure)
{
    static pthread_mutex_t lock =
        PTHREAD_MUTEX_INITIALIZER; /* the readers of a shared table may fail at once */
    pthread_mutex_lock(&lock);
    if (!storage->failed) {
        storage->failure = memcpy(allocate(sizeof *failure), failure, sizeof *failure);
        storage->failed = true;
    }
    pthread_mutex_unlock(&lock);
}

bool storage_check(const Storage *storage, Error *error)
{
    if (storage->base)
        TRY(storage_check(storage->base, error));
    if (!storage->failed)
        return true;
    *error = *storage->failure;
    return false;
}

static bool fail_to_spill(const Storage *storage, Error *error)
{
    return fail(error, STATUS_RESOURCE,
                "%s: cannot keep there the data that does not fit in memory: %s; free some space, or set "
                "'cache' to another folder",
                storage->folder, strerror(errno));
}

int storage_scratch_file(Storage *storage, Error *error)
{
    char *path = region_format(storage->region, "%s/spill-XXXXXX", storage->folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        fail_to_spill(storage, error);
    else
        unlink(path); /* so that no kind of exit leaves it behind */
    return file;
}

bool storage_write_file(const Storage *storage, int file, const void *bytes, int64_t length, int64_t offset,
                        Error *error)
{
    for (int64_t done = 0; done < length;) {
        ssize_t written = pwrite(file, (const char *)bytes + done, (size_t)(length - done), offset + done);
        if (written < 0 && errno != EINTR)
            return fail_to_spill(storage, error);
        done += max64(written, 0);
    }
    return true;
}

static int64_t extent_bytes(int extent)
{
    return (int64_t)FIRST_EXTENT << extent;
}

/* The extent that holds a byte, and the byte's offset in it. */
static int find_extent(int64_t *offset)
{
    int extent = 0;
    for (; *offset >= extent_bytes(extent); extent++)
        *offset -= extent_bytes(extent);
    return extent;
}

static void write_spilled(Cells *cells, int64_t offset, int64_t length, const char *in)
{
    Storage *storage = cells->storage;
    for (int extent = find_extent(&offset); length > 0 && !storage->failed; extent++, offset = 0) {
        if (cells->extents[extent] == UNPLACED) {
            cells->extents[extent] = storage->file_bytes;
            storage->file_bytes += extent_bytes(extent);
        }
        int64_t taken = min64(length, extent_bytes(extent) - offset);
        Error error;
        if (!storage_write_file(storage, storage->file, in, taken, cells->extents[extent] + offset, &error))
            storage_fail(storage, &error);
        in += taken;
        length -= taken;
    }
}

/* What was never written reads as zeros. */
static bool read_spilled(const Cells *cells, int64_t offset, int64_t length, char *out, Error *error)
{
    while (length > 0) {
        int64_t within = offset;
        int extent = find_extent(&within);
        int64_t taken = min64(length, extent_bytes(extent) - within), place = cells->extents[extent];
        int64_t got = place == UNPLACED ? 0 : pread(cells->storage->file, out, (size_t)taken, place + within);
        if (got < 0 && errno != EINTR)
            return fail_to_spill(cells->storage, error);
        if (got == 0)
            memset(out, 0, (size_t)taken);
        got = got == 0 ? taken : max64(got, 0);
        out += got;
        offset += got;
        length -= got;
    }
    return true;
}

static void free_memory(Cells *cells)
{
    cells->storage->held -= cells->capacity * cells->cell_bytes;
    if (!cells->in_region)
        free(cells->memory);
    cells->memory = NULL;
    cells->in_region = false;
    cells->capacity = 0;
}

static void spill(Cells *cells)
{
    Storage *storage = cells->storage;
    if (storage->never_spills)
        storage_fail(storage,
                     &(Error){STATUS_RESOURCE, "the rows take more memory than they may have at once"});
    if (storage->file < 0 && !storage->failed) {
        Error error;
        storage->file = storage_scratch_file(storage, &error);
        if (storage->file < 0)
            storage_fail(storage, &error);
    }
    cells->extents = NEW_ARRAY(storage->region, int64_t, MAX_EXTENTS);
    for (int extent = 0; extent < MAX_EXTENTS; extent++)
        cells->extents[extent] = UNPLACED;
    write_spilled(cells, 0, cells->count * cells->cell_bytes, cells->memory);
    free_memory(cells);
}

void cells_spill(Cells *cells)
{
    if (cells_resident(cells))
        spill(cells);
}

bool storage_make_room(Storage *storage, int64_t bytes)
{
    if (storage->held + bytes > storage->limit && !storage->overflowed) {
        storage->overflowed = true;
        storage->limit /= 8; /* the rest now serves better as the shuffle buffer */
        for (int64_t i = 0; i < storage->all.count && storage->held > storage->limit; i++)
            if (storage->all.items[i]->memory)
                spill(storage->all.items[i]);
    }
    return storage->held + bytes <= storage->limit;
}

int64_t storage_overhead(const Storage *storage)
{
    return max64(0, storage->overhead - USUAL_OVERHEAD);
}

bool storage_add_overhead(Storage *storage, int64_t bytes, Error *error)
{
    storage->overhead += bytes;
    if (storage->ceiling == 0 || storage_overhead(storage) <= storage->ceiling)
        return true;
    return fail(
        error, STATUS_RESOURCE,
        "the data's columns and classes take at least %s besides their values, and memory_limit leaves "
        "%s; raise it, or use fewer, or store a wide table of numbers as one array in HDF5 or .npy",
        format_bytes(storage->overhead).text, format_bytes(storage->ceiling + USUAL_OVERHEAD).text);
}

void cells_reserve(Cells *cells, int64_t count)
{
    Storage *storage = cells->storage;
    if (!cells_resident(cells) || count <= cells->capacity || storage->failed)
        return;
    int64_t bytes = size_product(count, cells->cell_bytes);
    bool fits = storage_make_room(storage, bytes);
    if (!fits && cells_resident(cells))
        spill(cells);
    if (!cells_resident(cells))
        return;
    Error error;
    /* Allocating the few cells of a request one by one would take longer than filling them. */
    const bool in_region = storage->never_spills && bytes <= KIB;
    char *grown = in_region ? region_allocate(storage->region, (size_t)bytes)
                            : allocate_large(bytes, "the data", &error);
    if (!grown) {
        storage_fail(storage, &error);
        return;
    }
    if (cells->memory)
        memcpy(grown, cells->memory, (size_t)(cells->count * cells->cell_bytes));
    free_memory(cells);
    cells->memory = grown;
    cells->in_region = in_region;
    cells->capacity = count;
    storage->held += bytes;
}

Cells *cells_new_unset(Storage *storage, int64_t cell_bytes, int64_t count)
{
    Cells *cells = NEW(storage->region, Cells);
    cells->storage = storage;
    cells->cell_bytes = cell_bytes;
    APPEND(storage->region, storage->all, cells);
    if (count > 0)
        cells_reserve(cells, count);
    cells->count = count;
    return cells;
}

Cells *cells_new(Storage *storage, int64_t cell_bytes, int64_t count)
{
    Cells *cells = cells_new_unset(storage, cell_bytes, count);
    if (cells->memory)
        memset(cells->memory, 0, (size_t)(count * cell_bytes));
    return cells;
}

void cells_grow(Cells *cells, int64_t count)
{
    if (count > cells->capacity)
        cells_reserve(cells, max64(count, cells->capacity + cells->capacity / 2));
}

void cells_write(Cells *cells, int64_t first, int64_t count, const void *in)
{
    cells_grow(cells, first + count);
    if (cells->storage->failed || count == 0)
        return;
    if (cells->extents)
        write_spilled(cells, first * cells->cell_bytes, count * cells->cell_bytes, in);
    else
        memcpy(cells->memory + first * cells->cell_bytes, in, (size_t)(count * cells->cell_bytes));
    if (first + count > cells->count)
        cells->count = first + count;
}

bool cells_read(const Cells *cells, int64_t first, int64_t count, void *out, Error *error)
{
    assert(first >= 0 && count >= 0 && first + count <= cells->count);
    if (cells->fetch)
        return cells->fetch(cells->source, first, count, out, error);
    if (cells->extents)
        return read_spilled(cells, first * cells->cell_bytes, count * cells->cell_bytes, out, error);
    if (count > 0)
        memcpy(out, cells->memory + first * cells->cell_bytes, (size_t)(count * cells->cell_bytes));
    return true;
}

void cells_get(const Cells *cells, int64_t first, int64_t count, void *out)
{
    if (!cells->storage->failed) {
        Error error;
        if (cells_read(cells, first, count, out, &error))
            return;
        storage_fail(cells->storage, &error);
    }
    memset(out, 0, (size_t)(count * cells->cell_bytes));
}

const void *cells_view(const Cells *cells, int64_t first, int64_t count, void *room)
{
    assert(first >= 0 && count >= 0 && first + count <= cells->count);
    if (count > 0 && !cells->fetch && !cells->extents && !cells->storage->failed)
        return cells->memory + first * cells->cell_bytes;
    cells_get(cells, first, count, room);
    return room;
}

Cells *cells_to_edit(Storage *storage, Cells *cells)
{
    if (cells->storage == storage)
        return cells;
    Cells *copy = cells_new_unset(storage, cells->cell_bytes, cells->count);
    char bytes[FIRST_EXTENT];
    const int64_t step = FIRST_EXTENT / cells->cell_bytes;
    assert(step > 0);
    for (int64_t first = 0; first < cells->count; first += step) {
        const int64_t count = min64(step, cells->count - first);
        cells_get(cells, first, count, bytes);
        cells_write(copy, first, count, bytes);
    }
    return copy;
}

void cells_release(Cells *cells)
{
    if (!cells)
        return;
    for (int extent = 0; cells->extents && extent < MAX_EXTENTS; extent++)
        if (cells->extents[extent] != UNPLACED)
            fallocate(cells->storage->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      cells->extents[extent], extent_bytes(extent));
    free_memory(cells);
    *cells = (Cells){.storage = cells->storage, .cell_bytes = cells->cell_bytes};
}

void storage_sweep(Storage *storage, CellsList kept)
{
    for (int64_t i = 0; i < kept.count; i++)
        if (kept.items[i]->storage == storage)
            kept.items[i]->kept = true;
    for (int64_t i = 0; i < storage->all.count; i++) {
        if (!storage->all.items[i]->kept)
            cells_release(storage->all.items[i]);
        storage->all.items[i]->kept = false;
    }
}

void storage_close(Storage *storage)
{
    for (int64_t i = 0; i < storage->all.count; i++)
        if (!storage->all.items[i]->in_region && storage->all.items[i]->memory)
            free_memory(storage->all.items[i]);
    if (storage->file >= 0)
        close(storage->file);
    free(storage->failure);
}
