/* Runs a chain: packs its weights, takes the tiles through its ops' usual kernels, and adds up the sums. */
#include <string.h>

#include "backends/cpu/chain.h"

typedef struct {
    const Chain *chain;
    const Kernel *kernels;
    Cpu cpu;
    char *shared;
} Job;

typedef struct {
    int64_t first_row, rows;
    char *memory;
    char *partial_sums; /* NULL in the first task, which sums into the operands themselves */
    bool follows;       /* an earlier tile of its task has begun the sums */
} Tile;

static void run_alone(const Job *job, const Op *op, void *scratch)
{
    Cpu alone = job->cpu;
    alone.threads = threads_solo(job->cpu.threads, scratch);
    job->kernels[op->kind].run(&alone, op);
}

static Tensor packed_weights(const Job *job, const ChainStep *step)
{
    return tensor_at(job->shared + step->packed_place, TYPE_U8, 1, step->packed_bytes);
}

static char *partial_sums(const Job *job, int64_t task)
{
    return job->shared + job->chain->packed_bytes + (task - 1) * job->chain->partial_bytes;
}

static void pack_weights(const void *argument, int64_t index, void *scratch)
{
    const Job *job = argument;
    const ChainStep *step = job->chain->packed_steps.items[index];
    Op pack = chain_pack_op(step);
    pack.workspace = packed_weights(job, step);
    run_alone(job, &pack, scratch);
}

/* Of an op that has summed operands. */
static bool *accumulate_flag(Op *op)
{
    return op->kind == OP_MATMUL              ? &op->matmul.accumulate
           : op->kind == OP_ACTIVATE_GRADIENT ? &op->activate_gradient.accumulate
                                              : &op->norm_gradient.accumulate;
}

static void run_step(const Job *job, const ChainStep *step, const Tile *tile, void *scratch)
{
    Op op = chain_tile_op(step, tile->rows);
    op.workspace = tensor_at(tile->memory, TYPE_U8, 1, job->chain->workspace_bytes);
    for (const ChainOperand *operand = step->operands; operand < step->operands + step->operand_count;
         operand++) {
        Tensor *tensor = chain_tensor(&op, operand);
        if (operand->role == ROLE_BY_ROW)
            tensor->data = (char *)tensor->data + tile->first_row * operand->row_bytes;
        else if (operand->role == ROLE_LOCAL)
            tensor->data = tile->memory + operand->place;
        else if (operand->role == ROLE_SUMMED && tile->partial_sums)
            tensor->data = tile->partial_sums + operand->place;
        if (operand->role == ROLE_SUMMED && (tile->follows || tile->partial_sums))
            *accumulate_flag(&op) = tile->follows;
    }
    if (step->packed_bytes > 0)
        op.matmul.packed = packed_weights(job, step);
    StepState state;
    if (op.kind == OP_DROPOUT) { /* a row's random numbers follow from its place in the batch */
        memcpy(&state, op.dropout.draw.state.data, sizeof state);
        state.first_example += tile->first_row * step->multiple;
        op.dropout.draw.state.data = &state;
    }
    run_alone(job, &op, scratch);
}

static void run_tiles(const void *argument, int64_t task, void *scratch)
{
    const Job *job = argument;
    const Chain *chain = job->chain;
    const int64_t tiles = divide_up(chain->rows, chain->tile_rows), end = tiles * (task + 1) / chain->tasks;
    Tile tile = {.memory = (char *)scratch + SCRATCH_BYTES,
                 .partial_sums = task > 0 ? partial_sums(job, task) : NULL};
    for (int64_t index = tiles * task / chain->tasks; index < end; index++) {
        tile.first_row = index * chain->tile_rows;
        tile.rows = min64(chain->tile_rows, chain->rows - tile.first_row);
        for (const ChainStep *step = chain->steps; step < chain->steps + chain->count; step++)
            run_step(job, step, &tile, scratch);
        tile.follows = true;
    }
}

/* A product with ones adds them up in registers, in one pass. */
static void add_partial_sums(const void *argument, int64_t index, void *scratch)
{
    const Job *job = argument;
    const ChainSum *sum = &job->chain->sums.items[index];
    static const float ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
    static_assert(COUNT_OF(ones) == MOST_CHAIN_TASKS, "a one for each task");
    const int64_t others = job->chain->tasks - 1;
    const Tensor partials = {partial_sums(job, 1) + sum->place, others, sum->total.columns,
                             job->chain->partial_bytes / (int64_t)sizeof(float), TYPE_F32};
    run_alone(job,
              &(Op){OP_MATMUL, .matmul = {tensor_at((float *)ones, TYPE_F32, 1, others), partials, sum->total,
                                          .accumulate = true}},
              scratch);
}

void chain_run(const Cpu *cpu, const Kernel *kernels, const Chain *chain, char *shared)
{
    const Job job = {chain, kernels, *cpu, shared};
    threads_run(cpu->threads, chain->packed_steps.count, pack_weights, &job);
    threads_run(cpu->threads, chain->tasks, run_tiles, &job);
    threads_run(cpu->threads, chain->sums.count, add_partial_sums, &job);
}
