/* What convolution and pooling layers share: the arithmetic of a sliding window. */
#pragma once

#include "engine/layers/layer.h"

typedef enum { PADDING_VALID, PADDING_SAME, PADDING_CAUSAL } Padding;

/* As in the config: a list has one number for all axes, or one for each. */
typedef struct {
    IntegerList size, strides, dilation;
    Padding padding;
} Sliding;

/*
 * Works out the window's two axes over `in`, which must have `axes` spatial ones and then channels, and
 * returns a value of the output's shape with the same channels. `size_key` names the option that holds the
 * size.
 */
Value *sliding_output(Builder *b, const Sliding *sliding, const char *size_key, int axes, const Value *in,
                      Axis *height, Axis *width);

/* The same for a transposed window, whose axes lead from the larger output back to `in`. */
Value *transposed_output(Builder *b, const Sliding *sliding, int axes, const Value *in, Axis *height,
                         Axis *width);

/* Refuses unless `in` has `axes` spatial axes, none of which varies in length, and then channels. */
bool has_fixed_axes(Builder *b, const Value *in, int axes);
