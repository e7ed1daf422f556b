/*
 * A rule for each Keras layer that we have too: the layer that it becomes, and what becomes of its options.
 */
#include <string.h>

#include "engine/convert/keras/translation.h"
#include "engine/layers/layer.h"

/* One layer of ours in the making. */
typedef struct {
    Call call;
    const char *kind;
    Tree *options;
    const Tree *follower; /* a Keras layer that finishes the work, such as one given as the activation */
} Draft;

typedef struct {
    const char *class_name, *kind;
    const char *copied; /* options that mean the same here: KEY, or THEIRS=OURS */
    const char *read;   /* options that `finish` deals with */
    bool (*finish)(Draft *draft);
} Rule;

static bool draft_layer(Draft *draft);

static void set_option(Draft *draft, const char *key, const Tree *value)
{
    Region *region = draft->call.model->region;
    tree_set(region, draft->options, key, tree_copy(region, value));
}

static void set_word(Draft *draft, const char *key, const char *word)
{
    set_option(draft, key, tree_new_plain(draft->call.model->region, word));
}

static double number_of(const Tree *value)
{
    double number;
    return !value ? 0 : tree_number(value, &number) ? number : NAN;
}

static bool set_activation(Draft *draft)
{
    const Tree *given = entry_option(draft->call.entry, "activation");
    const char *name = given ? tree_text(given) : "linear";
    if (text_equal(name, "hard_sigmoid") && !keras_file_is_from_keras_3(draft->call.model->file))
        return call_refuse_option(&draft->call, "activation", given,
                                  "Keras 2's has a slope of 1/5, and trainer's of 1/6");
    name = text_equal(name, "swish") ? "silu" : text_equal(name, "hard_swish") ? "hard_silu" : name;
    const char *const *known = activation_names;
    while (*known && !text_equal(*known, name))
        known++;
    if (*known)
        set_word(draft, "activation", *known);
    return *known ||
           call_refuse_option(&draft->call, "activation", given, "'trainer help activation' lists ours");
}

static bool is_activation_layer(const Tree *entry)
{
    const char *name = entry_class(entry);
    return text_equal(name, "LeakyReLU") || text_equal(name, "ReLU") || text_equal(name, "ELU") ||
           text_equal(name, "Softmax");
}

static bool finish_activated(Draft *draft)
{
    const Tree *given = entry_option(draft->call.entry, "activation");
    if (!is_activation_layer(given))
        return set_activation(draft);
    set_word(draft, "activation", "linear");
    draft->follower = given;
    return true;
}

static void set_l2(Draft *draft, const char *key)
{
    const Tree *given = entry_option(draft->call.entry, key), *l2 = entry_option(given, "l2");
    const bool has_l2 = text_equal(entry_class(given), "L2") || text_equal(entry_class(given), "L1L2");
    if (has_l2 && l2 && number_of(entry_option(given, "l1")) == 0)
        set_option(draft, "l2", l2);
    else if (given)
        call_warn_left_out(&draft->call, key);
}

static bool finish_weighted(Draft *draft)
{
    set_l2(draft, "kernel_regularizer");
    return finish_activated(draft);
}

static bool finish_depthwise(Draft *draft)
{
    set_l2(draft, "depthwise_regularizer");
    return finish_activated(draft);
}

static bool finish_embedding(Draft *draft)
{
    set_l2(draft, "embeddings_regularizer");
    return true;
}

static bool finish_recurrent(Draft *draft)
{
    set_l2(draft, "kernel_regularizer");
    if (text_equal(draft->kind, "gru") && !entry_option(draft->call.entry, "reset_after"))
        return refuse_call(&draft->call,
                           "is from before Keras had reset_after, and trainer's GRU needs it true");
    return set_activation(draft);
}

static bool finish_axis(Draft *draft)
{
    const Tree *axes = entry_option(draft->call.entry, "axis");
    return !axes ||
           tree_integer(tree_count(axes) == 1 ? tree_item(axes, 0) : axes, &draft->call.origin.axis) ||
           call_refuse_option(&draft->call, "axis", axes, "trainer works along the last axis alone");
}

static bool finish_softmax(Draft *draft)
{
    set_word(draft, "activation", "softmax");
    return finish_axis(draft);
}

