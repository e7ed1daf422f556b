/* Cuts a product into tasks, by shape alone, and takes each through its passes. */
#include "backends/cpu/kernels/product.h"

#include "backends/cpu/kernels/patches.h"

enum {
    PART_FLOATS = 32 << 10, /* of `b` in one pass: they stay in the second cache */
    PART_COLUMNS = 128,     /* which leaves a depth at which a tile's rows of `a` stay in the first */
    PART_ROWS = PART_FLOATS / PART_COLUMNS,
    WIDE_PART_COLUMNS = 512,
    BLOCK_ROWS = 384,
    FEW = 64, /* rows: so little arithmetic for each element that memory sets the pace */
    TASK_OVERHEAD =
        64 << 10,    /* in multiplications; the best number of tasks is the root of the work over this */
    STRIP_WIDTH = 8, /* a tile's rows, rounded up; see needs_strips */
    STRIP_FLOATS = PART_ROWS * STRIP_WIDTH + LINE_FLOATS, /* an odd number of lines */
    STRIPS = 4,
    STRIP_AHEAD = 16, /* steps of the depth */
    STRIP_LEAST_STEP = 128,
    STRIP_LEAST_COLUMNS = 4 * PANEL,
};

typedef struct {
    float panels[PART_FLOATS], strips[STRIPS * STRIP_FLOATS];
    float sums[BLOCK_ROWS * PART_COLUMNS], zero_sums[WIDE_PART_COLUMNS];
    int64_t a_rows[BLOCK_ROWS], out_rows[BLOCK_ROWS], a_columns[MOST_PART_ROWS];
    int64_t gradient_rows[BLOCK_ROWS];
    int64_t strip_rows[BLOCK_ROWS], strip_columns[PART_ROWS];
} Scratch;

static_assert((int)PART_ROWS == ONE_PASS_DEPTH, "as product.h says");
static_assert(sizeof(Scratch) <= SCRATCH_BYTES, "a task's buffers fit in its thread's scratch space");

/* Where memory sets the pace, a pass is long in the direction in which memory runs. */
static int64_t part_columns(const Product *product, bool packed)
{
    if (product->depth <= LONG_ROWS_DEPTH)
        return WIDE_PART_COLUMNS;
    if (product->rows > FEW || packed)
        return PART_COLUMNS;
    return product->b.columns.step == 1 ? WIDE_PART_COLUMNS : max64(PART_FLOATS / MOST_PART_ROWS, PANEL);
}

/*
 * Starts from the largest blocks that the caches like, and halves their longest side until there are enough.
 * Each block of rows goes over `b` again; while that is cheap, rows are favoured, since the ops around the
 * product share those out too. Integer sums are never cut.
 */
static Plan plan_of(const Product *product, bool packed, int64_t enough_tasks)
{
    int64_t widest = part_columns(product, packed);
    Plan plan = {product, even_part(product->rows, BLOCK_ROWS, 1), even_part(product->columns, widest, PANEL),
                 product->depth, PART_FLOATS / widest};
    int64_t width = round_up(product->columns, PANEL) * product->batches;
    int64_t worth =
        size_product(size_product(product->rows + TILE_ROWS, width), product->depth) / TASK_OVERHEAD;
    bool small_b = product->depth * product->columns <= PART_FLOATS;
    for (int64_t tasks; (tasks = count_patches(&plan)) < enough_tasks && 4 * tasks * tasks <= worth;) {
        int64_t columns = plan.block_columns > PANEL ? plan.block_columns : 0;
        int64_t rows = plan.block_rows == 1 ? 0 : small_b ? 2 * plan.block_rows : plan.block_rows / 2;
        if (!product->run && plan.slice_depth > 2 * max64(rows, columns))
            plan.slice_depth = divide_up(plan.slice_depth, 2);
        else if (columns > 0 && columns >= rows)
            plan.block_columns = round_up(columns / 2, PANEL);
        else if (rows > 0)
            plan.block_rows = divide_up(plan.block_rows, 2);
        else
            break;
    }
    return plan;
}

