/*
 * Attention and beam search. A batch may be one sentence, so attention has a crew for each score and then for
 * each quad of the result, which fills the card where a crew for each query would not.
 */
#include "backends/cuda/kernels/launch.cuh"

static Tensor score_steps(Queue *queue, Attention is, int64_t queries_a_source)
{
    int64_t steps = is.weights.columns;
    Tensor scores = queue_scratch(queue, TYPE_F32, is.query.rows, steps);
    int64_t quads = divide_up(is.query.columns, QUAD);
    each_row(queue, tensor_count(scores), quads, [=] __device__(int64_t pair, Crew crew) {
        int64_t q = pair / steps, step = pair % steps, source = q / queries_a_source;
        if (step >= length_of(is.lengths, source, steps))
            return;
        float score = crew.sum_over(quads, [&](int64_t quad) {
            Quad query = load_quad(is.query, q, quad * QUAD), key = load_quad(is.keys, source * steps + step, quad * QUAD);
            if (!present(is.vector))
                return total_of(query * key);
            return total_of(load_exact(is.vector, 0, quad * QUAD) * activated({ACTIVATION_TANH}, query + key));
        });
        if (crew.member == 0)
            store(scores, q, step, score);
    });
    return scores;
}

void queue_attention(Queue *queue, const Op *op)
{
    Attention is = op->attention;
    int64_t steps = is.weights.columns, queries_a_source = is.query.rows / (is.keys.rows / steps);
    int64_t quads = divide_up(is.context.columns, QUAD);
    Tensor scores = score_steps(queue, is, queries_a_source);
    each_row(queue, is.query.rows * quads, steps, [=] __device__(int64_t task, Crew crew) {
        int64_t q = task / quads, c = task % quads * QUAD, source = q / queries_a_source;
        int64_t length = length_of(is.lengths, source, steps);
        Softmax softmax(crew, length, [&](int64_t step) { return load(scores, q, step); });
        Quad context = {};
        FOR_SHARE (step, crew, steps) {
            float weight = step < length ? softmax.of(load(scores, q, step)) : 0;
            if (step < length)
                context = context + load_quad(is.values, source * steps + step, c) * weight;
            if (c == 0)
                store(is.weights, q, step, weight);
        }
        context = crew.sum(context);
        if (crew.member == 0)
            store_quad(is.context, q, c, context);
    });
}

/* Adds to the values' gradients, and gives those of the weights. */
static Tensor through_context(Queue *queue, AttentionGradient is)
{
    int64_t steps = is.weights.columns;
    Tensor by_weights = queue_scratch(queue, TYPE_F32, is.query.rows, steps);
    int64_t quads = divide_up(is.values.columns, QUAD);
    each_row(queue, is.values.rows, quads, [=] __device__(int64_t row, Crew crew) {
        int64_t q = row / steps, step = row % steps;
        if (step >= length_of(is.lengths, q, steps))
            return;
        float weight = load(is.weights, q, step);
        float by_weight = crew.sum_over(quads, [&](int64_t quad) {
            Quad by_context = load_quad(is.context_gradient, q, quad * QUAD), values = load_quad(is.values, row, quad * QUAD);
            store_exact(is.values_gradient, row, quad * QUAD, by_context * weight, true);
            return total_of(by_context * values);
        });
        if (crew.member == 0)
            store(by_weights, q, step, by_weight);
    });
    return by_weights;
}

