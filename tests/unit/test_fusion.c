/* Nodes that do the work of those after them: which ops go, and that no result changes. */
#include "tests/support/testing.h"
#include "tests/support/toy.h"

#define IMAGE "inputs: {x: {shape: [7, 6, 3], bytes: true}}\ntargets: {y: {shape: [3]}}\nmodel: "
#define RAGGED "inputs: {x: {shape: [9, 3], timeline: n}}\ntargets: {y: {shape: [3]}}\nmodel: "
#define CONV "conv2d: {filters: 4, kernel_size: 3, padding: same"
#define HEAD "global_average_pool, dense: 3]"

enum { EXAMPLES = 5 };

/* Passes over a value that only normalise, activate or rescale it. */
typedef struct {
    int in_training, in_scoring;
} Passes;

static void count_pass(void *context, const Op *op, double seconds __attribute__((unused)))
{
    const bool folds = op->kind == OP_BATCH_NORM && op->norm.in.rows % EXAMPLES != 0;
    *(int *)context +=
        !folds && (op->kind == OP_BATCH_NORM || op->kind == OP_ACTIVATE || op->kind == OP_CONVERT);
}

static void open_toy(Toy *toy, const char *config, bool fused)
{
    assert_ok(toy_build(toy, config, EXAMPLES), toy->error);
    const NodeList nodes = toy->model->graph.nodes;
    for (int64_t i = 0; !fused && i < nodes.count; i++)
        nodes.items[i]->outputs.items[0]->only_reader = NULL;
    assert_ok(toy_start(toy), toy->error);
}

static void check(const char *config, Passes expected)
{
    Toy fused, plain;
    open_toy(&fused, config, true);
    open_toy(&plain, config, false);
    Passes passes = {0};
    const double score = toy_score(&plain, "loss"), loss = toy_step(&plain, 0);
    runner_trace(fused.runner, count_pass, &passes.in_scoring);
    assert_near(toy_score(&fused, "loss"), score, 1e-5 * (1 + score));
    runner_trace(fused.runner, count_pass, &passes.in_training);
    assert_near(toy_step(&fused, 0), loss, 1e-5 * (1 + loss));
    const float *wanted = toy_block(&plain, BLOCK_GRADIENTS), *found = toy_block(&fused, BLOCK_GRADIENTS);
    for (int64_t i = 0; i < fused.model->graph.trainable_bytes / (int64_t)sizeof(float); i++)
        assert_near(found[i], wanted[i], 1e-4 * (1 + loss + fabsf(wanted[i])));
    assert_int_equal(passes.in_training, expected.in_training);
    assert_int_equal(passes.in_scoring, expected.in_scoring);
    toy_close(&fused);
    toy_close(&plain);
}

/* The input's conversion is always one pass. */
TEST(batch_norm_takes_a_rectifier_and_folds_where_no_gradient_is_needed)
{
    check(IMAGE "[" CONV "}, batch_norm, activation: relu6, " HEAD, (Passes){2, 1});
    check(IMAGE "[" CONV ", use_bias: false}, batch_norm: {scale: false}, activation: silu, " HEAD,
          (Passes){3, 1});
    check(IMAGE "[depthwise_conv2d: {kernel_size: 2}, batch_norm, activation: relu, " HEAD, (Passes){2, 1});
    check(IMAGE "[" CONV ", trainable: false}, batch_norm: {trainable: false}, activation: relu, " HEAD,
          (Passes){1, 1});
    check(IMAGE "[" CONV ", trainable: false}, batch_norm, activation: relu, " HEAD, (Passes){2, 1});
    check(RAGGED "[conv1d: {filters: 4, kernel_size: 2}, batch_norm, activation: relu, gru: 3]",
          (Passes){1, 0});
    check(RAGGED "[masking: {name: m}, conv1d: {name: c, filters: 4, kernel_size: 1}, set_mask: [c, m], "
                 "batch_norm: {epsilon: 1}, activation: relu, gru: 3]",
          (Passes){2, 0}); /* in training the mask is converted */
}

TEST(a_value_that_is_needed_as_it_is_stays)
{
    check(IMAGE "[" CONV ", name: c}, batch_norm: {name: n}, add: [c, n], " HEAD, (Passes){2, 2});
    check(IMAGE "[" CONV "}, batch_norm: {name: n}, activation: relu, add: [n, activation_1], " HEAD,
          (Passes){3, 2});
    check(IMAGE "[" CONV ", activation: relu}, batch_norm, " HEAD, (Passes){2, 2});
}

TEST(rescalings_join_the_conversion_of_bytes)
{
    check(IMAGE "[rescaling: {scale: 0.5, offset: -1}, normalization: {mean: [1, 2, 3], variance: 4}, " HEAD,
          (Passes){1, 1});
    check(IMAGE "[normalization: {mean: 100, variance: 1e-2}, " HEAD, (Passes){2, 2});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_norm_takes_a_rectifier_and_folds_where_no_gradient_is_needed),
        cmocka_unit_test(a_value_that_is_needed_as_it_is_stays),
        cmocka_unit_test(rescalings_join_the_conversion_of_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
