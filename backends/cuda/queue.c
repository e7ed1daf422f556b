/* Hands each op to the code that queues it, and shares out its workspace. */
#include "backends/cuda/kernels/kernels.h"

static void (*const queuers[OP_KIND_COUNT])(Queue *queue, const Op *op) = {
    [OP_FILL] = queue_fill,
    [OP_COPY] = queue_copy,
    [OP_CONVERT] = queue_convert,
    [OP_COMBINE] = queue_combine,
    [OP_SCALE_VECTORS] = queue_scale_vectors,
    [OP_SCALE_VECTORS_GRADIENT] = queue_scale_vectors_gradient,
    [OP_PERMUTE] = queue_permute,
    [OP_RESAMPLE] = queue_resample,
    [OP_RESAMPLE_GRADIENT] = queue_resample_gradient,
    [OP_GATHER] = queue_gather,
    [OP_SCATTER] = queue_scatter,
    [OP_MARK] = queue_mark,
    [OP_SIFT] = queue_sift,
    [OP_SINUSOIDS] = queue_sinusoids,
    [OP_PIECEWISE] = queue_piecewise,
    [OP_PIECEWISE_GRADIENT] = queue_piecewise_gradient,
    [OP_ACTIVATE] = queue_activate,
    [OP_ACTIVATE_GRADIENT] = queue_activate_gradient,
    [OP_DROPOUT] = queue_dropout,
    [OP_AUGMENT] = queue_augment,
    [OP_WARP] = queue_warp,
    [OP_RECOLOUR] = queue_recolour,
    [OP_PACK] = queue_pack,
    [OP_MATMUL] = queue_matmul,
    [OP_CONV] = queue_convolution,
    [OP_CONV_INPUT_GRADIENT] = queue_convolution,
    [OP_CONV_KERNEL_GRADIENT] = queue_convolution,
    [OP_POOL] = queue_pool,
    [OP_POOL_GRADIENT] = queue_pool_gradient,
    [OP_BATCH_NORM] = queue_batch_norm,
    [OP_BATCH_NORM_GRADIENT] = queue_batch_norm_gradient,
    [OP_LAYER_NORM] = queue_layer_norm,
    [OP_LAYER_NORM_GRADIENT] = queue_layer_norm_gradient,
    [OP_RESPONSE_NORM] = queue_response_norm,
    [OP_RESPONSE_NORM_GRADIENT] = queue_response_norm_gradient,
    [OP_LSTM_CELL] = queue_lstm_cell,
    [OP_LSTM_CELL_GRADIENT] = queue_lstm_cell_gradient,
    [OP_GRU_CELL] = queue_gru_cell,
    [OP_GRU_CELL_GRADIENT] = queue_gru_cell_gradient,
    [OP_SIMPLE_CELL] = queue_simple_cell,
    [OP_SIMPLE_CELL_GRADIENT] = queue_simple_cell_gradient,
    [OP_ATTENTION] = queue_attention,
    [OP_ATTENTION_GRADIENT] = queue_attention_gradient,
    [OP_MULTI_HEAD] = queue_multi_head,
    [OP_MULTI_HEAD_GRADIENT] = queue_multi_head_gradient,
    [OP_CACHED_HEADS] = queue_cached_heads,
    [OP_LOSS] = queue_loss,
    [OP_DICE] = queue_dice,
    [OP_CTC] = queue_ctc,
    [OP_SQUARE_SUM] = queue_square_sum,
    [OP_UPDATE] = queue_update,
    [OP_BEAM_STEP] = queue_beam_step,
};

void queue_op(Queue *queue)
{
    queuers[queue->op->kind](queue, queue->op);
}

void queue_note_refusal(Queue *queue, const char *library)
{
    Device *device = queue->device;
    if (!queue_is_live(queue) || device->has_told_of_refusal)
        return;
    device->has_told_of_refusal = true;
    report_note(device->reporter, "%s refuses a %s of layer '%s', so a much slower kernel does it", library,
                op_name(queue->op->kind), queue->op->layer);
}

Tensor queue_scratch(Queue *queue, ElementType type, int64_t rows, int64_t columns)
{
    char *start = queue->stream ? queue->op->workspace.data : NULL;
    Tensor scratch = tensor_at(start ? start + queue->used : NULL, type, rows, columns);
    queue->used += round_up(size_product(tensor_count(scratch), element_bytes(type)), 256);
    queue->most_used = max64(queue->most_used, queue->used);
    return scratch;
}
