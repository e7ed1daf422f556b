/* Beam search against what teacher forcing says of every sentence over a tiny vocabulary. */
#include "tests/support/testing.h"
#include "tests/support/toy.h"

enum { EXAMPLES = 5, VOCABULARY = 6, STEPS = 4, WORDS = 3 };

static const int32_t words[WORDS] = {TOKEN_UNKNOWN, 4, 5};

static const char *const decoders[] = {
    "decoder: {units: 5, layers: 2, residual: true, dropout: 0.5",
    "decoder: {units: 4, cell: lstm, attention: bahdanau",
    "decoder: {units: 5, attention: none",
    "decoder: {units: 5, input_feeding: false",
    "transformer_decoder: {num_heads: 2, intermediate_dim: 6, layers: 2, dropout: 0.5",
    "transformer_decoder: {num_heads: 1, intermediate_dim: 4, normalize_first: true, tie_embeddings: true",
};

typedef struct {
    int32_t tokens[STEPS];
    int64_t count;
} Written;

/* Large weights make the choices differ from source to source and from step to step. */
static void sharpen(Toy *toy)
{
    float *weights = toy_block(toy, BLOCK_WEIGHTS);
    for (int64_t at = 0; at < toy->model->graph.weight_bytes / 4; at++)
        weights[at] *= 2.5f;
}

static void open_translator(Toy *toy, const char *decoder, int beam_width, double length_penalty)
{
    Text config = {0};
    text_format(&config,
                "inputs: {x: {tokens: 12, shape: [30]}}\ntargets: {y: {tokens: %d, shape: [%d]}}\n"
                "model: [embedding: 4, gru: {units: 5, return_sequences: true},\n"
                "  %s, beam_width: %d, length_penalty: %g, max_length: %d}]",
                VOCABULARY, STEPS, decoder, beam_width, length_penalty, STEPS - 1);
    toy_open(toy, config.bytes, EXAMPLES);
    text_free(&config);
    toy->lengths[0][0] = 2; /* beside one of 30 */
    sharpen(toy);
}

static bool keep_sentences(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    for (int64_t i = 0; i < outcome->count; i++) {
        const Sentence *sentence = &outcome->targets[0].sentences[i];
        Written *written = (Written *)context + outcome->examples[i];
        *written = (Written){.count = sentence->count};
        memcpy(written->tokens, sentence->tokens, (size_t)sentence->count * sizeof(int32_t));
    }
    return true;
}

static void translate(Toy *toy, Written *sentences)
{
    assert_ok(runner_predict(toy->runner, SPLIT_TEST, keep_sentences, sentences, &toy->error), toy->error);
}

typedef struct {
    double log_probabilities[EXAMPLES];
    const float *beam_scores;
    int64_t length; /* of each target */
} Spy;

static void spy_on_ops(void *context, const Op *op, double seconds __attribute__((unused)))
{
    Spy *spy = context;
    if (op->kind == OP_BEAM_STEP)
        spy->beam_scores = op->beam_step.scores.data;
    if (op->kind != OP_LOSS)
        return;
    const bool packed = op->loss.mask.lengths.rows == 1;
    const int64_t steps = packed ? spy->length : op->loss.mask.steps;
    for (int64_t row = 0; row < EXAMPLES * steps; row++)
        spy->log_probabilities[row / steps] -= ((const float *)op->loss.losses.data)[2 * row];
}

/* The teacher-forced log-probability of these tokens, for each source. */
static Spy forced(Toy *toy, const int32_t *tokens, int64_t count)
{
    for (int64_t example = 0; example < EXAMPLES; example++) {
        memcpy((int32_t *)toy->values[1] + example * STEPS, tokens, (size_t)count * sizeof(int32_t));
        toy->lengths[1][example] = (int32_t)count;
    }
    Spy spy = {.length = count};
    runner_trace(toy->runner, spy_on_ops, &spy);
    toy_score(toy, "loss");
    runner_trace(toy->runner, NULL, NULL);
    return spy;
}

/* A sentence of the greatest length has no room for its END. */
static Spy forced_sentence(Toy *toy, Written sentence)
{
    sentence.tokens[sentence.count] = TOKEN_END;
    return forced(toy, sentence.tokens, min64(sentence.count + 1, STEPS - 1));
}

