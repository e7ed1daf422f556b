/* Labels and CTC in whole models: their gradients, whatever the micro-batch, and CTC's paths. */
#include "engine/losses/ctc.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"

enum { EXAMPLES = 6 };

#define GLOSSES "targets: {y: {tokens: 7, shape: [4]}}\ntraining: {loss: ctc}\n"

static const char *const models[] = {
    "inputs: {x: {tokens: 9, shape: [5]}}\ntargets: {y: {classes: 3, shape: [5], timeline: x}}\n"
    "model: [embedding: 3, gru: {units: 2, bidirectional: true, return_sequences: true}, dense: auto]",
    "inputs: {x: {tokens: 9, shape: [7]}}\n" GLOSSES
    "model: [embedding: 3, lstm: {units: 2, return_sequences: true}, dense: {units: auto, activation: "
    "softmax}]",
    "inputs: {x: {shape: [11, 2]}}\n" GLOSSES /* no lengths */
    "model: [conv1d: {filters: 3, kernel_size: 3, strides: 2, activation: tanh}, dense: auto]",
    "inputs: {x: {shape: [9, 2, 2], timeline: n}}\n" GLOSSES
    "model: [time_distributed: [flatten, dense: {units: 3, activation: tanh}, dense: 7]]",
    "inputs: {x: {shape: [9, 2], timeline: n}}\n"
    "targets: {y: {tokens: 7, shape: [4]}, z: {tokens: 6, shape: [3]}}\ntraining: {loss: {y: ctc}}\n"
    "model: [gru: {name: steps, units: 3, return_sequences: true}, dense: {name: y, units: auto}, "
    "decoder: {name: z, from: steps, units: 2}]",
};

static float *copy_gradients(Toy *toy)
{
    return region_copy(&toy->region, toy_block(toy, BLOCK_GRADIENTS),
                       (size_t)toy->model->graph.trainable_bytes);
}

static double slope_at(Toy *toy, int64_t at)
{
    const float distance = 1e-2f;
    float *weight = toy_block(toy, BLOCK_WEIGHTS) + at;
    const float before = *weight;
    *weight = before + distance;
    const double above = toy_step(toy, 0);
    *weight = before - distance;
    const double below = toy_step(toy, 0);
    *weight = before;
    return (above - below) / (2 * distance);
}

TEST(every_gradient_matches_finite_differences)
{
    for (int model = 0; model < COUNT_OF(models); model++) {
        Toy toy;
        toy_open(&toy, models[model], EXAMPLES);
        assert_true(toy_step(&toy, 0) > 0.5);
        const float *gradients = copy_gradients(&toy);
        for (int64_t i = 0; i < toy.model->graph.parameters.count; i++) {
            const Parameter *parameter = toy.model->graph.parameters.items[i];
            const int64_t first = parameter->offset / (int64_t)sizeof(float);
            for (int64_t at = first; at < first + shape_count(parameter->shape); at++)
                assert_near(gradients[at], slope_at(&toy, at), 2e-4 + 2e-3 * fabsf(gradients[at]));
        }
        toy_close(&toy);
    }
}

/* A micro-batch of one example has no neighbours and almost no padding. */
TEST(micro_batches_change_no_gradient_and_no_score)
{
    for (int model = 0; model < COUNT_OF(models); model++) {
        Toy toy;
        toy_open(&toy, models[model], EXAMPLES);
        const char *metric = model == 0 ? "accuracy" : toy.model->objectives.count > 1 ? "y_wer" : "wer";
        const double score = toy_score(&toy, metric), loss = toy_step(&toy, 0);
        const float *gradients = copy_gradients(&toy);
        for (int rows = 1; rows < EXAMPLES; rows += 3) {
            toy.request.partition = (Partition){rows, 2};
            assert_ok(toy_start(&toy), toy.error);
            assert_near(toy_score(&toy, metric), score, 1e-12);
            assert_near(toy_step(&toy, 0), loss, 2e-6 * loss);
            const float *again = toy_block(&toy, BLOCK_GRADIENTS);
            for (int64_t at = 0; at < toy.model->graph.trainable_bytes / 4; at++)
                assert_near(again[at], gradients[at], 2e-6 + 2e-5 * fabsf(gradients[at]));
        }
        toy_close(&toy);
    }
}

TEST(greedy_decoding_merges_repeats_before_it_drops_blanks)
{
    enum { A = RESERVED_TOKENS, B, WIDTH };
    const int path[] = {TOKEN_PAD, A, A, TOKEN_PAD, A, B, TOKEN_END, B, TOKEN_UNKNOWN, TOKEN_START};
    const int32_t expected[] = {A, A, B, B, TOKEN_UNKNOWN};
    float logits[COUNT_OF(path)][WIDTH] = {0};
    int32_t tokens[COUNT_OF(path)];
    for (int step = 0; step < COUNT_OF(path); step++)
        logits[step][path[step]] = 1;
    assert_int_equal(ctc_decode((const float *)logits, COUNT_OF(path), WIDTH, tokens), COUNT_OF(expected));
    assert_memory_equal(tokens, expected, sizeof expected);
    assert_int_equal(ctc_steps_needed(expected, COUNT_OF(expected)), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gradient_matches_finite_differences),
        cmocka_unit_test(micro_batches_change_no_gradient_and_no_score),
        cmocka_unit_test(greedy_decoding_merges_repeats_before_it_drops_blanks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
