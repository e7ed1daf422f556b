/* trainer init */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/cli/command.h"
#include "cmd/cli/output.h"
#include "cmd/init/starter.h"
#include "data/sources/files.h"
#include "data/sources/source.h"
#include "data/sources/sql/address.h"
#include "engine/base/folder.h"
#include "engine/config/config.h"
#include "engine/jobs/fit/fit.h"

enum { MOST_CAUTIONS = 10, LARGE_TARGET = 100, MOST_TRIALS = 50 };

static const char PRETRAINED_ADVICE[] =
    "'trainer init --pretrained' downloads a backbone, which needs far fewer examples.";

static const Flag flags[] = {
    {"target", "COL", "the column to predict; for a folder of images or videos it is label"},
    {"horizon", "H", "forecast the target H steps ahead, with a band; the next five go with it"},
    {"time", "COLS", "the column, or columns, that hold the time; by default they are sought",
     .repeats = true},
    {"series", "COLS", "the columns that tell series apart; likewise", .repeats = true},
    {"known", "COLS", "columns that are known for the steps ahead, such as a price", .repeats = true},
    {"static", "COLS", "columns that describe a series, such as its region", .repeats = true},
    {"season", "N", "the steps in a cycle; by default from the time step"},
    {"window", "N", "forecast the target from the N rows before it"},
    {"as", "TYPE", "take the target for a number or a category, whatever it looks like"},
    {"quick", NULL, "for a table or sentence pairs, a small single model instead of the best recipe"},
    {"pretrained", "[NAME]", "start from a pretrained backbone: the usual one, a name on the hub or a folder",
     .repeats = true},
    {"set", "KEY=VALUE", "how to read the file: data.csv.OPTION, data.bad_rows or data.database",
     .repeats = true},
    {0},
};

typedef struct {
    int64_t window, horizon, season;
    TargetType type;
    bool quick;
    const PretrainedChoice *pretrained;
} InitFlags;

static const char *const type_words[] = {"number", "category", NULL};
static const Option window_option = OPTION(InitFlags, window, INTEGER, "", .min = 1, .max = MAX_STEPS);
static const Option horizon_option = OPTION(InitFlags, horizon, INTEGER, "", .min = 1, .max = MAX_STEPS - 1);
static const Option season_option = OPTION(InitFlags, season, INTEGER, "", .min = 1, .max = MAX_STEPS);
static const Option type_option = NAMED_OPTION("as", InitFlags, type, WORD, "", .words = type_words);

/* The `data` section that --set gives. */
static Tree *reading_options(Invocation *invocation, Error *error)
{
    const Tree *config = command_config(invocation, (TextList){0}, error);
    if (!config)
        return NULL;
    Tree *data = tree_get(config, "data");
    if (tree_count(config) == tree_is(data, TREE_MAP) &&
        tree_count(data) == (tree_get(data, "csv") != NULL) + (tree_get(data, "bad_rows") != NULL) +
                                (tree_get(data, "database") != NULL))
        return data ? data : tree_new(&invocation->region, TREE_MAP);
    error_set(error, STATUS_USAGE,
              "init can --set only data.csv, data.bad_rows and data.database; edit the rest in the config");
    return NULL;
}

/* A config's paths start from its own folder, so they must be absolute if it is being saved to another. */
static bool is_saved_elsewhere(Region *region)
{
    char path[PATH_MAX];
    struct stat file, folder, here;
    return fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode) && realpath("/proc/self/fd/1", path) &&
           stat(path_folder(region, path), &folder) == 0 && stat(".", &here) == 0 &&
           (folder.st_dev != here.st_dev || folder.st_ino != here.st_ino);
}

/* A folder called `train` is a split only beside another split: beside `bus` it is a class. */
static bool holds_splits(Region *region, const char *folder)
{
    static const char *const others[] = {"test", "val", "valid", "validation"};
    bool found = false;
    for (int64_t i = 0; i < COUNT_OF(others); i++)
        found |= folder_exists(path_within(region, folder, others[i]));
    return found && folder_exists(path_within(region, folder, "train"));
}

static const char *choose_target(Invocation *invocation, const char *path, Error *error)
{
    const char *target = flag_value(invocation, "target");
    const bool is_folder = path && folder_exists(path);
    if (is_folder && holds_splits(&invocation->region, path))
        error_set(error, STATUS_USAGE,
                  "the folders in %s are splits, not classes; name %s, and add the others to the config as "
                  "data.validation and data.test",
                  path, path_within(&invocation->region, path, "train"));
    else if (target ? !*target : !is_folder)
        error_set(error, STATUS_USAGE, "say which column to predict, with --target COL");
    else
        return target ? target : "label";
    return NULL;
}

