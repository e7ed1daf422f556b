/* trainer bench */
#include <math.h>

#include "cmd/cli/bf16_advice.h"
#include "cmd/cli/command.h"
#include "cmd/cli/output.h"
#include "engine/base/host.h"
#include "engine/jobs/bench.h"

static const Flag flags[] = {
    {"seconds", "S", "time steps for this long; 2 if not given"},
    {"steps", "N", "time this many steps instead"},
    {"ops", NULL, "split each layer's time by the kind of operation"},
    {"no-layers", NULL, "skip the time by layer"},
    {0},
};

static const Option seconds_option = OPTION(BenchRequest, seconds, NUMBER, "", POSITIVE);
static const Option steps_option = OPTION(BenchRequest, steps, INTEGER, "", .min = 1, .max = 1e6);

static double gigaflops(double flops, double seconds)
{
    return flops / seconds * 1e-9;
}

static double examples_per_second(const Benchmark *benchmark)
{
    return (double)benchmark->batch_size / benchmark->mean_seconds;
}

static Tree *layer_record(Region *region, const LayerTime *layer)
{
    Tree *entry = tree_new(region, TREE_MAP);
    tree_set(region, entry, "layer", tree_new_text(region, layer->layer));
    if (layer->op)
        tree_set(region, entry, "op", tree_new_text(region, layer->op));
    tree_set(region, entry, "ops", tree_new_integer(region, llround(layer->calls)));
    tree_set(region, entry, "seconds", tree_new_number(region, layer->seconds));
    tree_set(region, entry, "gflops", tree_new_number(region, gigaflops(layer->flops, layer->seconds)));
    return entry;
}

static void record(Region *region, Tree *result, const Setup *setup, const Benchmark *benchmark)
{
    tree_set(region, result, "device", tree_new_text(region, setup->backend->name));
    tree_set(region, result, "precision", tree_new_text(region, precision_names[setup->backend->precision]));
    tree_set(region, result, "threads", tree_new_integer(region, setup->threads));
    tree_set(region, result, "batch_size", tree_new_integer(region, benchmark->batch_size));
    tree_set(region, result, "steps", tree_new_integer(region, benchmark->steps));
    tree_set(region, result, "step_seconds", tree_new_number(region, benchmark->median_seconds));
    tree_set(region, result, "fastest_step_seconds", tree_new_number(region, benchmark->fastest_seconds));
    tree_set(region, result, "slowest_step_seconds", tree_new_number(region, benchmark->slowest_seconds));
    tree_set(region, result, "mean_step_seconds", tree_new_number(region, benchmark->mean_seconds));
    tree_set(region, result, "examples_per_second", tree_new_number(region, examples_per_second(benchmark)));
    tree_set(region, result, "peak_memory_bytes", tree_new_integer(region, host_peak_memory()));
    tree_set(region, result, "device_memory_bytes", tree_new_integer(region, benchmark->device_bytes));
    if (benchmark->layers.count == 0)
        return;
    tree_set(region, result, "gflops",
             tree_new_number(region, gigaflops(benchmark->flops, benchmark->median_seconds)));
    tree_set(region, result, "mean_gflops",
             tree_new_number(region, gigaflops(benchmark->flops, benchmark->mean_seconds)));
    Tree *layers = tree_set(region, result, "layers", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < benchmark->layers.count; i++)
        tree_append(region, layers, layer_record(region, &benchmark->layers.items[i]));
}

