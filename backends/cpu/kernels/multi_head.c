/*
 * Scaled dot-product attention and its gradient, a block of queries by a block of keys at a time. A block's
 * scores have a row for each key, so that each lane of a vector is one query's softmax.
 */
#include "backends/cpu/kernels/small_product.h"

enum {
    BLOCK_STEPS = 64,
    FEW_ROWS = 24, /* see gathered */
    MOST_GATHERED_UNITS = 96,
    ENOUGH_TASKS = 32, /* with fewer heads than this in the batch, each is cut into parts */
    LEAST_PART_STEPS = 256,
};

/* A thread's scratch space. */
typedef struct {
    float queries[MAX_HEAD_UNITS * BLOCK_STEPS], out_gradient[MAX_HEAD_UNITS * BLOCK_STEPS]; /* transposed */
    float scores[BLOCK_STEPS * BLOCK_STEPS], score_gradients[BLOCK_STEPS * BLOCK_STEPS];
    float rows[3][BLOCK_STEPS * MOST_GATHERED_UNITS];
    /* By query. */
    float maxima[BLOCK_STEPS], sums[BLOCK_STEPS], fading[BLOCK_STEPS];
    float log_sums[BLOCK_STEPS], mean_gradients[BLOCK_STEPS];
    uint32_t key_lows[BLOCK_STEPS], key_highs[BLOCK_STEPS]; /* the halves of its attention_key */
} Room;
static_assert(sizeof(Room) <= SCRATCH_BYTES, "a block must fit a thread's scratch space");

/* One sequence's rows: the real ones, then its padding. */
typedef struct {
    int64_t first, length, rows;
} Span;

typedef struct {
    const MultiHead *op;
    Room *room;
    int64_t index; /* among the heads */
    Span queries, keys;
    uint64_t random_key;
    float scale;
} Head;

/* Some steps of a sequence. */
typedef struct {
    int64_t first, count;
} Steps;

/* A head's blocks of queries are dealt out to `parts` tasks in turn, which evens out a causal triangle. */
typedef struct {
    const MultiHead *op;
    void (*run)(const Head *head, int64_t part, int64_t key_part, int64_t parts);
    int64_t parts, round;
} Job;

INLINE Tensor view_of(const Head *head, Tensor tensor, Span span, Steps steps)
{
    const int64_t columns = (uint32_t)tensor.columns / (uint32_t)head->op->heads;
    return (Tensor){floats_at(tensor, span.first + steps.first, head->index * columns), steps.count, columns,
                    tensor.stride, TYPE_F32};
}

INLINE Steps block_at(int64_t first, int64_t end)
{
    return (Steps){first, min64(BLOCK_STEPS, end - first)};
}

/* The end of the keys that these queries attend to. */
INLINE int64_t keys_end(const Head *head, Steps queries)
{
    return head->op->causal ? min64(head->keys.length, queries.first + queries.count) : head->keys.length;
}

static void clear(Tensor view)
{
    for (int64_t row = 0; row < view.rows; row++)
        for (int64_t i = 0; i < view.columns; i += LANES)
            store_part(floats_at(view, row, i), splat(0), view.columns - i);
}

/* A head's rows are often a power of two apart, where more than a few evict each other from the first cache.
 */
static Tensor gathered(float *room, Tensor view)
{
    if (view.rows <= FEW_ROWS || view.columns > MOST_GATHERED_UNITS)
        return view;
    const Tensor copy = {room, view.rows, view.columns, round_up(view.columns, LANES), TYPE_F32};
    for (int64_t row = 0; row < view.rows; row++)
        for (int64_t i = 0; i < view.columns; i += LANES)
            store(floats_at(copy, row, i), load_part(floats_at(view, row, i), view.columns - i));
    return copy;
}

static void scale_rows(Tensor view, const float *factors)
{
    for (int64_t row = 0; row < view.rows; row++) {
        const Vector factor = splat(factors[row]);
        for (int64_t i = 0; i < view.columns; i += LANES)
            store_part(floats_at(view, row, i), load_part(floats_at(view, row, i), view.columns - i) * factor,
                       view.columns - i);
    }
}

