/* The readers' lanes, the workers and their queue. */
#include "engine/serve/dispatcher.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_BODY_BYTES = 16 << 10 };

typedef struct {
    Lane lane;
    pthread_mutex_t lock; /* the loading thread takes it to make an idle lane let go of its model */
} ReaderLane;

/* A GPU's backend belongs to the thread that opened it, so only a worker itself touches its lane. */
typedef struct {
    Lane lane;
    Dispatcher *dispatcher;
    pthread_t thread;
} Worker;

struct Dispatcher {
    Region region;
    _Atomic(ServedModel *) current;
    ServedModel *retired;
    ReaderLane *readers;
    Worker *workers;
    int reader_count, worker_count;

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t changed;
    Job *first, *last;
    bool stopped;
};

/* NULL if there is only a new model to follow, or the end has come. */
static Job *wait_for_job(Worker *worker, bool *stopped)
{
    Dispatcher *dispatcher = worker->dispatcher;
    pthread_mutex_lock(&dispatcher->lock);
    while (!dispatcher->first && !dispatcher->stopped && worker->lane.model == dispatcher->current)
        pthread_cond_wait(&dispatcher->changed, &dispatcher->lock);
    Job *job = dispatcher->first;
    if (job)
        dispatcher->first = job->next;
    *stopped = !job && dispatcher->stopped;
    pthread_mutex_unlock(&dispatcher->lock);
    return job;
}

static void *work(void *context)
{
    Worker *worker = context;
    for (bool stopped = false; !stopped;) {
        Job *job = wait_for_job(worker, &stopped);
        lane_follow(&worker->lane, worker->dispatcher->current);
        if (!job)
            continue;
        exchange_answer(&job->exchange, &worker->lane);
        job->resume(job);
    }
    lane_close(&worker->lane);
    return NULL;
}

Dispatcher *dispatcher_open(const ServingResources *resources, ServedModel *model, int readers, int workers,
                            int threads, Error *error)
{
    Dispatcher *dispatcher = allocate(sizeof *dispatcher);
    *dispatcher = (Dispatcher){.current = model,
                               .reader_count = readers,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    dispatcher->readers = NEW_ARRAY(&dispatcher->region, ReaderLane, readers);
    dispatcher->workers = NEW_ARRAY(&dispatcher->region, Worker, workers);
    for (int i = 0; i < readers; i++)
        dispatcher->readers[i] = (ReaderLane){{resources, "cpu", 1, model}, PTHREAD_MUTEX_INITIALIZER};
    for (; dispatcher->worker_count < workers; dispatcher->worker_count++) {
        Worker *worker = &dispatcher->workers[dispatcher->worker_count];
        *worker = (Worker){{resources, resources->device, threads / workers, model}, dispatcher};
        const int failure = pthread_create(&worker->thread, NULL, work, worker);
        if (failure) {
            error_set(error, STATUS_RESOURCE, "cannot start a thread: %s", strerror(failure));
            dispatcher_close(dispatcher);
            return NULL;
        }
    }
    return dispatcher;
}

static bool enqueue(Dispatcher *dispatcher, Job *job)
{
    pthread_mutex_lock(&dispatcher->lock);
    const bool open = !dispatcher->stopped;
    if (open) {
        job->pause(job);
        *(dispatcher->first ? &dispatcher->last->next : &dispatcher->first) = job;
        dispatcher->last = job;
        pthread_cond_signal(&dispatcher->changed);
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return open;
}

bool dispatcher_answer(Dispatcher *dispatcher, int reader, Job *job)
{
    ReaderLane *own = &dispatcher->readers[reader];
    Exchange *exchange = &job->exchange;
    pthread_mutex_lock(&own->lock);
    lane_follow(&own->lane, dispatcher->current);
    const bool is_quick = !route_predicts(exchange->route) ||
                          (own->lane.model->is_small && exchange->body.length <= SMALL_BODY_BYTES);
    if (is_quick)
        exchange_answer(exchange, &own->lane);
    pthread_mutex_unlock(&own->lock);
    if (!is_quick && enqueue(dispatcher, job))
        return false;
    if (!is_quick)
        exchange_refuse(exchange, HTTP_UNAVAILABLE, "the server is stopping");
    return true;
}

const ServedModel *dispatcher_model(const Dispatcher *dispatcher)
{
    return dispatcher->current;
}

void dispatcher_swap(Dispatcher *dispatcher, ServedModel *model)
{
    assert(!dispatcher->retired);
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->retired = atomic_exchange(&dispatcher->current, model);
    pthread_cond_broadcast(&dispatcher->changed);
    pthread_mutex_unlock(&dispatcher->lock);
}

bool dispatcher_settle(Dispatcher *dispatcher)
{
    if (!dispatcher->retired)
        return true;
    for (int i = 0; i < dispatcher->reader_count; i++) {
        ReaderLane *reader = &dispatcher->readers[i];
        if (pthread_mutex_trylock(&reader->lock) == 0) {
            lane_follow(&reader->lane, dispatcher->current);
            pthread_mutex_unlock(&reader->lock);
        }
        TRY(reader->lane.model != dispatcher->retired);
    }
    for (int i = 0; i < dispatcher->worker_count; i++)
        TRY(dispatcher->workers[i].lane.model != dispatcher->retired);
    served_model_free(dispatcher->retired);
    dispatcher->retired = NULL;
    malloc_trim(0);
    return true;
}

void dispatcher_stop_workers(Dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->stopped = true;
    pthread_cond_broadcast(&dispatcher->changed);
    pthread_mutex_unlock(&dispatcher->lock);
    for (; dispatcher->worker_count > 0; dispatcher->worker_count--)
        pthread_join(dispatcher->workers[dispatcher->worker_count - 1].thread, NULL);
}

void dispatcher_close(Dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    dispatcher_stop_workers(dispatcher);
    for (int i = 0; i < dispatcher->reader_count; i++)
        lane_close(&dispatcher->readers[i].lane);
    served_model_free(dispatcher->retired);
    served_model_free(dispatcher->current);
    region_free(&dispatcher->region);
    free(dispatcher);
}
