/* Reads the tensors, masks and flags that a functional model passes in one call of a layer. */
#include <string.h>

#include "engine/convert/keras/scope.h"

static bool is_set(const Tree *keyword)
{
    bool set = !tree_is(keyword, TREE_NULL);
    for (int64_t i = 0; i < tree_count(keyword); i++)
        set = (i > 0 && set) || !tree_is(tree_item(keyword, i), TREE_NULL);
    tree_flag(keyword, &set);
    return set;
}

/* A mask for each input from `first` on: one tensor, or a list in which some may be null. */
static bool gather_masks(const Scope *scope, Call *call, const Tree *nest, int64_t first)
{
    const bool several = tree_is(nest, TREE_LIST) && !tree_text(tree_item(nest, 0));
    for (int64_t i = 0; i < (several ? tree_count(nest) : 1); i++) {
        const Tree *mask = several ? tree_item(nest, i) : nest;
        TextList names = {0};
        if (tree_is(mask, TREE_NULL))
            continue;
        TRY(scope_gather_tensors(scope, call, mask, &names));
        while (call->masks.count <= first + i)
            APPEND(call->model->region, call->masks, NULL);
        call->masks.items[first + i] = names.items[0];
    }
    return true;
}

/* The named arguments that are inputs of the layer, in the order in which ours takes them. */
static const char *const *input_keywords(const Tree *entry)
{
    static const char *const of_attention[] = {"query", "value", "key", NULL};
    static const char *const of_cells[] = {"initial_state", NULL};
    if (text_equal(entry_class(entry), "MultiHeadAttention"))
        return of_attention;
    return of_cells + !word_is_among(entry_class(entry), RECURRENT_CLASSES " Bidirectional");
}

static bool gather_keyword(const Scope *scope, Call *call, const Tree *keyword)
{
    static const char *const masks[] = {"query_mask", "value_mask", "key_mask"};
    const char *key = keyword->key ? keyword->key : "";
    for (const char *const *input = input_keywords(call->entry); *input; input++)
        if (text_equal(key, *input))
            return true;
    for (int i = 0; i < COUNT_OF(masks); i++)
        if (text_equal(key, masks[i]) || text_equal(key, "mask"))
            return gather_masks(scope, call, keyword, i);
    call->causal |= text_equal(key, "use_causal_mask");
    return (text_equal(key, "use_causal_mask") &&
            word_is_among(entry_class(call->entry), "MultiHeadAttention Attention AdditiveAttention")) ||
           refuse_call(call, "is called with the argument '%.100s', which cannot be imported exactly", key);
}

/* Any other named argument is fine only while it says such things as "not training". */
static bool gather_keywords(const Scope *scope, Call *call, const Tree *keywords)
{
    bool passed = true, trains = true;
    tree_flag(tree_get(keywords, "training"), &trains);
    call->infers |= !trains;
    for (const char *const *input = input_keywords(call->entry); *input; input++)
        if (is_set(tree_get(keywords, *input)))
            passed &= scope_gather_tensors(scope, call, tree_get(keywords, *input), &call->from);
    for (int64_t i = 0; i < tree_count(keywords); i++)
        if (is_set(tree_item(keywords, i)))
            passed &= gather_keyword(scope, call, tree_item(keywords, i));
    return passed;
}

/* Finds each [layer, call, result, keywords] in a nest of lists and mappings. */
bool scope_gather_tensors(const Scope *scope, Call *call, const Tree *nest, TextList *names)
{
    if (text_equal(entry_class(nest), "__keras_tensor__"))
        nest = entry_option(nest, "keras_history");
    const char *source = tree_text(tree_item(nest, 0));
    int64_t result;
    if (tree_is(nest, TREE_LIST) && tree_integer(tree_item(nest, 2), &result) && source) {
        const char *name = scope_find_tensor(scope, call, nest, result);
        if (!name && call->model->obstacles.count == 0) /* else it is likely to be a refused layer's */
            return refuse_call(call, "refers to '%.200s', which is no earlier layer or input", source);
        APPEND(call->model->region, *names, name ? name : source);
        return gather_keywords(scope, call, tree_item(nest, 3));
    }
    nest = entry_unwrap(nest);
    if (tree_count(nest) == 0)
        return refuse_call(call, "is given something other than a layer's output, such as a constant");
    for (int64_t i = 0; i < tree_count(nest); i++)
        TRY(scope_gather_tensors(scope, call, tree_item(nest, i), names));
    return true;
}

void scope_gather_arguments(const Scope *scope, Call *call, const Tree *node)
{
    const Tree *operands = keras_rewrite_operator(call, node);
    if (operands)
        scope_gather_tensors(scope, call, operands, &call->from);
    if (operands || tree_text(tree_item(node, 0)) ||
        strstr(entry_class(call->entry), "OpLa")) /* a function that is refused in any case */
        return;
    const Tree *arguments = tree_get(node, "args");
    if (!arguments || tree_count(arguments) > 0)
        scope_gather_tensors(scope, call, arguments ? arguments : node, &call->from);
    const bool named = gather_keywords(scope, call, tree_get(node, "kwargs"));
    if (named && arguments && tree_count(arguments) + call->from.count == 0)
        call_refuse(call, "is given its input by name; pass it as the first argument");
}
