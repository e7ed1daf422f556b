/* The summary of a `fit` job, as summary.json and --json give it. */
#include <math.h>

#include "engine/base/clock.h"
#include "engine/base/host.h"
#include "engine/jobs/fit/state.h"

static RunStatus status_after(const Error *error)
{
    if (!error)
        return RUN_FINISHED;
    if (error->status > STATUS_SIGNAL)
        return RUN_INTERRUPTED;
    return error->status == STATUS_REJECTED   ? RUN_REJECTED
           : error->status == STATUS_DIVERGED ? RUN_DIVERGED
                                              : RUN_FAILED;
}

static Tree *text_or_null(Region *region, const char *text)
{
    return text ? tree_new_text(region, text) : tree_new(region, TREE_NULL);
}

static Tree *count_or_null(Region *region, int64_t count)
{
    return count ? tree_new_integer(region, count) : tree_new(region, TREE_NULL);
}

static Tree *write_rows(Region *region, const Summary *summary)
{
    static const char *const split_names[SPLIT_COUNT] = {"train", "validation", "test"};
    Tree *rows = tree_new(region, TREE_MAP);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        tree_set(region, rows, split_names[split], tree_new_integer(region, summary->examples[split]));
    tree_set(region, rows, "dropped", tree_new_integer(region, summary->dropped));
    return rows;
}

static Tree *write_folds(Region *region, const Summary *summary)
{
    Tree *list = tree_new(region, TREE_LIST);
    for (const FoldSummary *fold = summary->folds.items; fold < summary->folds.items + summary->folds.count;
         fold++) {
        Tree *entry = tree_append(region, list, tree_new(region, TREE_MAP));
        tree_set(region, entry, "epochs", tree_new_integer(region, fold->epochs));
        tree_set(region, entry, "best_epoch", tree_new_integer(region, fold->best_epoch));
        tree_set(region, entry, "metrics", scores_write(region, fold->metrics));
    }
    return list;
}

static void write_tree(Region *region, const Environment *environment, const Error *error, Summary *summary)
{
    Tree *tree = summary->tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, "status", tree_new_text(region, run_status_names[summary->status]));
    tree_set(region, tree, "stop_reason", text_or_null(region, stop_reason_names[summary->stop_reason]));
    tree_set(region, tree, "run", text_or_null(region, summary->run));
    tree_set(region, tree, "model", text_or_null(region, summary->model));
    tree_set(region, tree, "published", tree_new_flag(region, summary->published));
    tree_set(region, tree, "expect", verdicts_write(region, summary->verdicts));
    tree_set(region, tree, "epochs", tree_new_integer(region, summary->epochs));
    tree_set(region, tree, "steps", tree_new_integer(region, summary->steps));
    tree_set(region, tree, "best_epoch", count_or_null(region, summary->best_epoch));
    tree_set(region, tree, "resumed_from_step", count_or_null(region, summary->resumed_step));
    tree_set(region, tree, "rows", write_rows(region, summary));
    tree_set(region, tree, "metrics", scores_write(region, summary->metrics));
    if (summary->folds.count > 0) {
        tree_set(region, tree, "spread", scores_write(region, summary->spread));
        tree_set(region, tree, "folds", write_folds(region, summary));
    }
    tree_set(region, tree, "trivial_baseline", naive_write(region, summary->naive));
    tree_set(region, tree, "device", text_or_null(region, summary->device));
    tree_set(region, tree, "precision", text_or_null(region, summary->precision));
    tree_set(region, tree, "threads", count_or_null(region, summary->threads));
    tree_set(region, tree, "ranks", tree_new_integer(region, team_size(environment->team)));
    tree_set(region, tree, "seconds", tree_new_number(region, round(summary->seconds * 1000) / 1000));
    tree_set(region, tree, "peak_memory_bytes", tree_new_integer(region, host_peak_memory()));
    environment->add_outcome(environment, region, tree, error);
}

static void summarize_setup(Region *region, const Setup *setup, Summary *summary)
{
    for (Split split = 0; setup->dataset && split < SPLIT_COUNT; split++)
        summary->examples[split] = views_count_examples(setup->ensemble.views, split);
    summary->dropped = setup->dataset ? setup->dataset->dropped : 0;
    if (!setup->backend)
        return;
    summary->device = region_text(region, setup->backend->name);
    summary->precision = precision_names[setup->backend->precision];
    summary->threads = setup->backend->threads;
}

int64_t fit_epoch(const Fit *fit, int64_t steps)
{
    return divide_up(steps, loop_epoch_steps(&fit->settings->training, fit->setup.dataset));
}

void fit_summarize(Fit *fit, const Error *error)
{
    Summary *summary = fit->summary;
    summary->status = status_after(error);
    summary->seconds = clock_seconds() - fit->clock_origin;
    summarize_setup(fit->region, &fit->setup, summary);
    if (summary->run) {
        const TrainResult *trained = fit->trained;
        const int64_t best_step = trained->progress.stopping.best_step;
        summary->stop_reason = trained->stop_reason;
        summary->steps = trained->progress.step;
        summary->epochs = fit_epoch(fit, summary->steps);
        summary->best_epoch = fit_epoch(fit, best_step ? best_step : trained->delivered_step);
    }
    write_tree(fit->region, fit->request->environment, error, summary);
}

void fit_summarize_failure(Region *region, const Environment *environment, const Error *error,
                           Summary *summary)
{
    *summary = (Summary){.status = status_after(error)};
    write_tree(region, environment, error, summary);
}
