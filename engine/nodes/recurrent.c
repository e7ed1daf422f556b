/* The recurrent node: one product for all inputs, then an unrolled cell. */
#include "engine/nodes/unrolled.h"

static Tensor initial(const Lowering *l, const Node *node, int part)
{
    return part < node->inputs.count ? tensor_of(l, node->inputs.items[part]) : (Tensor){0};
}

static void recurrent_forward(Lowering *l, const Node *node)
{
    const RecurrentNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    Value *const *outputs = node->outputs.items;
    Unrolled *u = SAVE(l, node, Unrolled);
    *u =
        (Unrolled){&spec->cell, l->examples, shape_of(l, in).sizes[0], spec->reverse, mask_of(l, in).lengths};

    unrolled_begin(l, u, (CellState){initial(l, node, RECURRENT_HIDDEN), initial(l, node, RECURRENT_MEMORY)});
    emit_product(l, unrolled_input_product(l, u->cell), tensor_of(l, in), u->gates);
    Tensor sequence =
        outputs[RECURRENT_SEQUENCE]->used ? define_value(l, outputs[RECURRENT_SEQUENCE]) : (Tensor){0};
    for (int64_t turn = 0; turn < u->steps; turn++)
        unrolled_step(l, u, turn, tensor_step(sequence, unrolled_time(u, turn), u->steps));
    define_value_as(l, outputs[RECURRENT_HIDDEN], u->last.hidden);
    if (u->cell->lstm)
        define_value_as(l, outputs[RECURRENT_MEMORY], u->last.memory);
}

static void recurrent_backward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0];
    Value *const *outputs = node->outputs.items;
    Unrolled *u = SAVED(l, node, Unrolled);
    Tensor sequence_gradient = gradient_of(l, outputs[RECURRENT_SEQUENCE]);
    CellState last_gradient = {gradient_of(l, outputs[RECURRENT_HIDDEN]),
                               u->cell->lstm ? gradient_of(l, outputs[RECURRENT_MEMORY]) : (Tensor){0}};

    unrolled_begin_backward(l, u, last_gradient);
    for (int64_t turn = u->steps - 1; turn >= 0; turn--)
        unrolled_step_backward(l, u, turn, tensor_step(sequence_gradient, unrolled_time(u, turn), u->steps));
    unrolled_end_backward(l, u);
    for (int part = RECURRENT_HIDDEN; part < node->inputs.count; part++)
        add_gradient(l, node->inputs.items[part],
                     part == RECURRENT_HIDDEN ? u->gradient.hidden : u->gradient.memory);
    emit_product_gradients(l, in, u->gates, u->cell->kernel);
}

static NodeTraits recurrent_describe(const Node *node)
{
    const RecurrentNode *spec = node->spec;
    return (NodeTraits){.mixes_steps = true, .input_kernel = spec->cell.kernel};
}

const NodeType recurrent_node = {"recurrent", recurrent_forward, recurrent_backward, recurrent_describe};
