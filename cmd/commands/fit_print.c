/* Prints how `trainer fit` ended, for people. */
#include "cmd/commands/fit.h"

#include <math.h>

#include "cmd/cli/output.h"

static void print_ending(const Summary *summary)
{
    static const char *const endings[] = {[STOP_EPOCHS] = "finished",
                                          [STOP_MAX_STEPS] = "reached max_steps",
                                          [STOP_MAX_TIME] = "reached max_time",
                                          [STOP_EARLY] = "stopped early"};
    print_line(STYLE_PLAIN, "%s after %s epoch%s (%s step%s) in %s; the best was epoch %s",
               endings[summary->stop_reason], format_count(summary->epochs).text,
               summary->epochs == 1 ? "" : "s", format_count(summary->steps).text,
               summary->steps == 1 ? "" : "s", format_seconds(summary->seconds).text,
               format_count(summary->best_epoch).text);
}

static void add_naive(TextTable *table, const NaiveScore *naive)
{
    if (!naive)
        table_add(table, STYLE_PLAIN, "%s", "");
    else
        table_add(table, naive->beaten ? STYLE_DIM : STYLE_WARNING, "%s the %s: %s",
                  naive->beaten ? "beats" : "no better than", naive->method, format_score(naive->value).text);
}

static void print_metrics(const Summary *summary)
{
    const Scores metrics = summary->metrics;
    TextTable table = {.layout = summary->spread.count ? "lll" : "lrl", .indent = 2};
    for (int64_t i = 0; i < metrics.count; i++) {
        table_add(&table, STYLE_PLAIN, "%s", metrics.items[i].name);
        table_add(&table, STYLE_BOLD, "%s", format_with_spread(&metrics.items[i], summary->spread).text);
        add_naive(&table, naive_find(summary->naive, metrics.items[i].name));
    }
    table_print(&table);
}

static void print_verdict(const Verdict *verdict)
{
    print_part(verdict->met ? STYLE_GOOD : STYLE_BAD, "%s", verdict->met ? "met" : "not met");
    print_part(STYLE_PLAIN, ": %s", verdict->gate->rule);
    if (verdict->gate->reference && !isnan(verdict->bound))
        print_part(STYLE_DIM, " (%s)", format_score(verdict->bound).text);
    print_blank_line();
}

void fit_print_result(const FitResult *result)
{
    const Summary *summary = &result->summary;
    if (!summary->model)
        return;
    if (summary->folds.count > 0)
        print_line(STYLE_PLAIN,
                   "trained %" PRId64 " folds in %s; val_ figures are out of fold, with their spread",
                   summary->folds.count, format_seconds(summary->seconds).text);
    else
        print_ending(summary);
    print_metrics(summary);
    for (int64_t i = 0; i < summary->verdicts.count; i++)
        print_verdict(&summary->verdicts.items[i]);
    print_part(STYLE_PLAIN, "the report is ");
    print_line(STYLE_NAME, "%s/" REPORT_FILE, summary->run);
    print_part(STYLE_PLAIN, "%s", summary->published ? "published " : "not published; the model is ");
    print_line(STYLE_NAME, "%s", summary->model);
}

/* The values that the rules were about; of a rejected run, only those that missed. */
static void add_verdicts(TextTable *table, const Summary *summary)
{
    Text text = {0};
    for (int64_t i = 0; i < summary->verdicts.count; i++) {
        const Verdict *verdict = &summary->verdicts.items[i];
        if (!verdict->met || summary->status != RUN_REJECTED)
            text_format(&text, "%s%s (%s)", text.length ? ", " : "", verdict->gate->rule,
                        format_score(verdict->value).text);
    }
    table_add(table, STYLE_PLAIN, "%s", text_string(&text));
    text_free(&text);
}

void fit_print_table(FitResults results)
{
    TextTable table = {.layout = "llrrrl"};
    table_add_headings(&table, (const char *[]){"config", "status", "exit", "epochs", "time", "expect"});
    for (int64_t i = 0; i < results.count; i++) {
        const FitResult *result = &results.items[i];
        const Summary *summary = &result->summary;
        table_add(&table, STYLE_NAME, "%s", result->name);
        table_add(&table, result->error.status ? STYLE_BAD : STYLE_GOOD, "%s",
                  run_status_names[summary->status]);
        table_add(&table, STYLE_PLAIN, "%d", result->error.status);
        table_add(&table, STYLE_PLAIN, "%s", format_count(summary->epochs).text);
        table_add(&table, STYLE_PLAIN, "%s", format_seconds(summary->seconds).text);
        add_verdicts(&table, summary);
    }
    table_print(&table);
}
