/* Chains of narrow ops: where they start and end, and that they compute what their ops do one at a time. */
#include "backends/cpu/chain.h"
#include "backends/cpu/cpu.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"
#include "tests/support/toy_models.h"

enum { ROWS = 256, WIDTH = 16, FLOATS = ROWS * WIDTH };

static Op product(float *in, float *weights, float *out, int64_t rows, int64_t depth, int64_t columns)
{
    return (Op){.kind = OP_MATMUL,
                .matmul = {tensor_at(in, TYPE_F32, rows, depth), tensor_at(weights, TYPE_F32, depth, columns),
                           tensor_at(out, TYPE_F32, rows, columns)}};
}

/* The planner reads no values, so tensors may reach past the memory that they start in. */
static int64_t chain_length(const Op *ops, int64_t count)
{
    Region region = {0};
    const Chain *chain = chain_plan(&region, kernels_portable, ops, count);
    const int64_t length = chain ? chain->count : 0;
    region_free(&region);
    return length;
}

TEST(a_chain_ends_where_tiles_would_not_pay_or_would_collide)
{
    static float weights[FLOATS], x[FLOATS], y[FLOATS], z[FLOATS], w[FLOATS];
    Op ops[] = {product(x, weights, y, ROWS, WIDTH, WIDTH), product(y, weights, z, ROWS, WIDTH, WIDTH),
                product(z, weights, w, ROWS, WIDTH, WIDTH)};
    assert_int_equal(chain_length(ops, 3), 3);
    ops[2] = product(z, weights, x, ROWS, WIDTH, WIDTH); /* each tile overwrites only its own input */
    assert_int_equal(chain_length(ops, 3), 3);
    ops[2] = product(z, weights, x, ROWS, WIDTH, WIDTH / 2); /* and here another tile's */
    assert_int_equal(chain_length(ops, 3), 2);
    ops[2] = product(z, y, w, ROWS, WIDTH, WIDTH); /* its weights are written by the chain */
    assert_int_equal(chain_length(ops, 3), 2);
    ops[2] = product(z, weights, w, ROWS, 512, 512);
    assert_int_equal(chain_length(ops, 3), 2);
    ops[0] = product(x, weights, y, ROWS / 4, WIDTH, WIDTH);
    ops[1] = product(y, weights, z, ROWS / 4, WIDTH, WIDTH);
    assert_int_equal(chain_length(ops, 2), 0);
}

static void ignore_op(void *context, const Op *op, double seconds)
{
    (void)context, (void)op, (void)seconds;
}

/* Leaves the gradients in the toy, and returns the loss. A traced step runs an op at a time. */
static double find_gradients(Toy *toy, const char *config, int64_t examples, int threads, bool traced)
{
    assert_ok(toy_build(toy, config, examples), toy->error);
    toy->request.backend->close(toy->request.backend);
    toy->request.backend = cpu_open(threads, ISA_BEST, &toy->error);
    assert_ok(toy->request.backend && toy_start(toy), toy->error);
    runner_trace(toy->runner, traced ? ignore_op : NULL, NULL);
    return toy_step(toy, 0);
}

static void check_against_single_ops(const char *config, int64_t examples)
{
    Toy single, one, three;
    const double expected = find_gradients(&single, config, examples, 1, true);
    const double loss = find_gradients(&one, config, examples, 1, false);
    assert_near(loss, expected, 1e-5 * (1 + fabs(expected)));
    assert_true(find_gradients(&three, config, examples, 3, false) == loss);
    const int64_t bytes = one.model->graph.trainable_bytes;
    const float *wanted = toy_block(&single, BLOCK_GRADIENTS), *found = toy_block(&one, BLOCK_GRADIENTS);
    assert_memory_equal(found, toy_block(&three, BLOCK_GRADIENTS), (size_t)bytes);
    for (int64_t i = 0; i < bytes / (int64_t)sizeof(float); i++)
        if (!(fabsf(found[i] - wanted[i]) <= 1e-5f * (1 + fabsf(wanted[i]))))
            fail_msg("gradient %d is %g and not %g in\n%s", (int)i, found[i], wanted[i], config);
    toy_close(&single);
    toy_close(&one);
    toy_close(&three);
}

TEST(chains_change_no_gradient_of_any_layer)
{
    for (int model = 0; toy_models[model]; model++)
        check_against_single_ops(toy_models[model], 131);
    for (int model = 0; toy_sharing_models[model]; model++)
        check_against_single_ops(toy_sharing_models[model], 131);
}

/* With 1201 rows, tasks take one tile or two, and the last tile is short. */
TEST(chains_change_no_gradient_of_a_tabular_model)
{
    check_against_single_ops(
        "inputs: {x: {shape: [21]}, c: {classes: 7, shape: [3]}}\ntargets: {y: {classes: 2}}\n"
        "model: [embedding: {name: e, from: c, units: 5, vocabulary_size: 7}, flatten: {name: f}, "
        "concatenate: [x, f], dense: {units: 40, activation: tanh}, dropout: 0.2, "
        "layer_norm, dense: {units: 33, activation: silu}, dropout: 0.1, dense: auto]",
        1201);
    check_against_single_ops("inputs: {x: {shape: [100]}}\ntargets: {y: {shape: [2]}}\n"
                             "model: [dense: {units: 128, activation: tanh}, dropout: 0.2, "
                             "dense: {units: 128, activation: tanh}, dense: auto]",
                             256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_ends_where_tiles_would_not_pay_or_would_collide),
        cmocka_unit_test(chains_change_no_gradient_of_any_layer),
        cmocka_unit_test(chains_change_no_gradient_of_a_tabular_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
