/* Puts the steps of `tune` in order, and hands trials to lanes and to ranks. */
#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/figures.h"
#include "engine/config/json.h"
#include "engine/jobs/fit/fit.h"
#include "engine/jobs/tune/state.h"

typedef struct {
    Tune *tune;
    Backend *backend;
    pthread_t thread;
    bool started;
} Lane;

/* All that decides a trial's score. More trials or more time go on with the same search. */
static const char *identify(Region *region, const Settings *settings, const Tuning *tuning,
                            const Dataset *dataset)
{
    Tree *identity = settings_write(region, settings, dataset->settings, NULL);
    const char *const kept[] = {"seed", "data", "model", "training"};
    Tree *parts = tree_new(region, TREE_LIST);
    for (int i = 0; i < COUNT_OF(kept); i++)
        tree_append(region, parts, identity_forget_folders(tree_get(identity, kept[i])));
    tree_append(region, parts, tree_copy(region, tuning->space));
    tree_append(
        region, parts,
        tree_new_text(region, region_format(region, "%s %" PRIx64, tuning->metric, dataset->fingerprint)));
    return identity_digest(region, parts);
}

/* The loss itself, the rows' weights, or how a target is encoded. */
static bool changes_loss(Region *region, const char *path, const Model *model)
{
    bool changes = strstr(path, "training.loss") == path || text_equal(path, "data.weight");
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const char *name = model->objectives.items[i].target->name,
                   *whole = region_format(region, "%s.", path);
        changes |= strstr(whole, region_format(region, "data.columns.%s.", name)) == whole ||
                   strstr(whole, region_format(region, "data.columns.\"%s\".", name)) == whole;
    }
    return changes;
}

static void warn_of_unlike_losses(const Tune *tune, const Model *model)
{
    const Tuning *tuning = tune->study->tuning;
    if (!text_equal(strrchr(tuning->metric, '_'), "_loss"))
        return;
    for (int64_t i = 0; i < tuning->axes.count; i++)
        if (changes_loss(tune->region, tuning->axes.items[i].path, model))
            report_warning(tune->reporter.outer,
                           "'%.100s' changes what %s measures, so the trials cannot be compared by it; set "
                           "tune.metric to a metric, such as val_mae",
                           tuning->axes.items[i].path, tuning->metric);
}

static bool check_metric(Tune *tune, Setup *setup, Error *error)
{
    const Settings *settings = tune->request->settings;
    const Place place = option_place(settings->sections.tune, "metric");
    if (setup->dataset->examples[SPLIT_VALIDATION] == 0)
        return fail_at(error, place, "tune judges by held-out rows; set data.validation or training.folds");
    Scores names = {0};
    scores_add_names(&setup->region, &names, setup->model->objectives, SPLIT_VALIDATION);
    TRY(scores_require(names, settings->tuning.metric, "tune.metric", place, error));
    tune->study->higher_is_better = scores_find(names, settings->tuning.metric)->higher_is_better;
    warn_of_unlike_losses(tune, setup->model);
    return true;
}

/* A trial may need more memory than the config as it stands, so each lane gets twice that. */
static bool study_config(Tune *tune, Setup *setup, ModelFile **init, Error *error)
{
    Settings *settings = NEW(tune->region, Settings);
    MemoryPlan plan;
    TRY(tune_settings(tune->region, tune->request, NULL, true, settings, error));
    TRY(fit_prepare(setup, settings, init, error));
    TRY(check_metric(tune, setup, error));
    TRY(setup_plan(setup, &plan, error));
    tune->identity = identify(tune->region, settings, tune->study->tuning, setup->dataset);
    const int64_t fitting = (setup->memory_limit - setup->reserved) /
                            (2 * (setup_memory_bytes(setup, &plan) - setup->reserved) + MIB);
    const bool shares_device = setup->backend->remote || setup->dataset->streamed;
    tune->lanes = shares_device ? 1 : (int)max64(1, min64(setup->threads, fitting));
    return true;
}

static bool get_ready(Tune *tune, Error *error)
{
    const TuneRequest *request = tune->request;
    const Settings *settings = request->settings;
    setup_begin(&tune->setup, request->environment, &settings->resources);
    TRY(settings_require(settings, "tune", error));
    TRY(tune_check_axes(tune->region, request, error));
    if (team_leads(tune->team))
        TRY(output_open(&tune->output, tune->region, path_in(tune->region, settings->output, TUNE_FOLDER),
                        error));
    TRY(setup_open_backend(&tune->setup, error));
    Setup setup;
    ModelFile *init = NULL;
    setup_begin_lane(&setup, &tune->setup, &tune->alone, tune->setup.backend, 1);
    const bool sound = study_config(tune, &setup, &init, error);
    setup_close(&setup);
    model_file_close(init);
    TRY(sound);
    TRY(request->environment->check_warnings(request->environment, error));
    return !team_leads(tune->team) || tune_resume(tune, error);
}

