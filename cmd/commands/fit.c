/* trainer fit: trains one job, or each of several. */
#include "cmd/commands/fit.h"

#include "cmd/cli/destination.h"
#include "cmd/cli/signals.h"
#include "cmd/cli/terminal.h"

static const Flag flags[] = {
    {"restart", NULL, "start a new run, even if the latest could be resumed"},
    {"resume", NULL, "resume the latest run or fail; a finished one goes on under a higher budget"},
    {"no-publish", NULL, "leave the published model as it is"},
    {"baseline", "MODEL", "what `published` stands for in expect, in place of the published model"},
    {"each", NULL, "run the configs one by one instead of merging them, and fail if any does"},
    {"junit", "FILE", "write the results as JUnit XML"},
    {0},
};

static bool read_request(Invocation *invocation, FitRequest *request, Error *error)
{
    bool restart = flag_given(invocation, "restart"), resume = flag_given(invocation, "resume");
    if (restart && resume)
        return fail(error, STATUS_USAGE, "--restart and --resume contradict each other; give one");
    *request = (FitRequest){.environment = &invocation->environment,
                            .start = restart  ? START_ANEW
                                     : resume ? START_RESUMING
                                              : START_AUTOMATIC,
                            .publish = !flag_given(invocation, "no-publish")};
    const char *baseline = flag_value(invocation, "baseline");
    if (!baseline || !team_leads(invocation->environment.team))
        return true;
    request->baseline = command_other_model_path(invocation, baseline, error);
    return request->baseline != NULL;
}

static bool is_taken(FitResults earlier, const char *name)
{
    for (int64_t i = 0; i < earlier.count; i++)
        if (text_equal(earlier.items[i].name, name))
            return true;
    return false;
}

static const char *distinct_name(Region *region, FitResults earlier, const char *name)
{
    const char *distinct = name;
    for (int number = 2; is_taken(earlier, distinct); number++)
        distinct = region_format(region, "%s-%d", name, number);
    return distinct;
}

/* Under --each, an output directory from the command line gets a folder for each job. */
static void give_own_output(Region *region, Settings *settings, const char *name)
{
    const Tree *output = tree_get(settings->config, "output");
    if (!tree_text(output) || output->place.line > 0)
        return;
    settings->output = path_in(region, settings->output, name);
    if (!tree_text(tree_get(settings->config, "cache")))
        settings->resources.cache = path_in(region, settings->output, "cache");
}

static FitResult fit_one(Invocation *invocation, FitRequest request, TextList paths, FitResults earlier)
{
    Region *region = &invocation->region;
    FitResult result = {paths, paths.items[0], .error = {STATUS_BUG, "fit failed without saying why"}};
    Settings *settings = NEW(region, Settings);
    Team *team = invocation->environment.team;
    bool ready = command_settings(invocation, paths, settings, &result.error);
    if (ready) {
        result.name = distinct_name(region, earlier, settings->name);
        if (flag_given(invocation, "each"))
            give_own_output(region, settings, result.name);
        if (request.publish && team_leads(team))
            ready = destination_check_published(invocation, settings->output, &result.error);
    }
    if (!ready) {
        team_conclude(team, false, &result.error);
        fit_summarize_failure(region, &invocation->environment, &result.error, &result.summary);
        return result;
    }
    request.settings = settings;
    if (fit_run(region, &request, &result.summary, &result.error))
        result.error = (Error){0};
    return result;
}

static bool fit_merged(Invocation *invocation, const FitRequest *request, TextList paths, FitResults *results,
                       Error *error)
{
    FitResult result = fit_one(invocation, *request, paths, *results);
    APPEND(&invocation->region, *results, result);
    invocation->result = result.summary.tree;
    if (!invocation->json && !invocation->quiet)
        fit_print_result(&result);
    *error = result.error;
    return error->status == STATUS_OK;
}

