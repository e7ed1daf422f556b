/* Runs a few coarse tasks side by side. */
#pragma once

#include "engine/base/base.h"

enum { MAX_WORKERS = 16 };

/* Calls task(context, 0..count - 1) on up to `threads` threads, this one included, and waits for them. */
void workers_run(int threads, int64_t count, void (*task)(void *context, int64_t index), void *context);
