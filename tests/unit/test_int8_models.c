/* Streamlining, calibrating and rounding, on small models of every kind. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/convert/int8/lookup.h"
#include "engine/convert/int8/streamline.h"
#include "engine/convert/int8/weights.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"
#include "tests/support/toy_models.h"

enum { EXAMPLES = 24 };

#define VECTOR "inputs: {x: {shape: [5]}}\ntargets: {y: {shape: [3]}}\nmodel: "
#define IMAGE "inputs: {x: {shape: [6, 6, 2]}}\ntargets: {y: {shape: [3]}}\nmodel: "
#define RAGGED "inputs: {x: {shape: [9, 3], timeline: n}}\ntargets: {y: {shape: [3]}}\nmodel: "

/* Another model over the toy's data, with a runner whose weights are yet to be filled. */
typedef struct {
    Model *model;
    Runner *runner;
    void *weights;
} Twin;

static Twin twin_open(Toy *toy, ChoiceList layers, const Tree *quantization, RunnerRequest request)
{
    ModelSpec model_spec = toy->model->model_spec;
    model_spec.layers = layers;
    model_spec.quantization = quantization;
    Twin twin = {model_build(&model_spec, &toy->error)};
    assert_ok(twin.model, toy->error);
    request.model = twin.model;
    request.optimizer = NULL;
    twin.runner = runner_open(&request, &toy->error);
    assert_ok(twin.runner, toy->error);
    twin.weights = runner_borrow(twin.runner, BLOCK_WEIGHTS, &toy->error);
    return twin;
}

static void twin_close(Twin *twin)
{
    runner_close(twin->runner);
    model_free(twin->model);
}

typedef struct {
    Toy *toy;
    NumberList values;
} Collected;

/* The predictions of real rows. */
static bool collect(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    Collected *collected = context;
    const Model *model = collected->toy->model;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const TargetOutcome *target = &outcome->targets[i];
        const int64_t width = shape_last(model->objectives.items[i].output->shape);
        for (int64_t row = 0; row < outcome->count * target->rows; row++) {
            const int64_t example = row / target->rows,
                          step = row % target->rows * target->steps / target->rows;
            for (int64_t c = 0; c < width && (!target->lengths || step < target->lengths[example]); c++)
                APPEND(&collected->toy->region, collected->values, target->predictions[row * width + c]);
        }
    }
    return true;
}

/* A decoder writes sentences and a segmenter classes, so only their loss shows a small change. */
static bool is_judged_by_loss(const Model *model)
{
    return model->graph.decoder || field_is_mask(model->objectives.items[0].target);
}

static NumberList outputs_of(Toy *toy, Runner *runner, const Model *model)
{
    Collected collected = {toy};
    if (!is_judged_by_loss(model)) {
        assert_ok(runner_predict(runner, SPLIT_TEST, collect, &collected, &toy->error), toy->error);
        return collected.values;
    }
    Scorer *scorer = scorer_new(model->objectives, NULL, SPLIT_TEST, true);
    assert_ok(runner_evaluate(runner, SPLIT_TEST, scorer, &toy->error), toy->error);
    APPEND(&toy->region, collected.values, scorer_scores(&toy->region, scorer).items[0].value);
    scorer_free(scorer);
    return collected.values;
}

/*
 * The size of the difference between the twin's outputs and the toy's, as a share of the size of the toy's.
 */
static double distance(Toy *toy, const Twin *twin)
{
    const NumberList ours = outputs_of(toy, toy->runner, toy->model),
                     its = outputs_of(toy, twin->runner, twin->model);
    double difference = 0, size = 0;
    assert_int_equal(its.count, ours.count);
    for (int64_t i = 0; i < ours.count; i++) {
        difference += pow(its.items[i] - ours.items[i], 2);
        size += pow(ours.items[i], 2);
    }
    return sqrt(difference / size);
}

/* Checks that streamlining changes no prediction, and names the layers that remain. */
static Label remaining_layers(const char *config)
{
    Toy toy;
    ChoiceList layers;
    toy_open(&toy, config, EXAMPLES);
    const LayerDecisions decisions = streamline_plan(&toy.region, toy.model, (TextList){0});
    assert_ok(streamline_layers(&toy.region, toy.model, decisions, &layers, &toy.error), toy.error);
    Twin plain = twin_open(&toy, layers, NULL, toy.request);
    streamline_weights(toy.model, toy_block(&toy, BLOCK_WEIGHTS), decisions, plain.model, plain.weights);
    assert_near(distance(&toy, &plain), 0, 1e-5);
    Label names = {""};
    for (int64_t i = 0; i < plain.model->graph.layers.count; i++) {
        const size_t length = strlen(names.text);
        snprintf(names.text + length, sizeof names.text - length, "%s%s", i ? " " : "",
                 plain.model->graph.layers.items[i].name);
    }
    twin_close(&plain);
    toy_close(&toy);
    return names;
}

