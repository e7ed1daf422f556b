/* A pool of threads that runs numbered tasks, with the caller as one of them. */
#pragma once

#include "engine/base/error.h"

/*
 * Each thread has scratch space for the kernel that it runs, and after it the memory of a chain's tile. A
 * kernel that never runs in a chain may use both.
 */
enum {
    SCRATCH_BYTES = 384 << 10,
    TILE_MEMORY_BYTES = 320 << 10,
    THREAD_BYTES = SCRATCH_BYTES + TILE_MEMORY_BYTES
};

typedef struct Threads Threads;

/*
 * `scratch` is the thread's own: SCRATCH_BYTES of junk, aligned for vectors. Denormals are flushed to zero.
 */
typedef void Task(const void *job, int64_t index, void *scratch);

Threads *threads_start(int count, Error *error);
void threads_stop(Threads *threads); /* accepts NULL */

/* Call these around any number of runs, so that the calling thread flushes denormals too. */
void threads_enter(Threads *threads);
void threads_leave(Threads *threads);

/*
 * Returns once tasks 0 to count - 1 have run. Thread t of n starts on the t-th n-th of them, so that it meets
 * the same rows from op to op, and then steals from the others. A single task wakes no other thread.
 */
void threads_run(Threads *threads, int64_t count, Task *task, const void *job);

/* For a task that runs whole kernels: a pool of only the thread that was given `scratch`. */
Threads *threads_solo(const Threads *threads, const void *scratch);

/* Whether it is such a pool. Unlike the number of threads, that follows from shapes alone. */
bool threads_are_solo(const Threads *threads);
