/* The multi_head_attention layer. */
#include "engine/layers/attention.h"

#include "engine/layers/masking.h"
#include "engine/nodes/transformer.h"

typedef struct {
    LayerCommon common;
    Heads heads;
} MultiHeadAttention;

static const Option heads_options[] = {
    OPTION(Heads, num_heads, INTEGER, "how many heads attend side by side", .required = true, .min = 1,
           .max = MAX_HEADS),
    OPTION(Heads, key_dim, INTEGER, "width of a head's queries and keys", .required = true, .min = 1,
           .max = MAX_HEAD_UNITS),
    OPTION(Heads, value_dim, INTEGER, "width of a head's values; by default key_dim", .min = 1,
           .max = MAX_HEAD_UNITS),
    OPTION(Heads, dropout, NUMBER, "on the attention weights", .fallback = "0", FRACTION),
    OPTION(Heads, causal, FLAG, "a step attends to no later one", .fallback = "false"),
    INCLUDE_OPTIONS(Heads, weighted, weighted_options),
    {0},
};

static const Option options[] = {
    INCLUDE_OPTIONS(MultiHeadAttention, heads, heads_options),
    LAYER_OPTIONS(MultiHeadAttention),
    {0},
};

bool check_sequence(Builder *b, const Value *in)
{
    if (in->shape.rank == 2)
        return true;
    const char *remedy = in->shape.rank == 1 ? "give it a sequence: a text, a window or an array of two axes"
                         : in->timeline == NO_TIMELINE ? "put 'reshape: [-1, FEATURES]' first"
                                                       : "put 'time_distributed: [flatten]' first";
    return layer_refuse(b, NULL, "needs [steps, features], but gets %s; %s",
                        describe_shape(in->shape, in->timeline).text, remedy);
}

static Value *add_repacking(Builder *b, const NodeType *type, Value *in)
{
    /* The host, which lays out the packing, does not know the lengths of a sifted sequence. */
    if (in->timeline == NO_TIMELINE || b->graph->timelines.items[in->timeline].mask)
        return in;
    b->graph->timelines.items[in->timeline].packed = true;
    Value *out = value_like(b, in);
    out->packed = !in->packed;
    return add_unary(b, type, NULL, 0, in, out, (ParameterList){0});
}

Value *add_packing(Builder *b, Value *in)
{
    return add_repacking(b, &pack_node, in);
}

Value *add_unpacking(Builder *b, Value *in)
{
    return add_repacking(b, &unpack_node, in);
}

Value *add_scoped_dense(Builder *b, const char *scope, Value *in, int64_t units, const Weighted *weighted,
                        ActivationKind activation)
{
    scope_push(b, scope);
    const Parameter *kernel = add_kernel(b, "kernel", SHAPE(shape_last(in->shape), units),
                                         weighted->kernel_initializer, weighted->l2);
    const Parameter *bias = weighted->use_bias ? add_parameter(b, "bias", SHAPE(units), INIT_ZEROS) : NULL;
    scope_pop(b);
    return add_activation(b, add_linear(b, in, kernel, bias, activation_fused_part(activation)),
                          activation_remaining_part(activation));
}

static Value *add_heads(Builder *b, const Heads *heads, const char *scope, Value *in, int64_t head_units)
{
    return add_scoped_dense(b, scope, in, heads->num_heads * head_units, &heads->weighted, ACTIVATION_LINEAR);
}

Memory add_memory(Builder *b, const Heads *heads, Value *keys, Value *values)
{
    keys = add_heads(b, heads, "key", keys, heads->key_dim);
    return (Memory){keys, add_heads(b, heads, "value", values, heads->value_dim)};
}

Value *add_attention_to(Builder *b, const Heads *heads, Value *queries, Memory memory)
{
    const AttentionNode spec = {heads->num_heads, heads->causal, (float)heads->dropout, b->streams++};
    Value *projected = add_heads(b, heads, "query", queries, heads->key_dim);
    Node *node = append_node(b, &attention_node, &spec, sizeof spec);
    add_input(b, node, projected);
    add_input(b, node, memory.keys);
    add_input(b, node, memory.values);
    Value *mixed = add_output(b, node, value_with_width(b, queries, shape_last(memory.values->shape)));
    return add_scoped_dense(b, "attention_output", mixed, shape_last(queries->shape), &heads->weighted,
                            ACTIVATION_LINEAR);
}

bool read_attending(Builder *b, ValueList inputs, bool causal, Attending *in)
{
    if (inputs.count > 3)
        return layer_refuse(b, "from", "takes at most three inputs: the query, the value and the key");
    for (int64_t i = 0; i < inputs.count; i++)
        TRY(check_sequence(b, inputs.items[i]));
    const int64_t value = min64(1, inputs.count - 1), key = inputs.count - 1;
    Value *values = inputs.items[value], *keys = inputs.items[key];
    if (keys->timeline != values->timeline || keys->shape.sizes[0] != values->shape.sizes[0])
        return layer_refuse(b, "from", "needs a key for each value, but they are %s and %s, of other lengths",
                            describe_shape(keys->shape, keys->timeline).text,
                            describe_shape(values->shape, values->timeline).text);
    Value *query_mask = b->masks.items[0];
    Value *key_mask = add_mask_intersection(b, b->masks.items[value], b->masks.items[key]);
    if (causal && query_mask != key_mask)
        return layer_refuse(b, "causal", "is causal, and so needs the same mask on all its inputs");
    in->queries = add_sifting(b, inputs.items[0], query_mask);
    in->values = value == 0 ? in->queries : add_sifting(b, values, key_mask);
    in->keys = key == value ? in->values : add_sifting(b, keys, key_mask);
    return true;
}

static Value *build(Builder *b, void *spec, ValueList inputs)
{
    Heads *heads = &((MultiHeadAttention *)spec)->heads;
    Attending in = {0};
    if (!read_attending(b, inputs, heads->causal, &in))
        return NULL;
    assert(in.queries && in.values && in.keys);
    if (!heads->value_dim)
        heads->value_dim = heads->key_dim;
    Value *queries = add_packing(b, in.queries);
    Value *values = inputs.count > 1 ? add_packing(b, in.values) : queries;
    Value *keys = inputs.count > 2 ? add_packing(b, in.keys) : values;
    Value *out = add_attention_to(b, heads, queries, add_memory(b, heads, keys, values));
    return add_unsifting(b, add_unpacking(b, out), b->masks.items[0], false);
}

const LayerType multi_head_attention_layer = {
    {"multi_head_attention",
     "Lets each step attend to its own sequence or, with `from: [query, value]`, to another.", options,
     sizeof(MultiHeadAttention)},
    build,
    .takes_any_count = true,
};
