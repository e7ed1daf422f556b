/* The report's escaping, charts and evidence, and the event file for TensorBoard. */
#include <stdlib.h>
#include <unistd.h>

#include "engine/core/random.h"
#include "engine/naive/scores.h"
#include "engine/record/output_folder.h"
#include "engine/record/tensorboard.h"
#include "engine/report/chart.h"
#include "engine/report/report_data.h"
#include "engine/store/atomic_file.h"
#include "engine/store/checksum.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"

TEST(text_is_escaped_mended_and_cut)
{
    Text page = {0};
    html_format(&page, "<p a=\"%s\">%s %.2s %d %.1f%%", "\"'&", "<b>\x1b\xff\xc2\x85", "äöü", -3, 2.5);
    assert_string_equal(page.bytes, "<p a=\"&quot;&#39;&amp;\">&lt;b&gt;\uFFFD\uFFFD\uFFFD äö… -3 2.5%");
    text_free(&page);
}

TEST(a_line_breaks_where_a_value_is_not_finite)
{
    Text page = {0};
    Chart chart = chart_begin(&page, "", (ChartAxis){0, 4, .tight = true}, (ChartAxis){0.03, 0.97});
    const double values[] = {0, 0.5, NAN, 1, INFINITY};
    path_begin(&chart, "c0");
    for (int i = 0; i < COUNT_OF(values); i++)
        path_line_to(&chart, i, values[i]);
    path_end(&chart);
    assert_contains(page.bytes, "d=\"M0 2000h0L500 1000M1500 0h0\"");
    assert_contains(page.bytes, ">0.6</text>");
    text_free(&page);
}

static void assert_chart_holds(double a, double b, bool logarithmic)
{
    Text page = {0};
    ChartAxis axis = EMPTY_AXIS;
    axis_take(&axis, a);
    axis_take(&axis, b);
    axis.logarithmic = logarithmic;
    Chart chart = chart_begin(&page, "", axis, axis);
    assert_contains(page.bytes, "<text class=y");
    assert_true(page.length < 3000 && !strstr(page.bytes, "nan") && !strstr(page.bytes, "inf"));
    path_line_to(&chart, a, b);
    assert_true(chart.pen_down || !isfinite(a + b));
    text_free(&page);
}

TEST(an_axis_holds_any_values)
{
    assert_chart_holds(0, 0, false);
    assert_chart_holds(NAN, INFINITY, false);
    for (uint64_t seed = 0; seed < 500; seed++) {
        const double size = pow(10, 80 * random_fraction(random_mix(seed, 0)) - 40);
        const double apart = pow(10, 24 * random_fraction(random_mix(seed, 1)) - 20);
        assert_chart_holds(size, size * (1 + apart), seed % 2 && apart > 50);
        assert_chart_holds(-size, size * (apart - 1), false);
    }
}

static const ReportData *gather(Toy *toy, const char *config, int64_t examples)
{
    toy_open(toy, config, examples);
    ReportData *report_data =
        report_data_new(&toy->region, toy->model, &toy->dataset, SPLIT_TEST, &(Error){0});
    Scorer *scorer = scorer_new(toy->model->objectives, &toy->dataset, SPLIT_TEST, false);
    assert_ok(
        runner_evaluate_watched(toy->runner, SPLIT_TEST, scorer, report_data_add, report_data, &toy->error),
        toy->error);
    scorer_free(scorer);
    return report_data;
}

TEST(the_counts_of_flags_give_the_accuracy_and_the_area)
{
    Toy toy;
    const TargetReportData *target = gather(&toy,
                                            "inputs: {x: {shape: [5]}}\n"
                                            "targets: {y: {shape: [3]}}\n"
                                            "model: [dense: 3]\n"
                                            "training: {loss: binary_crossentropy, metrics: [accuracy, auc]}",
                                            200)
                                         ->targets.items;
    const double *counts = target->confusion;
    assert_near(counts[0] + counts[1] + counts[2] + counts[3], 600, 0);
    assert_near((counts[0] + counts[3]) / 600, toy_score(&toy, "accuracy"), 1e-12);
    double below = 0, pairs_in_order = 0;
    for (int bin = 0; bin < SCORE_BINS; below += target->curves[0][0][bin++])
        pairs_in_order += target->curves[0][1][bin] * (below + target->curves[0][0][bin] / 2);
    assert_near(pairs_in_order / below / (600 - below), toy_score(&toy, "auc"), 0.002);
    toy_close(&toy);
}

