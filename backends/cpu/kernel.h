/* What the backend and its kernels know of each other. */
#pragma once

#include "backends/cpu/blas.h"
#include "backends/cpu/threads.h"
#include "engine/core/separable.h"

typedef enum { EXTENSION_NONE, EXTENSION_AVX512_BF16, EXTENSION_AMX, EXTENSION_COUNT } ExtensionKind;

/* Instructions for dot products of bf16 values, and with AMX of bytes too. */
typedef struct {
    ExtensionKind kind;
    bool emulated;  /* the same kernels, over plain code in place of those instructions */
    bool takes_all; /* for tests: also the ops that are faster without it */
} Extension;

typedef struct {
    Threads *threads;
    Blas *blas;           /* NULL until a program needs it, and where it cannot be used */
    Extension bf16, int8; /* for products with F32 weights, and with I8 ones */
} Cpu;

/* An op's time without an extension and with it, estimated in multiplications. */
typedef struct {
    double plain, dot;
} Costs;

/* An op's kernel on an extension. */
typedef struct {
    void (*run)(const Cpu *cpu, Extension extension, const Op *op);
    int64_t (*workspace_bytes)(Extension extension, const Op *op);
    Costs (*costs)(Extension extension, const Op *op);
    bool emulates_only; /* it was compiled for a set below AVX-512 */
} DotKernel;

/* The convolutions of a separable block, as one. */
typedef struct {
    bool (*suits)(const Separable *block); /* by its shapes */
    void (*run)(const Cpu *cpu, const Separable *block);
} SeparableKernel;

/* A weight gradient and the Update op of just those weights, as one. The gradient may stay unwritten. */
typedef struct {
    bool (*suits)(Extension extension, const Op *op);
    void (*run)(const Cpu *cpu, Extension extension, const Op *op, const Op *update);
} UpdatingKernel;

typedef struct {
    void (*run)(const Cpu *cpu, const Op *op);
    int64_t (*workspace_bytes)(const Op *op); /* NULL for none */
    const DotKernel *dot;                     /* for products and convolutions */
    const SeparableKernel *separable;         /* for the forward convolution */
    const UpdatingKernel *updating;           /* for the product */
} Kernel;

/* Each is kernels/table.c compiled for one instruction set. */
extern const Kernel kernels_portable[OP_KIND_COUNT], kernels_avx2[OP_KIND_COUNT],
    kernels_avx512[OP_KIND_COUNT];
