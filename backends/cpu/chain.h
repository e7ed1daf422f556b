/*
 * A chain is a run of narrow ops that treat each row on its own, or sum over rows. It runs a tile of rows at
 * a time, from its first op to its last, so that the tile stays in one core's cache and the threads meet once
 * a chain instead of once an op. chain_plan.c finds chains, and chain_run.c runs them.
 */
#pragma once

#include "backends/cpu/kernel.h"
#include "engine/base/memory.h"

enum {
    CHAIN_SHARED_BYTES = 1536 << 10, /* for packed weights and partial sums; all chains use the same block */
    MOST_CHAIN_OPERANDS = 8,
    MOST_CHAIN_TASKS = 8, /* of a chain that has sums */
};

typedef enum {
    ROLE_WHOLE,  /* every tile reads all of it, such as weights */
    ROLE_BY_ROW, /* a tile reads or writes its own rows */
    ROLE_LOCAL,  /* the same, but only the chain uses it, so it lives in the thread's tile memory */
    ROLE_SUMMED, /* every tile adds to all of it, such as a weight gradient */
} OperandRole;

typedef struct {
    size_t field; /* the offset of its Tensor in the Op */
    OperandRole role;
    bool written, first_use, last_use;
    int64_t row_bytes; /* from one of the chain's rows to the next */
    int64_t place;     /* in bytes: local, into the tile memory; summed, into a task's partial sums */
} ChainOperand;

typedef struct {
    const Op *op;
    int64_t multiple; /* the op's rows for each of the chain's: embeddings have one for each index */
    ChainOperand operands[MOST_CHAIN_OPERANDS];
    int operand_count;
    int64_t packed_place, packed_bytes; /* a product's weights in the shared memory; no bytes for other ops */
} ChainStep;

/* A piece of a summed operand, which one task adds the partial sums to. */
typedef struct {
    Tensor total;
    int64_t place;
} ChainSum;

typedef struct {
    ChainStep *steps;
    int64_t count, rows, tile_rows;
    int64_t tasks; /* each takes consecutive tiles; all but the first sum into partial sums of their own */
    int64_t workspace_bytes; /* the tile memory starts with a workspace that suits every step */
    int64_t packed_bytes;    /* the shared memory starts with the packed weights */
    int64_t partial_bytes;   /* and goes on with the partial sums, this many bytes a task */
    LIST(const ChainStep *) packed_steps;
    LIST(ChainSum) sums;
} Chain;

static inline Tensor *chain_tensor(const Op *op, const ChainOperand *operand)
{
    return (Tensor *)((char *)op + operand->field);
}

/* The chain that starts with the first of `ops`, or NULL. It does not depend on the number of threads. */
const Chain *chain_plan(Region *region, const Kernel *kernels, const Op *ops, int64_t count);

/* `shared` is CHAIN_SHARED_BYTES of junk. */
void chain_run(const Cpu *cpu, const Kernel *kernels, const Chain *chain, char *shared);

/* The op that packs the weights of a step's product, without its workspace. */
Op chain_pack_op(const ChainStep *step);

/* A step's op cut down to `rows` of the chain's rows. Its operands still start at the first row. */
Op chain_tile_op(const ChainStep *step, int64_t rows);
