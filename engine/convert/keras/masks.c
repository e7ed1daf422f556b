/*
 * Follows masks through the model. Trainer hands them on as Keras 3 means to; where the file's version of
 * Keras does otherwise, or a call names its mask, set_mask layers make up the difference.
 */
#include <string.h>

#include "engine/convert/keras/draft.h"
#include "engine/layers/masking.h"

/* A mask operation's result is its key. No layer of ours has a slash in its name, so none is taken for one.
 */
#define KEY_PREFIX "mask/"
static const char ALL_KEPT[] = KEY_PREFIX "all", NONE_KEPT[] = KEY_PREFIX "none",
                  SEVERAL[] = KEY_PREFIX "several";

static const char RECURRENT_KINDS[] = "lstm gru simple_rnn";
static const char SIFTING_KINDS[] =
    "lstm gru simple_rnn global_average_pool multi_head_attention attention additive_attention";

static bool is_key(const char *name)
{
    return text_starts_with(name, KEY_PREFIX);
}

static const char *key_for(KerasModel *model, const char *first, const char *operation, const char *second)
{
    const char *formula = region_format(model->region, "%s %s %s", first, operation, second);
    const char *next = region_format(model->region, KEY_PREFIX "%" PRId64, tree_count(model->mask_keys));
    if (!tree_get(model->mask_keys, formula))
        tree_set(model->region, model->mask_keys, formula, tree_new_text(model->region, next));
    return tree_text(tree_get(model->mask_keys, formula));
}

static const char *key_of_test(const Call *call, const Tree *masked_value)
{
    return key_for(call->model, call->from.items[0], "!=", format_double(number_of(masked_value)).text);
}

static const char *key_of_union(KerasModel *model, const char *one, const char *other)
{
    if (text_equal(one, other) || text_equal(one, ALL_KEPT) || text_equal(other, NONE_KEPT))
        return one;
    return text_equal(other, ALL_KEPT) || text_equal(one, NONE_KEPT) ? other
                                                                     : key_for(model, one, "|", other);
}

static const char *key_of_operation(const Call *call)
{
    const char *name = entry_class(call->entry), *key = call->from.items[0];
    if (text_equal(name, "not_equal"))
        return key_of_test(call, entry_option(call->entry, "value"));
    if (word_is_among(name, "ZerosLike OnesLike"))
        return text_equal(name, "OnesLike") ? ALL_KEPT : NONE_KEPT;
    if (!word_is_among(name, "Any expand_dims BroadcastTo ConvertToTensor LogicalOr Concatenate"))
        return NULL;
    for (int64_t i = 0; i < call->from.count; i++) {
        if (!is_key(call->from.items[i]))
            return NULL;
        key = key_of_union(call->model, key, call->from.items[i]);
    }
    return key;
}

bool keras_translate_mask_operation(const Call *call, TextList *results)
{
    const char *key = call->from.count > 0 && !entry_is_custom(call->entry) ? key_of_operation(call) : NULL;
    if (key)
        APPEND(call->model->region, *results, key);
    return key != NULL;
}

static TensorMask mask_on(const KerasModel *model, const char *tensor)
{
    const Origin *origin = keras_find_origin(model, tensor);
    return origin ? origin->mask : (TensorMask){0};
}

/* The first of `from` with the mask `key`, which the others have between them. */
static const char *append_set_mask(const Call *call, const char *suffix, TextList from, const char *key)
{
    Draft draft = draft_beside(call, "set_mask", suffix, from);
    draft.call.origin.mask = (TensorMask){key, mask_on(call->model, from.items[0]).unsettled};
    return draft_append(&draft);
}

/* The list of inputs may be shared with another call, so it is copied. */
static void replace_input(Call *call, int64_t index, const char *name)
{
    TextList from = {0};
    for (int64_t i = 0; i < call->from.count; i++)
        APPEND(call->model->region, from, i == index ? name : call->from.items[i]);
    call->from = from;
}

static void unmask_input(Call *call, int64_t index)
{
    if (mask_on(call->model, call->from.items[index]).key)
        replace_input(call, index,
                      append_set_mask(call, "unmasked", (TextList){&call->from.items[index], 1}, NULL));
}

static bool mask_input(Call *call, int64_t index, const char *key)
{
    for (int64_t i = 0; i < call->model->origins.count; i++) {
        const char *from[] = {call->from.items[index], call->model->origins.items[i].name};
        if (!text_equal(call->model->origins.items[i].mask.key, key))
            continue;
        replace_input(call, index, append_set_mask(call, "masked", (TextList){from, 2}, key));
        return true;
    }
    return refuse_call(call, "is given a 'mask' that no Masking layer or Embedding with mask_zero has made");
}