#define assert_remain(config, names) assert_string_equal(remaining_layers(config).text, names)

TEST(streamlining_changes_no_model)
{
    for (const char *const *config = toy_models; *config; config++)
        assert_true(*remaining_layers(*config).text);
}

TEST(batch_norm_folds_into_the_sums_before_it)
{
    assert_remain(VECTOR
                  "[dense: 4, dropout: 0.5, batch_norm, batch_norm: {scale: false, center: false}, dense: 3]",
                  "dense_1 dense_2");
    assert_remain(IMAGE
                  "[random_flip, random_translation: 0.1, conv2d: {filters: 4, kernel_size: 3, groups: 2, "
                  "padding: same, use_bias: false}, batch_norm, activation: relu, flatten, dense: 3]",
                  "conv2d_1 activation_1 flatten_1 dense_1");
    assert_remain(RAGGED "[time_distributed: [dropout: 0.1, dense: 4, batch_norm], gru: 3]",
                  "time_distributed_1 dense_1 gru_1");
    assert_remain(VECTOR "[dense: 3, batch_norm: {name: n}, dropout: {name: d, rate: 0.1}, dense: 3, "
                         "add: {from: [dense_2, d, n]}]",
                  "dense_1 dense_2 add_1");
}

TEST(batch_norm_stays_where_folding_would_not_be_exact)
{
    assert_remain(VECTOR "[dense: {units: 4, activation: relu}, batch_norm, dense: 3]",
                  "dense_1 batch_norm_1 dense_2");
    assert_remain(VECTOR "[dense: {units: 4, activation: gelu}, batch_norm, dense: 3]",
                  "dense_1 batch_norm_1 dense_2");
    assert_remain(VECTOR "[batch_norm, dense: 3]", "batch_norm_1 dense_1");
    assert_remain(VECTOR "[dense: 3, batch_norm, add: {from: [dense_1, batch_norm_1]}]",
                  "dense_1 batch_norm_1 add_1");
    assert_remain(VECTOR "[dense: 3, dropout: 0.1, batch_norm, add: {from: [dropout_1, batch_norm_1]}]",
                  "dense_1 batch_norm_1 add_1");
    assert_remain(RAGGED "[dense: 4, time_distributed: [batch_norm], gru: 3]",
                  "dense_1 time_distributed_1 batch_norm_1 gru_1");
}

TEST(outputs_and_wiring_keep_the_layers_that_they_need)
{
    assert_remain(VECTOR "[dense: 3, batch_norm]", "dense_1 batch_norm_1");
    assert_remain(VECTOR "[dense: 3, dropout: 0.1, dropout: 0.1]", "dense_1 dropout_2");
    assert_remain(RAGGED "[time_distributed: [dropout: 0.1, dropout: 0.1], gru: 3]",
                  "time_distributed_1 dropout_2 gru_1");
    assert_remain(VECTOR
                  "[dropout: 0.1, dense: {name: x, units: 2}, concatenate: {from: [x, dropout_1]}, dense: 3]",
                  "dropout_1 x concatenate_1 dense_1");
    assert_remain("inputs: {x: {shape: [5]}}\ntargets: {p: {shape: [3]}, q: {shape: [3]}}\n"
                  "model: [dense: {name: p, units: 3}, batch_norm, dense: {name: q, units: 3}]",
                  "p batch_norm_1 q");
}

/* `frames` cuts time_distributed into chunks, unless it is 0. */
static Sites sites_of(Toy *toy, int64_t frames)
{
    Subset subset = subset_of(&toy->dataset);
    RunnerRequest request = toy->request;
    request.dataset = &subset.dataset;
    request.partition = (Partition){frames > 0, frames};
    calibration_prepare(&subset, &request);
    Twin twin = twin_open(toy, toy->model->model_spec.layers, NULL, request);
    memcpy(twin.weights, toy_block(toy, BLOCK_WEIGHTS), (size_t)toy->model->graph.weight_bytes);
    Sites sites = {0};
    assert_ok(
        calibration_run(&toy->region, twin.runner, toy->model, &subset, SPLIT_TRAIN, &sites, &toy->error),
        toy->error);
    twin_close(&twin);
    return sites;
}

