/* Cases for what a decoder needs besides cells: attention, its gradient, and beam search. */
#include <stdlib.h>

#include "tests/reference/trial.h"

typedef struct {
    int sources, queries_each, steps, units, width;
    bool additive, ragged;
} AttentionCase;

static Attention attention_for(Trial *trial, AttentionCase is)
{
    int64_t queries = (int64_t)is.sources * is.queries_each, rows = (int64_t)is.sources * is.steps;
    double reach = 2 / sqrt(is.units), query_reach = is.additive ? 1 : reach;
    Attention op = {input_between(trial, ANY_FLOAT, queries, is.units, -query_reach, query_reach),
                    input(trial, ANY_FLOAT, rows, is.units), input(trial, ANY_FLOAT, rows, is.width)};
    op.vector = is.additive ? input_between(trial, TYPE_F32, 1, is.units, -reach, reach) : ABSENT;
    op.lengths = is.ragged ? lengths_up_to(trial, is.sources, is.steps) : ABSENT;
    op.weights = output(trial, TYPE_F32, queries, is.steps);
    spoil_padding(trial, op.keys, (Mask){op.lengths, is.steps}, 1000);
    spoil_padding(trial, op.values, (Mask){op.lengths, is.steps}, 1000);
    return op;
}

static double *weights_of(Trial *trial, const Attention *op, int64_t q, int64_t source)
{
    int64_t steps = op->weights.columns,
            length = (int64_t)get_or(trial, op->lengths, source, 0, (double)steps);
    double *weights = NEW_ARRAY(&trial->region, double, steps);
    FOR_EACH (s, length)
        FOR_EACH (u, op->query.columns) {
            double query = get(trial, op->query, q, u), key = get(trial, op->keys, source * steps + s, u);
            weights[s] +=
                tensor_present(op->vector) ? get(trial, op->vector, 0, u) * tanh(query + key) : query * key;
        }
    double total = log_sum_exp(weights, length);
    FOR_EACH (s, length)
        weights[s] = exp(weights[s] - total);
    return weights;
}

static void attention_case(Trial *trial, AttentionCase is)
{
    Attention op = attention_for(trial, is);
    op.context = output(trial, ANY_FLOAT, op.query.rows, is.width);
    double *values = values_of(trial, op.values, true);
    FOR_EACH (q, op.query.rows) {
        int64_t source = q / is.queries_each;
        double *weights = weights_of(trial, &op, q, source);
        FOR_EACH (s, is.steps)
            expect(trial, op.weights, q, s, weights[s]);
        FOR_EACH (c, is.width)
            expect(trial, op.context, q, c,
                   dot(weights, values + c * op.values.rows + source * is.steps, is.steps));
    }
    check(trial, (Op){.kind = OP_ATTENTION, .attention = op}, "%d steps, additive %d, ragged %d", is.steps,
          is.additive, is.ragged);
}

/* Returns the gradients of the query's scores. */
static double *expect_values_gradient(Trial *trial, const AttentionGradient *op, int64_t q,
                                      const double *weights)
{
    int64_t steps = op->weights.columns;
    double *gradients = NEW_ARRAY(&trial->region, double, steps);
    FOR_EACH (s, steps)
        FOR_EACH (c, op->values.columns) {
            double by_context = get(trial, op->context_gradient, q, c);
            gradients[s] += by_context * get(trial, op->values, q * steps + s, c);
            expect_sum(trial, op->values_gradient, q * steps + s, c, by_context * weights[s], true);
        }
    double mean = dot(weights, gradients, steps);
    FOR_EACH (s, steps)
        gradients[s] = weights[s] * (gradients[s] - mean);
    return gradients;
}

static void expect_score_gradients(Trial *trial, const AttentionGradient *op, int64_t q,
                                   const double *by_score)
{
    int64_t steps = op->weights.columns;
    bool additive = tensor_present(op->vector);
    FOR_EACH (u, op->query.columns) {
        double query = get(trial, op->query, q, u), by_query = 0, by_vector = 0;
        FOR_EACH (s, steps) {
            double key = get(trial, op->keys, q * steps + s, u);
            double inner = get_or(trial, op->vector, 0, u, 0) / pow(cosh(query + key), 2);
            by_query += by_score[s] * (additive ? inner : key);
            by_vector += by_score[s] * tanh(query + key);
            expect_sum(trial, op->keys_gradient, q * steps + s, u, by_score[s] * (additive ? inner : query),
                       true);
        }
        expect(trial, op->query_gradient, q, u, by_query);
        expect_sum(trial, op->vector_gradients, q, u, by_vector, true);
    }
}

