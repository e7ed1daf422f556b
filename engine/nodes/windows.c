/* The nodes that slide a window: convolution and pooling. */
#include "engine/nodes/fusion.h"
#include "engine/nodes/nodes.h"
#include "engine/nodes/products.h"

static Window window_of(const Lowering *l, const Node *node, Axis height, Axis width)
{
    Shape in = shape_of(l, node->inputs.items[0]), out = shape_of(l, node->outputs.items[0]);
    height.in = in.sizes[0];
    height.out = out.sizes[0];
    width.in = in.rank == 3 ? in.sizes[1] : 1;
    width.out = out.rank == 3 ? out.sizes[1] : 1;
    return (Window){l->examples, height, width};
}

/* A depthwise kernel is stored with its filters over two axes: the channel, and which of that one's. */
static Tensor by_filter(Tensor kernel, int64_t filters)
{
    return tensor_reshaped(kernel, tensor_count(kernel) / filters, filters);
}

/* cuDNN takes a row for each filter. One transposition serves the forward pass and the input's gradient. */
static Tensor filters_of(Lowering *l, const Parameter *kernel, Tensor weights)
{
    Tensor *filters = &l->parameters[kernel->index].filters;
    if (!tensor_present(*filters)) {
        *filters = new_temporary(l, weights.columns, weights.rows);
        EMIT(l, PERMUTE, permute, .in = weights, .out = *filters, .rank = 2,
             .sizes = {weights.rows, weights.columns}, .order = {1, 0});
    }
    return *filters;
}

static void conv_forward(Lowering *l, const Node *node)
{
    const ConvNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    Conv *conv = SAVE(l, node, Conv);
    *conv = (Conv){
        .in = tensor_of(l, in),
        .out = define_value(l, node->outputs.items[0]),
        .kernel = by_filter(weights_of(l, spec->kernel), shape_last(node->outputs.items[0]->shape)),
        .bias = weights_of(l, spec->bias),
        .window = window_of(l, node, spec->height, spec->width),
        .groups = spec->groups,
        .activation = spec->activation,
        .quantization = quantization_of(l, spec->kernel),
    };
    fusion_extend_conv(l, node->outputs.items[0], conv);
    if (l->backend->remote && l->training && in->needs_gradient)
        conv->filters = filters_of(l, spec->kernel, conv->kernel);
    if (in->timeline != NO_TIMELINE) { /* past its end, a sequence must read as zeros */
        conv->in = new_temporary_like(l, conv->in);
        EMIT(l, COPY, copy, .in = tensor_of(l, in), .out = conv->in, .scale = 1, .mask = mask_of(l, in));
    }
    emit_op(l, &(Op){.kind = OP_CONV, .conv = *conv});
}

static void conv_backward(Lowering *l, const Node *node)
{
    const ConvNode *spec = node->spec;
    const Conv *conv = SAVED(l, node, Conv);
    const Value *in = node->inputs.items[0];
    Tensor sum_gradient = emit_sum_gradient(l, node->outputs.items[0], spec->activation, spec->bias);
    if (spec->kernel->trainable)
        EMIT(l, CONV_KERNEL_GRADIENT, conv, .in = conv->in, .out = sum_gradient,
             .kernel = by_filter(weight_gradient_of(l, spec->kernel), conv->out.columns),
             .window = conv->window, .groups = conv->groups,
             .accumulate = gradient_accumulates(l, spec->kernel));
    if (!in->needs_gradient)
        return;
    Tensor in_gradient = new_temporary_like(l, conv->in);
    EMIT(l, CONV_INPUT_GRADIENT, conv, .in = in_gradient, .out = sum_gradient, .kernel = conv->kernel,
         .filters = conv->filters, .window = conv->window, .groups = conv->groups);
    if (in->timeline != NO_TIMELINE)
        EMIT(l, COPY, copy, .in = in_gradient, .out = in_gradient, .scale = 1, .mask = mask_of(l, in));
    add_gradient(l, in, in_gradient);
}

static NodeTraits conv_describe(const Node *node)
{
    const ConvNode *spec = node->spec;
    return (NodeTraits){
        .mixes_steps = true,
        .affine = {spec->kernel, spec->bias},
        .activation = spec->activation,
        .window = &spec->height,
    };
}

const NodeType conv_node = {"conv", conv_forward, conv_backward, conv_describe};

static Window whole_window(const Lowering *l, Shape in)
{
    int64_t height = in.sizes[0], width = shape_count(in) / height / shape_last(in);
    return (Window){l->examples, {height, 1, height, height, 1, 0}, {width, 1, width, width, 1, 0}};
}

static void pool_forward(Lowering *l, const Node *node)
{
    const PoolNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    Pool *pool = SAVE(l, node, Pool);
    *pool = (Pool){
        .in = tensor_of(l, in),
        .out = define_value(l, node->outputs.items[0]),
        .lengths = mask_of(l, in).lengths,
        .window =
            spec->global ? whole_window(l, shape_of(l, in)) : window_of(l, node, spec->height, spec->width),
        .average = spec->average,
    };
    if (l->training && in->needs_gradient && !spec->average) {
        bool few_taps = pool->window.height.size * pool->window.width.size <= UINT8_MAX;
        pool->chosen = program_temporary(l->program, few_taps ? TYPE_U8 : TYPE_I32, pool->out.rows,
                                         pool->out.columns, false);
    }
    emit_op(l, &(Op){.kind = OP_POOL, .pool = *pool});
}

static void pool_backward(Lowering *l, const Node *node)
{
    Pool pool = *SAVED(l, node, Pool);
    pool.in = new_temporary_like(l, pool.in);
    pool.out = gradient_of(l, node->outputs.items[0]);
    emit_op(l, &(Op){.kind = OP_POOL_GRADIENT, .pool = pool});
    add_gradient(l, node->inputs.items[0], pool.in);
}

static NodeTraits pool_describe(const Node *node)
{
    const PoolNode *spec = node->spec;
    return (NodeTraits){
        .mixes_steps = true,
        .picks_values = !spec->average,
        .keeps_range = true,
        .window = spec->global ? NULL : &spec->height,
    };
}

const NodeType pool_node = {"pool", pool_forward, pool_backward, pool_describe};
