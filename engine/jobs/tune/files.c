/* All that `tune` writes, each file whole or not at all, and the reading of a search that is to go on. */
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/config/config.h"
#include "engine/config/json.h"
#include "engine/jobs/tune/state.h"
#include "engine/predict/csv_writer.h"
#include "engine/report/search_page.h"
#include "engine/store/atomic_file.h"

#define STATE_FILE "search.json"

static bool save_text(Tune *tune, const char *name, Text *text, Error *error)
{
    Region scratch = {0};
    const bool saved =
        atomic_file_save(path_in(&scratch, tune->output.path, name), text->bytes, text->length, error);
    region_free(&scratch);
    text_free(text);
    return saved;
}

static bool save_state(Tune *tune, Region *region, Error *error)
{
    Tree *state = tree_new(region, TREE_MAP);
    tree_set(region, state, "identity", tree_new_text(region, tune->identity));
    tree_set(region, state, "seconds", tree_new_number(region, clock_seconds() - tune->clock_origin));
    Tree *trials = tree_set(region, state, "trials", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < tune->study->trials.count; i++)
        tree_append(region, trials, trial_write(region, &tune->study->trials.items[i]));
    Text json = {0};
    json_write(state, JSON_LOSSLESS, &json);
    return save_text(tune, STATE_FILE, &json, error);
}

static bool append_bytes(void *text, const char *bytes, size_t length, Error *error __attribute__((unused)))
{
    text_append_bytes(text, bytes, length);
    return true;
}

static void put_value(CsvWriter *csv, const Tree *value)
{
    Text json = {0};
    double number;
    json_write(value, JSON_ONE_LINE, &json);
    if (tree_number(value, &number))
        csv_put_number(csv, number, 15);
    else
        csv_put_text(csv, !value ? "" : tree_text(value) ? tree_text(value) : json.bytes);
    text_free(&json);
}

/* A stopped trial's score is over fewer epochs or folds, so it has a column of its own. */
static void put_trial(CsvWriter *csv, Region *region, const Study *study, const SearchTrial *trial,
                      const Tree *names)
{
    csv_put_integer(csv, trial->number);
    csv_put_text(csv, trial_status_names[trial->status]);
    const Tree *score = isnan(trial_score(trial)) ? NULL : tree_new_number(region, trial_score(trial));
    put_value(csv, trial->status == TRIAL_FINISHED ? score : NULL);
    const Tree *settings = trial_settings(region, study, trial);
    for (int64_t i = 0; i < tree_count(settings); i++)
        put_value(csv, tree_item(settings, i));
    for (int64_t i = 0; i < tree_count(names); i++)
        put_value(csv, tree_get(trial->metrics, tree_item(names, i)->key));
    put_value(csv, trial->status == TRIAL_STOPPED ? score : NULL);
    csv_put_number(csv, trial->seconds, 4);
    csv_put_text(csv, trial->failure ? trial->failure : "");
}

static bool save_trials(Tune *tune, Region *region, Error *error)
{
    const Study *study = tune->study;
    const SearchTrial *best = study_best(study);
    Tree *others = best ? tree_copy(region, best->metrics) : tree_new(region, TREE_MAP);
    tree_remove(others, study->tuning->metric);
    Text text = {0};
    CsvWriter csv = {{append_bytes, &text}, ','};
    csv_put_text(&csv, "trial");
    csv_put_text(&csv, "status");
    csv_put_text(&csv, study->tuning->metric);
    for (int64_t i = 0; i < study->tuning->axes.count; i++)
        csv_put_text(&csv, study->tuning->axes.items[i].path);
    for (int64_t i = 0; i < tree_count(others); i++)
        csv_put_text(&csv, tree_item(others, i)->key);
    csv_put_text(&csv, "score_when_stopped");
    csv_put_text(&csv, "seconds");
    csv_put_text(&csv, "error");
    csv_end_row(&csv, error);
    for (int64_t i = 0; i < study->trials.count; i++) {
        if (study->trials.items[i].status == TRIAL_RUNNING)
            continue;
        put_trial(&csv, region, study, &study->trials.items[i], others);
        csv_end_row(&csv, error);
    }
    csv_flush(&csv, error);
    text_free(&csv.pending);
    return save_text(tune, TRIALS_FILE, &text, error);
}

