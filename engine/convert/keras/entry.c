/* Reads the entries of Keras's JSON, and refuses the options that we cannot honour exactly. */
#include <string.h>

#include "engine/base/tree_lookup.h"
#include "engine/config/json.h"
#include "engine/convert/keras/translation.h"

/* Options that change nothing once the weights are loaded, or that another file reads. */
static const char HARMLESS[] = "name trainable dtype seed autocast batch_input_shape input_length unroll "
                               "implementation unit_forget_bias synchronized fused "
                               "renorm_momentum use_cudnn";

/* Any other option is refused unless it is null or false, like stateful and renorm. */
static const struct {
    const char *key, *required; /* as JSON; NULL: not set */
    const char *advice;
} restrictions[] = {
    {"data_format", "\"channels_last\"", "trainer keeps channels last"},
    {"groups", "1", "only conv1d and conv2d have groups"},
    {"threshold", "0", "trainer's ReLU bends at 0"},
    {"score_mode", "\"dot\"", "use AdditiveAttention"},
    {"stateful", NULL, "trainer keeps no state from one batch to the next"},
};

const char *entry_class(const Tree *entry)
{
    return tree_text_at(entry, "class_name", "");
}

const char *entry_name(const Tree *entry)
{
    /* Only a TensorFlowOpLayer's two names differ, and others refer to the outer one. */
    const char *name =
        tree_text(tree_get(entry, "name") ? tree_get(entry, "name") : entry_option(entry, "name"));
    return name && *name ? name : "unnamed";
}

Tree *entry_new(const Call *call, const char *class_name, const char *name)
{
    Region *region = call->model->region;
    Tree *entry = tree_new(region, TREE_MAP),
         *config = tree_set(region, entry, "config", tree_new(region, TREE_MAP));
    tree_set(region, entry, "class_name", tree_new_text(region, class_name));
    tree_set(region, config, "name", tree_new_text(region, name));
    entry->place = call->entry->place;
    return entry;
}

const Tree *entry_unwrap(const Tree *value)
{
    if (!word_is_among(entry_class(value), "__tuple__ __numpy__ __tensor__"))
        return value;
    return tree_get(value, "items") ? tree_get(value, "items") : tree_get(tree_get(value, "config"), "value");
}

const Tree *entry_option(const Tree *entry, const char *key)
{
    const Tree *value = entry_unwrap(tree_get(tree_get(entry, "config"), key));
    return tree_is(value, TREE_NULL) ? NULL : value;
}

double number_of(const Tree *value)
{
    double number;
    return !value ? 0 : tree_number(value, &number) ? number : NAN;
}

static const char *as_json(const Call *call, const Tree *value)
{
    Text json = {0};
    json_write(value, JSON_ONE_LINE, &json);
    const char *copy = region_text(call->model->region, text_string(&json));
    text_free(&json);
    return copy;
}

bool call_refuse_option(const Call *call, const char *key, const Tree *value, const char *advice)
{
    const char *shown = *entry_class(value) ? entry_class(value) : as_json(call, value);
    return refuse_call(call, "has %.100s=%.100s, which cannot be imported exactly%s%s", key, shown,
                       advice ? ": " : "", advice ? advice : "");
}

void call_warn_left_out(const Call *call, const char *part)
{
    report_warning(call->model->reporter, "%s: layer '%s' (%s): %s acts only in training, and is left out",
                   call->model->file->path, call->origin.name, entry_class(call->entry), part);
}

bool entry_is_custom(const Tree *entry)
{
    const char *module = tree_text(tree_get(entry, "module"));
    if (!module)
        return tree_get(entry, "module") != NULL;
    return !text_equal(module, "keras") && !text_starts_with(module, "keras.") &&
           !text_starts_with(module, "tf_keras.");
}

bool call_check_plain(const Call *call)
{
    const Tree *policy = entry_option(call->entry, "dtype");
    if (entry_is_custom(call->entry))
        return refuse_call(
            call,
            "is a custom class, whose Python code is not in the file; build it from Keras's own layers");
    const char *type = tree_text(tree_is(policy, TREE_MAP) ? entry_option(policy, "name") : policy);
    const bool mixed = type && text_starts_with(type, "mixed_") && !strstr(type, "_from_");
    call->model->mixed_precision |= mixed;
    /* Keras 2.0 gave an embedding the type of its indices. */
    const bool of_indices = text_equal(type, "int32") && text_equal(entry_class(call->entry), "Embedding");
    if (!policy || mixed || of_indices || (text_equal(type, "float32") && !entry_option(policy, "mode")))
        return true;
    return call_refuse_option(call, "dtype", type ? tree_new_text(call->model->region, type) : policy,
                              "import the float32 model, and use 'trainer quantize' for int8");
}

bool word_is_among(const char *word, const char *words)
{
    const size_t length = strlen(word);
    for (const char *at = words; *at; at += strspn(at, " ")) {
        if (strcspn(at, " =") == length && strncmp(at, word, length) == 0)
            return true;
        at += strcspn(at, " ");
    }
    return false;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool is_for_training(const char *key)
{
    return ends_with(key, "_regularizer") || ends_with(key, "_constraint") ||
           word_is_among(key, "recurrent_dropout noise_shape");
}

static bool check_option(const Call *call, const Tree *option)
{
    const char *json = as_json(call, option), *advice = NULL;
    const bool unset = text_equal(json, "null") || text_equal(json, "false");
    for (int64_t i = 0; i < COUNT_OF(restrictions); i++) {
        if (!text_equal(option->key, restrictions[i].key))
            continue;
        advice = restrictions[i].advice;
        if (restrictions[i].required)
            return text_equal(json, restrictions[i].required) ||
                   call_refuse_option(call, option->key, option, advice);
    }
    if (!unset && is_for_training(option->key) && !text_equal(json, "0"))
        call_warn_left_out(call, option->key);
    return unset || is_for_training(option->key) || call_refuse_option(call, option->key, option, advice);
}

bool call_check_options(const Call *call, const char *known)
{
    const Tree *config = tree_get(call->entry, "config");
    if (!tree_is(config, TREE_MAP))
        return refuse_call(call, "has no config");
    bool passed = true;
    for (int64_t i = 0; i < tree_count(config); i++) {
        const Tree *option = tree_item(config, i);
        const bool fine = word_is_among(option->key, known) || word_is_among(option->key, HARMLESS) ||
                          ends_with(option->key, "_initializer");
        passed &= fine || check_option(call, option);
    }
    return passed;
}
