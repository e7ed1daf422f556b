/* The ring of slots between the loader thread and the training step. */
#include "engine/run/prefetcher.h"

#include <signal.h>
#include <string.h>

static bool has_loader(const Feed *feed)
{
    return feed->slot_count > 1;
}

static void *load_ahead(void *argument)
{
    Feed *feed = argument;
    pthread_mutex_lock(&feed->lock);
    while (!feed->ended && !feed->stopping) {
        if (feed->filled - feed->released == feed->slot_count) {
            pthread_cond_wait(&feed->changed, &feed->lock);
            continue;
        }
        Slot *slot = &feed->slots[feed->filled % feed->slot_count];
        pthread_mutex_unlock(&feed->lock);
        bool more = false, filled = feed_fill(feed, slot, &more, &feed->error) && more;
        pthread_mutex_lock(&feed->lock);
        feed->filled += filled;
        feed->ended = !filled;
        pthread_cond_signal(&feed->changed);
    }
    pthread_mutex_unlock(&feed->lock);
    return NULL;
}

/* The thread inherits a full signal mask, so that signals reach the main thread. */
static int start_loader(Feed *feed)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(&feed->loader, NULL, load_ahead, feed);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

bool feed_start(Feed *feed, const Pass *pass, FeedPlan plan, Error *error)
{
    feed_stop(feed);
    *feed = (Feed){feed->model,
                   feed->dataset,
                   feed->slots,
                   feed->slot_count,
                   feed->coarse,
                   plan,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER};
    feed->cursor = feed->dataset->start(feed->dataset, pass, error);
    if (!feed->cursor)
        return false;
    int failure = has_loader(feed) ? start_loader(feed) : 0;
    if (!failure)
        return true;
    feed->cursor->close(feed->cursor);
    feed->cursor = NULL;
    return fail(error, STATUS_RESOURCE, "cannot start the loader thread: %s", strerror(failure));
}

bool feed_take(Feed *feed, Slot **slot, Error *error)
{
    if (!has_loader(feed)) {
        bool more = false, good = feed_fill(feed, feed->slots, &more, error);
        *slot = more ? feed->slots : NULL;
        return good;
    }
    pthread_mutex_lock(&feed->lock);
    while (feed->taken == feed->filled && !feed->ended)
        pthread_cond_wait(&feed->changed, &feed->lock);
    *slot = feed->taken < feed->filled ? &feed->slots[feed->taken++ % feed->slot_count] : NULL;
    pthread_mutex_unlock(&feed->lock);
    if (*slot || !feed->error.status)
        return true;
    *error = feed->error;
    return false;
}

void feed_release(Feed *feed)
{
    if (!has_loader(feed))
        return;
    pthread_mutex_lock(&feed->lock);
    feed->released++;
    pthread_cond_signal(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
}

void feed_stop(Feed *feed)
{
    if (!feed->cursor)
        return;
    if (has_loader(feed)) {
        pthread_mutex_lock(&feed->lock);
        feed->stopping = true;
        pthread_cond_signal(&feed->changed);
        pthread_mutex_unlock(&feed->lock);
        pthread_join(feed->loader, NULL);
    }
    feed->cursor->close(feed->cursor);
    feed->cursor = NULL;
}
