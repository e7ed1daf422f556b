/* Permuting axes, and gathering and scattering the rows of a table. */
#include "backends/cpu/kernels/kernels.h"

enum { SHORT_ROW = 64 }; /* up to this many floats, calling memcpy costs more than the copy */

/* The axes of `out`, each with the step that it takes through `in`. */
typedef struct {
    const Permute *permute;
    int64_t sizes[MAX_RANK + 1], steps[MAX_RANK + 1];
} Permutation;

/* A row here is the last axis of `out`. */
static void permute_block(const void *job, Block block)
{
    const Permutation *axes = job;
    const Permute *permute = axes->permute;
    int last = permute->rank - 1;
    int64_t step = axes->steps[last];
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        int64_t start = 0, rest = row;
        for (int axis = last - 1; axis >= 0; rest /= axes->sizes[axis--])
            start += rest % axes->sizes[axis] * axes->steps[axis];
        const float *in = (const float *)permute->in.data + start;
        float *out = (float *)permute->out.data + row * block.columns;
        for (int64_t i = 0; i < block.columns; i++)
            out[i] = in[i * step];
    }
}

void run_permute(const Cpu *cpu, const Op *op)
{
    const Permute *permute = &op->permute;
    Permutation axes = {permute};
    for (int axis = 0; axis < permute->rank; axis++) {
        axes.sizes[axis] = permute->sizes[permute->order[axis]];
        axes.steps[axis] = 1;
        for (int inner = permute->order[axis] + 1; inner < permute->rank; inner++)
            axes.steps[axis] *= permute->sizes[inner];
    }
    int64_t columns = axes.sizes[permute->rank - 1];
    run_blocks(cpu, split_rows(tensor_count(permute->out) / columns, columns, COST_EXPONENTIAL),
               permute_block, &axes);
}

static void gather_block(const void *job, Block block)
{
    const Lookup lookup = *(const Lookup *)job;
    const int64_t count = block.columns;
    const bool short_floats = lookup.rows.type == TYPE_F32 && count <= SHORT_ROW;
    const size_t bytes = (size_t)(count * element_bytes(lookup.rows.type));
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        int64_t index = *integers_at(lookup.indices, row, 0);
        if (index < 0 || index >= lookup.table.rows)
            memset(element_at(lookup.rows, row, block.column), 0, bytes);
        else if (short_floats)
            for (int64_t i = 0; i < count; i += LANES)
                store_part(floats_at(lookup.rows, row, block.column + i),
                           load_part(floats_at(lookup.table, index, block.column + i), count - i), count - i);
        else
            memcpy(element_at(lookup.rows, row, block.column), element_at(lookup.table, index, block.column),
                   bytes);
    }
}

void run_gather(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_elements(op->lookup.rows, COST_PLAIN), gather_block, &op->lookup);
}

static void scatter_block(const void *job, Block block)
{
    const Lookup lookup = *(const Lookup *)job;
    for (int64_t row = 0; row < lookup.rows.rows; row++) {
        int64_t index = *integers_at(lookup.indices, row, 0);
        if (index < 0 || index >= lookup.table.rows)
            continue;
        const float *from = floats_at(lookup.rows, row, block.column);
        float *to = floats_at(lookup.table, index, block.column);
        for (int64_t i = 0, left = block.columns; left > 0; i += LANES, left -= LANES)
            store_part(to + i, load_part(to + i, left) + load_part(from + i, left), left);
    }
}

/* Split by columns alone, because rows may share an index. */
void run_scatter(const Cpu *cpu, const Op *op)
{
    Tensor rows = op->lookup.rows;
    run_blocks(cpu, split_elements(tensor_rows(rows, 0, 1), rows.rows), scatter_block, &op->lookup);
}
