/* The lock on an output directory. The kernel holds it, so it cannot outlive its process. */
#pragma once

#include "engine/base/memory.h"

#define LOCK_FILE ".lock"

typedef struct {
    const char *path; /* NULL while it is not held */
    int descriptor;
} Lock;

/* Never waits. Fails with STATUS_LOCKED and what the holder last said, having changed nothing. */
bool lock_take(Lock *lock, Region *region, const char *folder, Error *error);

/* Records what the holder is doing, for the error that another process gets. */
bool lock_say(const Lock *lock, const char *activity, Error *error);

void lock_release(Lock *lock); /* accepts a zeroed one */
