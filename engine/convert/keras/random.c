/* Finishes the layers that change images at random. What only training uses is no reason to refuse a model.
 */
#include "engine/convert/keras/draft.h"

static void warn_of_filling(const Call *call)
{
    if (number_of(entry_option(call->entry, "fill_value")) != 0)
        call_warn_left_out(call, "fill_value");
    if (text_equal(tree_text(entry_option(call->entry, "interpolation")), "nearest"))
        call_warn_left_out(call, "interpolation");
}

/* Keras also takes a pair of bounds, where we shift as far one way as the other. */
bool finish_translation(Draft *draft)
{
    static const char *const keys[] = {"height_factor", "width_factor"};
    const Call *call = &draft->call;
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const Tree *factor = entry_option(call->entry, keys[i]), *upper = tree_item(factor, 1);
        if (upper && number_of(upper) != -number_of(tree_item(factor, 0)))
            call_warn_left_out(call, "the lower bound of a shift");
        draft_set(draft, keys[i],
                  tree_new_number(call->model->region, fabs(number_of(upper ? upper : factor))));
    }
    warn_of_filling(call);
    return true;
}

/* Ours takes one number or a pair, of at most 1. Keras 2 takes more, as in RandomRotation(30). */
static bool suits_factor(const Tree *factor)
{
    const bool pair = tree_count(factor) == 2;
    return fabs(number_of(pair ? tree_item(factor, 0) : factor)) <= 1 &&
           fabs(number_of(pair ? tree_item(factor, 1) : factor)) <= 1;
}

bool finish_warp(Draft *draft)
{
    for (int64_t i = 0; i < tree_count(draft->options); i++) {
        const Tree *option = tree_item(draft->options, i);
        if (!text_equal(option->key, "fill_mode") && !suits_factor(option))
            return draft_leave_out(draft);
    }
    warn_of_filling(&draft->call);
    return true;
}

bool finish_recolouring(Draft *draft)
{
    Region *region = draft->call.model->region;
    if (!suits_factor(tree_get(draft->options, "factor")))
        return draft_leave_out(draft);
    if (tree_count(tree_get(draft->options, "fill_value")) > 0) {
        call_warn_left_out(&draft->call, "fill_value");
        tree_remove(draft->options, "fill_value");
    }
    if (tree_get(draft->options, "value_range"))
        return true;
    Tree *bytes = tree_set(region, draft->options, "value_range", tree_new(region, TREE_LIST));
    tree_append(region, bytes, tree_new_integer(region, 0));
    tree_append(region, bytes, tree_new_integer(region, UINT8_MAX));
    return true;
}

/*
 * Outside training our random_crop takes the middle, and no version of Keras does. Keras 2 resizes the image,
 * Keras 3.8 and later leave it whole, and those between do one thing or another.
 */
bool finish_crop(Draft *draft)
{
    const KerasFile *file = draft->call.model->file;
    if (keras_file_is_from(file, 3, 8))
        return draft_leave_out(draft);
    if (keras_file_is_from_keras_3(file))
        return refuse_call(&draft->call,
                           "is from before Keras 3.8, whose crop outside training trainer lacks");
    call_warn_left_out(&draft->call, "its random crop");
    draft_set_word(draft, "crop_to_aspect_ratio", "true");
    return true;
}