bool keras_apply_given_masks(Call *call)
{
    for (int64_t i = 0; i < call->from.count; i++) {
        const char *key = i < call->masks.count ? call->masks.items[i] : NULL;
        if (is_key(call->from.items[i]))
            return refuse_call(call, "computes with a mask, which trainer uses only to skip steps");
        const TensorMask own = mask_on(call->model, call->from.items[i]);
        if (text_equal(key, ALL_KEPT) || (!key && own.erased))
            unmask_input(call, i);
        else if (key && (own.erased || !text_equal(key, own.key)))
            TRY(mask_input(call, i, key));
    }
    return true;
}

/* Whether Keras's layer loses a mask that ours would hand on. A function, unlike a layer, has no `trainable`.
 */
static bool loses_mask(const Call *call)
{
    const KerasFile *file = call->model->file;
    const char *name = entry_class(call->entry);
    if (!entry_option(call->entry, "trainable"))
        return true;
    if (keras_file_is_from_keras_3(file))
        return keras_file_is_from(file, 3, 16) &&
               word_is_among(name, RECURRENT_CLASSES " Bidirectional TimeDistributed");
    return word_is_among(name, "Rescaling Normalization Identity") ||
           (text_equal(name, "MultiHeadAttention") && !keras_file_is_from(file, 2, 10));
}

/* What the masks of a layer's inputs have in common. */
typedef struct {
    const char *first, *either, *both, *unsettled;
    bool equal;
} InputMasks;

static InputMasks masks_of_inputs(const Call *call)
{
    const char *first = call->from.count > 0 ? mask_on(call->model, call->from.items[0]).key : NULL;
    InputMasks all = {first, first, .equal = true};
    for (int64_t i = 0; i < call->from.count; i++) {
        const TensorMask own = mask_on(call->model, call->from.items[i]);
        all.equal &= text_equal(own.key, first);
        all.either = all.either && own.key ? key_of_union(call->model, all.either, own.key) : NULL;
        if (own.key && !text_equal(own.key, all.both))
            all.both = all.both ? key_for(call->model, all.both, "&", own.key) : own.key;
        if (own.unsettled)
            all.unsettled =
                !all.unsettled || text_equal(all.unsettled, own.unsettled) ? own.unsettled : SEVERAL;
    }
    return all;
}

/* Keras 3 puts other values at the masked steps of these layers' inputs. */
static bool rewrites_masked_steps(const Draft *draft)
{
    return keras_file_is_from_keras_3(draft->call.model->file) &&
           word_is_among(draft->kind, "multiply maximum minimum");
}

static bool has_open_masked_steps(const Draft *draft)
{
    const KerasFile *file = draft->call.model->file;
    if (!word_is_among(draft->kind, RECURRENT_KINDS))
        return text_equal(draft->kind, "multi_head_attention") || rewrites_masked_steps(draft);
    if (draft_has_flag(draft, "bidirectional")) /* Keras apart from TensorFlow had no zeros there yet */
        return !keras_file_is_from(file, 2, 3) && !(file->version && strstr(file->version, "-tf"));
    return draft->call.from.count > 1 && keras_file_is_from_keras_3(file); /* before the first kept step */
}

static bool reads_unsettled_steps(const Draft *draft)
{
    const bool sifts = word_is_among(draft->kind, SIFTING_KINDS);
    for (int64_t i = 0; i < draft->call.from.count; i++) {
        const TensorMask own = mask_on(draft->call.model, draft->call.from.items[i]);
        if (own.unsettled &&
            (sifts ? !text_equal(own.key, own.unsettled) : mask_rule_of(draft->kind) == MASK_OWN))
            return true;
    }
    return false;
}

static bool ends_in_mask(const Draft *draft)
{
    const Tree *layers = tree_get(draft->options, "layers");
    const Tree *last = tree_item(tree_item(layers, tree_count(layers) - 1), 0);
    return last && mask_on(draft->call.model, tree_text(tree_get(last, "name"))).key;
}