static void draw_keys(const Head *head, Steps queries)
{
    for (int64_t i = 0; head->op->rate > 0 && i < round_up(queries.count, LANES); i++) {
        const uint64_t key = attention_key(head->random_key, head->index, queries.first + i);
        head->room->key_lows[i] = (uint32_t)key;
        head->room->key_highs[i] = (uint32_t)(key >> 32);
    }
}

/* Returns the unscaled scores of the keys by the queries, with -infinity where a key comes too late. */
static Tensor score_block(const Head *head, const Tensor *transposed_queries, Steps queries, Steps keys)
{
    const int64_t width = transposed_queries->columns;
    const Tensor scores = {head->room->scores, keys.count, width, width, TYPE_F32};
    const Tensor key_rows = view_of(head, head->op->keys, head->keys, keys);
    small_product(&key_rows, false, transposed_queries, &scores, false);
    for (int64_t j = max64(0, queries.first + 1 - keys.first); head->op->causal && j < keys.count; j++) {
        const int64_t earlier = keys.first + j - queries.first; /* queries before key j */
        for (int64_t i = 0; i < earlier; i += LANES)
            store(floats_at(scores, j, i), choose(lane_numbers() < (int32_t)(earlier - i), splat(-INFINITY),
                                                  load(floats_at(scores, j, i))));
    }
    return scores;
}

/*
 * Turns scores into weights relative to each query's highest score so far, with those dropped set to 0. What
 * was summed before is to be multiplied by `fading`.
 */
INLINE void weigh_block(bool drops, const Head *head, Tensor scores, int64_t first_key)
{
    Room *room = head->room;
    const float to_powers = head->scale * LOG2_E;
    const uint32_t threshold = dropout_threshold(head->op->rate);
    for (int64_t i = 0; i < scores.columns; i += LANES) {
        const Words lows = (Words)load(room->key_lows + i), highs = (Words)load(room->key_highs + i);
        Vector maximum = load(room->maxima + i), sum = {0};
        for (int64_t j = 0; j < scores.rows; j++)
            maximum = larger(load(floats_at(scores, j, i)), maximum);
        for (int64_t j = 0; j < scores.rows; j++) {
            const Vector weight = power_of_two((load(floats_at(scores, j, i)) - maximum) * to_powers);
            const Integers kept =
                drops ? keeps(lows, highs, (uint32_t)(first_key + j), threshold) : ~(Integers){0};
            sum += weight;
            store(floats_at(scores, j, i), choose(kept, weight, splat(0)));
        }
        const Vector fading = power_of_two((load(room->maxima + i) - maximum) * to_powers);
        store(room->sums + i, load(room->sums + i) * fading + sum);
        store(room->fading + i, fading);
        store(room->maxima + i, maximum);
    }
}

static void attend(const Head *head, Steps queries)
{
    const MultiHead *op = head->op;
    Room *room = head->room;
    const Tensor out = view_of(head, op->out, head->queries, queries);
    const Tensor transposed =
        transposed_into(room->queries, view_of(head, op->queries, head->queries, queries));
    draw_keys(head, queries);
    for (int64_t i = 0; i < queries.count; i += LANES) {
        store(room->maxima + i, splat(-INFINITY));
        store(room->sums + i, splat(0));
    }
    for (int64_t first = 0, end = keys_end(head, queries); first < end; first += BLOCK_STEPS) {
        const Steps keys = block_at(first, end);
        const Tensor weights = score_block(head, &transposed, queries, keys);
        const Tensor values = gathered(room->rows[0], view_of(head, op->values, head->keys, keys));
        if (op->rate > 0)
            weigh_block(true, head, weights, first);
        else
            weigh_block(false, head, weights, first);
        if (first > 0)
            scale_rows(out, room->fading);
        small_product(&weights, true, &values, &out, first > 0);
    }
    for (int64_t i = 0; i < queries.count; i += LANES)
        store(room->fading + i, 1 / (load(room->sums + i) * (1 - op->rate)));
    scale_rows(out, room->fading);
    for (int64_t i = 0; tensor_present(op->log_sums) && i < queries.count; i++)
        *floats_at(op->log_sums, head->queries.first + queries.first + i, head->index) =
            room->maxima[i] * head->scale + logf(room->sums[i]);
}

