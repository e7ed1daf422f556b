/* A product's tasks: each takes a patch of the output through a slice of the depth. */
#pragma once

#include "backends/cpu/kernels/product.h"

enum { ENOUGH_TASKS = 32 };

typedef struct {
    const Product *product;
    int64_t block_rows, block_columns, slice_depth, pass_depth;
    int64_t down, across, slices; /* set by count_patches */
} Plan;

typedef struct {
    const Product *product;
    void *scratch;
    int64_t batch, row, rows, column, columns;
    int64_t first, end, pass_depth; /* its slice of the depth, and the most of it to take at once */
} Patch;

typedef void PatchTask(const Patch *patch);

int64_t count_patches(Plan *plan);

/* With several slices, their sums wait in a workspace of this size, and are then added up in order. */
int64_t slice_sums_bytes(const Plan *plan);

void run_patches(const Cpu *cpu, const Plan *plan, PatchTask *task, void *workspace);
