/* The job behind `trainer quantize`: streamline, calibrate, search, write. */
#include <stdlib.h>
#include <string.h>

#include "engine/convert/int8/streamline.h"
#include "engine/jobs/quantize/state.h"
#include "engine/metrics/scores.h"

enum { MOST_TRAINING_ROWS = 10000 }; /* to tune on, for a model with no validation data */

/* `val_mse` means the same as `mse` here, since the metric is measured on validation data anyway. */
static const char *metric_wanted(const Model *model, const Budget *budget)
{
    const char *prefix = split_prefix(SPLIT_VALIDATION);
    const ChoiceList metrics = model->objectives.items[0].metrics;
    if (!budget->metric)
        return model->objectives.count == 1 && metrics.count > 0 ? metrics.items[0].kind->name : "loss";
    return budget->metric + (text_starts_with(budget->metric, prefix) ? strlen(prefix) : 0);
}

static bool choose_metric(Quantize *job, Model *model, Error *error)
{
    const Budget *budget = &job->request->budget;
    Scores names = {0};
    job->report->metric = metric_wanted(model, budget);
    quantize_prepare_scoring(model, job->report->metric);
    Scorer *scorer = scorer_new(model->objectives, NULL, SPLIT_VALIDATION, false);
    scores_add(job->region, &names, scorer, SPLIT_TRAIN);
    scorer_free(scorer);
    if (scores_require(names, job->report->metric, "quantize.metric", option_place(budget->section, "metric"),
                       error))
        return true;
    error_append(error, " (any other that suits the target will do too; see 'trainer help metrics')");
    return false;
}

/* Finds what mistakes it can before any data is read. */
static bool check_request(Quantize *job, Error *error)
{
    const QuantizeRequest *request = job->request;
    const ModelFile *file = request->file;
    if (tree_count(file->model_spec.quantization) > 0)
        return fail(error, STATUS_USAGE, "%s is int8 already; quantize the float model that it was made from",
                    file->path);
    if (!request->source && !request->data && tree_is(tree_get(file->notes.data, "train"), TREE_NULL))
        return fail(error, STATUS_USAGE,
                    "%s knows of no data of its own; name some to calibrate and tune on with --data SOURCE",
                    file->path);
    Model *model = model_file_build(file, NULL, error);
    bool good =
        model && quantize_check_kept(model, &request->budget, error) && choose_metric(job, model, error);
    model_free(model);
    return good && atomic_file_probe(request->path, error);
}

static void choose_rows(Quantize *job)
{
    const QuantizeRequest *request = job->request;
    const Dataset *dataset = job->setup->dataset;
    QuantizeReport *report = job->report;
    const bool validates = dataset->examples[SPLIT_VALIDATION] > 0;
    /* A dataset that is opened on a source has all of it in its test split. */
    job->calibration_split = request->source ? SPLIT_TEST : SPLIT_TRAIN;
    job->tuning_split = validates ? SPLIT_VALIDATION : job->calibration_split;
    report->tuned_on = request->source ? "data" : validates ? "validation" : "train";
    report->calibration_rows =
        min64(request->budget.calibration_rows, dataset->examples[job->calibration_split]);
    report->tuning_rows = views_count_examples(job->setup->ensemble.views, job->tuning_split);
    if (job->tuning_split == SPLIT_TRAIN) {
        report->tuning_rows = min64(report->tuning_rows, MOST_TRAINING_ROWS);
        report_warning(
            job->reporter,
            "%s has no validation data, so the budget is checked on training rows; --data names others",
            request->file->path);
    } else if (!request->source && dataset->fingerprint != request->file->notes.fingerprint) {
        report_warning(
            job->reporter,
            "the data has changed since %s was trained, so these may not be the rows that were held out",
            request->file->path);
    }
}

static bool open_data(Quantize *job, Error *error)
{
    const QuantizeRequest *request = job->request;
    Setup *setup = job->setup;
    const DataRequest data = model_file_data_request(request->file, request->data, request->source);
    if (!setup_model_from_file(setup, request->file, data, error)) {
        if (error->status == STATUS_DATA && !request->source && !setup->dataset)
            error_append(error, " (this is the data that the model was trained on; --data names other data)");
        return false;
    }
    for (int64_t i = 0; i < setup->ensemble.members.count; i++) {
        Model *model = setup->ensemble.members.items[i].model;
        quantize_prepare_scoring(model, job->report->metric);
        APPEND(job->region, job->members,
               (FloatMember){model_file_member(request->file, i), setup->ensemble.views.items[i], model});
    }
    job->report->device = region_text(job->region, setup->backend->name);
    job->report->threads = setup->backend->threads;
    choose_rows(job);
    if (job->report->tuning_rows == 0)
        return fail(error, STATUS_DATA,
                    "the data holds no example with a target, so there is nothing to tune on");
    return setup->environment->check_warnings(setup->environment, error);
}

