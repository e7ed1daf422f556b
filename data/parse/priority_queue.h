/* A binary heap that gives the highest priority first, and among equals the lowest key. */
#pragma once

#include "data/parse/buffer.h"

typedef struct {
    int64_t priority, key;
} Queued;

static inline bool queued_before(Queued a, Queued b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.key < b.key;
}

static inline void priority_queue_push(Buffer *queue, Queued item)
{
    int64_t at = BUFFER_COUNT(queue, Queued);
    buffer_extend(queue, sizeof item);
    Queued *items = (Queued *)queue->bytes;
    for (; at > 0 && queued_before(item, items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = item;
}

/* False if it is empty. */
static inline bool priority_queue_pop(Buffer *queue, Queued *first)
{
    if (queue->length == 0)
        return false;
    Queued *items = (Queued *)queue->bytes;
    queue->length -= (int64_t)sizeof *items;
    const int64_t count = BUFFER_COUNT(queue, Queued);
    *first = items[0];
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && queued_before(items[child + 1], items[child]);
        if (!queued_before(items[child], items[count]))
            break;
        items[at] = items[child];
    }
    items[at] = items[count];
    return true;
}
