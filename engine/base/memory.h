/* Host memory: small blocks that cannot fail, large ones that can, and regions that are freed all at once. */
#pragma once

#include "engine/base/error.h"

/*
 * Zeroed memory for bookkeeping, released with free(). A process that cannot get these few bytes cannot
 * compose a report either, so it ends at once with STATUS_RESOURCE, as safely as if it had been killed.
 */
void *allocate(size_t bytes) __attribute__((returns_nonnull));
void *reallocate(void *block, size_t bytes) __attribute__((returns_nonnull));

/*
 * For every block whose size follows the user's data or model: not zeroed, aligned for vector code, on huge
 * pages when large, released with free(). `purpose` completes "not enough memory for ...".
 */
void *allocate_large(int64_t bytes, const char *purpose, Error *error);

/* Owns many small objects that die together. A zeroed Region is empty. Not thread-safe. */
typedef struct {
    struct RegionBlock *last;
} Region;

void *region_allocate(Region *region, size_t bytes) __attribute__((returns_nonnull)); /* zeroed */
void *region_copy(Region *region, const void *source, size_t bytes) __attribute__((returns_nonnull));
char *region_text(Region *region, const char *text) __attribute__((returns_nonnull));
char *region_format(Region *region, const char *format, ...) PRINTF_LIKE(2) __attribute__((returns_nonnull));
void region_free(Region *region);

#define NEW(region, Type) ((Type *)region_allocate(region, sizeof(Type)))
#define NEW_ARRAY(region, Type, count) ((Type *)region_allocate(region, sizeof(Type) * (size_t)(count)))

/* A growing array in a region. A zeroed list is empty; appending may move the items. */
#define LIST(Type)                                    \
    struct {                                          \
        Type *items; /* NOLINT: Type is a typename */ \
        int64_t count, capacity;                      \
    }

void *list_make_room(Region *region, void *items, int64_t count, int64_t *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));

#define APPEND(region, list, ...)                                                                       \
    do {                                                                                                \
        (list).items =                                                                                  \
            list_make_room(region, (list).items, (list).count, &(list).capacity, sizeof *(list).items); \
        (list).items[(list).count] = (__VA_ARGS__);                                                     \
        (list).count++;                                                                                 \
    } while (0)
