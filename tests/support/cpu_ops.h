/* For tests that hand ops straight to the CPU backend. */
#pragma once

#include "backends/cpu/cpu.h"
#include "engine/core/random.h"
#include "tests/support/testing.h"

/* Uniform between `least` and `least` + 1. */
static inline Tensor random_floats(Region *region, uint64_t seed, int64_t rows, int64_t columns, float least)
{
    float *values = NEW_ARRAY(region, float, (rows * columns));
    for (uint32_t i = 0; i < rows * columns; i++)
        values[i] = least + random_element(seed, i);
    return tensor_at(values, TYPE_F32, rows, columns);
}

/* With no extension if its kind is none. */
static inline Backend *open_backend(int threads, InstructionSet isa, Extension extension, ElementType weights)
{
    Error error;
    Backend *backend = cpu_open(threads, isa, &error);
    assert_ok(backend && (!extension.kind || cpu_use_extension(backend, extension, weights, &error)), error);
    return backend;
}

/* As one program. Only the first op gets a workspace. */
static inline void run_ops(Backend *backend, Op *ops, int64_t count)
{
    Error error;
    const int64_t bytes = backend->workspace_bytes(backend, ops);
    void *workspace = backend->allocate(backend, MEMORY_DEVICE, bytes, "a workspace", &error);
    ops->workspace = tensor_at(workspace, TYPE_U8, 1, bytes);
    Prepared *prepared = backend->prepare(backend, ops, count, &error);
    assert_ok(workspace && prepared && backend->run(backend, prepared, &error), error);
    backend->discard(backend, prepared);
    backend->release(backend, MEMORY_DEVICE, workspace);
}
