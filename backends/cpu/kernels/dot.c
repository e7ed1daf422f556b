/*
 * Runs a product on a dot-product extension: packs its operands, and takes each task through its passes. In a
 * pass a strip of `a` stays in the first cache while the task's strips of `b` come from the second.
 */
#include "backends/cpu/kernels/dot_plan.h"

enum { ACROSS_LINES = 256 };

typedef struct {
    uint32_t strip[DOT_PASS_STEPS * DOT_STEP_WORDS], b[DOT_MOST_B_WORDS];
    float sums[DOT_MOST_SUMS], zero_sums[DOT_SIDE * (DOT_SQUARE_LINES + LINE_FLOATS)];
    EmulatedTiles tiles;
    Places lines, depth;
    int64_t out_rows[DOT_STRIP];
    Wanted wanted;
} Scratch;

static_assert(sizeof(Scratch) <= THREAD_BYTES, "a task's buffers fit in its thread's scratch space");
static_assert((int)DOT_MOST_COLUMNS <= DOT_PASS_VALUES, "Places holds a task's columns");

static int64_t packed_bytes(const Product *product, bool is_a)
{
    Factor factor = factor_of(product, is_a, NULL);
    return size_product(size_product(product->batches * factor.passes, factor.strips),
                        4 * factor.strip_words);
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
    return runs_along_depth(factor->product, factor->is_a) ? DOT_STRIP : ACROSS_LINES;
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

/* A strip of `a` times all of the task's columns. */
static void multiply_strip(const Progress *at, const uint32_t *a, int64_t rows, float *sums, Ahead ahead)
{
    const Patch *patch = at->patch;
    const Scratch *scratch = patch->scratch;
    Extension extension = patch->product->extension;
    DotBlock block = {
        .a = a,
        .b = at->b.packed ? packed_strip(&at->b, patch->batch, at->pass, patch->column) : scratch->b,
        .words = divide_up(pass_depth(&at->b, at->pass), at->b.step_values / DOT_SIDE),
        .rows = rows,
        .sums = sums,
        .sums_stride = at->sums_stride,
        .resumes = at->pass > at->first_pass,
        .bytes = patch->product->run,
        .ahead = &ahead,
    };
    for (int64_t column = 0; column < patch->columns; column += DOT_STRIP) {
        if (extension.kind == EXTENSION_AMX)
            amx_multiply(&block, at->emulated_tiles);
        else
            avx512_bf16_multiply(&block, extension.emulated);
        block.b += at->b.strip_words;
        block.sums += DOT_STRIP;
    }
}

/* Bytes still carry their zero point. Its share of every sum is what a row of zero points gets. */
static void multiply_zero_point(const Progress *at)
{
    Scratch *scratch = at->patch->scratch;
    memset(scratch->strip, at->patch->product->quantization.input_zero,
           (size_t)at->a.strip_words * sizeof(uint32_t));
    multiply_strip(at, scratch->strip, 1, scratch->zero_sums,
                   (Ahead){scratch->wanted.pieces, scratch->wanted.pieces});
}

static void finish_strip(const Progress *at, int64_t row, int64_t rows, float *sums)
{
    const Patch *patch = at->patch;
    const Product *product = patch->product;
    Scratch *scratch = patch->scratch;
    const Quantization *quantization = &product->quantization;
    float *out = (float *)product->out.data + patch->batch * product->out.batch_step + patch->column;
    int64_t column = patch->batch * product->columns + patch->column;
    grid_offsets(&product->out.rows, patch->row + row, rows, scratch->out_rows);
    for (int64_t r = 0; r < rows; r++, sums += at->sums_stride) {
        for (int64_t i = 0; product->run && i < patch->columns; i += LANES) {
            Words exact = (Words)load(sums + i) - (Words)load(scratch->zero_sums + i);
            Vector scales = load_part(floats_at(quantization->scales, 0, column + i), patch->columns - i) *
                            quantization->input_scale;
            store(sums + i, __builtin_convertvector((Integers)exact, Vector) * scales);
        }
        product_finish_row(product, sums, out + scratch->out_rows[r], column, patch->columns);
    }
}

static void run_pass(const Progress *at)
{
    const Patch *patch = at->patch;
    Scratch *scratch = patch->scratch;
    if (patch->product->run)
        multiply_zero_point(at);
    if (!at->b.packed) {
        find_depth(&at->b, at->pass, scratch);
        pack_lines(&at->b, patch->batch, patch->column, patch->columns, scratch, scratch->b);
    }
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
        multiply_strip(at, a, rows, sums, find_ahead(at, row, &scratch->wanted));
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
        .emulated_tiles = product->extension.emulated ? &scratch->tiles : NULL,
        .sums_stride = odd_lines(round_up(patch->columns, DOT_STRIP)),
        .first_pass = patch->first / patch->pass_depth,
        .last_pass = (patch->end - 1) / patch->pass_depth,
    };
    assert(round_up(patch->rows, DOT_STRIP) * at.sums_stride <= DOT_MOST_SUMS);
    if (product->extension.kind == EXTENSION_AMX)
        amx_begin(at.emulated_tiles);
    for (at.pass = at.first_pass; at.pass <= at.last_pass; at.pass++)
        run_pass(&at);
    if (product->extension.kind == EXTENSION_AMX)
        amx_end(at.emulated_tiles);
}

/* Whether dot_run packs the operand into the workspace, which then goes on with the slices' sums. */
static bool is_packed_first(const Plan *plan, bool is_a)
{
    return is_packed_whole(plan, is_a) && (is_a || !plan->product->comes_packed);
}

int64_t dot_workspace(const Product *product)
{
    Plan plan = dot_plan(product);
    return (is_packed_first(&plan, true) ? packed_bytes(product, true) : 0) +
           (is_packed_first(&plan, false) ? packed_bytes(product, false) : 0) + slice_sums_bytes(&plan);
}

void dot_run(const Cpu *cpu, const Product *product, void *workspace)
{
    Product ready = *product;
    Plan plan = dot_plan(&ready);
    char *room = workspace;
    Factor factors[2] = {factor_of(product, true, NULL), factor_of(product, false, NULL)};
    if (is_packed_first(&plan, true)) {
        ready.packed_a = factors[0].packed = (uint32_t *)room;
        room += packed_bytes(product, true);
    }
    if (is_packed_first(&plan, false)) {
        factors[1].packed = (uint32_t *)room;
        ready.packed = (float *)room;
        room += packed_bytes(product, false);
    }
    threads_run(cpu->threads, packing_tasks(&factors[0]) + packing_tasks(&factors[1]), packing_task, factors);
    run_patches(cpu, &plan, multiply_patch, room);
}
