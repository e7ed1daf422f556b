/*
 * Lets a node do the work of the nodes after it, so that a large value is written once and not by each.
 * The graph stays as it is: a node whose work is done hands its input on, and its gradient back.
 */
#pragma once

#include "engine/graph/lowering.h"

/* The activation that alone reads a value, if it treats each element by itself; else linear. */
Activation fusion_activation_after(const Value *value);

/* Where no gradient is needed: the batch norm and the activation that follow a convolution go into it. */
void fusion_extend_conv(Lowering *l, const Value *out, Conv *conv);

/* Likewise the rescalings that follow a conversion of bytes. */
void fusion_extend_convert(Lowering *l, const Value *out, Convert *convert);

/* norm.c: a batch norm of the node's kind over `in`, with all but its output and its mask filled in. */
Norm norm_op(Lowering *l, const Node *node, Tensor in);
