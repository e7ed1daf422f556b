/* Opens the model that a command names, and settles what it may use. */
#include "cmd/cli/model_job.h"

#include <string.h>

#include "cmd/cli/destination.h"
#include "data/preprocess/settings.h"
#include "engine/config/config.h"
#include "engine/layers/layer.h"

/* A `data` section from a config, known by its line, replaces the model's. One from --set is merged in. */
static const Tree *changed_data(Region *region, const Tree *recorded, const Tree *given)
{
    if (!tree_is(given, TREE_MAP) || !tree_is(recorded, TREE_MAP) || given->place.line > 0)
        return given;
    Tree *merged = tree_copy(region, recorded);
    config_merge(region, data_options, merged, tree_copy(region, given), NULL);
    return merged;
}

/* Takes each `--set model.KEY=VALUE` out of the flags: it is about layers that only the file has. */
static TextList take_layer_changes(Invocation *invocation)
{
    TextList changes = {0};
    int64_t kept = 0;
    for (int64_t i = 0; i < invocation->flags.count; i++) {
        const GivenFlag given = invocation->flags.items[i];
        if (text_equal(given.flag->name, "set") && text_starts_with(given.value, "model."))
            APPEND(&invocation->region, changes, given.value);
        else
            invocation->flags.items[kept++] = given;
    }
    invocation->flags.count = kept;
    return changes;
}

static bool change_layers(Region *region, ChoiceList *layers, TextList changes, Error *error)
{
    Tree *config = tree_new(region, TREE_MAP),
         *list = tree_set(region, config, "model", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < layers->count; i++)
        tree_append(region, list, choice_write(region, &layers->items[i]));
    for (int64_t i = 0; i < changes.count; i++)
        TRY(config_set(region, settings_options, config, changes.items[i], error));
    Settings changed;
    TRY(settings_read(region, config, (TextList){0}, &changed, error));
    *layers = changed.layers;
    return true;
}

/* A model that left out some of its trained weights would answer, but wrongly. */
static bool check_all_used(const Graph *stored, const Graph *changed, Error *error)
{
    for (int64_t i = 0; i < stored->parameters.count; i++)
        if (!graph_find_parameter(changed, stored->parameters.items[i]->path))
            return fail(error, STATUS_USAGE,
                        "--set leaves the trained weight '%s' unused; such a change needs a new fit",
                        stored->parameters.items[i]->path);
    return true;
}

static bool check_all_trained(const Graph *stored, const Graph *changed, Error *error)
{
    for (int64_t i = 0; i < changed->parameters.count; i++) {
        const Parameter *wanted = changed->parameters.items[i],
                        *trained = graph_find_parameter(stored, wanted->path);
        if (!trained || !shape_equal(trained->shape, wanted->shape))
            return fail(
                error, STATUS_USAGE,
                "--set needs a weight '%s' of shape %s, which was not trained; such a change needs a new fit",
                wanted->path, format_shape(wanted->shape).text);
    }
    return true;
}

/* Another number of heads, say, fits the same weights but gives them another meaning. */
static void note_untrained_options(Reporter *reporter, TextList changes)
{
    for (int64_t i = 0; i < changes.count; i++) {
        const char *change = changes.items[i];
        const size_t length = strcspn(change, "=");
        const char *key = (const char *)memrchr(change, '.', length) + 1;
        bool is_search = false;
        for (const Option *option = search_options; option->name; option++)
            is_search |= text_starts_with(key, option->name);
        if (!is_search)
            report_note(
                reporter,
                "--set %.*s changes the layers but not their trained weights, which may then not suit them",
                (int)length, change);
    }
}

/*
 * Applies --set to the model's layers and metrics. It builds the model once here, so that a mistake in a flag
 * is reported as such, and not later as damage to the file.
 */
static bool amend_model(Region *region, ModelJob *job, TextList layer_changes, Error *error)
{
    ModelSpec *model_spec = &job->file->model_spec;
    const Tree *metrics = job->settings.training.objective_options.metrics;
    job->metrics = metrics && metrics->place.line == 0 ? metrics : NULL;
    if (!job->metrics && !layer_changes.count)
        return true;
    const ModelSpec as_stored = *model_spec;
    if (job->metrics)
        model_spec->objective_options.metrics = job->metrics;
    for (int64_t i = 0; i < job->file->members.count; i++)
        TRY(change_layers(region, &job->file->members.items[i]->model_spec.layers, layer_changes, error));
    Model *trial = model_build(model_spec, error);
    Model *stored = trial ? model_build(&as_stored, error) : NULL;
    const bool sound = stored && check_all_used(&stored->graph, &trial->graph, error) &&
                       check_all_trained(&stored->graph, &trial->graph, error);
    model_free(stored);
    model_free(trial);
    return sound;
}

static ModelFile *open_model(Invocation *invocation, const char *model, Settings *settings, Error *error)
{
    const char *path = command_model_path(invocation, model, settings, error);
    ModelFile *file = path ? model_file_open(path, error) : NULL;
    if (!file)
        return NULL;
    tree_set(&invocation->region, invocation->result, "model", tree_new_text(&invocation->region, path));
    destination_protect_file(invocation, path);
    if (file->notes.data)
        destination_protect_data(invocation, tree_copy(&invocation->region, file->notes.data));
    return file;
}

ModelFile *model_operand_open(Invocation *invocation, Error *error)
{
    Settings unused;
    return open_model(invocation, invocation->operands.count ? invocation->operands.items[0] : NULL, &unused,
                      error);
}

bool model_job_open(ModelJob *job, Invocation *invocation, const char *model, Error *error)
{
    *job = (ModelJob){0};
    const Settings *settings = &job->settings;
    const TextList layer_changes = take_layer_changes(invocation);
    job->file = open_model(invocation, model, &job->settings, error);
    TRY(job->file);
    TRY(amend_model(&invocation->region, job, layer_changes, error));
    note_untrained_options(invocation->environment.reporter, layer_changes);
    job->data = changed_data(&invocation->region, job->file->notes.data, settings->sections.data);
    if (tree_get(settings->sections.data, "columns") && settings->sections.data->place.line == 0)
        report_note(invocation->environment.reporter,
                    "--set data.columns has no effect: a model keeps the encoders that it was trained with");
    setup_begin(&job->setup, &invocation->environment, &settings->resources);
    if (tree_get(settings->sections.training, "batch_size"))
        job->setup.request.batch_size = settings->training.batch_size;
    job->setup.request.micro_batch = settings->training.micro_batch;
    return true;
}

void model_job_close(ModelJob *job)
{
    setup_close(&job->setup);
    model_file_close(job->file);
}
