/* Describes nodes, follows values back through them, and finds layers and parameters by name. */
#include "engine/graph/graph.h"

NodeTraits node_traits(const Node *node)
{
    NodeTraits traits = node->type->describe ? node->type->describe(node) : (NodeTraits){0};
    if (!traits.input_kernel)
        traits.input_kernel = traits.affine.kernel;
    traits.picks_values |= traits.only_moves_values;
    traits.keeps_range |= traits.picks_values;
    return traits;
}

bool node_is_used(const Node *node)
{
    for (int64_t i = 0; i < node->outputs.count; i++)
        if (node->outputs.items[i]->used)
            return true;
    return false;
}

Activation value_closing_activation(const Value *value)
{
    const NodeTraits traits = value->producer ? node_traits(value->producer) : (NodeTraits){0};
    return traits.only_activates ? traits.activation : (Activation){ACTIVATION_LINEAR};
}

static void mark_read(Value *value, const Node *reader)
{
    value->only_reader = value->used ? NULL : reader;
    if (value->used)
        return;
    value->used = true;
    const Node *node = value->producer;
    if (!node)
        return;
    for (int64_t i = 0; i < node->inputs.count; i++)
        mark_read(node->inputs.items[i], node);
    const Body *body = node_traits(node).body;
    if (body)
        mark_read(body->result, NULL);
}

void graph_mark_used(Value *value)
{
    mark_read(value, NULL);
}

const BeamSearch *graph_search(const Graph *graph)
{
    return node_traits(graph->decoder).search;
}

const Layer *graph_find_layer(const Graph *graph, const char *name)
{
    for (int64_t i = 0; i < graph->layers.count; i++)
        if (text_equal(graph->layers.items[i].name, name))
            return &graph->layers.items[i];
    return NULL;
}

Parameter *graph_find_parameter(const Graph *graph, const char *path)
{
    for (int64_t i = 0; i < graph->parameters.count; i++)
        if (text_equal(graph->parameters.items[i]->path, path))
            return graph->parameters.items[i];
    return NULL;
}