/* The same whether `b` will be packed or not. */
int64_t product_workspace(const Product *product)
{
    Plan unpacked = plan_of(product, false, ENOUGH_TASKS), packed = plan_of(product, true, ENOUGH_TASKS);
    return max64(slice_sums_bytes(&unpacked), slice_sums_bytes(&packed));
}

INLINE void finish_vector(const float *sums, const float *bias, bool accumulate, Bounds bounds, float *out,
                          int64_t at, int64_t count)
{
    Vector value = load_part(sums + at, count);
    if (bias)
        value += load_part(bias + at, count);
    if (accumulate)
        value += load_part(out + at, count);
    store_part(out + at, bounded(value, bounds), count);
}

void product_finish_row(const Product *product, float *sums, float *out, int64_t column, int64_t count)
{
    if (product->update) {
        if (product->accumulate)
            row_add(sums, out, 1, count);
        update_weights(product->update, out - (float *)product->out.data, sums, count,
                       product->out.rows.step);
        return;
    }
    const float *bias = product->bias ? product->bias + column : NULL;
    const bool accumulate = product->accumulate;
    const ActivationKind kind = product->activation.kind;
    const Bounds bounds = bounds_of(kind);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        finish_vector(sums, bias, accumulate, bounds, out, i, LANES);
    if (i < count)
        finish_vector(sums, bias, accumulate, bounds, out, i, count - i);
    if (kind != ACTIVATION_LINEAR && !is_rectifier(kind))
        activate_row(product->activation, out, out, count);
}

/* Bytes still carry their zero point. Its share of every sum is what a row of zero points gets. */
static void multiply_zero_point(const Patch *patch, Pass pass)
{
    static const int64_t no_offsets[MOST_PART_ROWS];
    uint32_t word = quantized_zero(&patch->product->quantization, WORD_QUAD) * 0x01010101U;
    pass.a = (const char *)&word;
    pass.a_rows = pass.a_columns = no_offsets;
    pass.sums = ((Scratch *)patch->scratch)->zero_sums;
    pass.out = NULL;
    multiply_rows(&pass, 0, 1);
}

/*
 * A wide, transposed `a` gives a tile a few floats from each of many lines, which evict each other from the
 * first cache. If several panels will go over them, each tile first copies its floats into a strip.
 */
static bool needs_strips(const Patch *patch)
{
    const Matrix *a = &patch->product->a;
    return is_plain(a) && a->rows.step == 1 && a->columns.step >= STRIP_LEAST_STEP &&
           patch->rows >= STRIP_WIDTH && patch->columns >= STRIP_LEAST_COLUMNS &&
           patch->pass_depth <= PART_ROWS;
}

/* The tiles' heights differ by one at most, since a low tile cannot keep the multipliers busy. */
typedef struct {
    int64_t low, tall; /* the first `tall` have one row more than `low` */
} Tiles;

INLINE int64_t first_row_of(Tiles tiles, int64_t tile)
{
    return tile * tiles.low + min64(tile, tiles.tall);
}

/* Neighbouring tiles read the same lines, so they get their strips together. None reads past the patch. */
static void copy_strips(const Patch *patch, const Pass *pass, Tiles tiles, int64_t tile)
{
    Scratch *scratch = patch->scratch;
    int64_t starts[STRIPS];
    for (int64_t i = 0; i < STRIPS; i++) {
        const int64_t first = first_row_of(tiles, tile + i);
        starts[i] = min64(first, patch->rows - STRIP_WIDTH);
        for (int64_t row = first; row < min64(first_row_of(tiles, tile + i + 1), patch->rows); row++)
            scratch->strip_rows[row] = i * STRIP_FLOATS + row - starts[i];
    }
    const int64_t stride = patch->product->a.columns.step, depth = pass->depth;
    const float *corner = (const float *)pass->a + pass->a_rows[0] + pass->a_columns[0];
    for (int64_t step = 0; step < depth; step++) {
        const float *from = corner + step * stride;
        const uintptr_t ahead =
            (uintptr_t)(from + starts[0]) + (uintptr_t)(STRIP_AHEAD * stride) * sizeof(float);
        for (int64_t line = 0; line <= divide_up((int64_t)STRIPS * TILE_ROWS, LINE_FLOATS); line++)
            prefetch(ahead + (uintptr_t)line * LINE_FLOATS * sizeof(float));
        UNROLLED
        for (int64_t i = 0; i < STRIPS; i++)
            for (int64_t lane = 0; lane < STRIP_WIDTH; lane += LANES)
                store_part(scratch->strips + i * STRIP_FLOATS + step * STRIP_WIDTH + lane,
                           load_part(from + starts[i] + lane, STRIP_WIDTH - lane), STRIP_WIDTH - lane);
    }
}

