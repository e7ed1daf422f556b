/*
 * Turns a function that a model calls on tensors, such as `x / 6` or `concat`, into the entry of a layer that
 * computes the same. Keras 3 saves one as an operation, Keras 2 as a TFOpLambda, and before 2.4 as a
 * TensorFlowOpLayer.
 */
#include <string.h>

#include "engine/convert/keras/translation.h"

/* A call of a function, and the layer that stands in for it. */
typedef struct {
    Region *region;
    const Call *call;
    const Tree *operands[2]; /* the first is a tensor, a list of them or a constant; the second may be NULL */
    const Tree *arguments;   /* the named ones */
    const char *detail;      /* see Function */
    Tree *entry;
    const Tree *tensors; /* that the layer takes */
} Rewrite;

typedef struct {
    const char *names;     /* Keras 3's and TensorFlow's */
    const char *arguments; /* the named ones that it may have */
    bool (*rewrite)(Rewrite *r);
    const char *detail; /* which one, of those that share that function */
} Function;

static void set_option(Rewrite *r, const char *key, const Tree *value)
{
    if (!tree_is(value, TREE_NULL))
        tree_set(r->region, tree_get(r->entry, "config"), key, tree_copy(r->region, value));
}

static bool become(Rewrite *r, const char *class_name)
{
    r->entry = entry_new(r->call, class_name, entry_name(r->call->entry));
    return true;
}

static const Tree *argument(const Rewrite *r, const char *key)
{
    const Tree *value = entry_unwrap(tree_get(r->arguments, key));
    return tree_is(value, TREE_NULL) ? NULL : value;
}

/* A number, or an array that varies along the last axis alone; else an empty list. */
static NumberList read_constant(Region *region, const Tree *operand)
{
    NumberList numbers = {0};
    operand = entry_unwrap(operand);
    while (tree_is(operand, TREE_LIST) && tree_count(operand) == 1)
        operand = tree_item(operand, 0);
    for (int64_t i = 0; operand && i < max64(1, tree_count(operand)); i++) {
        double number;
        if (!tree_number(tree_is(operand, TREE_LIST) ? tree_item(operand, i) : operand, &number))
            return (NumberList){0};
        APPEND(region, numbers, number);
    }
    return numbers;
}

static bool rewrite_rescaling(Rewrite *r, NumberList constant, bool constant_first)
{
    const bool multiplies = text_equal(r->detail, "Multiply"), divides = text_equal(r->detail, "Divide");
    const double sign = text_equal(r->detail, "Subtract") ? -1 : 1;
    TRY(!word_is_among(r->detail, "Maximum Minimum") && !(divides && constant_first));
    Tree *scales = tree_new(r->region, TREE_LIST), *offsets = tree_new(r->region, TREE_LIST);
    for (int64_t i = 0; i < constant.count; i++) {
        const double number = constant.items[i];
        const double scale = multiplies ? number : divides ? 1 / number : constant_first ? sign : 1;
        const double offset = multiplies || divides ? 0 : constant_first ? number : sign * number;
        tree_append(r->region, scales, tree_new_number(r->region, scale));
        tree_append(r->region, offsets, tree_new_number(r->region, offset));
    }
    become(r, "Rescaling");
    set_option(r, "scale", scales);
    set_option(r, "offset", offsets);
    r->tensors = r->operands[constant_first];
    return true;
}

static bool rewrite_arithmetic(Rewrite *r)
{
    TRY(r->operands[1]);
    for (int side = 0; side < 2; side++) {
        const NumberList constant = read_constant(r->region, r->operands[side]);
        if (constant.count > 0)
            return rewrite_rescaling(r, constant, side == 0);
    }
    Tree *both = tree_new(r->region, TREE_LIST);
    for (int side = 0; side < 2; side++)
        tree_append(r->region, both, tree_copy(r->region, r->operands[side]));
    r->tensors = both;
    return !text_equal(r->detail, "Divide") && become(r, r->detail);
}

