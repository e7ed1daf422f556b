/* Finds the processor's dot-product extensions, makes sure that they work, and chooses their ops. */
#include "backends/cpu/extension.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "engine/base/memory.h"

/* The costs are estimates, so an extension has to win by a margin. */
static const double MOST_COST_RATIO = 0.8;

enum { BYTE_COST = 2 }; /* in multiplications, for the ops that memory bounds */

const char *extension_name(Extension extension)
{
    static const char *const names[EXTENSION_COUNT][2] = {
        [EXTENSION_NONE] = {"none", "none"},
        [EXTENSION_AVX512_BF16] = {"AVX-512 BF16", "emulated AVX-512 BF16"},
        [EXTENSION_AMX] = {"AMX", "emulated AMX"},
    };
    return names[extension.kind][extension.emulated];
}

#ifdef __x86_64__

enum {
    CPUID_AVX512_BF16 = 1 << 5,              /* leaf 7, subleaf 1, EAX */
    CPUID_AMX = 1 << 22 | 1 << 24 | 1 << 25, /* leaf 7, subleaf 0, EDX: bf16, tiles and int8 */
    STATE_TILE_CONFIG = 17,                  /* bits of XCR0 */
    STATE_TILE_DATA = 18,
    REQUEST_STATE_PERMISSION = 0x1023, /* ARCH_REQ_XCOMP_PERM, which headers before Linux 5.16 lack */
};

/* Asks cpuid itself, since clang 14's __builtin_cpu_supports does not know AMX. */
bool extension_present(ExtensionKind kind)
{
    /* The code around both extensions is AVX-512. This also shows that xgetbv may be used. */
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return false;
    unsigned last_subleaf, features, more_features, unused[4];
    __cpuid_count(7, 0, last_subleaf, unused[1], unused[2], features);
    __cpuid_count(7, 1, more_features, unused[1], unused[2], unused[3]);
    /* AMX needs this too, to round its factors, and a virtual machine may hide the one but not the other. */
    if (last_subleaf < 1 || !(more_features & CPUID_AVX512_BF16))
        return false;
    if (kind != EXTENSION_AMX)
        return kind == EXTENSION_AVX512_BF16;
    unsigned saved_state, tiles = 1 << STATE_TILE_CONFIG | 1 << STATE_TILE_DATA;
    __asm__ volatile("xgetbv" : "=a"(saved_state), "=d"(unused[0]) : "c"(0));
    return (features & CPUID_AMX) == CPUID_AMX && (saved_state & tiles) == tiles;
}

void processor_instruction_sets(Region *region, TextList *names)
{
    const struct {
        const char *name;
        bool present;
    } sets[] = {
        {"avx2", __builtin_cpu_supports("avx2")},
        {"avx512", __builtin_cpu_supports("avx512f")},
        {"avx512_vnni", __builtin_cpu_supports("avx512vnni")},
        {"avx512_bf16", extension_present(EXTENSION_AVX512_BF16)},
        {"amx", extension_present(EXTENSION_AMX)},
    };
    for (int i = 0; i < COUNT_OF(sets); i++)
        if (sets[i].present)
            APPEND(region, *names, sets[i].name);
}

/* Intel's cores start a quarter or half as many vdpbf16ps as float multiply-adds, for twice the work each. */
static bool vector_bf16_is_fast(void)
{
    return extension_present(EXTENSION_AVX512_BF16) && !__builtin_cpu_is("intel");
}

/* The permission covers every thread of the process, also those that are running already. */
static bool request_tiles(Error *error)
{
    return syscall(SYS_arch_prctl, REQUEST_STATE_PERMISSION, STATE_TILE_DATA) == 0 ||
           fail(error, STATUS_RESOURCE, "Linux refuses the use of AMX (%s)",
                errno == ENOSPC ? "a library has set up a signal stack too small for it" : strerror(errno));
}

#else

bool extension_present(ExtensionKind kind)
{
    (void)kind;
    return false;
}

void processor_instruction_sets(Region *region, TextList *names)
{
    (void)region, (void)names;
}

static bool vector_bf16_is_fast(void)
{
    return false;
}

static bool request_tiles(Error *error)
{
    return fail(error, STATUS_RESOURCE, "this processor has no AMX");
}

#endif

Extension extension_best(void)
{
    const char *emulated = getenv("TRAINER_EMULATE");
    if (text_equal(emulated, "none"))
        return (Extension){EXTENSION_NONE};
    if (text_equal(emulated, "amx"))
        return (Extension){EXTENSION_AMX, .emulated = true};
    if (text_equal(emulated, "avx512_bf16"))
        return (Extension){EXTENSION_AVX512_BF16, .emulated = true};
    if (!getenv("TRAINER_NO_AMX") && extension_present(EXTENSION_AMX))
        return (Extension){EXTENSION_AMX};
    return (Extension){vector_bf16_is_fast() ? EXTENSION_AVX512_BF16 : EXTENSION_NONE};
}

