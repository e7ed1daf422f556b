/* The normalisation nodes. */
#include "engine/nodes/fusion.h"
#include "engine/nodes/masking.h"
#include "engine/nodes/scaling.h"

/* In time_distributed the real frames come first, so they are masked as if they were one example's steps. */
static Mask statistics_mask(Lowering *l, ValueList inputs)
{
    const Value *value = inputs.items[0];
    if (inputs.count > 1 && l->training)
        return emit_row_mask(l, inputs.items[1]);
    if (value->packed) /* it has no padding between its sequences */
        return (Mask){0};
    if (tensor_present(l->frames.count))
        return (Mask){l->frames.count, l->examples, rows_of(l, value) / l->examples};
    return mask_of(l, value);
}

static Tensor constant_row(Lowering *l, int64_t columns, float value)
{
    const Tensor row = new_exact_temporary(l, 1, columns);
    EMIT(l, FILL, fill, .out = row, .value = value);
    return row;
}

Norm norm_op(Lowering *l, const Node *node, Tensor in)
{
    const NormNode *spec = node->spec;
    const bool by_batch = node->type != &layer_norm_node;
    const int64_t rows = by_batch ? 1 : in.rows, columns = by_batch ? in.columns : 1;
    return (Norm){
        .in = in,
        .gamma = weights_of(l, spec->gamma),
        .beta = weights_of(l, spec->beta),
        .moving_mean = weights_of(l, spec->moving_mean),
        .moving_variance = weights_of(l, spec->moving_variance),
        .mean = new_exact_temporary(l, rows, columns),
        .inverse_deviation = new_exact_temporary(l, rows, columns),
        .epsilon = spec->epsilon,
        .momentum = spec->momentum,
        .frozen = by_batch && (spec->frozen || !l->training),
    };
}

static void norm_forward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    const bool by_batch = node->type != &layer_norm_node;
    const ActivationKind next = fusion_activation_after(out).kind;
    Norm *norm = SAVE(l, node, Norm);
    *norm = norm_op(l, node, tensor_of(l, in));
    norm->out = define_value(l, out);
    if (by_batch)
        norm->mask = statistics_mask(l, node->inputs);
    if (by_batch && is_rectifier(next)) {
        norm->rectifier = next;
        fuse_readers(l, out, 1);
    }
    if (node->type == &channel_affine_node) { /* a batch norm whose statistics change nothing */
        norm->moving_mean = constant_row(l, norm->in.columns, 0);
        norm->moving_variance = constant_row(l, norm->in.columns, 1);
    }
    emit_op(l, &(Op){.kind = by_batch ? OP_BATCH_NORM : OP_LAYER_NORM, .norm = *norm});
}

/* The op has one flag for both gradients, so if only one must be added to, the other starts from zeros. */
static bool accumulate_together(Lowering *l, const Parameter *gamma, const Parameter *beta)
{
    const bool adds_gamma = gradient_accumulates(l, gamma), adds_beta = gradient_accumulates(l, beta);
    const Tensor unwritten = weight_gradient_of(l, adds_gamma ? beta : gamma);
    if (adds_gamma != adds_beta && tensor_present(unwritten))
        emit_zeros(l, unwritten);
    return adds_gamma || adds_beta;
}

static void norm_backward(Lowering *l, const Node *node)
{
    const NormNode *spec = node->spec;
    const Norm *norm = SAVED(l, node, Norm);
    const Value *in = node->inputs.items[0];
    NormGradient gradient = {
        .in = norm->in,
        .gamma = norm->gamma,
        .mean = norm->mean,
        .inverse_deviation = norm->inverse_deviation,
        .out_gradient = gradient_of(l, node->outputs.items[0]),
        .in_gradient = in->needs_gradient ? gradient_room(l, node->outputs.items[0]) : (Tensor){0},
        .gamma_gradient = weight_gradient_of(l, spec->gamma),
        .beta_gradient = weight_gradient_of(l, spec->beta),
        .frozen = norm->frozen,
        .accumulate = accumulate_together(l, spec->gamma, spec->beta),
        .mask = norm->mask,
        .rectifier = norm->rectifier,
        .beta = norm->rectifier == ACTIVATION_LINEAR ? (Tensor){0} : norm->beta,
    };
    OpKind kind = node->type == &layer_norm_node ? OP_LAYER_NORM_GRADIENT : OP_BATCH_NORM_GRADIENT;
    emit_op(l, &(Op){.kind = kind, .norm_gradient = gradient});
    add_gradient(l, in, gradient.in_gradient);
}

static NodeTraits batch_norm_describe(const Node *node)
{
    const bool takes_statistics = !((const NormNode *)node->spec)->frozen;
    return (NodeTraits){.mixes_steps = takes_statistics, .mixes_examples = takes_statistics};
}

static NodeTraits layer_norm_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.cheap_to_repeat = true};
}

const NodeType batch_norm_node = {"batch_norm", norm_forward, norm_backward, batch_norm_describe};
const NodeType layer_norm_node = {"layer_norm", norm_forward, norm_backward, layer_norm_describe};
const NodeType channel_affine_node = {"channel_affine", norm_forward, norm_backward};
const NodeType standardize_node = {"standardize", norm_forward, norm_backward, .adapt = standardize_adapt};

static void response_norm_forward(Lowering *l, const Node *node)
{
    ResponseNorm norm = *(const ResponseNorm *)node->spec;
    norm.in = tensor_of(l, node->inputs.items[0]);
    norm.out = define_value(l, node->outputs.items[0]);
    emit_op(l, &(Op){.kind = OP_RESPONSE_NORM, .response_norm = norm});
}

static void response_norm_backward(Lowering *l, const Node *node)
{
    ResponseNorm norm = *(const ResponseNorm *)node->spec;
    norm.in = tensor_of(l, node->inputs.items[0]);
    norm.out = gradient_of(l, node->outputs.items[0]);
    norm.in_gradient = new_temporary_like(l, norm.in);
    emit_op(l, &(Op){.kind = OP_RESPONSE_NORM_GRADIENT, .response_norm = norm});
    add_gradient(l, node->inputs.items[0], norm.in_gradient);
}

const NodeType response_norm_node = {"response_norm", response_norm_forward, response_norm_backward};
