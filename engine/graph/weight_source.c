/* Reads a graph's parameters from a source, each to its place in the weight block. */
#include "engine/graph/weight_source.h"

#include <string.h>

bool weights_read_all(WeightSource *source, const Graph *graph, void *block, Error *error)
{
    if (block) /* the optimizer also runs over the gaps that align parameters */
        memset(block, 0, (size_t)graph->weight_bytes);
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        bool found;
        TRY(source->read(source, parameter, block ? (char *)block + parameter->offset : NULL, &found, error));
        if (!found)
            return false;
    }
    return true;
}

bool weights_read_some(WeightSource *source, const Graph *graph, void *block, Region *region,
                       TextList *skipped, Error *error)
{
    for (int64_t i = 0; i < graph->parameters.count; i++) {
        const Parameter *parameter = graph->parameters.items[i];
        bool found;
        TRY(source->read(source, parameter, (char *)block + parameter->offset, &found, error));
        if (!found)
            APPEND(region, *skipped, parameter->path);
    }
    return true;
}
