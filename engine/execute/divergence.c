/*
 * Finds where a diverged step first went non-finite. The alarm has blocked every update since, so running the
 * micro-batch again, an op at a time, repeats what went wrong.
 */
#include <math.h>
#include <stdlib.h>

#include "engine/execute/state.h"

typedef struct {
    Backend *backend;
    const char *layer;  /* the first to write a non-finite value */
    int losses_reached; /* up to that op, so that a faulty loss tells its objective */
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

/* A tensor that cannot be downloaded counts as finite, which only makes the message less exact. */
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
    if ((op->kind == OP_LOSS || op->kind == OP_DICE || op->kind == OP_CTC) && suspect->layer == NULL)
        suspect->losses_reached++;
    Operand operands[MAX_OPERANDS];
    for (int i = op_operands(&copy, operands) - 1; i >= 0 && !suspect->layer; i--)
        if (operands[i].written && !seems_finite(suspect->backend, *operands[i].tensor))
            suspect->layer = op->layer;
}

bool executor_fail_diverged(Executor *executor, const PendingBatch *pending, Error *error)
{
    Suspect suspect = {executor->spec.backend};
    const ProgramKey key = slot_program_key(pending->slot, PURPOSE_GRADIENT);
    executor->pending_count = 0;
    executor_trace(executor, inspect, &suspect);
    if (slot_upload(executor, pending->slot,
                    error)) /* a later micro-batch may have overwritten shared inputs */
        executor_run_program(executor, &key, error);
    executor_trace(executor, NULL, NULL);

    error_set(error, STATUS_DIVERGED, "training diverged at step %" PRId64 ": ", pending->work.step + 1);
    if (suspect.layer && !text_equal(suspect.layer, "loss"))
        error_append(error, "layer '%s' was the first to give NaN or infinity", suspect.layer);
    else
        error_append(error, "the loss on layer '%s' became NaN or infinite",
                     executor->spec.model->objectives.items[max64(0, suspect.losses_reached - 1)]
                         .output->producer->layer);
    error_append(error,
                 "; try a lower learning_rate, global_clipnorm in the optimizer, or scaling the inputs");
    return false;
}
