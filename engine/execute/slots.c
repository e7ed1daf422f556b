/* Gives the slots their memory, on the host and on the backend. */
#include <stdlib.h>

#include "engine/run/state.h"

static bool allocate_both_sides(Backend *backend, int64_t bytes, void **host, void **device, Error *error)
{
    *device = backend->allocate(backend, MEMORY_DEVICE, bytes, "a batch", error);
    *host = *device && backend->remote ? backend->allocate(backend, MEMORY_STAGING, bytes, "a batch", error)
                                       : *device;
    return *host != NULL;
}

/* The bytes travel as integers, whose bits a copy keeps. */
static bool prepare_copy(Backend *backend, Relay *relay, void *from, void *to, int64_t bytes, Error *error)
{
    const int64_t words = bytes / (int64_t)sizeof(int32_t);
    relay->op = (Op){OP_COPY, "",
                     .copy = {tensor_at(from, TYPE_I32, 1, words), tensor_at(to, TYPE_I32, 1, words), 1}};
    relay->copy = backend->prepare(backend, &relay->op, 1, error);
    return relay->copy != NULL;
}

static bool open_slot(Runner *runner, Slot *slot, int64_t input_bytes, int64_t result_bytes, Error *error)
{
    Backend *backend = runner->request.backend;
    Relay *in = &slot->inputs_relay, *out = &slot->results_relay;
    slot->examples =
        allocate_large(runner->plan.partition.rows * (int64_t)sizeof *slot->examples, "a batch", error);
    TRY(slot->examples);
    TRY(allocate_both_sides(backend, input_bytes, &slot->host_inputs, &in->block, error));
    TRY(allocate_both_sides(backend, result_bytes, &slot->host_results, &out->block, error));
    const bool shares = slots_share_programs(&runner->request);
    slot->inputs = shares ? runner->shared_inputs : in->block;
    slot->results = shares ? runner->shared_results : out->block;
    if (!shares)
        return true;
    TRY(prepare_copy(backend, in, in->block, slot->inputs, input_bytes, error));
    return prepare_copy(backend, out, slot->results, out->block, result_bytes, error);
}

bool slots_open(Runner *runner, Error *error)
{
    const RunnerRequest *request = &runner->request;
    Backend *backend = request->backend;
    int64_t input_bytes, result_bytes;
    slot_sizes(request->model, runner->plan.partition.rows, &input_bytes, &result_bytes);
    if (slots_share_programs(request)) {
        runner->shared_inputs = backend->allocate(backend, MEMORY_DEVICE, input_bytes, "a batch", error);
        TRY(runner->shared_inputs);
        runner->shared_results = backend->allocate(backend, MEMORY_DEVICE, result_bytes, "a batch", error);
        TRY(runner->shared_results);
    }
    for (Slot *slot = runner->slots; slot < runner->slots + slot_count(request); slot++)
        TRY(open_slot(runner, slot, input_bytes, result_bytes, error));
    const int ring = slots_per_prefetcher(request);
    runner->training.prefetcher =
        (Prefetcher){request->model, request->dataset, runner->slots, ring, backend->remote};
    runner->scoring.prefetcher = runner->training.prefetcher;
    runner->scoring.prefetcher.slots += slot_count(request) - ring;
    return true;
}

static void close_relay(Backend *backend, const Relay *relay)
{
    backend->release(backend, MEMORY_DEVICE, relay->block);
    if (relay->copy)
        backend->discard(backend, relay->copy);
}

void slots_close(Runner *runner)
{
    Backend *backend = runner->request.backend;
    for (Slot *slot = runner->slots; slot < runner->slots + COUNT_OF(runner->slots); slot++) {
        free(slot->examples);
        close_relay(backend, &slot->inputs_relay);
        close_relay(backend, &slot->results_relay);
        backend->release(backend, MEMORY_STAGING, backend->remote ? slot->host_inputs : NULL);
        backend->release(backend, MEMORY_STAGING, backend->remote ? slot->host_results : NULL);
    }
    backend->release(backend, MEMORY_DEVICE, runner->shared_inputs);
    backend->release(backend, MEMORY_DEVICE, runner->shared_results);
}
