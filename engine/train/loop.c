/* Steps through a run, and decides when to validate, checkpoint and stop. */
#include "engine/train/loop.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/metrics/scores.h"
#include "engine/train/validation.h"

const char *const stop_reason_names[] = {NULL, "epochs", "max_steps", "max_time", "early_stopping"};

enum { HEARTBEAT_SECONDS = 1, LONG_INTERVAL_SECONDS = 60, CHECKPOINT_COST_RATIO = 60 };

/* What is due after a step. Clocks and signals act only through this, so that ranks can agree on it. */
typedef struct {
    bool validation, checkpoint, out_of_time;
    int signal;
} Demands;

int64_t loop_epoch_steps(const Training *training, const Dataset *dataset)
{
    return divide_up(dataset->examples[SPLIT_TRAIN], training->batch_size);
}

int64_t loop_total_steps(const Training *training, const Dataset *dataset)
{
    int64_t by_epochs = size_product(training->epochs, loop_epoch_steps(training, dataset));
    return by_epochs && training->max_steps ? min64(by_epochs, training->max_steps)
                                            : max64(by_epochs, training->max_steps);
}

bool loop_delivers_best(const Training *training, const Dataset *dataset)
{
    return training->deliver == DELIVER_UNSAID ? dataset->examples[SPLIT_VALIDATION] > 0
                                               : training->deliver == DELIVER_BEST;
}

Scores loop_score_names(Region *region, const Model *model, const Dataset *dataset)
{
    Scores names = {0};
    scores_add_names(region, &names, model->objectives, SPLIT_TRAIN);
    if (dataset->examples[SPLIT_VALIDATION] > 0)
        scores_add_names(region, &names, model->objectives, SPLIT_VALIDATION);
    return names;
}

bool loop_open(Loop *loop, Error *error)
{
    const Optimizer *optimizer = loop->training->optimizer.spec;
    loop->progress =
        (Progress){.stopping.best = NAN, .plateau = {.best = NAN, .rate = optimizer->learning_rate}};
    loop->shuffle_bytes = loop->dataset->shuffle_bytes;
    loop->epoch_steps = loop_epoch_steps(loop->training, loop->dataset);
    loop->total_steps = loop_total_steps(loop->training, loop->dataset);
    loop->epoch_scorer = scorer_new(loop->model->objectives, loop->dataset, SPLIT_TRAIN, true);
    if (loop->dataset->examples[SPLIT_VALIDATION] > 0)
        loop->validation_scorer = scorer_new(loop->model->objectives, loop->dataset, SPLIT_VALIDATION, false);
    if (!loop_delivers_best(loop->training, loop->dataset))
        return true;
    loop->best_weights = allocate_large(loop->model->graph.weight_bytes, "the best weights", error);
    return loop->best_weights != NULL;
}

void loop_close(Loop *loop)
{
    scorer_free(loop->epoch_scorer);
    scorer_free(loop->validation_scorer);
    kept_features_close(loop->kept);
    loop->kept = NULL;
    free(loop->best_weights);
    region_free(&loop->best_region);
    region_free(&loop->costs_region);
    loop->costs = (NumberList){0};
    loop->epoch_scorer = loop->validation_scorer = NULL;
    loop->best_weights = NULL;
    loop->best_figures = NULL;
}

int64_t loop_epoch(const Loop *loop, int64_t steps)
{
    return divide_up(steps, loop->epoch_steps);
}

bool loop_has_best_weights(const Loop *loop)
{
    return loop->best_weights && loop->progress.stopping.best_step > 0;
}

static bool is_due(const Loop *loop, Interval interval, int64_t last_step, double last_seconds)
{
    const Progress *progress = &loop->progress;
    if (progress->step == last_step)
        return false;
    if (interval.unit == EVERY_SECONDS)
        return progress->seconds - last_seconds >= interval.seconds;
    const int64_t steps = size_product(interval.count, interval.unit == EVERY_EPOCHS ? loop->epoch_steps : 1);
    return progress->step % steps == 0;
}

/* An interval of a minute or more is lengthened if checkpoints would take a noticeable share of the run. */
static Interval checkpoint_interval(const Loop *loop)
{
    Interval interval = loop->training->checkpoint_every;
    if (interval.seconds >= LONG_INTERVAL_SECONDS)
        interval.seconds = fmax(interval.seconds, CHECKPOINT_COST_RATIO * loop->checkpoint_cost);
    return interval;
}

static Demands gather_demands(Loop *loop)
{
    const Training *training = loop->training;
    Progress *progress = &loop->progress;
    Reporter *reporter = loop->reporter;
    progress->seconds = clock_seconds() - loop->clock_origin;
    bool requested = reporter && reporter->take_checkpoint_request(reporter);
    return (Demands){
        .validation =
            is_due(loop, training->validate_every, progress->validated_step, progress->validated_seconds),
        .checkpoint = requested || is_due(loop, checkpoint_interval(loop), loop->checkpoint_step,
                                          loop->checkpoint_seconds),
        .out_of_time =
            training->max_time > 0 && progress->step > 0 && progress->seconds >= training->max_time,
        .signal = reporter ? reporter->stop_signal(reporter) : 0,
    };
}

/* Clocks and signals differ from rank to rank, so all ranks do whatever is due on any. */
static bool agree_on_demands(Team *team, Demands *demands, Error *error)
{
    int64_t votes[] = {demands->validation, demands->checkpoint, demands->out_of_time, demands->signal};
    bool agreed = team_agree(team, votes, COUNT_OF(votes), error);
    *demands = (Demands){votes[0], votes[1], votes[2], (int)votes[3]};
    return agreed;
}

