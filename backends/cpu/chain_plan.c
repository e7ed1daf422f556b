/* Finds how many ops can form a chain, and lays out the memory that it works in. */
#include "backends/cpu/chain.h"

enum {
    /* Larger ops have enough work to share out one by one, and among more threads than there are tiles. */
    MOST_ROW_BYTES = 4 << 10,
    MOST_PRODUCT_FLOPS = 16 << 20,
    /* A tall tile has less overhead. Larger products take short ones, so that more threads get a share. */
    SHORT_TILE = 64,
    TALL_TILE = 128,
    TALL_TILE_MOST_ROW_FLOPS = 8 << 10,
    LEAST_ROWS = 2 * SHORT_TILE,
    MOST_PACKED_BYTES = 768 << 10,
    MOST_STEPS = 128,
    SUM_PIECE = 2048,
    ALIGNMENT = 256,
};

typedef struct {
    size_t field;
    OperandRole role;
} Rule;

/* clang-format off */
#define WHOLE(field) {offsetof(Op, field), ROLE_WHOLE}
#define BY_ROW(field) {offsetof(Op, field), ROLE_BY_ROW}
#define SUMMED(field) {offsetof(Op, field), ROLE_SUMMED}

/* An op that has an operand not listed here, such as a mask, stays out of chains. */
static const Rule rules[OP_KIND_COUNT][MOST_CHAIN_OPERANDS] = {
    [OP_FILL] = {BY_ROW(fill.out)},
    [OP_COPY] = {BY_ROW(copy.in), BY_ROW(copy.out)},
    [OP_CONVERT] = {BY_ROW(convert.in), BY_ROW(convert.out)},
    [OP_COMBINE] = {BY_ROW(combine.a), BY_ROW(combine.b), BY_ROW(combine.out)},
    [OP_SCALE_VECTORS] = {BY_ROW(scale_vectors.in), BY_ROW(scale_vectors.factors), BY_ROW(scale_vectors.out)},
    [OP_SCALE_VECTORS_GRADIENT] = {BY_ROW(scale_vectors.in), BY_ROW(scale_vectors.factors), BY_ROW(scale_vectors.out)},
    [OP_GATHER] = {BY_ROW(lookup.indices), BY_ROW(lookup.rows), WHOLE(lookup.table)},
    [OP_ACTIVATE] = {BY_ROW(activate.in), BY_ROW(activate.out)},
    [OP_ACTIVATE_GRADIENT] = {BY_ROW(activate_gradient.out_gradient), BY_ROW(activate_gradient.saved),
        BY_ROW(activate_gradient.in_gradient), SUMMED(activate_gradient.bias_gradient)},
    [OP_DROPOUT] = {BY_ROW(dropout.in), BY_ROW(dropout.out), WHOLE(dropout.draw.state)},
    [OP_MATMUL] = {BY_ROW(matmul.a), BY_ROW(matmul.out), WHOLE(matmul.b), WHOLE(matmul.bias)},
    [OP_LAYER_NORM] = {BY_ROW(norm.in), BY_ROW(norm.out), BY_ROW(norm.mean), BY_ROW(norm.inverse_deviation),
        WHOLE(norm.gamma), WHOLE(norm.beta)},
    [OP_LAYER_NORM_GRADIENT] = {BY_ROW(norm_gradient.in), BY_ROW(norm_gradient.mean),
        BY_ROW(norm_gradient.inverse_deviation), BY_ROW(norm_gradient.out_gradient),
        BY_ROW(norm_gradient.in_gradient), WHOLE(norm_gradient.gamma), SUMMED(norm_gradient.gamma_gradient),
        SUMMED(norm_gradient.beta_gradient)},
    [OP_LOSS] = {BY_ROW(loss.output), BY_ROW(loss.target), BY_ROW(loss.losses), BY_ROW(loss.gradient),
        BY_ROW(loss.row_weights), WHOLE(loss.class_weights), WHOLE(loss.scale), WHOLE(loss.alarm)},
};

static const Rule weight_gradient_rules[MOST_CHAIN_OPERANDS] =
    {BY_ROW(matmul.a), BY_ROW(matmul.b), SUMMED(matmul.out)};
/* clang-format on */

static bool is_by_row(const ChainOperand *operand)
{
    return operand->role == ROLE_BY_ROW || operand->role == ROLE_LOCAL;
}

