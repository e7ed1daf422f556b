/*
 * Plans a product for a dot-product extension, and takes each task through its passes. In a pass a strip of
 * `a` stays in the first cache while the task's strips of `b` come from the second.
 */
#include "backends/cpu/kernels/dot.h"

#include <math.h>

#include "backends/cpu/kernels/patches.h"

enum {
    BLOCK_LINES = 256, /* a task's rows and columns, at most */
    MOST_SUMS_STRIDE = BLOCK_LINES + LINE_FLOATS,
    /* In multiplications; the best number of tasks is the root of the work over this. */
    TASK_OVERHEAD = 256 << 10,
    NARROW = 64,
};

typedef struct {
    uint32_t strip[DOT_PASS_STEPS * DOT_STEP_WORDS];
    float sums[BLOCK_LINES * MOST_SUMS_STRIDE], zero_sums[DOT_SIDE * MOST_SUMS_STRIDE];
    EmulatedTiles tiles;
    Places lines, depth;
    int64_t out_rows[DOT_STRIP];
} Scratch;

static_assert(sizeof(Scratch) <= SCRATCH_BYTES, "a task's buffers fit in its thread's scratch space");

/* One operand, and how it is laid out when packed. */
typedef struct {
    const Product *product;
    bool is_a;
    int64_t lines, strips;
    int64_t step_values, pass_values, passes;
    int64_t strip_words; /* in one pass */
    uint32_t *packed;
} Factor;

static Factor factor_of(const Product *product, bool is_a, const void *packed)
{
    Factor factor = {product, is_a, is_a ? product->rows : product->columns, .packed = (uint32_t *)packed};
    factor.strips = divide_up(factor.lines, DOT_STRIP);
    factor.step_values = (int64_t)DOT_SIDE * (product->run ? 4 : 2);
    factor.pass_values = even_part(product->depth, DOT_PASS_STEPS * factor.step_values, factor.step_values);
    factor.passes = divide_up(product->depth, factor.pass_values);
    factor.strip_words = factor.pass_values / factor.step_values * DOT_STEP_WORDS;
    return factor;
}

static int64_t packed_bytes(const Product *product, bool is_a)
{
    Factor factor = factor_of(product, is_a, NULL);
    return size_product(size_product(product->batches * factor.passes, factor.strips),
                        4 * factor.strip_words);
}

static uint32_t *packed_strip(const Factor *factor, int64_t batch, int64_t pass, int64_t line)
{
    return factor->packed +
           ((batch * factor->passes + pass) * factor->strips + line / DOT_STRIP) * factor->strip_words;
}

static int64_t pass_depth(const Factor *factor, int64_t pass)
{
    return min64(factor->pass_values, factor->product->depth - pass * factor->pass_values);
}

static const Grid *depth_grid(const Product *product, bool is_a)
{
    return is_a ? &product->a.columns : &product->b.rows;
}

static bool runs_along_depth(const Product *product, bool is_a)
{
    const Grid *depth = depth_grid(product, is_a);
    return (depth->inner_size ? depth->inner_step : depth->step) == 1;
}

static void find_depth(const Factor *factor, int64_t pass, Scratch *scratch)
{
    places_find(&scratch->depth, depth_grid(factor->product, factor->is_a), pass * factor->pass_values,
                pass_depth(factor, pass));
}

/* Over the depth that find_depth has left in `scratch`. */
static void pack_lines(const Factor *factor, int64_t batch, int64_t first, int64_t count, Scratch *scratch,
                       uint32_t *to)
{
    const Product *product = factor->product;
    const Matrix *matrix = factor->is_a ? &product->a : &product->b;
    places_find(&scratch->lines, factor->is_a ? &matrix->rows : &matrix->columns, first, count);
    Strips strips = {
        .data = (const char *)matrix->data + batch * matrix->batch_step * (product->run ? 1 : 4),
        .lines = &scratch->lines,
        .depth = &scratch->depth,
        .is_a = factor->is_a,
        .bytes = product->run,
        .emulated = product->extension.emulated,
        .along_depth = runs_along_depth(product, factor->is_a),
        .steps = divide_up(scratch->depth.count, factor->step_values),
    };
    pack_strips(&strips, to, factor->strip_words);
}

