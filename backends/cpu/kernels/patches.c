/* Runs a product's patches on the pool, and adds up the slices of its depth. */
#include "backends/cpu/kernels/patches.h"

typedef struct {
    const Plan *plan;
    PatchTask *task;
    float *slice_sums; /* [slices, batches, rows, columns] */
} Job;

int64_t count_patches(Plan *plan)
{
    const Product *product = plan->product;
    plan->down = divide_up(product->rows, plan->block_rows);
    plan->across = divide_up(product->columns, plan->block_columns);
    plan->slices = divide_up(product->depth, plan->slice_depth);
    return product->batches * plan->down * plan->across * plan->slices;
}

static int64_t slice_floats(const Product *product)
{
    return product->batches * product->rows * product->columns;
}

int64_t slice_sums_bytes(const Plan *plan)
{
    return plan->slices > 1 ? plan->slices * slice_floats(plan->product) * (int64_t)sizeof(float) : 0;
}

/* The product that leaves one slice's bare sums in the workspace. */
static Product slice_product(const Job *job, int64_t slice)
{
    Product product = *job->plan->product;
    product.out = (Matrix){job->slice_sums + slice * slice_floats(&product),
                           {product.columns},
                           {1},
                           product.rows * product.columns};
    product.bias = NULL;
    product.update = NULL;
    product.accumulate = false;
    product.activation.kind = ACTIVATION_LINEAR;
    return product;
}

static void run_patch(const void *argument, int64_t index, void *scratch)
{
    const Job *job = argument;
    const Plan *plan = job->plan;
    int64_t band = index / plan->across, layer = band / plan->down, slice = layer % plan->slices;
    Product product = plan->slices > 1 ? slice_product(job, slice) : *plan->product;
    Patch patch = {&product,
                   scratch,
                   .batch = layer / plan->slices,
                   .row = band % plan->down * plan->block_rows,
                   .column = index % plan->across * plan->block_columns,
                   .first = slice * plan->slice_depth,
                   .end = min64((slice + 1) * plan->slice_depth, product.depth),
                   .pass_depth = plan->pass_depth};
    patch.rows = min64(plan->block_rows, product.rows - patch.row);
    patch.columns = min64(plan->block_columns, product.columns - patch.column);
    job->task(&patch);
}

/* A row here is a row of one batch. */
static void add_up_slices(const void *argument, Block block)
{
    const Job *job = argument;
    const Product *product = job->plan->product;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        float *sums = job->slice_sums + row * product->columns + block.column;
        for (int64_t slice = 1; slice < job->plan->slices; slice++)
            row_add(sums, sums + slice * slice_floats(product), 1, block.columns);
        int64_t batch = row / product->rows, offset;
        grid_offsets(&product->out.rows, row % product->rows, 1, &offset);
        product_finish_row(product, sums,
                           (float *)product->out.data + batch * product->out.batch_step + offset +
                               block.column,
                           batch * product->columns + block.column, block.columns);
    }
}

void run_patches(const Cpu *cpu, const Plan *plan, PatchTask *task, void *workspace)
{
    const Product *product = plan->product;
    Job job = {plan, task, workspace};
    threads_run(cpu->threads, product->batches * plan->down * plan->across * plan->slices, run_patch, &job);
    if (plan->slices > 1) {
        Tensor shape = tensor_at(NULL, TYPE_F32, product->batches * product->rows, product->columns);
        run_blocks(cpu, split_elements(shape, plan->slices), add_up_slices, &job);
    }
}
