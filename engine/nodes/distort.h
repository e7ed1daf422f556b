/* The nodes that distort images at random in training. Like augment_node, they have no gradient. */
#pragma once

#include "engine/core/op.h"
#include "engine/graph/graph.h"

/* (image) -> image; the spec is the op of that name, without its tensors and sizes */
extern const NodeType warp_node, recolour_node;