/* The plain weights stay in memory beside every runner from here on. */
static bool build_plain_models(Quantize *job, Error *error)
{
    Setup *setup = job->setup;
    job->decisions = streamline_plan(job->region, setup->model,
                                     quantize_kept_layers(job->region, setup->model, &job->request->budget));
    for (FloatMember *member = job->members.items; member < job->members.items + job->members.count;
         member++) {
        TRY(streamline_layers(job->region, member->model, job->decisions, &member->layers, error));
        member->plain = quantize_build(job, member, &member->dataset->schema, (TextList){0}, error);
        TRY(member->plain);
        setup->reserved += member->plain->graph.weight_bytes;
    }
    return true;
}

static bool read_weights(const Quantize *job, FloatMember *member, void *weights, Error *error)
{
    member->plain_weights = allocate_large(member->plain->graph.weight_bytes, "the float weights", error);
    TRY(member->plain_weights);
    TRY(model_file_read_weights(member->file, member->model, weights, error));
    streamline_weights(member->model, weights, job->decisions, member->plain, member->plain_weights);
    const Parameter *bad = model_find_non_finite(member->plain, member->plain_weights);
    return !bad || fail(error, STATUS_DATA, "%s: layer '%s' has weights that are NaN or infinite",
                        member->file->path, bad->layer);
}

static double metric_in(const Quantize *job, Scores scores)
{
    return scores_find(scores, job->report->metric)->value;
}

static Scorer *new_pooled_scorer(const Quantize *job)
{
    return scorer_new(job->setup->model->objectives, NULL, job->tuning_split, false);
}

static bool score_float_member(Quantize *job, FloatMember *member, Stage *stage, Scorer *pooled, Error *error)
{
    quantize_stage_begin(stage, job, member, member->model);
    void *weights = quantize_stage_open(stage, error);
    TRY(weights);
    TRY(read_weights(job, member, weights, error));
    TRY(quantize_stage_load(stage, error));
    TRY(quantize_stage_score(stage, job, pooled, error));
    return member > job->members.items ||
           quantize_stage_time(stage, job, &job->report->before.examples_per_second, error);
}

static bool measure_float_model(Quantize *job, Error *error)
{
    Figures *before = &job->report->before;
    Scorer *pooled = new_pooled_scorer(job);
    bool scored = true;
    for (int64_t i = 0; scored && i < job->members.count; i++) {
        Stage stage;
        scored = score_float_member(job, &job->members.items[i], &stage, pooled, error);
        quantize_stage_close(&stage);
    }
    scores_add(job->region, &before->scores, pooled, SPLIT_TRAIN);
    scorer_free(pooled);
    TRY(scored);
    if (!isfinite(metric_in(job, before->scores)))
        return fail(
            error, STATUS_DATA,
            "the float model's %s is not a number on these rows, so it sets no budget; choose another "
            "--metric or other --data",
            job->report->metric);
    return true;
}

/* Calibration reads each op's operands, so it always runs on the CPU. */
static bool calibrate_plain_model(Quantize *job, FloatMember *member, Error *error)
{
    Stage stage;
    quantize_stage_begin(&stage, job, member, member->plain);
    stage.setup.reserved += calibration_bytes(member->plain);
    if (stage.setup.backend->remote) {
        stage.setup.backend = NULL;
        stage.setup.resources.device = "cpu";
        stage.setup.resources.precision = PRECISION_AUTO;
    }
    calibration_prepare(&stage.subset, &stage.setup.request);
    void *weights = quantize_stage_open(&stage, error);
    if (weights)
        memcpy(weights, member->plain_weights, (size_t)member->plain->graph.weight_bytes);
    subset_take_random(&stage.subset, job->calibration_split, job->report->calibration_rows,
                       job->request->seed);
    bool calibrated =
        weights && calibration_run(job->region, stage.setup.runner, member->plain, &stage.subset,
                                   job->calibration_split, &member->sites, error);
    quantize_stage_close(&stage);
    return calibrated;
}

static bool open_int8_stage(Quantize *job, const FloatMember *member, Stage *stage, Model *model,
                            Error *error)
{
    quantize_stage_begin(stage, job, member, model);
    void *weights = quantize_stage_open(stage, error);
    TRY(weights);
    quantize_weights(member->plain, member->plain_weights, member->sites, model, weights);
    return quantize_stage_load(stage, error);
}

static double harm_to(const Quantize *job, Scores scores, const char *name)
{
    const Score *before = scores_find(job->report->before.scores, name), *after = scores_find(scores, name);
    const double harm =
        before->higher_is_better ? before->value - after->value : after->value - before->value;
    return isnan(harm) ? INFINITY : harm;
}

static void note_trial(const Quantize *job, TextList layers, Scores scores)
{
    const int64_t candidates = job->search.candidates.count;
    const char *which = layers.count == candidates ? "all layers"
                        : layers.count == 1        ? region_format(job->region, "only %s", layers.items[0])
                                            : region_format(job->region, "%" PRId64 " of %" PRId64 " layers",
                                                            layers.count, candidates);
    report_note(job->reporter, "trial %" PRId64 ", %s in int8: %s %.5g (float: %.5g)",
                job->trial_scores.count, which, job->report->metric, metric_in(job, scores),
                metric_in(job, job->report->before.scores));
}