static bool finish_elu(Draft *draft)
{
    set_word(draft, "activation", "elu");
    return true;
}

static bool finish_relu(Draft *draft)
{
    const Tree *slope = entry_option(draft->call.entry, "negative_slope");
    const Tree *ceiling = entry_option(draft->call.entry, "max_value");
    if (ceiling && (number_of(ceiling) != 6 || number_of(slope) != 0))
        return call_refuse_option(&draft->call, "max_value", ceiling,
                                  "the only ReLU of trainer's with one is relu6");
    if (number_of(slope) == 0) {
        draft->kind = "activation";
        set_word(draft, "activation", ceiling ? "relu6" : "relu");
    } else {
        set_option(draft, "negative_slope", slope);
    }
    return true;
}

static bool finish_identity(Draft *draft)
{
    set_word(draft, "activation", "linear");
    return true;
}

static void append_leaves(Region *region, const Tree *nest, Tree *list)
{
    nest = entry_unwrap(nest);
    if (tree_text(nest))
        tree_append(region, list, tree_copy(region, nest));
    for (int64_t i = 0; i < tree_count(nest); i++)
        append_leaves(region, tree_item(nest, i), list);
}

/* Keras has a pair of sides for each axis, and we have one list. */
static bool finish_margins(Draft *draft)
{
    Region *region = draft->call.model->region;
    const char *key = strstr(draft->kind, "padding") ? "padding" : "cropping";
    append_leaves(region, entry_option(draft->call.entry, key),
                  tree_set(region, draft->options, key, tree_new(region, TREE_LIST)));
    return true;
}

/* With keepdims, a reshape puts back an axis of 1 for each that was pooled. */
static bool finish_global_pool(Draft *draft)
{
    const Call *call = &draft->call;
    Region *region = call->model->region;
    bool keeps = false;
    if (!tree_flag(entry_option(call->entry, "keepdims"), &keeps) || !keeps)
        return true;
    Tree *reshape = entry_new(call, "Reshape", region_format(region, "%s_keepdims", call->origin.name));
    Tree *shape = tree_set(region, tree_get(reshape, "config"), "target_shape", tree_new(region, TREE_LIST));
    for (int axes = *strpbrk(entry_class(call->entry), "123") - '0'; axes > 0; axes--)
        tree_append(region, shape, tree_new_integer(region, 1));
    tree_append(region, shape, tree_new_integer(region, -1));
    draft->follower = reshape;
    return true;
}

/*
 * Statistics that adapt() found are weights. Our `normalization` has such weights only on an input, so it
 * takes a frozen batch_norm to hold them anywhere. The epsilon is the square of Keras's least deviation.
 */
static bool finish_normalization(Draft *draft)
{
    if (!entry_option(draft->call.entry, "mean")) {
        draft->kind = "batch_norm";
        set_word(draft, "epsilon", "1e-14");
        set_word(draft, "center", "false");
        set_word(draft, "scale", "false");
        set_word(draft, "trainable", "false");
    }
    return finish_axis(draft);
}

static bool finish_dot(Draft *draft)
{
    return entry_option(draft->call.entry, "axes") ||
           refuse_call(&draft->call, "is the operation, which trainer lacks; use the layer");
}

/* Keras also takes a pair of bounds, where we shift as far one way as the other. */
static bool finish_translation(Draft *draft)
{
    static const char *const keys[] = {"height_factor", "width_factor"};
    const Call *call = &draft->call;
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const Tree *factor = entry_option(call->entry, keys[i]), *upper = tree_item(factor, 1);
        if (upper && number_of(upper) != -number_of(tree_item(factor, 0)))
            call_warn_left_out(call, "the lower bound of a shift");
        set_option(draft, keys[i],
                   tree_new_number(call->model->region, fabs(number_of(upper ? upper : factor))));
    }
    if (number_of(entry_option(call->entry, "fill_value")) != 0)
        call_warn_left_out(call, "fill_value");
    if (text_equal(tree_text(entry_option(call->entry, "interpolation")), "nearest"))
        call_warn_left_out(call, "interpolation");
    return true;
}

