/* trainer tune */
#include "engine/jobs/tune/tune.h"

#include "cmd/cli/command.h"
#include "cmd/cli/output.h"
#include "engine/config/json.h"
#include "engine/record/output_folder.h"

static const Flag flags[] = {
    {"restart", NULL, "start a new search, even if the last could go on"},
    {0},
};

static void record(Invocation *invocation, const Study *study, const char *folder)
{
    Region *region = &invocation->region;
    Tree *result = invocation->result;
    int64_t counts[TRIAL_FAILED + 1] = {0};
    for (int64_t i = 0; i < study->trials.count; i++)
        counts[study->trials.items[i].status]++;
    tree_set(region, result, "trials", tree_new_integer(region, study->trials.count - counts[TRIAL_RUNNING]));
    for (TrialStatus status = TRIAL_FINISHED; status <= TRIAL_FAILED; status++)
        tree_set(region, result, trial_status_names[status], tree_new_integer(region, counts[status]));
    const SearchTrial *trial = study_best(study);
    Tree *best = tree_set(region, result, "best", tree_new(region, trial ? TREE_MAP : TREE_NULL));
    if (!trial)
        return;
    tree_set(region, best, "trial", tree_new_integer(region, trial->number));
    tree_set(region, best, "settings", trial_settings(region, study, trial));
    Tree *metrics = tree_set(region, best, "metrics", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < tree_count(trial->metrics); i++) {
        const Tree *score = tree_item(trial->metrics, i);
        tree_set(region, metrics, region_text(region, score->key),
                 tree_new_plain(region, region_text(region, score->text)));
    }
    tree_set(region, best, "config", tree_new_text(region, path_in(region, folder, BEST_CONFIG_FILE)));
}

static void show(Region *region, const Study *study, const char *folder)
{
    const SearchTrial *best = study_best(study);
    print_line(STYLE_PLAIN, "the best of %s trials is trial %" PRId64 ", with %s %s",
               format_count(study->trials.count).text, best->number, study->tuning->metric,
               format_score(trial_score(best)).text);
    const Tree *settings = trial_settings(region, study, best);
    TextTable table = {"ll", .indent = 2};
    for (int64_t i = 0; i < tree_count(settings); i++) {
        Text value = {0};
        json_write(tree_item(settings, i), JSON_ONE_LINE, &value);
        table_add(&table, STYLE_PLAIN, "%s", tree_item(settings, i)->key);
        table_add(&table, STYLE_BOLD, "%s", value.bytes);
        text_free(&value);
    }
    table_print(&table);
    print_part(STYLE_PLAIN, "the report is ");
    print_line(STYLE_NAME, "%s/" REPORT_FILE, folder);
    print_part(STYLE_PLAIN, "to train and publish it: ");
    print_line(STYLE_NAME, "trainer fit %s/" BEST_CONFIG_FILE, folder);
}

static bool run(Invocation *invocation, Error *error)
{
    Region *region = &invocation->region;
    Settings *settings = NEW(region, Settings);
    if (!command_settings(invocation, invocation->operands, settings, error))
        return team_conclude(invocation->environment.team, false, error);
    const TuneRequest request = {settings, command_options(region), &invocation->environment,
                                 flag_given(invocation, "restart")};
    const char *folder = path_in(region, settings->output, TUNE_FOLDER);
    Study study;
    const bool tuned = tune_run(region, &request, &study, error);
    record(invocation, &study, folder);
    if (tuned && team_leads(invocation->environment.team) && !invocation->json && !invocation->quiet)
        show(region, &study, folder);
    region_free(&study.region);
    return tuned;
}

const Command tune_command = {
    .name = "tune",
    .operands = "[CONFIG...]",
    .max_operands = ANY_COUNT,
    .summary = "search for the best settings",
    .description =
        "Trains the config under the settings that its `tune` section spans, choosing each from the results "
        "so far, "
        "and stopping poor trials early. Trials run side by side on the threads, and under mpirun on every "
        "rank.\n"
        "It writes OUTPUT/tune/trials.csv, report.html and best.yaml, a whole config for fit. It publishes "
        "nothing, and never scores the test split. The same command resumes a search, or extends it under a "
        "higher budget.",
    .example =
        "trainer tune model.yaml\ntrainer tune --set tune.trials=100\ntrainer fit runs/model/tune/best.yaml",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE | TAKES_RANKS,
    .run = run,
};
