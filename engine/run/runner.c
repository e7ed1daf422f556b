/* Opens and closes a runner, and lends out its executor's blocks. */
#include <stdlib.h>
#include <string.h>

#include "engine/run/state.h"

/* Copies every training input to a remote device once, so that batches can be gathered there. */
static bool load_resident_inputs(Runner *runner, Error *error)
{
    Dataset *dataset = runner->request.dataset;
    Prefetcher *prefetcher = &runner->scoring;
    const Pass in_order = {SPLIT_TRAIN, runner->request.batch_size, .shuffle_bytes = dataset->shuffle_bytes};
    const PrefetchPlan plan = {dataset, runner->plan.partition.rows, .skip_targets = true};
    TRY(prefetcher_start(prefetcher, &in_order, plan, error));
    for (;;) {
        const Prefetched *next;
        TRY(prefetcher_take(prefetcher, &next, error));
        if (!next)
            break;
        TRY(executor_make_resident(runner->executor, next->micro_batch, error));
        prefetcher_release(prefetcher);
    }
    prefetcher_stop(prefetcher);
    return true;
}

static bool open_executor(Runner *runner, Error *error)
{
    const RunnerRequest *request = &runner->request;
    const bool resident = runner->plan.resident_bytes > 0;
    const ExecutorSpec spec = runner_executor_spec(request, runner->plan.partition, resident);
    runner->executor = executor_open(&spec, runner->plan.arena_bytes, error);
    if (!runner->executor) {
        runner_explain_shortage(request, error);
        return false;
    }
    const int ring = runner_ring_slots(request);
    prefetcher_init(&runner->training, request->model, runner->executor, request->backend, 0, ring);
    prefetcher_init(&runner->scoring, request->model, runner->executor, request->backend,
                    spec.slot_count - ring, ring);
    return !resident || load_resident_inputs(runner, error);
}

Runner *runner_open_planned(const RunnerRequest *request, const MemoryPlan *plan, Error *error)
{
    Runner *runner = allocate(sizeof *runner);
    runner->request = *request;
    runner->plan = *plan;
    runner->inference_rows = runner_inference_rows(request);
    if (open_executor(runner, error))
        return runner;
    runner_close(runner);
    return NULL;
}

Runner *runner_open(const RunnerRequest *request, Error *error)
{
    MemoryPlan plan;
    return runner_plan(request, &plan, error) ? runner_open_planned(request, &plan, error) : NULL;
}

void runner_close(Runner *runner)
{
    if (!runner)
        return;
    data_parallel_end(runner); /* first, since the backend may be waiting for a rank that has failed */
    prefetcher_stop(&runner->training);
    prefetcher_stop(&runner->scoring);
    executor_close(runner->executor);
    free(runner);
}

const RunnerRequest *runner_request(const Runner *runner)
{
    return &runner->request;
}

const MemoryPlan *runner_memory(const Runner *runner)
{
    return &runner->plan;
}

void runner_change_dataset(Runner *runner, Dataset *dataset)
{
    assert(!runner->request.optimizer);
    runner->request.dataset = dataset;
}

int64_t runner_block_bytes(const Runner *runner, Block block)
{
    return executor_block_bytes(runner->executor, block);
}

void *runner_borrow(Runner *runner, Block block, Error *error)
{
    return runner_settle(runner, error) ? executor_borrow(runner->executor, block, error) : NULL;
}

bool runner_return(Runner *runner, Block block, Error *error)
{
    return executor_return(runner->executor, block, error);
}

bool runner_return_first_weights(Runner *runner, Error *error)
{
    const int64_t raw_bytes = runner_block_bytes(runner, BLOCK_RAW_WEIGHTS);
    TRY(runner_return(runner, BLOCK_WEIGHTS, error));
    if (raw_bytes == 0)
        return true;
    const void *weights = runner_borrow(runner, BLOCK_WEIGHTS, error);
    void *raw = weights ? runner_borrow(runner, BLOCK_RAW_WEIGHTS, error) : NULL;
    TRY(raw);
    memcpy(raw, weights, (size_t)raw_bytes);
    return runner_return(runner, BLOCK_RAW_WEIGHTS, error);
}

void runner_trace(Runner *runner, Tracer tracer, void *context)
{
    executor_trace(runner->executor, tracer, context);
}