static void show_totals(const Setup *setup, const Benchmark *benchmark)
{
    const Backend *backend = setup->backend;
    TextTable table = {"ll"};
    table_add(&table, STYLE_DIM, "step");
    const int decimals = benchmark->mean_seconds < 0.01 ? 3 : 1;
    table_add(&table, STYLE_PLAIN, "%.*f ms, the mean of %s at batch size %s", decimals,
              1000 * benchmark->mean_seconds, format_count(benchmark->steps).text,
              format_count(benchmark->batch_size).text);
    table_add(&table, STYLE_DIM, "single steps");
    table_add(&table, STYLE_PLAIN, "%.*f to %.*f ms, with a median of %.*f", decimals,
              1000 * benchmark->fastest_seconds, decimals, 1000 * benchmark->slowest_seconds, decimals,
              1000 * benchmark->median_seconds);
    table_add(&table, STYLE_DIM, "examples/s");
    const double rate = examples_per_second(benchmark);
    table_add(&table, STYLE_PLAIN, "%s",
              rate < 100 ? format_score(rate).text : format_count(llround(rate)).text);
    if (benchmark->flops > 0) {
        table_add(&table, STYLE_DIM, "GFLOP/s");
        table_add(&table, STYLE_PLAIN, "%.1f", gigaflops(benchmark->flops, benchmark->mean_seconds));
    }
    table_add(&table, STYLE_DIM, "peak memory");
    table_add(&table, STYLE_PLAIN, "%s%s%s", format_bytes(host_peak_memory()).text,
              backend->remote ? ", and on the device " : "",
              backend->remote ? format_bytes(benchmark->device_bytes).text : "");
    table_add(&table, STYLE_DIM, "device");
    table_add(&table, STYLE_PLAIN, "%s (%s), %s, %d %s", backend->name, backend->description,
              precision_names[backend->precision], setup->threads,
              setup->threads == 1 ? "thread" : "threads");
    table_print(&table);
}

static void show_layers(const Benchmark *benchmark)
{
    double total = 0;
    for (int64_t i = 0; i < benchmark->layers.count; i++)
        total += benchmark->layers.items[i].seconds;
    TextTable table = {"lrrrr"};
    table_add_headings(&table, (const char *[]){"layer", "ops", "ms", "share", "GFLOP/s"});
    for (int64_t i = 0; i < benchmark->layers.count; i++) {
        const LayerTime *layer = &benchmark->layers.items[i];
        table_add(&table, STYLE_NAME, "%s%s%s", layer->layer, layer->op ? " " : "",
                  layer->op ? layer->op : "");
        table_add(&table, STYLE_PLAIN, "%.0f", layer->calls);
        table_add(&table, STYLE_PLAIN, "%.*f", total < 0.01 ? 4 : 2, 1000 * layer->seconds);
        table_add(&table, STYLE_PLAIN, "%.1f%%", 100 * layer->seconds / total);
        if (layer->flops > 0)
            table_add(&table, STYLE_PLAIN, "%.1f", gigaflops(layer->flops, layer->seconds));
        else
            table_add(&table, STYLE_DIM, "-");
    }
    print_blank_line();
    table_print(&table);
    print_line(STYLE_DIM, "Layers are timed one operation at a time, and so add up to %s.",
               format_seconds(total).text);
}

static bool run(Invocation *invocation, Error *error)
{
    BenchRequest request = {.seconds = 2,
                            .by_op = flag_given(invocation, "ops"),
                            .untraced = flag_given(invocation, "no-layers")};
    Settings settings;
    if (!flag_read(invocation, "seconds", &seconds_option, &request, error) ||
        !flag_read(invocation, "steps", &steps_option, &request, error) ||
        !command_settings(invocation, invocation->operands, &settings, error))
        return false;
    Setup setup;
    setup_begin(&setup, &invocation->environment, &settings.resources);
    Benchmark benchmark;
    bool done = bench_run(&setup, &settings, &request, &benchmark, error);
    if (done)
        record(&invocation->region, invocation->result, &setup, &benchmark);
    if (done && !invocation->json) {
        show_totals(&setup, &benchmark);
        if (benchmark.layers.count > 0)
            show_layers(&benchmark);
    }
    if (done)
        bf16_advise(&setup, benchmark.partition, &invocation->region, invocation->result);
    setup_close(&setup);
    return done;
}

const Command bench_command = {
    .name = "bench",
    .operands = "[CONFIG...]",
    .max_operands = ANY_COUNT,
    .summary = "time training steps, in all and by layer",
    .description =
        "Trains from random weights for a moment and writes nothing. The step time covers reading the "
        "batch, the forward and backward passes and the update. GFLOP/s counts matrix products and "
        "convolutions only.",
    .example = "trainer bench --set training.batch_size=256 --threads 4",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
