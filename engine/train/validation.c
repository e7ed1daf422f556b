/* Validates, and follows up with early stopping, the best weights and the plateau schedule. */
#include "engine/train/validation.h"

#include <math.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/metrics/scores.h"

double loop_learning_rate(const Loop *loop, int64_t step)
{
    SchedulePoint point = {step, loop->epoch_steps, loop->total_steps, loop->progress.plateau.rate};
    return schedule_rate(&loop->training->schedule, point);
}

bool loop_check_weights(Loop *loop, Error *error)
{
    const void *weights = runner_borrow(loop->runner, BLOCK_WEIGHTS, error);
    const Parameter *bad = weights ? model_find_non_finite(loop->model, weights) : NULL;
    if (!bad)
        return weights != NULL;
    return fail(error, STATUS_DIVERGED,
                "training diverged by step %" PRId64 ": layer '%s' has NaN or infinity in its weights (%s); "
                "try a lower learning_rate, or clipnorm on the optimizer",
                loop->progress.step, bad->layer, bad->path);
}

static void announce(const Loop *loop, Scores scores)
{
    enum { SHARE_WIDTH = 7, ERROR_WIDTH = 9 }; /* the widths of 0.01234 and of 1.234e-05 */
    int64_t step = loop->progress.step;
    Text line = {0};
    text_format(&line, "epoch %" PRId64, loop_epoch(loop, step));
    int padding = 0; /* spaces before the next figure, so that a run's lines align */
    if (loop->total_steps) {
        int64_t last = loop_epoch(loop, loop->total_steps);
        text_format(&line, "/%" PRId64, last);
        padding = (int)log10((double)last) - (int)log10((double)max64(loop_epoch(loop, step), 1));
    }
    if (step % loop->epoch_steps)
        text_format(&line, ", step %" PRId64, step);
    for (int64_t i = 0; i < scores.count; i++) {
        text_format(&line, "%*s  %s ", padding, "", scores.items[i].name);
        size_t start = line.length;
        text_format(&line, "%#.4g", scores.items[i].value);
        const int width = scores.items[i].higher_is_better ? SHARE_WIDTH : ERROR_WIDTH;
        padding = (int)max64(width - (int64_t)(line.length - start), 0);
    }
    report_note(loop->reporter, "%s", line.bytes);
    text_free(&line);
}

bool loop_announce_epoch(Loop *loop, Error *error)
{
    TRY(runner_settle(loop->runner, error));
    Region region = {0};
    announce(loop, scorer_scores(&region, loop->epoch_scorer));
    region_free(&region);
    return true;
}

static bool score(Loop *loop, Region *region, Scores *scores, Error *error)
{
    TRY(runner_settle(loop->runner, error));
    scores_add(region, scores, loop->epoch_scorer, SPLIT_TRAIN);
    if (!loop->validation_scorer)
        return true;
    scorer_reset(loop->validation_scorer);
    TRY(runner_evaluate(loop->runner, SPLIT_VALIDATION, loop->validation_scorer, error));
    int64_t loss = scores->count;
    scores_add(region, scores, loop->validation_scorer, SPLIT_VALIDATION);
    return isfinite(scores->items[loss].value) || loop_check_weights(loop, error);
}

static bool keep_best(Loop *loop, Error *error)
{
    const void *weights = runner_borrow(loop->runner, BLOCK_WEIGHTS, error);
    TRY(weights);
    memcpy(loop->best_weights, weights, (size_t)loop->model->graph.weight_bytes);
    region_free(&loop->best_region);
    loop->best_figures =
        scores_write(&loop->best_region, scorer_scores(&loop->best_region, loop->epoch_scorer));
    return true;
}

static bool record_decision(Loop *loop, const char *subject, const Tree *details, Error *error)
{
    Recorder *recorder = loop->recorder;
    return !recorder->decision || recorder->decision(recorder, loop, subject, details, error);
}

static Tree *describe_score(Region *region, const Score *score)
{
    Tree *details = tree_new(region, TREE_MAP);
    tree_set(region, details, "monitor", tree_new_text(region, score->name));
    tree_set(region, details, "value", tree_new_number(region, score->value));
    return details;
}

static void note_cost(Loop *loop, const Score *score, Decision decision)
{
    const bool higher = monitor_prefers_higher(&loop->training->early_stopping.monitor, score);
    const bool counts = decision != DECISION_WARMING_UP && isfinite(score->value);
    APPEND(&loop->costs_region, loop->costs, !counts ? NO_COST : higher ? -score->value : score->value);
    loop->progress.validations++;
}

static bool judge_stopping(Loop *loop, Region *region, const HistoryRow *row, Error *error)
{
    static const char *const decision_names[] = {"warming_up", "improved", "wait", "stop"};
    const EarlyStopping *rule = &loop->training->early_stopping;
    Stopping *stopping = &loop->progress.stopping;
    const Score *score = scores_find(row->scores, rule->monitor.metric);
    if (!score) /* no validation data, and no monitor was asked for */
        return true;
    Decision decision = stopping_observe(stopping, rule, score, row->epoch, row->step);
    loop->progress.stopped_early |= decision == DECISION_STOP;
    if (loop->training->folds > 1)
        note_cost(loop, score, decision);
    if (decision == DECISION_IMPROVED && loop->best_weights)
        TRY(keep_best(loop, error));
    if (!rule->enabled)
        return true;
    Tree *details = describe_score(region, score);
    tree_set(region, details, "best", tree_new_number(region, stopping->best));
    tree_set(region, details, "wait", tree_new_integer(region, stopping->wait));
    tree_set(region, details, "decision", tree_new_text(region, decision_names[decision]));
    return record_decision(loop, "early_stopping", details, error);
}

static bool judge_plateau(Loop *loop, Region *region, const HistoryRow *row, Error *error)
{
    const Choice *schedule = &loop->training->schedule;
    const Monitor *monitor = schedule_monitor(schedule);
    Plateau *plateau = &loop->progress.plateau;
    const Score *score = monitor ? scores_find(row->scores, monitor->metric) : NULL;
    if (!score || !plateau_observe(plateau, schedule->spec, score))
        return true;
    report_note(loop->reporter, "%s has stopped improving; the learning rate is now %g", score->name,
                plateau->rate);
    Tree *details = describe_score(region, score);
    tree_set(region, details, "best", tree_new_number(region, plateau->best));
    tree_set(region, details, "learning_rate", tree_new_number(region, plateau->rate));
    return record_decision(loop, "plateau", details, error);
}

static bool validate(Loop *loop, Region *region, Error *error)
{
    Progress *progress = &loop->progress;
    HistoryRow row = {loop_epoch(loop, progress->step), progress->step,
                      loop_learning_rate(loop, progress->step - 1)};
    TRY(score(loop, region, &row.scores, error));
    row.seconds = progress->validated_seconds = clock_seconds() - loop->clock_origin;
    progress->validated_step = progress->step;
    announce(loop, row.scores);
    if (loop->recorder->row)
        TRY(loop->recorder->row(loop->recorder, loop, &row, error));
    TRY(judge_stopping(loop, region, &row, error));
    return judge_plateau(loop, region, &row, error);
}

bool loop_validate(Loop *loop, Error *error)
{
    Region region = {0};
    const bool validated = validate(loop, &region, error);
    region_free(&region);
    return validated;
}