static bool draft_direction(const Draft *wrapper, const Tree *entry, Draft *direction)
{
    *direction = (Draft){wrapper->call};
    direction->call.entry = entry;
    if (!word_is_among(entry_class(entry), RECURRENT_CLASSES))
        return refuse_call(&wrapper->call, "wraps a %.100s, but trainer has only LSTM, GRU and SimpleRNN",
                           entry_class(entry));
    return draft_layer(direction);
}

/* Our two directions share their options, so Keras's backward layer may differ only in go_backwards. */
static bool check_mirrored(const Draft *wrapper, const Tree *entry, const Draft *forward)
{
    Tree *turned = tree_copy(wrapper->call.model->region, entry);
    bool backwards = false;
    if (tree_flag(entry_option(entry, "go_backwards"), &backwards))
        tree_remove(tree_get(turned, "config"), "go_backwards");
    KerasModel *model = wrapper->call.model;
    Reporter *reporter = model->reporter;
    Draft backward;
    model->reporter = NULL; /* the forward half gave the same warnings */
    const bool drafted = draft_direction(wrapper, turned, &backward);
    model->reporter = reporter;
    if (!drafted)
        return false;
    if (backwards && text_equal(backward.kind, forward->kind) &&
        tree_equal(backward.options, forward->options))
        return true;
    return refuse_call(&wrapper->call,
                       "has a backward_layer that is not the mirror image of its forward layer");
}

static bool finish_bidirectional(Draft *draft)
{
    const Tree *backward = entry_option(draft->call.entry, "backward_layer");
    Draft forward;
    TRY(draft_direction(draft, entry_option(draft->call.entry, "layer"), &forward));
    if (backward)
        TRY(check_mirrored(draft, backward, &forward));
    draft->kind = forward.kind;
    draft->options = forward.options;
    set_word(draft, "bidirectional", "true");
    return true;
}

static bool finish_time_distributed(Draft *draft)
{
    Region *region = draft->call.model->region;
    Call inner = call_within(&draft->call, entry_option(draft->call.entry, "layer"), "layer");
    inner.layers = tree_set(region, draft->options, "layers", tree_new(region, TREE_LIST));
    APPEND(region, inner.from, draft->call.origin.name);
    TextList results = {0};
    TRY(keras_translate_call(inner, &results));
    return results.count == 1 || refuse_call(&draft->call, "wraps a model with several outputs");
}

static bool finish_attention(Draft *draft)
{
    const Call *call = &draft->call;
    const Tree *axes = entry_option(call->entry, "attention_axes");
    set_l2(draft, "kernel_regularizer");
    if (call->causal)
        set_word(draft, "causal", "true");
    return !axes || number_of(tree_count(axes) == 1 ? tree_item(axes, 0) : axes) == 1 ||
           call_refuse_option(call, "attention_axes", axes, "trainer attends along the first axis");
}

#define CONVOLUTION \
    "filters kernel_size strides padding dilation_rate groups use_bias", WEIGHTED, finish_weighted
#define RECURRENT "units return_sequences use_bias dropout", WEIGHTED, finish_recurrent
#define WEIGHTED "activation kernel_regularizer"
#define WINDOW "kernel_size strides padding dilation_rate use_bias"
#define DEPTHWISE "depth_multiplier " WINDOW, "activation depthwise_regularizer", finish_depthwise
#define SEPARABLE "filters depth_multiplier " WINDOW, "activation", finish_activated
#define GLOBAL_POOLING "", "keepdims", finish_global_pool
#define POOLING "pool_size strides padding"