/* The lines of one packing task: more where memory runs across them, so that it reads longer stretches. */
static int64_t packing_lines(const Factor *factor)
{
    return runs_along_depth(factor->product, factor->is_a) ? DOT_STRIP : BLOCK_LINES;
}

/* None for an operand that has nowhere to go. */
static int64_t packing_tasks(const Factor *factor)
{
    int64_t parts = divide_up(factor->lines, packing_lines(factor));
    return factor->packed ? factor->product->batches * parts * factor->passes : 0;
}

/* The job is two Factors, whose tasks follow one another. */
static void packing_task(const void *job, int64_t index, void *scratch)
{
    const Factor *factor = job;
    if (index >= packing_tasks(factor))
        index -= packing_tasks(factor++);
    int64_t lines = packing_lines(factor), parts = divide_up(factor->lines, lines);
    int64_t pass = index % factor->passes, first = index / factor->passes % parts * lines;
    int64_t batch = index / factor->passes / parts;
    find_depth(factor, pass, scratch);
    pack_lines(factor, batch, first, min64(lines, factor->lines - first), scratch,
               packed_strip(factor, batch, pass, first));
}

int64_t dot_packed_bytes(const Product *product)
{
    return packed_bytes(product, false);
}

void dot_pack(const Cpu *cpu, const Product *product, void *packed)
{
    Factor b = factor_of(product, false, packed);
    threads_run(cpu->threads, packing_tasks(&b), packing_task, &b);
}

/* An image seen through a window. Packed whole, it would be many times its size. */
static bool is_windowed(const Product *product)
{
    return product->a.rows.inner_size != 0;
}

/*
 * Halves the blocks until there are enough, each time where that adds the least traffic: halving the rows
 * reads `b` once more, halving the columns reads or packs `a` once more, and halving the depth writes the
 * sums once more. Integer sums are never cut.
 */
static Plan plan_of(const Product *product)
{
    Factor b = factor_of(product, false, NULL);
    Plan plan = {product, even_part(product->rows, BLOCK_LINES, DOT_STRIP),
                 even_part(product->columns, BLOCK_LINES, DOT_STRIP), b.passes * b.pass_values,
                 b.pass_values};
    int64_t width = b.strips * DOT_STRIP * product->batches;
    int64_t worth =
        size_product(size_product(round_up(product->rows, DOT_STRIP), width), product->depth) / TASK_OVERHEAD;
    for (int64_t tasks; (tasks = count_patches(&plan)) < ENOUGH_TASKS && 4 * tasks * tasks <= worth;) {
        int64_t rows = plan.block_rows > DOT_STRIP ? plan.block_rows : 0;
        int64_t columns =
            plan.block_columns > DOT_STRIP ? plan.block_columns / (is_windowed(product) ? 4 : 1) : 0;
        int64_t depth = !product->run && plan.slice_depth > plan.pass_depth ? plan.slice_depth / 16 : 0;
        if (depth > max64(rows, columns))
            plan.slice_depth = round_up(plan.slice_depth / 2, plan.pass_depth);
        else if (columns > 0 && columns >= rows)
            plan.block_columns = round_up(plan.block_columns / 2, DOT_STRIP);
        else if (rows > 0)
            plan.block_rows = round_up(plan.block_rows / 2, DOT_STRIP);
        else
            break;
    }
    return plan;
}

/* Otherwise each task packs its own strips, straight into the first cache. */
static bool packs_a_whole(const Plan *plan)
{
    return plan->across > 1 && !is_windowed(plan->product);
}

/* One task's way through its passes. */
typedef struct {
    const Patch *patch;
    Factor a, b;
    Scratch *scratch;
    EmulatedTiles *emulated_tiles;
    int64_t sums_stride;
    int64_t pass, first_pass, last_pass;
} Progress;

/* What the task's next pass, or the next task's first, reads of `b`. The rows' strips each fetch a part. */
static Ahead b_ahead(const Progress *at, int64_t row)
{
    const Patch *patch = at->patch;
    bool last = at->pass == at->last_pass;
    int64_t next_column = (patch->column + (last ? patch->columns : 0)) % at->b.lines;
    const uint32_t *next =
        packed_strip(&at->b, patch->batch, last ? at->first_pass : at->pass + 1, next_column);
    int64_t part = divide_up(at->b.strip_words / LINE_FLOATS, divide_up(patch->rows, DOT_STRIP));
    return (Ahead){(uintptr_t)next + (uintptr_t)(row / DOT_STRIP * part) * CACHE_LINE_BYTES, part};
}