static bool has_budget(const Tune *tune)
{
    const Tuning *tuning = tune->study->tuning;
    const int64_t most =
        min64(tuning->trials ? tuning->trials : MAX_TRIALS, space_count_points(tuning->axes));
    const bool has_time = tuning->max_time == 0 || clock_seconds() - tune->clock_origin < tuning->max_time;
    return tune->study->trials.count < most && (has_time || tune->study->trials.count == 0);
}

/* Under the lock. A rank that is alone proposes each trial once a lane is free for it. */
static bool take_trial(Tune *tune, SearchTrial *trial)
{
    if (tune->reporter.failure.status || (tune->queue.count == 0 && (tune->team || !has_budget(tune))))
        return false;
    *trial = tune->queue.count > 0 ? tune->study->trials.items[tune->queue.items[--tune->queue.count] - 1]
                                   : *study_propose(tune->study);
    return true;
}

static void announce(const Tune *tune, const SearchTrial *trial)
{
    const Study *study = tune->study;
    Region scratch = {0};
    Text line = {0};
    text_format(&line, "trial %" PRId64 "  ", trial->number);
    if (trial->status != TRIAL_FAILED)
        text_format(&line, "%s %s  ", study->tuning->metric, format_score(trial_score(trial)).text);
    text_format(&line, "%s ",
                study_best(study) == &study->trials.items[trial->number - 1]
                    ? "best so far"
                    : trial_status_names[trial->status]);
    const Tree *settings = trial_settings(&scratch, study, trial);
    for (int64_t i = 0; i < tree_count(settings); i++) {
        text_format(&line, " %s=", tree_item(settings, i)->key);
        json_write(tree_item(settings, i), JSON_ONE_LINE, &line);
    }
    report_note(tune->reporter.outer, "%s%s%s", line.bytes, trial->failure ? ": " : "",
                trial->failure ? trial->failure : "");
    text_free(&line);
    region_free(&scratch);
}

static bool take_result(Tune *tune, const SearchTrial *trial, Error *error)
{
    study_record(tune->study, trial);
    announce(tune, trial);
    return !team_leads(tune->team) || tune_save(tune, error);
}

static void *run_lane(void *argument)
{
    const Lane *lane = argument;
    Tune *tune = lane->tune;
    SearchTrial trial;
    pthread_mutex_lock(&tune->reporter.lock);
    while (take_trial(tune, &trial)) {
        pthread_mutex_unlock(&tune->reporter.lock);
        Region region = {0};
        Error error;
        const bool ran = tune_run_trial(tune, lane->backend, &region, &trial, &error);
        pthread_mutex_lock(&tune->reporter.lock);
        if (!(ran && take_result(tune, &trial, &error)) && !tune->reporter.failure.status)
            tune->reporter.failure = error;
        region_free(&region);
    }
    pthread_mutex_unlock(&tune->reporter.lock);
    return NULL;
}

/* If a thread cannot be started, the other lanes take its trials. */
static bool run_lanes(Tune *tune, Lane *lanes, Error *error)
{
    for (Lane *lane = lanes + 1; lane < lanes + tune->lanes; lane++)
        lane->started = pthread_create(&lane->thread, NULL, run_lane, lane) == 0;
    run_lane(lanes);
    for (Lane *lane = lanes + 1; lane < lanes + tune->lanes; lane++)
        if (lane->started)
            pthread_join(lane->thread, NULL);
    return shared_reporter_check(&tune->reporter, error);
}

static IntegerList list_running(Tune *tune)
{
    IntegerList numbers = {0};
    for (int64_t number = tune->study->trials.count; number > 0; number--)
        if (tune->study->trials.items[number - 1].status == TRIAL_RUNNING)
            APPEND(tune->region, numbers, number);
    return numbers;
}

static bool take_ranks_trials(void *context, int rank, const void *block, int64_t bytes, Error *error)
{
    Tune *tune = context;
    Region scratch = {0};
    const Tree *trials = json_parse(&scratch, block, (size_t)bytes, "a rank's trials", error);
    bool taken = trials != NULL;
    for (int64_t i = 0; taken && rank != tune->team->rank && i < tree_count(trials); i++) {
        SearchTrial trial;
        taken = trial_read(&scratch, tune->study, tree_item(trials, i), &trial, error);
        if (taken && team_leads(tune->team))
            taken = take_result(tune, &trial, error);
        else if (taken)
            study_record(tune->study, &trial);
    }
    region_free(&scratch);
    return taken;
}

