/*
 * Trains the members of a run with folds or refits side by side. The first is the run's own training, with
 * its logs and its checkpoint. The others have files of their own beside those.
 */
#include "engine/jobs/fit/folds.h"

#include <stdatomic.h>

#include "engine/base/figures.h"
#include "engine/base/shared_reporter.h"
#include "engine/train/cross_stopping.h"

typedef struct {
    Recorder recorder; /* first, so that its hooks can cast it to the fold */
    Folds *folds;
    int number; /* from 1 */
    Region *region;
    PartReporter reporter;
    int64_t last_validation; /* if it must train again, where to stop; else 0 */
    Checkpoint checkpoint;
    RunLog log;
} Fold;

/* A thread, which trains one member after another. */
typedef struct {
    Folds *folds;
    Backend *backend;
    pthread_t thread;
    bool started;
} Lane;

struct Folds {
    Fit *fit;
    Training training; /* with a member's share of max_time */
    SharedReporter shared;
    Fold *items;
    Lane *lanes;
    int count, lane_count;
    int round, rounds; /* from 1. There is a second under cross-stopping */
    atomic_int next;   /* the index of the first member that no lane has taken */
};

static const char *fold_file(const Fold *fold, const char *name)
{
    return output_fold_file(fold->region, fold->folds->fit->summary->run, fold->number, name);
}

static const char *checkpoint_path(const Fold *fold)
{
    return fold_file(fold, fold->last_validation ? FINAL_CHECKPOINT_FILE : CHECKPOINT_FILE);
}

static bool restore(Recorder *self, Loop *loop, bool *restored, Error *error)
{
    Fold *fold = (Fold *)self;
    *restored = checkpoint_restore(&fold->checkpoint, loop, error);
    checkpoint_close(&fold->checkpoint);
    if (*restored || error->status != STATUS_DATA)
        return *restored;
    report_warning(&fold->reporter.reporter, "fold %d starts anew: %s", fold->number, error->message);
    fold->checkpoint = (Checkpoint){0};
    return true;
}

static bool open_checkpoint(Fold *fold, Error *error)
{
    const char *path = checkpoint_path(fold);
    fold->checkpoint = (Checkpoint){0};
    if (!path_exists(path))
        return true;
    if (checkpoint_open(&fold->checkpoint, fold->region, path, error) &&
        identity_matches(fold->checkpoint.state.notes.identity, fold->folds->fit->identity, error)) {
        /* A run that was taken further may have chosen an earlier validation since. */
        if (!fold->last_validation || fold->checkpoint.state.costs.count <= fold->last_validation)
            fold->recorder.restore = restore;
        return true;
    }
    checkpoint_close(&fold->checkpoint);
    fold->checkpoint = (Checkpoint){0};
    TRY(error->status != STATUS_RESOURCE);
    report_warning(&fold->reporter.reporter, "fold %d starts anew: %s", fold->number, error->message);
    return true;
}

static bool open_log(Recorder *self, const Loop *loop, Error *error)
{
    Fold *fold = (Fold *)self;
    return run_log_open(&fold->log, fold_file(fold, HISTORY_FILE), fold_file(fold, EVENTS_FILE),
                        fold->checkpoint.state.notes.logs,
                        loop_score_names(fold->region, loop->model, loop->dataset), error);
}

static bool record_row(Recorder *self, Loop *loop __attribute__((unused)), const HistoryRow *row,
                       Error *error)
{
    return run_log_row(&((Fold *)self)->log, row, error);
}

static bool record_decision(Recorder *self, const Loop *loop, const char *subject, const Tree *details,
                            Error *error)
{
    const int64_t step = loop->progress.step;
    return run_log_event(&((Fold *)self)->log, subject, loop_epoch(loop, step), step, details, error);
}

