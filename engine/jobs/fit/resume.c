/* Decides between resuming the latest run and starting a new one. */
#include "engine/jobs/fit/state.h"

static bool was_cut_short(RunStatus status)
{
    return status == RUN_INTERRUPTED || status == RUN_FAILED;
}

/* A run that never reached a checkpoint starts over in its own folder, if its log shows it to be the same. */
static bool check_unsaved_run(const Fit *fit, int64_t run, Error *obstacle)
{
    const Tree *start = run_log_first_event(fit->region, output_run_path(&fit->output, run));
    if (start &&
        !text_equal(tree_text(tree_get(start, "identity")), identity_digest(fit->region, fit->identity)))
        return fail(obstacle, STATUS_USAGE, "the config or the data has changed");
    return !path_exists(output_run_file(&fit->output, run, BEST_FILE)) ||
           fail(obstacle, STATUS_DATA, "it has no checkpoint");
}

const Tree *fit_resumable_identity(Fit *fit)
{
    const int64_t latest = output_latest_run(&fit->output);
    if (!latest || fit->request->start == START_ANEW)
        return NULL;
    if (fit->request->start != START_RESUMING && !was_cut_short(output_run_status(&fit->output, latest)))
        return NULL;
    Checkpoint checkpoint = {0};
    const char *path = output_run_file(&fit->output, latest, CHECKPOINT_FILE);
    const Tree *identity =
        checkpoint_open(&checkpoint, fit->region, path, &(Error){0}) ? checkpoint.state.notes.identity : NULL;
    checkpoint_close(&checkpoint);
    return identity;
}

/* Opens the run's checkpoint, if it has one, or says why it cannot be resumed. */
static bool check_resumable(Fit *fit, int64_t run, Error *obstacle)
{
    static const char *const endings[] = {[RUN_FINISHED] = "it has finished",
                                          [RUN_REJECTED] = "it was rejected",
                                          [RUN_DIVERGED] = "it diverged"};
    const char *path = output_run_file(&fit->output, run, CHECKPOINT_FILE);
    fit->previous_status = output_run_status(&fit->output, run);
    bool over = !was_cut_short(fit->previous_status) && fit->request->start != START_RESUMING;
    bool saved = path_exists(path),
         readable = saved && checkpoint_open(&fit->checkpoint, fit->region, path, obstacle);
    if (saved && !readable && obstacle->status == STATUS_RESOURCE)
        return false;
    if (readable && !identity_matches(fit->checkpoint.state.notes.identity, fit->identity, obstacle))
        return false;
    if (over)
        return fail(obstacle, STATUS_USAGE, "%s", endings[fit->previous_status]);
    fit->damaged = saved && !readable;
    return saved ? readable : check_unsaved_run(fit, run, obstacle);
}

/* Forgets the latest run, for the reason in `error`. It fails instead if the machine is at fault or --resume
 * insists. */
static bool start_anew_because(Fit *fit, int64_t latest, Error *error)
{
    const char *path = output_run_path(&fit->output, latest);
    if (error->status != STATUS_USAGE && error->status != STATUS_DATA)
        return false;
    if (fit->request->start == START_RESUMING)
        return fail(error, error->status, "cannot resume %s: %s; leave out --resume to start a new run", path,
                    error->message);
    fit->reason = region_text(fit->region, error->message);
    (fit->damaged ? report_warning : report_note)(
        fit->reporter, "starting a new run instead of resuming %s: %s", path, fit->reason);
    checkpoint_close(&fit->checkpoint);
    fit->checkpoint = (Checkpoint){0};
    return true;
}

static void warn_if_repartitioned(const Fit *fit, Partition is)
{
    const Partition was = fit->checkpoint.state.notes.partition;
    if (max64(was.ranks, 1) != is.ranks)
        report_note(fit->reporter,
                    "the run had %" PRId64 " ranks and now has %" PRId64 ", which changes its rounding",
                    max64(was.ranks, 1), is.ranks);
    else if (was.rows != is.rows || was.frames != is.frames)
        report_warning(fit->reporter,
                       "batches are now split otherwise than before (%" PRId64
                       " examples at a time, not %" PRId64
                       "), so the weights will differ from an unbroken run's by rounding",
                       is.rows, was.rows);
}

static void note_other_arithmetic(const Fit *fit)
{
    const char *was = fit->checkpoint.state.notes.arithmetic;
    if (was && !text_equal(was, fit->arithmetic))
        report_note(fit->reporter, "the run computed in %s and goes on in %s, which may change its rounding",
                    was, fit->arithmetic);
}

static bool restore_checkpoint(Recorder *self, Loop *loop, bool *restored, Error *error)
{
    Fit *fit = (Fit *)self;
    const int64_t latest = output_latest_run(&fit->output);
    *restored = checkpoint_restore(&fit->checkpoint, loop, error);
    fit->damaged = !*restored;
    if (fit->damaged)
        return start_anew_because(fit, latest, error);
    checkpoint_close(&fit->checkpoint);
    warn_if_repartitioned(fit, runner_memory(loop->runner)->partition);
    note_other_arithmetic(fit);
    if (loop->total_steps && loop->progress.step > loop->total_steps)
        report_warning(fit->reporter,
                       "the run has made %" PRId64 " steps, and the budget is now %" PRId64
                       ", so it finishes where it stands; --restart trains anew",
                       loop->progress.step, loop->total_steps);
    fit->run = latest;
    fit->summary->resumed_step = loop->progress.step;
    fit->clock_origin -= loop->progress.seconds;
    return true;
}

bool fit_choose_run(Fit *fit, Error *error)
{
    const int64_t latest = output_latest_run(&fit->output);
    if (!latest && fit->request->start == START_RESUMING)
        return fail(error, STATUS_USAGE, "there is no run to resume in %s; leave out --resume to start one",
                    fit->output.path);
    if (!latest || fit->request->start == START_ANEW)
        return true;
    if (!check_resumable(fit, latest, error))
        return start_anew_because(fit, latest, error);
    if (fit->checkpoint.state.notes.identity)
        fit->recorder.restore = restore_checkpoint;
    else
        fit->run = latest; /* it never reached a checkpoint, so it starts over in its own folder */
    return true;
}
