/* Opens and closes an executor, and lends out its blocks. */
#include <stdlib.h>
#include <string.h>

#include "engine/execute/state.h"

/* After each block. It holds the gradients' alarm, and keeps the block of a model without weights from being
 * empty. */
enum { BLOCK_PADDING = ARENA_ALIGNMENT };

void *executor_allocate_weights(const Model *model, Error *error)
{
    const int64_t bytes = model->graph.weight_bytes + BLOCK_PADDING;
    void *weights = allocate_large(bytes, "the weights", error);
    return weights ? memset(weights, 0, (size_t)bytes) : NULL;
}

static bool allocate_blocks(Executor *executor, Error *error)
{
    static const char *const purposes[] = {"the weights", "the weights", "the optimizer", "the optimizer",
                                           "the gradients"};
    Backend *backend = executor->spec.backend;
    if (backend->remote)
        executor->mirrors[BLOCK_WEIGHTS] = executor->spec.weights;
    else
        executor->blocks[BLOCK_WEIGHTS] = executor->spec.weights;
    for (Block block = 0; block < BLOCK_COUNT; block++) {
        const int64_t bytes = executor_block_bytes(executor, block);
        if (executor->blocks[block] || (bytes == 0 && block != BLOCK_WEIGHTS))
            continue;
        executor->blocks[block] =
            backend->allocate(backend, MEMORY_DEVICE, bytes + BLOCK_PADDING, purposes[block], error);
        TRY(executor->blocks[block]);
        TRY(executor_zero_block(executor, block, bytes + BLOCK_PADDING, error));
    }
    Addresses *addresses = &executor->programs.compiler.addresses;
    addresses->weights = executor->blocks[executor->spec.averages ? BLOCK_RAW_WEIGHTS : BLOCK_WEIGHTS];
    addresses->averages = executor->spec.averages ? executor->blocks[BLOCK_WEIGHTS] : NULL;
    addresses->gradients = executor->blocks[BLOCK_GRADIENTS];
    addresses->velocities = executor->blocks[BLOCK_VELOCITIES];
    addresses->squares = executor->blocks[BLOCK_SQUARES];
    return true;
}

static bool upload_class_weights(Executor *executor, Error *error)
{
    Backend *backend = executor->spec.backend;
    const Model *model = executor->spec.model;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        if (!objective->class_weights)
            continue;
        const int64_t bytes = objective->target->classes.count * (int64_t)sizeof(float);
        float *weights = backend->allocate(backend, MEMORY_DEVICE, bytes, "the class weights", error);
        TRY(weights);
        executor->programs.compiler.addresses.class_weights[i] = weights;
        TRY(backend->upload(backend, weights, objective->class_weights, bytes, error));
    }
    return true;
}

static bool allocate_memory(Executor *executor, int64_t arena_bytes, Error *error)
{
    const ExecutorSpec *spec = &executor->spec;
    const Schema *schema = spec->model->schema;
    TRY(allocate_blocks(executor, error));
    TRY(upload_class_weights(executor, error));
    TRY(slots_open(executor, error));
    TRY(programs_reserve(&executor->programs, arena_bytes, error));
    void **resident = executor->programs.compiler.addresses.resident;
    for (int i = 0; spec->resident_examples > 0 && i < schema->input_count; i++) {
        const int64_t bytes = spec->resident_examples * executor_example_bytes(&schema->fields.items[i]);
        resident[i] =
            spec->backend->allocate(spec->backend, MEMORY_DEVICE, bytes, "the training data", error);
        TRY(resident[i]);
    }
    return true;
}

Executor *executor_open(const ExecutorSpec *spec, int64_t arena_bytes, Error *error)
{
    assert(spec->slot_count <= MAX_SLOTS);
    Executor *executor = allocate(sizeof *executor);
    executor->spec = *spec;
    executor->programs.compiler =
        (Compiler){spec->model, spec->backend, spec->optimizer, spec->chunk_frames, spec->resident_examples};
    if (allocate_memory(executor, arena_bytes, error))
        return executor;
    executor_close(executor);
    return NULL;
}

void executor_close(Executor *executor)
{
    if (!executor)
        return;
    Backend *backend = executor->spec.backend;
    const Addresses *addresses = &executor->programs.compiler.addresses;
    executor_discard(executor);
    programs_free(&executor->programs);
    slots_close(executor);
    for (int i = 0; i < MAX_FIELDS; i++) {
        backend->release(backend, MEMORY_DEVICE, addresses->class_weights[i]);
        backend->release(backend, MEMORY_DEVICE, addresses->resident[i]);
    }
    for (Block block = 0; block < BLOCK_COUNT; block++) {
        if (executor->blocks[block] != executor->spec.weights)
            backend->release(backend, MEMORY_DEVICE, executor->blocks[block]);
        if (executor->mirrors[block] != executor->spec.weights)
            free(executor->mirrors[block]);
    }
    region_free(&executor->sentence_region);
    region_free(&executor->ctc_region);
    free(executor);
}

int64_t executor_block_bytes(const Executor *executor, Block block)
{
    return executor_spec_block_bytes(&executor->spec, block);
}

void *executor_block_address(const Executor *executor, Block block)
{
    return executor->blocks[block];
}

void *executor_borrow(Executor *executor, Block block, Error *error)
{
    assert(executor->pending_count == 0);
    Backend *backend = executor->spec.backend;
    const int64_t bytes = executor_block_bytes(executor, block);
    if (!backend->remote && bytes > 0)
        return executor->blocks[block];
    if (!executor->mirrors[block])
        executor->mirrors[block] = allocate_large(bytes, "a copy of the weights", error);
    void *mirror = executor->mirrors[block];
    if (!mirror || bytes == 0)
        return mirror;
    if (!backend->download(backend, mirror, executor->blocks[block], bytes, error))
        return NULL;
    return backend_finish(backend, error) ? mirror : NULL;
}

bool executor_return(Executor *executor, Block block, Error *error)
{
    Backend *backend = executor->spec.backend;
    const int64_t bytes = executor_block_bytes(executor, block);
    if (!backend->remote || bytes == 0)
        return true;
    TRY(backend->upload(backend, executor->blocks[block], executor->mirrors[block], bytes, error));
    return backend_finish(backend, error);
}

bool executor_make_resident(Executor *executor, const MicroBatch *micro_batch, Error *error)
{
    Backend *backend = executor->spec.backend;
    const Schema *schema = executor->spec.model->schema;
    for (int i = 0; i < schema->input_count; i++) {
        const int64_t bytes = executor_example_bytes(&schema->fields.items[i]);
        char *place =
            (char *)executor->programs.compiler.addresses.resident[i] + micro_batch->examples[0] * bytes;
        TRY(backend->upload(backend, place, micro_batch->inputs.fields[i].data,
                            micro_batch->extent.rows * bytes, error));
    }
    return backend_finish(backend, error);
}

void executor_trace(Executor *executor, Tracer tracer, void *context)
{
    executor->tracer = tracer;
    executor->tracer_context = context;
}
