/* Binds values, gradients and parameters to tensors, and walks nodes forwards and backwards. */
#include "engine/graph/lowering.h"

enum { LONG_SEQUENCE = 2048 };

void emit_op(Lowering *l, Op *op)
{
    Backend *backend = l->backend;
    int64_t bytes = backend->workspace_bytes(backend, op);
    op->layer = l->layer;
    if (bytes > 0)
        op->workspace = program_temporary(l->program, TYPE_U8, 1, bytes, false);
    if (bytes > 0 || op->kind != OP_PACK)
        program_append(l->program, op);
}

void emit_zeros(Lowering *l, Tensor out)
{
    EMIT(l, FILL, fill, .out = out);
}

void emit_copy(Lowering *l, Tensor in, Tensor out)
{
    EMIT(l, COPY, copy, .in = in, .out = out, .scale = 1);
}

void emit_sum(Lowering *l, Tensor a, Tensor b, Tensor out)
{
    EMIT(l, COMBINE, combine, .a = a, .b = b, .out = out);
}

Tensor emit_gather(Lowering *l, Tensor table, Tensor indices)
{
    Tensor rows = program_temporary(l->program, table.type, indices.rows, table.columns, false);
    EMIT(l, GATHER, lookup, .table = table, .rows = rows, .indices = indices);
    return rows;
}

Tensor new_temporary(Lowering *l, int64_t rows, int64_t columns)
{
    bool half = l->backend->remote && l->backend->precision == PRECISION_BF16;
    return program_temporary(l->program, half ? TYPE_BF16 : TYPE_F32, rows, columns, false);
}

Tensor new_exact_temporary(Lowering *l, int64_t rows, int64_t columns)
{
    return program_temporary(l->program, TYPE_F32, rows, columns, false);
}

Tensor new_temporary_like(Lowering *l, Tensor model)
{
    return new_temporary(l, model.rows, model.columns);
}

Shape shape_of(const Lowering *l, const Value *value)
{
    return extent_shape(&l->key->extent, value->shape, value->timeline);
}

int64_t rows_of(const Lowering *l, const Value *value)
{
    const Shape shape = shape_of(l, value);
    if (value->packed)
        return l->key->extent.frames[value->timeline];
    return size_product(l->examples, shape_count(shape) / shape_last(shape));
}

Mask mask_of(const Lowering *l, const Value *value)
{
    if (value->timeline == NO_TIMELINE)
        return (Mask){0};
    const Shape shape = value->shape;
    return (Mask){l->inputs.timelines[value->timeline].lengths, l->key->extent.steps[value->timeline],
                  shape.rank > 2 ? shape_count(shape) / shape.sizes[0] / shape_last(shape) : 1};
}

static Tensor shaped_for(const Lowering *l, const Value *value, Tensor tensor)
{
    int64_t columns = shape_last(shape_of(l, value));
    return tensor_reshaped(tensor, tensor_count(tensor) / columns, columns);
}

Tensor tensor_of(const Lowering *l, const Value *value)
{
    return l->bindings[value->index].tensor;
}

Tensor define_value(Lowering *l, const Value *value)
{
    const int64_t rows = rows_of(l, value), columns = shape_last(shape_of(l, value));
    Tensor tensor = value->type == TYPE_F32 && !value->exact
                        ? new_temporary(l, rows, columns)
                        : program_temporary(l->program, value->type, rows, columns, false);
    l->bindings[value->index] = (Binding){tensor};
    return tensor;
}

void define_value_as(Lowering *l, const Value *value, Tensor tensor)
{
    l->bindings[value->index] = (Binding){shaped_for(l, value, tensor)};
}

void fuse_readers(Lowering *l, const Value *value, int count)
{
    l->bindings[value->index].fused_readers = count;
}

Tensor draw_view(const Lowering *l, const Value *value, Tensor tensor)
{
    int64_t rows = value->packed ? tensor.rows : l->examples * max64(1, mask_of(l, value).steps);
    return tensor_in_rows(tensor, rows);
}

Draw draw_of_examples(const Lowering *l, uint32_t stream)
{
    return (Draw){l->inputs.state, l->frames.places, stream, max64(1, l->frames.steps)};
}

Draw draw_of(const Lowering *l, const Value *value, uint32_t stream)
{
    if (value->timeline == NO_TIMELINE)
        return draw_of_examples(l, stream);
    const Tensor places = value->packed ? l->inputs.timelines[value->timeline].places : (Tensor){0};
    return (Draw){l->inputs.state, places, stream, mask_of(l, value).steps};
}

Tensor gradient_of(const Lowering *l, const Value *value)
{
    return l->bindings[value->index].gradient;
}

Tensor gradient_room(Lowering *l, const Value *value)
{
    const Binding *binding = &l->bindings[value->index];
    return binding->shares_gradient ? new_temporary_like(l, binding->gradient) : binding->gradient;
}

