/* Builds, scores and times the models that a `quantize` job compares. */
#include <string.h>

#include "engine/base/clock.h"
#include "engine/jobs/quantize/state.h"

/* A timing is the fastest of a few short passes; the first of them also compiles and warms up. */
enum { TIMED_BATCHES = 4, FEWEST_PASSES = 2, MOST_PASSES = 12 };
static const double TIMING_SECONDS = 1;

static void add_metric(Model *model, Objective *objective, const char *name)
{
    for (int64_t i = 0; i < objective->metrics.count; i++)
        if (text_equal(objective->metrics.items[i].kind->name, name))
            return;
    Choice metric;
    Error unknown; /* choose_metric reports an unknown name, and lists the known ones */
    if (choice_read(&model->region, metric_kinds, tree_new_text(&model->region, name), "metric", &metric,
                    &unknown) &&
        !metric_of(&metric)->unmet_need(objective))
        APPEND(&model->region, objective->metrics, metric);
}

void quantize_prepare_scoring(Model *model, const char *metric)
{
    for (int64_t i = 0; i < model->graph.parameters.count; i++)
        model->graph.parameters.items[i]->l2 = 0;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        Objective *objective = &model->objectives.items[i];
        const char *prefix =
            model->objectives.count > 1 ? region_format(&model->region, "%s_", objective->target->name) : "";
        if (text_starts_with(metric, prefix))
            add_metric(model, objective, metric + strlen(prefix));
    }
}

Model *quantize_build(Quantize *job, const FloatMember *member, const Schema *schema, TextList int8_layers,
                      Error *error)
{
    const ModelSpec model_spec = {member->layers, schema, job->request->file->model_spec.objective_options,
                                  .quantization =
                                      sites_quantization(job->region, member->sites, int8_layers)};
    Model *model = model_build(&model_spec, error);
    if (!model)
        return NULL;
    for (int64_t i = 0; i < model->objectives.count; i++)
        model->objectives.items[i].threshold = job->setup->model->objectives.items[i].threshold;
    quantize_prepare_scoring(model, job->report->metric);
    return model;
}

void quantize_stage_begin(Stage *stage, const Quantize *job, const FloatMember *member, Model *model)
{
    stage->subset = subset_of(member->dataset);
    setup_begin_beside(&stage->setup, job->setup);
    stage->setup.dataset = &stage->subset.dataset;
    stage->setup.model = model;
    stage->setup.request = job->setup->request;
}

void *quantize_stage_open(Stage *stage, Error *error)
{
    Setup *setup = &stage->setup;
    return setup_open_backend(setup, error) && setup_open_runner(setup, error)
               ? runner_borrow(setup->runner, BLOCK_WEIGHTS, error)
               : NULL;
}

bool quantize_stage_load(Stage *stage, Error *error)
{
    return runner_return(stage->setup.runner, BLOCK_WEIGHTS, error);
}

void quantize_stage_close(Stage *stage)
{
    setup_close(&stage->setup);
}

bool quantize_stage_score(Stage *stage, const Quantize *job, Scorer *pooled, Error *error)
{
    subset_take_random(&stage->subset, job->tuning_split, job->report->tuning_rows, job->request->seed);
    Scorer *scorer = scorer_new_like(pooled, stage->subset.whole);
    const bool scored = runner_evaluate(stage->setup.runner, job->tuning_split, scorer, error) &&
                        scorer_absorb(pooled, scorer, error);
    scorer_free(scorer);
    return scored;
}

static bool discard(void *context, const Outcome *outcome, Error *error)
{
    (void)context, (void)outcome, (void)error;
    return true;
}

bool quantize_stage_time(Stage *stage, const Quantize *job, double *examples_per_second, Error *error)
{
    subset_take_first(&stage->subset, job->tuning_split, TIMED_BATCHES * stage->setup.request.batch_size);
    /* Only one member runs, and an answer takes all of them. */
    const double examples =
        (double)stage->subset.dataset.examples[job->tuning_split] / (double)job->members.count;
    const double end = clock_seconds() + TIMING_SECONDS;
    for (int pass = 0; pass < FEWEST_PASSES || (pass < MOST_PASSES && clock_seconds() < end); pass++) {
        const double start = clock_seconds();
        TRY(runner_predict(stage->setup.runner, job->tuning_split, discard, NULL, error));
        *examples_per_second = fmax(*examples_per_second, examples / (clock_seconds() - start));
    }
    return true;
}