/* The next strip of `a`. The columns' strips each fetch a part. */
static Ahead a_ahead(const Progress *at, int64_t row)
{
    const Patch *patch = at->patch;
    if (!at->a.packed)
        return (Ahead){0};
    bool last = row + DOT_STRIP >= patch->rows;
    int64_t pass = !last ? at->pass : at->pass < at->last_pass ? at->pass + 1 : at->first_pass;
    const uint32_t *next =
        packed_strip(&at->a, patch->batch, pass, patch->row + (last ? 0 : row + DOT_STRIP));
    int64_t part = divide_up(at->a.strip_words / LINE_FLOATS, divide_up(patch->columns, DOT_STRIP));
    return (Ahead){(uintptr_t)next, part};
}

/* A strip of `a` times all of the task's columns. `row` is its place in the task, or -1 for none. */
static void multiply_strip(const Progress *at, const uint32_t *a, int64_t row, int64_t rows, float *sums)
{
    const Patch *patch = at->patch;
    Extension extension = patch->product->extension;
    DotBlock block = {
        .a = a,
        .b = packed_strip(&at->b, patch->batch, at->pass, patch->column),
        .steps = divide_up(pass_depth(&at->b, at->pass), at->b.step_values),
        .rows = rows,
        .sums = sums,
        .sums_stride = at->sums_stride,
        .resumes = at->pass > at->first_pass,
        .bytes = patch->product->run,
    };
    if (row >= 0) {
        block.ahead[0] = a_ahead(at, row);
        block.ahead[1] = b_ahead(at, row);
    }
    for (int64_t column = 0; column < patch->columns; column += DOT_STRIP) {
        if (extension.kind == EXTENSION_AMX)
            amx_multiply(&block, at->emulated_tiles);
        else
            avx512_bf16_multiply(&block, extension.emulated);
        block.b += at->b.strip_words;
        block.sums += DOT_STRIP;
        block.ahead[0].address += (uintptr_t)block.ahead[0].cache_lines * CACHE_LINE_BYTES;
        block.ahead[1].address += (uintptr_t)at->b.strip_words * sizeof(uint32_t);
    }
}

/* Bytes still carry their zero point. Its share of every sum is what a row of zero points gets. */
static void multiply_zero_point(const Progress *at)
{
    memset(at->scratch->strip, at->patch->product->quantization.input_zero,
           (size_t)at->a.strip_words * sizeof(uint32_t));
    multiply_strip(at, at->scratch->strip, -1, 1, at->scratch->zero_sums);
}

static void finish_strip(const Progress *at, int64_t row, int64_t rows, float *sums)
{
    const Patch *patch = at->patch;
    const Product *product = patch->product;
    const Quantization *quantization = &product->quantization;
    float *out = (float *)product->out.data + patch->batch * product->out.batch_step + patch->column;
    int64_t column = patch->batch * product->columns + patch->column;
    grid_offsets(&product->out.rows, patch->row + row, rows, at->scratch->out_rows);
    for (int64_t r = 0; r < rows; r++, sums += at->sums_stride) {
        for (int64_t i = 0; product->run && i < patch->columns; i += LANES) {
            Words exact = (Words)load(sums + i) - (Words)load(at->scratch->zero_sums + i);
            Vector scales = load_part(floats_at(quantization->scales, 0, column + i), patch->columns - i) *
                            quantization->input_scale;
            store(sums + i, __builtin_convertvector((Integers)exact, Vector) * scales);
        }
        product_finish_row(product, sums, out + at->scratch->out_rows[r], column, patch->columns);
    }
}

