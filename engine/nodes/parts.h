/* Small nodes from which layers compose their arithmetic. */
#pragma once

#include "engine/graph/graph.h"

/* (x) -> the places first, first + step and so on of an axis with a fixed size, as many as the output has */
typedef struct {
    int axis; /* from 0, without the batch */
    int64_t first, step;
} SliceNode;
extern const NodeType slice_node;

/* () -> a parameter's values, the same for each example, in the output value's shape */
typedef struct {
    const Parameter *values;
} LearnedNode;
extern const NodeType learned_node;
