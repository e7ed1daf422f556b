/* Sets the options of a layer in the making, and adds it to the model. */
#include "engine/convert/keras/draft.h"

/* Our layers that have weights of their own, which a second call shares. */
static const char WITH_WEIGHTS[] =
    "dense embedding conv1d conv2d batch_norm layer_norm group_norm lstm gru simple_rnn multi_head_attention "
    "depthwise_conv1d depthwise_conv2d separable_conv1d separable_conv2d conv1d_transpose conv2d_transpose "
    "prelu";

void draft_set(Draft *draft, const char *key, const Tree *value)
{
    Region *region = draft->call.model->region;
    tree_set(region, draft->options, key, tree_copy(region, value));
}

void draft_set_word(Draft *draft, const char *key, const char *word)
{
    draft_set(draft, key, tree_new_plain(draft->call.model->region, word));
}

bool draft_has_flag(const Draft *draft, const char *key)
{
    bool set = false;
    return tree_flag(tree_get(draft->options, key), &set) && set;
}

/* All calls of one Keras layer have the same folder. NULL for the first. */
static const char *first_use(const Call *call)
{
    for (int64_t i = 0; i < call->model->origins.count; i++)
        if (text_equal(call->model->origins.items[i].folder, call->origin.folder))
            return call->model->origins.items[i].name;
    return NULL;
}

const char *draft_append(Draft *draft)
{
    const Call *call = &draft->call;
    Region *region = call->model->region;
    const Tree *trainable = entry_option(call->entry, "trainable");
    Tree *from = tree_set(region, draft->options, "from", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < call->from.count; i++)
        tree_append(region, from, tree_new_text(region, call->from.items[i]));
    tree_set(region, draft->options, "name", tree_new_text(region, call->origin.name));
    if (trainable && !tree_get(draft->options, "trainable"))
        draft_set(draft, "trainable", trainable);
    if ((word_is_among(draft->kind, WITH_WEIGHTS) || draft_has_flag(draft, "use_scale")) && first_use(call))
        draft_set(draft, "shares", tree_new_text(region, first_use(call)));
    Tree *layer = tree_append(region, call->layers, tree_new(region, TREE_MAP));
    tree_set(region, layer, draft->kind, draft->options);
    layer->place = draft->options->place = draft->options->key_place = call->entry->place;
    APPEND(region, call->model->origins, call->origin);
    return call->origin.name;
}

Draft draft_beside(const Call *call, const char *kind, const char *suffix, TextList from)
{
    Region *region = call->model->region;
    const Tree *entry = entry_new(call, kind, region_format(region, "%s_%s", call->origin.name, suffix));
    Draft draft = {call_within(call, entry, suffix), kind, tree_new(region, TREE_MAP)};
    draft.call.from = from;
    return draft;
}

const Origin *keras_find_origin(const KerasModel *model, const char *layer)
{
    for (int64_t i = 0; i < model->origins.count; i++)
        if (text_equal(model->origins.items[i].name, layer))
            return &model->origins.items[i];
    return NULL;
}