static bool rewrite_negative(Rewrite *r)
{
    r->operands[1] = tree_new_integer(r->region, -1);
    return rewrite_arithmetic(r);
}

static bool rewrite_square(Rewrite *r)
{
    r->operands[1] = r->operands[0];
    return rewrite_arithmetic(r);
}

static bool rewrite_activation(Rewrite *r)
{
    become(r, "Activation");
    set_option(r, "activation", tree_new_text(r->region, r->detail));
    return true;
}

static bool rewrite_cast(Rewrite *r)
{
    return text_equal(tree_text(argument(r, "dtype")), "float32") && rewrite_activation(r);
}

static bool rewrite_leaky_relu(Rewrite *r)
{
    const Tree *slope = argument(r, "alpha") ? argument(r, "alpha") : argument(r, "negative_slope");
    become(r, "LeakyReLU");
    set_option(r, "negative_slope", slope ? slope : tree_new_number(r->region, 0.2));
    return true;
}

static bool rewrite_along_axis(Rewrite *r)
{
    become(r, r->detail);
    set_option(r, "axis", argument(r, "axis"));
    return argument(r, "axis") || text_equal(r->detail, "Softmax"); /* the others then take the batch's */
}

static bool rewrite_reduction(Rewrite *r)
{
    become(r, "reduce");
    set_option(r, "reduction", tree_new_text(r->region, r->detail));
    set_option(r, "axis", argument(r, "axis"));
    set_option(r, "keepdims", argument(r, "keepdims"));
    return argument(r, "axis") != NULL;
}

static bool rewrite_squeeze(Rewrite *r)
{
    const Tree *axes = argument(r, "axis"), *axis = tree_count(axes) == 1 ? tree_item(axes, 0) : axes;
    become(r, "slice");
    set_option(r, "axis", axis);
    set_option(r, "index", tree_new_integer(r->region, 0));
    return tree_text(axis) != NULL;
}

/* `given` starts with the batch's entry, which must be `first`. */
static bool set_without_batch(Rewrite *r, const char *key, const Tree *given, double first)
{
    Tree *rest = tree_new(r->region, TREE_LIST);
    for (int64_t i = 1; i < tree_count(given); i++) {
        TRY(number_of(tree_item(given, i)) >= 1);
        tree_append(r->region, rest, tree_copy(r->region, tree_item(given, i)));
    }
    set_option(r, key, rest);
    return tree_count(given) > 1 && number_of(tree_item(given, 0)) == first;
}

static bool rewrite_reshape(Rewrite *r)
{
    const Tree *shape = argument(r, "shape") ? argument(r, "shape") : argument(r, "newshape");
    return become(r, "Reshape") && set_without_batch(r, "target_shape", shape, -1);
}

static bool rewrite_transpose(Rewrite *r)
{
    const Tree *order = argument(r, "perm") ? argument(r, "perm") : argument(r, "axes");
    return become(r, "Permute") && set_without_batch(r, "dims", order, 0);
}

/* Of `a:b:c`, which Keras 3 wraps. */
static const Tree *bounds_of(const Tree *item)
{
    return text_equal(entry_class(item), "__slice__") ? tree_get(item, "config") : item;
}

static bool takes_all(const Tree *item)
{
    const Tree *bounds = bounds_of(item);
    bool all = tree_get(bounds, "start") != NULL;
    for (int64_t i = 0; i < tree_count(bounds); i++)
        all &= tree_is(tree_item(bounds, i), TREE_NULL);
    return all;
}

static bool rewrite_item(Rewrite *r, const Tree *item, int64_t axis)
{
    become(r, tree_is(item, TREE_NULL) ? "expand_dims" : "slice");
    set_option(r, "axis", tree_new_integer(r->region, axis));
    if (tree_text(item))
        set_option(r, "index", item);
    const Tree *bounds = bounds_of(item);
    for (int64_t i = 0; i < tree_count(bounds); i++) {
        const Tree *bound = tree_item(bounds, i);
        TRY(bound->key && word_is_among(bound->key, "start stop step") && tree_count(bound) == 0);
        set_option(r, bound->key, bound);
    }
    return axis != 0;
}

