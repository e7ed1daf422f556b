/* A decoder is a graph of one step. This is how its rule ties that graph to the encoder's. */
#pragma once

#include "engine/convert/onnx/rules.h"

struct Decoding {
    Region *region;
    Exporter *encoder, *step;
    const Node *node;
    Tree *context; /* names of what every step takes as the encoder gave it */
    Tree *state;   /* name of what a step takes -> name of what it gives in its place */
};

/* Makes a tensor of the encoder an output there and an input of the step, and returns that input. */
const char *step_take(Decoding *d, Port port, const char *tensor);

/* The same for what stays as it is from step to step. */
const char *step_take_sequence(Decoding *d, const char *name, const Value *value);
void step_take_lengths(Decoding *d, int timeline); /* does nothing for NO_TIMELINE */

/* Gives the next step `tensor` in place of the input that `port` names. Does nothing if it names none. */
void step_give(Decoding *d, Port port, const char *tensor);

/* Gives the encoder's graph the outputs that the first step takes, builds the step's, and describes both. */
Tree *export_decoder(Region *region, Exporter *encoder, Exporter *step, const Node *node);
