/* Building models: what is refused and how it is said, names, and starting weights. */
#include "tests/support/testing.h"
#include "tests/support/toy.h"

#define VECTOR "inputs: {x: {shape: [5]}}\n"
#define IMAGE "inputs: {x: {shape: [4, 4, 3]}}\n"
#define RAGGED "inputs: {x: {shape: [9, 3], timeline: n}}\n"
#define WORDS "inputs: {x: {tokens: 9, shape: [7]}}\n"
#define TWO "inputs: {a: {shape: [2]}, b: {shape: [3]}}\n"
#define NUMBERS "targets: {y: {shape: [3]}}\n"
#define CLASSES "targets: {y: {classes: 3}}\n"
#define TEXT "targets: {y: {tokens: 8, shape: [5]}}\n"

/* clang-format off */
static const char *const mistakes[][2] = {
    {VECTOR NUMBERS "model: [dense: 1]", "toy.yaml:3:9: layer 'dense_1' gives [1], but the target 'y' is [3]"},
    {VECTOR CLASSES "model: [dense: 4]", "has 3 classes"},
    {VECTOR NUMBERS "model: [dens: 3]", "unknown layer 'dens'; did you mean 'dense'?"},
    {VECTOR NUMBERS "model: [dense: {units: 1, activation: softmax}]", "softmax of one unit"},
    {VECTOR NUMBERS "model: [dense: 3]\ntraining: {metrics: [accuracy]}", "'accuracy' needs a category, but 'y' is a number"},
    {VECTOR CLASSES "model: [dense: 3]\ntraining: {metrics: [auc]}", "needs a category of two classes"},
    {VECTOR CLASSES "model: [dense: 3]\ntraining: {metrics: [f1, f1]}", "listed twice"},
    {VECTOR CLASSES "model: [dense: 3]\ntraining: {loss: {hubber: {delta: 1}}}", "did you mean 'huber'?"},
    {VECTOR CLASSES "model: [dense: 3]\ntraining: {loss: {z: mse}}", "'z', which is not a target"},
    {VECTOR CLASSES "model: [dense: 3]\ntraining: {class_weight: {c7: 2}}", "'c7', which is not a class"},
    {VECTOR NUMBERS "model: [dense: 3]\ntraining: {class_weight: balanced}", "needs a target that is a category"},
    {VECTOR CLASSES "model: [dense: {units: 3, activation: sigmoid}]\ntraining: {loss: categorical_crossentropy}", "goes with softmax"},
    {VECTOR CLASSES "model: [dense: {units: 3, activation: softmax}, dropout: 0.1]", "the softmax must come last"},
    {VECTOR NUMBERS "model: [dense: {name: a, units: 3}, dense: {name: a, units: 3}]", "two layers are named 'a'"},
    {VECTOR NUMBERS "model: [dense: {name: a/b, units: 3}]", "no '/'"},
    {VECTOR NUMBERS "model: [dense: {name: wide, units: 3}, dense: {from: wid, units: 3}]", "did you mean 'wide'?"},
    {VECTOR NUMBERS "model: [dense: 2, dense: {from: x, units: 3}]", "'dense_1' leads to no target"},
    {VECTOR NUMBERS "model: [dense: 2, add: [x, dense_1]]", "cannot merge 'x', which is [5], with 'dense_1', which is [2]"},
    {VECTOR NUMBERS "model: [lstm: 3]", "needs [steps, features], but gets [5]; add data.window"},
    {VECTOR NUMBERS "model: [conv2d: {filters: 2, kernel_size: 3}]", "needs [height, width, channels]"},
    {VECTOR NUMBERS "model: [reshape: [2, -1]]", "cannot make [2, -1] of the 5 values"},
    {VECTOR NUMBERS "model: [embedding: 3]", "give vocabulary_size"},
    {VECTOR TEXT "model: [dense: 8]", "only a decoder layer"},
    {WORDS TEXT "model: [embedding: 3, decoder: 4]\ntraining: {loss: mse}", "a text target is trained with categorical_crossentropy"},
    {VECTOR NUMBERS "model: [decoder: 8]", "must be the layer of a text target"},
    {TWO NUMBERS "model: [dense: 3]", "say which it reads, as 'from: a'"},
    {TWO NUMBERS "model: [dense: {from: a, units: 3}]", "no layer reads the input 'b'"},
    {VECTOR "targets: {p: {shape: [1]}, q: {shape: [1]}}\nmodel: [dense: {name: p, units: 1}]", "no layer is named 'q'"},
    {IMAGE NUMBERS "model: [conv2d: {filters: 2, kernel_size: 5}]", "window of 5 that does not fit into [4, 4, 3]"},
    {IMAGE NUMBERS "model: [conv2d: {filters: 2, kernel_size: 1, groups: 2}]", "must divide both its 3 input channels"},
    {IMAGE NUMBERS "model: [conv2d: {filters: 2, kernel_size: [1, 1, 1]}]", "one number or two"},
    {IMAGE NUMBERS "model: [permute: [1, 1, 2]]", "each axis of [4, 4, 3] once"},
    {IMAGE NUMBERS "model: [dense: 2, random_flip]", "before the layers that are trained"},
    {IMAGE NUMBERS "model: [dense: 2000000000, flatten]", "limit of 2^31 - 1"},
    {RAGGED NUMBERS "model: [flatten, dense: 3]", "cannot flatten sequences of different lengths"},
    {RAGGED NUMBERS "model: [permute: [2, 1]]", "cannot move the first axis"},
    {RAGGED NUMBERS "model: [gru: 3, gru: 3]", "set 'return_sequences: true'"},
    {RAGGED NUMBERS "model: [gru: {units: 3, activation: gelu}]", "cannot use gelu"},
    {"inputs: {x: {shape: [5, 4, 4, 3]}}\n" NUMBERS "model: [max_pool2d]", "put it inside time_distributed"},
    {IMAGE TEXT "model: [decoder: 4]", "put 'time_distributed: [flatten]' first"},
    {VECTOR NUMBERS "model: [time_distributed: [dense: 3]]", "needs the type 'frames'"},
    {IMAGE "targets: {y: {shape: [4, 4]}}\nmodel: [dense: 5]", "must be one-hot in the data"},
    {VECTOR NUMBERS "model: [dense: {from: input, units: 3}]", "no input or earlier layer; the first input is called 'x'"},
    {WORDS NUMBERS "model: [gru: 3]", "put an embedding layer first"},
    {WORDS NUMBERS "model: [embedding: {units: 3, vocabulary_size: 5}]", "room for 5 indices, but 'x' goes up to 8"},
    {WORDS TEXT "model: [embedding: 3, decoder: 4, dense: 8]", "follows a decoder"},
};
/* clang-format on */