static StopReason reason_to_stop(const Loop *loop, Demands demands)
{
    if (loop->progress.stopped_early ||
        (loop->last_validation && loop->progress.validations >= loop->last_validation))
        return STOP_EARLY;
    if (loop->total_steps && loop->progress.step >= loop->total_steps)
        return loop->total_steps == loop->training->max_steps ? STOP_MAX_STEPS : STOP_EPOCHS;
    return demands.out_of_time ? STOP_MAX_TIME : STOP_NONE;
}

/* A checkpoint must not hold weights that came of changed data, or that are not finite. */
static bool checkpoint(Loop *loop, Error *error)
{
    const double start = loop->progress.seconds = clock_seconds() - loop->clock_origin;
    TRY(loop->dataset->verify(loop->dataset, error));
    TRY(loop_check_weights(loop, error));
    TRY(team_agree(loop->team, NULL, 0, error));
    TRY(runner_gather_moments(loop->runner, error));
    if (loop->recorder->checkpoint)
        TRY(loop->recorder->checkpoint(loop->recorder, loop, error));
    loop->checkpoint_step = loop->progress.step;
    loop->checkpoint_seconds = clock_seconds() - loop->clock_origin;
    loop->checkpoint_cost = loop->checkpoint_seconds - start;
    return true;
}

static bool start_pass(Loop *loop, Error *error)
{
    const Pass pass = {.split = SPLIT_TRAIN,
                       .batch_size = loop->training->batch_size,
                       .shuffle = loop->training->shuffle,
                       .seed = loop->seed,
                       .epoch = loop->progress.step / loop->epoch_steps,
                       .shuffle_bytes = loop->shuffle_bytes,
                       .first_batch = loop->progress.step % loop->epoch_steps};
    if (pass.first_batch == 0)
        scorer_reset(loop->epoch_scorer);
    loop->in_pass = true;
    return runner_start_pass(loop->runner, &pass, loop->epoch_scorer, error);
}

static void show_progress(const Loop *loop, int64_t total)
{
    if (loop->reporter)
        loop->reporter->progress(loop->reporter, "training", loop->progress.step, total, "steps");
}

static bool train_step(Loop *loop, Error *error)
{
    Progress *progress = &loop->progress;
    if (!loop->in_pass)
        TRY(start_pass(loop, error));
    TRY(runner_train_step(loop->runner, progress->step, loop_learning_rate(loop, progress->step), error));
    progress->step++;
    loop->in_pass = progress->step % loop->epoch_steps != 0;
    show_progress(loop, loop->total_steps);
    if (!loop->recorder->heartbeat || progress->seconds < loop->heartbeat_seconds)
        return true;
    loop->heartbeat_seconds = progress->seconds + HEARTBEAT_SECONDS;
    return loop->recorder->heartbeat(loop->recorder, loop, error);
}

/* Acts on the last step, and takes the next unless the run is over. */
static bool advance(Loop *loop, bool has_stepped, Error *error)
{
    Demands demands = gather_demands(loop);
    TRY(agree_on_demands(loop->team, &demands, error));
    if (demands.signal)
        return fail(error, STATUS_SIGNAL + demands.signal, "stopped by signal %d", demands.signal);
    if (demands.validation)
        TRY(loop_validate(loop, error));
    loop->stop_reason = reason_to_stop(loop, demands);
    if (loop->stop_reason)
        return true;
    if (has_stepped && !loop->in_pass && !demands.validation)
        TRY(loop_announce_epoch(loop, error));
    if (demands.checkpoint)
        TRY(checkpoint(loop, error));
    return train_step(loop, error);
}

/* A validation that a signal cuts short is still due when the run resumes. */
static bool stop_for_signal(Loop *loop, Error *error)
{
    const Error stop = *error;
    TRY(checkpoint(loop, error));
    return fail(error, stop.status, "%s after step %" PRId64 "; run the same command to resume", stop.message,
                loop->progress.step);
}

bool loop_run(Loop *loop, Error *error)
{
    Progress *progress = &loop->progress;
    int64_t first_step = loop->checkpoint_step = progress->step;
    loop->checkpoint_seconds = progress->seconds;
    loop->clock_origin = clock_seconds() - progress->seconds;
    bool going = true;
    while (going && !loop->stop_reason)
        going = advance(loop, progress->step > first_step, error);
    show_progress(loop, progress->step);
    if (!going)
        return error->status > STATUS_SIGNAL && stop_for_signal(loop, error);
    /*
     * Checkpoint before a final validation that was not due. A run that is resumed with a higher budget then
     * goes on without it, as an unbroken run would.
     */
    TRY(checkpoint(loop, error));
    return progress->validated_step == progress->step || loop_validate(loop, error);
}

bool loop_deliver(Loop *loop, Region *region, int64_t *step, Scores *figures, Error *error)
{
    if (!loop_has_best_weights(loop)) {
        *step = loop->progress.step;
        scores_add(region, figures, loop->epoch_scorer, SPLIT_TRAIN);
        return true;
    }
    *step = loop->progress.stopping.best_step;
    *figures = scores_read(region, loop->best_figures);
    void *weights = runner_borrow(loop->runner, BLOCK_WEIGHTS, error);
    TRY(weights);
    memcpy(weights, loop->best_weights, (size_t)loop->model->graph.weight_bytes);
    TRY(runner_return(loop->runner, BLOCK_WEIGHTS, error));
    return loop_check_weights(loop, error);
}