/* With no packed panels to fetch, a tile fetches the next tile's rows of a plain `a`: a row for each panel.
 */
static void fetch_rows_from(const Patch *patch, Pass *pass, int64_t row)
{
    const Product *product = patch->product;
    const Matrix *a = &product->a;
    if (product->packed || pass->kind != WORD_FLOAT || !is_plain(a) || a->columns.step != 1)
        return;
    pass->ahead_step = sizeof(float);
    pass->ahead_panel_step = a->rows.step * pass->ahead_step;
    pass->ahead = (uintptr_t)pass->a +
                  (uintptr_t)(pass->a_rows[0] + row * a->rows.step + pass->a_columns[0]) * sizeof(float);
}

/* For an update: each tile leaves its finished sums in the same few rows of scratch space. */
static void keep_in_scratch(const Patch *patch, Pass *pass)
{
    assert(!pass->resumes);
    Scratch *scratch = patch->scratch;
    for (int64_t row = 0; row < patch->rows; row++)
        scratch->gradient_rows[row] = row % TILE_ROWS * pass->sums_stride;
    pass->out = scratch->sums;
    pass->out_rows = scratch->gradient_rows;
    pass->accumulate = false;
}

static void run_pass(const Patch *patch, const Pass *whole)
{
    Scratch *scratch = patch->scratch;
    Pass pass = *whole;
    const Activation activation = patch->product->activation;
    const bool activates = pass.out && activation.kind != ACTIVATION_LINEAR && !is_rectifier(activation.kind);
    const int64_t count = divide_up(patch->rows, TILE_ROWS);
    const Tiles tiles = {patch->rows / count, patch->rows % count};
    if (pass.kind == WORD_QUAD)
        multiply_zero_point(patch, pass);
    const bool strips = pass.kind == WORD_FLOAT && needs_strips(patch);
    if (strips) {
        grid_offsets(&(Grid){STRIP_WIDTH}, 0, pass.depth, scratch->strip_columns);
        pass.a = (const char *)scratch->strips;
        pass.a_rows = scratch->strip_rows;
        pass.a_columns = scratch->strip_columns;
    }
    const bool updates = pass.out && patch->product->update;
    if (updates)
        keep_in_scratch(patch, &pass);
    for (int64_t tile = 0; tile < count; tile++) {
        const int64_t first = first_row_of(tiles, tile), end = first_row_of(tiles, tile + 1);
        if (strips && tile % STRIPS == 0)
            copy_strips(patch, whole, tiles, tile);
        fetch_rows_from(patch, &pass, end);
        multiply_rows(&pass, first, end - first);
        for (int64_t row = first; activates && row < end; row++)
            activate_row(activation, pass.out + pass.out_rows[row], pass.out + pass.out_rows[row],
                         pass.columns);
        for (int64_t row = first; updates && row < end; row++)
            product_finish_row(patch->product, pass.out + pass.out_rows[row],
                               whole->out + whole->out_rows[row], patch->column, pass.columns);
        pass.ahead += (uintptr_t)(pass.ahead_step * pass.depth);
    }
}

/*
 * Between them, the tiles of a pass fetch the packed panels of the next: further down, or in the next task.
 */