static void try_all_from(Toy *toy, Written start, double penalty, Written *best, double *best_scores)
{
    const Spy spy = forced_sentence(toy, start);
    for (int example = 0; example < EXAMPLES; example++) {
        double score = spy.log_probabilities[example] / pow((5.0 + (double)start.count) / 6, penalty);
        if (score > best_scores[example]) {
            best_scores[example] = score;
            best[example] = start;
        }
    }
    for (int word = 0; start.count < STEPS - 1 && word < WORDS; word++) {
        Written longer = start;
        longer.tokens[longer.count++] = words[word];
        try_all_from(toy, longer, penalty, best, best_scores);
    }
}

static void assert_same_sentences(const Written *a, const Written *b)
{
    for (int example = 0; example < EXAMPLES; example++) {
        assert_int_equal(a[example].count, b[example].count);
        assert_memory_equal(a[example].tokens, b[example].tokens, STEPS * sizeof(int32_t));
    }
}

TEST(a_wide_beam_equals_brute_force)
{
    int64_t tokens = 0;
    for (int i = 0; i < 2 * COUNT_OF(decoders); i++) {
        Toy toy;
        const double penalty = i % 2 ? 4 : 0;
        open_translator(&toy, decoders[i / 2], 64, penalty);
        Written found[EXAMPLES], best[EXAMPLES];
        double scores[EXAMPLES] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY};
        translate(&toy, found);
        try_all_from(&toy, (Written){{0}}, penalty, best, scores);
        assert_same_sentences(found, best);
        tokens += best[0].count + best[1].count;
        toy_close(&toy);
    }
    assert_true(tokens > 8); /* not a row of empty sentences */
}

static Written greedy(Toy *toy, int example)
{
    Written sentence = {{0}};
    while (sentence.count < STEPS - 1) {
        int32_t best = TOKEN_END;
        double best_score = forced_sentence(toy, sentence).log_probabilities[example];
        for (int word = 0; word < WORDS; word++) {
            sentence.tokens[sentence.count] = words[word];
            double score = forced(toy, sentence.tokens, sentence.count + 1).log_probabilities[example];
            best = score > best_score ? words[word] : best;
            best_score = fmax(score, best_score);
        }
        sentence.tokens[sentence.count] = best == TOKEN_END ? 0 : best;
        if (best == TOKEN_END)
            break;
        sentence.count++;
    }
    return sentence;
}

TEST(a_beam_of_one_is_greedy_and_scores_as_teacher_forcing_does)
{
    for (int i = 0; i < COUNT_OF(decoders); i++) {
        Toy toy;
        open_translator(&toy, decoders[i], 1, 1);
        Written found[EXAMPLES], expected[EXAMPLES];
        Spy spy = {{0}};
        runner_trace(toy.runner, spy_on_ops, &spy);
        translate(&toy, found);
        const float *stepwise = region_copy(&toy.region, spy.beam_scores, EXAMPLES * sizeof(float));
        for (int example = 0; example < EXAMPLES; example++) {
            expected[example] = greedy(&toy, example);
            assert_near(stepwise[example], forced_sentence(&toy, found[example]).log_probabilities[example],
                        1e-5);
        }
        assert_same_sentences(found, expected);
        toy_close(&toy);
    }
}

TEST(a_short_source_translates_alike_alone_and_beside_a_long_one)
{
    for (int i = 0; i < COUNT_OF(decoders); i++) {
        Toy toy;
        open_translator(&toy, decoders[i], 3, 4);
        Written together[EXAMPLES], alone[EXAMPLES];
        translate(&toy, together);
        toy.request.batch_size = 1;
        assert_ok(toy_start(&toy), toy.error);
        sharpen(&toy);
        translate(&toy, alone);
        assert_same_sentences(together, alone);
        toy_close(&toy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wide_beam_equals_brute_force),
        cmocka_unit_test(a_beam_of_one_is_greedy_and_scores_as_teacher_forcing_does),
        cmocka_unit_test(a_short_source_translates_alike_alone_and_beside_a_long_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
