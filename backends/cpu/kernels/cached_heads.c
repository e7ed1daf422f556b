/*
 * Self-attention for the newest step of each beam, over the cached keys and values of its ancestors.
 * Neighbouring beams share most of those, so a few go through the steps together, and each row is fetched
 * once.
 */
#include "backends/cpu/kernels/kernels.h"

enum { BEAMS_AT_ONCE = 10 };

typedef struct {
    CachedHeads op;
    int64_t steps;
    Tensor rows;    /* I32 [beams, most steps]: of the caches */
    Tensor weights; /* [beams * heads, most steps], up to whole vectors */
} Job;

static void cache_newest(const Job *job, int64_t beam)
{
    const CachedHeads *op = &job->op;
    const int64_t beams = op->queries.rows, newest = job->steps - 1;
    memcpy(floats_at(op->key_cache, newest * beams + beam, 0), floats_at(op->keys, beam, 0),
           (size_t)op->keys.columns * sizeof(float));
    memcpy(floats_at(op->value_cache, newest * beams + beam, 0), floats_at(op->values, beam, 0),
           (size_t)op->values.columns * sizeof(float));
    for (int64_t step = newest, ancestor = beam; step >= 0; step--) {
        ancestor = step == newest ? beam : *integers_at(op->ancestry.parents, step, ancestor);
        *integers_at(job->rows, beam, step) = (int32_t)(step * beams + ancestor);
    }
}

/* A beam's row of a cache. Steps lie too far apart for the processor to foresee, so it fetches the next
 * one's. */
INLINE const float *cached_row(const Job *job, Tensor cache, int64_t beam, int64_t step)
{
    const int32_t *rows = integers_at(job->rows, beam, 0);
    for (int64_t i = 0; step + 1 < job->steps && i < cache.columns; i += LINE_FLOATS)
        __builtin_prefetch(floats_at(cache, rows[step + 1], i));
    return floats_at(cache, rows[step], 0);
}

static void score(const Job *job, int64_t first, int64_t end)
{
    const CachedHeads *op = &job->op;
    const int64_t heads = op->heads, units = op->keys.columns / heads;
    const float scale = 1 / sqrtf((float)units);
    for (int64_t step = 0; step < job->steps; step++) {
        for (int64_t beam = first; beam < end; beam++) {
            const float *query = floats_at(op->queries, beam, 0),
                        *key = cached_row(job, op->key_cache, beam, step);
            for (int64_t head = 0; head < heads; head++)
                *floats_at(job->weights, beam * heads + head, step) =
                    scale * row_dot(query + head * units, key + head * units, units);
        }
    }
}

static void weigh(float *scores, int64_t steps)
{
    const float share = 1 / shifted_exp_sum(scores, row_maximum(scores, steps), steps, scores);
    for (int64_t step = 0; step < steps; step += LANES)
        store(scores + step, load_part(scores + step, steps - step) * share);
}

static void sum_values(const Job *job, int64_t first, int64_t end)
{
    const CachedHeads *op = &job->op;
    const int64_t heads = op->heads, width = op->values.columns / heads;
    for (int64_t beam = first; beam < end; beam++)
        row_clear(floats_at(op->out, beam, 0), op->out.columns);
    for (int64_t step = 0; step < job->steps; step++) {
        for (int64_t beam = first; beam < end; beam++) {
            const float *value = cached_row(job, op->value_cache, beam, step);
            for (int64_t head = 0; head < heads; head++)
                row_add(floats_at(op->out, beam, head * width), value + head * width,
                        *floats_at(job->weights, beam * heads + head, step), width);
        }
    }
}

static void beams_block(const void *argument, Block block)
{
    const Job job = *(const Job *)argument;
    for (int64_t beam = block.first_row; beam < block.end_row; beam++)
        cache_newest(&job, beam);
    score(&job, block.first_row, block.end_row);
    for (int64_t row = block.first_row * job.op.heads; row < block.end_row * job.op.heads; row++)
        weigh(floats_at(job.weights, row, 0), job.steps);
    sum_values(&job, block.first_row, block.end_row);
}

static int64_t step_columns(const CachedHeads *op)
{
    return round_up(op->ancestry.parents.rows, LINE_FLOATS);
}

int64_t cached_heads_workspace(const Op *op)
{
    const CachedHeads *is = &op->cached_heads;
    return is->queries.rows * (1 + is->heads) * step_columns(is) * (int64_t)sizeof(float);
}

void run_cached_heads(const Cpu *cpu, const Op *op)
{
    const CachedHeads *is = &op->cached_heads;
    const int64_t beams = is->queries.rows, columns = step_columns(is);
    const Job job = {
        *is, *integers_at(is->ancestry.taken, 0, 0) + 1,
        tensor_at(op->workspace.data, TYPE_I32, beams, columns),
        tensor_at((float *)op->workspace.data + beams * columns, TYPE_F32, beams * is->heads, columns)};
    assert(job.steps <= is->ancestry.parents.rows);
    run_blocks(cpu, (Split){beams, 1, BEAMS_AT_ONCE, 1}, beams_block, &job);
}
