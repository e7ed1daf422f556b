/* The nodes that keep a shape and have no weights: activation, dropout, sum and product. */
#include "engine/graph/lowering.h"
#include "engine/nodes/nodes.h"

static void activation_forward(Lowering *l, const Node *node)
{
    EMIT(l, ACTIVATE, activate, .in = tensor_of(l, node->inputs.items[0]),
         .out = define_value(l, node->outputs.items[0]), .activation = *(const Activation *)node->spec);
}

static void activation_backward(Lowering *l, const Node *node)
{
    const Activation *activation = node->spec;
    const Value *in = node->inputs.items[0], *out = node->outputs.items[0];
    Tensor in_gradient = gradient_room(l, out);
    EMIT(l, ACTIVATE_GRADIENT, activate_gradient,
         .saved = tensor_of(l, slope_needs_input(activation->kind) ? in : out),
         .out_gradient = gradient_of(l, out), .in_gradient = in_gradient, .activation = *activation);
    add_gradient(l, in, in_gradient);
}

static NodeTraits activation_describe(const Node *node)
{
    const Activation activation = *(const Activation *)node->spec;
    return (NodeTraits){.activation = activation,
                        .only_activates = true,
                        .cheap_to_repeat = slope_needs_input(activation.kind)};
}

const NodeType activation_node = {"activation", activation_forward, activation_backward, activation_describe};

static void emit_dropout(Lowering *l, const Node *node, Tensor in, Tensor out)
{
    const DropoutNode *dropout = node->spec;
    const Value *value = node->inputs.items[0];
    EMIT(l, DROPOUT, dropout, .in = draw_view(l, value, in), .out = draw_view(l, value, out),
         .rate = dropout->rate, .draw = draw_of(l, value, dropout->stream),
         .whole_rows = dropout->whole_rows);
}

static void dropout_forward(Lowering *l, const Node *node)
{
    Tensor in = tensor_of(l, node->inputs.items[0]);
    if (l->training)
        emit_dropout(l, node, in, define_value(l, node->outputs.items[0]));
    else
        define_value_as(l, node->outputs.items[0], in);
}

static void dropout_backward(Lowering *l, const Node *node)
{
    Tensor in_gradient = gradient_room(l, node->outputs.items[0]);
    emit_dropout(l, node, gradient_of(l, node->outputs.items[0]), in_gradient);
    add_gradient(l, node->inputs.items[0], in_gradient);
}

static NodeTraits dropout_describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.only_moves_values = true};
}

const NodeType dropout_node = {"dropout", dropout_forward, dropout_backward, dropout_describe};

static void combine_forward(Lowering *l, const Node *node)
{
    EMIT(l, COMBINE, combine, .a = tensor_of(l, node->inputs.items[0]),
         .b = tensor_of(l, node->inputs.items[1]), .out = define_value(l, node->outputs.items[0]),
         .multiply = node->type == &multiply_node);
}

static void add_backward(Lowering *l, const Node *node)
{
    for (int i = 0; i < 2; i++)
        share_gradient(l, node->inputs.items[i], gradient_of(l, node->outputs.items[0]));
}

static void multiply_backward(Lowering *l, const Node *node)
{
    Tensor out_gradient = gradient_of(l, node->outputs.items[0]);
    for (int i = 0; i < 2; i++) {
        if (!node->inputs.items[i]->needs_gradient)
            continue;
        Tensor gradient = new_temporary_like(l, out_gradient);
        EMIT(l, COMBINE, combine, .a = out_gradient, .b = tensor_of(l, node->inputs.items[1 - i]),
             .out = gradient, .multiply = true);
        add_gradient(l, node->inputs.items[i], gradient);
    }
}

const NodeType add_node = {"add", combine_forward, add_backward};
const NodeType multiply_node = {"multiply", combine_forward, multiply_backward};