static Twin int8_twin(Toy *toy)
{
    const Sites sites = sites_of(toy, 0);
    TextList layers = {0};
    for (int64_t i = 0; i < sites.count; i++)
        APPEND(&toy->region, layers, sites.items[i].kernel->layer);
    Twin twin = twin_open(toy, toy->model->model_spec.layers, sites_quantization(&toy->region, sites, layers),
                          toy->request);
    quantize_weights(toy->model, toy_block(toy, BLOCK_WEIGHTS), sites, twin.model, twin.weights);
    return twin;
}

static void check_int8_stays_near(const char *const *models)
{
    for (const char *const *config = models; *config; config++) {
        Toy toy;
        toy_open(&toy, *config, EXAMPLES);
        Twin twin = int8_twin(&toy);
        for (int64_t i = 0; i < twin.model->graph.parameters.count; i++) {
            const Parameter *parameter = twin.model->graph.parameters.items[i];
            assert_int_equal(parameter->type, parameter->in_product ? TYPE_I8 : TYPE_F32);
        }
        const double found = distance(&toy, &twin);
        if (!(found > 0 && found < (is_judged_by_loss(twin.model) ? 0.002 : 0.03)))
            fail_msg("a distance of %g for %s", found, *config);
        twin_close(&twin);
        toy_close(&toy);
    }
}

TEST(every_kernel_of_every_model_becomes_int8_and_stays_near)
{
    check_int8_stays_near(toy_models);
    check_int8_stays_near(toy_sharing_models);
}

static float *parameter_of(Toy *toy, const char *path)
{
    return floats_to_write(toy_block(toy, BLOCK_WEIGHTS), graph_find_parameter(&toy->model->graph, path));
}

/* The inputs lie around 100 and batch norm brings them back, which sends the zeros of padding to -100. */
TEST(padding_does_not_widen_a_range)
{
    static const char *const configs[] = {
        RAGGED "[batch_norm, dense: 2, gru: 3]",
        RAGGED "[batch_norm, lstm: 3]",
        RAGGED "[time_distributed: [batch_norm, reshape: [3, 1], dense: 2, flatten], gru: 3]",
    };
    for (int64_t i = 0; i < 2 * COUNT_OF(configs); i++) {
        Toy toy;
        toy_open(&toy, configs[i / 2], EXAMPLES);
        for (int64_t at = 0; at < (int64_t)EXAMPLES * 9 * 3; at++)
            ((float *)toy.values[0])[at] += 100;
        for (int c = 0; c < 3; c++)
            parameter_of(&toy, "batch_norm_1/moving_mean")[c] = 100;
        assert_near(255 * sites_of(&toy, i % 2 * 3).items[0].levels.scale, 2.5, 1);
        toy_close(&toy);
    }
}

TEST(a_convolution_is_calibrated_though_a_batch_norm_runs_inside_it)
{
    double scales[2];
    for (int normed = 0; normed < 2; normed++) {
        Toy toy;
        toy_open(&toy,
                 normed ? IMAGE "[conv2d: {filters: 4, kernel_size: 2}, batch_norm, flatten, dense: 3]"
                        : IMAGE "[conv2d: {filters: 4, kernel_size: 2}, flatten, dense: 3]",
                 EXAMPLES);
        const Sites sites = sites_of(&toy, 0);
        assert_int_equal(sites.count, 2);
        scales[normed] = sites.items[0].levels.scale;
        toy_close(&toy);
    }
    assert_true(scales[0] == scales[1]);
}

TEST(each_channel_has_its_scale_and_a_bias_of_whole_steps)
{
    Toy toy;
    toy_open(&toy, VECTOR "[dense: 3]", EXAMPLES);
    float *floats = parameter_of(&toy, "dense_1/kernel");
    for (int64_t row = 0; row < 5; row++) {
        floats[3 * row + 1] *= 1e-3f;
        floats[3 * row + 2] = 0;
    }
    Twin twin = int8_twin(&toy);
    const Parameter *kernel = graph_find_parameter(&twin.model->graph, "dense_1/kernel");
    const float *scales = floats_of(twin.weights, kernel->scales);
    const float *bias = floats_of(twin.weights, graph_find_parameter(&twin.model->graph, "dense_1/bias"));
    int largest[3] = {0};
    for (int64_t at = 0; at < 15; at++) {
        const int weight = (int)((const int8_t *)twin.weights)[kernel->offset + at];
        assert_near((float)weight * scales[at % 3], floats[at], 0.501 * scales[at % 3]);
        largest[at % 3] = (int)max64(largest[at % 3], abs(weight));
    }
    assert_memory_equal(largest, ((int[]){127, 127, 0}), sizeof largest);
    for (int c = 0; c < 3; c++) {
        const float step = kernel->input_scale * scales[c], steps = rintf(bias[c] / step);
        assert_true(steps * step == bias[c] && fabsf(steps) < 1 << 23);
        assert_near(bias[c], parameter_of(&toy, "dense_1/bias")[c], step);
    }
    twin_close(&twin);
    toy_close(&toy);
}

