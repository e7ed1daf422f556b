/* The nodes that repeat values or move them to another grid, and those built on that. */
#pragma once

#include "engine/core/op.h"
#include "engine/graph/graph.h"

/* ([height, channels] or [height, width, channels]) -> likewise, with no timeline: see Resample. */
typedef struct {
    Stretch height, width;
    bool bilinear;
} ResampleNode;
extern const NodeType resample_node;

/* The spec of the node that made this value, if all that it did was to put zeros around an image; else NULL.
 */
const ResampleNode *value_padding(const Value *value);

/* (x) -> the output value's shape, of the same rank, by repeating x's axes of size 1; no spec */
extern const NodeType broadcast_node;

/* ([..., channels]) -> the same shape, less some whole channels of each example; the spec is a DropoutNode */
extern const NodeType channel_dropout_node;