/* Gives each of the op's operands its role, and returns the op's rows; 0 if it cannot run in tiles. */
static int64_t assign_roles(ChainStep *step, const Op *op)
{
    const bool sums_rows = op->kind == OP_MATMUL && op->matmul.transpose_a;
    const Rule *first = sums_rows ? weight_gradient_rules : rules[op->kind];
    if (!first->field || (op->kind == OP_DROPOUT && op->dropout.draw.steps != 1))
        return 0;
    if (op_flops(op) > MOST_PRODUCT_FLOPS)
        return 0;
    *step = (ChainStep){op};
    const int64_t rows = chain_tensor(op, &(ChainOperand){first->field})->rows;
    Operand operands[MAX_OPERANDS];
    const int count = op_operands((Op *)op, operands);
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = operands[i].tensor;
        if (tensor == &op->workspace)
            continue;
        const size_t field = (size_t)((const char *)tensor - (const char *)op);
        const Rule *rule = first;
        while (rule < first + MOST_CHAIN_OPERANDS && rule->field != field)
            rule++;
        if (rule == first + MOST_CHAIN_OPERANDS || (rule->role == ROLE_BY_ROW && tensor->rows != rows) ||
            (rule->role == ROLE_SUMMED && !tensor_contiguous(*tensor)))
            return 0;
        /* The only whole operand that is written is the alarm, which any thread may set. */
        step->operands[step->operand_count++] =
            (ChainOperand){field, rule->role, operands[i].written && rule->role != ROLE_WHOLE,
                           op->first_uses >> i & 1, op->last_uses >> i & 1};
    }
    return rows;
}

/* Whether the op is narrow and has a whole number of rows for each of the chain's. */
static bool describe_step(ChainStep *step, const Op *op, int64_t chain_rows)
{
    const int64_t rows = assign_roles(step, op);
    if (rows == 0 || rows % chain_rows != 0)
        return false;
    step->multiple = rows / chain_rows;
    for (ChainOperand *operand = step->operands; operand < step->operands + step->operand_count; operand++) {
        if (!is_by_row(operand))
            continue;
        const Tensor *tensor = chain_tensor(op, operand);
        operand->row_bytes = step->multiple * tensor->stride * element_bytes(tensor->type);
        if (step->multiple * tensor->columns * element_bytes(tensor->type) > MOST_ROW_BYTES)
            return false;
    }
    return true;
}

/* A chain has the rows of its first product. Returns 0 if another op stops it before that. */
static int64_t rows_of_first_product(const Op *ops, int64_t count)
{
    ChainStep step;
    for (int64_t i = 0; i < count; i++) {
        const int64_t rows = assign_roles(&step, &ops[i]);
        if (rows == 0 || ops[i].kind == OP_MATMUL)
            return rows;
    }
    return 0;
}

/* The tiles are of about one height, and even in number, so that two threads share them equally. */
static int64_t tile_rows_for(const ChainStep *steps, int64_t count, int64_t rows)
{
    int64_t height = TALL_TILE;
    for (int64_t i = 0; i < count; i++)
        if (op_flops(steps[i].op) > (double)(rows * TALL_TILE_MOST_ROW_FLOPS))
            height = SHORT_TILE;
    return divide_up(rows, round_up(divide_up(rows, height), 2));
}

/* An operand of a step, in a list of all the chain's. */
typedef struct {
    int64_t step;
    ChainOperand *operand;
    Tensor tensor;
    int64_t first_row_bytes; /* the span of its part of the chain's first row */
} Use;

/* A temporary that lives in the tile memory from its first step to its last. */
typedef struct {
    int64_t first_step, last_step, place, bytes;
} Local;

typedef struct {
    Chain chain;
    const Kernel *kernels;
    Region region; /* for the lists, which the finished chain does not need */
    LIST(Use) uses;
    LIST(Local) locals;
} Planner;

Op chain_pack_op(const ChainStep *step)
{
    const Matmul *matmul = &step->op->matmul;
    return (Op){.kind = OP_PACK, .pack = {matmul->b, matmul->transpose_b, step->op->matmul.out.rows}};
}

Op chain_tile_op(const ChainStep *step, int64_t rows)
{
    Op op = *step->op;
    for (int i = 0; i < step->operand_count; i++)
        if (is_by_row(&step->operands[i]))
            chain_tensor(&op, &step->operands[i])->rows = rows * step->multiple;
    return op;
}

