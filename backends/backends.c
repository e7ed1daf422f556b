/* Turns a device's name into an open backend. */
#include "backends/backends.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "engine/core/module.h"

const CudaModule *cuda_find(int *card_count, Error *error)
{
    const CudaModule *cuda = module_load("cuda", false, error);
    if (!cuda)
        error_prepend(error, "no GPU module: ");
    *card_count = cuda ? cuda->count_cards(error) : 0;
    return *card_count > 0 ? cuda : NULL;
}

static void use_bf16(Backend *cpu, Reporter *reporter)
{
    const Extension extension = extension_best();
    Error problem;
    if (!extension.kind)
        report_note(
            reporter,
            "precision bf16 needs AMX, or AVX-512 BF16 on an AMD processor; the CPU computes in fp32");
    else if (!cpu_use_extension(cpu, extension, TYPE_F32, &problem))
        report_warning(reporter, "precision bf16 cannot be used: %s; the CPU computes in fp32",
                       problem.message);
    else if (extension.emulated)
        report_note(reporter, "precision bf16 runs on %s, which is slow; unset TRAINER_EMULATE",
                    extension_name(extension));
}

static Backend *open_cpu(const BackendRequest *request, Error *error)
{
    Backend *cpu = cpu_open(request->threads, ISA_BEST, error);
    if (cpu && request->precision == PRECISION_BF16)
        use_bf16(cpu, request->reporter);
    if (request->precision == PRECISION_TF32)
        report_note(request->reporter, "precision tf32 is for GPUs; the CPU computes in fp32");
    return cpu;
}

static Backend *open_card(const CudaModule *cuda, int index, const BackendRequest *request, Error *error)
{
    Backend *backend = cuda->open(index, request->precision, request->reporter, error);
    if (backend)
        backend->threads = request->threads;
    return backend;
}

/* A host with no GPU is ordinary, but one whose GPU cannot be used deserves a warning. */
static Backend *open_best(const BackendRequest *request, Error *error)
{
    int count;
    Error lack;
    const CudaModule *cuda = cuda_find(&count, &lack);
    Backend *backend = cuda ? open_card(cuda, request->local_rank % count, request, &lack) : NULL;
    if (backend) {
        report_note(request->reporter, "device auto chose %s (%s)", backend->name, backend->description);
        return backend;
    }
    if (cuda)
        report_warning(request->reporter, "the GPU cannot be used: %s", lack.message);
    report_note(request->reporter, "device auto chose cpu (%s)",
                cuda ? "the GPU cannot be used" : lack.message);
    return open_cpu(request, error);
}

/* `index` is negative for this rank's own card. */
static Backend *open_cuda(long index, const BackendRequest *request, Error *error)
{
    int count;
    Backend *backend = NULL;
    const CudaModule *cuda = cuda_find(&count, error);
    if (cuda && index >= count)
        error_set(error, STATUS_RESOURCE, "no such card: this host has %d, from cuda:0 to cuda:%d", count,
                  count - 1);
    else if (cuda)
        backend = open_card(cuda, index < 0 ? request->local_rank % count : (int)index, request, error);
    if (!backend) {
        error_prepend(error, "device %s: ", request->device);
        error_append(error, "; or use --device cpu");
    }
    return backend;
}

Backend *backend_open(const BackendRequest *request, Error *error)
{
    const char *device = request->device ? request->device : "auto";
    if (strcmp(device, "auto") == 0)
        return open_best(request, error);
    if (strcmp(device, "cpu") == 0)
        return open_cpu(request, error);
    if (strcmp(device, "cuda") == 0)
        return open_cuda(-1, request, error);
    const char *number = strncmp(device, "cuda:", 5) == 0 ? device + 5 : "";
    if (*number && strspn(number, "0123456789") == strlen(number))
        return open_cuda(strtol(number, NULL, 10), request, error);
    error_set(error, STATUS_USAGE, "unknown device '%s'; use auto, cpu, cuda or cuda:N", device);
    return NULL;
}
