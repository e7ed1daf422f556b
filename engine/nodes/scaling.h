/* The nodes that scale and shift each channel, whatever else is in the batch. */
#pragma once

#include "engine/core/op.h"
#include "engine/nodes/nodes.h"

/* (x) -> x * scale + shift, with constants: one of each for all channels, or one for each. */
typedef struct {
    int64_t count;
    const float *scale, *shift;
} RescaleNode;
extern const NodeType rescale_node;

/* (x) -> x * gamma + beta; the spec is a frozen NormNode with no statistics */
extern const NodeType channel_affine_node;

/* (x) -> x standardised; the spec is a frozen NormNode with statistics alone, which training rows set */
extern const NodeType standardize_node;

/* Whether the statistics of a value's channels follow from those of an input, as that node needs. */
bool value_follows_field(const Value *value);
bool standardize_adapt(const Node *node, Tensor sample, void *weights, Error *error);

/* The range in `value` of what an input stores as bytes; false if it does not follow from such an input. */
bool value_byte_range(const Value *value, Between *range);