static int64_t tile_workspace_bytes(const Planner *planner, const ChainStep *step, int64_t rows)
{
    const Kernel *kernel = &planner->kernels[step->op->kind];
    const Op op = chain_tile_op(step, rows);
    return kernel->workspace_bytes ? round_up(kernel->workspace_bytes(&op), ALIGNMENT) : 0;
}

/*
 * Lists the uses, and places the workspace, the packed weights and the partial sums. This and the two
 * functions like it return how many steps the chain can keep.
 */
static int64_t place_shared(Planner *planner)
{
    Chain *chain = &planner->chain;
    const int64_t last_rows = (chain->rows - 1) % chain->tile_rows + 1;
    chain->workspace_bytes = chain->packed_bytes = chain->partial_bytes = planner->uses.count = 0;
    for (int64_t i = 0; i < chain->count; i++) {
        ChainStep *step = &chain->steps[i];
        chain->workspace_bytes =
            max64(chain->workspace_bytes, max64(tile_workspace_bytes(planner, step, chain->tile_rows),
                                                tile_workspace_bytes(planner, step, last_rows)));
        if (step->op->kind == OP_MATMUL && !step->op->matmul.transpose_a) {
            const Op pack = chain_pack_op(step);
            step->packed_place = chain->packed_bytes;
            step->packed_bytes = planner->kernels[OP_PACK].workspace_bytes(&pack);
            chain->packed_bytes += round_up(step->packed_bytes, ALIGNMENT);
        }
        for (ChainOperand *operand = step->operands; operand < step->operands + step->operand_count;
             operand++) {
            const Tensor tensor = *chain_tensor(step->op, operand);
            Use use = {i, operand, tensor};
            if (is_by_row(operand)) {
                operand->role = ROLE_BY_ROW; /* it may have been local to a longer chain */
                use.first_row_bytes = tensor_span(tensor_rows(tensor, 0, step->multiple));
            } else if (operand->role == ROLE_SUMMED) {
                operand->place = chain->partial_bytes;
                chain->partial_bytes += round_up(tensor_span(tensor), ALIGNMENT);
            }
            APPEND(&planner->region, planner->uses, use);
        }
        if (chain->workspace_bytes > TILE_MEMORY_BYTES || chain->packed_bytes > MOST_PACKED_BYTES ||
            chain->partial_bytes > CHAIN_SHARED_BYTES - MOST_PACKED_BYTES)
            return i;
    }
    return chain->count;
}

/* The last step of a temporary that ends within the chain, if every view cuts it into the same rows; or -1.
 */
static int64_t last_local_step(const Planner *planner, const Use *first)
{
    int64_t last = -1;
    for (const Use *use = planner->uses.items; use < planner->uses.items + planner->uses.count; use++) {
        if (use->tensor.buffer != first->tensor.buffer)
            continue;
        if (!is_by_row(use->operand) || use->operand->row_bytes != first->operand->row_bytes ||
            use->tensor.offset + use->first_row_bytes > use->operand->row_bytes)
            return -1;
        last = use->operand->last_use ? use->step : last;
    }
    return last;
}

/* The lowest place that no local takes up while the new one lives. */
static int64_t lowest_place(const Planner *planner, Local fresh)
{
    int64_t place = planner->chain.workspace_bytes;
    for (int64_t i = 0; i < planner->locals.count; i++) {
        const Local *other = &planner->locals.items[i];
        if (other->last_step >= fresh.first_step && other->place < place + fresh.bytes &&
            place < other->place + other->bytes) {
            place = other->place + other->bytes;
            i = -1;
        }
    }
    return place;
}

/* Moves the temporaries that begin and end within the chain to the tile memory. */
static int64_t place_locals(Planner *planner)
{
    Use *uses = planner->uses.items, *end = uses + planner->uses.count;
    planner->locals.count = 0;
    for (const Use *first = uses; first < end; first++) {
        if (!first->operand->first_use || first->operand->role != ROLE_BY_ROW)
            continue;
        const int64_t bytes = planner->chain.tile_rows * first->operand->row_bytes;
        Local local = {first->step, last_local_step(planner, first), .bytes = round_up(bytes, ALIGNMENT)};
        if (local.last_step < 0)
            continue;
        local.place = lowest_place(planner, local);
        if (local.place + local.bytes > TILE_MEMORY_BYTES)
            return first->step;
        APPEND(&planner->region, planner->locals, local);
        for (Use *use = uses; use < end; use++) {
            if (use->tensor.buffer == first->tensor.buffer) {
                use->operand->role = ROLE_LOCAL;
                use->operand->place = local.place + use->tensor.offset;
            }
        }
    }
    return planner->chain.count;
}

