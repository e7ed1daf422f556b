/* Cases for the attention of transformers: whole sequences, their gradients, and the cached steps of a
 * search. */
#include "engine/core/random.h"
#include "tests/reference/trial.h"

typedef enum { FULL, PADDED, PACKED } Layout;

typedef struct {
    int count, query_steps, key_steps, heads, units, width;
    Layout queries, keys;
    bool causal, placed;
    float rate;
    double reach; /* of the queries, if not 2 */
} HeadsCase;

enum { ROWS_AFTER_PACKED = 3 };

/* The first sequence is full. Of more than two, the one at `empty` has no step. */
static Sequences sequences_for(Trial *trial, Layout layout, int64_t count, int64_t steps, int64_t empty)
{
    Sequences sequences = {ABSENT, count, steps, layout == PACKED};
    if (layout != FULL) {
        sequences.lengths = input_between(trial, TYPE_I32, count, 1, 1, (double)steps);
        set(trial, sequences.lengths, 0, 0, (double)steps);
        if (count > 2)
            set(trial, sequences.lengths, empty, 0, 0);
    }
    return sequences;
}

static int64_t length_in(const Trial *trial, Sequences sequences, int64_t e)
{
    return (int64_t)get_or(trial, sequences.lengths, e, 0, (double)sequences.steps);
}

static int64_t start_in(const Trial *trial, Sequences sequences, int64_t e)
{
    int64_t start = 0;
    FOR_EACH (before, e)
        start += sequences.packed ? length_in(trial, sequences, before) : sequences.steps;
    return start;
}

static Tensor output_over(Trial *trial, int form, Sequences sequences, int64_t columns)
{
    const int64_t rows = start_in(trial, sequences, sequences.count);
    return output(trial, form, rows + (sequences.packed ? ROWS_AFTER_PACKED : 0), columns);
}

/* Its padding is NaN. */
static Tensor input_over(Trial *trial, Sequences sequences, int64_t columns, double reach)
{
    Tensor tensor = output_over(trial, ANY_FLOAT, sequences, columns);
    FOR_EACH (e, sequences.count) {
        const int64_t start = start_in(trial, sequences, e);
        FOR_EACH (step, length_in(trial, sequences, e))
            FOR_EACH (c, columns)
                set(trial, tensor, start + step, c, draw_between(trial, -reach, reach));
    }
    return tensor;
}

static MultiHead heads_for(Trial *trial, HeadsCase is)
{
    MultiHead op = {.heads = is.heads, .causal = is.causal, .rate = is.rate};
    op.of_queries = sequences_for(trial, is.queries, is.count, is.query_steps, 1);
    op.of_keys = is.query_steps == is.key_steps && is.queries == is.keys
                     ? op.of_queries
                     : sequences_for(trial, is.keys, is.count, is.key_steps, 2);
    op.queries = input_over(trial, op.of_queries, op.heads * is.units, is.reach ? is.reach : 2);
    op.keys = input_over(trial, op.of_keys, op.heads * is.units, 2);
    op.values = input_over(trial, op.of_keys, op.heads * is.width, 2);
    op.out = output_over(trial, ANY_FLOAT, op.of_queries, op.heads * is.width);
    if (is.rate > 0)
        op.draw = draw_for(trial, is.count, is.placed ? 3 : 1, is.placed);
    return op;
}

/* The forward op's inputs, and all that follows from them, as contiguous doubles. */
typedef struct {
    double *queries, *keys, *values, *out_gradient;
    double *out, *log_sums, *queries_gradient, *keys_gradient, *values_gradient;
    double *weights, *factors, *weight_gradients; /* of one query */
} Truth;

