/* Each metric on small cases worked by hand. */
#include <stdlib.h>

#include "engine/metrics/scores.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"

typedef struct {
    Toy toy;
    Scorer *scorer;
} Bench;

static void open_bench(Bench *bench, const char *target, const char *last_layer, const char *metrics)
{
    Text config = {0};
    text_format(
        &config,
        "inputs: {x: {shape: [2, 2]}}\ntargets: {y: %s}\nmodel: [flatten, %s]\ntraining: {metrics: %s}",
        target, last_layer, metrics);
    assert_ok(toy_build(&bench->toy, config.bytes, 1), bench->toy.error);
    text_free(&config);
    bench->scorer = scorer_new(bench->toy.model->objectives, &bench->toy.dataset, SPLIT_TEST, false);
}

static void close_bench(Bench *bench)
{
    scorer_free(bench->scorer);
    toy_close(&bench->toy);
}

static void add(Bench *bench, int64_t count, const float *predictions, const void *targets)
{
    static const float losses[32];
    Outcome outcome = {count, .targets = {{1, 1, NULL, losses, predictions, targets}}};
    assert_ok(scorer_add(bench->scorer, &outcome, &bench->toy.error), bench->toy.error);
}

static double score(Bench *bench, const char *name)
{
    const Score *found = scores_find(scorer_scores(&bench->toy.region, bench->scorer), name);
    return found ? found->value : NAN;
}

TEST(errors_are_means_over_examples_not_batches)
{
    Bench bench;
    open_bench(&bench, "{shape: [1]}", "dense: 1", "[mse, rmse, mae, mape, r2]");
    add(&bench, 2, (float[]){2, 1}, (float[]){1, 2});
    add(&bench, 1, (float[]){2}, (float[]){6});
    assert_near(score(&bench, "mse"), 6, 1e-12);
    assert_near(score(&bench, "rmse"), sqrt(6), 1e-12);
    assert_near(score(&bench, "mae"), 2, 1e-12);
    assert_near(score(&bench, "mape"), 100 * (1 + 0.5 + 4.0 / 6) / 3, 1e-10);
    assert_near(score(&bench, "r2"), 1 - 18.0 / 14, 1e-12);
    close_bench(&bench);
}

TEST(metrics_are_in_the_users_units_unless_scaled)
{
    Bench bench;
    open_bench(&bench, "{shape: [2]}", "dense: 2", "[mae, scaled_mae, scaled_mse]");
    Field *target = &bench.toy.dataset.schema.fields.items[1];
    target->scale = (NumberList){(double[]){10, 100}, 2};
    target->shift = (NumberList){(double[]){5, 7}, 2};
    add(&bench, 1, (float[]){1, 0}, (float[]){0, 2});
    assert_near(score(&bench, "mae"), 105, 1e-12);
    assert_near(score(&bench, "scaled_mae"), 1.5, 1e-12);

    Field fields[] = {bench.toy.dataset.schema.fields.items[0], *target};
    fields[1].scale = (NumberList){(double[]){5, 200}, 2};
    scorer_reset(bench.scorer);
    scorer_use_scales(bench.scorer, &(Schema){{fields, 2}, 1});
    add(&bench, 1, (float[]){1, 0}, (float[]){0, 2});
    assert_near(score(&bench, "scaled_mse"), (4 + 1) / 2.0, 1e-12);
    assert_near(score(&bench, "loss"), (4 + 1) / 2.0, 1e-6);
    close_bench(&bench);
}

TEST(two_classes_score_the_positive_one_and_count_ties_as_half)
{
    Bench bench;
    open_bench(&bench, "{classes: 2}", "dense: auto", "[accuracy, precision, recall, f1, auc]");
    add(&bench, 6, (float[]){0.9f, 0.6f, 0.4f, 0.4f, 0.3f, 0.1f}, (int32_t[]){1, 0, 1, 0, 1, 0});
    assert_near(score(&bench, "accuracy"), 0.5, 1e-12);
    assert_near(score(&bench, "precision"), 0.5, 1e-12);
    assert_near(score(&bench, "recall"), 1.0 / 3, 1e-12);
    assert_near(score(&bench, "f1"), 0.4, 1e-12);
    assert_near(score(&bench, "auc"), (3 + 1.5 + 1) / 9, 1e-12);
    assert_near(scorer_best_threshold(bench.scorer, 0), 0.2, 1e-7);
    close_bench(&bench);
}

