/* Blocks and shared weights: what they build, what they are called, and what is refused. */
#include "tests/support/testing.h"
#include "tests/support/toy.h"

#define VECTOR "inputs: {x: {shape: [3]}}\ntargets: {y: {shape: [3]}}\nmodel: "
#define IMAGE "inputs: {x: {shape: [7, 8, 2]}}\ntargets: {y: {shape: [3]}}\nmodel: "
#define RAGGED "inputs: {x: {shape: [8, 3], timeline: n}}\ntargets: {y: {shape: [3]}}\nmodel: "
#define WORDS "inputs: {x: {tokens: 9, shape: [7]}}\ntargets: {y: {shape: [3]}}\nmodel: "

enum { EXAMPLES = 4 };

/* clang-format off */
static const char *const mistakes[][2] = {
    {VECTOR "[block: {layers: [dense: 3], repeat: 1e9}]", "1000"},
    {VECTOR "[block: {repeat: 900, layers: [block: {repeat: 900, layers: [block: {repeat: 900, layers: [dense: 3]}]}]}]",
     "with its repeats the model has more than 1000 layers"},
    {VECTOR "[block: {name: b, repeat: 2, layers: [dense: 3]}, dense: {name: b.2, units: 3}]", "two layers are named 'b.2'"},
    {VECTOR "[block: [dense: {name: idle, units: 3}, dense: {from: block_1, units: 3}]]", "'idle' leads to no target"},
    {VECTOR "[dense: 3, block: [dense: {from: x, units: 3}]]", "no layer reads the input of the block 'block_1'"},
    {RAGGED "[time_distributed: [dense: {name: in, units: 3}], dense: {from: in, units: 3}]", "no input or earlier layer"},
    {RAGGED "[time_distributed: [block: [dense: {from: x, units: 3}]]]", "no input or earlier layer"},
    {IMAGE "[block: {residual: true, layers: [flatten]}]", "before the number of axes changes"},
    {IMAGE "[block: {residual: true, layers: [conv2d: {filters: 2, kernel_size: 4}]}]",
     "cannot add its input, which is [7, 8, 2], to its output, which is [4, 5, 2]; give its windows 'padding: same'"},
    {IMAGE "[block: {residual: true, layers: [conv2d: {filters: 2, kernel_size: [1, 5]}]}]", "which is [7, 4, 2]"},
    {RAGGED "[block: {residual: true, layers: [max_pool1d]}]", "with other lengths"},
    {WORDS "[block: {residual: true, layers: [embedding: 3]}]", "put the embedding before the block"},
    {WORDS "[block: [gru: 3]]", "put an embedding layer first"},
    {RAGGED "[time_distributed: [block: [reshape: [3, 1], time_distributed: [dense: 1]]]]", "inside another time_distributed"},

    {VECTOR "[dense: {name: wide, units: 3}, dense: {shares: wid, units: 3}]", "no earlier layer; did you mean 'wide'?"},
    {VECTOR "[dense: {shares: b, units: 3}, dense: {name: b, units: 3}]", "shares 'b', which is no earlier layer"},
    {VECTOR "[dense: {name: a, shares: a, units: 3}]", "shares 'a', which is no earlier layer"},
    {VECTOR "[block: {name: a, layers: [dense: 3, block: {shares: a, layers: [dense: 3]}]}]", "no earlier layer"},
    {VECTOR "[layer_norm: {name: a}, batch_norm: {shares: a}]", "of another kind, layer_norm"},
    {VECTOR "[dropout: {name: a, rate: 0.1}, dropout: {shares: a, rate: 0.1}]", "'a', which has no weights"},
    {VECTOR "[dense: {name: a, units: 4}, dense: {shares: a, units: 4}]", "'a/kernel' is [3, 4], but 'dense_1' needs [4, 4]"},
    {VECTOR "[dense: {name: a, units: 3}, dense: {shares: a, units: 3, use_bias: false}]", "no use for its weight 'a/bias'"},
    {VECTOR "[dense: {name: a, units: 3, use_bias: false}, dense: {shares: a, units: 3}]", "that has no 'bias'"},
    {VECTOR "[layer_norm: {name: a, scale: false}, layer_norm: {shares: a, center: false}]", "needs a 'gamma' where that has 'a/beta'"},
    {VECTOR "[dense: {name: a, units: 3, trainable: false}, dense: {shares: a, units: 3}]", "'a' is frozen and 'dense_1' is not"},
    {VECTOR "[dense: {name: a, units: 3}, block: {trainable: false, layers: [dense: {shares: a, units: 3}]}]",
     "'dense_1' is frozen and 'a' is not"},
    {VECTOR "[dense: {name: a, units: 3}, dense: {shares: a, units: 3, l2: 0.5}]", "has an l2 of 0.5, but shares 'a/kernel', which has 0"},
    {VECTOR "[dense: {name: a, units: 3}, dense: {shares: a, units: 3, learning_rate_factor: 2}]", "learning_rate_factor of 1, not 2"},
    {VECTOR "[dense: {name: a, units: 3, learning_rate_factor: 2}, dense: {shares: a, units: 3, learning_rate_factor: 1}]", "of 2, not 1"},
    {VECTOR "[block: {name: a, learning_rate_factor: 2, layers: [dense: 3]}, block: {shares: a, learning_rate_factor: 1, layers: [dense: 3]}]",
     "of 2, not 1"},
    {VECTOR "[block: {name: a, layers: [dense: 3]}, block: {shares: a, repeat: 2, layers: [dense: 3]}]",
     "block 'block_1' cannot share 'a': that has no 'kernel' for 'block_1.2.dense_2'"},
    {VECTOR "[dense: {name: c, units: 3}, block: {name: a, layers: [dense: 3]}, block: {shares: a, layers: [dense: {shares: c, units: 3}]}]",
     "would use both 'c/kernel' and 'dense_1/kernel'"},
    {"inputs: {p: {tokens: 9, shape: [7]}, q: {tokens: 8, shape: [7]}}\ntargets: {y: {shape: [3]}}\nmodel: ["
     "embedding: {name: a, from: p, units: 2}, embedding: {from: q, shares: a, units: 2, vocabulary_size: 9}]",
     "'q' and 'p' number their tokens differently"},
};
/* clang-format on */

