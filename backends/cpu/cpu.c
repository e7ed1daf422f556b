/* The Backend over host memory: it picks a set of kernels and runs a program's ops through them in turn. */
#include "backends/cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/chain.h"
#include "backends/cpu/early_update.h"
#include "backends/cpu/separable.h"

enum { ALIGNMENT = 256, STACK_RESIDENT_BYTES = 64 << 10 };

typedef struct {
    Backend backend;
    Cpu cpu;
    const Kernel *kernels;
    char *chain_memory; /* CHAIN_SHARED_BYTES */
    bool blas_counted, blas_tried, amx_tried;
    char description[160];
} CpuBackend;

/* Ops that do not simply run one by one. */
typedef struct {
    enum { GROUP_CHAIN, GROUP_SEPARABLE, GROUP_EARLY_UPDATE, GROUP_REST_OF_UPDATE } kind;
    const Op *first, *end;
    union {
        const Chain *chain;
        Separable separable;
        const Op *update; /* that goes with the product */
        OpList rest;
    };
} Group;

struct Prepared {
    const Op *ops;
    int64_t count;
    Region region;
    LIST(Group) groups; /* in the order of their ops */
};

typedef struct {
    const char *name;
    const Kernel *kernels;
    const char *blas_core_type;
} KernelSet;

static const KernelSet kernel_sets[ISA_COUNT] = {
    [ISA_PORTABLE] = {"portable kernels", kernels_portable},
#ifdef __x86_64__
    [ISA_AVX2] = {"AVX2", kernels_avx2, "Haswell"},
    [ISA_AVX512] = {"AVX-512", kernels_avx512, "SkylakeX"},
#endif
};