static void work_out_query(Trial *trial, const MultiHead *op, const Truth *truth, int64_t e, int64_t head,
                           int64_t i)
{
    const int64_t units = op->keys.columns / op->heads, width = op->values.columns / op->heads;
    const int64_t query = (start_in(trial, op->of_queries, e) + i) * op->heads + head;
    const int64_t first_key = start_in(trial, op->of_keys, e) * op->heads + head;
    const int64_t keys = min64(length_in(trial, op->of_keys, e), op->causal ? i + 1 : INT64_MAX);
    const uint64_t random_key = op->rate > 0 ? attention_key(key_of(trial, op->draw, e), head, i) : 0;
    double *weights = truth->weights;
    FOR_EACH (j, keys)
        weights[j] =
            dot(truth->queries + query * units, truth->keys + (first_key + j * op->heads) * units, units) /
            sqrt((double)units);
    truth->log_sums[query] = keys ? log_sum_exp(weights, keys) : 0;
    FOR_EACH (j, keys) {
        const double *value = truth->values + (first_key + j * op->heads) * width;
        weights[j] = exp(weights[j] - truth->log_sums[query]);
        truth->factors[j] = random_element(random_key, (uint32_t)j) < op->rate ? 0 : 1 / (1.0 - op->rate);
        add_multiple(truth->out + query * width, weights[j] * truth->factors[j], value, width);
        if (truth->out_gradient)
            truth->weight_gradients[j] =
                truth->factors[j] * dot(truth->out_gradient + query * width, value, width);
    }
    if (!truth->out_gradient)
        return;
    /* The softmax's mean gradient is taken from `out` as it is stored, which in bf16 is rounded. */
    double mean = dot(weights, truth->weight_gradients, keys);
    FOR_EACH (c, width) {
        set(trial, op->out, query / op->heads, head * width + c, truth->out[query * width + c]);
        if (op->out.type == TYPE_BF16)
            mean +=
                truth->out_gradient[query * width + c] *
                (get(trial, op->out, query / op->heads, head * width + c) - truth->out[query * width + c]);
    }
    set(trial, op->log_sums, query / op->heads, head, truth->log_sums[query]);
    FOR_EACH (j, keys) {
        const int64_t key = first_key + j * op->heads;
        const double by_product = weights[j] * (truth->weight_gradients[j] - mean) / sqrt((double)units);
        add_multiple(truth->queries_gradient + query * units, by_product, truth->keys + key * units, units);
        add_multiple(truth->keys_gradient + key * units, by_product, truth->queries + query * units, units);
        add_multiple(truth->values_gradient + key * width, weights[j] * truth->factors[j],
                     truth->out_gradient + query * width, width);
    }
}

static double *zeros(Trial *trial, int64_t count)
{
    return NEW_ARRAY(&trial->region, double, count);
}

/* For a gradient it also sets `out` and `log_sums`, which that op reads. */
static Truth work_out(Trial *trial, const MultiHead *op)
{
    const Truth truth = {values_of(trial, op->queries, false),
                         values_of(trial, op->keys, false),
                         values_of(trial, op->values, false),
                         tensor_present(op->out_gradient) ? values_of(trial, op->out_gradient, false) : NULL,
                         zeros(trial, tensor_count(op->out)),
                         zeros(trial, op->out.rows * op->heads),
                         zeros(trial, tensor_count(op->queries)),
                         zeros(trial, tensor_count(op->keys)),
                         zeros(trial, tensor_count(op->values)),
                         zeros(trial, op->of_keys.steps),
                         zeros(trial, op->of_keys.steps),
                         zeros(trial, op->of_keys.steps)};
    FOR_EACH (e, op->of_queries.count)
        FOR_EACH (head, op->heads)
            FOR_EACH (i, length_in(trial, op->of_queries, e))
                work_out_query(trial, op, &truth, e, head, i);
    return truth;
}

static void expect_all(Trial *trial, Tensor tensor, const double *values)
{
    FOR_EACH (r, tensor.rows)
        FOR_EACH (c, tensor.columns)
            expect(trial, tensor, r, c, values[r * tensor.columns + c]);
}

static void check_heads(Trial *trial, OpKind kind, MultiHead op, HeadsCase is)
{
    check(trial, (Op){.kind = kind, .multi_head = op},
          "%d by %d steps, %d units, layouts %d %d, causal %d, rate %g", is.query_steps, is.key_steps,
          is.units, is.queries, is.keys, is.causal, is.rate);
}