static bool record_checkpoint(Recorder *self, const Loop *loop, Error *error)
{
    Fold *fold = (Fold *)self;
    CheckpointNotes notes = {fold->folds->fit->identity, runner_memory(loop->runner)->partition};
    if (!fold->last_validation)
        TRY(run_log_sync(&fold->log, &notes.logs, error));
    return checkpoint_write(checkpoint_path(fold), &notes, loop, error);
}

static void announce(const Fold *fold)
{
    Folds *folds = fold->folds;
    const Dataset *view = folds->fit->setup.ensemble.views.items[fold->number - 1];
    const TrainResult *result = &folds->fit->trained[fold->number - 1];
    const int64_t epoch_steps = loop_epoch_steps(&folds->training, view);
    Text line = {0};
    text_format(&line, "%s %d/%d  epoch %" PRId64 " of %" PRId64, folds->training.refits ? "member" : "fold",
                fold->number, folds->count, divide_up(result->delivered_step, epoch_steps),
                divide_up(result->progress.step, epoch_steps));
    Scores names = {0};
    scores_add_names(fold->region, &names, folds->fit->setup.model->objectives, SPLIT_VALIDATION);
    for (int64_t i = 0; view->fold != NO_FOLD && i < names.count; i++)
        text_format(&line, "  %s %s", names.items[i].name,
                    format_score(scores_find(result->scores, names.items[i].name)->value).text);
    pthread_mutex_lock(&folds->shared.lock);
    report_note(folds->shared.outer, "%s", line.bytes);
    pthread_mutex_unlock(&folds->shared.lock);
    text_free(&line);
}

static TrainRequest request_for(Fold *fold, Backend *backend)
{
    TrainRequest request = fit_train_request(fold->folds->fit, fold->number - 1);
    request.training = &fold->folds->training;
    request.backend = backend;
    request.reporter = &fold->reporter.reporter;
    request.region = fold->region;
    return request;
}

static bool train_first_round(Fold *fold, Backend *backend, Error *error)
{
    Fit *fit = fold->folds->fit;
    const int index = fold->number - 1;
    const Ensemble *ensemble = &fit->setup.ensemble;
    TrainRequest request = request_for(fold, backend);
    if (index > 0 && team_leads(fit->team)) {
        fold->recorder = (Recorder){.start = open_log,
                                    .row = record_row,
                                    .decision = record_decision,
                                    .checkpoint = record_checkpoint};
        TRY(open_checkpoint(fold, error));
        request.partition = fold->checkpoint.state.notes.partition;
    }
    return train_once(&request, ensemble->views.items[index], index > 0 ? &fold->recorder : &fit->recorder,
                      &ensemble->members.items[index], &fit->trained[index], error);
}

/* It retraces the first round, so it logs nothing. */
static bool train_again(Fold *fold, Backend *backend, Error *error)
{
    Fit *fit = fold->folds->fit;
    const int index = fold->number - 1;
    const Ensemble *ensemble = &fit->setup.ensemble;
    TrainRequest request = request_for(fold, backend);
    fold->recorder = (Recorder){0};
    if (team_leads(fit->team)) {
        fold->recorder.checkpoint = record_checkpoint;
        TRY(open_checkpoint(fold, error));
        request.partition = fold->checkpoint.state.notes.partition;
    }
    return cross_stopping_train(request, fold->last_validation, ensemble->views.items[index], &fold->recorder,
                                &ensemble->members.items[index], &fit->trained[index], error);
}

static bool train_member(Fold *fold, Backend *backend, Error *error)
{
    const Folds *folds = fold->folds;
    Reporter *reporter = &fold->reporter.reporter;
    if (fold->last_validation)
        TRY(train_again(fold, backend, error));
    else if (folds->round == 1)
        TRY(train_first_round(fold, backend, error));
    else
        reporter->progress(reporter, "training", 1, 1, "steps");
    if (folds->round == folds->rounds)
        announce(fold);
    return true;
}