static bool processor_has(InstructionSet isa)
{
#ifdef __x86_64__
    if (isa == ISA_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == ISA_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
    return isa == ISA_BEST || isa == ISA_PORTABLE;
}

bool cpu_supports(InstructionSet isa)
{
#ifdef EMULATE_AVX512
    if (isa == ISA_AVX512)
        return true;
#endif
    return processor_has(isa);
}

static InstructionSet best_set(void)
{
    return processor_has(ISA_AVX512) ? ISA_AVX512 : processor_has(ISA_AVX2) ? ISA_AVX2 : ISA_PORTABLE;
}

/* Runs before main, and so before any thread that setenv could race with. */
__attribute__((constructor)) static void set_environment_at_start(void)
{
#ifdef __x86_64__
    __builtin_cpu_init(); /* a constructor may run before the compiler's own call */
#endif
    blas_set_environment(kernel_sets[best_set()].blas_core_type);
}

static void describe(CpuBackend *self, InstructionSet isa)
{
    char line[256], model[96] = "processor";
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (file) {
        while (fgets(line, sizeof line, file) && sscanf(line, "model name : %95[^\n]", model) != 1)
            continue;
        fclose(file);
    }
    snprintf(self->description, sizeof self->description, "%s, %s", model, kernel_sets[isa].name);
}

/* allocate_large aligns less than a backend must, so the block's real start is kept just before it. */
static void *cpu_allocate(Backend *backend, MemoryKind kind, int64_t bytes, const char *purpose, Error *error)
{
    (void)backend, (void)kind;
    char *start = allocate_large(bytes + ALIGNMENT, purpose, error);
    if (!start)
        return NULL;
    char *block = start + ALIGNMENT - (uintptr_t)start % ALIGNMENT;
    memcpy(block - sizeof start, &start, sizeof start);
    return block;
}

static void cpu_release(Backend *backend, MemoryKind kind, void *block)
{
    (void)backend, (void)kind;
    if (block)
        free(((void **)block)[-1]);
}

bool cpu_use_extension(Backend *backend, Extension extension, ElementType weights, Error *error)
{
    CpuBackend *self = (CpuBackend *)backend;
    TRY(extension_start(extension, weights, &self->cpu, &self->kernels[OP_MATMUL], error));
    if (weights == TYPE_I8) {
        self->cpu.int8 = extension;
        return true;
    }
    self->cpu.bf16 = extension;
    backend->precision = PRECISION_BF16;
    size_t length = strlen(self->description);
    snprintf(self->description + length, sizeof self->description - length, ", %s",
             extension_name(extension));
    return true;
}

Bf16Effect cpu_bf16_effect(const Backend *backend, Op *ops, int64_t count)
{
    const CpuBackend *self = (const CpuBackend *)backend;
    return extension_effect(self->cpu.bf16.kind ? self->cpu.bf16 : extension_best(), self->kernels, ops,
                            count);
}

/* Int8 gives the same bytes with AMX as without, so it takes AMX unasked, and a refusal needs no word. */
static Extension extension_of(CpuBackend *self, const Op *op)
{
    const Kernel *kernel = &self->kernels[op->kind];
    if (kernel->dot && weights_type(op) == TYPE_I8 && !self->cpu.int8.kind && !self->amx_tried) {
        self->amx_tried = true;
        if (extension_best().kind == EXTENSION_AMX)
            cpu_use_extension(&self->backend, extension_best(), TYPE_I8, &(Error){0});
    }
    return extension_for(&self->cpu, kernel, op);
}

static int64_t cpu_workspace_bytes(Backend *backend, const Op *op)
{
    CpuBackend *self = (CpuBackend *)backend;
    const Extension extension = extension_of(self, op);
    if (extension.kind)
        return self->kernels[op->kind].dot->workspace_bytes(extension, op);
    if (!self->blas_counted && blas_suits(op)) {
        self->blas_counted = true;
        backend->overhead_bytes += blas_resident_bytes(backend->threads);
    }
    const Kernel *kernel = &self->kernels[op->kind];
    return kernel->workspace_bytes ? kernel->workspace_bytes(op) : 0;
}

/* The chain or block that starts with the first of `ops`; it is empty if there is none. */
static Group plain_group_at(const CpuBackend *self, Region *region, const Op *ops, int64_t count)
{
    const Chain *chain = chain_plan(region, self->kernels, ops, count);
    Separable block;
    if (chain)
        return (Group){GROUP_CHAIN, ops, ops + chain->count, .chain = chain};
    if (count > 0 && separable_plan(self->kernels, ops, count, &block))
        return (Group){GROUP_SEPARABLE, ops, block.last + 1, .separable = block};
    return (Group){0};
}

/* For the product of an early update, or the Update op that it takes a part from. */
static Group update_group_at(Region *region, EarlyUpdates all, const Op *op)
{
    const EarlyUpdate *early = early_update_of(all, op);
    if (op == early->product)
        return (Group){GROUP_EARLY_UPDATE, op, op + 1, .update = &early->part};
    return (Group){GROUP_REST_OF_UPDATE, op, op + 1, .rest = early_updates_rest(region, all, op)};
}

/* Chains and blocks run each op on its plain kernel, so an extension's op or an early update ends one. */
static void find_groups(CpuBackend *self, Prepared *prepared)
{
    Region *region = &prepared->region;
    const Op *ops = prepared->ops;
    const EarlyUpdates early =
        early_updates_find(region, &self->cpu, &self->kernels[OP_MATMUL], ops, prepared->count);
    for (int64_t first = 0, end = 0; first < prepared->count;) {
        end = max64(end, first);
        while (end < prepared->count && !extension_of(self, ops + end).kind &&
               !early_update_of(early, ops + end))
            end++;
        const Group group = early_update_of(early, ops + first)
                                ? update_group_at(region, early, ops + first)
                                : plain_group_at(self, region, ops + first, end - first);
        if (group.first)
            APPEND(region, prepared->groups, group);
        first += group.first ? group.end - group.first : 1;
    }
}

static Prepared *cpu_prepare(Backend *backend, const Op *ops, int64_t count, Error *error)
{
    (void)error;
    CpuBackend *self = (CpuBackend *)backend;
    for (int64_t i = 0; i < count && !self->blas_tried; i++) {
        if (blas_suits(&ops[i]) && !extension_of(self, &ops[i]).kind) {
            self->blas_tried = true;
            self->cpu.blas = blas_open();
        }
    }
    Prepared *prepared = allocate(sizeof *prepared);
    *prepared = (Prepared){ops, count};
    find_groups(self, prepared);
    return prepared;
}

static void run_op(const CpuBackend *self, const Op *op)
{
    const Kernel *kernel = &self->kernels[op->kind];
    const Extension extension = extension_for(&self->cpu, kernel, op);
    if (extension.kind)
        kernel->dot->run(&self->cpu, extension, op);
    else
        kernel->run(&self->cpu, op);
}

static void run_group(const CpuBackend *self, const Group *group)
{
    const Kernel *matmul = &self->kernels[OP_MATMUL];
    switch (group->kind) {
    case GROUP_CHAIN:
        chain_run(&self->cpu, self->kernels, group->chain, self->chain_memory);
        break;
    case GROUP_SEPARABLE:
        for (const Op *op = group->first; op < group->end; op++)
            if (op->kind != OP_CONV)
                run_op(self, op);
        self->kernels[OP_CONV].separable->run(&self->cpu, &group->separable);
        break;
    case GROUP_EARLY_UPDATE:
        matmul->updating->run(&self->cpu, extension_for(&self->cpu, matmul, group->first), group->first,
                              group->update);
        break;
    case GROUP_REST_OF_UPDATE:
        for (int64_t i = 0; i < group->rest.count; i++)
            run_op(self, &group->rest.items[i]);
        break;
    }
}

static bool cpu_run(Backend *backend, Prepared *prepared, Error *error)
{
    (void)error;
    CpuBackend *self = (CpuBackend *)backend;
    threads_enter(self->cpu.threads);
    int64_t groups_done = 0;
    for (const Op *op = prepared->ops; op < prepared->ops + prepared->count;) {
        if (groups_done < prepared->groups.count && prepared->groups.items[groups_done].first == op) {
            const Group *group = &prepared->groups.items[groups_done++];
            run_group(self, group);
            op = group->end;
        } else {
            run_op(self, op++);
        }
    }
    threads_leave(self->cpu.threads);
    return true;
}

typedef struct {
    WorkerTask *task;
    void *context;
} HostTasks;

static void run_host_task(const void *job, int64_t index, void *scratch)
{
    (void)scratch;
    const HostTasks *tasks = job;
    tasks->task(tasks->context, index);
}

static void cpu_run_tasks(Backend *backend, int64_t count, WorkerTask *task, void *context)
{
    Threads *threads = ((CpuBackend *)backend)->cpu.threads;
    threads_enter(threads);
    threads_run(threads, count, run_host_task, &(HostTasks){task, context});
    threads_leave(threads);
}

static void cpu_discard(Backend *backend, Prepared *prepared)
{
    (void)backend;
    region_free(&prepared->region);
    free(prepared);
}

static bool cpu_transfer(Backend *backend, void *to, const void *from, int64_t bytes, Error *error)
{
    (void)backend, (void)error;
    if (bytes > 0 && to != from)
        memcpy(to, from, (size_t)bytes);
    return true;
}

static int64_t cpu_mark(Backend *backend)
{
    (void)backend;
    return 0;
}

static bool cpu_wait(Backend *backend, int64_t mark, Error *error)
{
    (void)backend, (void)mark, (void)error;
    return true;
}

static void cpu_close(Backend *backend)
{
    CpuBackend *self = (CpuBackend *)backend;
    threads_stop(self->cpu.threads);
    blas_close(self->cpu.blas);
    free(self->chain_memory);
    free(self);
}

Backend *cpu_open(int threads, InstructionSet isa, Error *error)
{
    assert(threads > 0 && cpu_supports(isa));
    isa = isa == ISA_BEST ? best_set() : isa;
    Threads *pool = threads_start(threads, error);
    char *chain_memory = pool ? allocate_large(CHAIN_SHARED_BYTES, "the threads' partial sums", error) : NULL;
    if (!chain_memory) {
        threads_stop(pool);
        return NULL;
    }
    CpuBackend *self = allocate(sizeof *self);
    self->cpu.threads = pool;
    self->chain_memory = chain_memory;
    self->kernels = kernel_sets[isa].kernels;
    describe(self, isa);
    self->backend = (Backend){
        .name = "cpu",
        .description = self->description,
        .precision = PRECISION_FP32,
        .threads = threads,
        .overhead_bytes = (int64_t)threads * (THREAD_BYTES + STACK_RESIDENT_BYTES) + CHAIN_SHARED_BYTES,
        .allocate = cpu_allocate,
        .release = cpu_release,
        .workspace_bytes = cpu_workspace_bytes,
        .prepare = cpu_prepare,
        .run = cpu_run,
        .discard = cpu_discard,
        .upload = cpu_transfer,
        .download = cpu_transfer,
        .mark = cpu_mark,
        .wait = cpu_wait,
        .close = cpu_close,
        .run_tasks = cpu_run_tasks,
    };
    return &self->backend;
}