TEST(more_classes_average_over_those_that_occur)
{
    Bench bench;
    open_bench(&bench, "{classes: 4}", "dense: auto", "[accuracy, precision, recall, f1, top_k_accuracy: 2]");
    add(&bench, 4, (float[]){.7f, .2f, .1f, 0, .5f, .4f, .1f, 0, .1f, .8f, .1f, 0, .6f, .3f, .1f, 0},
        (int32_t[]){0, 1, 1, 2});
    assert_near(score(&bench, "accuracy"), 0.5, 1e-12);
    assert_near(score(&bench, "top_k_accuracy"), 0.75, 1e-12);
    assert_near(score(&bench, "precision"), (1.0 / 3 + 1 + 0) / 3, 1e-12);
    assert_near(score(&bench, "recall"), (1 + 0.5 + 0) / 3, 1e-12);
    assert_near(score(&bench, "f1"), (0.5 + 2.0 / 3 + 0) / 3, 1e-12);
    close_bench(&bench);
}

TEST(exported_sums_merge_into_the_same_scores)
{
    Bench first, second;
    open_bench(&first, "{classes: 2}", "dense: auto", "[accuracy, auc]");
    open_bench(&second, "{classes: 2}", "dense: auto", "[accuracy, auc]");
    assert_true(isnan(score(&first, "accuracy")) && isnan(score(&first, "auc")));
    add(&first, 2, (float[]){0.9f, 0.6f}, (int32_t[]){1, 0});
    add(&second, 2, (float[]){0.4f, 0.1f}, (int32_t[]){1, 0});
    int64_t bytes;
    Error error;
    void *block = scorer_export(first.scorer, &bytes, &error);
    assert_ok(scorer_merge(second.scorer, block, bytes, &error), error);
    assert_near(score(&second, "auc"), 0.75, 1e-12);
    assert_near(score(&second, "accuracy"), 0.5, 1e-12);
    assert_fails(scorer_merge(second.scorer, block, bytes - 8, &error), error, STATUS_DATA, "do not fit");
    free(block);
    close_bench(&first);
    close_bench(&second);
}

static double sentence_score(const char *name, const char *const *pairs, int count)
{
    const Metric *metric = (const Metric *)kind_find(metric_kinds, name);
    double sums[16] = {0};
    for (int i = 0; i < count; i += 2)
        metric->add(NULL, &(Sample){.sentence = pairs[i], .reference = pairs[i + 1]}, sums);
    return metric->value(&(Tally){.sums = sums});
}

TEST(bleu_clips_repeats_and_penalises_brevity)
{
    const char *pairs[] = {"a a b c d", "a b c d e f", "", "g h"};
    assert_near(sentence_score("bleu", pairs, 4),
                100 * exp(1 - 8.0 / 5) * pow(4.0 / 5 * 3 / 4 * 2 / 3 * 1 / 2, 0.25), 1e-10);
    assert_near(sentence_score("bleu", (const char *[]){"a b c", "a b c"}, 2), 0, 0);
}

TEST(rouge_l_is_the_mean_f1_of_common_subsequences)
{
    const char *pairs[] = {"a x b c", "a b y c d z", "", "g h"};
    assert_near(sentence_score("rouge_l", pairs, 4), 100 * (2 * 3.0 / 10 + 0) / 2, 1e-10);
}

TEST(wer_is_all_edits_over_all_true_words)
{
    const char *pairs[] = {"x a b y d", "a b c d e", "", "g h", "i j k", "j"};
    assert_near(sentence_score("wer", pairs, 6), (3.0 + 2 + 2) / (5 + 2 + 1), 1e-12);
}

TEST(the_spread_of_folds_is_their_standard_deviation_and_0_if_they_agree)
{
    Region region = {0};
    Scores folds[7] = {0};
    for (int k = 0; k < COUNT_OF(folds); k++) {
        APPEND(&region, folds[k], (Score){"accuracy", 1});
        APPEND(&region, folds[k], (Score){"mae", 10 + k});
    }
    const Scores spread = scores_spread(&region, folds, COUNT_OF(folds));
    assert_true(spread.items[0].value == 0);
    assert_near(spread.items[1].value, sqrt(28.0 / 6), 1e-12);
    region_free(&region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_are_means_over_examples_not_batches),
        cmocka_unit_test(metrics_are_in_the_users_units_unless_scaled),
        cmocka_unit_test(two_classes_score_the_positive_one_and_count_ties_as_half),
        cmocka_unit_test(more_classes_average_over_those_that_occur),
        cmocka_unit_test(exported_sums_merge_into_the_same_scores),
        cmocka_unit_test(bleu_clips_repeats_and_penalises_brevity),
        cmocka_unit_test(rouge_l_is_the_mean_f1_of_common_subsequences),
        cmocka_unit_test(wer_is_all_edits_over_all_true_words),
        cmocka_unit_test(the_spread_of_folds_is_their_standard_deviation_and_0_if_they_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
