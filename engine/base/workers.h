/* Runs a few coarse tasks side by side. */
#pragma once

#include "engine/base/base.h"

enum { MAX_WORKERS = 16 };

typedef void WorkerTask(void *context, int64_t index);

/* Calls task(context, 0..count - 1) on up to `threads` threads, this one included, and waits for them. */
void workers_run(int threads, int64_t count, WorkerTask *task, void *context);

/* For many short rounds, where starting threads for each would leave cores idle. Its own start as needed. */
typedef struct Crew Crew;

Crew *crew_new(void);
void crew_run(Crew *crew, int threads, int64_t count, WorkerTask *task, void *context); /* as workers_run */
void crew_free(Crew *crew);
