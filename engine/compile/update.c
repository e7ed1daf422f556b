/* Lowers the optimizer's step: l2 gradients, clipping, and the update over the flat buffers. */
#include "engine/compile/update.h"

#include "engine/compile/optimizer.h"

static Tensor floats_at(char *block, int64_t offset, int64_t count)
{
    return tensor_at(block ? block + offset : NULL, TYPE_F32, 1, count);
}

static void update_range(Lowering *l, const Choice *optimizer, int64_t offset, int64_t count, bool clips)
{
    const Addresses *at = l->addresses;
    Update update = {
        .rule = optimizer_rule(optimizer),
        .weights = floats_at(at->weights, offset, count),
        .gradients = floats_at(at->gradients, offset, count),
        .state = l->inputs.state,
        .alarm = alarm_of(l),
    };
    if (optimizer_has_velocities(optimizer))
        update.velocities = floats_at(at->velocities, offset, count);
    if (optimizer_has_squares(optimizer))
        update.squares = floats_at(at->squares, offset, count);
    if (clips) {
        update.square_sum = new_exact_temporary(l, 1, 1);
        EMIT(l, SQUARE_SUM, square_sum, .in = update.gradients, .out = update.square_sum, .scale = 1);
    }
    emit_op(l, &(Op){.kind = OP_UPDATE, .update = update});
}

void lower_update(Lowering *l, const Choice *optimizer)
{
    const Graph *graph = l->graph;
    const struct Clipping *clipping = &((const Optimizer *)optimizer->spec)->clipping;
    bool clips_each = !isnan(clipping->clipnorm);
    l->layer = "optimizer";
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        if (parameter->l2 > 0)
            EMIT(l, COPY, copy, .in = weights_of(l, parameter), .out = weight_gradient_of(l, parameter),
                 .scale = 2 * parameter->l2, .accumulate = true);
        if (parameter->trainable && clips_each)
            update_range(l, optimizer, parameter->offset, shape_count(parameter->shape), true);
    }
    /* The gaps that align parameters hold zeros in every buffer, and an update leaves them so. */
    if (!clips_each)
        update_range(l, optimizer, 0, graph->trainable_bytes / (int64_t)sizeof(float),
                     !isnan(clipping->global_clipnorm));
}
