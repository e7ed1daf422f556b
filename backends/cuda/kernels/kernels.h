/* What the host code may ask of our own kernels. */
#pragma once

#include "backends/cuda/queue.h"

bool kernels_can_start_early(Device *device);

void queue_fill(Queue *queue, const Op *op);
void queue_copy(Queue *queue, const Op *op);
void queue_convert(Queue *queue, const Op *op);
void queue_mark(Queue *queue, const Op *op);
void queue_sift(Queue *queue, const Op *op);
void queue_sinusoids(Queue *queue, const Op *op);
void queue_combine(Queue *queue, const Op *op);
void queue_scale_vectors(Queue *queue, const Op *op);
void queue_scale_vectors_gradient(Queue *queue, const Op *op);
void queue_permute(Queue *queue, const Op *op);
void queue_resample(Queue *queue, const Op *op);
void queue_resample_gradient(Queue *queue, const Op *op);
void queue_gather(Queue *queue, const Op *op);
void queue_scatter(Queue *queue, const Op *op);
void queue_piecewise(Queue *queue, const Op *op);
void queue_piecewise_gradient(Queue *queue, const Op *op);
void queue_activate(Queue *queue, const Op *op);
void queue_activate_gradient(Queue *queue, const Op *op);
void queue_dropout(Queue *queue, const Op *op);
void queue_augment(Queue *queue, const Op *op);
void queue_warp(Queue *queue, const Op *op);
void queue_recolour(Queue *queue, const Op *op);
void queue_pool(Queue *queue, const Op *op);
void queue_pool_gradient(Queue *queue, const Op *op);
void queue_batch_norm(Queue *queue, const Op *op);
void queue_batch_norm_gradient(Queue *queue, const Op *op);
void queue_layer_norm(Queue *queue, const Op *op);
void queue_layer_norm_gradient(Queue *queue, const Op *op);
void queue_response_norm(Queue *queue, const Op *op);
void queue_response_norm_gradient(Queue *queue, const Op *op);
void queue_lstm_cell(Queue *queue, const Op *op);
void queue_lstm_cell_gradient(Queue *queue, const Op *op);
void queue_gru_cell(Queue *queue, const Op *op);
void queue_gru_cell_gradient(Queue *queue, const Op *op);
void queue_simple_cell(Queue *queue, const Op *op);
void queue_simple_cell_gradient(Queue *queue, const Op *op);
void queue_attention(Queue *queue, const Op *op);
void queue_attention_gradient(Queue *queue, const Op *op);
void queue_multi_head(Queue *queue, const Op *op);
void queue_multi_head_gradient(Queue *queue, const Op *op);
void queue_cached_heads(Queue *queue, const Op *op);
void queue_loss(Queue *queue, const Op *op);
void queue_dice(Queue *queue, const Op *op);
void queue_ctc(Queue *queue, const Op *op);
void queue_square_sum(Queue *queue, const Op *op);
void queue_update(Queue *queue, const Op *op);
void queue_beam_step(Queue *queue, const Op *op);

/* out = activation(sums + bias + (accumulate ? out : 0)). With only the first two given, it is a cast. */
typedef struct {
    Tensor sums, out, bias;
    Activation activation;
    bool accumulate;
} Tail;

void queue_tail(Queue *queue, Tail tail);

void queue_transpose(Queue *queue, Tensor in, Tensor out);

/* A float product in one launch, without tensor cores. `a` spans fewer than 2^30 elements. */
void queue_small_product(Queue *queue, const Matmul *product);

/* Whole ops by plain loops: for int8, whose sums must be exact, and for what the libraries refuse. */
void queue_direct_matmul(Queue *queue, const Matmul *product);
void queue_direct_convolution(Queue *queue, OpKind kind, const Conv *conv);

/*
 * A convolution restated with its padding written out as zeros, and with each block of fold_height x
 * fold_width pixels as one pixel, whose channels are (y in the block, x in the block, channel), then zeros.
 * Blocks start a step apart. Only those that do not overlap can be collected.
 */
typedef struct {
    Window from, to;
    int64_t fold_height, fold_width, step_height, step_width, channels;
} Spread;

/* Spreading goes from our layout to cuDNN's, and collecting brings a gradient back. */
void queue_spread_images(Queue *queue, Spread spread, Tensor images, Tensor spread_images);
void queue_collect_images(Queue *queue, Spread spread, Tensor spread_images, Tensor images, bool accumulate);
void queue_spread_kernel(Queue *queue, Spread spread, Tensor kernel, Tensor filters);
void queue_collect_kernel(Queue *queue, Spread spread, Tensor filters, Tensor kernel, bool accumulate);
