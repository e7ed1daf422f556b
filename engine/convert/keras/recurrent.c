/* Finishes the recurrent layers: their gates, their two directions, and the states that they return. */
#include "engine/convert/keras/draft.h"

bool finish_recurrent(Draft *draft)
{
    const Tree *entry = draft->call.entry;
    bool returns_state = false;
    tree_flag(entry_option(entry, "return_state"), &returns_state);
    draft->directions = returns_state;
    draft_set_l2(draft, "kernel_regularizer");
    if (word_is_among(entry_class(entry), CUDNN_CLASSES)) /* which have no choice of functions */
        return true;
    if (text_equal(draft->kind, "gru") && !entry_option(entry, "reset_after")) /* before Keras 2.1.5 */
        draft_set_word(draft, "reset_after", "false");
    const bool gates =
        !entry_option(entry, "recurrent_activation") || draft_set_activation(draft, "recurrent_activation");
    return draft_set_activation(draft, "activation") && gates;
}

static bool draft_direction(const Draft *wrapper, const Tree *entry, Draft *direction)
{
    *direction = (Draft){wrapper->call};
    direction->call.entry = entry;
    if (!word_is_among(entry_class(entry), RECURRENT_CLASSES))
        return refuse_call(&wrapper->call, "wraps a %.100s, but trainer has only LSTM, GRU and SimpleRNN",
                           entry_class(entry));
    TRY(draft_layer(direction));
    tree_remove(direction->options, "zero_output_for_mask"); /* the wrapper sets it */
    return true;
}

/* Our two directions share their options, so Keras's backward layer may differ only in go_backwards. */
static bool check_mirrored(const Draft *wrapper, const Tree *entry, const Draft *forward)
{
    KerasModel *model = wrapper->call.model;
    Reporter *reporter = model->reporter;
    Draft backward;
    model->reporter = NULL; /* the forward half gave the same warnings */
    const bool drafted = draft_direction(wrapper, entry, &backward);
    model->reporter = reporter;
    TRY(drafted);
    const bool backwards = draft_has_flag(&backward, "go_backwards");
    tree_remove(backward.options, "go_backwards");
    if (backwards && text_equal(backward.kind, forward->kind) &&
        tree_equal(backward.options, forward->options))
        return true;
    return refuse_call(&wrapper->call,
                       "has a backward_layer that is not the mirror image of its forward layer");
}

bool finish_bidirectional(Draft *draft)
{
    const Call *call = &draft->call;
    const Tree *backward = entry_option(call->entry, "backward_layer");
    const Tree *merge_mode = tree_get(tree_get(call->entry, "config"), "merge_mode");
    Draft forward;
    TRY(draft_direction(draft, entry_option(call->entry, "layer"), &forward));
    if (draft_has_flag(&forward, "go_backwards"))
        return refuse_call(call, "wraps a layer with go_backwards, but trainer's first direction is forward");
    tree_remove(forward.options, "go_backwards");
    if (backward)
        TRY(check_mirrored(draft, backward, &forward));
    if (tree_is(merge_mode, TREE_NULL) && merge_mode)
        return call_refuse_option(call, "merge_mode", merge_mode, "trainer joins the two directions");
    draft->kind = forward.kind;
    draft->options = forward.options;
    draft->directions = 2 * forward.directions;
    draft_set_word(draft, "bidirectional", "true");
    if (merge_mode)
        draft_set(draft, "merge_mode", merge_mode);
    return true;
}

void append_states(const Draft *draft, TextList *results)
{
    static const char *const parts[] = {"hidden", "memory"}, *const directions[] = {"forward", "backward"};
    Region *region = draft->call.model->region;
    const char *name = draft->call.origin.name;
    for (int direction = 0; direction < draft->directions; direction++) {
        for (int part = 0; part <= text_equal(draft->kind, "lstm"); part++) {
            const bool both = draft->directions > 1;
            const char *suffix =
                both ? region_format(region, "%s_%s", directions[direction], parts[part]) : parts[part];
            Draft state = draft_beside(&draft->call, "final_state", suffix, (TextList){&name, 1});
            draft_set_word(&state, "part", parts[part]);
            draft_set_word(&state, "direction", both ? directions[direction] : "both");
            APPEND(region, *results, draft_append(&state));
        }
    }
}

static bool is_read(const Tree *layers, TextList results, const char *name)
{
    if (texts_contain(results, name))
        return true;
    for (int64_t i = 0; i < tree_count(layers); i++) {
        const Tree *from = tree_get(tree_item(tree_item(layers, i), 0), "from");
        for (int64_t n = 0; n < tree_count(from); n++)
            if (text_equal(tree_text(tree_item(from, n)), name))
                return true;
    }
    return false;
}

void keras_drop_unread_states(Tree *layers, TextList results)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < tree_count(layers); i++) {
        const Tree *layer = tree_item(tree_item(layers, i), 0);
        const bool stands_beside = word_is_among(layer->key, "final_state set_mask");
        if (!stands_beside || is_read(layers, results, tree_text(tree_get(layer, "name"))))
            layers->children.items[kept++] = layers->children.items[i];
    }
    layers->children.count = kept;
}
