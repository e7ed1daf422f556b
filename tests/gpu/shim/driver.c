/* The fake host: its driver, two cards, its libraries, and what it may lack. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/shim/shim.h"

enum { CARD_COUNT = 2 };

Counts counts;
static _Thread_local int card;

void shim_abort(const char *function, const char *condition)
{
    fprintf(stderr, "GPU shim: %s requires %s\n", function, condition);
    abort();
}

bool shim_lacks(const char *what)
{
    const char *lack = getenv("SHIM_LACKS");
    return lack && strcmp(lack, what) == 0;
}

int shim_setting(const char *variable, int fallback)
{
    const char *value = getenv(variable);
    return value ? (int)strtol(value, NULL, 10) : fallback;
}

int shim_capability(void)
{
    return shim_setting("SHIM_CARD", 90);
}

__attribute__((destructor)) static void write_report(void)
{
    const char *path = getenv("SHIM_REPORT");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file)
        return;
    fprintf(file,
            "{\"peak_bytes\": %" PRId64 ", \"graph_launches\": %" PRId64 ", \"loose_launches\": %" PRId64
            ", \"host_waits\": %" PRId64 ", \"cudnn_loads\": %" PRId64 ", \"nccl_loads\": %" PRId64
            ", \"sums\": %" PRId64 ", \"captures\": %" PRId64 ", \"most_launches\": %" PRId64
            ", \"critical_path\": %" PRId64 "}\n",
            counts.peak_bytes, counts.graph_launches, counts.loose_launches, counts.host_waits,
            counts.cudnn_loads, counts.nccl_loads, counts.sums, counts.captures, counts.most_launches,
            counts.critical_path);
    fclose(file);
}

/* The build renames the backend's dlopen to this. The fakes are in the module itself. */
void *shim_dlopen(const char *file, int mode);
void *shim_dlopen(const char *file, int mode)
{
    char library[64];
    Dl_info self;
    REQUIRE(dladdr(&counts, &self) && sscanf(basename(file), "lib%63[^.]", library) == 1);
    counts.cudnn_loads += strcmp(library, "cudnn") == 0;
    counts.nccl_loads += strcmp(library, "nccl") == 0;
    return dlopen(shim_lacks(library) ? "libabsent.so" : self.dli_fname, mode);
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = shim_lacks("driver") ? 0 : shim_lacks("new-driver") ? 11040 : CUDART_VERSION;
    return cudaSuccess;
}

static int runtime_major(void)
{
    return shim_setting("SHIM_CUDA", CUDART_VERSION / 1000);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    *runtimeVersion = 1000 * runtime_major();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (shim_lacks("driver") || shim_lacks("new-driver"))
        return cudaErrorInsufficientDriver;
    if (shim_lacks("card"))
        return cudaErrorNoDevice;
    *count = CARD_COUNT;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    REQUIRE(device >= 0 && device < CARD_COUNT);
    REQUIRE(shim_capability() >= (runtime_major() >= 13 ? 75 : 60)); /* or there are no kernels for it */
    card = device;
    return cudaSuccess;
}

int current_card(void)
{
    return card;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    size_t free;
    *prop = (struct cudaDeviceProp){
        .name = "test shim, not a GPU", .major = shim_capability() / 10, .minor = shim_capability() % 10};
    prop->uuid.bytes[0] = (char)device;
    cudaMemGetInfo(&free, &prop->totalGlobalMem);
    return device >= 0 && device < CARD_COUNT ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    REQUIRE(func);
    *attr = (struct cudaFuncAttributes){.ptxVersion = shim_capability() >= 90 ? 90 : 60};
    return cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    if (error == cudaErrorECCUncorrectable)
        return "uncorrectable ECC error";
    return error == cudaErrorMemoryAllocation ? "out of memory" : "an error of the shim";
}
