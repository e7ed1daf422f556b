/* The nodes that drop a sequence's padding and put it back, so that what lies between pays for real steps
 * only. */
#include "engine/graph/lowering.h"
#include "engine/nodes/transformer.h"

/* The rows of `tensor`, which has those of the other form, that make up `value`. */
static Tensor rows_for(Lowering *l, const Value *value, Tensor tensor)
{
    if (is_searching(l)) /* a beam's one step is real */
        return tensor;
    return emit_gather(l, tensor,
                       value->packed ? l->inputs.timelines[value->timeline].places
                                     : l->inputs.timelines[value->timeline].indices);
}

static void packing_forward(Lowering *l, const Node *node)
{
    const Value *out = node->outputs.items[0];
    define_value_as(l, out, rows_for(l, out, tensor_of(l, node->inputs.items[0])));
}

static void packing_backward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0];
    add_gradient(l, in, rows_for(l, in, gradient_of(l, node->outputs.items[0])));
}

const NodeType pack_node = {"pack", packing_forward, packing_backward};
const NodeType unpack_node = {"unpack", packing_forward, packing_backward};
