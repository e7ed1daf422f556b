/* A backend and a predictor, for one thread at a time. Both open when they are first needed. */
#pragma once

#include <stdatomic.h>

#include "engine/serve/served_model.h"

/* Start with the first three, and a model. */
typedef struct {
    const ServingResources *resources;
    const char *device;
    int threads;
    _Atomic(const ServedModel *) model; /* other threads look here to learn when an old one is free */
    Backend *backend;
    Predictor *predictor;
} Lane;

/* Lets go of its model, unless that is this one. */
void lane_follow(Lane *lane, const ServedModel *model);

/* It sets the predictor and the memory of `answering`. */
bool lane_answer(Lane *lane, Answering *answering, const Rows *rows, Error *error);

void lane_close(Lane *lane);
