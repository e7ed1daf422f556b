/* Lowers the optimizer's step: l2 gradients, clipping, and the update over the flat buffers. */
#include "engine/compile/update.h"

#include "engine/compile/optimizer.h"

static Tensor floats_in(char *block, Shard range)
{
    return tensor_at(block ? (float *)block + range.first : NULL, TYPE_F32, 1, range.count);
}

static Shard range_of(const Parameter *parameter)
{
    return (Shard){parameter->offset / (int64_t)sizeof(float), shape_count(parameter->shape)};
}

static Shard overlap(Shard a, Shard b)
{
    const int64_t first = max64(a.first, b.first);
    return (Shard){first, max64(0, min64(a.first + a.count, b.first + b.count) - first)};
}

static void add_l2_gradient(Lowering *l, const Parameter *parameter, const UpdateShare *share)
{
    for (int i = 0; parameter->l2 > 0 && i < share->shard_count; i++) {
        const Shard own = overlap(range_of(parameter), share->shards[i]);
        if (own.count > 0)
            EMIT(l, COPY, copy, .in = floats_in(l->addresses->weights, own),
                 .out = floats_in(l->addresses->gradients, own), .scale = 2 * parameter->l2,
                 .accumulate = true);
    }
}

static void emit_update(Lowering *l, const Choice *optimizer, Shard range, Tensor square_sum)
{
    const Addresses *at = l->addresses;
    Update update = {
        .rule = optimizer_rule(optimizer),
        .weights = floats_in(at->weights, range),
        .gradients = floats_in(at->gradients, range),
        .square_sum = square_sum,
        .state = l->inputs.state,
        .alarm = alarm_of(l),
    };
    if (optimizer_has_velocities(optimizer))
        update.velocities = floats_in(at->velocities, range);
    if (optimizer_has_squares(optimizer))
        update.squares = floats_in(at->squares, range);
    emit_op(l, &(Op){.kind = OP_UPDATE, .update = update});
}

/* Weights whose gradients are clipped together, by the norm of that index, if there is one. */
static void update_group(Lowering *l, const Choice *optimizer, const UpdateShare *share, Shard group,
                         int64_t norm)
{
    const bool clips = update_norm_count(l->graph, optimizer) > 0, shared = share->square_sums != NULL;
    const bool measures = l->key->purpose == PURPOSE_NORMS;
    const Tensor square_sum = !clips   ? (Tensor){0}
                              : shared ? tensor_at(share->square_sums + norm, TYPE_F32, 1, 1)
                                       : new_exact_temporary(l, 1, 1);
    for (int i = 0; i < share->shard_count; i++) {
        const Shard own = overlap(group, share->shards[i]);
        if (own.count == 0)
            continue;
        if (clips && (measures || !shared))
            EMIT(l, SQUARE_SUM, square_sum, .in = floats_in(l->addresses->gradients, own), .out = square_sum,
                 .scale = 1, .accumulate = shared);
        if (!measures)
            emit_update(l, optimizer, own, square_sum);
    }
}

static const struct Clipping *clipping_of(const Choice *optimizer)
{
    return &((const Optimizer *)optimizer->spec)->clipping;
}

int64_t update_norm_count(const Graph *graph, const Choice *optimizer)
{
    const struct Clipping *clipping = clipping_of(optimizer);
    return !isnan(clipping->clipnorm) ? graph->parameters.count : !isnan(clipping->global_clipnorm);
}

void lower_update(Lowering *l, const Choice *optimizer, const UpdateShare *share)
{
    const Graph *graph = l->graph;
    const Shard all = {0, graph->trainable_bytes / (int64_t)sizeof(float)};
    const UpdateShare whole = {&all, 1};
    const bool adds_l2 = !share || l->key->purpose == PURPOSE_NORMS;
    const bool clips_each = !isnan(clipping_of(optimizer)->clipnorm);
    share = share ? share : &whole;
    l->layer = "optimizer";
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        if (adds_l2)
            add_l2_gradient(l, parameter, share);
        if (parameter->trainable && clips_each)
            update_group(l, optimizer, share, range_of(parameter), i);
    }
    /* The gaps that align parameters hold zeros in every buffer, and an update leaves them so. */
    if (!clips_each)
        update_group(l, optimizer, share, all, 0);
}
