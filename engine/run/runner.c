/* Opens and closes a runner, and lends out its blocks. */
#include <stdlib.h>

#include "engine/run/state.h"

static bool allocate_blocks(Runner *runner, Error *error)
{
    static const char *const purposes[] = {"the weights", "the optimizer", "the optimizer", "the gradients"};
    Backend *backend = runner->request.backend;
    for (Block block = 0; block < BLOCK_COUNT; block++) {
        int64_t bytes = block_bytes(&runner->request, block);
        if (bytes == 0 && block != BLOCK_WEIGHTS)
            continue;
        bytes += ARENA_ALIGNMENT; /* for the gradients' alarm; and no block is empty */
        runner->blocks[block] = backend->allocate(backend, MEMORY_DEVICE, bytes, purposes[block], error);
        Op zeros = {OP_FILL, "", .fill = {tensor_at(runner->blocks[block], TYPE_F32, 1, bytes / 4)}};
        if (!runner->blocks[block] || !run_ops(backend, &zeros, 1, error))
            return false;
    }
    Addresses *addresses = &runner->programs.compiler.addresses;
    addresses->weights = runner->blocks[BLOCK_WEIGHTS];
    addresses->gradients = runner->blocks[BLOCK_GRADIENTS];
    addresses->velocities = runner->blocks[BLOCK_VELOCITIES];
    addresses->squares = runner->blocks[BLOCK_SQUARES];
    return true;
}

static bool upload_class_weights(Runner *runner, Error *error)
{
    Backend *backend = runner->request.backend;
    const Model *model = runner->request.model;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        if (!objective->class_weights)
            continue;
        int64_t bytes = objective->target->classes.count * (int64_t)sizeof(float);
        float *weights = backend->allocate(backend, MEMORY_DEVICE, bytes, "the class weights", error);
        runner->programs.compiler.addresses.class_weights[i] = weights;
        if (!weights || !backend->upload(backend, weights, objective->class_weights, bytes, error))
            return false;
    }
    return true;
}

Runner *runner_open(const RunnerRequest *request, Error *error)
{
    Runner *runner = allocate(sizeof *runner);
    runner->request = *request;
    runner->programs.compiler = (Compiler){request->model, request->backend, request->optimizer,
                                           .resident_examples = request->dataset->examples[SPLIT_TRAIN]};
    bool planned = runner_plan(request, &runner->plan, error);
    runner->programs.compiler.chunk_frames = runner->plan.partition.frames;
    if (planned && allocate_blocks(runner, error) && upload_class_weights(runner, error) &&
        slots_open(runner, error) && programs_reserve(&runner->programs, runner->plan.arena_bytes, error) &&
        (!runner->plan.resident_bytes || load_resident_inputs(runner, error)))
        return runner;
    runner_close(runner);
    return NULL;
}

void runner_close(Runner *runner)
{
    if (!runner)
        return;
    Backend *backend = runner->request.backend;
    data_parallel_end(runner); /* first, since the backend may be waiting for a rank that has failed */
    prefetcher_stop(&runner->training.prefetcher);
    prefetcher_stop(&runner->scoring.prefetcher);
    programs_free(&runner->programs);
    slots_close(runner);
    for (int i = 0; i < MAX_FIELDS; i++) {
        backend->release(backend, MEMORY_DEVICE, runner->programs.compiler.addresses.class_weights[i]);
        backend->release(backend, MEMORY_DEVICE, runner->programs.compiler.addresses.resident[i]);
    }
    for (Block block = 0; block < BLOCK_COUNT; block++) {
        backend->release(backend, MEMORY_DEVICE, runner->blocks[block]);
        free(runner->mirrors[block]);
    }
    free(runner);
}

const MemoryPlan *runner_memory(const Runner *runner)
{
    return &runner->plan;
}

int64_t runner_block_bytes(const Runner *runner, Block block)
{
    return block_bytes(&runner->request, block);
}

void *runner_borrow(Runner *runner, Block block, Error *error)
{
    Backend *backend = runner->request.backend;
    const int64_t bytes = runner_block_bytes(runner, block);
    if (!runner_settle(runner, error))
        return NULL;
    if (!backend->remote && bytes > 0)
        return runner->blocks[block];
    if (!runner->mirrors[block])
        runner->mirrors[block] = allocate_large(bytes, "a copy of the weights", error);
    void *mirror = runner->mirrors[block];
    if (!mirror || bytes == 0)
        return mirror;
    bool copied = backend->download(backend, mirror, runner->blocks[block], bytes, error) &&
                  backend_finish(backend, error);
    return copied ? mirror : NULL;
}

bool runner_return(Runner *runner, Block block, Error *error)
{
    Backend *backend = runner->request.backend;
    const int64_t bytes = runner_block_bytes(runner, block);
    return !backend->remote || bytes == 0 ||
           (backend->upload(backend, runner->blocks[block], runner->mirrors[block], bytes, error) &&
            backend_finish(backend, error));
}

void runner_trace(Runner *runner, Tracer tracer, void *context)
{
    runner->tracer = tracer;
    runner->tracer_context = context;
}
