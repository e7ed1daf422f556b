/*
 * Cuts a model in two behind each frozen backbone, whose output for an example never changes. Both halves
 * have all the parameters of the whole, in the same places, so the three share one weight block.
 */
#pragma once

#include "engine/model/model.h"

typedef struct {
    const char *layer; /* the pretrained one */
    int field;         /* the input that leads to it, and to nothing else */
} Cut;

typedef LIST(Cut) Cuts;

/* Leaves out a backbone that has anything random or trained before it, or whose input others read too. */
Cuts model_find_cuts(Region *region, const Model *model);

/* Its only objective has the backbone's output for a prediction, and no loss. */
Model *model_before_cut(const Model *whole, Cut cut, Error *error);

/* In its schema, each cut's field holds the backbone's output. */
Model *model_after_cuts(const Model *whole, Cuts cuts, Error *error);