/* Whether one tile's part of `a` may share memory with another tile's part of `b`. */
static bool tiles_collide(const Use *a, const Use *b)
{
    if (!tensors_overlap(a->tensor, b->tensor))
        return false;
    if (!is_by_row(a->operand) || !is_by_row(b->operand) || a->operand->row_bytes != b->operand->row_bytes)
        return true;
    const int64_t apart = (int64_t)((intptr_t)b->tensor.data - (intptr_t)a->tensor.data);
    return max64(a->first_row_bytes, apart + b->first_row_bytes) - min64(0, apart) > a->operand->row_bytes;
}

/*
 * Tiles reach each step at different times. So memory that is written must belong to the same tile in every
 * step, which is not so where the planner has given it to two temporaries of different widths.
 */
static int64_t steps_before_collision(const Planner *planner)
{
    const Use *uses = planner->uses.items, *end = uses + planner->uses.count;
    int64_t steps = planner->chain.count;
    for (const Use *writer = uses; writer < end; writer++) {
        if (!writer->operand->written || writer->operand->role == ROLE_LOCAL)
            continue;
        for (const Use *other = uses; other < end; other++)
            if (other != writer && other->operand->role != ROLE_LOCAL && tiles_collide(writer, other))
                steps = min64(steps, max64(writer->step, other->step));
    }
    return steps;
}

/* Copies a chain that is laid out to the region, and lists the tasks before and after its tiles. */
static const Chain *finish(Region *region, const Chain *draft)
{
    Chain *chain = region_copy(region, draft, sizeof *draft);
    chain->steps = region_copy(region, draft->steps, (size_t)draft->count * sizeof *draft->steps);
    chain->tasks = divide_up(chain->rows, chain->tile_rows);
    if (chain->partial_bytes > 0)
        chain->tasks = min64(min64(chain->tasks, MOST_CHAIN_TASKS),
                             1 + (CHAIN_SHARED_BYTES - chain->packed_bytes) / chain->partial_bytes);
    for (const ChainStep *step = chain->steps; step < chain->steps + chain->count; step++) {
        if (step->packed_bytes > 0)
            APPEND(region, chain->packed_steps, step);
        for (int i = 0; i < step->operand_count && chain->tasks > 1; i++) {
            const ChainOperand *operand = &step->operands[i];
            const Tensor total = *chain_tensor(step->op, operand);
            const int64_t floats = operand->role == ROLE_SUMMED ? tensor_count(total) : 0;
            for (int64_t at = 0; at < floats; at += SUM_PIECE)
                APPEND(region, chain->sums,
                       (ChainSum){
                           tensor_at((float *)total.data + at, TYPE_F32, 1, min64(SUM_PIECE, floats - at)),
                           operand->place + at * (int64_t)sizeof(float)});
        }
    }
    return chain;
}

const Chain *chain_plan(Region *region, const Kernel *kernels, const Op *ops, int64_t count)
{
    count = min64(count, MOST_STEPS);
    const int64_t rows = rows_of_first_product(ops, count);
    if (rows < LEAST_ROWS)
        return NULL;
    Planner planner = {{.rows = rows}, kernels};
    Chain *chain = &planner.chain;
    LIST(ChainStep) steps = {0};
    for (ChainStep step; steps.count < count && describe_step(&step, &ops[steps.count], rows);)
        APPEND(&planner.region, steps, step);
    chain->steps = steps.items;
    chain->tile_rows = tile_rows_for(steps.items, steps.count, rows);

    /* A shorter chain has fewer local temporaries, so each cut calls for a new layout. */
    for (int64_t kept = steps.count; kept != chain->count;) {
        chain->count = kept;
        kept = place_shared(&planner);
        if (kept == chain->count)
            kept = place_locals(&planner);
        if (kept == chain->count)
            kept = steps_before_collision(&planner);
    }
    const Chain *finished = chain->count > 1 ? finish(region, chain) : NULL;
    region_free(&planner.region);
    return finished;
}
