/* Threads that live for one round of tasks, or as a crew for many. */
#include "engine/base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "engine/base/memory.h"

typedef struct {
    WorkerTask *task;
    void *context;
    int64_t count;
    atomic_int_fast64_t next;
} Round;

static void *work(void *argument)
{
    Round *round = argument;
    for (int64_t index; (index = atomic_fetch_add(&round->next, 1)) < round->count;)
        round->task(round->context, index);
    return NULL;
}

static int64_t helpers_wanted(int threads, int64_t count)
{
    return min64(min64(threads, count), MAX_WORKERS) - 1;
}

void workers_run(int threads, int64_t count, WorkerTask *task, void *context)
{
    Round round = {task, context, count, 0};
    pthread_t helpers[MAX_WORKERS];
    int64_t started = 0, wanted = helpers_wanted(threads, count);
    while (started < wanted && pthread_create(&helpers[started], NULL, work, &round) == 0)
        started++;
    work(&round);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

struct Crew {
    Round round; /* with no task, it ends the helpers */
    sem_t called, finished;
    int64_t started;
    pthread_t helpers[MAX_WORKERS];
};

/* Waking a core that has gone idle can take as long as a round, so it keeps trying for a while. */
static void await(sem_t *semaphore)
{
    enum { TRIES = 1000 };
    for (int i = 0; i < TRIES; i++, sched_yield())
        if (sem_trywait(semaphore) == 0)
            return;
    while (sem_wait(semaphore) != 0)
        continue; /* a signal interrupted the wait */
}

static void *help(void *argument)
{
    Crew *crew = argument;
    for (await(&crew->called); crew->round.task; await(&crew->called)) {
        work(&crew->round);
        sem_post(&crew->finished);
    }
    return NULL;
}

Crew *crew_new(void)
{
    Crew *crew = allocate(sizeof *crew);
    sem_init(&crew->called, 0, 0);
    sem_init(&crew->finished, 0, 0);
    return crew;
}

void crew_run(Crew *crew, int threads, int64_t count, WorkerTask *task, void *context)
{
    const int64_t wanted = helpers_wanted(threads, count);
    while (crew->started < wanted && pthread_create(&crew->helpers[crew->started], NULL, help, crew) == 0)
        crew->started++;
    const int64_t called = min64(wanted, crew->started);
    crew->round = (Round){task, context, count, 0};
    for (int64_t i = 0; i < called; i++)
        sem_post(&crew->called);
    work(&crew->round);
    /* A call that no helper has taken up is withdrawn, so one that has lost its core delays nobody. */
    for (int64_t i = 0; i < called; i++)
        if (sem_trywait(&crew->called) != 0)
            await(&crew->finished);
}

void crew_free(Crew *crew)
{
    crew->round.task = NULL;
    for (int64_t i = 0; i < crew->started; i++)
        sem_post(&crew->called);
    for (int64_t i = 0; i < crew->started; i++)
        pthread_join(crew->helpers[i], NULL);
    sem_destroy(&crew->called);
    sem_destroy(&crew->finished);
    free(crew);
}
