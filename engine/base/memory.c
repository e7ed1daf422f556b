/* Host memory: checked allocation and regions. */
#include "engine/base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/snapshot.h"
#include "engine/base/text.h"

enum { VECTOR_ALIGNMENT = 64, CACHED_BYTES = 1 << 10, HUGE_PAGE = 2 << 20, REGION_BLOCK_BYTES = 32 << 10 };

/* For more, glibc's memcpy uses `rep movsb`, which is slow on AMD's processors. */
enum { COPIED_AT_ONCE = 2 << 10 };

struct RegionBlock {
    struct RegionBlock *previous;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

struct Snapshot {
    struct RegionBlock *last;
    alignas(max_align_t) char blocks[]; /* the used part of each, from the last to the first */
};

static void *or_die(void *block)
{
    static const char message[] = "trainer: out of memory\n";
    if (block)
        return block;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(STATUS_RESOURCE);
}

/* glibc's calloc passes over the thread's cache of small blocks, and GCC makes one of malloc and memset. */
void *allocate(size_t bytes)
{
    if (bytes > CACHED_BYTES)
        return or_die(calloc(1, bytes));
    void *block = reallocate(NULL, bytes);
    explicit_bzero(block, bytes);
    return block;
}

void *reallocate(void *block, size_t bytes)
{
    return or_die(realloc(block, bytes ? bytes : 1));
}

void *allocate_large(int64_t bytes, const char *purpose, Error *error)
{
    if (bytes >= 0 && bytes < VECTOR_ALIGNMENT) /* it holds no vector, and aligning is slow */
        return reallocate(NULL, (size_t)bytes);
    bool huge = bytes >= 2 * (int64_t)HUGE_PAGE;
    void *block = NULL;
    if (bytes < 0 || bytes >= HUGE_SIZE ||
        posix_memalign(&block, huge ? HUGE_PAGE : VECTOR_ALIGNMENT, (size_t)max64(bytes, 1)) != 0) {
        error_set(error, STATUS_RESOURCE, "not enough memory for %s (%s)", purpose, format_bytes(bytes).text);
        return NULL;
    }
    if (huge)
        madvise(block, (size_t)bytes, MADV_HUGEPAGE);
    return block;
}

/* It does not zero what it takes from a shared block. */
static void *region_reserve(Region *region, size_t bytes)
{
    bytes = (size_t)round_up((int64_t)bytes, alignof(max_align_t));
    const bool is_shared = bytes <= REGION_BLOCK_BYTES;
    struct RegionBlock *block = region->last;
    if (!block || block->size - block->used < bytes) {
        const size_t size = is_shared ? REGION_BLOCK_BYTES : bytes;
        block = is_shared ? reallocate(NULL, sizeof *block + size) : allocate(sizeof *block + size);
        *block = (struct RegionBlock){region->last, .size = size};
        region->last = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void *region_allocate(Region *region, size_t bytes)
{
    void *start = region_reserve(region, bytes);
    return bytes <= REGION_BLOCK_BYTES ? memset(start, 0, bytes) : start;
}

void *region_copy(Region *region, const void *source, size_t bytes)
{
    void *copy = region_reserve(region, bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *region_text(Region *region, const char *text)
{
    return region_copy(region, text, strlen(text) + 1);
}

char *region_format(Region *region, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = region_allocate(region, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

static void free_blocks_after(Region *region, struct RegionBlock *kept)
{
    struct RegionBlock *block = region->last;
    region->last = kept; /* first, because a region may live inside one of its own blocks */
    while (block != kept) {
        struct RegionBlock *previous = block->previous;
        free(block);
        block = previous;
    }
}

void region_free(Region *region)
{
    free_blocks_after(region, NULL);
}

static size_t used_bytes(const struct RegionBlock *block)
{
    return sizeof *block + block->used;
}

Snapshot *region_snapshot(const Region *region)
{
    size_t bytes = 0;
    for (const struct RegionBlock *block = region->last; block; block = block->previous)
        bytes += used_bytes(block);
    Snapshot *snapshot = allocate(sizeof *snapshot + bytes);
    snapshot->last = region->last;
    char *copy = snapshot->blocks;
    for (const struct RegionBlock *block = region->last; block; block = block->previous)
        copy = mempcpy(copy, block, used_bytes(block));
    return snapshot;
}

void region_restore(Region *region, const Snapshot *snapshot)
{
    free_blocks_after(region, snapshot->last);
    const char *copy = snapshot->blocks;
    for (struct RegionBlock *block = snapshot->last; block; block = block->previous) {
        const size_t bytes = used_bytes((const struct RegionBlock *)copy);
        for (size_t at = 0; at < bytes; at += COPIED_AT_ONCE)
            memcpy((char *)block + at, copy + at, (size_t)min64(COPIED_AT_ONCE, (int64_t)(bytes - at)));
        copy += bytes;
    }
}

void *list_make_room(Region *region, void *items, int64_t count, int64_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    *capacity = max64(4, 2 * count);
    void *grown = region_reserve(region, (size_t)*capacity * item_bytes);
    return count ? memcpy(grown, items, (size_t)count * item_bytes) : grown;
}
