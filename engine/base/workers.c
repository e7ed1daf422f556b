/* Threads that live for one round of tasks: starting one costs little beside parsing a block. */
#include "engine/base/workers.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    void (*task)(void *context, int64_t index);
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

void workers_run(int threads, int64_t count, void (*task)(void *context, int64_t index), void *context)
{
    Round round = {task, context, count, 0};
    pthread_t helpers[MAX_WORKERS];
    int64_t started = 0, wanted = min64(min64(threads, count), MAX_WORKERS) - 1;
    while (started < wanted && pthread_create(&helpers[started], NULL, work, &round) == 0)
        started++;
    work(&round);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