static void attend_part(const Head *head, int64_t part, int64_t key_part, int64_t parts)
{
    (void)key_part;
    const int64_t length = head->keys.length > 0 ? head->queries.length : 0;
    for (int64_t first = part * BLOCK_STEPS; first < length; first += parts * BLOCK_STEPS)
        attend(head, block_at(first, length));
    if (part > 0 || length == head->queries.rows)
        return;
    const Steps rest = {length, head->queries.rows - length};
    clear(view_of(head, head->op->out, head->queries, rest));
    if (tensor_present(head->op->log_sums))
        clear(view_of(head, head->op->log_sums, head->queries, rest));
}

/* Turns scores into the weights after dropout, and the gradients of those into the scores' own. */
INLINE void weigh_back(bool drops, const Head *head, Tensor scores, Tensor gradients, int64_t first_key)
{
    const Room *room = head->room;
    const float scale = head->scale, to_powers = scale * LOG2_E;
    const Vector growth = splat(1 / (1 - head->op->rate));
    const uint32_t threshold = dropout_threshold(head->op->rate);
    for (int64_t i = 0; i < scores.columns; i += LANES) {
        const Words lows = (Words)load(room->key_lows + i), highs = (Words)load(room->key_highs + i);
        const Vector log_sum = load(room->log_sums + i) * LOG2_E, mean = load(room->mean_gradients + i);
        for (int64_t j = 0; j < scores.rows; j++) {
            /* Rounding can leave a huge score above its own log sum. */
            const Vector weight =
                power_of_two(-rectified(log_sum - load(floats_at(scores, j, i)) * to_powers));
            const Vector factor =
                drops ? choose(keeps(lows, highs, (uint32_t)(first_key + j), threshold), growth, splat(0))
                      : splat(1);
            store(floats_at(scores, j, i), weight * factor);
            store(floats_at(gradients, j, i),
                  weight * scale * (load(floats_at(gradients, j, i)) * factor - mean));
        }
    }
}

/* Adds what passes between these queries and every `parts`-th block of keys to all three gradients. */
static void attend_back(const Head *head, Steps queries, int64_t key_part, int64_t parts)
{
    const MultiHead *op = head->op;
    Room *room = head->room;
    const Tensor query_rows = gathered(room->rows[0], view_of(head, op->queries, head->queries, queries));
    const Tensor out = view_of(head, op->out, head->queries, queries);
    const Tensor out_gradient =
        gathered(room->rows[1], view_of(head, op->out_gradient, head->queries, queries));
    const Tensor queries_gradient = view_of(head, op->queries_gradient, head->queries, queries);
    const Tensor transposed = transposed_into(room->queries, query_rows);
    const Tensor transposed_gradient = transposed_into(room->out_gradient, out_gradient);
    draw_keys(head, queries);
    store(room->log_sums + transposed.columns - LANES, splat(0));
    store(room->mean_gradients + transposed.columns - LANES, splat(0));
    for (int64_t i = 0; i < queries.count; i++) {
        room->log_sums[i] = *floats_at(op->log_sums, head->queries.first + queries.first + i, head->index);
        room->mean_gradients[i] = row_dot(floats_at(out, i, 0), floats_at(out_gradient, i, 0), out.columns);
    }
    for (int64_t first = key_part * BLOCK_STEPS, end = keys_end(head, queries); first < end;
         first += parts * BLOCK_STEPS) {
        const Steps keys = block_at(first, end);
        const Tensor key_rows = gathered(room->rows[2], view_of(head, op->keys, head->keys, keys));
        const Tensor values = view_of(head, op->values, head->keys, keys);
        const Tensor keys_gradient = view_of(head, op->keys_gradient, head->keys, keys);
        const Tensor values_gradient = view_of(head, op->values_gradient, head->keys, keys);
        const Tensor weights = score_block(head, &transposed, queries, keys);
        const Tensor gradients = {room->score_gradients, keys.count, weights.columns, weights.stride,
                                  TYPE_F32};
        small_product(&values, false, &transposed_gradient, &gradients, false);
        if (op->rate > 0)
            weigh_back(true, head, weights, gradients, first);
        else
            weigh_back(false, head, weights, gradients, first);
        small_product(&weights, false, &out_gradient, &values_gradient, true);
        small_product(&gradients, false, &query_rows, &keys_gradient, true);
        small_product(&gradients, true, &key_rows, &queries_gradient, true);
    }
}