static bool check_masks(const Draft *draft, InputMasks in)
{
    const Call *call = &draft->call;
    if (!keras_file_is_from_keras_3(call->model->file) && ends_in_mask(draft))
        return refuse_call(call, "makes a mask within each step, which trainer cannot hand on; wrap the "
                                 "layers that use it in the same TimeDistributed");
    if (reads_unsettled_steps(draft))
        return refuse_call(call,
                           "reads masked steps whose values differ between versions and backends of Keras; "
                           "name the mask in its call, or build the model without one");
    if (in.both && word_is_among(entry_class(call->entry), "Softmax GroupNormalization"))
        return refuse_call(call, "is given a mask, which it cannot take exactly");
    if (rewrites_masked_steps(draft) && !in.equal)
        return refuse_call(call, "is given tensors with different masks, which it cannot take exactly");
    if (in.first && draft_has_flag(draft, "zero_output_for_mask") &&
        !draft_has_flag(draft, "return_sequences"))
        return refuse_call(call, "is given a mask, and has zero_output_for_mask without return_sequences");
    return true;
}

static TensorMask mask_of_output(const Draft *draft, InputMasks in)
{
    const Tree *masked_value = tree_get(draft->options, "mask_value");
    if (draft->call.from.count > 0 &&
        (text_equal(draft->kind, "masking") || draft_has_flag(draft, "mask_zero")))
        return (TensorMask){key_of_test(&draft->call, masked_value)};
    const MaskRule rule = mask_rule_of(draft->kind);
    if (rule == MASK_OWN ||
        (word_is_among(draft->kind, RECURRENT_KINDS) && !draft_has_flag(draft, "return_sequences")))
        return (TensorMask){0};
    const char *key = rule == MASK_UNION ? in.either : in.first;
    const char *inherited = word_is_among(draft->kind, SIFTING_KINDS) ? NULL : in.unsettled;
    return (TensorMask){key, !inherited && has_open_masked_steps(draft) ? key : inherited};
}

/* Since Keras 3.8, MultiHeadAttention takes the masks off the very tensors that it is given. */
static void erase_input_masks(const Draft *draft)
{
    KerasModel *model = draft->call.model;
    if (!text_equal(draft->kind, "multi_head_attention") || !keras_file_is_from(model->file, 3, 8))
        return;
    for (int64_t i = 0; i < model->origins.count; i++)
        for (int64_t n = 0; n < draft->call.from.count; n++)
            model->origins.items[i].mask.erased |=
                text_equal(model->origins.items[i].name, draft->call.from.items[n]);
}

/* Keras 3 finds a call's mask by itself only if that has one tensor argument, and an initial_state is
 * another. */
static bool overlooks_mask(const Draft *draft)
{
    const Call *call = &draft->call;
    return word_is_among(draft->kind, RECURRENT_KINDS) && call->from.count > 1 && call->masks.count == 0 &&
           keras_file_is_from_keras_3(call->model->file);
}

/* The layer's output with the masks that all of `sources` have between them, which is `key`. */
static const char *append_masked_output(const Call *call, TextList sources, const char *key)
{
    TextList from = {0};
    APPEND(call->model->region, from, call->origin.name);
    for (int64_t i = 0; i < sources.count; i++)
        APPEND(call->model->region, from, sources.items[i]);
    return append_set_mask(call, key ? "masked" : "unmasked", from, key);
}

const char *append_with_masks(Draft *draft)
{
    Call *call = &draft->call;
    const TextList given = call->from;
    const char *overlooked = overlooks_mask(draft) ? mask_on(call->model, given.items[0]).key : NULL;
    const bool loses = loses_mask(call), recurrent = word_is_among(draft->kind, RECURRENT_KINDS);
    for (int64_t i = 0; (overlooked || (loses && !recurrent)) && i < given.count; i++)
        unmask_input(call, i);
    const InputMasks in = masks_of_inputs(call);
    if (!check_masks(draft, in))
        return NULL;
    call->origin.mask = mask_of_output(draft, in);
    const char *name = draft_append(draft);
    erase_input_masks(draft);
    if (loses)
        return call->origin.mask.key ? append_masked_output(call, (TextList){0}, NULL) : name;
    if (overlooked && draft_has_flag(draft, "return_sequences"))
        return append_masked_output(call, (TextList){given.items, 1}, overlooked);
    const bool intersects =
        mask_rule_of(draft->kind) == MASK_UNION && !keras_file_is_from_keras_3(call->model->file);
    return intersects && !in.equal ? append_masked_output(call, given, in.both) : name;
}

void keras_warn_of_masks(const KerasModel *model)
{
    for (int64_t i = 0; i < model->outputs.count; i++)
        if (mask_on(model, model->outputs.items[i]).unsettled)
            report_warning(model->reporter,
                           "%s: at masked steps, the output '%s' differs between versions and backends of "
                           "Keras, and so may trainer's",
                           model->file->path, model->outputs.items[i]);
}
