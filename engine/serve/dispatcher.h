/*
 * Decides where a request is answered, and by which model.
 *
 * Handing a request to another thread takes longer than a small model's answer, so each thread that reads
 * requests has a lane of its own for those. All else waits for a worker, and so never holds up a health
 * check.
 *
 * A lane turns to the current model between two requests. No request therefore sees two models, and none that
 * starts after a swap sees the old one.
 */
#pragma once

#include <pthread.h>

#include "engine/serve/exchange.h"

typedef struct Job Job;

/* If it must wait for a worker, `pause` is called before it is queued, and `resume` once it is answered. */
struct Job {
    Exchange exchange;
    void (*pause)(Job *self);
    void (*resume)(Job *self);
    Job *next;
};

typedef struct Dispatcher Dispatcher;

/* Takes over the model. `threads` are shared among the workers. */
Dispatcher *dispatcher_open(const ServingResources *resources, ServedModel *model, int readers, int workers,
                            int threads, Error *error);

/* On the thread numbered `reader`. True if the job is answered already. */
bool dispatcher_answer(Dispatcher *dispatcher, int reader, Job *job);

/* These are for the thread that loads models. A swap needs a dispatcher that has settled since the last. */
const ServedModel *dispatcher_model(const Dispatcher *dispatcher);
void dispatcher_swap(Dispatcher *dispatcher, ServedModel *model);
bool dispatcher_settle(Dispatcher *dispatcher); /* frees the old model once no lane has it */

/* Answers what is queued, and from then on refuses what would have to wait. */
void dispatcher_stop_workers(Dispatcher *dispatcher);
void dispatcher_close(Dispatcher *dispatcher); /* accepts NULL */
