/*
 * A recurrent decoder's attention. A batch may be one sentence, so each score has a crew and each quad of the
 * result many threads, which fills the card where a crew for each query would not.
 */
#include "backends/cuda/kernels/column_sums.cuh"

/* Leaves the scores of the real steps in `weights`. */
static void score_steps(Queue *queue, Attention is, Divisor steps, Divisor queries_a_source)
{
    const int64_t quads = divide_up(is.query.columns, QUAD);
    each_row(queue, tensor_count(is.weights), quads, [=] __device__(int64_t pair, Crew crew) {
        const int64_t q = steps.into(pair), step = pair - q * steps.value, source = queries_a_source.into(q);
        if (step >= length_of(is.lengths, source, steps.value))
            return;
        const float score = crew.sum_over(quads, [&](int64_t quad) {
            const Column c = quad * QUAD;
            Quad query = load_quad(is.query, q, c), key = load_quad(is.keys, source * steps.value + step, c);
            if (!present(is.vector))
                return total_of(query * key);
            return total_of(load_exact(is.vector, 0, c) * activated({ACTIVATION_TANH}, query + key));
        });
        if (crew.member == 0)
            at<float>(is.weights, q, step) = score;
    });
}

void queue_attention(Queue *queue, const Op *op)
{
    Attention is = op->attention;
    const Divisor steps = is.weights.columns, queries_a_source = is.query.rows / (is.keys.rows / steps.value);
    score_steps(queue, is, steps, queries_a_source);
    each_row(queue, is.weights.rows, steps.value, [=] __device__(int64_t q, Crew crew) {
        const int64_t length = length_of(is.lengths, queries_a_source.into(q), steps.value);
        Softmax softmax(crew, length, [&](int64_t step) { return at<float>(is.weights, q, step); });
        FOR_SHARE (step, crew, steps.value)
            at<float>(is.weights, q, step) = step < length ? softmax.of(at<float>(is.weights, q, step)) : 0;
    });
    Moved pairs({is.values});
    pairs.rows = tensor_count(is.weights);
    sum_groups(queue, pairs, steps.value, {is.context}, [=] __device__(int64_t pair, Column c) {
        const int64_t q = steps.into(pair), step = pair - q * steps.value, source = queries_a_source.into(q);
        const bool real = step < length_of(is.lengths, source, steps.value);
        return Pair{load_quad(is.values, source * steps.value + step, c, real) *
                    at<float>(is.weights, q, step)};
    });
}

/* Adds to the values' gradients, and gives those of the real steps' scores. */
static Tensor through_context(Queue *queue, AttentionGradient is, Divisor steps)
{
    const Tensor by_scores = queue_scratch(queue, TYPE_F32, is.query.rows, steps.value);
    const int64_t quads = divide_up(is.values.columns, QUAD);
    each_row(queue, is.values.rows, quads, [=] __device__(int64_t row, Crew crew) {
        const int64_t q = steps.into(row), step = row - q * steps.value;
        if (step >= length_of(is.lengths, q, steps.value))
            return;
        const float weight = at<float>(is.weights, q, step);
        const float by_weight = crew.sum_over(quads, [&](int64_t quad) {
            const Column c = quad * QUAD;
            Quad by_context = load_quad(is.context_gradient, q, c), values = load_quad(is.values, row, c);
            store_exact(is.values_gradient, row, c, by_context * weight, true);
            return total_of(by_context * values);
        });
        if (crew.member == 0)
            at<float>(by_scores, q, step) = by_weight;
    });
    each_row(queue, by_scores.rows, steps.value, [=] __device__(int64_t q, Crew crew) {
        const int64_t length = length_of(is.lengths, q, steps.value);
        const float mean = crew.sum_over(length, [&](int64_t step) {
            return at<float>(is.weights, q, step) * at<float>(by_scores, q, step);
        });
        FOR_SHARE (step, crew, length)
            at<float>(by_scores, q, step) =
                at<float>(is.weights, q, step) * (at<float>(by_scores, q, step) - mean);
    });
    return by_scores;
}

void queue_attention_gradient(Queue *queue, const Op *op)
{
    AttentionGradient is = op->attention_gradient;
    const Divisor steps = is.weights.columns;
    const Tensor by_scores = through_context(queue, is, steps);
    const Moved moved({is.keys, is.query}, {is.vector, is.keys_gradient, is.vector_gradients});
    sum_groups(queue, moved, steps.value, {is.query_gradient, is.vector_gradients},
               [=] __device__(int64_t row, Column c) {
                   const int64_t q = steps.into(row), step = row - q * steps.value;
                   Quad by_vector = step == 0 ? load_exact(is.vector_gradients, q, c) : Quad{};
                   if (step >= length_of(is.lengths, q, steps.value))
                       return Pair{{}, by_vector};
                   const float by_score = at<float>(by_scores, q, step);
                   Quad query_slope = load_quad(is.keys, row, c), key_slope = load_quad(is.query, q, c);
                   if (present(is.vector)) {
                       Quad vector = load_exact(is.vector, 0, c),
                            hidden = activated({ACTIVATION_TANH}, query_slope + key_slope);
                       query_slope = key_slope = vector - vector * hidden * hidden;
                       by_vector = by_vector + hidden * by_score;
                   }
                   store_exact(is.keys_gradient, row, c, key_slope * by_score, true);
                   return Pair{query_slope * by_score, by_vector};
               });
}
