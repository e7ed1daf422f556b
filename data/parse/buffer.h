/* A growing run of bytes for scratch work of bounded size, cheap enough to extend once for every cell. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"

/* A zeroed Buffer is empty. */
typedef struct {
    char *bytes;
    int64_t length, capacity;
} Buffer;

/* Returns the new bytes, which are not zeroed. */
static inline void *buffer_extend(Buffer *buffer, int64_t more)
{
    if (!buffer->bytes || buffer->length + more > buffer->capacity) {
        buffer->capacity = buffer->length + more + buffer->length / 2 + 16;
        buffer->bytes = reallocate(buffer->bytes, (size_t)buffer->capacity);
    }
    buffer->length += more;
    return buffer->bytes + buffer->length - more;
}

/* Leaves its length as it is. */
static inline void buffer_reserve(Buffer *buffer, int64_t more)
{
    buffer_extend(buffer, more);
    buffer->length -= more;
}

static inline void *buffer_resize(Buffer *buffer, int64_t length)
{
    buffer->length = 0;
    return buffer_extend(buffer, length);
}

static inline void buffer_append(Buffer *buffer, const void *bytes, int64_t length)
{
    assert(bytes || length == 0);
    if (length > 0)
        memcpy(buffer_extend(buffer, length), bytes, (size_t)length);
}

static inline void buffer_drop_front(Buffer *buffer, int64_t length)
{
    buffer->length -= length;
    if (length > 0)
        memmove(buffer->bytes, buffer->bytes + length, (size_t)buffer->length);
}

static inline void buffer_free(Buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (Buffer){0};
}

#define BUFFER_PUSH(buffer, Type, ...) (*(Type *)buffer_extend(buffer, sizeof(Type)) = (__VA_ARGS__))
#define BUFFER_COUNT(buffer, Type) ((buffer)->length / (int64_t)sizeof(Type))