TEST(mistakes_are_named)
{
    for (int i = 0; i < COUNT_OF(mistakes); i++) {
        Toy toy;
        bool built = toy_build(&toy, mistakes[i][0], 2);
        if (built)
            fail_msg("accepted: %s", mistakes[i][0]);
        assert_fails(built, toy.error, STATUS_USAGE, mistakes[i][1]);
        toy_close(&toy);
    }
}

TEST(default_names_step_around_given_ones)
{
    Toy toy;
    toy_open(&toy, VECTOR NUMBERS "model: [dense: 2, dense: {name: dense_1, units: 2}, dense: 3]", 2);
    assert_string_equal(toy.model->graph.layers.items[0].name, "dense_2");
    assert_string_equal(toy.model->graph.layers.items[2].name, "dense_3");
    assert_int_equal(model_parameter_count(toy.model, false), 12 + 6 + 9);
    toy_close(&toy);
}

TEST(auto_units_fit_the_target)
{
    const char *configs[] = {
        VECTOR "targets: {y: {classes: 2}}\nmodel: [dense: auto]",
        VECTOR "targets: {y: {classes: 2}}\nmodel: [dense: auto, activation: softmax]",
        VECTOR "targets: {y: {shape: [4, 3]}}\nmodel: [dense: auto]",
        VECTOR
        "targets: {p: {classes: 3}, q: {classes: 4}}\nmodel: [dense: {name: for_q, units: auto}, "
        "dense: {name: p, from: x, units: auto}, activation: {name: q, from: for_q, activation: softmax}]",
    };
    const int64_t units[] = {1, 2, 12, 4};
    for (int i = 0; i < COUNT_OF(configs); i++) {
        Toy toy;
        toy_open(&toy, configs[i], 2);
        assert_int_equal(shape_last(toy.model->graph.parameters.items[0]->shape), units[i]);
        toy_close(&toy);
    }
}