static void find_panels(const Patch *patch, Pass *pass, int64_t step)
{
    const Product *product = patch->product;
    Scratch *scratch = patch->scratch;
    if (!product->packed) {
        pass->panels = scratch->panels;
        pass->panel_step = pass->depth * PANEL;
        pass->ahead = (uintptr_t)pass->panels;
        pack_part(product, (Part){patch->batch, step, pass->depth, patch->column, patch->columns},
                  scratch->panels, pass->panel_step);
        return;
    }
    pass->panels = product->packed + patch->batch * packed_batch_floats(product) +
                   patch->column * product->depth + step * PANEL;
    pass->panel_step = product->depth * PANEL;
    int64_t next = step + pass->depth < patch->end
                       ? pass->depth * PANEL
                       : patch->columns * product->depth + (patch->first - step) * PANEL;
    pass->ahead = (uintptr_t)pass->panels + (uintptr_t)next * sizeof(float);
    pass->ahead_step = divide_up(PANEL * sizeof(float), divide_up(patch->rows, TILE_ROWS));

    pass->ahead_panel_step = pass->panel_step * (int64_t)sizeof(float);
}

/* What all of a patch's passes have in common. */
static Pass pass_over(const Patch *patch)
{
    const Product *product = patch->product;
    Scratch *scratch = patch->scratch;
    grid_offsets(&product->a.rows, patch->row, patch->rows, scratch->a_rows);
    grid_offsets(&product->out.rows, patch->row, patch->rows, scratch->out_rows);
    WordKind kind = product->run ? integer_words() : product->depthwise ? WORD_DEPTHWISE : WORD_FLOAT;
    int64_t start = product->depthwise ? patch->column : patch->batch * product->a.batch_step;
    int64_t column = patch->batch * product->columns + patch->column;
    return (Pass){
        .kind = kind,
        .a = (const char *)product->a.data + start * value_bytes(kind),
        .a_rows = scratch->a_rows,
        .a_columns = scratch->a_columns,
        .columns = patch->columns,
        .sums = scratch->sums,
        .sums_stride = round_up(patch->columns, PANEL),
        .out_rows = scratch->out_rows,
        .zero_sums = scratch->zero_sums,
        .scales = tensor_present(product->quantization.scales)
                      ? floats_at(product->quantization.scales, 0, column)
                      : NULL,
        .input_scale = product->quantization.input_scale,
        .bias = product->bias ? product->bias + column : NULL,
        .accumulate = product->accumulate,
        .activation = product->activation.kind,
    };
}

static void multiply_patch(const Patch *patch)
{
    const Product *product = patch->product;
    Scratch *scratch = patch->scratch;
    float *out = (float *)product->out.data + patch->batch * product->out.batch_step + patch->column;
    Pass pass = pass_over(patch);
    int64_t first = patch->first, end = patch->end, chunk = even_part(end - first, patch->pass_depth, 8);
    for (int64_t step = first; step < end; step += chunk) {
        pass.depth = min64(chunk, end - step);
        pass.resumes = step > first;
        pass.out = step + chunk >= end ? out : NULL;
        grid_offsets(&product->a.columns, step, pass.depth, scratch->a_columns);
        find_panels(patch, &pass, step);
        run_pass(patch, &pass);
    }
}

/* A chain's tile is one thread's work already, so cutting it up would only add overhead. */
void product_run(const Cpu *cpu, const Product *product, void *workspace)
{
    Plan plan = plan_of(product, product->packed, threads_are_solo(cpu->threads) ? 1 : ENOUGH_TASKS);
    run_patches(cpu, &plan, multiply_patch, workspace);
}

typedef struct {
    const Product *product;
    float *packed;
} Packing;

static void pack_task(const void *job, int64_t index, void *scratch)
{
    (void)scratch;
    const Packing *packing = job;
    const Product *product = packing->product;
    int64_t across = divide_up(product->columns, PART_COLUMNS), down = divide_up(product->depth, PART_ROWS);
    Part part = {index / across / down, .row = index / across % down * PART_ROWS,
                 .column = index % across * PART_COLUMNS};
    part.rows = min64(PART_ROWS, product->depth - part.row);
    part.columns = min64(PART_COLUMNS, product->columns - part.column);
    float *batch = packing->packed + part.batch * packed_batch_floats(product);
    pack_part(product, part, batch + part.column * product->depth + part.row * PANEL, product->depth * PANEL);
}

void product_pack(const Cpu *cpu, const Product *product, float *packed)
{
    int64_t parts = divide_up(product->columns, PART_COLUMNS) * divide_up(product->depth, PART_ROWS);
    threads_run(cpu->threads, product->batches * parts, pack_task, &(Packing){product, packed});
}