TEST(a_scatter_plot_takes_one_true_value_from_each_stretch)
{
    enum { STRETCH = 5, EXAMPLES = STRETCH * PANEL_POINTS };
    Toy toy;
    const ReportData *report_data =
        gather(&toy, "inputs: {x: {shape: [2]}}\ntargets: {y: {shape: [1]}}\nmodel: [dense: 1]", EXAMPLES);
    const float *truths = (const float *)toy.values[1];
    for (int place = 0; place < PANEL_POINTS; place++) {
        int matches = 0;
        for (int i = 0; i < STRETCH; i++)
            matches += report_data->targets.items[0].scatter[place].actual == truths[place * STRETCH + i];
        assert_int_equal(matches, 1);
    }
    toy_close(&toy);
}

TEST(the_mean_of_a_sequence_leaves_padding_out)
{
    enum { EXAMPLES = 30, STEPS = 6 };
    Toy toy;
    toy_open(&toy,
             "inputs: {x: {shape: [6, 2], timeline: t}}\ntargets: {y: {shape: [6, 1], timeline: t}}\n"
             "model: [dense: 1]\ntraining: {metrics: [mse]}",
             EXAMPLES);
    double count = 0, total = 0, squares = 0;
    for (int e = 0; e < EXAMPLES; e++) {
        for (int step = 0; step < toy.lengths[1][e]; step++, count++) {
            const double value = ((const float *)toy.values[1])[e * STEPS + step];
            total += value;
            squares += value * value;
        }
    }
    assert_true(count < EXAMPLES * STEPS);
    NaiveRequest request = {toy.model, {&(Dataset *){&toy.dataset}, 1}, 7, .splits[SPLIT_TEST] = true};
    APPEND(&toy.region, request.rivals, (Score){"test_mse", 0});
    NaiveScores scores = {0};
    assert_ok(naive_score(&toy.region, &request, &scores, &toy.error), toy.error);
    assert_int_equal(scores.count, 1);
    assert_near(scores.items[0].value, squares / count - pow(total / count, 2), 1e-6);
    assert_true(scores.items[0].beaten);
    toy_close(&toy);
}

/* The naive mse, or NAN if there is none, of targets that are 1 and 5 where the input is not all zeros. */
static double masked_mean_error(const char *layers)
{
    enum { EXAMPLES = 30, STEPS = 6 };
    Region region = {0};
    Toy toy;
    toy_open(&toy,
             region_format(&region,
                           "inputs: {x: {shape: [6, 2]}}\ntargets: {y: {shape: [6, 1]}}\n"
                           "model: [%s, dense: 1]\ntraining: {metrics: [mse]}",
                           layers),
             EXAMPLES);
    float *x = (float *)toy.values[0], *y = (float *)toy.values[1];
    for (int64_t step = 0; step < (int64_t)EXAMPLES * STEPS; step++) {
        y[step] = (float[]){100, 1, 5}[step % 3];
        x[2 * step] = 0;
        x[2 * step + 1] = (float)(step % 3);
    }
    NaiveRequest request = {toy.model, {&(Dataset *){&toy.dataset}, 1}, 7, .splits[SPLIT_TEST] = true};
    APPEND(&region, request.rivals, (Score){"test_mse", 0});
    NaiveScores scores = {0};
    assert_ok(naive_score(&region, &request, &scores, &toy.error), toy.error);
    const double error = scores.count > 0 ? scores.items[0].value : NAN;
    toy_close(&toy);
    region_free(&region);
    return error;
}

TEST(the_mean_of_a_sequence_leaves_masked_steps_out)
{
    assert_near(masked_mean_error("masking"), 4, 1e-6);
    assert_near(masked_mean_error(
                    "masking: {name: a}, masking: {name: b, from: x, mask_value: 9}, set_mask: [b, a, b]"),
                4, 1e-6);
    assert_near(masked_mean_error("masking: {name: a}, masking: {name: b, from: x}, add: [a, b]"), 4, 1e-6);
    assert_true(isnan(masked_mean_error("dense: 2, masking")));
}

