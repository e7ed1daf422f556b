/* The nodes that bring data in: a field and its conversion. Neither has a gradient. */
#include "engine/nodes/fusion.h"
#include "engine/nodes/nodes.h"

static void field_forward(Lowering *l, const Node *node)
{
    const int field = ((const FieldNode *)node->spec)->field;
    const Value *value = node->outputs.items[0];
    Tensor rows = l->inputs.fields[field];
    if (!tensor_present(rows)) {
        Tensor table = tensor_at(l->addresses->resident[field], value->type, l->resident_examples,
                                 shape_count(value->shape));
        rows = program_temporary(l->program, value->type, l->examples, table.columns, false);
        EMIT(l, GATHER, lookup, .table = table, .rows = rows, .indices = l->inputs.examples);
    }
    define_value_as(l, value, rows);
}

const NodeType field_node = {"field", field_forward};

static void convert_forward(Lowering *l, const Node *node)
{
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    Convert convert = {draw_view(l, in, tensor_of(l, in)), draw_view(l, in, define_value(l, out)),
                       ((const ConvertNode *)node->spec)->scaling};
    fusion_extend_convert(l, out, &convert);
    emit_op(l, &(Op){.kind = OP_CONVERT, .convert = convert});
}

static NodeTraits convert_describe(const Node *node)
{
    return (NodeTraits){.keeps_indices = ((const ConvertNode *)node->spec)->scaling.channels == 0};
}

const NodeType convert_node = {"convert", convert_forward, NULL, convert_describe};
