/* Spreads a line of ops over a few streams, called lanes, so that ops which share no memory may overlap. */
#pragma once

#include "engine/core/op.h"

/* A line is cut into stretches, at whose ends all lanes meet. That bounds the search for dependencies. */
enum { LANE_COUNT = 4, STRETCH_OPS = 256 };

enum { NO_OP = -1 };

typedef struct {
    int op; /* of the stretch */
    int lane;
    int awaits[LANE_COUNT]; /* by lane: the turn of this stretch that must finish first, or NO_OP */
    bool awaited;
} Turn;

/* Gives a turn to each op of one stretch, in the order to queue them. One lane keeps the program's order. */
void schedule_stretch(const Op *ops, int count, int lane_count, Turn *turns);
