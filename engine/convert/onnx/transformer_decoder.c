/* A step of the transformer decoder, whose state is the keys and values of the steps so far. */
#include "engine/convert/onnx/step.h"
#include "engine/nodes/transformer.h"

/* Keys or values that grow by a step each time. */
typedef struct {
    const Value *value;
    const char *input;
} Cache;

typedef LIST(Cache) Caches;

static const char *port_name(Decoding *d, const char *kind, int64_t index)
{
    return region_format(d->region, "%s.%s_%" PRId64, kind, index % 2 ? "values" : "keys", index / 2 + 1);
}

static void take_source(Decoding *d)
{
    const ValueList inputs = d->node->inputs;
    for (int64_t i = DECODER_FIRST_CONTEXT; i < inputs.count; i++)
        onnx_bind_value(
            d->step, inputs.items[i], CHANNELS_LAST,
            step_take_sequence(d, port_name(d, "context", i - DECODER_FIRST_CONTEXT), inputs.items[i]));
    step_take_lengths(d, inputs.items[DECODER_FIRST_CONTEXT]->timeline);
}

/* The encoder gives it with no steps. */
static void take_cache(Decoding *d, Caches *caches, const Value *value)
{
    OnnxGraph *graph = d->encoder->graph;
    const char *source =
        onnx_tensor_in(d->encoder, d->node->inputs.items[DECODER_FIRST_CONTEXT], CHANNELS_LAST);
    const char *batch = onnx_sizes(graph, source, 0, 1);
    const char *sizes = onnx_concat(graph, batch, INTEGERS(graph, 0, shape_last(value->shape)), 0);
    const Port port = {port_name(d, "state", caches->count), ONNX_FLOAT, value->shape, "steps_taken"};
    const Cache cache = {value, step_take(d, port, NODE(graph, "ConstantOfShape", sizes))};
    d->step->values[value->index].cache = cache.input;
    APPEND(d->region, *caches, cache);
}

static Caches take_caches(Decoding *d, NodeList nodes)
{
    Caches caches = {0};
    for (int64_t i = 0; i < nodes.count; i++) {
        const Node *node = nodes.items[i];
        if (node->type != &attention_node || !((const AttentionNode *)node->spec)->causal)
            continue;
        take_cache(d, &caches, node->inputs.items[ATTENTION_KEYS]);
        take_cache(d, &caches, node->inputs.items[ATTENTION_VALUES]);
    }
    return caches;
}

static const char *tied_logits(Exporter *e, const char *features, const TransformerDecoderNode *spec)
{
    const char *table = onnx_parameter_tensor(e, spec->kernel), *bias = onnx_parameter_tensor(e, spec->bias);
    const char *logits = NODE(e->graph, "Gemm", features, table, bias);
    onnx_set_integer(e->graph, "transB", 1);
    return logits;
}

const char *export_transformer_step(Decoding *d, const char *token)
{
    Exporter *e = d->step;
    OnnxGraph *graph = e->graph;
    const TransformerDecoderNode *spec = d->node->spec;
    take_source(d);
    const Caches caches = take_caches(d, spec->body.nodes);
    assert(caches.count > 0);
    e->steps_taken = onnx_sizes(graph, caches.items[0].input, 1, 1);
    onnx_bind_value(e, spec->body.frame, CHANNELS_LAST, onnx_unsqueeze(graph, token, 1));
    export_nodes(e, spec->body.nodes);
    for (const Cache *cache = caches.items; cache < caches.items + caches.count; cache++)
        step_give(d, (Port){cache->input, ONNX_FLOAT, cache->value->shape, "next_steps_taken"},
                  e->values[cache->value->index].cache);

    const char *result = onnx_tensor_in(e, spec->body.result, CHANNELS_LAST);
    const char *features = NODE(graph, "Squeeze", result, INTEGERS(graph, 1));
    if (spec->tied)
        return tied_logits(e, features, spec);
    return export_product(e, onnx_rounded_for(e, features, spec->kernel), spec->kernel, spec->bias);
}