static Tree *list_of_names(Region *region, TextList values)
{
    Tree *names = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < values.count; i++)
        tree_append(region, names, tree_new_text(region, values.items[i]));
    return names;
}

/* What the flags say of the window. Its length is the fewest rows that make a series, until the recipe sets
 * it. */
static bool read_forecast(Invocation *invocation, InitFlags *given, Tree *data, Error *error)
{
    static const char *const keys[][2] = {
        {"time", "order_by"}, {"series", "series"}, {"known", "known"}, {"static", "static"}, {"season"}};
    Region *region = &invocation->region;
    TRY(flag_read(invocation, "horizon", &horizon_option, given, error));
    TRY(flag_read(invocation, "season", &season_option, given, error));
    Tree *window = tree_new(region, TREE_MAP);
    for (int i = 0; i < COUNT_OF(keys); i++) {
        if (flag_given(invocation, keys[i][0]) && !given->horizon)
            return fail(error, STATUS_USAGE,
                        "--%s is for a forecast; say how many steps ahead with --horizon H", keys[i][0]);
        if (flag_given(invocation, keys[i][0]) && keys[i][1])
            tree_set(region, window, keys[i][1], list_of_names(region, flag_names(invocation, keys[i][0])));
    }
    if (!given->horizon)
        return true;
    if (given->type == TARGET_CATEGORY || flag_given(invocation, "quick"))
        return fail(error, STATUS_USAGE,
                    "--horizon writes the one recipe for forecasting a number; for a small model, or the "
                    "next row's class, use --window alone");
    given->type = TARGET_NUMBER;
    tree_set(region, window, "length", tree_new_integer(region, given->horizon + 1));
    tree_set(region, window, "horizon", tree_new_integer(region, given->horizon));
    tree_set(region, window, "normalize", tree_new_flag(region, true));
    if (given->season)
        tree_set(region, window, "season", tree_new_integer(region, given->season));
    tree_set(region, data, "window", window);
    return true;
}

static Tree *read_request(Invocation *invocation, InitFlags *given, Error *error)
{
    Region *region = &invocation->region;
    const Tree *source = command_source(invocation, invocation->operands.items[0], "SOURCE", error);
    Tree *data = source ? reading_options(invocation, error) : NULL;
    *given = (InitFlags){.type = TARGET_GUESSED, .quick = flag_given(invocation, "quick")};
    if (!data || !flag_read(invocation, "window", &window_option, given, error) ||
        !flag_read(invocation, "as", &type_option, given, error))
        return NULL;
    const char *target = choose_target(invocation, tree_text(source), error);
    if (!target)
        return NULL;
    tree_set(region, data, "train",
             is_saved_elsewhere(region) ? source_absolute(region, source) : tree_copy(region, source));
    const Tree *database = tree_get(data, "database");
    if (tree_text(database) && !address_is_postgres(database->text) && is_saved_elsewhere(region))
        tree_set(region, data, "database", source_absolute(region, database));
    tree_set(region, data, "target", tree_new_text(region, target));
    if (given->window)
        tree_set(region, data, "window", tree_new_integer(region, given->window));
    return read_forecast(invocation, given, data, error) ? data : NULL;
}

static DataRequest request_for(Invocation *invocation, const Tree *data)
{
    Setup setup;
    setup_begin(&setup, &invocation->environment, &(Resources){0});
    const DataRequest request = {DATA_TRAIN, data, .memory_bytes = setup.memory_limit / 2,
                                 .threads = setup.threads, .reporter = invocation->environment.reporter};
    setup_close(&setup);
    return request;
}

static bool take_survey(Invocation *invocation, const Tree *data, TargetType type, Survey *survey,
                        Error *error)
{
    const DataRequest request = request_for(invocation, data);
    const bool seeks_keys = !flag_given(invocation, "quick") && !flag_given(invocation, "pretrained");
    if (survey_take(&invocation->region, &request, type, seeks_keys, survey, error))
        return true;
    if (strstr(error->message, "needs data.database") ||
        (error->status == STATUS_DATA &&
         (strstr(error->message, "data.csv") || strstr(error->message, "bad_rows"))))
        error_append(error, " (init takes such a key as --set KEY=VALUE)");
    return false;
}