TEST(the_checksum_is_a_masked_crc32c)
{
    const uint32_t check = 0xe3069283; /* the standard's, for these digits */
    assert_int_equal(masked_crc32c("123456789", 9), (uint32_t)((check >> 15 | check << 17) + 0xa282ead8));
    uint8_t long_run[2051]; /* enough to go through the tables, with some bytes left over */
    uint32_t crc = UINT32_MAX;
    for (int i = 0; i < COUNT_OF(long_run); i++) {
        crc ^= long_run[i] = (uint8_t)(i * i / 7);
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 1 ? crc >> 1 ^ 0x82f63b78 : crc >> 1;
    }
    assert_int_equal(masked_crc32c(long_run, sizeof long_run),
                     (uint32_t)((~crc >> 15 | ~crc << 17) + 0xa282ead8));
}

/* Checks the record's frame, and that its event is a time and then these bytes. Returns the next record. */
static const char *assert_record(const char *record, const char *expected, size_t count)
{
    uint64_t length;
    uint32_t checksum;
    memcpy(&length, record, 8);
    assert_int_equal(length, 9 + count);
    memcpy(&checksum, record + 8, 4);
    assert_int_equal(checksum, masked_crc32c(record, 8));
    assert_int_equal(record[12], 9);
    assert_memory_equal(record + 21, expected, count);
    memcpy(&checksum, record + 12 + length, 4);
    assert_int_equal(checksum, masked_crc32c(record + 12, length));
    return record + 16 + length;
}

TEST(the_event_file_is_made_anew_from_the_history)
{
    static const char history[] =
        "epoch,step,learning_rate,\"\n9,9,9,9,9\n\",seconds\n2,300,0.5,1,7.000\n3,45";
    static const char version[] = "\032\015brain.Event:2";
    /* Step 300, with loss 1, learning_rate 0.5 and epoch 2, as TensorBoard's own library encodes it. */
    static const char row[] = "\020\254\002*1\n\013\n\004loss\025\000\000\200?"
                              "\n\024\n\015learning_rate\025\000\000\000?\n\014\n\005epoch\025\000\000\000@";
    char folder[] = "/tmp/trainer-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    Region region = {0};
    Error error;
    Scores names = {0};
    APPEND(&region, names, (Score){"loss"});
    const char *history_path = path_in(&region, folder, HISTORY_FILE);
    const char *path = path_in(&region, folder, TENSORBOARD_FILE);
    assert_ok(atomic_file_save(history_path, history, sizeof history - 1, &error), error);
    TensorBoard board;
    assert_ok(tensorboard_open(&board, &region, folder, names, 0, &error), error);
    assert_ok(tensorboard_add(&board, &(HistoryRow){3, 450, .scores = names}, &error), error);
    tensorboard_close(&board);
    assert_ok(tensorboard_open(&board, &region, folder, names, 7, &error), error);
    tensorboard_close(&board);

    Text file = {0};
    assert_ok(file_read_if_present(path, &file, &error), error);
    assert_true(unlink(path) == 0 && unlink(history_path) == 0 && rmdir(folder) == 0);
    const char *second = assert_record(text_string(&file), version, sizeof version - 1);
    assert_ptr_equal(assert_record(second, row, sizeof row - 1), file.bytes + file.length);
    text_free(&file);
    region_free(&region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_escaped_mended_and_cut),
        cmocka_unit_test(a_line_breaks_where_a_value_is_not_finite),
        cmocka_unit_test(an_axis_holds_any_values),
        cmocka_unit_test(the_counts_of_flags_give_the_accuracy_and_the_area),
        cmocka_unit_test(a_scatter_plot_takes_one_true_value_from_each_stretch),
        cmocka_unit_test(the_mean_of_a_sequence_leaves_padding_out),
        cmocka_unit_test(the_mean_of_a_sequence_leaves_masked_steps_out),
        cmocka_unit_test(the_checksum_is_a_masked_crc32c),
        cmocka_unit_test(the_event_file_is_made_anew_from_the_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