static const Rule rules[] = {
    {"Dense", "dense", "units use_bias", WEIGHTED, finish_weighted},
    {"Activation", "activation", "", "activation", finish_activated},
    {"ReLU", "leaky_relu", "", "negative_slope max_value", finish_relu},
    {"LeakyReLU", "leaky_relu", "negative_slope alpha=negative_slope"},
    {"ELU", "activation", "", "", finish_elu},
    {"Softmax", "activation", "", "axis", finish_softmax},
    {"Identity", "activation", "", "", finish_identity},
    {"Dropout", "dropout", "rate"},
    {"Flatten", "flatten", ""},
    {"Reshape", "reshape", "target_shape"},
    {"Permute", "permute", "dims"},
    {"Embedding", "embedding", "input_dim=vocabulary_size output_dim=units", "embeddings_regularizer",
     finish_embedding},
    {"Conv1D", "conv1d", CONVOLUTION},
    {"Conv2D", "conv2d", CONVOLUTION},
    {"DepthwiseConv1D", "depthwise_conv1d", DEPTHWISE},
    {"DepthwiseConv2D", "depthwise_conv2d", DEPTHWISE},
    {"SeparableConv1D", "separable_conv1d", SEPARABLE},
    {"SeparableConv2D", "separable_conv2d", SEPARABLE},
    {"Conv1DTranspose", "conv1d_transpose", "filters " WINDOW, WEIGHTED, finish_weighted},
    {"Conv2DTranspose", "conv2d_transpose", "filters " WINDOW, WEIGHTED, finish_weighted},
    {"ZeroPadding1D", "zero_padding1d", "", "padding", finish_margins},
    {"ZeroPadding2D", "zero_padding2d", "", "padding", finish_margins},
    {"Cropping1D", "cropping1d", "", "cropping", finish_margins},
    {"Cropping2D", "cropping2d", "", "cropping", finish_margins},
    {"UpSampling1D", "up_sampling1d", "size"},
    {"UpSampling2D", "up_sampling2d", "size interpolation"},
    /* The fill is only for pad_to_aspect_ratio, which is refused. */
    {"Resizing", "resizing", "height width interpolation crop_to_aspect_ratio", "fill_mode fill_value"},
    {"Rescaling", "rescaling", "scale offset"},
    {"Normalization", "normalization", "mean variance", "axis", finish_normalization},
    {"RepeatVector", "repeat_vector", "n"},
    {"MaxPooling1D", "max_pool1d", POOLING},
    {"MaxPooling2D", "max_pool2d", POOLING},
    {"AveragePooling1D", "average_pool1d", POOLING},
    {"AveragePooling2D", "average_pool2d", POOLING},
    {"GlobalAveragePooling1D", "global_average_pool", GLOBAL_POOLING},
    {"GlobalAveragePooling2D", "global_average_pool", GLOBAL_POOLING},
    {"GlobalAveragePooling3D", "global_average_pool", GLOBAL_POOLING},
    {"GlobalMaxPooling1D", "global_max_pool", GLOBAL_POOLING},
    {"GlobalMaxPooling2D", "global_max_pool", GLOBAL_POOLING},
    {"GlobalMaxPooling3D", "global_max_pool", GLOBAL_POOLING},
    {"BatchNormalization", "batch_norm", "momentum epsilon center scale", "axis", finish_axis},
    {"LayerNormalization", "layer_norm", "epsilon center scale", "axis", finish_axis},
    {"GroupNormalization", "group_norm", "groups epsilon center scale", "axis", finish_axis},
    {"SimpleRNN", "simple_rnn", RECURRENT},
    {"LSTM", "lstm", RECURRENT},
    {"GRU", "gru", RECURRENT},
    {"Bidirectional", NULL, "", "layer backward_layer", finish_bidirectional},
    {"MultiHeadAttention", "multi_head_attention", "num_heads key_dim value_dim dropout use_bias",
     "attention_axes kernel_regularizer query_shape key_shape value_shape", finish_attention},
    {"TimeDistributed", "time_distributed", "", "layer", finish_time_distributed},
    {"Concatenate", "concatenate", "axis"},
    {"Add", "add", ""},
    {"Multiply", "multiply", ""},
    {"Subtract", "subtract", ""},
    {"Average", "average", ""},
    {"Dot", "dot", "axes normalize", "", finish_dot},
    {"RandomFlip", "random_flip", "mode"},
    {"RandomTranslation", "random_translation", "fill_mode",
     "height_factor width_factor fill_value interpolation", finish_translation},
};

/* Our layers that have weights of their own, which a second call shares. */
static const char WITH_WEIGHTS[] =
    "dense embedding conv1d conv2d batch_norm layer_norm group_norm lstm gru simple_rnn multi_head_attention "
    "depthwise_conv1d depthwise_conv2d separable_conv1d separable_conv2d conv1d_transpose conv2d_transpose";