/* Every rank gives the others the trials with these numbers. */
static bool exchange(Tune *tune, IntegerList numbers, Error *error)
{
    Region scratch = {0};
    Tree *trials = tree_new(&scratch, TREE_LIST);
    for (int64_t i = 0; i < numbers.count; i++)
        tree_append(&scratch, trials,
                    trial_write(&scratch, &tune->study->trials.items[numbers.items[i] - 1]));
    Text json = {0};
    json_write(trials, JSON_LOSSLESS, &json);
    const bool exchanged =
        team_gather(tune->team, json.bytes, (int64_t)json.length, take_ranks_trials, tune, error);
    text_free(&json);
    region_free(&scratch);
    return exchanged;
}

/* In each round the leader proposes a trial for every lane of every rank, and then all share their results.
 */
static bool run_rounds(Tune *tune, Lane *lanes, Error *error)
{
    Team *team = tune->team;
    int64_t most_lanes = tune->lanes;
    TRY(team_agree(team, &most_lanes, 1, error));
    for (int64_t known = 0;; known = tune->study->trials.count) {
        for (int64_t i = list_running(tune).count;
             team_leads(team) && i < most_lanes * team->size && has_budget(tune); i++)
            study_propose(tune->study);
        IntegerList news = {0}, own = {0};
        for (int64_t number = known + 1; team_leads(team) && number <= tune->study->trials.count; number++)
            APPEND(tune->region, news, number);
        TRY(exchange(tune, news, error));
        const IntegerList running = list_running(tune);
        if (running.count == 0)
            return true;
        for (int64_t i = team->rank; i < running.count; i += team->size)
            APPEND(tune->region, own, running.items[i]);
        tune->queue = own;
        TRY(run_lanes(tune, lanes, error));
        TRY(exchange(tune, own, error));
    }
}

static bool check_ranks_agree(Tune *tune, Error *error)
{
    Label leaders = {0};
    strncpy(leaders.text, tune->identity, sizeof leaders.text - 1);
    TRY(team_broadcast(tune->team, &leaders, sizeof leaders, 0, error));
    return text_equal(leaders.text, tune->identity) ||
           fail(error, STATUS_DATA,
                "its config or its data differs from rank 0's; every host needs the same files");
}

static bool search(Tune *tune, Error *error)
{
    TRY(check_ranks_agree(tune, error));
    Lane *lanes = NEW_ARRAY(tune->region, Lane, tune->lanes);
    bool going = true;
    for (int i = 0; going && i < tune->lanes; i++) {
        lanes[i] = (Lane){tune, tune->lanes == 1 ? tune->setup.backend
                                                 : setup_open_lane(&tune->setup, tune->lanes, error)};
        going = lanes[i].backend != NULL;
    }
    tune->queue = list_running(tune);
    going = going && (tune->team ? run_rounds(tune, lanes, error) : run_lanes(tune, lanes, error));
    for (int i = 0; tune->lanes > 1 && i < tune->lanes && lanes[i].backend; i++)
        lanes[i].backend->close(lanes[i].backend);
    return going;
}

static bool conclude(Tune *tune, bool searched, Error *error)
{
    const Study *study = tune->study;
    if (!searched && error->status > STATUS_SIGNAL)
        error_set(error, error->status, "stopped by signal %d; run the same command to resume",
                  error->status - STATUS_SIGNAL);
    if (!team_leads(tune->team))
        return searched;
    Error trouble;
    if (!(tune_save(tune, &trouble) && tune_save_page(tune, &trouble)) && searched)
        return fail(error, trouble.status, "%s", trouble.message);
    return searched && (study_best(study) ||
                        fail(error, STATUS_DIVERGED, "no trial finished; the first failed because %s",
                             study->trials.items[0].failure));
}

bool tune_run(Region *region, const TuneRequest *request, Study *study, Error *error)
{
    const Settings *settings = request->settings;
    *study = (Study){.tuning = &settings->tuning, .seed = (uint64_t)settings->seed};
    Tune tune = {region,
                 request,
                 request->environment->team,
                 *request->environment,
                 .clock_origin = clock_seconds(),
                 .reporter = {request->environment->reporter, 0, PTHREAD_MUTEX_INITIALIZER},
                 .study = study,
                 .opening = PTHREAD_MUTEX_INITIALIZER};
    tune.alone.team = NULL;
    const bool done = get_ready(&tune, error) && conclude(&tune, search(&tune, error), error);
    const bool concluded = team_conclude(tune.team, done, error);
    setup_close(&tune.setup);
    output_close(&tune.output);
    return concluded;
}