TEST(mistakes_are_named)
{
    for (int i = 0; i < COUNT_OF(mistakes); i++) {
        Toy toy;
        const bool built = toy_build(&toy, mistakes[i][0], EXAMPLES);
        if (built)
            fail_msg("accepted: %s", mistakes[i][0]);
        assert_fails(built, toy.error, STATUS_USAGE, mistakes[i][1]);
        toy_close(&toy);
    }
}

/* The paths of the kernels, a frozen one in brackets. */
static void assert_kernels(const char *config, const char *expected)
{
    Toy toy;
    assert_ok(toy_build(&toy, config, EXAMPLES), toy.error);
    const char *paths = "";
    for (int64_t i = 0; i < toy.model->graph.parameters.count; i++) {
        const Parameter *parameter = toy.model->graph.parameters.items[i];
        if (parameter->in_product)
            paths = region_format(&toy.region, parameter->trainable ? "%s %s" : "%s (%s)", paths,
                                  parameter->path);
    }
    assert_string_equal(paths + 1, expected);
    toy_close(&toy);
}

TEST(each_repeat_has_weights_and_names_of_its_own)
{
    assert_kernels(VECTOR "[block: {name: a, repeat: 2, trainable: false, layers: ["
                          "block: {name: b, repeat: 2, layers: [dense: 3]}]}, block: [dense: 3]]",
                   "(a.1.b.1.dense_1/kernel) (a.1.b.2.dense_1/kernel) (a.2.b.1.dense_1/kernel) "
                   "(a.2.b.2.dense_1/kernel) dense_2/kernel");
    assert_kernels(
        VECTOR
        "[block: {name: a, repeat: 2, residual: true, layers: [dense: {name: d, units: 4}]}, dense: 3]",
        "a.1.d/kernel a.1/shortcut/kernel a.2.d/kernel dense_1/kernel");
}

TEST(shares_names_a_layer_of_the_same_repeat_or_one_outside)
{
    assert_kernels(
        VECTOR
        "[dense: {name: out, units: 3}, block: {name: a, repeat: 2, layers: [dense: {name: in, units: 3}, "
        "dense: {shares: in, units: 3}, dense: {shares: out, units: 3}]}, dense: {shares: a.2.in, units: 3}]",
        "out/kernel a.1.in/kernel a.2.in/kernel");
}

/* Both have parameters of the same shapes in the same order, so the second can take the first's weights. */
static void assert_same_loss(const char *config, const char *written_out)
{
    Toy toy, plain;
    toy_open(&toy, config, EXAMPLES);
    toy_open(&plain, written_out, EXAMPLES);
    assert_int_equal(model_parameter_count(toy.model, false), model_parameter_count(plain.model, false));
    memcpy(toy_block(&plain, BLOCK_WEIGHTS), toy_block(&toy, BLOCK_WEIGHTS),
           (size_t)toy.model->graph.weight_bytes);
    assert_true(toy_score(&toy, "loss") == toy_score(&plain, "loss"));
    toy_close(&toy);
    toy_close(&plain);
}

TEST(a_block_computes_what_its_layers_written_out_do)
{
    assert_same_loss(VECTOR "[block: {name: b, repeat: 2, residual: true, activation: tanh, layers: ["
                            "dense: {name: d, units: 3}, multiply: [b, d]]}]",
                     VECTOR "[dense: {name: d, units: 3}, multiply: {name: m, from: [x, d]}, add: [m, x], "
                            "activation: {name: a, activation: tanh}, dense: {name: e, units: 3}, "
                            "multiply: {name: n, from: [a, e]}, add: [n, a], activation: tanh]");
    assert_same_loss(IMAGE "[block: {residual: true, layers: [conv2d: {filters: 4, kernel_size: 3, strides: "
                           "[2, 5], padding: same}, "
                           "max_pool2d: {pool_size: [2, 1], padding: same}]}, flatten, dense: 3]",
                     IMAGE "[conv2d: {filters: 4, kernel_size: 3, strides: [2, 5], padding: same}, "
                           "max_pool2d: {name: p, pool_size: [2, 1], padding: same}, "
                           "conv2d: {name: s, from: x, filters: 4, kernel_size: 1, strides: [4, 5]}, add: "
                           "[p, s], flatten, dense: 3]");
}

TEST(from_crosses_the_edges_of_blocks)
{
    assert_same_loss(VECTOR "[dense: {name: u, units: auto}, block: {name: b, from: x, repeat: 2, layers: ["
                            "dense: {name: d, units: 3}, multiply: [d, u]]}, add: [b, b.1.d]]",
                     VECTOR
                     "[dense: {name: u, units: 3}, dense: {name: d, from: x, units: 3}, multiply: [d, u], "
                     "dense: {name: e, units: 3}, multiply: {name: m, from: [e, u]}, add: [m, d]]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(each_repeat_has_weights_and_names_of_its_own),
        cmocka_unit_test(shares_names_a_layer_of_the_same_repeat_or_one_outside),
        cmocka_unit_test(a_block_computes_what_its_layers_written_out_do),
        cmocka_unit_test(from_crosses_the_edges_of_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