/* Whole numbers this small lose nothing in bf16 or int8, and their sums are exact in any order. */
static Tensor small_integers(Region *region, ElementType type, int64_t rows, int64_t columns)
{
    Tensor tensor = tensor_at(NEW_ARRAY(region, float, (rows * columns)), type, rows, columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t value = (i * i + 7 * i) % 251 - 125;
        if (type == TYPE_I8)
            ((int8_t *)tensor.data)[i] = (int8_t)value;
        else
            ((float *)tensor.data)[i] = (float)value;
    }
    return tensor;
}

static Tensor aligned_workspace(Region *region, int64_t bytes)
{
    char *start = NEW_ARRAY(region, char, bytes + 256);
    return tensor_at(start + -(uintptr_t)start % 256, TYPE_U8, 1, bytes);
}

/* The sizes leave a ragged edge on each side, and take two passes in bf16. */
static bool matches_plain_kernel(Extension extension, ElementType weights, bool transpose_b, const Cpu *cpu,
                                 const Kernel *matmul)
{
    enum { ROWS = 37, COLUMNS = 35, DEPTH = 531 };
    Region region = {0};
    Op plain = {.kind = OP_MATMUL,
                .matmul = {small_integers(&region, TYPE_F32, ROWS, DEPTH),
                           transpose_b ? small_integers(&region, weights, COLUMNS, DEPTH)
                                       : small_integers(&region, weights, DEPTH, COLUMNS),
                           small_integers(&region, TYPE_F32, ROWS, COLUMNS), .transpose_b = transpose_b}};
    if (weights == TYPE_I8)
        plain.matmul.quantization = (Quantization){small_integers(&region, TYPE_F32, 1, COLUMNS), 1, 127};
    Op dot = plain;
    dot.matmul.out = small_integers(&region, TYPE_F32, ROWS, COLUMNS);
    plain.workspace = aligned_workspace(&region, matmul->workspace_bytes(&plain));
    dot.workspace = aligned_workspace(&region, matmul->dot->workspace_bytes(extension, &dot));
    threads_enter(cpu->threads);
    matmul->run(cpu, &plain);
    matmul->dot->run(cpu, extension, &dot);
    threads_leave(cpu->threads);
    const float *expected = plain.matmul.out.data, *found = dot.matmul.out.data;
    bool same = true;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        same &= found[i] == expected[i];
    region_free(&region);
    return same;
}

bool extension_start(Extension extension, ElementType weights, const Cpu *cpu, const Kernel *matmul,
                     Error *error)
{
    if (!extension.emulated && (!extension_present(extension.kind) || matmul->dot->emulates_only))
        return fail(error, STATUS_RESOURCE, "these kernels cannot use %s on this processor",
                    extension_name(extension));
    if (extension.kind == EXTENSION_AMX && !extension.emulated)
        TRY(request_tiles(error));
    if (!matches_plain_kernel(extension, weights, false, cpu, matmul) ||
        !matches_plain_kernel(extension, weights, true, cpu, matmul))
        return fail(error, STATUS_BUG, "a trial product on %s came out wrong", extension_name(extension));
    return true;
}

ElementType weights_type(const Op *op)
{
    return (op->kind == OP_PACK ? op->pack.b : op->kind == OP_MATMUL ? op->matmul.b : op->conv.kernel).type;
}

Extension extension_for(const Cpu *cpu, const Kernel *kernel, const Op *op)
{
    if (!kernel->dot)
        return (Extension){0};
    Extension extension = weights_type(op) == TYPE_I8 ? cpu->int8 : cpu->bf16;
    if (!extension.kind || extension.takes_all)
        return extension;
    Costs costs = kernel->dot->costs(extension, op);
    return costs.dot < MOST_COST_RATIO * costs.plain ? extension : (Extension){0};
}

static double operand_bytes(Op *op)
{
    Operand operands[MAX_OPERANDS];
    double bytes = 0;
    for (int i = op_operands(op, operands) - 1; i >= 0; i--)
        bytes += (double)tensor_count(*operands[i].tensor) * (double)element_bytes(operands[i].tensor->type);
    return bytes;
}

Bf16Effect extension_effect(Extension extension, const Kernel *kernels, Op *ops, int64_t count)
{
    const Cpu cpu = {.bf16 = extension};
    double all_flops = 0, bf16_flops = 0, time = 0, time_saved = 0;
    for (Op *op = ops; op < ops + count; op++) {
        double flops = op_flops(op);
        all_flops += flops;
        time += flops > 0 ? flops / 2 : BYTE_COST * operand_bytes(op);
        if (flops > 0 && extension_for(&cpu, &kernels[op->kind], op).kind) {
            Costs costs = kernels[op->kind].dot->costs(extension, op);
            bf16_flops += flops;
            time_saved += flops / 2 * (1 - costs.dot / costs.plain);
        }
    }
    return (Bf16Effect){extension, all_flops > 0 ? bf16_flops / all_flops : 0,
                        time - time_saved < MOST_COST_RATIO * time};
}
