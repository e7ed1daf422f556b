/* The node that multiplies whole vectors, and the single values after them, by a factor each. */
#pragma once

#include "engine/graph/graph.h"

/* ([count * units + others], [count + others]) -> the first one's shape; the spec is a Vectors */
extern const NodeType scale_vectors_node;