static void receive_gradient(Lowering *l, const Value *value, Tensor gradient, bool shared)
{
    if (!value->needs_gradient)
        return;
    Binding *binding = &l->bindings[value->index];
    gradient = shaped_for(l, value, gradient);
    if (tensor_present(binding->gradient)) {
        Tensor sum = shared ? gradient_room(l, value) : gradient;
        emit_sum(l, binding->gradient, gradient, sum);
        gradient = sum;
        shared = false;
    }
    binding->gradient = gradient;
    binding->shares_gradient = shared;
}

void add_gradient(Lowering *l, const Value *value, Tensor gradient)
{
    receive_gradient(l, value, gradient, false);
}

void share_gradient(Lowering *l, const Value *value, Tensor gradient)
{
    receive_gradient(l, value, gradient, true);
}

void pass_gradient(Lowering *l, const Value *from, const Value *to)
{
    const Binding *binding = &l->bindings[from->index];
    receive_gradient(l, to, binding->gradient, binding->shares_gradient);
}

static Tensor parameter_in(char *block, const Parameter *parameter)
{
    int64_t columns = shape_last(parameter->shape);
    return tensor_at(block ? block + parameter->offset : NULL, parameter->type,
                     shape_count(parameter->shape) / columns, columns);
}

Tensor weights_of(const Lowering *l, const Parameter *parameter)
{
    return parameter ? parameter_in(l->addresses->weights, parameter) : (Tensor){0};
}

Tensor weight_gradient_of(const Lowering *l, const Parameter *parameter)
{
    if (!parameter || !parameter->trainable)
        return (Tensor){0};
    return parameter_in(l->addresses->gradients, parameter);
}

bool gradient_accumulates(Lowering *l, const Parameter *parameter)
{
    if (!parameter || !parameter->trainable)
        return false;
    ParameterState *state = &l->parameters[parameter->index];
    const bool accumulates = l->key->accumulates || state->gradient_written;
    state->gradient_written = true;
    return accumulates;
}

Quantization quantization_of(const Lowering *l, const Parameter *kernel)
{
    return (Quantization){weights_of(l, kernel->scales), kernel->input_scale, kernel->input_zero};
}

Tensor alarm_of(const Lowering *l)
{
    char *gradients = l->addresses->gradients;
    return tensor_at(gradients ? gradients + l->graph->trainable_bytes : NULL, TYPE_F32, 1, 1);
}

static bool is_fused(const Lowering *l, const Node *node)
{
    return node->inputs.count > 0 && l->bindings[node->inputs.items[0]->index].fused_readers > 0;
}

static void run_forward_rule(Lowering *l, const Node *node)
{
    if (!is_fused(l, node)) {
        node->type->forward(l, node);
        return;
    }
    const Binding *in = &l->bindings[node->inputs.items[0]->index];
    define_value_as(l, node->outputs.items[0], in->tensor);
    fuse_readers(l, node->outputs.items[0], in->fused_readers - 1);
}

void lower_forward(Lowering *l, NodeList nodes)
{
    for (int64_t i = 0; i < nodes.count; i++) {
        l->layer = nodes.items[i]->layer;
        if (node_is_used(nodes.items[i]))
            run_forward_rule(l, nodes.items[i]);
    }
}

static bool has_gradient(const Lowering *l, const Node *node)
{
    for (int64_t i = 0; i < node->outputs.count; i++)
        if (tensor_present(gradient_of(l, node->outputs.items[i])))
            return true;
    return false;
}

/*
 * Micro-batches cannot cut one long sequence, so memory is saved another way: what is cheap to compute is not
 * kept from the forward pass. The results are the same.
 */
static void recompute_if_long(Lowering *l, const Value *value)
{
    Binding *binding = &l->bindings[value->index];
    const Binding before = *binding;
    if (before.recomputed || value->shape.rank != 2 || shape_of(l, value).sizes[0] < LONG_SEQUENCE ||
        !value->producer || !node_traits(value->producer).cheap_to_repeat)
        return;
    run_forward_rule(l, value->producer);
    *binding = (Binding){binding->tensor, before.gradient, before.shares_gradient, .recomputed = true};
}

void lower_backward(Lowering *l, NodeList nodes)
{
    for (int64_t i = nodes.count - 1; i >= 0; i--) {
        const Node *node = nodes.items[i];
        l->layer = node->layer;
        if (!has_gradient(l, node))
            continue;
        if (node_traits(node).input_kernel) /* whose gradient reads the input */
            recompute_if_long(l, node->inputs.items[0]);
        if (is_fused(l, node))
            pass_gradient(l, node->outputs.items[0], node->inputs.items[0]);
        else
            node->type->backward(l, node);
    }
}