/* The exit code is a signal's, or else that of the first job that failed. */
static bool conclude_each(Invocation *invocation, FitResults results, Error *error)
{
    Region *region = &invocation->region;
    const FitResult *worst = NULL;
    int64_t failures = 0;
    Tree *runs = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < results.count; i++) {
        const FitResult *result = &results.items[i];
        Tree *run = tree_append(region, runs, result->summary.tree);
        tree_set(region, run, "name", tree_new_text(region, result->name));
        tree_set(region, run, "config", tree_new_text(region, result->paths.items[0]));
        failures += result->error.status != STATUS_OK;
        if (result->error.status > (worst ? STATUS_SIGNAL : STATUS_OK))
            worst = result;
    }
    tree_set(region, invocation->result, "status",
             tree_new_text(region, run_status_names[worst ? worst->summary.status : RUN_FINISHED]));
    tree_set(region, invocation->result, "runs", runs);
    return !worst || fail(error, worst->error.status, "%" PRId64 " of %" PRId64 " configs failed; %s: %s",
                          failures, results.count, worst->name, worst->error.message);
}

static bool fit_each(Invocation *invocation, const FitRequest *request, TextList paths, FitResults *results,
                     Error *error)
{
    Terminal *terminal = terminal_of(invocation->environment.reporter);
    for (int64_t i = 0; i < paths.count; i++) {
        signals_allow_sudden_exit();
        report_note(&terminal->reporter, "[%" PRId64 "/%" PRId64 "] %s", i + 1, paths.count, paths.items[i]);
        FitResult result = fit_one(invocation, *request, (TextList){&paths.items[i], 1, 1}, *results);
        APPEND(&invocation->region, *results, result);
        terminal_forget_warnings(terminal); /* they are in its summary, and must not fail the next */
        if (result.error.status > STATUS_SIGNAL)
            break;
        if (result.error.status != STATUS_OK)
            terminal_show_error(terminal, &result.error);
    }
    if (!invocation->json)
        fit_print_table(*results);
    return conclude_each(invocation, *results, error);
}

static bool run(Invocation *invocation, Error *error)
{
    FitRequest request;
    FitResults results = {0};
    const char *junit = team_leads(invocation->environment.team) ? flag_value(invocation, "junit") : NULL;
    bool ready =
        read_request(invocation, &request, error) && (!junit || fit_prepare_junit(invocation, junit, error));
    TRY(team_conclude(invocation->environment.team, ready, error));
    TextList paths = command_config_paths(invocation, invocation->operands);
    const bool each = flag_given(invocation, "each");
    const bool passed = each ? fit_each(invocation, &request, paths, &results, error)
                             : fit_merged(invocation, &request, paths, &results, error);
    invocation->published = results.count == (each ? paths.count : 1);
    for (int64_t i = 0; i < results.count; i++)
        invocation->published &= results.items[i].summary.published;
    if (junit)
        TRY(fit_write_junit(invocation, junit, results, error));
    return passed;
}

const Command fit_command = {
    .name = "fit",
    .operands = "[CONFIG...]",
    .max_operands = ANY_COUNT,
    .summary = "train a model, check it and publish it",
    .description =
        "Trains what the configs describe, scores the result, and publishes it as OUTPUT/model.h5 if every "
        "rule of `expect` is met. Several configs merge in order; with none, it reads model.yaml.\n"
        "Each run has a numbered folder under OUTPUT. If the latest was cut short and neither the config nor "
        "the data has changed, it is resumed, and ends as an unbroken run would.\n"
        "SIGTERM, SIGINT and SIGHUP save a checkpoint and stop; a second signal stops at once. SIGUSR1 saves "
        "a checkpoint and goes on.",
    .example = "trainer fit model.yaml\n"
               "trainer fit model.yaml --resume --set training.epochs=200\n"
               "trainer fit --each configs/regression/*.yaml --output /tmp/runs --junit results.xml",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE | TAKES_RANKS,
    .run = run,
};
