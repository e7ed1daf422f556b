/* Passes what threads report on to one Reporter, under a lock. */
#include "engine/base/shared_reporter.h"

#include <signal.h>

#include "engine/base/text.h"

static void pass_warning(Reporter *self, const char *message)
{
    SharedReporter *shared = ((PartReporter *)self)->shared;
    pthread_mutex_lock(&shared->lock);
    shared->outer->warning(shared->outer, message);
    pthread_mutex_unlock(&shared->lock);
}

static void drop_note(Reporter *self, const char *message)
{
    (void)self, (void)message;
}

static void add_progress(Reporter *self, const char *task, int64_t done, int64_t total, const char *unit)
{
    (void)unit;
    PartReporter *part = (PartReporter *)self;
    SharedReporter *shared = part->shared;
    if (total == 0 || shared->parts == 0 || !text_equal(task, "training"))
        return;
    pthread_mutex_lock(&shared->lock);
    shared->parts_done += (double)done / (double)total - part->done;
    part->done = (double)done / (double)total;
    shared->outer->progress(shared->outer, task,
                            min64((int64_t)(100 * shared->parts_done / (double)shared->parts + 1e-6), 100),
                            100, "percent");
    pthread_mutex_unlock(&shared->lock);
}

static int pass_stop_signal(Reporter *self)
{
    SharedReporter *shared = ((PartReporter *)self)->shared;
    pthread_mutex_lock(&shared->lock);
    const int signal = shared->failure.status ? SIGTERM : shared->outer->stop_signal(shared->outer);
    pthread_mutex_unlock(&shared->lock);
    return signal;
}

static bool pass_checkpoint_request(Reporter *self)
{
    PartReporter *part = (PartReporter *)self;
    SharedReporter *shared = part->shared;
    pthread_mutex_lock(&shared->lock);
    shared->checkpoint_requests += shared->outer->take_checkpoint_request(shared->outer);
    const bool requested = part->checkpoint_requests != shared->checkpoint_requests;
    part->checkpoint_requests = shared->checkpoint_requests;
    pthread_mutex_unlock(&shared->lock);
    return requested;
}

PartReporter shared_reporter_part(SharedReporter *shared)
{
    return (PartReporter){{pass_warning, drop_note, add_progress, pass_stop_signal, pass_checkpoint_request},
                          shared};
}

void shared_reporter_fail(SharedReporter *shared, const Error *error)
{
    pthread_mutex_lock(&shared->lock);
    if (!shared->failure.status)
        shared->failure = *error;
    pthread_mutex_unlock(&shared->lock);
}

bool shared_reporter_check(SharedReporter *shared, Error *error)
{
    pthread_mutex_lock(&shared->lock);
    const bool sound = !shared->failure.status;
    if (!sound)
        *error = shared->failure;
    pthread_mutex_unlock(&shared->lock);
    return sound;
}
