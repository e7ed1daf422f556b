/* trainer check */
#include "cmd/cli/bf16_advice.h"
#include "cmd/cli/command.h"
#include "cmd/cli/destination.h"
#include "cmd/cli/model_summary.h"
#include "cmd/cli/output.h"
#include "engine/config/config.h"
#include "engine/jobs/fit/fit.h"

static const Flag flags[] = {
    {"print-config", NULL, "print the merged config with every default filled in, instead of the summary"},
    {0},
};

static void record_rows(Region *region, Tree *result, const Dataset *dataset)
{
    Tree *rows = tree_set(region, result, "rows", tree_new(region, TREE_MAP));
    tree_set(region, rows, "train", tree_new_integer(region, dataset->examples[SPLIT_TRAIN]));
    tree_set(region, rows, "validation", tree_new_integer(region, dataset->examples[SPLIT_VALIDATION]));
    tree_set(region, rows, "test", tree_new_integer(region, dataset->examples[SPLIT_TEST]));
    tree_set(region, rows, "dropped", tree_new_integer(region, dataset->dropped));
}

static void record(Region *region, Tree *result, const Setup *setup, const MemoryPlan *plan)
{
    record_rows(region, result, setup->dataset);
    tree_set(region, result, "columns", tree_copy(region, setup->dataset->description));
    model_summary_record(region, setup->model, result);
    tree_set(region, result, "memory_bytes", tree_new_integer(region, setup_memory_bytes(setup, plan)));
    tree_set(region, result, "memory_limit_bytes", tree_new_integer(region, setup->memory_limit));
    tree_set(region, result, "device_memory_bytes", tree_new_integer(region, plan->device_bytes));
    tree_set(region, result, "micro_batch", tree_new_integer(region, plan->partition.rows));
    tree_set(region, result, "device", tree_new_text(region, setup->backend->name));
    tree_set(region, result, "precision", tree_new_text(region, precision_names[setup->backend->precision]));
    tree_set(region, result, "threads", tree_new_integer(region, setup->threads));
}

static void show_examples(const Dataset *dataset)
{
    print_part(STYLE_PLAIN, "%s examples for training", format_count(dataset->examples[SPLIT_TRAIN]).text);
    if (dataset->examples[SPLIT_VALIDATION])
        print_part(STYLE_PLAIN, ", %s for validation",
                   format_count(dataset->examples[SPLIT_VALIDATION]).text);
    if (dataset->examples[SPLIT_TEST])
        print_part(STYLE_PLAIN, ", %s for testing", format_count(dataset->examples[SPLIT_TEST]).text);
    if (dataset->dropped)
        print_part(STYLE_WARNING, "; %s dropped", format_count(dataset->dropped).text);
    print_blank_line();
}

static void add_bytes(TextTable *table, const char *name, int64_t bytes, const char *remark)
{
    if (bytes <= 0)
        return;
    table_add(table, STYLE_PLAIN, "%s", name);
    table_add(table, STYLE_PLAIN, "%s", format_bytes(bytes).text);
    table_add(table, STYLE_DIM, "%s", remark);
}

static void show_memory(Setup *setup, const MemoryPlan *plan)
{
    Region *region = &setup->region;
    const Backend *backend = setup->backend;
    int64_t batch = min64(setup->request.batch_size, setup->dataset->examples[SPLIT_TRAIN]);
    int64_t total = setup_memory_bytes(setup, plan);
    int64_t listed = setup->dataset->memory_bytes +
                     (backend->remote ? 0 : plan->weight_bytes + plan->arena_bytes + plan->batch_bytes);
    const char *batching =
        plan->partition.rows < batch
            ? region_format(region, "%s of a batch's %s examples at a time",
                            format_count(plan->partition.rows).text, format_count(batch).text)
            : region_format(region, "for batches of %s", format_count(batch).text);
    TextTable table = {"lrl"};
    table_add_headings(&table, (const char *[]){"memory", "", ""});
    add_bytes(&table, "data", setup->dataset->memory_bytes, setup->dataset->streamed ? "streamed" : "");
    add_bytes(&table, "weights", plan->weight_bytes, "with gradients and the optimizer's state");
    add_bytes(&table, "activations", plan->arena_bytes + plan->batch_bytes, batching);
    add_bytes(&table, "inputs", plan->resident_bytes, "kept on the device");
    add_bytes(&table, "program", total - listed, "libraries and working space");
    add_bytes(&table, backend->remote ? "on the host" : "in all", total,
              region_format(region, "of the %s allowed", format_bytes(setup->memory_limit).text));
    add_bytes(
        &table, region_format(region, "on %s", backend->name), plan->device_bytes,
        region_format(region, "of the %s allowed", format_bytes(setup->request.memory.device_bytes).text));
    table_print(&table);
}

static void show(Setup *setup, const Settings *settings, const MemoryPlan *plan)
{
    columns_summary_print(setup->dataset->description);
    show_examples(setup->dataset);
    print_blank_line();
    model_summary_print(setup->model);
    print_blank_line();
    show_memory(setup, plan);
    print_blank_line();
    print_part(STYLE_GOOD, "Ready to train");
    print_line(STYLE_PLAIN, " on %s with %d %s, into %s", setup->backend->name, setup->threads,
               setup->threads == 1 ? "thread" : "threads", settings->output);
}

static bool check(Invocation *invocation, Setup *setup, const Settings *settings, ModelFile **init,
                  Error *error)
{
    Region *region = &invocation->region;
    MemoryPlan plan;
    TRY(output_probe(region, settings->output, error));
    TRY(destination_check_published(invocation, settings->output, error));
    TRY(fit_prepare(setup, settings, init, error));
    if (!setup_plan(setup, &plan, error)) {
        if (!invocation->json && !flag_given(invocation, "print-config"))
            model_summary_print(setup->model); /* it shows which layer is too large */
        return false;
    }
    record(region, invocation->result, setup, &plan);
    bf16_advise(setup, plan.partition, region, invocation->result);
    if (flag_given(invocation, "print-config")) {
        Tree *config =
            tree_copy(region, settings_write(region, settings, setup->dataset->settings, setup->model));
        tree_set(region, invocation->result, "config", config);
        return invocation->json || print_config(config, error);
    }
    TRY(invocation->environment.check_warnings(&invocation->environment, error));
    if (!invocation->json)
        show(setup, settings, &plan);
    return true;
}

static bool run(Invocation *invocation, Error *error)
{
    Settings settings;
    TRY(command_settings(invocation, invocation->operands, &settings, error));
    Setup setup;
    ModelFile *init = NULL;
    setup_begin(&setup, &invocation->environment, &settings.resources);
    bool done = check(invocation, &setup, &settings, &init, error);
    setup_close(&setup);
    model_file_close(init);
    return done;
}

const Command check_command = {
    .name = "check",
    .operands = "[CONFIG...]",
    .max_operands = ANY_COUNT,
    .summary = "find a config's mistakes and show what it would do",
    .description =
        "Does all that fit does before its first step, and trains nothing: reads the data, builds the "
        "model and plans its memory. Prints the columns as they were understood, the examples in each "
        "split, the layers with their shapes and parameters, and the memory plan.",
    .example = "trainer check\ntrainer check model.yaml large.yaml --print-config",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
