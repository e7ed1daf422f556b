/* Reads and writes the top level of a config. */
#include "engine/setup/settings.h"

#include <string.h>

#include "engine/config/config.h"
#include "engine/setup/backbones.h"

enum { MAX_THREADS = 1024 };

const char *const precision_names[] = {"auto", "fp32", "tf32", "bf16", NULL};

static const Option resource_options[] = {
    OPTION(Resources, device, TEXT, "auto, cpu, cuda or cuda:N; only auto falls back to the CPU",
           .fallback = "auto"),
    OPTION(Resources, precision, WORD,
           "of products and convolutions; auto is fp32 on the CPU, and tf32 on a GPU that has it",
           .fallback = "auto", .words = precision_names),
    OPTION(Resources, threads, INTEGER, "auto takes the processors that affinity and cgroup quotas allow",
           .fallback = "auto", .allows_auto = true, .min = 1, .max = MAX_THREADS),
    OPTION(Resources, memory_limit, BYTES, "for the whole process; 80% of what is free if not given"),
    OPTION(Resources, device_memory_limit, BYTES,
           "for a GPU, its context and libraries aside; 80% of what is free if not given"),
    OPTION(Resources, cache, PATH,
           "a folder for data that does not fit in memory; under `output` if not given"),
    {0},
};

#define SECTION(key, ...) NAMED_OPTION(#key, Settings, sections.key, TREE, __VA_ARGS__)

const Option settings_options[] = {
    OPTION(Settings, name, TEXT, "of the job; the config files' names if not given"),
    OPTION(Settings, output, PATH,
           "the folder for runs and the published model; runs/NAME beside the first config if not given"),
    OPTION(Settings, seed, INTEGER, "decides the starting weights, the shuffling and the dropout",
           .fallback = "0"),
    INCLUDE_OPTIONS(Settings, resources, resource_options),
    SECTION(keep_runs, "how many of the newest runs to keep besides the published one, or all",
            .fallback = "all"),
    SECTION(data, "where the examples come from and how they become numbers"),
    SECTION(model, "a list of layers; each reads the one before it, and the last is the output",
            .kinds = layer_kinds, .item = "layer"),
    SECTION(training, "the loss, the optimizer and when to stop", .options = training_options),
    SECTION(expect, "rules that a model must meet to be published, such as `val_accuracy >= 0.95` or "
                    "`test_rmse <= 1.01 * published`"),
    SECTION(quantize, "defaults for `trainer quantize`", .options = budget_options),
    SECTION(tune, "what `trainer tune` searches", .options = tuning_options, .omit_when_default = true),
    {0},
};

static bool read_layers(Region *region, const Tree *model, ChoiceList *layers, Error *error)
{
    if (model && model->kind != TREE_LIST)
        return fail_at(
            error, model->place,
            "'model' must be a list of layers, each on a line that starts with '- ', such as '- dense: 32'");
    if (tree_count(model) > MAX_CONFIG_LAYERS)
        return fail_at(error, model->place, "%s layers are past the limit of %s",
                       format_count(tree_count(model)).text, format_count(MAX_CONFIG_LAYERS).text);
    for (int64_t i = 0; i < tree_count(model); i++) {
        Choice layer;
        TRY(choice_read(region, layer_kinds, tree_item(model, i), "layer", &layer, error));
        APPEND(region, *layers, layer);
    }
    return true;
}

static bool read_keep_runs(const Tree *tree, int64_t *count, Error *error)
{
    return text_equal(tree_text(tree), "all") || (tree_integer(tree, count) && *count >= 1) ||
           fail_at(error, tree->place, "'keep_runs' must be 'all' or a whole number from 1");
}

static const char *name_from_paths(Region *region, TextList paths)
{
    const char *name = NULL;
    for (int64_t i = 0; i < paths.count; i++) {
        const char *slash = strrchr(paths.items[i], '/'), *file = slash ? slash + 1 : paths.items[i];
        const char *dot = strrchr(file, '.');
        int length = (int)(dot && dot > file ? (size_t)(dot - file) : strlen(file));
        name = region_format(region, "%s%s%.*s", name ? name : "", name ? "-" : "", length, file);
    }
    return name;
}

static bool settle_folders(Region *region, TextList paths, Settings *settings, Error *error)
{
    const char *name = settings->name;
    if (name && (strchr(name, '/') || !name[strspn(name, ".")]))
        return fail_at(
            error, option_place(settings->config, "name"),
            "'name' must be usable as a folder's name, and '%.100s' is not; a path goes in 'output'", name);
    if (!name)
        settings->name = name_from_paths(region, paths);
    if (!settings->output && paths.count > 0) {
        Tree *output = tree_new_text(region, region_format(region, "runs/%s", settings->name));
        output->place = settings->config->place;
        settings->output = tree_path(region, output);
    }
    if (!settings->resources.cache && settings->output)
        settings->resources.cache = region_format(region, "%s/cache", settings->output);
    return true;
}

bool settings_read(Region *region, const Tree *config, TextList paths, Settings *settings, Error *error)
{
    *settings = (Settings){.config = config};
    const struct Sections *sections = &settings->sections;
    TRY(options_read(region, settings_options, config, "the config", settings, error));
    TRY(read_keep_runs(sections->keep_runs, &settings->keep_runs, error));
    TRY(read_layers(region, sections->model, &settings->layers, error));
    TRY(training_read(region, sections->training, &settings->training, error));
    TRY(gates_read(region, sections->expect, &settings->gates, error));
    TRY(budget_read(region, sections->quantize, &settings->budget, error));
    TRY(tuning_read(region, sections->tune, &settings->tuning, error));
    return settle_folders(region, paths, settings, error);
}

bool settings_require(const Settings *settings, const char *section, Error *error)
{
    const Tree *tree = tree_get(settings->config, section);
    return tree_count(tree) > 0 || tree_is(tree, TREE_SCALAR) ||
           fail_at(error, (Place){.file = settings->config->place.file},
                   "the config needs '%s' (%s); see 'trainer help %s'", section,
                   option_find(settings_options, section)->help, section);
}

Tree *settings_write(Region *region, const Settings *settings, const Tree *data, const Model *model)
{
    Settings filled = *settings;
    filled.sections.data = data;
    if (model && !settings->training.folds) /* each member has sizes of its own */
        filled.sections.model = model_write_layers(region, model);
    if (filled.sections.model)
        filled.sections.model = backbones_tidy_section(region, tree_copy(region, filled.sections.model),
                                                       model ? backbones_commits(region, model) : NULL);
    filled.sections.training = training_write(region, &settings->training);
    if (!tree_text(tree_get(settings->config, "cache"))) /* so that it follows another --output */
        filled.resources.cache = NULL;
    return options_write(region, settings_options, &filled);
}
