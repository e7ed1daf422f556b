/* Finds an x86 processor's dot-product extensions, AVX-512 BF16 and AMX, and chooses their ops. */
#pragma once

#include "backends/cpu/kernel.h"
#include "engine/base/options.h"

/* "AMX", or "emulated AVX-512 BF16". */
const char *extension_name(Extension extension);

/* Appends the names of those instruction sets that matter to us and that the processor has. */
void processor_instruction_sets(Region *region, TextList *names);

/* By the processor's own account. Linux may still refuse AMX. */
bool extension_present(ExtensionKind kind);

/* The one that is faster here than fp32, or what TRAINER_EMULATE names. TRAINER_NO_AMX hides the real AMX. */
Extension extension_best(void);

/*
 * Gets Linux's permission where that is needed, and compares small products of `weights`, F32 or I8, with
 * what the plain kernel makes of them. On failure the extension must not be used, and `error` says why.
 */
bool extension_start(Extension extension, ElementType weights, const Cpu *cpu, const Kernel *matmul,
                     Error *error);

/* The extension that runs this op, which is none unless it is clearly the faster. A matter of shape alone. */
Extension extension_for(const Cpu *cpu, const Kernel *kernel, const Op *op);

/* Of an op that has a DotKernel. */
ElementType weights_type(const Op *op);

/* What bf16 does for a program. */
typedef struct {
    Extension extension;
    double share; /* of the arithmetic in products and convolutions */
    bool pays;    /* by the estimated time of all ops */
} Bf16Effect;

Bf16Effect extension_effect(Extension extension, const Kernel *kernels, Op *ops, int64_t count);