/* x[:, -1], x[..., ::-1] or x[..., None]: all but one of the items must leave their axes whole. */
static bool rewrite_indexing(Rewrite *r)
{
    const Tree *items = entry_unwrap(r->operands[1]);
    bool from_end = false;
    for (int64_t i = 0; tree_is(items, TREE_LIST) && i < tree_count(items); i++) {
        const Tree *item = tree_item(items, i);
        if (text_equal(entry_class(item), "__ellipsis__"))
            from_end = true;
        else if (!takes_all(item))
            TRY(!r->entry && rewrite_item(r, item, from_end ? i - tree_count(items) : i));
    }
    return r->entry != NULL;
}

/* masks.c deals with it. */
static bool rewrite_test(Rewrite *r)
{
    become(r, "not_equal");
    set_option(r, "value", r->operands[1]);
    return r->operands[1] && !isnan(number_of(r->operands[1]));
}

static const Function functions[] = {
    {"Add AddV2 __operators__.add math.add", "y", rewrite_arithmetic, "Add"},
    {"nn.bias_add", "bias data_format", rewrite_arithmetic, "Add"},
    {"Subtract Sub math.subtract", "y", rewrite_arithmetic, "Subtract"},
    {"Multiply Mul math.multiply", "y", rewrite_arithmetic, "Multiply"},
    {"Divide TrueDivide RealDiv math.truediv math.divide", "y", rewrite_arithmetic, "Divide"},
    {"Maximum math.maximum", "y", rewrite_arithmetic, "Maximum"},
    {"Minimum math.minimum", "y", rewrite_arithmetic, "Minimum"},
    {"Negative Neg math.negative", "", rewrite_negative, "Multiply"},
    {"Square math.square", "", rewrite_square, "Multiply"},
    {"Relu nn.relu", "", rewrite_activation, "relu"},
    {"Relu6 nn.relu6", "", rewrite_activation, "relu6"},
    {"Sigmoid math.sigmoid", "", rewrite_activation, "sigmoid"},
    {"Tanh math.tanh", "", rewrite_activation, "tanh"},
    {"Silu nn.silu", "", rewrite_activation, "silu"},
    {"Selu nn.selu", "", rewrite_activation, "selu"},
    {"nn.elu", "", rewrite_activation, "elu"},
    {"Gelu nn.gelu", "", rewrite_activation, "gelu"},
    {"Softplus math.softplus", "", rewrite_activation, "softplus"},
    {"Exp math.exp", "", rewrite_activation, "exponential"},
    {"Cast cast", "dtype", rewrite_cast, "linear"},
    {"nn.leaky_relu LeakyRelu", "alpha negative_slope", rewrite_leaky_relu},
    {"nn.softmax", "axis", rewrite_along_axis, "Softmax"},
    {"concat", "axis", rewrite_along_axis, "Concatenate"},
    {"Stack stack", "axis", rewrite_along_axis, "stack"},
    {"ExpandDims expand_dims", "axis", rewrite_along_axis, "expand_dims"},
    {"Mean math.reduce_mean", "axis keepdims", rewrite_reduction, "mean"},
    {"Sum math.reduce_sum", "axis keepdims", rewrite_reduction, "sum"},
    {"Max math.reduce_max", "axis keepdims", rewrite_reduction, "max"},
    {"Squeeze squeeze compat.v1.squeeze", "axis", rewrite_squeeze},
    {"Reshape reshape", "shape newshape", rewrite_reshape},
    {"Transpose transpose compat.v1.transpose", "perm axes", rewrite_transpose},
    {"GetItem __operators__.getitem", "slice_spec", rewrite_indexing},
    {"NotEqual math.not_equal __operators__.ne", "y other", rewrite_test},
};

