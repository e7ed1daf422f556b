/* trainer quantize */
#include "engine/jobs/quantize/quantize.h"

#include <string.h>

#include "cmd/cli/destination.h"
#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"
#include "engine/config/config.h"

static const Flag flags[] = {
    {"out", "FILE", "the model file to write", .letter = 'o', .required = true},
    {"data", "SOURCE", "calibrate and tune on this data, not on the model's training and validation rows"},
    {"metric", "NAME", "what the tolerance is about", .key = "quantize.metric"},
    {"tolerance", "T", "how much worse it may get: a share such as 0.01 or 1%, or 'absolute: 0.5'"},
    {0},
};

static bool read_tolerance(Invocation *invocation, Tolerance *tolerance, Error *error)
{
    const char *text = flag_value(invocation, "tolerance");
    if (!text)
        return true;
    const Tree *tree = strchr(text, ':') ? config_parse_value(&invocation->region, text, "--tolerance", error)
                                         : flag_tree(invocation, "tolerance", text);
    return tree && tolerance_read(&invocation->region, tree, tolerance, error);
}

static bool read_request(Invocation *invocation, ModelJob *job, QuantizeRequest *request, Error *error)
{
    const char *source = flag_value(invocation, "data");
    *request =
        (QuantizeRequest){.file = job->file,
                          .source = source ? command_source(invocation, source, "--data", error) : NULL,
                          .data = job->data,
                          .budget = job->settings.budget,
                          .seed = (uint64_t)job->settings.seed,
                          .path = flag_value(invocation, "out")};
    if (source && !request->source)
        return false;
    TRY(read_tolerance(invocation, &request->budget.tolerance, error));
    return destination_check(invocation, DESTINATION_QUANTIZED, request->path, error);
}

static Label bytes_or_nothing(int64_t bytes)
{
    return bytes ? format_bytes(bytes) : (Label){""};
}

static void show_decisions(LayerDecisions decisions)
{
    static const Style styles[] = {[LAYER_UNCHANGED] = STYLE_DIM,
                                   [LAYER_INT8] = STYLE_GOOD,
                                   [LAYER_FLOAT] = STYLE_WARNING,
                                   [LAYER_DROPPED] = STYLE_PLAIN};
    TextTable table = {"lllrrw"};
    table_add_headings(&table, (const char *[]){"layer", "kind", "fate", "before", "after", "why"});
    for (const LayerDecision *decision = decisions.items; decision < decisions.items + decisions.count;
         decision++) {
        table_add(&table, STYLE_NAME, "%*s%s", 2 * decision->depth, "", decision->layer);
        table_add(&table, STYLE_PLAIN, "%s", decision->kind);
        table_add(&table, styles[decision->treatment], "%s", layer_treatment_names[decision->treatment]);
        table_add(&table, STYLE_PLAIN, "%s", bytes_or_nothing(decision->bytes_before).text);
        table_add(&table, STYLE_PLAIN, "%s", bytes_or_nothing(decision->bytes_after).text);
        table_add(&table, STYLE_DIM, "%s", decision->reason);
    }
    table_print(&table);
}

/* The caller adds the row's last cell. */
static void add_comparison(TextTable *table, Style style, const char *name, Label before, Label after)
{
    table_add(table, style, "%s", name);
    table_add(table, style, "%s", before.text);
    table_add(table, style, "%s", after.text);
}

static void add_score(TextTable *table, const QuantizeReport *report, const Score *before, const Score *after)
{
    const bool budgeted = text_equal(before->name, report->metric);
    const double change = after->value - before->value;
    const Tolerance tolerance = report->tolerance;
    Text remark = {0};
    if (change == 0 || !isfinite(change))
        text_append(&remark, change == 0 ? "the same" : "");
    else if (tolerance.relative && before->value != 0)
        text_format(&remark, "%.2f%%", 100 * fabs(change / before->value));
    else
        text_format(&remark, "%.3g", fabs(change));
    if (change != 0 && isfinite(change))
        text_append(&remark, (change > 0) == before->higher_is_better ? " better" : " worse");
    if (budgeted)
        text_format(&remark, "; the tolerance is %g%s", tolerance.amount * (tolerance.relative ? 100 : 1),
                    tolerance.relative ? "%" : "");
    add_comparison(table, budgeted ? STYLE_BOLD : STYLE_PLAIN, before->name, format_score(before->value),
                   format_score(after->value));
    table_add(table, STYLE_PLAIN, "%s", text_string(&remark));
    text_free(&remark);
}

