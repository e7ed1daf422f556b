/*
 * `shares`: a layer that names another is given that one's parameters, in the order in which it asks for
 * them. The layers nested in both count, so blocks pair up whatever their layers are called.
 */
#pragma once

#include "engine/layers/layer.h"

/* A parameter, as some layer asked for it. */
struct Claim {
    Parameter *parameter;
    const char *layer;
    const Kind *kind;
    const char *name;    /* its path after the layer's name */
    const Field *tokens; /* the text input that the layer reads, or NULL */
    bool trainable;      /* the layer, that is */
};

/* A layer with `shares` that is being built. */
struct Sharing {
    const Choice *sharer;
    Layer owner;
    int64_t next;   /* the owner's claim that is due */
    Sharing *outer; /* of a layer around this one, or NULL */
};

/* Around the build of a layer. Both refuse through the builder, and do nothing unless it has `shares`. */
bool sharing_begin(Builder *b, Sharing *sharing);
bool sharing_end(Builder *b, const Sharing *sharing);

/* For Layer.owner, once the layer is built. */
const char *sharing_owner(const Builder *b, const Layer *layer);

/* The parameter that answers a claim, or NULL if it needs a new one. A mismatch sets b->refused. */
Parameter *sharing_take(Builder *b, const Claim *wanted, Shape shape);
