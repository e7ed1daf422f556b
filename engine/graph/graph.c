/* Answers questions about a finished graph. */
#include "engine/graph/graph.h"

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
