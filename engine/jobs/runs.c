/* The job behind `trainer runs`. */
#include "engine/jobs/runs.h"

#include "engine/config/config.h"

/* A layer goes by its name, and its kind is no part of the path. */
static void flatten(Region *region, const char *path, const Tree *tree, Tree *flat)
{
    for (int64_t i = 0; text_equal(path, "model") && i < tree_count(tree); i++) {
        const Tree *layer = tree_item(tree_item(tree, i), 0), *name = tree_get(layer, "name");
        const char *own =
            region_format(region, "model.%s", tree_text(name) ? name->text : format_count(i).text);
        Tree *options = tree_copy(region, layer ? layer : tree_item(tree, i));
        if (tree_is(options, TREE_MAP))
            tree_remove(options, "name");
        flatten(region, own, options, flat);
    }
    if (text_equal(path, "model"))
        return;
    for (int64_t i = 0; tree_is(tree, TREE_MAP) && i < tree_count(tree); i++) {
        const Tree *child = tree_item(tree, i);
        flatten(region, *path ? region_format(region, "%s.%s", path, child->key) : child->key, child, flat);
    }
    if (!tree_is(tree, TREE_MAP) && !tree_is(tree, TREE_NULL))
        tree_append(region, flat, tree_copy(region, tree))->key = path;
}

static RunListing list_run(const OutputFolder *output, int64_t run, Reporter *reporter)
{
    Region *region = output->region;
    RunListing listing = {run,
                          output_run_path(output, run),
                          output_run_status(output, run),
                          files_equal(output->published, output_run_file(output, run, BEST_FILE)),
                          output_run_summary(output, run),
                          tree_new(region, TREE_MAP)};
    Error trouble;
    const Tree *config = config_load(region, output_run_file(output, run, CONFIG_FILE), &trouble);
    if (config)
        flatten(region, "", config, listing.settings);
    else
        report_warning(reporter, "the settings of %s are not known: %s", listing.path, trouble.message);
    return listing;
}

/* Runs whose settings are not known have no say. */
static bool differs(const RunComparison *comparison, const Tree *setting)
{
    for (int64_t i = 0; i < comparison->runs.count; i++) {
        const Tree *settings = comparison->runs.items[i].settings;
        if (tree_count(settings) > 0 && !tree_equal(tree_get(settings, setting->key), setting))
            return true;
    }
    return false;
}

bool runs_compare(Region *region, const char *output, Reporter *reporter, RunComparison *comparison,
                  Error *error)
{
    *comparison = (RunComparison){0};
    OutputFolder folder;
    TRY(output_list(&folder, region, output, error));
    for (int64_t i = 0; i < folder.runs.count; i++)
        APPEND(region, comparison->runs, list_run(&folder, folder.runs.items[i], reporter));
    Tree *judged = tree_new(region, TREE_MAP);
    for (int64_t i = 0; i < comparison->runs.count; i++) {
        const Tree *settings = comparison->runs.items[i].settings;
        for (int64_t k = 0; k < tree_count(settings); k++) {
            const Tree *setting = tree_item(settings, k);
            if (tree_get(judged, setting->key) || text_equal(setting->key, "output"))
                continue;
            tree_append(region, judged, tree_new(region, TREE_NULL))->key = setting->key;
            if (differs(comparison, setting))
                APPEND(region, comparison->paths, setting->key);
        }
    }
    for (int64_t i = 0; i < comparison->runs.count; i++) {
        RunListing *run = &comparison->runs.items[i];
        const Tree *all = run->settings;
        run->settings = tree_new(region, TREE_MAP);
        for (int64_t k = 0; k < comparison->paths.count; k++)
            if (tree_get(all, comparison->paths.items[k]))
                tree_append(region, run->settings, tree_get(all, comparison->paths.items[k]));
    }
    return true;
}
