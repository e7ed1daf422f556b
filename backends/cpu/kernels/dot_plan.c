/* Cuts a product for a dot-product extension into tasks and passes, and estimates its cost. */
#include "backends/cpu/kernels/dot_plan.h"

#include <math.h>

enum {
    LONG_SIDE = 512, /* of a task that packs an operand; the short side counts that operand's lines */
    SHORT_SIDE = 128,
    FLAT_PASS_STEPS = 2,
    PACKED_PASS_STEPS = 12,
    /* In multiplications; the best number of tasks is the root of the work over this. */
    TASK_OVERHEAD = 256 << 10,
    NARROW = 64,
    LARGE_B_WORDS = 256 << 10,
    FEW_ROWS = 64, /* so little arithmetic for each value of `b` that memory sets the pace */
};

static_assert(LONG_SIDE * (SHORT_SIDE + LINE_FLOATS) <= DOT_MOST_SUMS &&
                  FEW_ROWS * (DOT_MOST_COLUMNS + LINE_FLOATS) <= DOT_MOST_SUMS,
              "the largest blocks' sums fit");

/* An image seen through a window. Packed whole, it would be many times its size. */
static bool is_windowed(const Product *product)
{
    return !is_plain(&product->a);
}

/* Two plain matrices of floats, of which the tasks pack the larger. */
static bool are_unpacked_floats(const Product *product)
{
    return !product->comes_packed && !product->run && !is_windowed(product);
}

static bool tasks_pack_b(const Product *product)
{
    return are_unpacked_floats(product) && product->columns > product->rows;
}

static bool tasks_pack_plain_a(const Product *product)
{
    return are_unpacked_floats(product) && !tasks_pack_b(product);
}

/* Where memory sets the pace, a pass is long in the direction in which memory runs. */
static bool takes_flat_passes(const Product *product)
{
    return tasks_pack_b(product) && product->rows <= FEW_ROWS && !runs_along_depth(product, false);
}

Factor factor_of(const Product *product, bool is_a, const void *packed)
{
    Factor factor = {product, is_a, is_a ? product->rows : product->columns, .packed = (uint32_t *)packed};
    factor.strips = divide_up(factor.lines, DOT_STRIP);
    factor.step_values = (int64_t)DOT_SIDE * (product->run ? 4 : 2);
    const int64_t steps = takes_flat_passes(product) ? FLAT_PASS_STEPS
                          : product->comes_packed    ? PACKED_PASS_STEPS
                                                     : DOT_PASS_STEPS;
    factor.pass_values = even_part(product->depth, steps * factor.step_values, factor.step_values);
    factor.passes = divide_up(product->depth, factor.pass_values);
    factor.strip_words = factor.pass_values / factor.step_values * DOT_STEP_WORDS;
    return factor;
}

/* The largest blocks that the caches like. They are long across the operand that the task packs. */
static Plan largest_blocks(const Product *product)
{
    const Factor b = factor_of(product, false, NULL);
    int64_t rows = DOT_SQUARE_LINES, columns = DOT_SQUARE_LINES;
    if (tasks_pack_b(product)) {
        rows = LONG_SIDE;
        columns = min64(DOT_MOST_B_WORDS / b.strip_words * DOT_STRIP,
                        product->rows <= FEW_ROWS ? DOT_MOST_COLUMNS : SHORT_SIDE);
    } else if (tasks_pack_plain_a(product)) {
        rows = SHORT_SIDE;
        columns = LONG_SIDE;
    }
    return (Plan){product, even_part(product->rows, rows, DOT_STRIP),
                  even_part(product->columns, columns, DOT_STRIP), b.passes * b.pass_values, b.pass_values};
}

/*
 * Halves the blocks until there are enough, each time where that adds the least traffic: halving the rows
 * reads or packs `b` once more, halving the columns does so to `a`, and halving the depth writes the sums
 * once more. Integer sums are never cut.
 */
Plan dot_plan(const Product *product)
{
    const int64_t rows_cost = tasks_pack_b(product) ? 8 : 1, depth_cost = 16;
    const int64_t columns_cost = is_windowed(product)                                        ? 4
                                 : tasks_pack_plain_a(product) || takes_flat_passes(product) ? 8
                                                                                             : 1;
    Plan plan = largest_blocks(product);
    int64_t width = round_up(product->columns, DOT_STRIP) * product->batches;
    int64_t worth =
        size_product(size_product(round_up(product->rows, DOT_STRIP), width), product->depth) / TASK_OVERHEAD;
    for (int64_t tasks; (tasks = count_patches(&plan)) < ENOUGH_TASKS && 4 * tasks * tasks <= worth;) {
        int64_t rows = plan.block_rows > DOT_STRIP ? plan.block_rows / rows_cost : 0;
        int64_t columns = plan.block_columns > DOT_STRIP ? plan.block_columns / columns_cost : 0;
        int64_t depth =
            !product->run && plan.slice_depth > plan.pass_depth ? plan.slice_depth / depth_cost : 0;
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

bool is_packed_whole(const Plan *plan, bool is_a)
{
    const Product *product = plan->product;
    if (!is_a)
        return !tasks_pack_b(product);
    return plan->across > 1 && !is_windowed(product) && !tasks_pack_plain_a(product);
}

/*
 * In multiplications of the plain kernel, of which a core does 32 a cycle. The rates are those of oneDNN's
 * largest products, with a little added for the packing that is counted apart here; the rest follow from the
 * bytes moved, at 16 a cycle.
 */
Costs dot_costs(const Product *product)
{
    enum { PLAIN_PACK_B = 8, PACK_A = 8, PACK_B = 40, TASK_PACK_B = 12, FINISH = 8, START = 100000 };
    bool amx = product->extension.kind == EXTENSION_AMX;
    double words_at_once = amx ? 2 : 1, batches = (double)product->batches;
    double plain_b = (double)round_up(product->columns, DOT_SIDE) *
                     (double)(product->run ? divide_up(product->depth, 4) : product->depth);
    Costs costs = {batches * plain_b * (double)(product->rows + (product->comes_packed ? 0 : PLAIN_PACK_B)),
                   INFINITY};
    if (min64(product->columns, product->depth) < NARROW)
        return costs;
    Plan plan = dot_plan(product);
    double rows = (double)round_up(product->rows, amx ? DOT_SIDE : DOT_SIDE / 2);
    double columns = (double)round_up(product->columns, DOT_STRIP);
    double words = (double)round_up(divide_up(product->depth, product->run ? 4 : 2), DOT_SIDE);
    double a_packings =
        (double)(is_packed_whole(&plan, true) ? 1 : plan.across) * (runs_along_depth(product, true) ? 1 : 2);
    /* Tasks hide the wait for a large `b` behind their arithmetic. A small one has none to hide. */
    bool hides_wait = tasks_pack_b(product) && columns * words > LARGE_B_WORDS;
    double b_packing = product->comes_packed ? 0 : hides_wait ? TASK_PACK_B * (double)plan.down : PACK_B;
    costs.dot = START + batches * (rows * columns * (words / words_at_once + FINISH) +
                                   PACK_A * a_packings * rows * words + b_packing * columns * words);
    return costs;
}
