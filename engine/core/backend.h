/* What the engine needs of a device: memory, and a way to prepare a line of ops once and replay it. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/workers.h"
#include "engine/core/op.h"
#include "engine/core/team.h"

typedef enum { PRECISION_AUTO, PRECISION_FP32, PRECISION_TF32, PRECISION_BF16 } Precision;

typedef enum {
    MEMORY_DEVICE,  /* what ops work on */
    MEMORY_STAGING, /* host memory that transfers are quick from: pinned, on a GPU */
} MemoryKind;

typedef struct Link Link;

/* Sums over the devices of all ranks without passing through the host. */
struct Link {
    /* Queues a sum in place after the runs so far. Later runs wait for the sums only once one is `last`. */
    bool (*sum)(Link *self, float *values, int64_t count, bool last, Error *error);
    void (*close)(Link *self); /* all ranks call it together, after team_conclude */
};

typedef struct Backend Backend;
typedef struct Prepared Prepared; /* each backend's own */

/*
 * Call a backend from one thread. On a remote one, run, upload and download only queue their work, and a
 * failure may surface in a later call; elsewhere they finish before they return.
 */
struct Backend {
    const char *name;        /* "cpu", "cuda:0" */
    const char *description; /* the processor or card, for people */
    Precision precision;     /* what it really computes in; never auto */
    int threads;
    bool remote;            /* its memory is not the host's */
    int64_t free_bytes;     /* remote: device memory that was free once it had opened */
    int64_t overhead_bytes; /* what it holds for itself, which counts against the memory limit */

    /* 256-byte aligned and not zeroed. `purpose` completes "not enough memory for ...". */
    void *(*allocate)(Backend *self, MemoryKind kind, int64_t bytes, const char *purpose, Error *error);
    void (*release)(Backend *self, MemoryKind kind, void *block); /* accepts NULL */

    /* From shapes and types alone, as the tensors have no addresses yet; the same at any thread count. */
    int64_t (*workspace_bytes)(Backend *self, const Op *op);

    /* Changes no operand. The ops stay alive and unchanged until `discard`. */
    Prepared *(*prepare)(Backend *self, const Op *ops, int64_t count, Error *error);
    bool (*run)(Backend *self, Prepared *prepared, Error *error); /* after all earlier runs and uploads */
    void (*discard)(Backend *self, Prepared *prepared);           /* only once its runs have finished */

    /*
     * Transfers overlap with runs. An upload does not wait for earlier runs, and later runs do not wait for a
     * download, so the caller keeps them off each other's memory. A download waits for earlier runs and
     * uploads.
     */
    bool (*upload)(Backend *self, void *device, const void *host, int64_t bytes, Error *error);
    bool (*download)(Backend *self, void *host, const void *device, int64_t bytes, Error *error);

    /* A mark stands for everything queued so far; `wait` returns once all that has finished. */
    int64_t (*mark)(Backend *self);
    bool (*wait)(Backend *self, int64_t mark, Error *error);

    void (*close)(Backend *self);

    /* Unless remote: as workers_run on its threads, each of which starts on its usual share of a batch's
     * rows. */
    void (*run_tasks)(Backend *self, int64_t count, WorkerTask *task, void *context);

    /* Remote only. All ranks call `link` together, and all get NULL if any of them cannot link. */
    const char *card; /* an id that no other device of any host has */
    bool (*link)(Backend *self, Team *team, Link **link, Error *error);
};

static inline bool backend_finish(Backend *backend, Error *error)
{
    return backend->wait(backend, backend->mark(backend), error);
}
