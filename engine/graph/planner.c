/* Places a program's temporaries: the largest first, each in the lowest gap that is free for its lifetime. */
#include <stdlib.h>
#include <string.h>

#include "engine/graph/program.h"

static int larger_first(const void *left, const void *right)
{
    const Buffer *a = *(Buffer *const *)left, *b = *(Buffer *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

/* `placed` is in the order of offsets. */
static int64_t lowest_gap(Buffer *const *placed, int64_t count, const Buffer *buffer, int64_t floor)
{
    int64_t offset = floor;
    for (int64_t i = 0; i < count && placed[i]->offset < offset + buffer->bytes; i++)
        if (placed[i]->first_use <= buffer->last_use && buffer->first_use <= placed[i]->last_use)
            offset = max64(offset, min64(placed[i]->offset + placed[i]->bytes, HUGE_SIZE));
    return offset;
}

static void insert_by_offset(Buffer **placed, int64_t count, Buffer *buffer)
{
    int64_t at = count;
    while (at > 0 && placed[at - 1]->offset > buffer->offset)
        at--;
    memmove(placed + at + 1, placed + at, (size_t)(count - at) * sizeof *placed);
    placed[at] = buffer;
}

/* Whether a temporary is the scratch memory of a single op. */
static bool is_workspace(const Program *program, const Buffer *buffer)
{
    return buffer->first_use == buffer->last_use &&
           program->ops[buffer->first_use].workspace.buffer == buffer - program->buffers.items + 1;
}

void program_plan(Program *program)
{
    Buffer **order = allocate((size_t)program->buffers.count * sizeof *order);
    Buffer **placed = allocate((size_t)program->buffers.count * sizeof *placed);
    int64_t floor = 0, count = 0;
    for (int64_t i = 0; i < program->buffers.count; i++) {
        Buffer *buffer = &program->buffers.items[i];
        if (buffer->pinned) {
            buffer->offset = floor;
            floor += buffer->bytes;
        } else if (buffer->first_use >= 0 && !is_workspace(program, buffer)) {
            order[count++] = buffer;
        }
    }
    qsort(order, (size_t)count, sizeof *order, larger_first);
    for (int64_t i = 0; i < count; i++) {
        order[i]->offset = lowest_gap(placed, i, order[i], floor);
        insert_by_offset(placed, i, order[i]);
    }

    /* No two workspaces are alive together. Leaving them out of `placed` keeps planning quick. */
    program->arena_bytes = floor;
    for (int64_t i = 0; i < program->buffers.count; i++) {
        Buffer *buffer = &program->buffers.items[i];
        if (buffer->first_use < 0)
            continue;
        if (is_workspace(program, buffer))
            buffer->offset = lowest_gap(placed, count, buffer, floor);
        program->arena_bytes = max64(program->arena_bytes, buffer->offset + buffer->bytes);
    }
    free(order);
    free(placed);
}

/* Keeping two users of the same memory more ops apart than this gains no more overlap. */
enum { MOST_DISTANCE = 256 };

/* Moves a temporary to where its memory stays unused for as many ops before and after it as possible. */
static void move_away(Buffer **placed, int64_t count, Buffer *buffer, int64_t floor, int64_t arena_bytes)
{
    int64_t at = 0;
    while (placed[at] != buffer)
        at++;
    memmove(placed + at, placed + at + 1, (size_t)(count - 1 - at) * sizeof *placed);
    for (int64_t distance = MOST_DISTANCE; distance > 0; distance /= 2) {
        const Buffer lasting = {buffer->bytes, .first_use = buffer->first_use - distance,
                                .last_use = buffer->last_use + distance};
        const int64_t offset = lowest_gap(placed, count - 1, &lasting, floor);
        if (offset + buffer->bytes <= arena_bytes) {
            buffer->offset = offset;
            break;
        }
    }
    insert_by_offset(placed, count - 1, buffer);
}

void program_space_out(Program *program)
{
    Buffer **order = allocate((size_t)program->buffers.count * sizeof *order);
    Buffer **placed = allocate((size_t)program->buffers.count * sizeof *placed);
    int64_t floor = 0, count = 0;
    for (int64_t i = 0; i < program->buffers.count; i++) {
        Buffer *buffer = &program->buffers.items[i];
        if (buffer->pinned) {
            floor += buffer->bytes;
        } else if (buffer->first_use >= 0) {
            insert_by_offset(placed, count, buffer);
            order[count++] = buffer;
        }
    }
    program->arena_bytes += round_up(max64(8 * MIB, program->arena_bytes / 128), ARENA_ALIGNMENT);
    qsort(order, (size_t)count, sizeof *order, larger_first);
    for (int64_t i = 0; i < count; i++)
        move_away(placed, count, order[i], floor, program->arena_bytes);
    free(order);
    free(placed);
}
