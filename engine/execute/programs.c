/* A bounded cache of compiled programs. */
#include "engine/execute/programs.h"

#include <stdlib.h>
#include <string.h>

static void compiled_free(Backend *backend, Compiled *compiled)
{
    for (int i = 0; i < MAX_BUCKETS; i++)
        if (compiled->parts[i])
            backend->discard(backend, compiled->parts[i]);
    program_free(&compiled->program);
    free(compiled);
}

static void drop(Programs *programs, int index)
{
    compiled_free(programs->compiler.backend, programs->entries[index]);
    programs->entries[index] = programs->entries[--programs->count];
}

void programs_free(Programs *programs)
{
    Backend *backend = programs->compiler.backend;
    while (programs->count > 0)
        drop(programs, 0);
    backend->release(backend, MEMORY_DEVICE, programs->arena);
    programs->arena = NULL;
    programs->arena_bytes = 0;
}

bool programs_reserve(Programs *programs, int64_t arena_bytes, Error *error)
{
    Backend *backend = programs->compiler.backend;
    TRY(backend_finish(backend, error));
    programs_free(programs);
    programs->arena =
        backend->allocate(backend, MEMORY_DEVICE, max64(arena_bytes, 1), "the activations", error);
    programs->arena_bytes = programs->arena ? arena_bytes : 0;
    return programs->arena != NULL;
}

static bool is_full(const Programs *programs)
{
    int64_t bytes = 0;
    for (int i = 0; i < programs->count; i++)
        bytes += program_host_bytes(&programs->entries[i]->program);
    return programs->count == PROGRAM_CACHE_ENTRIES ||
           (programs->count > MIN_PROGRAMS && bytes > PROGRAM_CACHE_BYTES);
}

static bool make_room(Programs *programs, Error *error)
{
    while (is_full(programs)) {
        int oldest = 0;
        for (int i = 1; i < programs->count; i++)
            oldest = programs->entries[i]->last_use < programs->entries[oldest]->last_use ? i : oldest;
        TRY(backend_finish(programs->compiler.backend, error));
        drop(programs, oldest);
    }
    return true;
}

static bool prepare(Programs *programs, Compiled *compiled, Error *error)
{
    const Compiler *compiler = &programs->compiler;
    const Program *program = &compiled->program;
    const Buckets buckets =
        compiled->key.in_parts ? buckets_of(&compiler->model->graph) : (Buckets){.count = 1};
    /* The plan covers the largest extent, but a smaller one can pack worse or use more workspace. */
    if (program->arena_bytes > programs->arena_bytes)
        TRY(programs_reserve(programs, program->arena_bytes, error));
    TRY(make_room(programs, error));
    program_bind(&compiled->program, programs->arena);
    for (int64_t part = 0, first = 0; part < buckets.count; part++) {
        int64_t end = part == buckets.count - 1 ? program->count
                                                : buckets_ops_until_written(program, &compiler->model->graph,
                                                                            compiler->addresses.gradients,
                                                                            buckets.items[part].offset);
        if (end == first)
            continue;
        compiled->parts[part] =
            compiler->backend->prepare(compiler->backend, program->ops + first, end - first, error);
        TRY(compiled->parts[part]);
        first = end;
    }
    return true;
}

static Compiled *add(Programs *programs, const ProgramKey *key, Error *error)
{
    Compiled *compiled = allocate(sizeof *compiled);
    *compiled = (Compiled){*key, compile_program(&programs->compiler, key)};
    if (prepare(programs, compiled, error))
        return programs->entries[programs->count++] = compiled;
    compiled_free(programs->compiler.backend, compiled);
    return NULL;
}

static bool same_key(const ProgramKey *a, const ProgramKey *b)
{
    return a->purpose == b->purpose && a->accumulates == b->accumulates && a->updates == b->updates &&
           a->in_parts == b->in_parts && a->resident == b->resident && a->inputs == b->inputs &&
           a->results == b->results && memcmp(&a->extent, &b->extent, sizeof a->extent) == 0;
}

const Compiled *programs_get(Programs *programs, const ProgramKey *key, Error *error)
{
    Compiled *found = NULL;
    for (int i = 0; !found && i < programs->count; i++)
        found = same_key(&programs->entries[i]->key, key) ? programs->entries[i] : NULL;
    if (!found)
        found = add(programs, key, error);
    if (found)
        found->last_use = ++programs->uses;
    return found;
}
