/* All that `fit` writes, in the order that makes a run safe to kill at any instant. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/config/config.h"
#include "engine/config/json.h"
#include "engine/explain/background.h"
#include "engine/jobs/fit/state.h"

static const char *run_file(const Fit *fit, const char *name)
{
    return output_run_file(&fit->output, fit->run, name);
}

static bool log_event(Fit *fit, const char *name, int64_t step, const Tree *details, Error *error)
{
    return run_log_event(&fit->log, name, fit_epoch(fit, step), step, details, error);
}

static bool record_heartbeat(Recorder *self, const Loop *loop, Error *error)
{
    const Fit *fit = (Fit *)self;
    const int64_t step = loop->progress.step;
    Label activity;
    snprintf(activity.text, sizeof activity.text, "run %04" PRId64 " at epoch %" PRId64 ", step %" PRId64,
             fit->run, loop_epoch(loop, step), step);
    return lock_say(&fit->output.lock, activity.text, error);
}

static bool record_row(Recorder *self, Loop *loop __attribute__((unused)), const HistoryRow *row,
                       Error *error)
{
    Fit *fit = (Fit *)self;
    TRY(run_log_row(&fit->log, row, error));
    return tensorboard_add(&fit->tensorboard, row, error);
}

static bool record_decision(Recorder *self, const Loop *loop, const char *subject, const Tree *details,
                            Error *error)
{
    return log_event((Fit *)self, subject, loop->progress.step, details, error);
}

static bool record_checkpoint(Recorder *self, const Loop *loop, Error *error)
{
    Fit *fit = (Fit *)self;
    CheckpointNotes notes = {fit->identity, runner_memory(loop->runner)->partition,
                             .arithmetic = fit->arithmetic};
    TRY(run_log_sync(&fit->log, &notes.logs, error));
    return checkpoint_write(fit->checkpoint_path, &notes, loop, error);
}

bool fit_claim_output(Fit *fit, Error *error)
{
    fit->recorder.heartbeat = record_heartbeat;
    fit->recorder.row = record_row;
    fit->recorder.decision = record_decision;
    fit->recorder.checkpoint = record_checkpoint;
    return output_open(&fit->output, fit->region, fit->settings->output, error);
}

static bool save_text(const char *path, Text *text, Error *error)
{
    bool saved = atomic_file_save(path, text->bytes, text->length, error);
    text_free(text);
    return saved;
}

static bool save_config(const Fit *fit, Error *error)
{
    Text yaml = {0};
    config_write(settings_write(fit->region, fit->settings, fit->setup.dataset->settings, fit->setup.model),
                 &yaml);
    return save_text(run_file(fit, CONFIG_FILE), &yaml, error);
}

static bool log_start(Fit *fit, int64_t step, Error *error)
{
    Region *region = fit->region;
    const Backend *backend = fit->setup.backend;
    Tree *details = tree_new(region, TREE_MAP);
    tree_set(region, details, "identity", tree_new_text(region, identity_digest(region, fit->identity)));
    tree_set(region, details, "version", tree_new_text(region, TRAINER_VERSION));
    tree_set(region, details, "device", tree_new_text(region, backend->name));
    tree_set(region, details, "threads", tree_new_integer(region, backend->threads));
    if (fit->reason)
        tree_set(region, details, "not_resumed", tree_new_text(region, fit->reason));
    return log_event(fit, fit->log.events.length > 0 ? "resume" : "start", step, details, error);
}

static bool remove_run_file(const Fit *fit, const char *name, Error *error)
{
    const char *path = run_file(fit, name);
    return unlink(path) == 0 || errno == ENOENT || file_fail_to_write(error, path, errno);
}

bool fit_record_start(Fit *fit, const Progress *progress, Error *error)
{
    TRY(output_detach_published(&fit->output, error));
    TRY(output_clear_latest(&fit->output, fit->reporter, error));
    fit->resumed = fit->run != 0;
    if (fit->resumed) {
        report_note(fit->reporter, "resuming %s from step %" PRId64, output_run_path(&fit->output, fit->run),
                    progress->step);
        /* A run's status is read from summary.json, so delete that before resuming. */
        TRY(remove_run_file(fit, SUMMARY_FILE, error));
        TRY(remove_run_file(fit, REPORT_FILE, error));
    } else {
        TRY(output_add_run(&fit->output, &fit->run, error));
    }
    const char *run = fit->summary->run = output_run_path(&fit->output, fit->run);
    fit->checkpoint_path = run_file(fit, CHECKPOINT_FILE);
    const Scores names = loop_score_names(fit->region, fit->setup.model, fit->setup.dataset);
    TRY(run_log_open(&fit->log, run_file(fit, HISTORY_FILE), run_file(fit, EVENTS_FILE),
                     fit->checkpoint.state.notes.logs, names, error));
    TRY(log_start(fit, progress->step, error));
    TRY(output_link_latest(&fit->output, error));
    TRY(save_config(fit, error));
    TRY(backbones_keep_copies(fit->region, fit->setup.backbones, run, error));
    return tensorboard_open(&fit->tensorboard, fit->region, run, names, progress->seconds, error);
}

