/* What the steps of quantizing share: lists of layer names, and the floats in a weight block. */
#pragma once

#include "engine/graph/graph.h"

static inline const float *floats_of(const void *weights, const Parameter *parameter)
{
    return (const float *)((const char *)weights + parameter->offset);
}

static inline float *floats_to_write(void *weights, const Parameter *parameter)
{
    return (float *)((char *)weights + parameter->offset);
}

/* Copies the parameters that both graphs have as floats. */
void int8_copy_floats(const Graph *from, const void *from_weights, const Graph *to, void *to_weights);
