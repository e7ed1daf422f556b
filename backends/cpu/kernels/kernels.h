/* The kernel of every op, by the file that holds it, and the row functions that they share. */
#pragma once

#include "backends/cpu/kernels/blocks.h"
#include "engine/core/random.h"

typedef void Run(const Cpu *cpu, const Op *op);
typedef int64_t WorkspaceBytes(const Op *op);

/* elementwise.c */
Run run_fill, run_copy, run_convert, run_combine;

/* scale_vectors.c */
Run run_scale_vectors;

/* masking.c */
Run run_mark, run_sift;

/* sinusoids.c */
Run run_sinusoids;

/* layout.c */
Run run_permute, run_gather, run_scatter;

/* resample.c */
Run run_resample, run_resample_gradient;

/* activation.c */
Run run_activate, run_activate_gradient;
WorkspaceBytes activate_gradient_workspace;
void activate_row(Activation activation, const float *in, float *out, int64_t count); /* not softmax */
void activate_in_place(Activation activation, Tensor tensor);                         /* nor this */
void softmax_rows(Tensor in, Tensor out);
/* The sum of e^(x - maximum). `terms` is optional, and may be `row`. */
float shifted_exp_sum(const float *row, float maximum, int64_t count, float *terms);

/* noise.c */
Run run_dropout, run_augment;
uint64_t draw_row_key(const Draw *draw, int64_t row);

/* Which lanes dropout keeps: dropout_factor in integers, from the halves of each lane's key. */
INLINE Integers keeps(Words key_lows, Words key_highs, uint32_t element, uint32_t threshold)
{
    Words x = key_lows + element * RANDOM_ELEMENT_STEP;
    RANDOM_SCRAMBLE(x, key_highs);
    return (Integers)x >= (int32_t)threshold;
}

/* distort.c */
Run run_warp, run_recolour;

/* matmul.c */
Run run_pack, run_matmul;
WorkspaceBytes pack_workspace, matmul_workspace;
extern const DotKernel dot_pack_kernel, dot_matmul_kernel;
extern const UpdatingKernel updating_kernel;

/* conv.c */
Run run_conv;
WorkspaceBytes conv_workspace;
extern const DotKernel dot_conv_kernel;

/* depthwise.c */
Run run_depthwise;
WorkspaceBytes depthwise_workspace;
bool depthwise_suits(const Op *op);

/* separable.c */
extern const SeparableKernel separable_kernel;

/* winograd.c */
Run run_winograd;
WorkspaceBytes winograd_workspace;
bool winograd_suits(const Op *op);
double winograd_cost(const Op *op); /* in multiplications, for an op that it suits */

/* winograd_integer.c */
Run run_integer_winograd;
WorkspaceBytes integer_winograd_workspace;
bool integer_winograd_suits(const Op *op);

/* pool.c */
Run run_pool, run_pool_gradient;

/* batch_norm.c */
Run run_batch_norm, run_batch_norm_gradient;
WorkspaceBytes batch_norm_workspace;

/* layer_norm.c */
Run run_layer_norm, run_layer_norm_gradient;
WorkspaceBytes norm_gradient_workspace; /* of both kinds */

/* piecewise.c */
Run run_piecewise;

/* response_norm.c */
Run run_response_norm, run_response_norm_gradient;
WorkspaceBytes response_norm_gradient_workspace;

/* cell.c */
Run run_cell, run_cell_gradient;

/* simple_cell.c */
Run run_simple_cell, run_simple_cell_gradient;

/* attention.c */
Run run_attention, run_attention_gradient;
WorkspaceBytes attention_gradient_workspace;

/* multi_head.c */
Run run_multi_head, run_multi_head_gradient;

/* cached_heads.c */
Run run_cached_heads;
WorkspaceBytes cached_heads_workspace;

/* loss.c */
Run run_loss;

/* ctc.c */
Run run_dice;
Run run_ctc;
WorkspaceBytes ctc_workspace;

/* update.c */
Run run_square_sum, run_update;
WorkspaceBytes square_sum_workspace;
bool update_is_stopped(const Update *update); /* by its alarm */
/* `count` of its weights from `first`, by these gradients in place of its own. It fetches those `ahead`. */
void update_weights(const Update *update, int64_t first, const float *gradients, int64_t count,
                    int64_t ahead);

/* beam.c */
Run run_beam_step;
WorkspaceBytes beam_step_workspace;
