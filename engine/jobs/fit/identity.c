/* A run's identity: all that decides its weights, and nothing about where, how fast or how long it runs. */
#include <string.h>

#include "engine/config/json.h"
#include "engine/jobs/fit/state.h"

static const char FINGERPRINT[] = "fingerprint", VERSION[] = "the version of the preprocessing";

Tree *identity_forget_folders(Tree *tree)
{
    for (int64_t i = 0; i < tree_count(tree); i++)
        identity_forget_folders(tree_item(tree, i));
    const char *text = tree_text(tree);
    if (text && *text == '/') {
        const char *inner = strstr(text, ":/");
        tree->text = memrchr(text, '/', inner ? (size_t)(inner - text) : strlen(text));
    }
    return tree;
}

static Tree *training_identity(const Fit *fit)
{
    static const char *const not_identity[] = {"epochs", "max_steps", "max_time", "checkpoint_every"};
    const Training *training = &fit->settings->training;
    Tree *tree = identity_forget_folders(training_write(fit->region, training));
    for (int64_t i = 0; i < COUNT_OF(not_identity); i++)
        tree_remove(tree, not_identity[i]);
    if (!fit->setup.model->graph.mixes_examples)
        tree_remove(tree, "micro_batch");
    if (schedule_needs_total(&training->schedule))
        tree_set(fit->region, tree, "length (which the schedule depends on)",
                 tree_new_integer(fit->region, loop_total_steps(training, fit->setup.dataset)));
    tree_set(fit->region, tree, "deliver",
             tree_new_text(fit->region, loop_delivers_best(training, fit->setup.dataset) ? "best" : "last"));
    return tree;
}

/* The published model is named and not hashed: the run replaces it, and must keep its identity afterwards. */
static const char *describe_init(const Fit *fit)
{
    const char *path = fit->init->path;
    if (path_same_file(path, path_in(fit->region, fit->settings->output, PUBLISHED_FILE)))
        return "the published model";
    return region_format(fit->region, "%016" PRIx64, file_digest(path));
}

const Tree *fit_identity(const Fit *fit)
{
    Region *region = fit->region;
    const Dataset *dataset = fit->setup.dataset;
    Tree *identity = tree_new(region, TREE_MAP);
    tree_set(region, identity, "seed", tree_new_integer(region, fit->settings->seed));
    Tree *data =
        tree_set(region, identity, "data", identity_forget_folders(tree_copy(region, dataset->settings)));
    tree_remove(data, "shuffle_buffer"); /* it follows the memory limit; a resume takes the recorded one */
    tree_set(region, identity, FINGERPRINT,
             tree_new_text(region, region_format(region, "%016" PRIx64, dataset->fingerprint)));
    if (dataset->version > PREPROCESSING_V1)
        tree_set(region, identity, VERSION, tree_new_integer(region, dataset->version));
    tree_set(region, identity, "model",
             identity_forget_folders(model_write_layers(region, fit->setup.model)));
    tree_set(region, identity, "training", training_identity(fit));
    if (fit->init)
        tree_set(region, identity, "the content of training.init", tree_new_text(region, describe_init(fit)));
    if (fit->init && fit->init->notes.fitted)
        tree_set(region, identity, "the preprocessing of training.init",
                 tree_new_text(region, identity_digest(region, identity_forget_folders(
                                                                   tree_copy(region, dataset->fitted)))));
    return identity;
}

PreprocessingVersion identity_version(const Tree *identity)
{
    int64_t version = PREPROCESSING_V1;
    tree_integer(tree_get(identity, VERSION), &version);
    return (PreprocessingVersion)max64(PREPROCESSING_V1, min64(version, PREPROCESSING_LATEST));
}

const char *identity_digest(Region *region, const Tree *identity)
{
    Text json = {0};
    json_write(identity, JSON_LOSSLESS, &json);
    uint64_t digest = archive_checksum("", json.bytes, (int64_t)json.length);
    text_free(&json);
    return region_format(region, "%016" PRIx64, digest);
}

static const Tree *counterpart(const Tree *parent, const Tree *child, int64_t index)
{
    return tree_is(parent, TREE_MAP) ? tree_get(parent, child->key) : tree_item(parent, index);
}

/* The index of the first child of `tree` that is missing or different in `other`, or -1. */
static int64_t first_difference(const Tree *tree, const Tree *other)
{
    for (int64_t i = 0; i < tree_count(tree); i++)
        if (!tree_equal(tree_item(tree, i), counterpart(other, tree_item(tree, i), i)))
            return i;
    return -1;
}

/* Appends the key path to the first difference between two trees, and how they differ there. */
static void describe_difference(const Tree *old, const Tree *current, Error *difference)
{
    if (tree_text(old) && tree_text(current)) {
        error_append(difference, " has changed from %.100s to %.100s", old->text, current->text);
        return;
    }
    bool comparable = old && current && old->kind == current->kind;
    const Tree *parent = comparable && first_difference(current, old) >= 0 ? current : old;
    int64_t index = comparable ? first_difference(parent, parent == old ? current : old) : -1;
    if (index < 0) {
        error_append(difference, " %s", !old ? "is new" : !current ? "is gone" : "has changed");
        return;
    }
    const Tree *child = tree_item(parent, index);
    error_append(difference, "%s%s", *difference->message ? "." : "",
                 parent->kind == TREE_MAP ? child->key : format_count(index).text);
    describe_difference(counterpart(old, child, index), counterpart(current, child, index), difference);
}

bool identity_matches(const Tree *old, const Tree *current, Error *difference)
{
    if (tree_equal(old, current))
        return true;
    if (tree_equal(tree_get(old, "data"), tree_get(current, "data")) &&
        !tree_equal(tree_get(old, FINGERPRINT), tree_get(current, FINGERPRINT)))
        return fail(difference, STATUS_DATA, "the data has changed");
    if (identity_version(old) != identity_version(current))
        return fail(difference, STATUS_USAGE, "the config or the data has changed");
    *difference = (Error){.status = STATUS_USAGE};
    describe_difference(old, current, difference);
    return false;
}