static bool save_best(Tune *tune, Region *region, Error *error)
{
    const SearchTrial *best = study_best(tune->study);
    Settings settings;
    if (!best)
        return true;
    TRY(tune_settings(region, tune->request, trial_settings(region, tune->study, best), false, &settings,
                      error));
    settings.sections.model =
        backbones_tidy_section(region, tree_copy(region, settings.sections.model), best->commits);
    Text yaml = {0};
    config_write(settings_write(region, &settings, data_absolute(region, settings.sections.data), NULL),
                 &yaml);
    return save_text(tune, BEST_CONFIG_FILE, &yaml, error);
}

bool tune_save(Tune *tune, Error *error)
{
    Region region = {0};
    const bool saved = save_state(tune, &region, error) && save_trials(tune, &region, error) &&
                       save_best(tune, &region, error);
    region_free(&region);
    return saved;
}

bool tune_save_page(Tune *tune, Error *error)
{
    Text page = {0};
    search_page_write(tune->request->settings->name, tune->study, clock_seconds() - tune->clock_origin,
                      &page);
    return save_text(tune, REPORT_FILE, &page, error);
}

/* The state goes last, so that a search which is killed meanwhile does it again. */
static bool set_aside(Tune *tune, const char *reason, Error *error)
{
    static const char *const names[] = {TRIALS_FILE, BEST_CONFIG_FILE, REPORT_FILE, STATE_FILE};
    Region *region = tune->region;
    const char *folder;
    int number = 0;
    do
        folder = region_format(region, "%s/earlier-%d", tune->output.path, ++number);
    while (path_exists(folder));
    TRY(folders_make(region, folder, &(TextList){0}, error));
    for (int i = 0; i < COUNT_OF(names); i++)
        if (rename(path_in(region, tune->output.path, names[i]), path_in(region, folder, names[i])) != 0 &&
            errno != ENOENT)
            return file_fail_to_write(error, folder, errno);
    report_note(tune->reporter.outer, "starting a new search, since %s; the last one is now in %s", reason,
                folder);
    tune->study->trials.count = 0;
    return true;
}

static bool read_trials(Tune *tune, const Tree *trials, Error *error)
{
    for (int64_t i = 0; i < tree_count(trials); i++) {
        SearchTrial trial;
        TRY(trial_read(tune->region, tune->study, tree_item(trials, i), &trial, error));
        study_record(tune->study, &trial);
    }
    return true;
}

bool tune_resume(Tune *tune, Error *error)
{
    const char *path = path_in(tune->region, tune->output.path, STATE_FILE);
    if (!path_exists(path))
        return true;
    Text json = {0};
    const bool read = file_read_if_present(path, &json, error);
    const Tree *state = read ? json_parse(tune->region, text_string(&json), json.length, path, error) : NULL;
    text_free(&json);
    TRY(read);
    if (tune->request->restart)
        return set_aside(tune, "--restart says so", error);
    if (state && !text_equal(tree_text(tree_get(state, "identity")), tune->identity))
        return set_aside(tune, "the config or the data has changed", error);
    if (!state || !read_trials(tune, tree_get(state, "trials"), error))
        return set_aside(tune, STATE_FILE " is damaged", error);
    double seconds = 0;
    tree_number(tree_get(state, "seconds"), &seconds);
    tune->clock_origin -= seconds;
    report_note(tune->reporter.outer, "resuming the search in %s, which has %" PRId64 " trials",
                tune->output.path, tune->study->trials.count);
    return true;
}
