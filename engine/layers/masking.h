/*
 * Masks, which follow a sequence from layer to layer as in Keras. A layer finds those of its inputs in
 * Builder.masks. One that honours a mask sifts its input, and then sees an ordinary sequence with a length.
 */
#pragma once

#include "engine/layers/layer.h"

/* What a kind of layer hands on, unless its output is no sequence. */
typedef enum {
    MASK_OWN,   /* the one that it makes, which for most layers is none */
    MASK_FIRST, /* its first input's */
    MASK_UNION, /* of all its inputs: none if any has none */
} MaskRule;

MaskRule mask_rule_of(const char *kind);

/* Sets Builder.mask for the layer just built, whose output this is. False after refusing. */
bool settle_mask(Builder *b, const Value *out);

/* The mask of the steps of [steps, features] in which some feature is not `value`. */
Value *add_mask(Builder *b, Value *in, double value);

/* The steps that both keep, where NULL keeps all. */
Value *add_mask_intersection(Builder *b, Value *one, Value *other);

/* Both leave `in` as it is without a mask. For `holds`, see UnsiftNode. */
Value *add_sifting(Builder *b, Value *in, Value *mask);
Value *add_unsifting(Builder *b, Value *in, Value *mask, bool holds);

Value *add_flip(Builder *b, Value *in); /* NULL for NULL */
