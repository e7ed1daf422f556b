/* Takes what a command line names (configs, models, sources) to settings, paths and trees. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/cli/command.h"
#include "cmd/cli/destination.h"
#include "data/preprocess/settings.h"
#include "data/sources/files.h"
#include "engine/base/folder.h"
#include "engine/config/config.h"
#include "engine/record/folder_model.h"

#define INIT_LINE "trainer init SOURCE --target COL > model.yaml"

static const char DEFAULT_CONFIG[] = "model.yaml";

const Option *command_options(Region *region)
{
    size_t count = 0;
    while (settings_options[count].name)
        count++;
    Option *options = region_copy(region, settings_options, (count + 1) * sizeof *options);
    options[option_find(settings_options, "data") - settings_options].options = data_options;
    return options;
}

static bool apply_flags(Invocation *invocation, const Option *options, Tree *config, Error *error)
{
    Region *region = &invocation->region;
    for (int64_t i = 0; i < invocation->flags.count; i++) {
        const Flag *flag = invocation->flags.items[i].flag;
        const char *value = invocation->flags.items[i].value;
        if (text_equal(flag->name, "set"))
            TRY(config_set(region, options, config, value, error));
        if (flag->key) {
            const Tree *tree = flag_tree(invocation, flag->name, flag->value ? value : "true");
            TRY(config_set_tree(region, options, config, flag->key, tree, error));
        }
    }
    return true;
}

static bool is_hdf5(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char magic[4];
    bool found = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "\x89HDF", sizeof magic) == 0;
    fclose(file);
    return found;
}

static bool names_table(const char *path)
{
    return path_has_ending(path, ".csv") || path_has_ending(path, ".tsv");
}

static bool names_config(const char *path)
{
    return path_has_ending(path, ".yaml") || path_has_ending(path, ".yml") || path_has_ending(path, ".json");
}

static Tree *load_config(Invocation *invocation, const char *path, Error *error)
{
    if (is_hdf5(path)) {
        error_set(error, STATUS_USAGE, "%s is an HDF5 file, but %s takes a config in YAML", path,
                  invocation->command->name);
        return NULL;
    }
    Tree *config = config_load(&invocation->region, path, error);
    if (!config && path == DEFAULT_CONFIG && access(path, F_OK) != 0)
        error_set(error, STATUS_USAGE,
                  "there is no %s here; say which to use (trainer %s %s), or make one: " INIT_LINE, path,
                  invocation->command->name, invocation->command->operands);
    else if (!config && names_table(path))
        error_set(error, STATUS_USAGE, "%s is data, where a config is expected; make one: " INIT_LINE, path);
    return config;
}

Tree *command_config(Invocation *invocation, TextList paths, Error *error)
{
    Region *region = &invocation->region;
    const Option *options = command_options(region);
    Tree *config = paths.count ? load_config(invocation, paths.items[0], error) : tree_new(region, TREE_MAP);
    for (int64_t i = 1; config && i < paths.count; i++) {
        Tree *over = load_config(invocation, paths.items[i], error);
        if (!over)
            return NULL;
        config_merge(region, options, config, over, invocation->environment.reporter);
    }
    if (!config || !apply_flags(invocation, options, config, error))
        return NULL;
    for (int64_t i = 0; i < paths.count; i++)
        destination_protect_file(invocation, paths.items[i]);
    destination_protect_data(invocation, tree_get(config, "data"));
    return config_check_placement(region, options, config, error) ? config : NULL;
}

TextList command_config_paths(Invocation *invocation, TextList named)
{
    if (named.count == 0)
        APPEND(&invocation->region, named, DEFAULT_CONFIG);
    return named;
}

bool command_read_config(Invocation *invocation, const Tree *config, TextList paths, Settings *settings,
                         Error *error)
{
    TRY(settings_read(&invocation->region, config, paths, settings, error));
    TRY(settings_require(settings, "data", error));
    return data_check(settings->sections.data, error);
}

bool command_settings(Invocation *invocation, TextList paths, Settings *settings, Error *error)
{
    paths = command_config_paths(invocation, paths);
    const Tree *config = command_config(invocation, paths, error);
    TRY(config);
    TRY(command_read_config(invocation, config, paths, settings, error));
    return settings_require(settings, "model", error);
}

const Tree *command_source(Invocation *invocation, const char *text, const char *flag, Error *error)
{
    const bool is_yaml = (*text == '[' || *text == '{') && access(text, F_OK) != 0;
    Tree *source = is_yaml ? config_parse_value(&invocation->region, text, flag, error)
                           : tree_new_text(&invocation->region, text);
    if (!is_yaml)
        source->place.file = flag;
    destination_protect(invocation, source, "a file that is being read");
    return source;
}

/* Refuses a Keras file or a table where a model is expected. A damaged model is left to its reader. */
static const char *model_file(Invocation *invocation, const char *path, Error *error)
{
    const bool is_keras = path_has_ending(path, ".keras");
    if ((!is_keras && !names_table(path)) || is_hdf5(path))
        return path;
    if (is_keras)
        error_set(error, STATUS_DATA, "%s is Keras's; make a model file of it with 'trainer import'", path);
    else
        error_set(error, STATUS_USAGE, "%s is data, where a MODEL is expected; see 'trainer help %s'", path,
                  invocation->command->name);
    return NULL;
}

const char *command_model_path(Invocation *invocation, const char *model, Settings *settings, Error *error)
{
    Region *region = &invocation->region;
    const char *output = flag_value(invocation, "output");
    if (!model)
        model = output && access(DEFAULT_CONFIG, F_OK) != 0 ? output : DEFAULT_CONFIG;
    bool is_folder = model == output || folder_exists(model);
    TextList paths = {0};
    if (!is_folder && names_config(model))
        APPEND(region, paths, model);
    const Tree *config = command_config(invocation, paths, error);
    if (!config || !settings_read(region, config, paths, settings, error))
        return NULL;
    if (!tree_text(tree_get(config, "cache"))) /* a model's user may lack the right to write beside it */
        settings->resources.cache = NULL;
    return paths.count ? model_in_folder(region, settings->output, error)
           : is_folder ? model_in_folder(region, model, error)
                       : model_file(invocation, model, error);
}

const char *command_other_model_path(Invocation *invocation, const char *model, Error *error)
{
    Invocation unflagged = {invocation->region, invocation->command, .environment = invocation->environment};
    Settings unused;
    const char *path = command_model_path(&unflagged, model, &unused, error);
    invocation->region = unflagged.region;
    return path;
}

const char *command_output_path(Invocation *invocation, const char *operand, Error *error)
{
    const char *output = operand ? operand : flag_value(invocation, "output");
    if (output && (!operand || !names_config(operand)))
        return output;
    const TextList paths = command_config_paths(invocation, invocation->operands);
    const Tree *config = command_config(invocation, paths, error);
    Settings settings;
    return config && settings_read(&invocation->region, config, paths, &settings, error) ? settings.output
                                                                                         : NULL;
}