static void run_pass(const Progress *at)
{
    const Patch *patch = at->patch;
    Scratch *scratch = at->scratch;
    if (patch->product->run)
        multiply_zero_point(at);
    if (!at->a.packed)
        find_depth(&at->a, at->pass, scratch);
    for (int64_t row = 0; row < patch->rows; row += DOT_STRIP) {
        int64_t rows = min64(DOT_STRIP, patch->rows - row);
        const uint32_t *a = scratch->strip;
        if (at->a.packed)
            a = packed_strip(&at->a, patch->batch, at->pass, patch->row + row);
        else
            pack_lines(&at->a, patch->batch, patch->row + row, rows, scratch, scratch->strip);
        /* With one pass no sums wait, so all strips use the same memory. */
        float *sums = scratch->sums + (at->first_pass == at->last_pass ? 0 : row * at->sums_stride);
        multiply_strip(at, a, row, rows, sums);
        if (at->pass == at->last_pass)
            finish_strip(at, row, rows, sums);
    }
}

static void multiply_patch(const Patch *patch)
{
    const Product *product = patch->product;
    Scratch *scratch = patch->scratch;
    Progress at = {
        .patch = patch,
        .a = factor_of(product, true, product->packed_a),
        .b = factor_of(product, false, product->packed),
        .scratch = scratch,
        .emulated_tiles = product->extension.emulated ? &scratch->tiles : NULL,
        .sums_stride = odd_lines(round_up(patch->columns, DOT_STRIP)),
        .first_pass = patch->first / patch->pass_depth,
        .last_pass = (patch->end - 1) / patch->pass_depth,
    };
    if (product->extension.kind == EXTENSION_AMX)
        amx_begin(at.emulated_tiles);
    for (at.pass = at.first_pass; at.pass <= at.last_pass; at.pass++)
        run_pass(&at);
    if (product->extension.kind == EXTENSION_AMX)
        amx_end(at.emulated_tiles);
}

/* The workspace holds `a` if it is packed whole, `b` unless it comes packed, and the slices' sums. */
int64_t dot_workspace(const Product *product)
{
    Plan plan = plan_of(product);
    return (packs_a_whole(&plan) ? packed_bytes(product, true) : 0) +
           (product->comes_packed ? 0 : packed_bytes(product, false)) + slice_sums_bytes(&plan);
}

void dot_run(const Cpu *cpu, const Product *product, void *workspace)
{
    Product ready = *product;
    Plan plan = plan_of(&ready);
    char *room = workspace;
    Factor factors[2] = {factor_of(product, true, NULL), factor_of(product, false, NULL)};
    if (packs_a_whole(&plan)) {
        ready.packed_a = factors[0].packed = (uint32_t *)room;
        room += packed_bytes(product, true);
    }
    if (!product->comes_packed) {
        factors[1].packed = (uint32_t *)room;
        ready.packed = (float *)room;
        room += packed_bytes(product, false);
    }
    threads_run(cpu->threads, packing_tasks(&factors[0]) + packing_tasks(&factors[1]), packing_task, factors);
    run_patches(cpu, &plan, multiply_patch, room);
}

/*
 * In multiplications of the plain kernel, of which a core does 32 a cycle. The rates are those of oneDNN's
 * largest products, with a little added for the packing that is counted apart here; the rest follow from the
 * bytes moved, at 16 a cycle.
 */
Costs dot_costs(const Product *product)
{
    enum { PLAIN_PACK_B = 8, PACK_A = 8, PACK_B = 40, FINISH = 8, START = 100000 };
    bool amx = product->extension.kind == EXTENSION_AMX;
    double words_at_once = amx ? 2 : 1, batches = (double)product->batches;
    double plain_b = (double)round_up(product->columns, DOT_SIDE) *
                     (double)(product->run ? divide_up(product->depth, 4) : product->depth);
    Costs costs = {batches * plain_b * (double)(product->rows + (product->comes_packed ? 0 : PLAIN_PACK_B)),
                   INFINITY};
    if (min64(product->columns, product->depth) < NARROW)
        return costs;
    Plan plan = plan_of(product);
    double rows = (double)round_up(product->rows, amx ? DOT_SIDE : DOT_SIDE / 2);
    double columns = (double)round_up(product->columns, DOT_STRIP);
    double words = (double)round_up(divide_up(product->depth, product->run ? 4 : 2), DOT_SIDE);
    double a_packings =
        (double)(packs_a_whole(&plan) ? 1 : plan.across) * (runs_along_depth(product, true) ? 1 : 2);
    costs.dot = START + batches * (rows * columns * (words / words_at_once + FINISH) +
                                   PACK_A * a_packings * rows * words +
                                   (product->comes_packed ? 0 : PACK_B * columns * words));
    return costs;
}
