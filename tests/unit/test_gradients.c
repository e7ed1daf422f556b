/*
 * Every layer's gradient against finite differences, and against itself however a batch is cut up or padded.
 */
#include "engine/core/random.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"
#include "tests/support/toy_models.h"

enum { EXAMPLES = 6 };

static float *copy_gradients(Toy *toy)
{
    return region_copy(&toy->region, toy_block(toy, BLOCK_GRADIENTS),
                       (size_t)toy->model->graph.trainable_bytes);
}

static double loss_when_moved(Toy *toy, const Parameter *parameter, const float *direction, float distance)
{
    const size_t count = (size_t)shape_count(parameter->shape);
    float *weights = toy_block(toy, BLOCK_WEIGHTS) + parameter->offset / 4;
    float *before = region_copy(&toy->region, weights, count * sizeof(float));
    for (size_t at = 0; at < count; at++)
        weights[at] += distance * direction[at];
    double loss = toy_step(toy, 0);
    memcpy(weights, before, count * sizeof(float));
    return loss;
}

/* Along a random direction. Kinks spoil long steps and rounding short ones, so the better of two counts. */
static void check_parameter(Toy *toy, const Parameter *parameter, const float *gradient, uint64_t seed,
                            int model)
{
    const int64_t count = shape_count(parameter->shape);
    float *direction = NEW_ARRAY(&toy->region, float, count);
    double slope = 0, norm = 0, miss = INFINITY;
    for (int64_t at = 0; at < count; at++) {
        direction[at] = (float)(2 * random_fraction(random_mix(seed, (uint64_t)at)) - 1);
        slope += (double)direction[at] * gradient[at];
        norm += (double)gradient[at] * gradient[at];
    }
    if (norm == 0 && parameter->in_product)
        fail_msg("model %d: %s has no effect on the loss", model, parameter->path);
    const float distances[] = {4e-3f, 5e-4f};
    for (int i = 0; i < COUNT_OF(distances); i++) {
        double rise = loss_when_moved(toy, parameter, direction, distances[i]) -
                      loss_when_moved(toy, parameter, direction, -distances[i]);
        miss = fmin(miss, fabs(rise / (2 * distances[i]) - slope));
    }
    if (!(miss <= 5e-3 * sqrt(norm) + 4e-5))
        fail_msg("model %d, %s: slope %g is off by %g", model, parameter->path, slope, miss);
}

static void check_finite_differences(const char *const *models)
{
    for (int model = 0; models[model]; model++) {
        Toy toy;
        toy_open(&toy, models[model], EXAMPLES);
        toy_step(&toy, 0);
        const float *gradients = copy_gradients(&toy);
        for (int64_t i = 0; i < toy.model->graph.parameters.count; i++) {
            const Parameter *parameter = toy.model->graph.parameters.items[i];
            for (uint64_t seed = 0; parameter->trainable && seed < 3; seed++)
                check_parameter(&toy, parameter, gradients + parameter->offset / 4, random_mix(seed, 1),
                                model);
        }
        toy_close(&toy);
    }
}

TEST(gradients_match_finite_differences)
{
    check_finite_differences(toy_models);
}

/* It is no toy model, since its many rows would take minutes on the stand-in for a GPU. */
TEST(a_long_sequence_computes_norms_and_activations_again_for_the_same_gradient)
{
    check_finite_differences(
        (const char *[]){"inputs: {x: {shape: [2048, 3]}}\ntargets: {y: {shape: [3]}}\n"
                         "model: [dense: 3, layer_norm: {name: n}, dense: {units: 3, activation: gelu}, "
                         "dense: {name: b, units: 3},"
                         "        dense: {name: c, from: n, units: 3}, add: [n, b, c], global_average_pool]",
                         NULL});
}

TEST(a_shared_weight_gets_the_gradient_of_every_use)
{
    for (int model = 0; toy_sharing_models[model]; model++) {
        Toy toy;
        assert_ok(toy_build(&toy, toy_sharing_models[model], EXAMPLES), toy.error);
        bool shares = false;
        for (int64_t i = 0; i < toy.model->graph.parameters.count; i++)
            shares |= toy.model->graph.parameters.items[i]->uses > 1;
        if (!shares)
            fail_msg("model %d shares no weight", model);
        toy_close(&toy);
    }
    check_finite_differences(toy_sharing_models);
}

TEST(a_shared_weight_is_counted_and_penalised_once)
{
#define WITH_L2(l2)                                           \
    "inputs: {x: {shape: [3]}}\ntargets: {y: {shape: [3]}}\n" \
    "model: [dense: {name: a, units: 3, l2: " #l2 "}, dense: {shares: a, units: 3, l2: " #l2 "}]"
    Toy plain, penalised;
    toy_open(&plain, WITH_L2(0), EXAMPLES);
    toy_open(&penalised, WITH_L2(0.5), EXAMPLES);
    assert_int_equal(model_parameter_count(plain.model, false), 3 * 3 + 3);
    const float *kernel = toy_block(&plain, BLOCK_WEIGHTS);
    double squares = 0;
    for (int at = 0; at < 3 * 3; at++)
        squares += (double)kernel[at] * kernel[at];
    assert_near(toy_step(&penalised, 0) - toy_step(&plain, 0), 0.5 * squares, 1e-5);
    toy_close(&plain);
    toy_close(&penalised);
}