static bool measure_trial(void *context, TextList layers, Harm *harm, Error *error)
{
    Quantize *job = context;
    Scorer *pooled = new_pooled_scorer(job);
    bool scored = true;
    for (int64_t i = 0; scored && i < job->members.count; i++) {
        const FloatMember *member = &job->members.items[i];
        Model *model = quantize_build(job, member, &member->dataset->schema, layers, error);
        Stage stage = {0};
        scored = model && open_int8_stage(job, member, &stage, model, error) &&
                 quantize_stage_score(&stage, job, pooled, error);
        quantize_stage_close(&stage);
        model_free(model);
    }
    Scores scores = {0};
    scores_add(job->region, &scores, pooled, SPLIT_TRAIN);
    scorer_free(pooled);
    TRY(scored);
    APPEND(job->region, job->trial_scores, scores);
    *harm = (Harm){harm_to(job, scores, job->report->metric), harm_to(job, scores, "loss")};
    note_trial(job, layers, scores);
    return true;
}

static bool search_for_model(Quantize *job, Error *error)
{
    Search *search = &job->search;
    quantize_find_candidates(job);
    if (search->candidates.count == 0) {
        job->report->decisions = job->decisions;
        return fail(error, STATUS_REJECTED,
                    "nothing was quantized, so no file is written: %s has no dense, convolution or recurrent "
                    "layer that may be int8",
                    job->request->file->path);
    }
    search->region = job->region;
    search->allowance =
        tolerance_allowance(job->report->tolerance, metric_in(job, job->report->before.scores));
    search->max_trials = job->request->budget.max_trials;
    search->measure = measure_trial;
    search->context = job;
    return search_run(search, error);
}

static bool report_models(Quantize *job, const Trial *trial, Model **models, Error *error)
{
    QuantizeReport *report = job->report;
    for (int64_t i = 0; i < job->members.count; i++) {
        const FloatMember *member = &job->members.items[i];
        models[i] = quantize_build(job, member, &member->dataset->schema, trial->layers, error);
        TRY(models[i]);
    }
    quantize_settle_decisions(job, trial, models);
    report->decisions = job->decisions;
    report->trials = job->search.trials.count;
    report->after.scores = job->trial_scores.items[trial - job->search.trials.items];
    Stage stage = {0};
    bool timed = !search_accepts(&job->search, trial) ||
                 (open_int8_stage(job, job->members.items, &stage, models[0], error) &&
                  quantize_stage_time(&stage, job, &report->after.examples_per_second, error));
    quantize_stage_close(&stage);
    return timed;
}

static bool report_trial(Quantize *job, const Trial *trial, Error *error)
{
    Model *models[MAX_FOLDS] = {0};
    const bool reported = report_models(job, trial, models, error);
    for (int64_t i = 0; i < job->members.count; i++)
        model_free(models[i]);
    return reported;
}

static bool fail_budget(const Quantize *job, const Trial *nearest, Error *error)
{
    const Search *search = &job->search;
    const bool cut_short = search->trials.count == search->max_trials && search->candidates.count > 1;
    return fail(error, STATUS_REJECTED,
                "no int8 model is within the budget, so no file is written: at best %s gets %.3g worse, from "
                "%.5g to %.5g, and the tolerance allows %.3g; raise --tolerance%s",
                job->report->metric, nearest->harm.metric, metric_in(job, job->report->before.scores),
                metric_in(job, job->report->after.scores), search->allowance,
                cut_short ? " or quantize.max_trials" : "");
}

static bool deliver(Quantize *job, Error *error)
{
    const Environment *environment = job->setup->environment;
    Dataset *dataset = job->setup->dataset;
    const Trial *best = search_best(&job->search);
    TRY(report_trial(job, best, error));
    TRY(dataset->verify(dataset, error));
    if (!search_accepts(&job->search, best))
        return fail_budget(job, best, error);
    TRY(environment->check_warnings(environment, error));
    return quantize_write_model(job, best, error);
}

static bool quantize(Quantize *job, Error *error)
{
    TRY(check_request(job, error));
    TRY(open_data(job, error));
    TRY(build_plain_models(job, error));
    TRY(measure_float_model(job, error));
    for (int64_t i = 0; i < job->members.count; i++)
        TRY(calibrate_plain_model(job, &job->members.items[i], error));
    TRY(search_for_model(job, error));
    return deliver(job, error);
}

bool quantize_run(Setup *setup, const QuantizeRequest *request, Region *region, QuantizeReport *report,
                  Error *error)
{
    *report = (QuantizeReport){.tolerance = request->budget.tolerance};
    Quantize job = {setup, request, region, setup->environment->reporter, report};
    const bool done = quantize(&job, error);
    for (int64_t i = 0; i < job.members.count; i++) {
        model_free(job.members.items[i].plain);
        free(job.members.items[i].plain_weights);
    }
    return done;
}