void queue_attention_gradient(Queue *queue, const Op *op)
{
    AttentionGradient is = op->attention_gradient;
    int64_t steps = is.weights.columns, quads = divide_up(is.query.columns, QUAD);
    Tensor by_weights = through_context(queue, is);
    each_row(queue, is.query.rows * quads, steps, [=] __device__(int64_t task, Crew crew) {
        int64_t q = task / quads, c = task % quads * QUAD, length = length_of(is.lengths, q, steps);
        float mean = crew.sum_over(
            length, [&](int64_t step) { return load(is.weights, q, step) * load(by_weights, q, step); });
        Quad query = load_quad(is.query, q, c), vector = load_exact(is.vector, 0, c), by_query = {},
             by_vector = {};
        FOR_SHARE (step, crew, length) {
            float by_score = load(is.weights, q, step) * (load(by_weights, q, step) - mean);
            Quad key = load_quad(is.keys, q * steps + step, c), query_slope = key, key_slope = query;
            if (present(is.vector)) {
                Quad hidden = quad_of([&](int i) { return tanh_of(query[i] + key[i]); });
                query_slope = key_slope = vector - vector * hidden * hidden;
                by_vector = by_vector + hidden * by_score;
            }
            by_query = by_query + query_slope * by_score;
            store_exact(is.keys_gradient, q * steps + step, c, key_slope * by_score, true);
        }
        by_query = crew.sum(by_query);
        if (present(is.vector))
            by_vector = crew.sum(by_vector);
        if (crew.member == 0) {
            store_quad(is.query_gradient, q, c, by_query);
            store_exact(is.vector_gradients, q, c, by_vector, true);
        }
    });
}

/* A score as an integer in the same order. NaN ranks lowest, but above an offer that is not made. */
enum : uint32_t { RANK_NOT_OFFERED = 0, RANK_NAN = 1, SIGN_BIT = 0x80000000 };

DEVICE uint32_t rank_of(float score)
{
    uint32_t bits = score == 0 ? 0 : float_bits(score);
    return score != score ? (uint32_t)RANK_NAN : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

DEVICE float score_of(uint32_t rank)
{
    return float_from_bits(rank & SIGN_BIT ? rank ^ SIGN_BIT : ~rank);
}

static Tensor rank_offers(Queue *queue, BeamStep beam)
{
    int64_t vocabulary = beam.logits.columns;
    Tensor ranks = queue_scratch(queue, TYPE_I32, beam.logits.rows, vocabulary);
    each_row(queue, ranks.rows, vocabulary, [=] __device__(int64_t r, Crew crew) {
        bool ended = at<int32_t>(beam.tokens, r, 0) == TOKEN_END;
        float score = load(beam.scores, r, 0);
        Softmax softmax(crew, vocabulary, [&](int64_t token) { return load(beam.logits, r, token); });
        FOR_SHARE (token, crew, vocabulary) {
            bool offered = ended ? token == TOKEN_END : token != TOKEN_PAD && token != TOKEN_START;
            float offer = ended ? score : score + softmax.log_of(load(beam.logits, r, token));
            at<uint32_t>(ranks, r, token) = offered ? rank_of(offer) : (uint32_t)RANK_NOT_OFFERED;
        }
    });
    return ranks;
}

/* An offer's key is its rank, then its place reversed, so no two tie. Each round takes the best below the
 * last. */
void queue_beam_step(Queue *queue, const Op *op)
{
    using Key = unsigned long long;
    BeamStep beam = op->beam_step;
    int64_t vocabulary = beam.logits.columns, offers = beam.width * vocabulary;
    Tensor ranks = rank_offers(queue, beam);
    each_row(queue, ranks.rows / beam.width, offers, [=] __device__(int64_t source, Crew crew) {
        int64_t first_row = source * beam.width;
        Key last = ~Key{0};
        for (int64_t r = first_row; r < first_row + beam.width; r++) {
            Key best = 0;
            FOR_SHARE (place, crew, offers) {
                Key key = (Key)at<uint32_t>(ranks, first_row, place) << 32 | ~(uint32_t)place;
                best = key < last ? greater(best, key) : best;
            }
            last = crew.reduce(best, [](Key a, Key b) { return greater(a, b); });
            if (crew.member == 0) {
                store(beam.scores, r, 0, score_of((uint32_t)(last >> 32)));
                at<int32_t>(beam.tokens, r, 0) = (int32_t)(~(uint32_t)last % vocabulary);
                at<int32_t>(beam.parents, r, 0) = (int32_t)(first_row + ~(uint32_t)last / vocabulary);
                if (present(beam.ancestry.taken))
                    at<int32_t>(beam.ancestry.parents, at<int32_t>(beam.ancestry.taken, r, 0)++, r) =
                        at<int32_t>(beam.parents, r, 0);
            }
        }
    });
}
