/* Chains of narrow ops: where they start and end, and that they compute what their ops do one at a time. */
#include <stdlib.h>

#include "backends/cpu/chain.h"
#include "backends/cpu/cpu.h"
#include "engine/core/random.h"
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

/* Small whole numbers, whose sums are exact in any order. Each is a block of its own, for the sanitizers. */
static Tensor whole_numbers(uint64_t *seed, int64_t rows, int64_t columns)
{
    float *values = allocate((size_t)(rows * columns) * sizeof(float));
    for (int64_t i = 0; i < rows * columns; i++)
        values[i] = (float)((*seed = random_mix(*seed, 1)) % 7) - 3;
    return tensor_at(values, TYPE_F32, rows, columns);
}

static float element(Tensor tensor, bool transposed, int64_t row, int64_t column)
{
    return (
        (const float *)tensor.data)[transposed ? column * tensor.stride + row : row * tensor.stride + column];
}

static float *expected_of(const Matmul *op)
{
    float *expected = allocate((size_t)tensor_count(op->out) * sizeof(float));
    for (int64_t at = 0; at < tensor_count(op->out); at++) {
        const int64_t row = at / op->out.columns, column = at % op->out.columns;
        float sum = op->accumulate ? element(op->out, false, row, column) : 0;
        sum += tensor_present(op->bias) ? element(op->bias, false, 0, column) : 0;
        for (int64_t k = 0; k < (op->transpose_a ? op->a.rows : op->a.columns); k++)
            sum += element(op->a, op->transpose_a, row, k) * element(op->b, op->transpose_b, k, column);
        const float slope = op->activation.kind == ACTIVATION_LINEAR ? 1 : op->activation.slope;
        expected[at] = sum < 0 ? slope * sum : sum;
    }
    return expected;
}

/* A dense layer's three products, on operands of their own. */
static void check_chained_products(Backend *backend, uint64_t *seed, int64_t in, int64_t out)
{
    enum { BATCH = 131, PRODUCTS = 3 };
    static const Activation activations[] = {
        {ACTIVATION_RELU}, {ACTIVATION_LEAKY_RELU, 0.5f}, {ACTIVATION_LINEAR}};
    const Op ops[PRODUCTS] = {
        {OP_MATMUL, .matmul = {whole_numbers(seed, BATCH, in), whole_numbers(seed, in, out),
                               whole_numbers(seed, BATCH, out), whole_numbers(seed, 1, out),
                               .accumulate = in % 2, .activation = activations[out % 3]}},
        {OP_MATMUL, .matmul = {whole_numbers(seed, BATCH, in), whole_numbers(seed, BATCH, out),
                               whole_numbers(seed, in, out), .transpose_a = true, .accumulate = in % 2}},
        {OP_MATMUL, .matmul = {whole_numbers(seed, BATCH, in), whole_numbers(seed, out, in),
                               whole_numbers(seed, BATCH, out), .transpose_b = true, .accumulate = in % 2}},
    };
    assert_int_equal(chain_length(ops, PRODUCTS), PRODUCTS);
    float *expected[PRODUCTS];
    for (int i = 0; i < PRODUCTS; i++)
        expected[i] = expected_of(&ops[i].matmul);
    Error error;
    Prepared *prepared = backend->prepare(backend, ops, PRODUCTS, &error);
    assert_ok(prepared && backend->run(backend, prepared, &error), error);
    backend->discard(backend, prepared);
    for (int i = 0; i < PRODUCTS; i++) {
        const Matmul *op = &ops[i].matmul;
        for (int64_t at = 0; at < tensor_count(op->out); at++)
            if (((const float *)op->out.data)[at] != expected[i][at])
                fail_msg("product %d of a layer from %d to %d is wrong", i, (int)in, (int)out);
        void *blocks[] = {op->a.data, op->b.data, op->out.data, op->bias.data, expected[i]};
        for (int k = 0; k < COUNT_OF(blocks); k++)
            free(blocks[k]);
    }
}

/* The widths leave every number of columns past the last whole vector and the last whole panel. */
TEST(chained_products_of_every_width_are_exact)
{
    static const int64_t depths[] = {3, 16, 37};
    uint64_t seed = 1;
    for (InstructionSet isa = ISA_PORTABLE; isa < ISA_COUNT; isa++) {
        if (!cpu_supports(isa))
            continue;
        Error error;
        Backend *backend = cpu_open(2, isa, &error);
        assert_ok(backend, error);
        for (int64_t width = 1; width <= 84; width++)
            for (int i = 0; i < COUNT_OF(depths); i++)
                check_chained_products(backend, &seed, depths[i], width);
        backend->close(backend);
    }
}

/* The last batch of a prediction may be too short for a chain. */
TEST(a_row_rounds_alike_with_and_without_a_chain)
{
    enum { DEPTH = 50, COLUMNS = 34, FEW = 5 };
    static float in[ROWS * DEPTH], weights[DEPTH * COLUMNS], out[2][ROWS * COLUMNS], alone[FEW * COLUMNS];
    for (int i = 0; i < COUNT_OF(in); i++)
        in[i] = weights[i % COUNT_OF(weights)] = (float)random_fraction(random_mix(1, (uint64_t)i));
    Op ops[] = {product(in, weights, out[0], ROWS, DEPTH, COLUMNS),
                product(in, weights, out[1], ROWS, DEPTH, COLUMNS),
                product(in, weights, alone, FEW, DEPTH, COLUMNS)};
    ops[0].matmul.bias = ops[2].matmul.bias = tensor_at(weights, TYPE_F32, 1, COLUMNS);
    assert_int_equal(chain_length(ops, 3), 2);
    Error error;
    Backend *backend = cpu_open(1, ISA_BEST, &error);
    assert_ok(backend, error);
    assert_int_equal(backend->workspace_bytes(backend, &ops[2]), 0);
    Prepared *prepared = backend->prepare(backend, ops, 3, &error);
    assert_ok(prepared && backend->run(backend, prepared, &error), error);
    assert_memory_equal(out[0], alone, sizeof alone);
    backend->discard(backend, prepared);
    backend->close(backend);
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
        cmocka_unit_test(chained_products_of_every_width_are_exact),
        cmocka_unit_test(a_row_rounds_alike_with_and_without_a_chain),
        cmocka_unit_test(chains_change_no_gradient_of_any_layer),
        cmocka_unit_test(chains_change_no_gradient_of_a_tabular_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