TEST(sums_that_could_pass_32_bits_are_noticed)
{
    Toy toy;
    toy_open(&toy, "inputs: {x: {shape: [70000]}}\ntargets: {y: {shape: [1]}}\nmodel: [dense: 1]", 2);
    const Site site = {graph_find_parameter(&toy.model->graph, "dense_1/kernel")};
    assert_false(site_can_overflow(&site, toy_block(&toy, BLOCK_WEIGHTS)));
    float *kernel = parameter_of(&toy, "dense_1/kernel");
    for (int64_t at = 0; at < 70000; at++)
        kernel[at] = 0.5f;
    assert_true(site_can_overflow(&site, toy_block(&toy, BLOCK_WEIGHTS)));
    toy_close(&toy);
}

TEST(nothing_is_folded_into_or_out_of_shared_weights)
{
    assert_remain(
        VECTOR "[dense: {name: a, units: 5}, batch_norm, dense: {shares: a, units: 5}, batch_norm, dense: 3]",
        "a batch_norm_1 dense_1 batch_norm_2 dense_2");
    assert_remain(VECTOR "[dense: 3, batch_norm: {name: n}, dense: 3, batch_norm: {shares: n}, dense: 3]",
                  "dense_1 n dense_2 batch_norm_1 dense_3");
    for (const char *const *config = toy_sharing_models; *config; config++)
        assert_true(*remaining_layers(*config).text);
}

TEST(a_reader_across_the_edge_of_a_block_keeps_its_values)
{
    assert_remain(VECTOR "[block: {name: b, layers: [dense: {name: d, units: 3}, batch_norm]}, add: [b, d]]",
                  "b d batch_norm_1 add_1");
    assert_remain(VECTOR "[block: {name: b, layers: [dense: {name: d, units: 3}]}, batch_norm: {name: n, "
                         "from: d}, add: [b, n]]",
                  "b d n add_1");
    assert_remain(VECTOR "[dense: 3, batch_norm: {name: n}, block: {name: b, layers: [dense: {name: d, "
                         "units: 3}, add: [d, n]]}]",
                  "dense_1 b d add_1");
    assert_remain(
        VECTOR "[block: {name: b, layers: [dropout: {name: o, rate: 0.1}, dense: 5]}, add: [b, o], dense: 3]",
        "b o dense_1 add_1 dense_2");
    assert_remain(VECTOR
                  "[block: {name: b, layers: [dense: {name: d, units: 3}, dense: {name: side, units: 3}, "
                  "dropout: {from: d, rate: 0.1}]}, add: [b, side]]",
                  "b d side dropout_1 add_1");
}

/* Each use has lengths of its own, and only the second has values around 100. */
TEST(a_shared_kernel_is_calibrated_on_every_use)
{
    Toy toy;
    toy_open(&toy,
             "inputs: {p: {shape: [9, 3], timeline: m}, q: {shape: [4, 3], timeline: n}}\ntargets: {y: "
             "{shape: [3]}}\n"
             "model: [gru: {name: a, from: p, units: 3}, gru: {name: b, from: q, shares: a, units: 3}, add: "
             "[a, b]]",
             EXAMPLES);
    for (int64_t at = 0; at < (int64_t)EXAMPLES * 4 * 3; at++)
        ((float *)toy.values[1])[at] += 100;
    assert_near(255 * sites_of(&toy, 0).items[0].levels.scale, 102, 2);
    toy_close(&toy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streamlining_changes_no_model),
        cmocka_unit_test(batch_norm_folds_into_the_sums_before_it),
        cmocka_unit_test(batch_norm_stays_where_folding_would_not_be_exact),
        cmocka_unit_test(outputs_and_wiring_keep_the_layers_that_they_need),
        cmocka_unit_test(every_kernel_of_every_model_becomes_int8_and_stays_near),
        cmocka_unit_test(padding_does_not_widen_a_range),
        cmocka_unit_test(a_convolution_is_calibrated_though_a_batch_norm_runs_inside_it),
        cmocka_unit_test(each_channel_has_its_scale_and_a_bias_of_whole_steps),
        cmocka_unit_test(sums_that_could_pass_32_bits_are_noticed),
        cmocka_unit_test(nothing_is_folded_into_or_out_of_shared_weights),
        cmocka_unit_test(a_reader_across_the_edge_of_a_block_keeps_its_values),
        cmocka_unit_test(a_shared_kernel_is_calibrated_on_every_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