/* From [layer, call, result, arguments], which has a constant in place of the result if it has no layer. */
static Tree *operand_of(Region *region, const Tree *reference)
{
    if (text_equal(tree_text(tree_item(reference, 0)), "_CONSTANT_VALUE") && tree_item(reference, 2))
        return tree_copy(region, tree_item(reference, 2));
    Tree *tensor = tree_new(region, TREE_LIST);
    for (int i = 0; i < min64(3, tree_count(reference)); i++)
        tree_append(region, tensor, tree_copy(region, tree_item(reference, i)));
    return tensor;
}

/* The readers return the function's name. */
static const char *read_lambda(Rewrite *r, const Tree *node)
{
    static const char *const seconds[] = {"y", "other", "bias", "slice_spec"};
    const bool several = !tree_text(tree_item(node, 0));
    Tree *first = several ? tree_new(r->region, TREE_LIST) : operand_of(r->region, node);
    for (int64_t i = 0; several && i < tree_count(node); i++)
        tree_append(r->region, first, operand_of(r->region, tree_item(node, i)));
    r->operands[0] = first;
    r->arguments = tree_item(several ? tree_item(node, 0) : node, 3);
    for (int i = 0; i < COUNT_OF(seconds); i++)
        r->operands[1] = r->operands[1] ? r->operands[1] : tree_get(r->arguments, seconds[i]);
    const char *layout = tree_text(argument(r, "data_format"));
    return layout && text_starts_with(layout, "NC") ? NULL
                                                    : tree_text(entry_option(r->call->entry, "function"));
}

/* Only for ops that have no attribute but their type. */
static const char *read_graph_node(Rewrite *r, const Tree *node)
{
    const Tree *definition = entry_option(r->call->entry, "node_def"),
               *constants = entry_option(r->call->entry, "constants");
    for (int side = 0, taken = 0; side < 2; side++) {
        const Tree *constant = tree_get(constants, side ? "1" : "0");
        r->operands[side] = constant ? constant : tree_item(node, taken++);
    }
    return tree_count(tree_get(definition, "attr")) <= 1 ? tree_text(tree_get(definition, "op")) : NULL;
}

static const char *read_operation(Rewrite *r, const Tree *node)
{
    const Tree *operands = tree_get(node, "args");
    r->operands[0] = tree_item(operands, 0);
    r->operands[1] = tree_item(operands, 1);
    r->arguments = tree_get(r->call->entry, "config");
    const bool is_layer = entry_option(r->call->entry, "trainable");
    return is_layer || tree_count(operands) > 2 || tree_count(tree_get(node, "kwargs")) > 0
               ? NULL
               : entry_class(r->call->entry);
}

static bool knows_arguments(const Function *function, const Tree *arguments)
{
    for (int64_t i = 0; i < tree_count(arguments); i++) {
        const Tree *given = tree_item(arguments, i);
        bool set = !tree_is(given, TREE_NULL);
        tree_flag(given, &set);
        TRY(given->key &&
            (!set || text_equal(given->key, "name") || word_is_among(given->key, function->arguments)));
    }
    return true;
}

const Tree *keras_rewrite_operator(Call *call, const Tree *node)
{
    Rewrite r = {call->model->region, call};
    const char *class_name = entry_class(call->entry);
    const char *name = word_is_among(class_name, "TFOpLambda SlicingOpLambda") ? read_lambda(&r, node)
                       : text_equal(class_name, "TensorFlowOpLayer")           ? read_graph_node(&r, node)
                                                                               : read_operation(&r, node);
    const Function *function = functions, *end = functions + COUNT_OF(functions);
    while (name && function < end && !word_is_among(name, function->names))
        function++;
    if (!name || function == end || !r.operands[0] || entry_is_custom(call->entry) ||
        !knows_arguments(function, r.arguments))
        return NULL;
    r.detail = function->detail;
    r.tensors = r.operands[0];
    if (!function->rewrite(&r))
        return NULL;
    call->entry = r.entry;
    return r.tensors;
}
