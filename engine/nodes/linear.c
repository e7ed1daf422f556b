/* The nodes that apply a matrix: a product, and a look-up of its rows. */
#include "engine/nodes/nodes.h"
#include "engine/nodes/products.h"

static void linear_forward(Lowering *l, const Node *node)
{
    const LinearNode *linear = node->spec;
    Matmul product = product_with(l, linear->kernel, weights_of(l, linear->bias));
    product.activation = linear->activation;
    emit_product(l, product, tensor_of(l, node->inputs.items[0]), define_value(l, node->outputs.items[0]));
}

static void linear_backward(Lowering *l, const Node *node)
{
    const LinearNode *linear = node->spec;
    Tensor sum_gradient = emit_sum_gradient(l, node->outputs.items[0], linear->activation, linear->bias);
    emit_product_gradients(l, node->inputs.items[0], sum_gradient, linear->kernel);
}

static NodeTraits linear_describe(const Node *node)
{
    const LinearNode *linear = node->spec;
    return (NodeTraits){.affine = {linear->kernel, linear->bias}, .activation = linear->activation};
}

const NodeType linear_node = {"linear", linear_forward, linear_backward, linear_describe};

static Tensor indices_of(const Lowering *l, const Node *node)
{
    Tensor indices = tensor_of(l, node->inputs.items[0]);
    return tensor_reshaped(indices, tensor_count(indices), 1);
}

static Tensor scaled(Lowering *l, const EmbeddingNode *embedding, Tensor in, Tensor out)
{
    if (embedding->scale == 1)
        return in;
    EMIT(l, COPY, copy, .in = in, .out = out, .scale = embedding->scale);
    return out;
}

static void embedding_forward(Lowering *l, const Node *node)
{
    const EmbeddingNode *embedding = node->spec;
    const Tensor rows = define_value(l, node->outputs.items[0]);
    EMIT(l, GATHER, lookup, .table = weights_of(l, embedding->table), .rows = rows,
         .indices = indices_of(l, node));
    scaled(l, embedding, rows, rows);
}

static void embedding_backward(Lowering *l, const Node *node)
{
    const EmbeddingNode *embedding = node->spec;
    const Value *out = node->outputs.items[0];
    emit_table_gradient(l, embedding->table, indices_of(l, node),
                        scaled(l, embedding, gradient_of(l, out), gradient_room(l, out)));
}

const NodeType embedding_node = {"embedding", embedding_forward, embedding_backward};
