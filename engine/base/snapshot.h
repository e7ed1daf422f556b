/* Takes a region back to an earlier state. memory.c defines the functions. */
#pragma once

#include "engine/base/memory.h"

/* A copy of all that a region holds, released with free(). */
typedef struct Snapshot Snapshot;

Snapshot *region_snapshot(const Region *region);

/* Each object of that time is again as it was, at the same address, and all later ones are gone. */
void region_restore(Region *region, const Snapshot *snapshot);
