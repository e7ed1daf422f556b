/* The nodes that distort images at random in training. They have no gradient. */
#pragma once

#include "engine/core/op.h"
#include "engine/graph/graph.h"

/* (image) -> image; the spec is the op of that name, without its tensors and sizes */
extern const NodeType augment_node, warp_node, recolour_node;