static bool toy_models_use(const Kind *layer_kind)
{
    bool used = false;
    for (int model = 0; !used && toy_models[model]; model++) {
        Toy toy;
        assert_ok(toy_build(&toy, toy_models[model], EXAMPLES), toy.error);
        for (int64_t i = 0; i < toy.model->graph.layers.count; i++)
            used |= toy.model->graph.layers.items[i].choice->kind == layer_kind;
        toy_close(&toy);
    }
    return used;
}

TEST(every_layer_has_its_gradient_checked)
{
    for (const Kind *const *kind = layer_kinds; *kind; kind++)
        if (!toy_models_use(*kind))
            fail_msg("no model in tests/support/toy_models.c uses the layer %s", (*kind)->name);
}

static void assert_same_step(Toy *toy, double loss, const float *gradients, int model)
{
    assert_ok(toy_start(toy), toy->error);
    assert_near(toy_step(toy, 0), loss, 2e-6 * loss);
    const float *again = toy_block(toy, BLOCK_GRADIENTS);
    for (int64_t at = 0; at < toy->model->graph.trainable_bytes / 4; at++)
        if (!(fabsf(again[at] - gradients[at]) <= 2e-6f + 2e-5f * fabsf(gradients[at])))
            fail_msg("model %d: gradient %d is %g, not %g", model, (int)at, again[at], gradients[at]);
}

/* A micro-batch of one example has almost no padding and no neighbours. Dropout must not notice either. */
static void check_partitions(const char *const *models)
{
    const Partition partitions[] = {{1, 0}, {4, 0}, {EXAMPLES, 4}, {2, 1}};
    for (int model = 0; models[model]; model++) {
        Toy toy;
        toy_open(&toy, models[model], EXAMPLES);
        const double loss = toy_step(&toy, 0);
        const float *gradients = copy_gradients(&toy);
        for (int i = 0; !toy.model->graph.mixes_examples && i < COUNT_OF(partitions); i++) {
            toy.request.partition = partitions[i];
            assert_same_step(&toy, loss, gradients, model);
        }
        toy_close(&toy);
    }
}

TEST(micro_batches_and_chunks_change_no_gradient)
{
    check_partitions(toy_models);
}

TEST(micro_batches_and_chunks_change_no_shared_gradient)
{
    check_partitions(toy_sharing_models);
}

TEST(batch_size_changes_no_score)
{
    for (int model = 0; toy_models[model]; model++) {
        Toy toy;
        toy_open(&toy, toy_models[model], EXAMPLES);
        const double loss = toy_score(&toy, "loss");
        for (toy.request.batch_size = 1; toy.request.batch_size < EXAMPLES; toy.request.batch_size += 3) {
            assert_ok(toy_start(&toy), toy.error);
            assert_near(toy_score(&toy, "loss"), loss, 2e-6 * loss);
        }
        toy_close(&toy);
    }
}

/* The same sequences, under a field that says they could be longer, get one more step of padding. */
TEST(padding_changes_no_batch_statistic)
{
#define WITH_STEPS(steps)                                                                   \
    "inputs: {x: {shape: [" #steps ", 1], timeline: n}}\ntargets: {y: {shape: [2]}}\n"      \
    "model: [conv1d: {filters: 3, kernel_size: 4, strides: 2, padding: same}, batch_norm, " \
    "time_distributed: [dense: 2, batch_norm], global_average_pool]"
    Toy tight, loose;
    toy_open(&tight, WITH_STEPS(7), EXAMPLES);
    toy_open(&loose, WITH_STEPS(8), EXAMPLES);
    for (int64_t example = 0; example < EXAMPLES; example++) {
        loose.lengths[0][example] = tight.lengths[0][example];
        memcpy((float *)loose.values[0] + 8 * example, (float *)tight.values[0] + 7 * example,
               7 * sizeof(float));
    }
    const double loss = toy_step(&tight, 0);
    assert_same_step(&loose, loss, toy_block(&tight, BLOCK_GRADIENTS), 0);
    toy_close(&tight);
    toy_close(&loose);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(a_long_sequence_computes_norms_and_activations_again_for_the_same_gradient),
        cmocka_unit_test(every_layer_has_its_gradient_checked),
        cmocka_unit_test(a_shared_weight_gets_the_gradient_of_every_use),
        cmocka_unit_test(a_shared_weight_is_counted_and_penalised_once),
        cmocka_unit_test(micro_batches_and_chunks_change_no_gradient),
        cmocka_unit_test(micro_batches_and_chunks_change_no_shared_gradient),
        cmocka_unit_test(batch_size_changes_no_score),
        cmocka_unit_test(padding_changes_no_batch_statistic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
