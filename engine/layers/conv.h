/* What the convolution layers of all kinds share. */
#pragma once

#include "engine/layers/sliding.h"

extern const Option conv_window_options[]; /* of a Sliding */

/* Sets the node's axes, and returns a value of its output's shape with the input's channels. */
Value *conv_output(Builder *b, const Sliding *sliding, int axes, const Value *in, ConvNode *node);

Shape conv_kernel_shape(const ConvNode *node, int axes, int64_t inputs, int64_t outputs);

/* A layer's `filters`, or for `auto` as many as its target needs at each place. 0 after refusing. */
int64_t conv_filters(Builder *b, int64_t filters);

#define FILTERS_OPTION(Struct)                                                                         \
    OPTION(Struct, filters, INTEGER, "channels of the output; auto fits the target", .required = true, \
           .min = 1, .max = MAX_SIDE, .allows_auto = true)

/* Adds the node, which lacks only its activation. */
Value *add_convolution(Builder *b, ConvNode node, Value *in, Value *out, ActivationKind activation);
