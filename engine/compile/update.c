/* Lowers the optimizer's step: l2 gradients, clipping, the update over the flat buffers, and the weights'
 * average. */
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

static bool updated_alike(const Parameter *a, const Parameter *b)
{
    return a->rate_factor == b->rate_factor && a->spares_weight_decay == b->spares_weight_decay &&
           a->l1_decay == b->l1_decay;
}

/* All parameters in the range are updated as `like` is. */
static void emit_update(Lowering *l, const Choice *optimizer, Shard range, Tensor square_sum,
                        const Parameter *like)
{
    const Addresses *at = l->addresses;
    Update update = {
        .rule = optimizer_rule(optimizer),
        .weights = floats_in(at->weights, range),
        .gradients = floats_in(at->gradients, range),
        .square_sum = square_sum,
        .state = tensor_rows(l->inputs.update_states, like->rate_factor, 1),
        .alarm = alarm_of(l),
    };
    update.rule.l1_decay = like->l1_decay;
    if (like->spares_weight_decay)
        update.rule.weight_decay = 0;
    if (optimizer_has_velocities(optimizer))
        update.velocities = floats_in(at->velocities, range);
    if (optimizer_has_squares(optimizer))
        update.squares = floats_in(at->squares, range);
    emit_op(l, &(Op){.kind = OP_UPDATE, .update = update});
}

/* From a parameter's start to the next one's. The gap holds zeros in every buffer, and stays so. */
static Shard aligned_range_of(const Parameter *parameter)
{
    const int64_t bytes = round_up(parameter_bytes(parameter), ARENA_ALIGNMENT);
    return (Shard){range_of(parameter).first, bytes / (int64_t)sizeof(float)};
}

/* An update for each stretch of `range` whose parameters are updated alike. */
static void emit_updates(Lowering *l, const Choice *optimizer, Shard range, Tensor square_sum)
{
    Shard stretch = {range.first};
    const Parameter *like = NULL;
    for (int64_t i = 0; i < l->graph->parameters.count; i++) {
        const Parameter *parameter = l->graph->parameters.items[i];
        const Shard part = overlap(aligned_range_of(parameter), range);
        if (part.count == 0)
            continue;
        if (like && !updated_alike(parameter, like)) {
            emit_update(l, optimizer, stretch, square_sum, like);
            stretch = (Shard){part.first};
        }
        stretch.count += part.count;
        like = parameter;
    }
    if (like)
        emit_update(l, optimizer, stretch, square_sum, like);
}

/*
 * average += share * (weights - average). That is a step of SGD at a rate of -share, with a weight decay of
 * -1 and the weights for gradients; as an Update, it takes one pass, reads its share anew and obeys the
 * alarm.
 */
static void emit_average(Lowering *l, Shard range)
{
    if (l->addresses->averages && range.count > 0)
        EMIT(l, UPDATE, update, .rule = {UPDATE_SGD, .weight_decay = -1, .clip_value = INFINITY},
             .weights = floats_in(l->addresses->averages, range),
             .gradients = floats_in(l->addresses->weights, range),
             .state = tensor_rows(l->inputs.update_states, l->graph->rate_factors.count, 1),
             .alarm = alarm_of(l));
}

/* An op for each stretch of moving statistics. What never changes is left out, as rounding would wear it. */
static void average_statistics(Lowering *l)
{
    Shard stretch = {0};
    for (int64_t i = 0; i < l->graph->parameters.count; i++) {
        const Parameter *parameter = l->graph->parameters.items[i];
        if (!parameter->moving)
            continue;
        const Shard range = aligned_range_of(parameter);
        if (range.first != stretch.first + stretch.count) {
            emit_average(l, stretch);
            stretch = (Shard){range.first};
        }
        stretch.count += range.count;
    }
    emit_average(l, stretch);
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
            emit_updates(l, optimizer, own, square_sum);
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

int64_t update_state_count(const Graph *graph)
{
    return graph->rate_factors.count + 1;
}

void update_write_states(const Graph *graph, StepState state, double average_decay, Tensor states)
{
    StepState *rows = states.data;
    for (int64_t i = 0; i < graph->rate_factors.count; i++) {
        rows[i] = state;
        rows[i].learning_rate *= graph->rate_factors.items[i];
        rows[i].corrected_rate *= graph->rate_factors.items[i];
    }
    /* The newest step's share of a weighted mean over all steps so far, in which the start has no part. */
    const double share = (1 - average_decay) / (1 - pow(average_decay, (double)state.step + 1));
    rows[graph->rate_factors.count] = (StepState){.learning_rate = (float)-share};
}

static bool takes_statistics(const Op *op)
{
    return op->kind == OP_BATCH_NORM && !op->norm.frozen;
}

void update_take_batch_statistics(Program *program)
{
    for (Op *op = program->ops; op < program->ops + program->count; op++) {
        if (!takes_statistics(op))
            continue;
        float uses = 0; /* of shared statistics so far, which get the mean of all */
        for (const Op *earlier = program->ops; earlier < op; earlier++)
            uses += takes_statistics(earlier) && earlier->norm.moving_mean.data == op->norm.moving_mean.data;
        op->norm.momentum = uses / (uses + 1);
    }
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
    if (!clips_each)
        update_group(l, optimizer, share, all, 0);
    if (l->key->purpose == PURPOSE_NORMS)
        return;
    for (int i = 0; i < share->shard_count; i++)
        emit_average(l, share->shards[i]);
    average_statistics(l);
}
