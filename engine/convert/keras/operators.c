/* Turns arithmetic on tensors, such as `a + b` or `x / 6`, into the Keras layer that computes the same. */
#include "engine/convert/keras/translation.h"

typedef enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, OPERATORS } Operator;

static const struct {
    const char *classes;   /* of Keras 3's operations */
    const char *functions; /* of Keras 2's TFOpLambda */
    const char *merge;     /* the layer for two tensors, or NULL */
} operators[OPERATORS] = {
    [ADD] = {"Add", "__operators__.add math.add", "Add"},
    [SUBTRACT] = {"Subtract", "math.subtract", "Subtract"},
    [MULTIPLY] = {"Multiply", "math.multiply", "Multiply"},
    [DIVIDE] = {"Divide TrueDivide", "math.truediv math.divide"},
};

static Operator find_operator(const Tree *entry)
{
    const char *function = tree_text(entry_option(entry, "function"));
    const bool wrapped = function && text_equal(entry_class(entry), "TFOpLambda");
    Operator found = ADD;
    while (found < OPERATORS && !(wrapped ? word_is_among(function, operators[found].functions)
                                          : word_is_among(entry_class(entry), operators[found].classes)))
        found++;
    return found;
}

/* Keras 2 writes [layer, call, result, {y: ...}], with a constant in place of the result. */
static bool find_operands(Region *region, const Tree *node, const Tree **left, const Tree **right)
{
    const Tree *arguments = tree_get(node, "args"), *keywords = tree_item(node, 3);
    if (arguments) {
        *left = tree_item(arguments, 0);
        *right = tree_item(arguments, 1);
        return tree_count(arguments) == 2 && tree_count(tree_get(node, "kwargs")) == 0;
    }
    *right = tree_get(keywords, "y");
    TRY(*right && tree_text(tree_item(node, 0)) && tree_count(keywords) == 1 + !!tree_get(keywords, "name"));
    Tree *reference = tree_new(region, TREE_LIST);
    for (int i = 0; i < 3; i++)
        tree_append(region, reference, tree_copy(region, tree_item(node, i)));
    *left = text_equal(tree_item(node, 0)->text, "_CONSTANT_VALUE") ? tree_item(node, 2) : reference;
    return true;
}

static const Tree *new_rescaling(const Call *call, Operator which, double constant, bool constant_first)
{
    Region *region = call->model->region;
    const double sign = which == SUBTRACT ? -1 : 1;
    const double scale = which == MULTIPLY ? constant
                         : which == DIVIDE ? 1 / constant
                         : constant_first  ? sign
                                           : 1;
    const double offset = which == MULTIPLY || which == DIVIDE ? 0
                          : constant_first                     ? constant
                                                               : sign * constant;
    Tree *entry = entry_new(call, "Rescaling", entry_name(call->entry)), *config = tree_get(entry, "config");
    tree_set(region, config, "scale", tree_new_number(region, scale));
    tree_set(region, config, "offset", tree_new_number(region, offset));
    return entry;
}

const Tree *keras_rewrite_operator(Call *call, const Tree *node)
{
    Region *region = call->model->region;
    const Operator which = find_operator(call->entry);
    const Tree *left, *right;
    if (which == OPERATORS || entry_is_custom(call->entry) || !find_operands(region, node, &left, &right))
        return NULL;
    double constant;
    const bool constant_first = tree_number(left, &constant);
    if (constant_first && which == DIVIDE)
        return NULL;
    if (constant_first || tree_number(right, &constant)) {
        call->entry = new_rescaling(call, which, constant, constant_first);
        return constant_first ? right : left;
    }
    if (!operators[which].merge || tree_get(node, "args")) /* Keras 3's have the layers' names already */
        return NULL;
    call->entry = entry_new(call, operators[which].merge, entry_name(call->entry));
    Tree *both = tree_new(region, TREE_LIST);
    tree_append(region, both, tree_copy(region, left));
    tree_append(region, both, tree_copy(region, right));
    return both;
}