static void warn_of_own_gaps(Reporter *reporter, const Survey *survey, const Profile *column)
{
    if (column != survey->target && !survey_is_input(survey, column))
        return;
    for (int64_t i = 0; i < column->markers.count; i++)
        report_warning(reporter,
                       "'%s' is taken to mean no value in column '%.100s'; if it is one, take it out of that "
                       "column's 'missing'",
                       column->markers.items[i], column->name);
    if (column->na_class && column == survey->target)
        report_warning(
            reporter,
            "'%s' is taken for a class of '%.100s'; if it means no value, add it to that column's 'missing'",
            column->na_class, column->name);
}

static void warn(Reporter *reporter, const Survey *survey)
{
    const Profile *target = survey->target;
    int64_t cautions = 0;
    if (target->content == CONTENT_ARRAY && (target->most > LARGE_TARGET || target->least < -LARGE_TARGET))
        report_warning(
            reporter,
            "the target '%.100s' has values from %.6g to %.6g, which train slowly; 'scale: standard' "
            "under data.columns helps, but predictions are then scaled too",
            target->name, target->least, target->most);
    for (int64_t i = 0; i < survey->warnings.count; i++)
        report_warning(reporter, "%s", survey->warnings.items[i]);
    for (int64_t i = 0; i < survey->markers.count; i++)
        report_warning(reporter,
                       "'%s' is taken to mean no value; if it is one, take it out of data.csv.missing",
                       survey->markers.items[i]);
    for (int64_t i = 0; i < survey->columns.count; i++) {
        const Profile *column = &survey->columns.items[i];
        warn_of_own_gaps(reporter, survey, column);
        if (column->caution && cautions++ < MOST_CAUTIONS)
            report_warning(
                reporter, "column '%.100s' gives the target away: it %s; %s", column->name, column->caution,
                column->left_out    ? "the config leaves it out"
                : survey->forecasts ? "take it out of --known unless it really is known ahead"
                                    : "list it under data.ignore unless it is known before the target is");
    }
    if (cautions > MOST_CAUTIONS)
        report_warning(reporter, "%s more columns give the target away; --json lists them",
                       format_count(cautions - MOST_CAUTIONS).text);
}

static void record(Invocation *invocation, const Survey *survey, const char *config)
{
    Region *region = &invocation->region;
    tree_set(region, invocation->result, "config", tree_new_text(region, config));
    Tree *left_out = tree_set(region, invocation->result, "left_out", tree_new(region, TREE_MAP));
    Tree *giveaways = tree_set(region, invocation->result, "giveaways", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < survey->columns.count; i++) {
        const Profile *column = &survey->columns.items[i];
        if (column->left_out)
            tree_append(region, left_out, tree_new_text(region, column->left_out))->key = column->name;
        if (column->caution)
            tree_append(region, giveaways, tree_new_text(region, column->caution))->key = column->name;
    }
}

static const char *write_config(Region *region, const Survey *survey, const Tree *data, InitFlags given)
{
    Starter starter = {{region}, survey, data, given.window, given.quick, given.pretrained};
    page_comment(&starter.page,
                 region_format(region,
                               "A first model for %.100s. Save this as model.yaml, and run 'trainer fit'.",
                               survey->target->name));
    if (!given.pretrained && pretrained_could_help(survey))
        page_comment(&starter.page, PRETRAINED_ADVICE);
    starter_write_data(&starter);
    (survey->forecasts ? forecast_write_model : starter_write_model)(&starter);
    (survey->forecasts ? forecast_write_training : starter_write_training)(&starter);
    const char *config = region_text(region, text_string(&starter.page.text));
    text_free(&starter.page.text);
    return config;
}

/* The text holds no password, which trying it out needs. */
static const Tree *parse_draft(Region *region, const char *text, const Tree *data, Error *error)
{
    const Tree *draft = config_parse_text(region, text, "the config", error);
    if (draft && tree_get(data, "database"))
        tree_set(region, tree_get(draft, "data"), "database", tree_copy(region, tree_get(data, "database")));
    return draft;
}

/* The step shows only once the rows are in their series, so this reads them as a first draft of the config
 * says. */
static bool take_cadence(Invocation *invocation, Survey *survey, const Tree *data, Error *error)
{
    Region *region = &invocation->region;
    const Tree *draft = parse_draft(region, write_config(region, survey, data, (InitFlags){0}), data, error);
    TRY(draft);
    tree_remove(tree_get(draft, "data"), "validation");
    tree_remove(tree_get(tree_get(draft, "data"), "window"), "known");
    const DataRequest request = request_for(invocation, tree_get(draft, "data"));
    TRY(survey_take_cadence(&request, survey, error));
    if (survey->cadence.irregular)
        report_warning(
            request.reporter,
            "the times in '%.100s' keep to no regular step, so the horizon counts rows and forecasts have no "
            "dates; to forecast by the clock, add up the rows of each hour or day",
            survey->order.items[0]->name);
    return true;
}

