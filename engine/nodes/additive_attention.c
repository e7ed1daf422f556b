/* The node of additive attention, by the op that a recurrent decoder uses. */
#include "engine/nodes/products.h"
#include "engine/nodes/transformer.h"

static Tensor filled(Lowering *l, int64_t rows, int64_t columns, float value)
{
    const Tensor tensor = new_exact_temporary(l, rows, columns);
    EMIT(l, FILL, fill, .out = tensor, .value = value);
    return tensor;
}

static void forward(Lowering *l, const Node *node)
{
    const Parameter *vector = ((const AdditiveAttentionNode *)node->spec)->vector;
    Value *const *in = node->inputs.items;
    const Tensor queries = tensor_of(l, in[ATTENTION_QUERIES]);
    Attention *op = SAVE(l, node, Attention);
    *op = (Attention){
        .query = queries,
        .keys = tensor_of(l, in[ATTENTION_KEYS]),
        .values = tensor_of(l, in[ATTENTION_VALUES]),
        .lengths = mask_of(l, in[ATTENTION_KEYS]).lengths,
    };
    op->vector = vector ? weights_of(l, vector) : filled(l, 1, queries.columns, 1);
    op->weights = new_exact_temporary(l, queries.rows, shape_of(l, in[ATTENTION_KEYS]).sizes[0]);
    op->context = define_value(l, node->outputs.items[0]);
    emit_op(l, &(Op){.kind = OP_ATTENTION, .attention = *op});
}

/* The op takes one query an example, so the steps go in turn. */
static void backward(Lowering *l, const Node *node)
{
    const Attention *op = SAVED(l, node, Attention);
    const int64_t steps = op->query.rows / l->examples;
    const Tensor by_context = gradient_of(l, node->outputs.items[0]),
                 by_queries = new_temporary_like(l, op->query);
    const Tensor by_keys = filled(l, op->keys.rows, op->keys.columns, 0);
    const Tensor by_values = filled(l, op->values.rows, op->values.columns, 0);
    const Tensor by_vectors = filled(l, l->examples, op->query.columns, 0);
    for (int64_t step = 0; step < steps; step++)
        EMIT(l, ATTENTION_GRADIENT, attention_gradient, .query = tensor_step(op->query, step, steps),
             .keys = op->keys, .values = op->values, .vector = op->vector, .lengths = op->lengths,
             .weights = tensor_step(op->weights, step, steps),
             .context_gradient = tensor_step(by_context, step, steps),
             .query_gradient = tensor_step(by_queries, step, steps), .keys_gradient = by_keys,
             .values_gradient = by_values, .vector_gradients = by_vectors);
    emit_bias_gradient(l, by_vectors, ((const AdditiveAttentionNode *)node->spec)->vector);
    add_gradient(l, node->inputs.items[ATTENTION_QUERIES], by_queries);
    add_gradient(l, node->inputs.items[ATTENTION_KEYS], by_keys);
    add_gradient(l, node->inputs.items[ATTENTION_VALUES], by_values);
}

static NodeTraits describe(const Node *node __attribute__((unused)))
{
    return (NodeTraits){.mixes_steps = true, .ignores_order = true};
}

const NodeType additive_attention_node = {"additive_attention", forward, backward, describe};