static void forward_case(Trial *trial, HeadsCase is, bool keeps_log_sums)
{
    MultiHead op = heads_for(trial, is);
    op.log_sums = keeps_log_sums ? output_over(trial, TYPE_F32, op.of_queries, is.heads) : ABSENT;
    const Truth truth = work_out(trial, &op);
    expect_all(trial, op.out, truth.out);
    expect_all(trial, op.log_sums, truth.log_sums);
    check_heads(trial, OP_MULTI_HEAD, op, is);
}

static void gradient_case(Trial *trial, HeadsCase is)
{
    MultiHead op = heads_for(trial, is);
    op.log_sums = output_over(trial, TYPE_F32, op.of_queries, is.heads);
    op.out_gradient = input_over(trial, op.of_queries, op.out.columns, 1);
    op.queries_gradient = output_over(trial, ANY_FLOAT, op.of_queries, op.queries.columns);
    op.keys_gradient = output_over(trial, ANY_FLOAT, op.of_keys, op.keys.columns);
    op.values_gradient = output_over(trial, ANY_FLOAT, op.of_keys, op.values.columns);
    const Truth truth = work_out(trial, &op);
    expect_all(trial, op.queries_gradient, truth.queries_gradient);
    expect_all(trial, op.keys_gradient, truth.keys_gradient);
    expect_all(trial, op.values_gradient, truth.values_gradient);
    check_heads(trial, OP_MULTI_HEAD_GRADIENT, op, is);
}

/* Scores whose exponentials overflow. They are whole numbers, as a float would round others too coarsely. */
static void huge_scores_case(Trial *trial)
{
    const HeadsCase is = {2, 5, 140, 1, 1, 3};
    const MultiHead op = heads_for(trial, is);
    FOR_EACH (r, op.queries.rows)
        set(trial, op.queries, r, 0, (double)(r - 4));
    FOR_EACH (r, op.keys.rows)
        set(trial, op.keys, r, 0, round(draw_between(trial, -250, 250)));
    expect_all(trial, op.out, work_out(trial, &op).out);
    check_heads(trial, OP_MULTI_HEAD, op, is);
}

/* Divergence must reach the loss, and no other head. */
static void not_a_number_case(Trial *trial)
{
    const HeadsCase is = {2, 9, 70, 2, 4, 3};
    const MultiHead op = heads_for(trial, is);
    set(trial, op.keys, 5, 1, NAN);
    expect_all(trial, op.out, work_out(trial, &op).out);
    check_heads(trial, OP_MULTI_HEAD, op, is);
}