TEST(an_array_under_a_softmax_is_learnt_as_classes)
{
    Toy toy;
    toy_open(&toy, VECTOR NUMBERS "model: [dense: {units: 3, activation: softmax}]", 2);
    assert_int_equal(toy.model->objectives.items[0].rule.kind, LOSS_CATEGORICAL_CROSSENTROPY);
    toy_close(&toy);
}

TEST(a_loss_hands_its_options_to_the_op_and_reads_before_its_link)
{
    Toy toy;
    toy_open(&toy, VECTOR NUMBERS "model: [dense: 3, activation: sigmoid]\ntraining: {loss: {huber: 2}}", 2);
    const Objective *objective = toy.model->objectives.items;
    assert_int_equal(objective->rule.kind, LOSS_HUBER);
    assert_near(objective->rule.parameter, 2, 0);
    assert_ptr_equal(objective->output, toy.model->graph.layers.items[1].output);
    assert_false(objective_has_flags(objective));
    toy_close(&toy);

    toy_open(&toy,
             VECTOR NUMBERS "model: [dense: 3, activation: sigmoid]\n"
                            "training: {loss: {binary_crossentropy: 0.25}}",
             2);
    objective = toy.model->objectives.items;
    assert_int_equal(objective->rule.kind, LOSS_BINARY_CROSSENTROPY);
    assert_near(objective->rule.smoothing, 0.25, 0);
    assert_ptr_equal(objective->output, toy.model->graph.layers.items[0].output);
    assert_true(objective_has_flags(objective));
    toy_close(&toy);
}

static const float *starting_weights(Toy *toy, int parameter)
{
    float *weights = toy_block(toy, BLOCK_WEIGHTS);
    assert_ok(model_initialize(toy->model, 0, weights, &toy->error), toy->error);
    return weights + toy->model->graph.parameters.items[parameter]->offset / 4;
}

static double mean_power(const float *values, int64_t count, int power)
{
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += pow(values[i], power);
    return total / (double)count;
}

TEST(kernels_start_with_the_variance_of_their_initializer)
{
    const char *names[] = {"glorot_uniform", "glorot_normal", "he_uniform", "he_normal", "lecun_normal"};
    const double variances[] = {2.0 / (27 + 3600), 2.0 / (27 + 3600), 2.0 / 27, 2.0 / 27, 1.0 / 27};
    for (int i = 0; i < COUNT_OF(names); i++) {
        Toy toy;
        Text config = {0};
        text_format(&config,
                    IMAGE NUMBERS "model: [conv2d: {filters: 400, kernel_size: 3, kernel_initializer: %s}, "
                                  "flatten, dense: 3]",
                    names[i]);
        toy_open(&toy, config.bytes, 1);
        assert_near(mean_power(starting_weights(&toy, 0), 10800, 2) / variances[i], 1, 0.04);
        text_free(&config);
        toy_close(&toy);
    }
}

TEST(recurrent_kernels_start_orthogonal_and_well_mixed)
{
    const int64_t units = 50, gates = 4 * units;
    Toy toy;
    toy_open(&toy, RAGGED NUMBERS "model: [lstm: 50, dense: 3]", 2);
    const float *kernel = starting_weights(&toy, 1), *bias = starting_weights(&toy, 2);
    for (int64_t a = 0; a < units; a++) {
        for (int64_t b = 0; b <= a; b++) {
            double product = 0;
            for (int64_t i = 0; i < gates; i++)
                product += (double)kernel[a * gates + i] * kernel[b * gates + i];
            assert_near(product, a == b, 1e-5);
        }
    }
    /* The fourth moment of a uniformly random rotation's entries, as of a normal distribution's. */
    assert_near(mean_power(kernel, units * gates, 4) * (double)(gates * gates), 3, 0.25);
    for (int64_t i = 0; i < gates; i++)
        assert_near(bias[i], i / units == 1, 0);
    toy_close(&toy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(default_names_step_around_given_ones),
        cmocka_unit_test(auto_units_fit_the_target),
        cmocka_unit_test(an_array_under_a_softmax_is_learnt_as_classes),
        cmocka_unit_test(a_loss_hands_its_options_to_the_op_and_reads_before_its_link),
        cmocka_unit_test(kernels_start_with_the_variance_of_their_initializer),
        cmocka_unit_test(recurrent_kernels_start_orthogonal_and_well_mixed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
