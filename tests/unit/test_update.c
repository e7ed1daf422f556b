/* learning_rate_factor and the weights' moving average, against what plain runs imply. */
#include <stdio.h>

#include "tests/support/testing.h"
#include "tests/support/toy.h"

#define RAGGED "inputs: {x: {shape: [6, 3], timeline: n}}\ntargets: {y: {shape: [2]}}\n"

enum { EXAMPLES = 8 };

static float *copy_block(Toy *toy, Block block)
{
    return region_copy(&toy->region, toy_block(toy, block), (size_t)toy->model->graph.weight_bytes);
}

static bool take_step(Toy *toy, int64_t step, double learning_rate)
{
    Scorer *scorer = scorer_new(toy->model->objectives, &toy->dataset, SPLIT_TRAIN, true);
    const bool stepped =
        runner_start_pass(toy->runner, &(Pass){SPLIT_TRAIN, EXAMPLES}, scorer, &toy->error) &&
        runner_train_step(toy->runner, step, learning_rate, &toy->error) &&
        runner_settle(toy->runner, &toy->error);
    scorer_free(scorer);
    return stepped;
}

#define WITH_FACTORS(first, outer, inner)                                                                 \
    RAGGED "model: [dense: {name: first, units: 3, l2: 0.1, learning_rate_factor: " #first "}, "          \
           "block: {name: outer, residual: true, learning_rate_factor: " #outer ", layers: ["             \
           "time_distributed: [dense: {name: inner, units: 4, learning_rate_factor: " #inner "}], "       \
           "layer_norm: {name: norm}]}, dense: {name: last, units: 4}, dense: {shares: last, units: 4}, " \
           "global_average_pool, dense: {name: out, units: 2}]"

static Toy *stepped_toy(Region *region, const char *model, const char *optimizer, double learning_rate)
{
    Toy *toy = NEW(region, Toy);
    toy_open(toy, region_format(region, "%s\noptimizer: %s", model, optimizer), EXAMPLES);
    assert_ok(take_step(toy, 2, learning_rate), toy->error);
    return toy;
}

/* From the same weights, a layer with a factor must move as it does when the whole model has that rate. */
static void check_factors(const char *optimizer)
{
    static const struct {
        const char *layer;
        double factor;
    } layers[] = {{"first", 0}, {"outer", 0.5}, {"inner", 0.125}, {"norm", 0.5}, {"last", 1}, {"out", 1}};
    Region region = {0};
    Toy *scaled = stepped_toy(&region, WITH_FACTORS(0, 0.5, 0.25), optimizer, 0.1);
    const Graph *graph = &scaled->model->graph;
    int64_t compared = 0;
    for (int n = 0; n < COUNT_OF(layers); n++) {
        Toy *plain = stepped_toy(&region, WITH_FACTORS(1, 1, 1), optimizer, 0.1 * layers[n].factor);
        for (int64_t i = 0; i < graph->parameters.count; i++) {
            const Parameter *parameter = graph->parameters.items[i];
            if (!text_equal(parameter->layer, layers[n].layer))
                continue;
            for (int64_t at = 0; at < shape_count(parameter->shape); at++)
                assert_near(toy_block(scaled, BLOCK_WEIGHTS)[parameter->offset / 4 + at],
                            toy_block(plain, BLOCK_WEIGHTS)[parameter->offset / 4 + at], 1e-7);
            compared++;
        }
        toy_close(plain);
    }
    assert_int_equal(compared, graph->parameters.count);
    toy_close(scaled);
    region_free(&region);
}

TEST(a_factor_scales_the_step_and_the_decay_of_its_layers_alone)
{
    check_factors("{sgd: {momentum: 0.9, nesterov: true, weight_decay: 0.3, global_clipnorm: 0.01}}");
    check_factors("{rmsprop: {momentum: 0.5, clipvalue: 0.01}}");
    check_factors("{adamw: {weight_decay: 0.3, clipnorm: 0.01}}");
}

/* A momentum of 0 makes a plain run show the statistics of each batch, which is what an average takes. */
static void open_averaged(Toy *toy, double decay)
{
    const char *norm = decay > 0 ? "batch_norm" : "batch_norm: 0";
    char config[400];
    snprintf(config, sizeof config,
             RAGGED "model: [dense: 4, %s, dense: {name: frozen, units: 3, trainable: false}, %s, "
                    "global_average_pool, dense: 2]\noptimizer: {adam: {clipnorm: 1}}",
             norm, norm);
    assert_ok(toy_build(toy, config, EXAMPLES), toy->error);
    toy->request.average_decay = decay;
    assert_ok(toy_start(toy), toy->error);
}

