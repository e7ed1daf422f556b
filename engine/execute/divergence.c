/*
 * Finds where a diverged step first went non-finite. The alarm has kept every update since from happening, so
 * running the piece again, an op at a time, repeats what went wrong.
 */
#include <stdlib.h>

#include "engine/run/state.h"

typedef struct {
    Backend *backend;
    const char *layer;
    int losses_passed; /* or reached: which objective's loss it was, if it was one */
} Suspect;

static bool is_finite(Tensor tensor, const void *host)
{
    for (int64_t row = 0; row < tensor.rows; row++) {
        for (int64_t at = row * tensor.stride; at < row * tensor.stride + tensor.columns; at++) {
            float value = tensor.type == TYPE_F32
                              ? ((const float *)host)[at]
                              : float_from_bits((uint32_t)((const uint16_t *)host)[at] << 16);
            if (!isfinite(value))
                return false;
        }
    }
    return true;
}

/* A tensor that cannot be fetched passes: the message is then only less exact. */
static bool seems_finite(Backend *backend, Tensor tensor)
{
    if (tensor.type != TYPE_F32 && tensor.type != TYPE_BF16)
        return true;
    if (!backend->remote)
        return is_finite(tensor, tensor.data);
    Error ignored;
    void *copy = allocate_large(tensor_span(tensor), "a diagnosis", &ignored);
    bool finite = !copy || !backend->download(backend, copy, tensor.data, tensor_span(tensor), &ignored) ||
                  !backend_finish(backend, &ignored) || is_finite(tensor, copy);
    free(copy);
    return finite;
}

static void inspect(void *context, const Op *op, double seconds __attribute__((unused)))
{
    Suspect *suspect = context;
    Op copy = *op;
    if (op->kind == OP_LOSS && suspect->layer == NULL)
        suspect->losses_passed++;
    Operand operands[MAX_OPERANDS];
    for (int i = op_operands(&copy, operands) - 1; i >= 0 && !suspect->layer; i--)
        if (operands[i].written && !seems_finite(suspect->backend, *operands[i].tensor))
            suspect->layer = op->layer;
}

bool fail_diverged(Runner *runner, const PendingBatch *pending, Error *error)
{
    Suspect suspect = {runner->request.backend};
    const ProgramKey key = micro_batch_key(pending->slot, PURPOSE_GRADIENT);
    runner->training.count = 0;
    runner_trace(runner, inspect, &suspect);
    if (micro_batch_upload(runner, pending->slot, error)) /* later pieces may have taken its place */
        micro_batch_run(runner, &key, error);
    runner_trace(runner, NULL, NULL);

    error_set(error, STATUS_DIVERGED, "training diverged at step %" PRId64 ": ", pending->step + 1);
    if (suspect.layer && !text_equal(suspect.layer, "loss"))
        error_append(error, "layer '%s' was the first to give NaN or infinity", suspect.layer);
    else
        error_append(error, "the loss on layer '%s' became NaN or infinite",
                     runner->request.model->objectives.items[max64(0, suspect.losses_passed - 1)]
                         .output->producer->layer);
    error_append(error,
                 "; try a lower learning_rate, global_clipnorm in the optimizer, or scaling the inputs");
    return false;
}