/* Only the ancestors' rows of the caches hold numbers. */
static void cached_case(Trial *trial, int64_t beams, int64_t most, int64_t taken, int64_t heads,
                        int64_t units, int64_t width)
{
    const CachedHeads op = {input(trial, ANY_FLOAT, beams, heads * units),
                            input(trial, ANY_FLOAT, beams, heads * units),
                            input(trial, ANY_FLOAT, beams, heads * width),
                            output(trial, ANY_FLOAT, beams, heads * width),
                            output(trial, ANY_FLOAT, most * beams, heads * units),
                            output(trial, ANY_FLOAT, most * beams, heads * width),
                            {input_between(trial, TYPE_I32, beams, 1, (double)taken, (double)taken),
                             output(trial, TYPE_I32, most, beams)},
                            heads};
    const Tensor newest[] = {op.keys, op.values}, caches[] = {op.key_cache, op.value_cache};
    FOR_EACH (step, taken)
        FOR_EACH (b, beams) {
            const int64_t parent = (int64_t)draw_between(trial, 0, (double)beams);
            set(trial, op.ancestry.parents, step, b, (double)parent);
            FOR_EACH (k, 2)
                FOR_EACH (c, caches[k].columns)
                    set(trial, caches[k], step * beams + parent, c, draw_between(trial, -2, 2));
        }
    FOR_EACH (k, 2)
        FOR_EACH (b, beams)
            FOR_EACH (c, caches[k].columns) {
                /* A value that any type holds, so that it does not matter which of the two copies is read. */
                set(trial, newest[k], b, c, round(get(trial, newest[k], b, c) * 64) / 64);
                expect(trial, caches[k], taken * beams + b, c, get(trial, newest[k], b, c));
            }
    FOR_EACH (b, beams)
        FOR_EACH (head, heads) {
            const double *query = values_of(trial, tensor_rows(op.queries, b, 1), false) + head * units;
            double *scores = zeros(trial, taken + 1), *out = zeros(trial, width);
            const double **values = NEW_ARRAY(&trial->region, const double *, taken + 1);
            for (int64_t step = taken, a = b; step >= 0; step--) {
                a = step == taken ? b : (int64_t)get(trial, op.ancestry.parents, step, a);
                const Tensor *from = step == taken ? newest : caches;
                const int64_t row = step == taken ? b : step * beams + a;
                scores[step] =
                    dot(query, values_of(trial, tensor_rows(from[0], row, 1), false) + head * units, units) /
                    sqrt((double)units);
                values[step] = values_of(trial, tensor_rows(from[1], row, 1), false) + head * width;
            }
            const double total = log_sum_exp(scores, taken + 1);
            FOR_EACH (step, taken + 1)
                add_multiple(out, exp(scores[step] - total), values[step], width);
            FOR_EACH (c, width)
                expect(trial, op.out, b, head * width + c, out[c]);
        }
    check(trial, (Op){.kind = OP_CACHED_HEADS, .cached_heads = op}, "step %d of %d, %d units", (int)taken,
          (int)most, (int)units);
}

void head_cases(Trial *trial)
{
    static const HeadsCase cases[] = {
        {1, 1, 1, 1, 1, 1},
        {2, 7, 7, 3, 1, 2, .causal = true},
        {4, 9, 9, 2, 5, 11, PADDED, PADDED},
        {4, 5, 13, 2, 16, 8, FULL, PADDED},
        {4, 11, 6, 3, 5, 3, PACKED, PADDED, .rate = 0.3f, .placed = true},
        {5, 12, 19, 2, 8, 24, PADDED, PACKED, .causal = true},
        {6, 40, 40, 2, 64, 64, PACKED, PACKED, .causal = true, .rate = 0.1f},
        {3, 21, 10, 1, 40, 70, PACKED, PACKED, .causal = true},
        {1, 67, 35, 1, MAX_HEAD_UNITS, MAX_HEAD_UNITS},
        {2, 3, 4, 2, MAX_HEAD_UNITS, 1, PADDED, FULL, .rate = 0.5f},
        {3, 150, 150, 2, 12, 20, PADDED, PADDED, .causal = true, .rate = 0.2f, .placed = true},
        {2, 70, 270, 1, 4, 4, PACKED, PACKED, .reach = 10},
        /* So few heads that each is cut into parts. */
        {1, 520, 590, 1, 3, 2, PACKED, PADDED, .rate = 0.1f},
        {1, 1030, 1030, 1, 2, 1, .causal = true},
    };
    FOR_EACH (i, COUNT_OF(cases)) {
        forward_case(trial, cases[i], (i + trial->awkward) % 2);
        gradient_case(trial, cases[i]);
    }
    huge_scores_case(trial);
    not_a_number_case(trial);
    cached_case(trial, 1, 1, 0, 1, 1, 1);
    cached_case(trial, 6, 9, 0, 2, 5, 7);
    cached_case(trial, 6, 9, 8, 3, 5, 3);
    cached_case(trial, 23, 24, 17, 2, 64, 72);
    cached_case(trial, 2, 3, 1, 1, MAX_HEAD_UNITS, MAX_HEAD_UNITS);
    cached_case(trial, 3, 300, 290, 1, 4, 2);
}
