/* The ring of slots between the loader thread and the training step. */
#include "engine/run/prefetcher.h"

#include <signal.h>
#include <string.h>

static bool has_loader(const Prefetcher *prefetcher)
{
    return prefetcher->slot_count > 1;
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
        Slot *slot = &prefetcher->slots[prefetcher->filled % prefetcher->slot_count];
        pthread_mutex_unlock(&prefetcher->lock);
        bool more = false, filled = prefetcher_fill(prefetcher, slot, &more, &prefetcher->error) && more;
        pthread_mutex_lock(&prefetcher->lock);
        prefetcher->filled += filled;
        prefetcher->ended = !filled;
        pthread_cond_signal(&prefetcher->changed);
    }
    pthread_mutex_unlock(&prefetcher->lock);
    return NULL;
}

/* The thread inherits a full signal mask, so that signals reach the main thread. */
static int start_loader(Prefetcher *prefetcher)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(&prefetcher->loader, NULL, load_ahead, prefetcher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

bool prefetcher_start(Prefetcher *prefetcher, const Pass *pass, PrefetchPlan plan, Error *error)
{
    prefetcher_stop(prefetcher);
    *prefetcher = (Prefetcher){prefetcher->model,
                               prefetcher->dataset,
                               prefetcher->slots,
                               prefetcher->slot_count,
                               prefetcher->coarse,
                               plan,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    prefetcher->cursor = prefetcher->dataset->start(prefetcher->dataset, pass, error);
    if (!prefetcher->cursor)
        return false;
    int failure = has_loader(prefetcher) ? start_loader(prefetcher) : 0;
    if (!failure)
        return true;
    prefetcher->cursor->close(prefetcher->cursor);
    prefetcher->cursor = NULL;
    return fail(error, STATUS_RESOURCE, "cannot start the loader thread: %s", strerror(failure));
}

bool prefetcher_take(Prefetcher *prefetcher, Slot **slot, Error *error)
{
    if (!has_loader(prefetcher)) {
        bool more = false, good = prefetcher_fill(prefetcher, prefetcher->slots, &more, error);
        *slot = more ? prefetcher->slots : NULL;
        return good;
    }
    pthread_mutex_lock(&prefetcher->lock);
    while (prefetcher->taken == prefetcher->filled && !prefetcher->ended)
        pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
    *slot = prefetcher->taken < prefetcher->filled
                ? &prefetcher->slots[prefetcher->taken++ % prefetcher->slot_count]
                : NULL;
    pthread_mutex_unlock(&prefetcher->lock);
    if (*slot || !prefetcher->error.status)
        return true;
    *error = prefetcher->error;
    return false;
}

void prefetcher_release(Prefetcher *prefetcher)
{
    if (!has_loader(prefetcher))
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
    if (has_loader(prefetcher)) {
        pthread_mutex_lock(&prefetcher->lock);
        prefetcher->stopping = true;
        pthread_cond_signal(&prefetcher->changed);
        pthread_mutex_unlock(&prefetcher->lock);
        pthread_join(prefetcher->loader, NULL);
    }
    prefetcher->cursor->close(prefetcher->cursor);
    prefetcher->cursor = NULL;
}
