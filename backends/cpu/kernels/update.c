/* The optimizer's step, and the sum of squares that clips it. */
#include "backends/cpu/kernels/kernels.h"

enum { SQUARES_PIECE = 4096 }; /* summed in single precision; the pieces' sums are added in double */
enum { FETCH_PIECE = 4 * LINE_FLOATS, FLOATS_AHEAD = 1024 };

static Split square_sum_split(const Op *op)
{
    return split_elements(tensor_at(NULL, TYPE_F32, 1, tensor_count(op->square_sum.in)), COST_PLAIN);
}

static void square_sum_block(const void *job, Block block)
{
    const Op *op = job;
    const float *in = (const float *)op->square_sum.in.data + block.column;
    double sum = 0;
    for (int64_t done = 0; done < block.columns; done += SQUARES_PIECE)
        sum += row_dot(in + done, in + done, min64(SQUARES_PIECE, block.columns - done));
    ((double *)op->workspace.data)[block.column / square_sum_split(op).block_columns] = sum;
}

int64_t square_sum_workspace(const Op *op)
{
    Split split = square_sum_split(op);
    return divide_up(split.columns, split.block_columns) * (int64_t)sizeof(double);
}

void run_square_sum(const Cpu *cpu, const Op *op)
{
    Split split = square_sum_split(op);
    run_blocks(cpu, split, square_sum_block, op);
    double sum = 0;
    for (int64_t block = 0; block < divide_up(split.columns, split.block_columns); block++)
        sum += ((const double *)op->workspace.data)[block];
    float *out = op->square_sum.out.data;
    *out = (float)(op->square_sum.scale * sum + (op->square_sum.accumulate ? *out : 0));
}

/* What a stretch of weights is updated with. */
typedef struct {
    UpdateRule rule;
    StepState state;
    float clip;
    float *weights, *velocities, *squares;
    const float *gradients; /* from that of weight `first` */
    int64_t first;
} Updating;

INLINE void update_each(bool moves, const Updating *s, int64_t first, int64_t count)
{
    const bool has_squares = s->rule.kind != UPDATE_SGD;
    INDEPENDENT
    for (int64_t i = first; i < first + count; i++) {
        float velocity = moves ? s->velocities[i] : 0, square = has_squares ? s->squares[i] : 0;
        s->weights[i] = updated_weight(s->rule, s->state, s->weights[i], s->clip * s->gradients[i - s->first],
                                       &velocity, &square);
        if (moves)
            s->velocities[i] = velocity;
        if (has_squares)
            s->squares[i] = square;
    }
}

/* The processor's own prefetching falls well short of the memory's rate on so many streams. */
INLINE void update_fetching(UpdateKind kind, bool moves, Updating s, int64_t count, int64_t ahead)
{
    s.rule.kind = kind;
    int64_t next = s.first;
    for (; next + FETCH_PIECE <= s.first + count; next += FETCH_PIECE) {
        for (int64_t at = next + ahead; at < next + ahead + FETCH_PIECE; at += LINE_FLOATS) {
            const uintptr_t bytes = (uintptr_t)at * sizeof(float);
            prefetch((uintptr_t)s.weights + bytes);
            if (moves)
                prefetch((uintptr_t)s.velocities + bytes);
            if (kind != UPDATE_SGD)
                prefetch((uintptr_t)s.squares + bytes);
        }
        update_each(moves, &s, next, FETCH_PIECE);
    }
    update_each(moves, &s, next, s.first + count - next);
}

INLINE void update_kind(UpdateKind kind, Updating s, int64_t count, int64_t ahead)
{
    if (s.velocities)
        update_fetching(kind, true, s, count, ahead);
    else
        update_fetching(kind, false, s, count, ahead);
}

void update_weights(const Update *update, int64_t first, const float *gradients, int64_t count, int64_t ahead)
{
    const UpdateRule rule = update->rule;
    Updating s = {
        .rule = rule,
        .clip =
            tensor_present(update->square_sum) ? clip_factor(rule, *floats_at(update->square_sum, 0, 0)) : 1,
        .weights = update->weights.data,
        .velocities = update->velocities.data,
        .squares = update->squares.data,
        .gradients = gradients,
        .first = first,
    };
    memcpy(&s.state, update->state.data, sizeof s.state);
    if (rule.kind == UPDATE_SGD)
        update_kind(UPDATE_SGD, s, count, ahead);
    else if (rule.kind == UPDATE_RMSPROP)
        update_kind(UPDATE_RMSPROP, s, count, ahead);
    else
        update_kind(UPDATE_ADAM, s, count, ahead);
}

static void update_block(const void *job, Block block)
{
    const Update *update = job;
    update_weights(update, block.column, (const float *)update->gradients.data + block.column, block.columns,
                   FLOATS_AHEAD);
}

bool update_is_stopped(const Update *update)
{
    return tensor_present(update->alarm) && *floats_at(update->alarm, 0, 0) != 0;
}

void run_update(const Cpu *cpu, const Op *op)
{
    const Update *update = &op->update;
    if (update_is_stopped(update))
        return;
    Tensor weights = tensor_reshaped(update->weights, 1, tensor_count(update->weights));
    run_blocks(cpu, split_elements(weights, COST_EXPONENTIAL), update_block, update);
}
