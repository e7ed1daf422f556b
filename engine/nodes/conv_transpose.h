/* The transposed convolution node. */
#pragma once

#include "engine/nodes/nodes.h"

/*
 * As conv_node, with no timeline. Its spec is the ConvNode of the convolution that leads from its output to
 * its input, but for the bias and activation, which apply to its own output.
 */
extern const NodeType conv_transpose_node;
