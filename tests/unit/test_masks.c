/* Masks in the engine: they move as their images do, pixels with no class count for nothing, and the losses.
 */
#include <stdio.h>

#include "engine/predict/row_losses.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"

enum { EXAMPLES = 8, SIDE = 12, PIXELS = SIDE * SIDE };

/*
 * The image is -1 where the mask is 0 and 1 where it is 1, and the model's logit is a multiple of the pixel.
 * So it is right wherever the mask has moved as the image has.
 */
static void open_mirror(Toy *toy, const char *layers, const char *training)
{
    char config[1024];
    snprintf(config, sizeof config,
             "inputs: {x: {shape: [12, 12, 1]}}\ntargets: {y: {classes: 2, shape: [12, 12]}}\n"
             "model: [%s dense: {units: auto, use_bias: false}]\ntraining: {%s}",
             layers, training);
    toy_open(toy, config, EXAMPLES);
    for (int at = 0; at < EXAMPLES * PIXELS; at++) {
        const int y = at / SIDE % SIDE, x = at % SIDE;
        const int32_t label = ((int32_t *)toy->values[1])[at] = x < 3 + at / PIXELS % 4 && y < 8;
        ((float *)toy->values[0])[at] = label ? 1 : -1;
    }
    *toy_block(toy, BLOCK_WEIGHTS) = 2;
}

static double training_score(Toy *toy, const char *name)
{
    Scorer *scorer = scorer_new(toy->model->objectives, &toy->dataset, SPLIT_TRAIN, true);
    assert_ok(runner_start_pass(toy->runner, &(Pass){SPLIT_TRAIN, EXAMPLES}, scorer, &toy->error) &&
                  runner_train_step(toy->runner, 0, 0, &toy->error) &&
                  runner_settle(toy->runner, &toy->error),
              toy->error);
    const Score *score = scores_find(scorer_scores(&toy->region, scorer), name);
    scorer_free(scorer);
    return score ? score->value : NAN;
}

/* Where an image is blended, the nearest pixel has less than half of the weight only at a corner. */
TEST(a_mask_moves_as_its_image_does)
{
    static const struct {
        const char *layers;
        double least;
    } cases[] = {
        {"random_flip,", 1},
        {"random_translation: {height_factor: 0.4, width_factor: 0, fill_mode: wrap},", 1},
        {"random_translation: 0.4,", 0.995},
        {"random_rotation: 0.5,", 0.995},
        {"random_zoom: {height_factor: 0.5, width_factor: 0.5, fill_mode: nearest},", 0.995},
        {"random_crop: {height: 7, width: 5},", 1},
        {"random_flip, zero_padding2d: 3, random_crop: 12, random_flip,", 1},
        {"up_sampling2d: 2, random_flip, max_pool2d: 2,", 1},
        {"random_flip, rescaling: 2, random_rotation: 0.2, random_crop: 8, random_flip,", 0.99},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Toy toy;
        open_mirror(&toy, cases[i].layers, "");
        const double accuracy = training_score(&toy, "accuracy");
        if (!(accuracy >= cases[i].least) || toy_score(&toy, "iou") != 1)
            fail_msg("%s gives an accuracy of %g in training", cases[i].layers, accuracy);
        toy_close(&toy);
    }
}

/* The zeros that come in have a logit of 0, and would cost log(2) each if they had a class. */
TEST(pixels_from_outside_have_no_class)
{
    Toy toy;
    open_mirror(&toy, "zero_padding2d: 5, random_crop: 12,", "");
    assert_near(toy_step(&toy, 0), log1p(exp(-2)), 1e-6);
    toy_close(&toy);
    open_mirror(&toy, "random_zoom: {height_factor: [1, 1], fill_mode: constant},", "");
    assert_true(toy_step(&toy, 0) < 0.2); /* three quarters are outside */
    toy_close(&toy);
}

/* Of 144 pixels, 100 have no class, 30 are 0 and 14 are 1. The model answers 1 for 4 of the 30 and 10 of
 * the 14. */
static void open_known_answers(Toy *toy, const char *training)
{
    open_mirror(toy, "", training);
    for (int at = 0; at < EXAMPLES * PIXELS; at++) {
        const int pixel = at % PIXELS;
        ((int32_t *)toy->values[1])[at] = pixel < 100 ? NO_CLASS : pixel >= 130;
        ((float *)toy->values[0])[at] = pixel < 104 || pixel >= 134 ? 1 : -1;
    }
}

TEST(scores_leave_out_the_pixels_with_no_class)
{
    const double sure = 1 / (1 + exp(-2)), unsure = 1 - sure;
    const double overlap = 10 * sure + 4 * unsure, predicted = 14 * sure + 30 * unsure;
    const struct {
        const char *training;
        double loss;
    } cases[] = {
        {"", -(36 * log(sure) + 8 * log(unsure)) / 44},
        {"loss: focal", -(36 * unsure * unsure * log(sure) + 8 * sure * sure * log(unsure)) / 44},
        {"loss: dice", 1 - 2 * overlap / (predicted + 14)},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Toy toy;
        open_known_answers(&toy, cases[i].training);
        assert_near(toy_score(&toy, "loss"), cases[i].loss, 1e-6);
        assert_near(toy_score(&toy, "accuracy"), 36.0 / 44, 1e-12);
        assert_near(toy_score(&toy, "iou"), (26.0 / 34 + 10.0 / 18) / 2, 1e-12);
        toy_close(&toy);
    }
}

static bool compare_losses(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    const Toy *toy = context;
    const TargetOutcome *target = &outcome->targets[0];
    float losses[2 * EXAMPLES * PIXELS];
    row_losses_of(toy->model->objectives.items, target, outcome->count * target->rows, losses);
    for (int64_t row = 0; row < outcome->count * target->rows; row++)
        assert_near(losses[2 * row], target->losses[2 * row], 1e-4);
    return true;
}

/* That is how the mean of several members is scored. */
TEST(losses_follow_from_the_predictions_as_the_ops_give_them)
{
    static const char *const losses[] = {"dice", "{dice: {pooled: true}}", "{focal: {label_smoothing: 0.1}}"};
    for (int i = 0; i < 2 * COUNT_OF(losses); i++) {
        char config[256];
        snprintf(config, sizeof config,
                 "inputs: {x: {shape: [4, 5, 2]}}\ntargets: {y: {classes: 3, shape: [4, 5]}}\n"
                 "model: [dense: {units: auto, activation: %s}]\ntraining: {loss: %s}",
                 i % 2 ? "sigmoid" : "softmax", losses[i / 2]);
        Toy toy;
        toy_open(&toy, config, EXAMPLES);
        Scorer *scorer = scorer_new(toy.model->objectives, &toy.dataset, SPLIT_TEST, false);
        assert_ok(runner_evaluate_watched(toy.runner, SPLIT_TEST, scorer, compare_losses, &toy, &toy.error),
                  toy.error);
        scorer_free(scorer);
        toy_close(&toy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_moves_as_its_image_does),
        cmocka_unit_test(pixels_from_outside_have_no_class),
        cmocka_unit_test(scores_leave_out_the_pixels_with_no_class),
        cmocka_unit_test(losses_follow_from_the_predictions_as_the_ops_give_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
