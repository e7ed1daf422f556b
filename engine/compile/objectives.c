/* Lowers what is asked of an output: its predictions and its loss. */
#include "engine/compile/objectives.h"

#include "engine/nodes/masking.h"

void lower_prediction(Lowering *l, const Objective *objective, Tensor predictions)
{
    Tensor output = tensor_of(l, objective->output);
    ActivationKind finish = l->key->purpose == PURPOSE_PREDICT ? objective->delivered : objective->finish;
    if (objective_is_ctc(objective) && l->training) /* no metric of training decodes */
        return;
    if (finish == ACTIVATION_LINEAR || objective_is_ctc(objective))
        emit_copy(l, output, predictions);
    else
        EMIT(l, ACTIVATE, activate, .in = output, .out = predictions, .activation = {finish});
}

/* Each level overwrites the losses of the one before; the host works out their mean. */
static void emit_quantile_losses(Lowering *l, const Objective *objective, Loss whole)
{
    const int64_t width = objective_width(objective);
    for (int64_t level = 0; level < objective->levels.count; level++) {
        Loss loss = whole;
        loss.rule.parameter = (float)objective->levels.items[level];
        loss.output = tensor_columns(whole.output, level * width, width);
        if (l->training)
            loss.gradient = tensor_columns(whole.gradient, level * width, width);
        emit_op(l, &(Op){.kind = OP_LOSS, .loss = loss});
    }
}

static Tensor picked_rows(Lowering *l, Tensor table, Tensor indices)
{
    return tensor_present(table) ? emit_gather(l, table, indices) : table;
}

/* The targets and the results are padded, so the first are packed to match, and the losses unpacked. */
static void emit_packed_loss(Lowering *l, int timeline, Loss loss)
{
    const Tensor places = l->inputs.timelines[timeline].places, losses = loss.losses;
    loss.target = picked_rows(l, loss.target, places);
    loss.row_weights = picked_rows(l, loss.row_weights, places);
    loss.mask = (Mask){l->inputs.timelines[timeline].count, places.rows};
    loss.losses = new_exact_temporary(l, places.rows, losses.columns);
    emit_op(l, &(Op){.kind = OP_LOSS, .loss = loss});
    EMIT(l, GATHER, lookup, .table = loss.losses, .rows = losses,
         .indices = l->inputs.timelines[timeline].indices);
}

static void emit_ctc(Lowering *l, const Objective *objective, Loss loss)
{
    assert(!objective->output->packed);
    EMIT(l, CTC, ctc, .logits = loss.output,
         .mask = {loss.mask.lengths, shape_of(l, objective->output).sizes[0]}, .labels = loss.target,
         .losses = loss.losses, .row_weights = loss.row_weights, .gradient = loss.gradient,
         .scale = loss.scale, .alarm = loss.alarm);
}

/* The op works on the predictions, so its gradient has yet to go back through the link. */
static void emit_dice(Lowering *l, const Objective *objective, Tensor predictions, Loss loss)
{
    const Tensor slopes =
        l->training ? new_exact_temporary(l, predictions.rows, predictions.columns) : (Tensor){0};
    EMIT(l, DICE, dice, predictions, loss.target, predictions.rows / l->examples,
         loss_pools_classes(&objective->loss), loss.losses, loss.row_weights, slopes, loss.scale, loss.alarm);
    if (l->training)
        EMIT(l, ACTIVATE_GRADIENT, activate_gradient, .saved = predictions, .out_gradient = slopes,
             .in_gradient = loss.gradient, .activation = {objective->finish});
}

/* Classes travel as floats from 1 up, so that the zeros which come in from outside end up as NO_CLASS. */
static Tensor emit_moved_masks(Lowering *l, const MaskMoves *moves, Tensor stored, Tensor out)
{
    Tensor masks = new_exact_temporary(l, tensor_count(stored), 1);
    EMIT(l, CONVERT, convert, stored, tensor_reshaped(masks, stored.rows, stored.columns),
         {1, {1}, {-NO_CLASS}});
    for (const MaskMove *move = moves->steps.items; move < moves->steps.items + moves->steps.count; move++) {
        if (move->random && !l->training)
            continue;
        const Tensor before = masks;
        masks = new_exact_temporary(
            l, move->random ? before.rows : l->examples * move->down.out * move->across.out, 1);
        if (move->random)
            move->random->type->move_mask(l, move->random, before, masks);
        else
            EMIT(l, RESAMPLE, resample, before, masks, l->examples, move->down, move->across);
    }
    const int64_t pixels = out.rows / l->examples;
    EMIT(l, CONVERT, convert, tensor_reshaped(masks, l->examples, pixels),
         tensor_reshaped(out, l->examples, pixels), {1, {1}, {NO_CLASS}});
    return out;
}

/* Masked steps get no gradient, and the host leaves them out of the scores. */
static void apply_step_mask(Lowering *l, const Value *mask, int index, Loss *loss)
{
    emit_copy(l, tensor_of(l, mask), l->results.objectives[index].kept);
    if (!l->training)
        return;
    const Tensor weights = emit_mask_weights(l, mask);
    if (tensor_present(loss->row_weights))
        EMIT(l, COMBINE, combine, .a = weights, .b = loss->row_weights, .out = weights, .multiply = true);
    loss->row_weights = weights;
}

void lower_loss(Lowering *l, const Objective *objective, int index)
{
    Tensor output = tensor_of(l, objective->output), target = l->inputs.fields[objective->field];
    const int64_t rows = l->results.objectives[index].losses.rows;
    if (mask_moves_apply(&objective->moves, l->training))
        target = emit_moved_masks(l, &objective->moves, target, l->results.objectives[index].masks);
    Loss loss = {
        .rule = objective->rule,
        .output = output,
        .target = tensor_in_rows(target, rows),
        .mask = mask_of(l, objective->output),
        .losses = l->results.objectives[index].losses,
    };
    if (l->training) {
        if (objective->class_weights)
            loss.class_weights =
                tensor_at(l->addresses->class_weights[index], TYPE_F32, 1, objective->target->classes.count);
        loss.gradient = new_temporary_like(l, output);
        loss.scale = tensor_rows(l->inputs.loss_scales, index, 1);
        loss.row_weights = l->inputs.weights[index];
        loss.alarm = alarm_of(l);
    }
    if (objective->step_mask)
        apply_step_mask(l, objective->step_mask, index, &loss);
    if (objective->levels.count > 0)
        emit_quantile_losses(l, objective, loss);
    else if (objective_is_ctc(objective))
        emit_ctc(l, objective, loss);
    else if (loss_type(&objective->loss)->is_dice)
        emit_dice(l, objective, l->results.objectives[index].predictions, loss);
    else if (objective->output->packed)
        emit_packed_loss(l, objective->output->timeline, loss);
    else
        emit_op(l, &(Op){.kind = OP_LOSS, .loss = loss});
    if (l->training)
        add_gradient(l, objective->output, loss.gradient);
}
