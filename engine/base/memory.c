/* Host memory: checked allocation and regions. */
#include "engine/base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/text.h"

enum { VECTOR_ALIGNMENT = 64, HUGE_PAGE = 2 << 20, REGION_BLOCK_BYTES = 32 << 10 };

struct RegionBlock {
    struct RegionBlock *previous;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

static void *or_die(void *block)
{
    static const char message[] = "trainer: out of memory\n";
    if (block)
        return block;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(STATUS_RESOURCE);
}

void *allocate(size_t bytes)
{
    return or_die(calloc(1, bytes ? bytes : 1));
}

void *reallocate(void *block, size_t bytes)
{
    return or_die(realloc(block, bytes ? bytes : 1));
}

void *allocate_large(int64_t bytes, const char *purpose, Error *error)
{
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

/* A shared block is zeroed as it is used, since a server opens a dozen regions a request, most for a few
 * bytes. */
void *region_allocate(Region *region, size_t bytes)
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
    char *start = block->bytes + block->used;
    block->used += bytes;
    return is_shared ? memset(start, 0, bytes) : start;
}

void *region_copy(Region *region, const void *source, size_t bytes)
{
    void *copy = region_allocate(region, bytes);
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

void region_free(Region *region)
{
    struct RegionBlock *block = region->last;
    region->last = NULL; /* first, because a region may live inside one of its own blocks */
    while (block) {
        struct RegionBlock *previous = block->previous;
        free(block);
        block = previous;
    }
}

void *list_make_room(Region *region, void *items, int64_t count, int64_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    *capacity = max64(4, 2 * count);
    void *grown = region_allocate(region, (size_t)*capacity * item_bytes);
    return count ? memcpy(grown, items, (size_t)count * item_bytes) : grown;
}
