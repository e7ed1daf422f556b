/* The piecewise-linear embedding of numbers, and its gradient. A task takes all rows of a few columns. */
#include "backends/cpu/kernels/kernels.h"

enum { TASK_ELEMENTS = 1 << 14 };

/* Some rows of one column: each one's value, the bin that it falls in, and how far it fills that bin. */
typedef struct {
    float values[PIECE], fills[PIECE];
    int32_t bins[PIECE];
} Located;

/* A binary search, taken a level at a time for all rows, so that none waits for the one before. */
static void locate(const Piecewise *op, int64_t column, int64_t first_row, int64_t rows, Located *found)
{
    const float *edges = floats_at(op->edges, column, 0);
    for (int64_t r = 0; r < rows; r++) {
        found->values[r] = *floats_at(op->in, first_row + r, column);
        found->bins[r] = 0;
    }
    for (int32_t left = (int32_t)op->centres.columns; left > 1; left -= left / 2) {
        const int32_t half = left / 2;
        for (int64_t r = 0; r < rows; r++)
            found->bins[r] += half & -(edges[found->bins[r] + half] < found->values[r]);
    }
    INDEPENDENT
    for (int64_t r = 0; r < rows; r++)
        found->fills[r] = bin_fill(found->values[r], edges[found->bins[r]], edges[found->bins[r] + 1]);
}

/* starts[b] is the embedding at the lower edge of bin b, without the linear part. */
INLINE void add_up_bins(const float *kernel, const float *centres, int64_t bins, int64_t units, float *starts)
{
    float sums[MAX_PIECEWISE_UNITS] = {0};
    for (int64_t b = 0; b < bins; b++) {
        INDEPENDENT
        for (int64_t u = 0; u < units; u++)
            sums[u] -= centres[b] * kernel[b * units + u];
    }
    for (int64_t b = 0; b < bins; b++) {
        INDEPENDENT
        for (int64_t u = 0; u < units; u++) {
            starts[b * units + u] = sums[u];
            sums[u] += kernel[b * units + u];
        }
    }
}

INLINE void embed_column(const Piecewise *op, int64_t column, int64_t units, float *starts)
{
    const int64_t bins = op->centres.columns;
    const float *kernel = floats_at(op->kernel, column * bins, 0), *slopes = floats_at(op->slopes, column, 0);
    add_up_bins(kernel, floats_at(op->centres, column, 0), bins, units, starts);
    for (int64_t first = 0; first < op->in.rows; first += PIECE) {
        const int64_t rows = min64(PIECE, op->in.rows - first);
        Located found;
        locate(op, column, first, rows, &found);
        for (int64_t r = 0; r < rows; r++) {
            const int64_t bin = found.bins[r] * units;
            float *out = floats_at(op->out, first + r, column * units);
            INDEPENDENT
            for (int64_t u = 0; u < units; u++)
                out[u] = starts[bin + u] + found.fills[r] * kernel[bin + u] + found.values[r] * slopes[u];
        }
    }
}

/* A bin is full in the rows that fall above it, so its gradient is a sum over the higher bins' rows. */
INLINE void differentiate_column(const Piecewise *op, int64_t column, int64_t units, float *scratch)
{
    const int64_t bins = op->centres.columns;
    float *whole = scratch, *partial = whole + bins * units, *linear = partial + bins * units;
    memset(scratch, 0, (size_t)((2 * bins + 1) * units) * sizeof *scratch);
    for (int64_t first = 0; first < op->in.rows; first += PIECE) {
        const int64_t rows = min64(PIECE, op->in.rows - first);
        Located found;
        locate(op, column, first, rows, &found);
        for (int64_t r = 0; r < rows; r++) {
            const int64_t bin = found.bins[r] * units;
            const float *gradient = floats_at(op->out, first + r, column * units);
            INDEPENDENT
            for (int64_t u = 0; u < units; u++) {
                whole[bin + u] += gradient[u];
                partial[bin + u] += found.fills[r] * gradient[u];
                linear[u] += found.values[r] * gradient[u];
            }
        }
    }
    float above[MAX_PIECEWISE_UNITS] = {0};
    for (int64_t b = bins - 1; b >= 0; b--) {
        INDEPENDENT
        for (int64_t u = 0; u < units; u++) {
            partial[b * units + u] += above[u];
            above[u] += whole[b * units + u];
        }
    }
    float *kernel = floats_at(op->kernel, column * bins, 0), *slopes = floats_at(op->slopes, column, 0);
    if (!op->accumulate) {
        memset(kernel, 0, (size_t)(bins * units) * sizeof *kernel);
        memset(slopes, 0, (size_t)units * sizeof *slopes);
    }
    for (int64_t b = 0; b < bins; b++) {
        const float centre = *floats_at(op->centres, column, b);
        INDEPENDENT
        for (int64_t u = 0; u < units; u++)
            kernel[b * units + u] += partial[b * units + u] - centre * above[u];
    }
    for (int64_t u = 0; u < units; u++)
        slopes[u] += linear[u];
}

static int64_t columns_a_task(const Piecewise *op)
{
    return divide_up(TASK_ELEMENTS, (op->in.rows + op->centres.columns) * op->slopes.columns);
}

INLINE void run_columns(const Op *op, int64_t task, int64_t units, float *scratch)
{
    const Piecewise *piecewise = &op->piecewise;
    const int64_t count = columns_a_task(piecewise), end = min64((task + 1) * count, piecewise->in.columns);
    for (int64_t column = task * count; column < end; column++)
        if (op->kind == OP_PIECEWISE)
            embed_column(piecewise, column, units, scratch);
        else
            differentiate_column(piecewise, column, units, scratch);
}

/* The usual widths are constants, so that a row of one is a single vector. */
static void run_task(const void *job, int64_t task, void *scratch)
{
    const int64_t units = ((const Op *)job)->piecewise.slopes.columns;
    if (units == 4)
        run_columns(job, task, 4, scratch);
    else if (units == 8)
        run_columns(job, task, 8, scratch);
    else
        run_columns(job, task, units, scratch);
}

_Static_assert(sizeof(float) * (2 * MAX_PIECEWISE_BINS + 1) * MAX_PIECEWISE_UNITS <= SCRATCH_BYTES,
               "a column's sums fit a thread's scratch");

void run_piecewise(const Cpu *cpu, const Op *op)
{
    const Piecewise *piecewise = &op->piecewise;
    threads_run(cpu->threads, divide_up(piecewise->in.columns, columns_a_task(piecewise)), run_task, op);
}
