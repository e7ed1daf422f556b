/* Finds the nodes that a convolution, a batch norm or a conversion can take over. */
#include "engine/nodes/fusion.h"

#include "engine/nodes/scaling.h"

/*
 * Folding a batch norm takes a pass over the kernel at each run, and saves one over each example's output.
 * The rule leaves the batch size out, so that it does not move a prediction.
 */
enum { MOST_KERNEL_ROWS_A_PIXEL = 8 };

/* Past this, one multiplication and one addition would round away what the separate steps keep. */
static const float largest_shift = 256;

/* The node that alone reads a value, if the two can share a tensor; else NULL. */
static const Node *next_node(const Value *value)
{
    const Node *reader = value->only_reader;
    return reader && reader->outputs.items[0]->exact == value->exact ? reader : NULL;
}

Activation fusion_activation_after(const Value *value)
{
    const Node *next = next_node(value);
    const NodeTraits traits = next ? node_traits(next) : (NodeTraits){0};
    const bool fuses = traits.only_activates && traits.activation.kind != ACTIVATION_SOFTMAX;
    return fuses ? traits.activation : (Activation){ACTIVATION_LINEAR};
}

static bool needs_gradient(const Lowering *l, const Value *value)
{
    return l->training && value->needs_gradient;
}

static bool can_fold(const Lowering *l, const Node *norm, const Conv *conv)
{
    if (!norm || norm->type != &batch_norm_node || needs_gradient(l, norm->outputs.items[0]))
        return false;
    const bool is_fixed = !l->training || ((const NormNode *)norm->spec)->frozen;
    const int64_t pixels = norm->inputs.items[0]->shape.sizes[0] * conv->window.width.out;
    return is_fixed && conv->kernel.type == TYPE_F32 &&
           conv->kernel.rows <= MOST_KERNEL_ROWS_A_PIXEL * pixels;
}

static Tensor emit_normalised(Lowering *l, Norm norm)
{
    norm.out = new_exact_temporary(l, norm.in.rows, norm.in.columns);
    emit_op(l, &(Op){.kind = OP_BATCH_NORM, .norm = norm});
    return norm.out;
}

/* norm(in * kernel + bias) = in * (the kernel, normalised without the shifts) + norm(bias) */
static void fold_batch_norm(Lowering *l, const Node *norm, Conv *conv)
{
    const Tensor zeros = new_exact_temporary(l, 1, conv->kernel.columns);
    emit_zeros(l, zeros);
    Norm scaling = norm_op(l, norm, conv->kernel);
    scaling.moving_mean = zeros;
    scaling.beta = (Tensor){0};
    conv->kernel = emit_normalised(l, scaling);
    conv->bias = emit_normalised(l, norm_op(l, norm, tensor_present(conv->bias) ? conv->bias : zeros));
}

void fusion_extend_conv(Lowering *l, const Value *out, Conv *conv)
{
    if (needs_gradient(l, out) || conv->activation.kind != ACTIVATION_LINEAR)
        return;
    const Node *norm = next_node(out);
    const bool folds = can_fold(l, norm, conv);
    if (folds)
        fold_batch_norm(l, norm, conv);
    conv->activation = fusion_activation_after(folds ? norm->outputs.items[0] : out);
    fuse_readers(l, out, folds + (conv->activation.kind != ACTIVATION_LINEAR));
}

/* False, with nothing changed, if one ChannelScale cannot hold both. */
static bool append_rescaling(ChannelScale *scaling, const RescaleNode *rescale)
{
    const ChannelScale before = scaling->channels ? *scaling : (ChannelScale){1, {1}};
    ChannelScale both = {(int)max64(before.channels, rescale->count)};
    TRY(both.channels <= MAX_CHANNEL_SCALES);
    for (int c = 0; c < both.channels; c++) {
        const float scale = rescale->scale[c % rescale->count];
        both.scale[c] = before.scale[c % before.channels] * scale;
        both.shift[c] = before.shift[c % before.channels] * scale + rescale->shift[c % rescale->count];
        TRY(fabsf(both.shift[c]) <= largest_shift);
    }
    *scaling = both;
    return true;
}

void fusion_extend_convert(Lowering *l, const Value *out, Convert *convert)
{
    int count = 0;
    const Node *next = convert->in.type == TYPE_U8 ? next_node(out) : NULL;
    for (; next && next->type == &rescale_node && append_rescaling(&convert->scaling, next->spec); count++)
        next = next_node(next->outputs.items[0]);
    fuse_readers(l, out, count);
}
