/* The CPU backend: a thread pool over vector kernels and OpenBLAS tiles. */
#pragma once

#include "backends/cpu/extension.h"
#include "engine/core/backend.h"

typedef enum { ISA_BEST, ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_COUNT } InstructionSet;

/* Whether this build and this processor have it. */
bool cpu_supports(InstructionSet isa);

/* It computes in fp32, and takes up AMX by itself once it meets int8 weights. */
Backend *cpu_open(int threads, InstructionSet isa, Error *error);

/*
 * Makes a new backend use the extension for products with `weights`: F32, which makes its precision bf16, or
 * I8. A real extension needs the AVX-512 kernels. On failure the backend stays as it was.
 */
bool cpu_use_extension(Backend *backend, Extension extension, ElementType weights, Error *error);

/* What bf16 does for these ops on this backend, or would do if it were asked for. */
Bf16Effect cpu_bf16_effect(const Backend *backend, Op *ops, int64_t count);