TEST(the_average_weighs_every_step_by_its_age_and_leaves_training_alone)
{
    enum { STEPS = 12 };
    const double decay = 0.9;
    Toy plain, averaged;
    open_averaged(&plain, 0);
    open_averaged(&averaged, decay);
    const int64_t bytes = plain.model->graph.weight_bytes;
    assert_int_equal(runner_memory(averaged.runner)->weight_bytes,
                     runner_memory(plain.runner)->weight_bytes + bytes);
    const float *history[STEPS];
    for (int step = 0; step < STEPS; step++) {
        assert_ok(take_step(&plain, step, 0.05), plain.error);
        assert_ok(take_step(&averaged, step, 0.05), averaged.error);
        history[step] = copy_block(&plain, BLOCK_WEIGHTS);
        assert_memory_equal(toy_block(&averaged, BLOCK_RAW_WEIGHTS), history[step], (size_t)bytes);
        for (int64_t at = 0; at < bytes / 4; at++) {
            double sum = 0, weights = 0;
            for (int age = 0; age <= step; age++) {
                sum += pow(decay, age) * history[step - age][at];
                weights += pow(decay, age);
            }
            assert_near(toy_block(&averaged, BLOCK_WEIGHTS)[at], sum / weights, 1e-6);
        }
    }
    const Parameter *frozen = graph_find_parameter(&plain.model->graph, "frozen/kernel");
    assert_memory_equal(toy_block(&averaged, BLOCK_WEIGHTS) + frozen->offset / 4,
                        history[0] + frozen->offset / 4, (size_t)parameter_bytes(frozen));

    const double raw_loss = toy_score(&plain, "loss");
    memcpy(toy_block(&plain, BLOCK_WEIGHTS), toy_block(&averaged, BLOCK_WEIGHTS), (size_t)bytes);
    assert_true(toy_score(&averaged, "loss") == toy_score(&plain, "loss"));
    assert_true(toy_score(&averaged, "loss") != raw_loss);
    toy_close(&plain);
    toy_close(&averaged);
}

TEST(a_shared_batch_norm_averages_the_statistics_of_all_its_uses)
{
    Toy toy;
    assert_ok(
        toy_build(&toy,
                  "inputs: {p: {shape: [1]}, q: {shape: [1]}}\ntargets: {y: {shape: [1]}}\nmodel: ["
                  "batch_norm: {name: a, from: p}, batch_norm: {name: b, from: q, shares: a}, add: [a, b]]",
                  EXAMPLES),
        toy.error);
    toy.request.average_decay = 0.999;
    assert_ok(toy_start(&toy) && take_step(&toy, 0, 0.05), toy.error);
    double sum = 0;
    for (int at = 0; at < EXAMPLES; at++)
        sum += (double)((float *)toy.values[0])[at] + ((float *)toy.values[1])[at];
    const Parameter *mean = graph_find_parameter(&toy.model->graph, "a/moving_mean");
    assert_near(toy_block(&toy, BLOCK_WEIGHTS)[mean->offset / 4], sum / (2 * EXAMPLES), 1e-6);
    toy_close(&toy);
}

TEST(a_step_that_diverges_leaves_the_average_alone)
{
    Toy toy;
    open_averaged(&toy, 0.9);
    assert_ok(take_step(&toy, 0, 0.05) && take_step(&toy, 1, 0.05), toy.error);
    const float *before = copy_block(&toy, BLOCK_WEIGHTS);
    toy_block(&toy, BLOCK_RAW_WEIGHTS)[0] = NAN;
    assert_fails(take_step(&toy, 2, 0.05), toy.error, STATUS_DIVERGED, "at step 3");
    assert_memory_equal(toy_block(&toy, BLOCK_WEIGHTS), before, (size_t)toy.model->graph.weight_bytes);
    toy_close(&toy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_factor_scales_the_step_and_the_decay_of_its_layers_alone),
        cmocka_unit_test(the_average_weighs_every_step_by_its_age_and_leaves_training_alone),
        cmocka_unit_test(a_shared_batch_norm_averages_the_statistics_of_all_its_uses),
        cmocka_unit_test(a_step_that_diverges_leaves_the_average_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
