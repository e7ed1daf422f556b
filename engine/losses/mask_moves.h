/* How a mask follows its image through the layers that flip, shift, turn, zoom and crop it. */
#pragma once

#include "engine/graph/graph.h"

typedef struct {
    const Node *random;   /* a node that moves pixels in training; or NULL for these: */
    Stretch down, across; /* see Resample */
} MaskMove;

/* A stretch of one of the image's axes, in shares of its length. With padding it may reach outside. */
typedef struct {
    double start, length;
} ImagePart;

typedef struct {
    LIST(MaskMove) steps;   /* from the target as it is stored to the output's size; empty if nothing moves */
    bool crops;             /* so they apply outside training too */
    ImagePart down, across; /* what the output then covers */
} MaskMoves;

/* Fails if no mask could match the image that `layer` gives. */
bool mask_moves_find(Region *region, const Graph *graph, const Layer *layer, const Field *mask,
                     MaskMoves *moves, Error *error);

static inline bool mask_moves_apply(const MaskMoves *moves, bool training)
{
    return training ? moves->steps.count > 0 : moves->crops;
}

/* Which of the part's `count` pixels covers a pixel of an image that has `size`; -1 if none does. */
int64_t image_part_place(ImagePart part, int64_t count, int64_t pixel, int64_t size);

/* Gives NO_CLASS to the pixels of a stored mask that the output does not cover. */
void mask_moves_clear_unseen(const MaskMoves *moves, const Field *mask, int32_t *classes);
