/* The node of multi-head attention: over whole sequences, or for the newest step of a search. */
#include "engine/nodes/decoders.h"
#include "engine/nodes/transformer.h"

static Sequences sequences_of(const Lowering *l, const Value *value, int64_t count)
{
    return (Sequences){mask_of(l, value).lengths, count, shape_of(l, value).sizes[0], value->packed};
}

static MultiHead operands_of(Lowering *l, const Node *node)
{
    const AttentionNode *spec = node->spec;
    Value *const *in = node->inputs.items;
    return (MultiHead){
        .queries = tensor_of(l, in[ATTENTION_QUERIES]),
        .keys = tensor_of(l, in[ATTENTION_KEYS]),
        .values = tensor_of(l, in[ATTENTION_VALUES]),
        .out = define_value(l, node->outputs.items[0]),
        .heads = spec->heads,
        .causal = spec->causal,
    };
}

/* A beam attends to the steps that it has written, whose keys and values are kept. */
static void attend_to_past(Lowering *l, MultiHead op)
{
    const int64_t rows = tensor_count(l->ancestry.parents);
    const Tensor key_cache = search_memory(l, rows, op.keys.columns);
    const Tensor value_cache = search_memory(l, rows, op.values.columns);
    EMIT(l, CACHED_HEADS, cached_heads, .queries = op.queries, .keys = op.keys, .values = op.values,
         .out = op.out, .key_cache = key_cache, .value_cache = value_cache, .ancestry = l->ancestry,
         .heads = op.heads);
}

/* A source's beams share its keys, as the steps of one sequence of queries would. */
static void attend_to_source(Lowering *l, const Node *node, MultiHead op)
{
    const int64_t sources = l->key->extent.rows;
    op.of_queries = (Sequences){.count = sources, .steps = l->examples / sources};
    op.of_keys = sequences_of(l, node->inputs.items[ATTENTION_KEYS], sources);
    emit_op(l, &(Op){.kind = OP_MULTI_HEAD, .multi_head = op});
}

static void attend_whole(Lowering *l, const Node *node, MultiHead op)
{
    const AttentionNode *spec = node->spec;
    op.of_queries = sequences_of(l, node->inputs.items[ATTENTION_QUERIES], l->examples);
    op.of_keys = sequences_of(l, node->inputs.items[ATTENTION_KEYS], l->examples);
    if (l->training)
        op.log_sums = new_exact_temporary(l, op.queries.rows, op.heads);
    if (l->training && spec->dropout > 0) {
        op.rate = spec->dropout;
        op.draw = draw_of_examples(l, spec->stream);
    }
    *SAVE(l, node, MultiHead) = op;
    emit_op(l, &(Op){.kind = OP_MULTI_HEAD, .multi_head = op});
}

static void attention_forward(Lowering *l, const Node *node)
{
    const MultiHead op = operands_of(l, node);
    if (!is_searching(l))
        attend_whole(l, node, op);
    else if (op.causal) /* in a decoder, only self-attention is */
        attend_to_past(l, op);
    else
        attend_to_source(l, node, op);
}

static void attention_backward(Lowering *l, const Node *node)
{
    MultiHead op = *SAVED(l, node, MultiHead);
    op.out_gradient = gradient_of(l, node->outputs.items[0]);
    op.queries_gradient = new_temporary_like(l, op.queries);
    op.keys_gradient = new_temporary_like(l, op.keys);
    op.values_gradient = new_temporary_like(l, op.values);
    emit_op(l, &(Op){.kind = OP_MULTI_HEAD_GRADIENT, .multi_head = op});
    add_gradient(l, node->inputs.items[ATTENTION_QUERIES], op.queries_gradient);
    add_gradient(l, node->inputs.items[ATTENTION_KEYS], op.keys_gradient);
    add_gradient(l, node->inputs.items[ATTENTION_VALUES], op.values_gradient);
}

static NodeTraits attention_describe(const Node *node)
{
    return (NodeTraits){.mixes_steps = true, .ignores_order = !((const AttentionNode *)node->spec)->causal};
}

const NodeType attention_node = {"attention", attention_forward, attention_backward, attention_describe};
