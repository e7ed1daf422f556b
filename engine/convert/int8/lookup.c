/* Look-ups in a graph. */
#include "engine/convert/int8/lookup.h"

#include <string.h>

const Layer *find_layer(const Graph *graph, const char *name)
{
    for (int64_t i = 0; i < graph->layers.count; i++)
        if (text_equal(graph->layers.items[i].name, name))
            return &graph->layers.items[i];
    return NULL;
}

const Parameter *find_parameter(const Graph *graph, const char *path)
{
    for (int64_t i = 0; i < graph->parameters.count; i++)
        if (text_equal(graph->parameters.items[i]->path, path))
            return graph->parameters.items[i];
    return NULL;
}

bool is_listed(TextList names, const char *name)
{
    for (int64_t i = 0; i < names.count; i++)
        if (text_equal(names.items[i], name))
            return true;
    return false;
}

void copy_float_parameters(const Graph *from, const void *from_weights, const Graph *to, void *to_weights)
{
    for (int64_t i = 0; i < to->parameters.count; i++) {
        const Parameter *parameter = to->parameters.items[i], *source = find_parameter(from, parameter->path);
        if (source && parameter->type == TYPE_F32)
            memcpy(floats_to_write(to_weights, parameter), floats_of(from_weights, source),
                   (size_t)parameter_bytes(parameter));
    }
}
