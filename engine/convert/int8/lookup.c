/* Searches lists of layer names, and copies weights between two builds of a model. */
#include "engine/convert/int8/lookup.h"

#include <string.h>

void int8_copy_floats(const Graph *from, const void *from_weights, const Graph *to, void *to_weights)
{
    for (int64_t i = 0; i < to->parameters.count; i++) {
        const Parameter *parameter = to->parameters.items[i],
                        *source = graph_find_parameter(from, parameter->path);
        if (source && parameter->type == TYPE_F32)
            memcpy(floats_to_write(to_weights, parameter), floats_of(from_weights, source),
                   (size_t)parameter_bytes(parameter));
    }
}