/* It leaves out the time, the run number and the thread count, so that the same training gives the same file.
 */
static Tree *describe_origin(const Fit *fit)
{
    Region *region = fit->region;
    const Backend *backend = fit->setup.backend;
    Tree *origin = tree_new(region, TREE_MAP);
    tree_set(region, origin, "command", tree_new_text(region, "fit"));
    tree_set(region, origin, "version", tree_new_text(region, TRAINER_VERSION));
    tree_set(region, origin, "seed", tree_new_integer(region, fit->settings->seed));
    tree_set(region, origin, "epoch", tree_new_integer(region, fit_epoch(fit, fit->trained->delivered_step)));
    tree_set(region, origin, "step", tree_new_integer(region, fit->trained->delivered_step));
    tree_set(region, origin, "examples",
             tree_new_integer(region, views_count_examples(fit->setup.ensemble.views, SPLIT_TRAIN)));
    tree_set(region, origin, "device", tree_new_text(region, backend->name));
    tree_set(region, origin, "precision", tree_new_text(region, precision_names[backend->precision]));
    return origin;
}

bool fit_record_model(Fit *fit, Error *error)
{
    Tree *training = training_write(fit->region, &fit->settings->training);
    tree_remove(training, "checkpoint_every");
    const Ensemble delivered = ensemble_delivered(&fit->setup.ensemble), *ensemble = &delivered;
    StoredMembers stored = {0};
    for (int64_t i = 0; i < ensemble->members.count; i++) {
        const Member *member = &ensemble->members.items[i];
        StoredMember own = {member->model, member->weights, model_notes_of(ensemble->views.items[i])};
        own.notes.training = training;
        own.notes.metrics = scores_write(fit->region, fit->summary->metrics);
        own.notes.origin = describe_origin(fit);
        TRY(background_pack(fit->region, ensemble->views.items[i], &own.notes.background,
                            &own.notes.background_bytes, error));
        APPEND(fit->region, stored, own);
    }
    const char *path = run_file(fit, BEST_FILE);
    if (path_is_link(path)) /* it may lead to the published model */
        TRY(remove_run_file(fit, BEST_FILE, error));
    TRY(model_file_write_members(path, stored, error));
    fit->summary->model = path;
    return true;
}

bool fit_record_publication(Fit *fit, Error *error)
{
    fit->request->environment->begin_publishing();
    TRY(output_publish(&fit->output, fit->summary->model, fit->reporter, error));
    fit->summary->published = true;
    fit->summary->model = fit->output.published;
    return true;
}

static bool log_stop(Fit *fit, Error *error)
{
    static const char *const keys[] = {"status", "stop_reason", "best_epoch", "published", "error"};
    Tree *details = tree_new(fit->region, TREE_MAP);
    for (int64_t i = 0; i < COUNT_OF(keys); i++)
        tree_set(fit->region, details, keys[i],
                 tree_copy(fit->region, tree_get(fit->summary->tree, keys[i])));
    return log_event(fit, "stop", fit->trained->progress.step, details, error);
}

/* The summary is written last, because it marks the run as over. */
static bool close_run(Fit *fit, const Error *ending, Error *error)
{
    LogLengths lengths;
    TRY(log_stop(fit, error));
    TRY(run_log_sync(&fit->log, &lengths, error));
    TRY(fit_save_report(fit, ending, error));
    Text json = {0};
    json_write(fit->summary->tree, JSON_INDENTED, &json);
    text_append(&json, "\n");
    return save_text(run_file(fit, SUMMARY_FILE), &json, error);
}

bool fit_record_end(Fit *fit, bool succeeded, Error *error)
{
    fit_summarize(fit, succeeded ? NULL : error);
    if (fit->log.events.length == 0) /* no start was logged, so there is no run to close */
        return succeeded;
    Error trouble;
    if (close_run(fit, succeeded ? NULL : error, &trouble)) {
        if (fit->summary->status == RUN_FINISHED || fit->summary->status == RUN_REJECTED)
            output_drop_older_checkpoints(&fit->output);
        output_keep_runs(&fit->output, fit->settings->keep_runs);
        return succeeded;
    }
    /* The run is left as if cut short, for the next `fit` to finish. */
    if (fit->summary->published) {
        report_warning(fit->reporter, "the model is published, but its run's files are incomplete: %s",
                       trouble.message);
        fit_summarize(fit, NULL);
        return true;
    }
    /* If the run had already failed, as on a full disk, that first error is the one to report. */
    if (succeeded || fit->summary->status != RUN_FAILED)
        *error = trouble;
    fit_summarize(fit, error);
    return false;
}
