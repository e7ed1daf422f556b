/* The ring of slots between the loader thread and the thread that runs the model. */
#include "engine/run/prefetcher.h"

#include <signal.h>
#include <string.h>

void prefetcher_init(Prefetcher *prefetcher, const Model *model, Executor *executor, Backend *backend,
                     int first_slot, int slot_count)
{
    *prefetcher = (Prefetcher){model,
                               executor,
                               backend,
                               .slot_count = slot_count,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    for (int i = 0; i < slot_count; i++)
        prefetcher->ring[i].micro_batch = executor_slot(executor, first_slot + i);
}

static void *load_ahead(void *argument)
{
    Prefetcher *prefetcher = argument;
    pthread_mutex_lock(&prefetcher->lock);
    while (!prefetcher->ended && !prefetcher->stopping) {
        if (prefetcher->filled - prefetcher->released == prefetcher->slot_count) {
            pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
            continue;
        }
        Prefetched *slot = &prefetcher->ring[prefetcher->filled % prefetcher->slot_count];
        pthread_mutex_unlock(&prefetcher->lock);
        bool more = false;
        const bool filled = prefetcher_fill(prefetcher, slot, &more, &prefetcher->error) && more;
        pthread_mutex_lock(&prefetcher->lock);
        prefetcher->filled += filled;
        prefetcher->ended = !filled;
        pthread_cond_signal(&prefetcher->changed);
    }
    pthread_mutex_unlock(&prefetcher->lock);
    return NULL;
}

/* The loader starts with every signal blocked, so that signals reach the main thread. */
static int start_loader(Prefetcher *prefetcher)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const int failure = pthread_create(&prefetcher->loader, NULL, load_ahead, prefetcher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

bool prefetcher_start(Prefetcher *prefetcher, const Pass *pass, PrefetchPlan plan, Error *error)
{
    prefetcher_stop(prefetcher);
    prefetcher->plan = plan;
    prefetcher->next_row = prefetcher->end_row = 0;
    prefetcher->filled = prefetcher->taken = prefetcher->released = 0;
    prefetcher->ended = prefetcher->stopping = false;
    prefetcher->error.status = STATUS_OK;
    /* A lone micro-batch, as a server's request often is, leaves a thread nothing to load ahead. */
    prefetcher->has_loader =
        prefetcher->slot_count > 1 &&
        !(plan.skip_targets && plan.dataset->examples[pass->split] <= plan.micro_batch_rows);
    prefetcher->cursor = plan.dataset->start(plan.dataset, pass, error);
    TRY(prefetcher->cursor);
    const int failure = prefetcher->has_loader ? start_loader(prefetcher) : 0;
    if (!failure)
        return true;
    prefetcher->cursor->close(prefetcher->cursor);
    prefetcher->cursor = NULL;
    return fail(error, STATUS_RESOURCE, "cannot start the loader thread: %s", strerror(failure));
}

bool prefetcher_take(Prefetcher *prefetcher, const Prefetched **next, Error *error)
{
    *next = NULL;
    if (!prefetcher->has_loader) {
        bool more = false;
        TRY(prefetcher_fill(prefetcher, prefetcher->ring, &more, error));
        *next = more ? prefetcher->ring : NULL;
        return true;
    }
    pthread_mutex_lock(&prefetcher->lock);
    while (prefetcher->taken == prefetcher->filled && !prefetcher->ended)
        pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
    if (prefetcher->taken < prefetcher->filled)
        *next = &prefetcher->ring[prefetcher->taken++ % prefetcher->slot_count];
    pthread_mutex_unlock(&prefetcher->lock);
    if (*next || !prefetcher->error.status)
        return true;
    *error = prefetcher->error;
    return false;
}

void prefetcher_release(Prefetcher *prefetcher)
{
    if (!prefetcher->has_loader)
        return;
    pthread_mutex_lock(&prefetcher->lock);
    prefetcher->released++;
    pthread_cond_signal(&prefetcher->changed);
    pthread_mutex_unlock(&prefetcher->lock);
}

void prefetcher_stop(Prefetcher *prefetcher)
{
    if (!prefetcher->cursor)
        return;
    if (prefetcher->has_loader) {
        pthread_mutex_lock(&prefetcher->lock);
        prefetcher->stopping = true;
        pthread_cond_signal(&prefetcher->changed);
        pthread_mutex_unlock(&prefetcher->lock);
        pthread_join(prefetcher->loader, NULL);
    }
    prefetcher->cursor->close(prefetcher->cursor);
    prefetcher->cursor = NULL;
}
