/* Lets several threads, each at one part of a job, share a Reporter. */
#pragma once

#include <pthread.h>

#include "engine/base/reporter.h"

/* Start with {outer, parts, PTHREAD_MUTEX_INITIALIZER}. Whoever uses `outer` meanwhile holds the lock. */
typedef struct {
    Reporter *outer;
    int64_t parts; /* 0 shows no progress */
    pthread_mutex_t lock;
    double parts_done;
    int64_t checkpoint_requests;
    Error failure; /* the first; its status is set once a part has failed */
} SharedReporter;

/* It passes on warnings and signals, drops notes, and adds its training to the progress of the whole. */
typedef struct {
    Reporter reporter;
    SharedReporter *shared;
    double done;
    int64_t checkpoint_requests;
} PartReporter;

PartReporter shared_reporter_part(SharedReporter *shared);

/* Once a part has failed, the others hear a request to stop, as if by a signal. */
void shared_reporter_fail(SharedReporter *shared, const Error *error);
bool shared_reporter_check(SharedReporter *shared,
                           Error *error); /* fails with the first failure, if there has been one */
