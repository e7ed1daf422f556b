/* Self-attention for the newest step of each beam, over the cached keys and values of its ancestors. */
#include "backends/cpu/kernels/kernels.h"

enum { SUMS_AT_ONCE = 4 }; /* vectors of the output that stay in registers */

/* The beam's rows of the caches, a step each. */
typedef struct {
    int32_t *rows;
    float *weights; /* of one head, up to a whole vector */
    int64_t count;
} Line;

static int64_t line_words(const CachedHeads *op)
{
    return round_up(op->ancestry.parents.rows, LINE_FLOATS);
}

static void weigh(const CachedHeads *op, int64_t beam, int64_t head, Line line)
{
    const int64_t units = op->keys.columns / op->heads;
    const float *query = floats_at(op->queries, beam, head * units), to_powers = LOG2_E / sqrtf((float)units);
    store(line.weights + round_up(line.count, LANES) - LANES, splat(-INFINITY));
    for (int64_t step = 0; step < line.count; step++)
        line.weights[step] = row_dot(query, floats_at(op->key_cache, line.rows[step], head * units), units);
    const float maximum = row_maximum(line.weights, line.count);
    Vector sums = {0};
    for (int64_t step = 0; step < line.count; step += LANES) {
        const Vector weights = power_of_two((load(line.weights + step) - maximum) * to_powers);
        store(line.weights + step, weights);
        sums += weights;
    }
    const float share = 1 / lanes_sum(sums);
    for (int64_t step = 0; step < line.count; step += LANES)
        store(line.weights + step, load(line.weights + step) * share);
}

INLINE void sum_values(int vectors, int64_t lanes, const CachedHeads *op, int64_t beam, int64_t column,
                       Line line)
{
    Vector sums[SUMS_AT_ONCE] = {{0}};
    for (int64_t step = 0; step < line.count; step++)
        for (int64_t v = 0; v < vectors; v++)
            sums[v] += line.weights[step] *
                       load_part(floats_at(op->value_cache, line.rows[step], column + v * LANES), lanes);
    for (int64_t v = 0; v < vectors; v++)
        store_part(floats_at(op->out, beam, column + v * LANES), sums[v], lanes);
}

static void attend(const CachedHeads *op, int64_t beam, Line line)
{
    const int64_t beams = op->queries.rows, newest = line.count - 1, width = op->values.columns / op->heads;
    memcpy(floats_at(op->key_cache, newest * beams + beam, 0), floats_at(op->keys, beam, 0),
           (size_t)op->keys.columns * sizeof(float));
    memcpy(floats_at(op->value_cache, newest * beams + beam, 0), floats_at(op->values, beam, 0),
           (size_t)op->values.columns * sizeof(float));
    for (int64_t step = newest, ancestor = beam; step >= 0; step--) {
        ancestor = step == newest ? beam : *integers_at(op->ancestry.parents, step, ancestor);
        line.rows[step] = (int32_t)(step * beams + ancestor);
    }
    for (int64_t head = 0; head < op->heads; head++) {
        weigh(op, beam, head, line);
        int64_t column = head * width;
        const int64_t end = column + width, many = (int64_t)SUMS_AT_ONCE * LANES;
        for (; column + many <= end; column += many)
            sum_values(SUMS_AT_ONCE, LANES, op, beam, column, line);
        for (; column < end; column += LANES)
            sum_values(1, end - column, op, beam, column, line);
    }
}

static void beams_block(const void *job, Block block)
{
    const Op *op = job;
    const CachedHeads *heads = &op->cached_heads;
    const int64_t words = line_words(heads), at = 2 * words * block.first_row;
    const Line line = {(int32_t *)op->workspace.data + at, (float *)op->workspace.data + at + words,
                       *integers_at(heads->ancestry.taken, 0, 0) + 1};
    assert(line.count <= heads->ancestry.parents.rows);
    for (int64_t beam = block.first_row; beam < block.end_row; beam++)
        attend(heads, beam, line);
}

int64_t cached_heads_workspace(const Op *op)
{
    return 2 * line_words(&op->cached_heads) * op->cached_heads.queries.rows * (int64_t)sizeof(float);
}

void run_cached_heads(const Cpu *cpu, const Op *op)
{
    const CachedHeads *heads = &op->cached_heads;
    run_blocks(cpu, split_rows(heads->queries.rows, heads->keys.columns, heads->ancestry.parents.rows),
               beams_block, op);
}