static void gradient_case(Trial *trial, AttentionCase is)
{
    is.queries_each = 1;
    Attention forward = attention_for(trial, is);
    AttentionGradient op = {forward.query,  forward.keys,    forward.values,
                            forward.vector, forward.lengths, forward.weights};
    op.context_gradient = input(trial, ANY_FLOAT, is.sources, is.width);
    op.query_gradient = output(trial, ANY_FLOAT, is.sources, is.units);
    op.keys_gradient = input(trial, TYPE_F32, op.keys.rows, is.units);
    op.values_gradient = input(trial, TYPE_F32, op.keys.rows, is.width);
    op.vector_gradients = is.additive ? input(trial, TYPE_F32, is.sources, is.units) : ABSENT;
    FOR_EACH (q, is.sources) {
        double *weights = weights_of(trial, &forward, q, q);
        FOR_EACH (s, is.steps)
            set(trial, op.weights, q, s, weights[s]);
        expect_score_gradients(trial, &op, q, expect_values_gradient(trial, &op, q, weights));
    }
    check(trial, (Op){.kind = OP_ATTENTION_GRADIENT, .attention_gradient = op},
          "%d steps, additive %d, ragged %d", is.steps, is.additive, is.ragged);
}

typedef struct {
    double score;
    int64_t row, token;
} Candidate;

static int better_first(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (int)(a->row != b->row ? a->row - b->row : a->token - b->token);
}

static void expect_beam(Trial *trial, BeamStep op, int64_t first_row)
{
    int64_t vocabulary = op.logits.columns;
    LIST(Candidate) candidates = {0};
    for (int64_t r = first_row; r < first_row + op.width; r++) {
        double *logits = values_of(trial, tensor_rows(op.logits, r, 1), false);
        double score = get(trial, op.scores, r, 0), total = log_sum_exp(logits, vocabulary);
        if (get(trial, op.tokens, r, 0) == TOKEN_END)
            APPEND(&trial->region, candidates, (Candidate){score, r, TOKEN_END});
        else
            FOR_EACH (token, vocabulary)
                if (token != TOKEN_PAD && token != TOKEN_START)
                    APPEND(&trial->region, candidates, (Candidate){score + logits[token] - total, r, token});
    }
    assert(candidates.items && candidates.count >= op.width);
    qsort(candidates.items, (size_t)candidates.count, sizeof(Candidate), better_first);
    FOR_EACH (k, op.width) {
        expect(trial, op.scores, first_row + k, 0, candidates.items[k].score);
        expect(trial, op.tokens, first_row + k, 0, (double)candidates.items[k].token);
        expect(trial, op.parents, first_row + k, 0, (double)candidates.items[k].row);
        const double taken = get_or(trial, op.ancestry.taken, first_row + k, 0, 0);
        expect(trial, op.ancestry.parents, (int64_t)taken, first_row + k, (double)candidates.items[k].row);
        expect(trial, op.ancestry.taken, first_row + k, 0, taken + 1);
    }
}

typedef enum { BEAM_FIRST_STEP, BEAM_UNDER_WAY, BEAM_TIED, BEAM_FINISHED, BEAM_STAGE_COUNT } BeamStage;

static void beam_case(Trial *trial, int64_t sources, int width, int vocabulary, BeamStage stage)
{
    int64_t rows = sources * width;
    BeamStep op = {input_between(trial, ANY_FLOAT, rows, vocabulary, -5, 5),
                   input_between(trial, TYPE_F32, rows, 1, -4, 0),
                   input_between(trial, TYPE_I32, rows, 1, TOKEN_END,
                                 stage == BEAM_FINISHED ? TOKEN_END : TOKEN_END + 2),
                   output(trial, TYPE_I32, rows, 1), width};
    if (width % 2) {
        const double taken = stage == BEAM_FIRST_STEP ? 0 : stage;
        op.ancestry = (Ancestry){input_between(trial, TYPE_I32, rows, 1, taken, taken),
                                 output(trial, TYPE_I32, BEAM_STAGE_COUNT, rows)};
    }
    FOR_EACH (r, stage == BEAM_FIRST_STEP || stage == BEAM_TIED ? rows : 0) {
        set(trial, op.tokens, r, 0, TOKEN_START);
        set(trial, op.scores, r, 0, stage == BEAM_FIRST_STEP && r % width ? -INFINITY : 0);
        FOR_EACH (token, stage == BEAM_TIED ? vocabulary : 0)
            set(trial, op.logits, r, token, token % 5 == 0 || token == TOKEN_START);
    }
    FOR_EACH (source, sources)
        expect_beam(trial, op, source * width);
    check(trial, (Op){.kind = OP_BEAM_STEP, .beam_step = op}, "width %d, %d tokens, stage %d", width,
          vocabulary, stage);
}

void attention_cases(Trial *trial)
{
    static const AttentionCase cases[] = {
        {1, 1, 1, 1, 1},
        {3, 1, 5, 7, 9},
        {4, 3, 6, 16, 8, .ragged = true},
        {1, 2, 300, 5, 3},
        {5, 1, 21, 140, 270, .ragged = true},
    };
    FOR_EACH (i, COUNT_OF(cases) * 2) {
        AttentionCase is = cases[i / 2];
        is.additive = i % 2;
        attention_case(trial, is);
        gradient_case(trial, is);
    }
    for (BeamStage stage = 0; stage < BEAM_STAGE_COUNT; stage++) {
        beam_case(trial, 3, 1, 9, stage);
        beam_case(trial, 4, 3, 23, stage);
        beam_case(trial, 2, 5, RESERVED_TOKENS + 1, stage);
        beam_case(trial, 2, 4, 1300, stage);
    }
    beam_case(trial, 1, 64, 11, BEAM_UNDER_WAY);
}
