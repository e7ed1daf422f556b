/*
 * The nodes that deal with masks. A mask is a value [steps, 1] that is 1 at the steps to keep and 0 at the
 * rest. No other node knows of masks: the kept steps are sifted to the front, where they are a sequence with
 * a length.
 */
#pragma once

#include "engine/graph/lowering.h"

/* ([steps, features]) -> the mask of the steps that differ from a number; the spec is that float */
extern const NodeType mark_node;

/* ([steps, ...], mask) -> its kept steps, on a timeline that has that mask; no spec */
extern const NodeType sift_node;

/* (kept steps, mask) -> each in its place again */
typedef struct {
    bool holds; /* a masked step repeats the last kept one before it, instead of being zeros */
} UnsiftNode;
extern const NodeType unsift_node;

/* ([steps, ...]) -> its real steps, last first; no spec */
extern const NodeType flip_node;

/* The same steps as a Mask of single rows, for an op that takes one. */
Mask emit_row_mask(Lowering *l, const Value *mask);

/* F32 [rows, 1]: what turns a mean over the real steps into one over the kept steps. */
Tensor emit_mask_weights(Lowering *l, const Value *mask);