/* Does what fit does before its first step. */
static bool try_config(Invocation *invocation, const char *text, const Tree *data, Error *error)
{
    const Tree *config = parse_draft(&invocation->region, text, data, error);
    Settings settings;
    if (!config || !command_read_config(invocation, config, (TextList){0}, &settings, error))
        return false;
    Setup setup;
    ModelFile *init = NULL;
    settings.resources.device = "cpu";
    setup_begin(&setup, &invocation->environment, &settings.resources);
    bool sound = fit_prepare(&setup, &settings, &init, error);
    setup_close(&setup);
    model_file_close(init);
    return sound;
}

/*
 * Some faults show only once the data is split. This changes the survey or the `data` section so that the
 * next config avoids the one in `error`, and returns false if nothing would help.
 */
static bool amend(Region *region, Survey *survey, Tree *data, const Error *error)
{
    if (survey->windowed && strstr(error->message, ": the training rows have no class") &&
        !tree_get(data, "bad_rows")) {
        tree_set(region, data, "bad_rows", tree_new_text(region, "skip"));
        return true;
    }
    /* The latest rows may be days to come, which have no target yet. */
    if (survey->windowed && strstr(error->message, "gives no validation examples") &&
        !tree_get(data, "validation")) {
        tree_set(region, data, "validation", tree_new_plain(region, "0.4"));
        return true;
    }
    return survey_leave_out_blamed(region, survey, error);
}

static bool choose_backbones(Invocation *invocation, const Survey *survey, InitFlags *given, Error *error)
{
    Region *region = &invocation->region;
    Reporter *reporter = invocation->environment.reporter;
    const TextList names = flag_values(invocation, "pretrained");
    if (names.count == 0) {
        if (pretrained_could_help(survey))
            report_note(reporter, "%s", PRETRAINED_ADVICE);
        return true;
    }
    char absolute[PATH_MAX];
    for (const char **name = names.items; name < names.items + names.count; name++)
        if (folder_exists(*name) && is_saved_elsewhere(region) && realpath(*name, absolute))
            *name = region_text(region, absolute);
    PretrainedChoice *choice = NEW(region, PretrainedChoice);
    given->pretrained = choice;
    return pretrained_choose(region, survey, names, reporter, choice, error);
}

static bool run(Invocation *invocation, Error *error)
{
    InitFlags given;
    Survey survey;
    Tree *data = read_request(invocation, &given, error);
    if (!data || !take_survey(invocation, data, given.type, &survey, error))
        return false;
    warn(invocation->environment.reporter, &survey);
    TRY(choose_backbones(invocation, &survey, &given, error));
    if (survey.forecasts)
        TRY(take_cadence(invocation, &survey, data, error));
    const char *config;
    bool sound;
    int trials = 0;
    do {
        config = write_config(&invocation->region, &survey, data, given);
        sound = try_config(invocation, config, data, error);
    } while (!sound && ++trials < MOST_TRIALS && amend(&invocation->region, &survey, data, error));
    record(invocation, &survey, config);
    if (!invocation->json) {
        TRY(print_bytes(config, strlen(config), error));
        TRY(print_flush(error));
    }
    if (sound)
        return true;
    if (error->status < STATUS_SIGNAL)
        error_append(error, " (the config is printed, but will not train until this is mended)");
    return false;
}

const Command init_command = {
    .name = "init",
    .operands = "SOURCE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "print a starter config for some data",
    .description =
        "Looks at a table, a folder of images or videos, or a file of arrays, and prints a short, commented "
        "config that "
        "trains as it is. With --horizon, the table holds time series and the model forecasts them; with "
        "--window alone, a small model forecasts the next row. COLS are names with commas between them.\n"
        "Identifiers and other columns with nothing to learn from are left out, each with its reason. A "
        "column that gives the target away gets a warning.",
    .example = "trainer init penguins.csv --target species > model.yaml\n"
               "trainer init sales.csv --target units --horizon 28 --known price,holiday > model.yaml\n"
               "trainer init photos/ --pretrained > model.yaml",
    .flags = flags,
    .run = run,
};
