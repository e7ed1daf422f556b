/* Opens a card, and gives the engine its memory, transfers and marks. */
#include "backends/cuda/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/cublas.h"
#include "backends/cuda/cudnn.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/nccl.h"
#include "backends/cuda/program.h"
#include "engine/base/memory.h"

void device_fail(Device *device, int status, const char *doing, const char *library, const char *reason)
{
    if (!device->failure.status)
        error_set(&device->failure, status, "%s failed in %s: %s says: %s", device->name.text, doing, library,
                  reason);
}

/* These statuses mean a bug of ours. Others come from the card, its driver, or other programs on it. */
static bool is_our_fault(cudaError_t status)
{
    return status == cudaErrorInvalidValue || status == cudaErrorInvalidConfiguration ||
           status == cudaErrorIllegalAddress || status == cudaErrorMisalignedAddress ||
           (status >= cudaErrorStreamCaptureUnsupported && status <= cudaErrorStreamCaptureWrongThread);
}

bool device_check(Device *device, cudaError_t status, const char *doing)
{
    if (status != cudaSuccess)
        device_fail(device, is_our_fault(status) ? STATUS_BUG : STATUS_RESOURCE, doing, "CUDA",
                    cudaGetErrorString(status));
    return !device->failure.status;
}

bool device_healthy(const Device *device, Error *error)
{
    if (device->failure.status)
        *error = device->failure;
    return !device->failure.status;
}

void device_order(Device *device, int earlier, int later)
{
    cudaEvent_t event = device->events[EVENT_HANDOVER];
    device_check(device, cudaEventRecord(event, device->streams[earlier]), "ordering work");
    device_check(device, cudaStreamWaitEvent(device->streams[later], event, 0), "ordering work");
    device->downloads_are_behind |= later == STREAM_RUNS;
    device->runs_are_behind &= earlier != STREAM_UPLOADS || later != STREAM_RUNS;
}

/* From here on the stream of downloads stands for everything queued so far. */
static void catch_up_downloads(Device *device)
{
    if (device->downloads_are_behind)
        device_order(device, STREAM_RUNS, STREAM_DOWNLOADS);
    if (device->downloads_are_behind && device->runs_are_behind)
        device_order(device, STREAM_UPLOADS, STREAM_DOWNLOADS);
    device->downloads_are_behind = false;
}

static int64_t free_bytes(Device *device)
{
    size_t free = 0, total = 0;
    device_check(device, cudaMemGetInfo(&free, &total), "measuring its memory");
    return (int64_t)free;
}

static void *allocate_block(Backend *self, MemoryKind kind, int64_t bytes, const char *purpose, Error *error)
{
    Device *device = (Device *)self;
    void *block = NULL;
    if (!device_healthy(device, error))
        return NULL;
    size_t size = (size_t)max64(bytes, 1);
    cudaError_t status = kind == MEMORY_DEVICE ? cudaMalloc(&block, size) : cudaMallocHost(&block, size);
    if (status != cudaErrorMemoryAllocation) {
        device_check(device, status, "allocating memory");
        return device_healthy(device, error) ? block : NULL;
    }
    cudaGetLastError(); /* the card is still good, so let no library find this error later */
    error_set(error, STATUS_RESOURCE, "not enough %s memory for %s: it needs %s",
              kind == MEMORY_DEVICE ? "GPU" : "pinned host", purpose, format_bytes(bytes).text);
    if (kind == MEMORY_DEVICE)
        error_append(error, ", and %s has %s free", self->name, format_bytes(free_bytes(device)).text);
    return NULL;
}

/* Freeing does not always wait for the work that uses the block. */
static void release_block(Backend *self, MemoryKind kind, void *block)
{
    if (!block)
        return;
    device_check((Device *)self, cudaDeviceSynchronize(), "queued work");
    device_check((Device *)self, kind == MEMORY_DEVICE ? cudaFree(block) : cudaFreeHost(block),
                 "freeing memory");
}