/* Outside training these pass their input on, whatever their options. */
static const char *const training_layers[] = {
    "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D",       "GaussianNoise",
    "GaussianDropout",  "AlphaDropout",     "RandomRotation",         "RandomZoom",
    "RandomBrightness", "RandomContrast",   "ActivityRegularization",
};

static void copy_options(Draft *draft, const char *keys)
{
    char *rest = region_text(draft->call.model->region, keys);
    for (char *ours; (ours = strsep(&rest, " "));) {
        const char *theirs = strchr(ours, '=') ? strsep(&ours, "=") : ours;
        const Tree *value = entry_option(draft->call.entry, theirs);
        if (value)
            set_option(draft, ours, value);
    }
}

static bool apply_rule(Draft *draft, const Rule *rule)
{
    const char *known =
        region_format(draft->call.model->region, "%s %s", rule->copied, rule->read ? rule->read : "");
    draft->kind = rule->kind;
    copy_options(draft, rule->copied);
    const bool plain = call_check_options(&draft->call, known);
    return (!rule->finish || rule->finish(draft)) && plain;
}

static bool draft_layer(Draft *draft)
{
    const Call *call = &draft->call;
    const char *name = entry_class(call->entry);
    draft->options = tree_new(call->model->region, TREE_MAP);
    TRY(call_check_plain(call));
    for (int64_t i = 0; i < COUNT_OF(rules); i++)
        if (text_equal(name, rules[i].class_name))
            return apply_rule(draft, &rules[i]);
    for (int64_t i = 0; i < COUNT_OF(training_layers); i++) {
        if (!text_equal(name, training_layers[i]))
            continue;
        call_warn_left_out(call, "this layer");
        draft->kind = "activation";
        return finish_identity(draft);
    }
    if (strstr(name, "Lambda"))
        return refuse_call(
            call,
            "stands for Python code, and nothing in a file is ever run; build it from Keras's own layers");
    return refuse_call(call,
                       "is not a layer that trainer has; 'trainer help import' lists those that it takes");
}

/* All calls of one Keras layer have the same folder. NULL for the first. */
static const char *first_use(const Call *call)
{
    for (int64_t i = 0; i < call->model->origins.count; i++)
        if (text_equal(call->model->origins.items[i].folder, call->origin.folder))
            return call->model->origins.items[i].name;
    return NULL;
}

static void append_layer(Draft *draft)
{
    const Call *call = &draft->call;
    Region *region = call->model->region;
    const Tree *trainable = entry_option(call->entry, "trainable");
    Tree *from = tree_set(region, draft->options, "from", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < call->from.count; i++)
        tree_append(region, from, tree_new_text(region, call->from.items[i]));
    tree_set(region, draft->options, "name", tree_new_text(region, call->origin.name));
    if (trainable && !tree_get(draft->options, "trainable"))
        set_option(draft, "trainable", trainable);
    if (word_is_among(draft->kind, WITH_WEIGHTS) && first_use(call))
        set_option(draft, "shares", tree_new_text(region, first_use(call)));
    Tree *layer = tree_append(region, call->layers, tree_new(region, TREE_MAP));
    tree_set(region, layer, draft->kind, draft->options);
    layer->place = draft->options->place = draft->options->key_place = call->entry->place;
    APPEND(region, call->model->origins, call->origin);
}

const Origin *keras_find_origin(const KerasModel *model, const char *layer)
{
    const Origin *origin = model->origins.items;
    while (!text_equal(origin->name, layer))
        origin++;
    return origin;
}

bool keras_translate_layer(const Call *call, TextList *results)
{
    Region *region = call->model->region;
    Draft draft = {*call};
    TRY(draft_layer(&draft));
    const LayerType *type = (const LayerType *)kind_find(layer_kinds, draft.kind);
    if (call->from.count > 1 && !type->merges && !type->takes_any_count)
        return refuse_call(
            call, "is given several tensors, such as an initial_state or a mask, but takes one here");
    append_layer(&draft);
    if (!draft.follower) {
        APPEND(region, *results, call->origin.name);
        return true;
    }
    Call follower = call_within(call, draft.follower, "activation");
    APPEND(region, follower.from, call->origin.name);
    return keras_translate_layer(&follower, results);
}
