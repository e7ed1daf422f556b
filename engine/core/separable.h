/*
 * A separable block is a depthwise convolution with the convolution that feeds it, the pointwise one that it
 * feeds, or both. The images between them are its largest, so a processor does well to run it as one.
 */
#pragma once

#include "engine/core/op.h"

typedef struct {
    const Op *expand, *depthwise, *project; /* the first or the last may be NULL */
    const Op *first, *last;                 /* of those. Ops between them prepare their weights */
} Separable;

/* Whether a block starts with the first of `ops`. Other ops may still read the images within it. */
bool separable_find(const Op *ops, int64_t count, Separable *block);

/* One filter for each channel. */
static inline bool conv_is_depthwise(const Conv *conv)
{
    return conv->groups > 1 && conv->in.columns == conv->groups && conv->out.columns == conv->groups;
}

/* A product of each pixel with the kernel. */
bool conv_is_pointwise(const Conv *conv);
