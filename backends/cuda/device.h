/* An open card: its streams, its libraries, and the first failure of the work queued on it. */
#pragma once

#include <cuda_runtime_api.h>

#include "backends/cuda/cards.h"
#include "backends/cuda/schedule.h"

/* The lanes come first. A run ends with the first lane waiting for the others, so it stands for them all. */
enum { STREAM_RUNS = 0, STREAM_UPLOADS = LANE_COUNT, STREAM_DOWNLOADS, STREAM_SUMS, STREAM_COUNT };

enum { MARK_RING = 16 };

/* Events: one for each op of a stretch, then those of the marks, then one for device_order. */
enum { EVENT_MARKS = STRETCH_OPS, EVENT_HANDOVER = EVENT_MARKS + MARK_RING, EVENT_COUNT };

typedef struct Device {
    Backend backend;
    int index;
    Card card;
    Label name;
    Reporter *reporter;
    bool has_told_of_refusal;
    cudaStream_t streams[STREAM_COUNT];
    cudaEvent_t events[EVENT_COUNT];
    int64_t marks;
    /* Whether the runs have yet to wait for an upload, and the downloads for anything. Each wait costs time.
     */
    bool runs_are_behind, downloads_are_behind;
    bool launches_early; /* see launch */
    struct Cublas *cublas;
    struct Cudnn *cudnn; /* NULL until a convolution needs it */
    struct Nccl *nccl;   /* NULL unless it is linked with other ranks' cards */
    Error failure; /* once its status is set nothing more is queued, and every call that can fail does */
} Device;

Backend *device_open(int index, const Card *card, Precision precision, Reporter *reporter, Error *error);

/* These keep the first failure, and return false if there has been one. */
bool device_check(Device *device, cudaError_t status, const char *doing);
bool device_healthy(const Device *device, Error *error);
void device_fail(Device *device, int status, const char *doing, const char *library, const char *reason);

/* What is queued on stream `later` from now on waits for all that `earlier` has now. */
void device_order(Device *device, int earlier, int later);
