/* Finds layers and weights by name, which is all that two builds of a model have in common. */
#pragma once

#include "engine/graph/graph.h"

/* NULL if there is none. */
const Layer *find_layer(const Graph *graph, const char *name);
const Parameter *find_parameter(const Graph *graph, const char *path);

bool is_listed(TextList names, const char *name);

static inline const float *floats_of(const void *weights, const Parameter *parameter)
{
    return (const float *)((const char *)weights + parameter->offset);
}

static inline float *floats_to_write(void *weights, const Parameter *parameter)
{
    return (float *)((char *)weights + parameter->offset);
}

/* Copies the parameters that both graphs have as floats. */
void copy_float_parameters(const Graph *from, const void *from_weights, const Graph *to, void *to_weights);