static void clear_part(const Head *head, Tensor tensor, Span span, int64_t part, int64_t parts)
{
    for (int64_t first = part * BLOCK_STEPS; first < span.rows; first += parts * BLOCK_STEPS)
        clear(view_of(head, tensor, span, block_at(first, span.rows)));
}

static void attend_part_back(const Head *head, int64_t part, int64_t key_part, int64_t parts)
{
    const MultiHead *op = head->op;
    if (key_part == part) { /* the first round */
        clear_part(head, op->queries_gradient, head->queries, part, parts);
        clear_part(head, op->keys_gradient, head->keys, part, parts);
        clear_part(head, op->values_gradient, head->keys, part, parts);
    }
    for (int64_t first = part * BLOCK_STEPS; first < head->queries.length; first += parts * BLOCK_STEPS)
        attend_back(head, block_at(first, head->queries.length), key_part, parts);
}

/* Of a sequence in a tensor of `rows` rows, from that of the sequence before it. */
static Span next_span(const Sequences *sequences, int64_t index, Span before, int64_t rows)
{
    Span span = {before.first + before.rows, length_of(sequences->lengths, index, sequences->steps)};
    span.length = min64(span.length, rows - span.first);
    span.rows = index == sequences->count - 1 ? rows - span.first
                : sequences->packed           ? span.length
                                              : sequences->steps;
    return span;
}

/* A row here is one part of one head of one sequence. */
static void heads_block(const void *argument, Block block)
{
    const Job *job = argument;
    const MultiHead *op = job->op;
    const int64_t units = op->keys.columns / op->heads, each = op->heads * job->parts;
    Head head = {op, block.scratch, .scale = 1 / sqrtf((float)units)};
    for (int64_t sequence = 0; sequence * each < block.end_row; sequence++) {
        head.queries = next_span(&op->of_queries, sequence, head.queries, op->queries.rows);
        head.keys = next_span(&op->of_keys, sequence, head.keys, op->keys.rows);
        const int64_t first = max64(block.first_row - sequence * each, 0);
        if (first < each && op->rate > 0)
            head.random_key = draw_row_key(&op->draw, sequence);
        for (int64_t i = first; i < min64(each, block.end_row - sequence * each); i++) {
            head.index = i / job->parts;
            job->run(&head, i % job->parts, (i + job->round) % job->parts, job->parts);
        }
    }
}

static int64_t part_count(const MultiHead *op)
{
    const int64_t steps = min64(op->of_queries.steps, op->of_keys.steps);
    int64_t parts = 1;
    while (op->of_queries.count * op->heads * parts < ENOUGH_TASKS && 2 * parts * LEAST_PART_STEPS <= steps)
        parts *= 2;
    return parts;
}

static void run_job(const Cpu *cpu, const Job *job)
{
    const MultiHead *op = job->op;
    const int64_t units = (op->keys.columns + op->values.columns) / op->heads;
    const int64_t pairs = op->of_queries.steps * op->of_keys.steps / job->parts;
    assert(max64(op->keys.columns, op->values.columns) <= MAX_HEAD_UNITS * op->heads);
    run_blocks(cpu, split_rows(op->of_queries.count * op->heads * job->parts, pairs, divide_up(units, 8)),
               heads_block, job);
}

void run_multi_head(const Cpu *cpu, const Op *op)
{
    run_job(cpu, &(Job){&op->multi_head, attend_part, part_count(&op->multi_head)});
}

/*
 * In each round a part of the queries meets another part of the keys. So no two tasks add to the same rows at
 * once, and each row gets its sums in the order of the rounds.
 */
void run_multi_head_gradient(const Cpu *cpu, const Op *op)
{
    for (Job job = {&op->multi_head, attend_part_back, part_count(&op->multi_head)}; job.round < job.parts;
         job.round++)
        run_job(cpu, &job);
}
