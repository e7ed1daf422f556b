/* Splitting ops into blocks, and adding up the blocks' column sums. */
#include "backends/cpu/kernels/blocks.h"

enum {
    LEAST_BLOCK_COST = 12 << 10, /* a few microseconds: less is not worth a hand-over */
    ROW_OVERHEAD = 16,           /* starting a row costs about this many elements */
    MOST_BLOCKS = 256,
    COLUMN_UNIT = 64, /* whole cache lines of any type */
    SUM_BLOCK_COLUMNS = 1024,
    SUM_BLOCK_ROWS = 32,
};

/* The count is a power of two, so that the usual numbers of threads share it evenly. */
static int64_t block_count(int64_t rows, int64_t columns, int64_t cost)
{
    double worth = (double)rows * (double)(columns + ROW_OVERHEAD) * (double)cost;
    int64_t count = 1;
    while (count < MOST_BLOCKS && (double)(2 * count * LEAST_BLOCK_COST) <= worth)
        count *= 2;
    return count;
}

Split split_rows(int64_t rows, int64_t columns, int64_t cost)
{
    return (Split){rows, columns, divide_up(rows, block_count(rows, columns, cost)), columns};
}

Split split_elements(Tensor tensor, int64_t cost)
{
    Split split = split_rows(tensor.rows, tensor.columns, cost);
    int64_t across = block_count(tensor.rows, tensor.columns, cost) / tensor.rows;
    if (across > 1)
        split.block_columns = round_up(divide_up(tensor.columns, across), COLUMN_UNIT);
    return split;
}

Split split_for_column_sums(Tensor tensor)
{
    Split split = split_rows(tensor.rows, tensor.columns, COST_PLAIN);
    split.block_rows = max64(split.block_rows, SUM_BLOCK_ROWS);
    split.block_columns = SUM_BLOCK_COLUMNS;
    return split;
}

typedef struct {
    Split split;
    int64_t across;
    BlockTask *task;
    const void *job;
} Blocks;

static void run_block(const void *job, int64_t index, void *scratch)
{
    const Blocks *blocks = job;
    Split split = blocks->split;
    Block block = {.band = index / blocks->across,
                   .column = index % blocks->across * split.block_columns,
                   .scratch = scratch};
    block.first_row = block.band * split.block_rows;
    block.end_row = min64(block.first_row + split.block_rows, split.rows);
    block.columns = min64(split.block_columns, split.columns - block.column);
    blocks->task(blocks->job, block);
}

void run_blocks(const Cpu *cpu, Split split, BlockTask *task, const void *job)
{
    Blocks blocks = {split, divide_up(split.columns, split.block_columns), task, job};
    threads_run(cpu->threads, split_bands(split) * blocks.across, run_block, &blocks);
}

void flatten_together(Tensor *const tensors[], int count)
{
    for (int i = 0; i < count; i++)
        if (!tensor_contiguous(*tensors[i]))
            return;
    for (int i = 0; i < count; i++) {
        tensors[i]->columns *= tensors[i]->rows;
        tensors[i]->rows = 1;
    }
}

/* Each band's row of sums starts on its own cache line, since different threads add to them. */
int64_t band_sums_bytes(Split split)
{
    return split_bands(split) * round_up(split.columns, COLUMN_UNIT) * (int64_t)sizeof(float);
}

Tensor band_sums(Split split, Tensor workspace, int which)
{
    Tensor sums = tensor_at((char *)workspace.data + which * band_sums_bytes(split), TYPE_F32,
                            split_bands(split), split.columns);
    sums.stride = round_up(split.columns, COLUMN_UNIT);
    return sums;
}

static void add_up_block(const void *job, Block block)
{
    const Copy *copy = job;
    for (int64_t done = 0; done < block.columns; done += PIECE) {
        int64_t column = block.column + done, count = min64(PIECE, block.columns - done);
        float *total = floats_at(copy->out, 0, column);
        double sums[PIECE];
        for (int64_t i = 0; i < count; i++)
            sums[i] = copy->accumulate ? total[i] : 0;
        for (int64_t band = 0; band < copy->in.rows; band++)
            for (int64_t i = 0; i < count; i++)
                sums[i] += floats_at(copy->in, band, column)[i];
        for (int64_t i = 0; i < count; i++)
            total[i] = (float)sums[i];
    }
}

void add_up_bands(const Cpu *cpu, Tensor sums, Tensor total, bool accumulate)
{
    if (tensor_present(total))
        run_blocks(cpu, split_elements(total, sums.rows), add_up_block,
                   &(Copy){.in = sums, .out = total, .accumulate = accumulate});
}