static bool upload(Backend *self, void *to, const void *host, int64_t bytes, Error *error)
{
    Device *device = (Device *)self;
    cudaStream_t stream = device->streams[STREAM_UPLOADS];
    device->runs_are_behind = device->downloads_are_behind = true;
    device_check(device, cudaMemcpyAsync(to, host, (size_t)bytes, cudaMemcpyHostToDevice, stream),
                 "an upload");
    return device_healthy(device, error);
}

static bool download(Backend *self, void *host, const void *from, int64_t bytes, Error *error)
{
    Device *device = (Device *)self;
    cudaStream_t stream = device->streams[STREAM_DOWNLOADS];
    catch_up_downloads(device);
    device_check(device, cudaMemcpyAsync(host, from, (size_t)bytes, cudaMemcpyDeviceToHost, stream),
                 "a download");
    return device_healthy(device, error);
}

/* A mark whose place in the ring was reused gets a later event, and waiting for that covers it too. */
static cudaEvent_t mark_event(const Device *device, int64_t mark)
{
    return device->events[EVENT_MARKS + mark % MARK_RING];
}

static int64_t set_mark(Backend *self)
{
    Device *device = (Device *)self;
    catch_up_downloads(device);
    device_check(device,
                 cudaEventRecord(mark_event(device, ++device->marks), device->streams[STREAM_DOWNLOADS]),
                 "queued work");
    return device->marks;
}

static bool wait_for_mark(Backend *self, int64_t mark, Error *error)
{
    Device *device = (Device *)self;
    if (device->nccl)
        nccl_await(device->nccl, mark_event(device, mark));
    else
        device_check(device, cudaEventSynchronize(mark_event(device, mark)), "queued work");
    return device_healthy(device, error);
}

static void close_device(Backend *self)
{
    Device *device = (Device *)self;
    cudaDeviceSynchronize();
    cudnn_close(device->cudnn);
    cublas_close(device->cublas);
    for (int i = 0; i < EVENT_COUNT && device->events[i]; i++)
        cudaEventDestroy(device->events[i]);
    for (int i = 0; i < STREAM_COUNT && device->streams[i]; i++)
        cudaStreamDestroy(device->streams[i]);
    free(device);
}

static bool start(Device *device)
{
    bool ok = device_check(device, cudaSetDevice(device->index), "starting");
    for (int i = 0; ok && i < STREAM_COUNT; i++)
        ok = device_check(device, cudaStreamCreateWithFlags(&device->streams[i], cudaStreamNonBlocking),
                          "starting");
    for (int i = 0; ok && i < EVENT_COUNT; i++)
        ok = device_check(device, cudaEventCreateWithFlags(&device->events[i], cudaEventDisableTiming),
                          "starting");
    device->launches_early = ok && !getenv("TRAINER_NO_GRAPHS") && kernels_can_start_early(device);
    return ok && cublas_open(device);
}

Backend *device_open(int index, const Card *card, Precision precision, Reporter *reporter, Error *error)
{
    Device *device = allocate(sizeof *device);
    device->index = index;
    device->card = *card;
    device->reporter = reporter;
    snprintf(device->name.text, sizeof device->name.text, "cuda:%d", index);
    device->backend = (Backend){
        .name = device->name.text,
        .description = device->card.name,
        .precision = precision,
        .threads = 1,
        .remote = true,
        .allocate = allocate_block,
        .release = release_block,
        .workspace_bytes = program_workspace_bytes,
        .prepare = program_prepare,
        .run = program_run,
        .discard = program_discard,
        .upload = upload,
        .download = download,
        .mark = set_mark,
        .wait = wait_for_mark,
        .close = close_device,
        .card = device->card.uuid,
        .link = nccl_link,
    };
    if (start(device))
        device->backend.free_bytes = free_bytes(device);
    if (device_healthy(device, error))
        return &device->backend;
    close_device(&device->backend);
    return NULL;
}