static void *run_lane(void *argument)
{
    const Lane *lane = argument;
    Folds *folds = lane->folds;
    Error error;
    while (shared_reporter_check(&folds->shared, &error)) {
        const int index = atomic_fetch_add(&folds->next, 1);
        if (index >= folds->count)
            break;
        Fold *fold = &folds->items[index];
        if (!train_member(fold, lane->backend, &error)) {
            error_prepend(&error, "fold %d: ", fold->number);
            shared_reporter_fail(&folds->shared, &error);
        }
        checkpoint_close(&fold->checkpoint);
        run_log_close(&fold->log);
    }
    return NULL;
}

/* If a thread cannot be started, the other lanes take its members. */
void folds_start_lanes(Folds *folds)
{
    for (Lane *lane = folds->lanes + 1; lane < folds->lanes + folds->lane_count; lane++)
        lane->started = pthread_create(&lane->thread, NULL, run_lane, lane) == 0;
}

static bool open_lanes(Folds *folds, Error *error)
{
    Setup *setup = &folds->fit->setup;
    MemoryPlan plan;
    TRY(setup_plan(setup, &plan, error));
    folds->lane_count = setup_count_lanes(setup, &plan, folds->count);
    folds->lanes = NEW_ARRAY(folds->fit->region, Lane, folds->lane_count);
    for (int i = 0; i < folds->lane_count; i++) {
        Backend *backend =
            folds->lane_count == 1 ? setup->backend : setup_open_lane(setup, folds->lane_count, error);
        TRY(backend);
        folds->lanes[i] = (Lane){folds, backend};
    }
    folds->training.max_time /= (double)(folds->rounds * divide_up(folds->count, folds->lane_count));
    return true;
}

static bool finish_round(Folds *folds, Error *error)
{
    run_lane(&folds->lanes[0]);
    for (int i = 1; i < folds->lane_count; i++)
        if (folds->lanes[i].started)
            pthread_join(folds->lanes[i].thread, NULL);
    return shared_reporter_check(&folds->shared, error);
}

/* After a resume, only the leading rank knows all the costs. */
static bool start_second_round(Folds *folds, Error *error)
{
    const Fit *fit = folds->fit;
    for (int i = 0; i < folds->count; i++) {
        Fold *fold = &folds->items[i];
        if (team_leads(fit->team))
            fold->last_validation = cross_stopping_choose(&folds->training, fit->trained, folds->count, i);
        TRY(team_broadcast(fit->team, &fold->last_validation, sizeof fold->last_validation, 0, error));
        fold->reporter.done = 0;
    }
    folds->round = 2;
    atomic_store(&folds->next, 0);
    folds_start_lanes(folds);
    return true;
}

bool folds_train(Fit *fit, Error *error)
{
    const int count = (int)fit->setup.ensemble.members.count;
    const int rounds = 1 + cross_stopping_applies(&fit->settings->training, fit->setup.dataset);
    Folds *folds = fit->folds = NEW(fit->region, Folds);
    *folds = (Folds){fit,
                     fit->settings->training,
                     {fit->reporter, (int64_t)rounds * count, PTHREAD_MUTEX_INITIALIZER},
                     NEW_ARRAY(fit->region, Fold, count),
                     .count = count,
                     .round = 1,
                     .rounds = rounds};
    for (int i = 0; i < count; i++)
        folds->items[i] = (Fold){.folds = folds,
                                 .number = i + 1,
                                 .region = NEW(fit->region, Region),
                                 .reporter = shared_reporter_part(&folds->shared)};
    TRY(open_lanes(folds, error));
    TRY(finish_round(folds, error));
    if (rounds == 1)
        return true;
    TRY(start_second_round(folds, error));
    return finish_round(folds, error);
}

void folds_close(Folds *folds)
{
    for (int i = 0; folds && i < folds->count; i++)
        region_free(folds->items[i].region);
    for (int i = 0; folds && folds->lane_count > 1 && i < folds->lane_count; i++)
        if (folds->lanes[i].backend)
            folds->lanes[i].backend->close(folds->lanes[i].backend);
}