static void add_size(TextTable *table, const char *name, int64_t before, int64_t after)
{
    add_comparison(table, STYLE_PLAIN, name, format_bytes(before), format_bytes(after));
    table_add(table, STYLE_PLAIN, "%.0f%% of the size", 100 * (double)after / (double)before);
}

static void show_figures(const QuantizeReport *report)
{
    const Figures *before = &report->before, *after = &report->after;
    TextTable table = {"lrrl"};
    table_add_headings(&table, (const char *[]){"", "before", "after", ""});
    for (int64_t i = 0; i < before->scores.count; i++)
        add_score(&table, report, &before->scores.items[i], &after->scores.items[i]);
    add_size(&table, "weights", before->weight_bytes, after->weight_bytes);
    if (before->file_bytes && after->file_bytes)
        add_size(&table, "file", before->file_bytes, after->file_bytes);
    if (after->examples_per_second > 0) {
        add_comparison(&table, STYLE_PLAIN, "examples/s", format_count(llround(before->examples_per_second)),
                       format_count(llround(after->examples_per_second)));
        table_add(&table, STYLE_PLAIN, "%.2f times the speed, predicting on %s",
                  after->examples_per_second / before->examples_per_second, report->device);
    }
    table_print(&table);
}

static void show(const QuantizeReport *report, const char *written)
{
    show_decisions(report->decisions);
    if (report->trials == 0)
        return;
    const bool own = !text_equal(report->tuned_on, "data");
    print_blank_line();
    show_figures(report);
    print_blank_line();
    print_line(STYLE_PLAIN, "calibrated on %s%s examples and scored on %s%s, in %s trial%s",
               format_count(report->calibration_rows).text, own ? " training" : "",
               format_count(report->tuning_rows).text,
               text_equal(report->tuned_on, "validation") ? " validation examples" : " of the same data",
               format_count(report->trials).text, report->trials == 1 ? "" : "s");
    if (written)
        print_line(STYLE_GOOD, "wrote %s", written);
}

static bool quantize(Invocation *invocation, ModelJob *job, Error *error)
{
    Region *region = &invocation->region;
    QuantizeRequest request;
    QuantizeReport report;
    TRY(read_request(invocation, job, &request, error));
    const bool done = quantize_run(&job->setup, &request, region, &report, error);
    if (!done && error->status != STATUS_REJECTED)
        return false;
    tree_set(region, invocation->result, "file",
             done ? tree_new_text(region, request.path) : tree_new(region, TREE_NULL));
    quantize_report_write(region, &report, invocation->result);
    if (!invocation->json && !invocation->quiet)
        show(&report, done ? request.path : NULL);
    return done;
}

static bool run(Invocation *invocation, Error *error)
{
    ModelJob job;
    bool done = model_job_open(&job, invocation,
                               invocation->operands.count ? invocation->operands.items[0] : NULL, error) &&
                quantize(invocation, &job, error);
    model_job_close(&job);
    return done;
}

const Command quantize_command = {
    .name = "quantize",
    .operands = "[MODEL]",
    .max_operands = 1,
    .summary = "make an int8 model within an accuracy budget",
    .description =
        "Drops the layers that only training needs, folds batch norm, and makes the dense, convolution, "
        "recurrent and decoder layers int8, calibrated on training rows. If the result scores too badly on "
        "the validation rows, the most harmful layers go back to float. The test split is never looked at.\n"
        "If no layer can be int8 within the tolerance, the exit code is 4 and no file is written. When MODEL "
        "is a config, its `quantize` section gives the defaults.",
    .example = "trainer quantize model.yaml -o small.h5\n"
               "trainer quantize imported.h5 --data rows.h5 --metric mse --tolerance 1% -o small.h5",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
