/* trainer runs */
#include "engine/jobs/runs.h"

#include <string.h>

#include "cmd/cli/command.h"
#include "cmd/cli/output.h"
#include "engine/config/json.h"

enum { MOST_SHOWN_METRICS = 6, MOST_SHOWN_SETTINGS = 8 };

static void record(Invocation *invocation, const RunComparison *comparison)
{
    Region *region = &invocation->region;
    Tree *runs = tree_set(region, invocation->result, "runs", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < comparison->runs.count; i++) {
        const RunListing *run = &comparison->runs.items[i];
        Tree *entry = tree_append(region, runs, tree_new(region, TREE_MAP));
        tree_set(region, entry, "run", tree_new_text(region, run->path));
        tree_set(region, entry, "status", tree_new_text(region, run_status_names[run->status]));
        tree_set(region, entry, "published", tree_new_flag(region, run->published));
        tree_set(region, entry, "seconds", tree_copy(region, tree_get(run->summary, "seconds")));
        tree_set(region, entry, "metrics", tree_copy(region, tree_get(run->summary, "metrics")));
        tree_set(region, entry, "settings", run->settings);
    }
}

/* The held-out ones, from the latest run back; the training ones only if there are no others. */
static TextList choose_metrics(Region *region, const RunComparison *comparison)
{
    TextList names = {0};
    Tree *seen = tree_new(region, TREE_MAP);
    for (int held_out = 1; held_out >= 0 && names.count == 0; held_out--) {
        for (int64_t i = comparison->runs.count - 1; i >= 0; i--) {
            const Tree *metrics = tree_get(comparison->runs.items[i].summary, "metrics");
            for (int64_t k = 0;
                 tree_is(metrics, TREE_MAP) && k < tree_count(metrics) && names.count < MOST_SHOWN_METRICS;
                 k++) {
                const char *name = tree_item(metrics, k)->key;
                if (tree_get(seen, name) ||
                    (held_out && strncmp(name, "val_", 4) != 0 && strncmp(name, "test_", 5) != 0))
                    continue;
                tree_set(region, seen, name, tree_new_flag(region, true));
                APPEND(region, names, name);
            }
        }
    }
    return names;
}

static void add_settings(TextTable *table, const Tree *settings)
{
    Text text = {0};
    for (int64_t i = 0; i < min64(tree_count(settings), MOST_SHOWN_SETTINGS); i++) {
        const Tree *setting = tree_item(settings, i);
        text_format(&text, "%s%s=%s", i ? " " : "", setting->key, tree_text(setting) ? setting->text : "");
        if (!tree_text(setting))
            json_write(setting, JSON_ONE_LINE, &text);
    }
    if (tree_count(settings) > MOST_SHOWN_SETTINGS)
        text_format(&text, " and %" PRId64 " more", tree_count(settings) - MOST_SHOWN_SETTINGS);
    table_add(table, STYLE_DIM, "%s", text_string(&text));
    text_free(&text);
}

static void show(Region *region, const RunComparison *comparison)
{
    const TextList metrics = choose_metrics(region, comparison);
    TextList headings = {0};
    APPEND(region, headings, "run");
    APPEND(region, headings, "status");
    for (int64_t i = 0; i < metrics.count; i++)
        APPEND(region, headings, metrics.items[i]);
    APPEND(region, headings, comparison->paths.count ? "settings that differ" : "");
    TextTable table = {region_format(region, "ll%.*sw", (int)metrics.count, "rrrrrrrrrr")};
    table_add_headings(&table, headings.items);
    for (const RunListing *run = comparison->runs.items;
         run < comparison->runs.items + comparison->runs.count; run++) {
        table_add(&table, STYLE_NAME, "%04" PRId64, run->number);
        table_add(&table, run->published ? STYLE_GOOD : STYLE_PLAIN, "%s",
                  run->published ? "published"
                  : run->summary ? run_status_names[run->status]
                                 : "unfinished");
        for (int64_t i = 0; i < metrics.count; i++) {
            double value;
            const bool has =
                tree_number(tree_get(tree_get(run->summary, "metrics"), metrics.items[i]), &value);
            table_add(&table, STYLE_PLAIN, "%s", has ? format_score(value).text : "");
        }
        add_settings(&table, run->settings);
    }
    table_print(&table);
}

static bool run(Invocation *invocation, Error *error)
{
    const char *output = command_output_path(
        invocation, invocation->operands.count ? invocation->operands.items[0] : NULL, error);
    TRY(output);
    RunComparison comparison;
    TRY(runs_compare(&invocation->region, output, invocation->environment.reporter, &comparison, error));
    if (comparison.runs.count == 0)
        return fail(error, STATUS_DATA, "%s holds no run; 'trainer fit' makes one", output);
    record(invocation, &comparison);
    if (!invocation->json)
        show(&invocation->region, &comparison);
    return true;
}

const Command runs_command = {
    .name = "runs",
    .operands = "[OUTPUT]",
    .max_operands = 1,
    .summary = "compare the runs in an output folder",
    .description =
        "Lists each run with how it ended, its held-out metrics and the settings in which the runs differ. "
        "--json gives all its metrics.\n"
        "OUTPUT is an output folder, or a config, which stands for its own. It defaults to model.yaml.",
    .example = "trainer runs\ntrainer runs runs/sales --json | jq '.runs[].metrics.val_loss'",
    .takes = TAKES_CONFIG,
    .run = run,
};
