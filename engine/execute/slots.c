/* Gives the slots their memory, on the host and on the backend, and moves their contents between the two. */
#include <stdlib.h>

#include "engine/execute/state.h"

static bool allocate_both_sides(Backend *backend, int64_t bytes, void **host, void **device, Error *error)
{
    *device = backend->allocate(backend, MEMORY_DEVICE, bytes, "a batch", error);
    TRY(*device);
    *host = backend->remote ? backend->allocate(backend, MEMORY_STAGING, bytes, "a batch", error) : *device;
    return *host != NULL;
}

/* The bytes are copied as integers, because a copy of floats need not keep every bit. */
static bool prepare_copy(Backend *backend, Relay *relay, void *from, void *to, int64_t bytes, Error *error)
{
    const int64_t words = bytes / (int64_t)sizeof(int32_t);
    relay->op = (Op){OP_COPY, "",
                     .copy = {tensor_at(from, TYPE_I32, 1, words), tensor_at(to, TYPE_I32, 1, words), 1}};
    relay->copy = backend->prepare(backend, &relay->op, 1, error);
    return relay->copy != NULL;
}

static bool open_slot(Executor *executor, Slot *slot, int64_t input_bytes, int64_t result_bytes, Error *error)
{
    Backend *backend = executor->spec.backend;
    Relay *in = &slot->inputs_relay, *out = &slot->results_relay;
    slot->micro_batch.examples =
        allocate_large(executor->spec.rows * (int64_t)sizeof(int64_t), "a batch", error);
    TRY(slot->micro_batch.examples);
    if (executor->spec.model->schema->weighted) {
        slot->micro_batch.weights =
            allocate_large(executor->spec.rows * (int64_t)sizeof(float), "a batch", error);
        TRY(slot->micro_batch.weights);
    }
    const Schema *schema = executor->spec.model->schema;
    for (int i = 0; i < schema->fields.count; i++) {
        const int64_t bytes =
            size_product(executor->spec.rows, field_forecast_bytes(&schema->fields.items[i]));
        if (bytes > 0)
            TRY(slot->micro_batch.forecasts[i] = allocate_large(bytes, "a batch", error));
    }
    TRY(allocate_both_sides(backend, input_bytes, &slot->host_inputs, &in->block, error));
    TRY(allocate_both_sides(backend, result_bytes, &slot->host_results, &out->block, error));
    const bool shares = slots_share_programs(&executor->spec);
    slot->inputs = shares ? executor->shared_inputs : in->block;
    slot->results = shares ? executor->shared_results : out->block;
    if (!shares)
        return true;
    TRY(prepare_copy(backend, in, in->block, slot->inputs, input_bytes, error));
    return prepare_copy(backend, out, slot->results, out->block, result_bytes, error);
}

bool slots_open(Executor *executor, Error *error)
{
    Backend *backend = executor->spec.backend;
    int64_t input_bytes, result_bytes;
    slot_sizes(&executor->spec, &input_bytes, &result_bytes);
    if (slots_share_programs(&executor->spec)) {
        executor->shared_inputs = backend->allocate(backend, MEMORY_DEVICE, input_bytes, "a batch", error);
        TRY(executor->shared_inputs);
        executor->shared_results = backend->allocate(backend, MEMORY_DEVICE, result_bytes, "a batch", error);
        TRY(executor->shared_results);
    }
    for (int i = 0; i < executor->spec.slot_count; i++)
        TRY(open_slot(executor, &executor->slots[i], input_bytes, result_bytes, error));
    return true;
}

static void close_relay(Backend *backend, const Relay *relay)
{
    backend->release(backend, MEMORY_DEVICE, relay->block);
    if (relay->copy)
        backend->discard(backend, relay->copy);
}

void slots_close(Executor *executor)
{
    Backend *backend = executor->spec.backend;
    for (Slot *slot = executor->slots; slot < executor->slots + executor->spec.slot_count; slot++) {
        free(slot->micro_batch.examples);
        free(slot->micro_batch.weights);
        for (int i = 0; i < MAX_FIELDS; i++)
            free(slot->micro_batch.forecasts[i]);
        close_relay(backend, &slot->inputs_relay);
        close_relay(backend, &slot->results_relay);
        backend->release(backend, MEMORY_STAGING, backend->remote ? slot->host_inputs : NULL);
        backend->release(backend, MEMORY_STAGING, backend->remote ? slot->host_results : NULL);
    }
    backend->release(backend, MEMORY_DEVICE, executor->shared_inputs);
    backend->release(backend, MEMORY_DEVICE, executor->shared_results);
}

MicroBatch *executor_slot(Executor *executor, int index)
{
    assert(index < executor->spec.slot_count);
    return &executor->slots[index].micro_batch;
}

ProgramKey slot_program_key(const Slot *slot, Purpose purpose)
{
    const MicroBatch *micro_batch = &slot->micro_batch;
    return (ProgramKey){purpose, .resident = tensor_present(micro_batch->inputs.examples),
                        .extent = micro_batch->extent, .inputs = slot->inputs, .results = slot->results};
}

bool slot_upload(const Executor *executor, const Slot *slot, Error *error)
{
    Backend *backend = executor->spec.backend;
    const Relay *relay = &slot->inputs_relay;
    if (!backend->remote)
        return true;
    TRY(backend->upload(backend, relay->block, slot->host_inputs, slot->micro_batch.inputs.bytes, error));
    return !relay->copy || backend->run(backend, relay->copy, error);
}

static bool download(const Executor *executor, const Slot *slot, bool training, Error *error)
{
    Backend *backend = executor->spec.backend;
    const Relay *relay = &slot->results_relay;
    if (!backend->remote)
        return true;
    if (relay->copy)
        TRY(backend->run(backend, relay->copy, error));
    Results results;
    results_lay_out(&results, executor->spec.model, &slot->micro_batch.extent, NULL);
    return backend->download(backend, slot->host_results, relay->block,
                             training ? results.training_bytes : results.bytes, error);
}

bool slot_download(const Executor *executor, const Slot *slot, Error *error)
{
    return download(executor, slot, false, error);
}

bool slot_download_training(const Executor *executor, const Slot *slot, Error *error)
{
    return download(executor, slot, true, error);
}
