/* Copies the training inputs to a remote device once, so that batches can be gathered there. */
#include "engine/run/state.h"

static int64_t example_bytes(const Field *field)
{
    return shape_count(field->shape) * element_bytes(field->type);
}

static bool upload_micro_batch(Runner *runner, const Slot *slot, Error *error)
{
    Backend *backend = runner->request.backend;
    const Schema *schema = runner->request.model->schema;
    for (int i = 0; i < schema->input_count; i++) {
        const int64_t bytes = example_bytes(&schema->fields.items[i]);
        char *place = (char *)runner->programs.compiler.addresses.resident[i] + slot->examples[0] * bytes;
        if (!backend->upload(backend, place, slot->layout.fields[i].data, slot->extent.rows * bytes, error))
            return false;
    }
    return backend_finish(backend, error);
}

bool load_resident_inputs(Runner *runner, Error *error)
{
    const RunnerRequest *request = &runner->request;
    const Schema *schema = request->model->schema;
    void **tables = runner->programs.compiler.addresses.resident;
    for (int i = 0; i < schema->input_count; i++) {
        int64_t bytes = request->dataset->examples[SPLIT_TRAIN] * example_bytes(&schema->fields.items[i]);
        tables[i] =
            request->backend->allocate(request->backend, MEMORY_DEVICE, bytes, "the training data", error);
        if (!tables[i])
            return false;
    }
    Prefetcher *prefetcher = &runner->scoring.prefetcher;
    const Pass in_order = {SPLIT_TRAIN, request->batch_size,
                           .shuffle_bytes = request->dataset->shuffle_bytes};
    bool good = prefetcher_start(prefetcher, &in_order,
                                 (PrefetchPlan){runner->plan.partition.rows, .skip_targets = true}, error);
    for (Slot *slot = runner->slots; good && slot; prefetcher_release(prefetcher))
        good =
            prefetcher_take(prefetcher, &slot, error) && (!slot || upload_micro_batch(runner, slot, error));
    prefetcher_stop(prefetcher);
    return good;
}
