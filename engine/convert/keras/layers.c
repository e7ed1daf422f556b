/*
 * A rule for each Keras layer that we have too: the layer that it becomes, and what becomes of its options.
 */
#include <string.h>

#include "engine/convert/keras/draft.h"
#include "engine/layers/layer.h"
#include "engine/layers/wiring.h"

typedef struct {
    const char *class_name, *kind;
    const char *copied; /* options that mean the same here: KEY, or THEIRS=OURS */
    const char *read;   /* options that `finish` deals with */
    bool (*finish)(Draft *draft);
} Rule;

/* A function is saved as its name, perhaps wrapped, and TensorFlow's own have other names than Keras's. */
static const char *activation_name(const KerasFile *file, const Tree *given)
{
    static const char *const synonyms[][2] = {
        {"swish", "silu"}, {"hard_swish", "hard_silu"}, {"softmax_v2", "softmax"}, {"exp", "exponential"}};
    const char *name =
        tree_text(text_equal(entry_class(given), "function") ? tree_get(given, "config") : given);
    for (int i = 0; i < COUNT_OF(synonyms); i++)
        if (text_equal(name, synonyms[i][0]))
            return synonyms[i][1];
    return text_equal(name, "hard_sigmoid") && !keras_file_is_from_keras_3(file) ? "legacy_hard_sigmoid"
                                                                                 : name;
}

bool draft_set_activation(Draft *draft, const char *key)
{
    const Tree *given = entry_option(draft->call.entry, key);
    const char *name = given ? activation_name(draft->call.model->file, given) : "linear";
    const char *const *known = option_find(kind_find(layer_kinds, draft->kind)->options, key)->words;
    while (*known && !text_equal(*known, name))
        known++;
    if (*known)
        draft_set_word(draft, key, *known);
    return *known || call_refuse_option(&draft->call, key, given,
                                        region_format(draft->call.model->region,
                                                      "'trainer help %s' lists ours", draft->kind));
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
        return draft_set_activation(draft, "activation");
    draft_set_word(draft, "activation", "linear");
    draft->follower = given;
    return true;
}

void draft_set_l2(Draft *draft, const char *key)
{
    const Tree *given = entry_option(draft->call.entry, key), *l2 = entry_option(given, "l2");
    const bool has_l2 = text_equal(entry_class(given), "L2") || text_equal(entry_class(given), "L1L2");
    if (has_l2 && l2 && number_of(entry_option(given, "l1")) == 0)
        draft_set(draft, "l2", l2);
    else if (given)
        call_warn_left_out(&draft->call, key);
}

static bool finish_weighted(Draft *draft)
{
    draft_set_l2(draft, "kernel_regularizer");
    return finish_activated(draft);
}

static bool finish_depthwise(Draft *draft)
{
    draft_set_l2(draft, "depthwise_regularizer");
    return finish_activated(draft);
}

static bool finish_embedding(Draft *draft)
{
    draft_set_l2(draft, "embeddings_regularizer");
    return true;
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
    const Tree *axes = entry_option(draft->call.entry, "axis"),
               *axis = tree_count(axes) == 1 ? tree_item(axes, 0) : axes;
    if (axis && number_of(axis) != -1) {
        draft_set(draft, "axis", axis);
        return tree_text(axis) ||
               call_refuse_option(&draft->call, "axis", axes, "trainer's softmax has one axis");
    }
    draft->kind = "activation";
    draft_set_word(draft, "activation", "softmax");
    return true;
}

static bool finish_relu(Draft *draft)
{
    const Tree *slope = entry_option(draft->call.entry, "negative_slope");
    const Tree *ceiling = entry_option(draft->call.entry, "max_value");
    if (ceiling && number_of(slope) != 0)
        return call_refuse_option(&draft->call, "max_value", ceiling,
                                  "trainer's ReLU has either that or a negative_slope");
    if (number_of(slope) != 0) {
        draft->kind = "leaky_relu";
        draft_set(draft, "negative_slope", slope);
    } else if (ceiling && number_of(ceiling) != 6) {
        draft_set(draft, "max_value", ceiling);
    } else {
        draft->kind = "activation";
        draft_set_word(draft, "activation", ceiling ? "relu6" : "relu");
    }
    return true;
}

static bool finish_identity(Draft *draft)
{
    draft_set_word(draft, "activation", "linear");
    return true;
}

bool draft_leave_out(Draft *draft)
{
    call_warn_left_out(&draft->call, "this layer");
    draft->kind = "activation";
    draft->options = tree_new(draft->call.model->region, TREE_MAP);
    return finish_identity(draft);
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
        draft_set_word(draft, "epsilon", "1e-14");
        draft_set_word(draft, "center", "false");
        draft_set_word(draft, "scale", "false");
        draft_set_word(draft, "trainable", "false");
    }
    return finish_axis(draft);
}

static bool finish_dot(Draft *draft)
{
    return entry_option(draft->call.entry, "axes") ||
           refuse_call(&draft->call, "is the operation, which trainer lacks; use the layer");
}

static bool finish_time_distributed(Draft *draft)
{
    Region *region = draft->call.model->region;
    Call inner = call_within(&draft->call, entry_option(draft->call.entry, "layer"), "layer");
    inner.layers = tree_set(region, draft->options, "layers", tree_new(region, TREE_LIST));
    APPEND(region, inner.from, draft->call.origin.name);
    TextList results = {0};
    TRY(keras_translate_call(inner, &results));
    keras_drop_unread_states(inner.layers, results);
    return results.count == 1 || refuse_call(&draft->call, "wraps a model with several outputs");
}

static bool finish_attention(Draft *draft)
{
    const Call *call = &draft->call;
    const Tree *axes = entry_option(call->entry, "attention_axes");
    draft_set_l2(draft, "kernel_regularizer");
    if (call->causal)
        draft_set_word(draft, "causal", "true");
    return !axes || number_of(tree_count(axes) == 1 ? tree_item(axes, 0) : axes) == 1 ||
           call_refuse_option(call, "attention_axes", axes, "trainer attends along the first axis");
}

/* Keras 2 had `causal` as an option, before it became an argument of the call. */
static bool finish_plain_attention(Draft *draft)
{
    const Call *call = &draft->call;
    const bool additive = text_equal(draft->kind, "additive_attention");
    bool causal = false;
    tree_flag(entry_option(call->entry, "causal"), &causal);
    if (additive && number_of(entry_option(call->entry, "dropout")) != 0)
        call_warn_left_out(call, "dropout");
    if (!causal && !call->causal)
        return true;
    draft_set_word(draft, "causal", "true");
    return !additive || refuse_call(call, "is causal, which trainer's additive attention cannot be");
}

#define CONVOLUTION \
    "filters kernel_size strides padding dilation_rate groups use_bias", WEIGHTED, finish_weighted
#define RECURRENT                                                                            \
    "units return_sequences use_bias dropout go_backwards zero_output_for_mask reset_after", \
        WEIGHTED " recurrent_activation return_state", finish_recurrent
#define WARP "fill_value interpolation", finish_warp
#define WEIGHTED "activation kernel_regularizer"
#define WINDOW "kernel_size strides padding dilation_rate use_bias"
#define DEPTHWISE "depth_multiplier " WINDOW, "activation depthwise_regularizer", finish_depthwise
#define SEPARABLE "filters depth_multiplier " WINDOW, "activation", finish_activated
#define GLOBAL_POOLING "", "keepdims", finish_global_pool
#define POOLING "pool_size strides padding"

static const Rule rules[] = {
    {"Dense", "dense", "units use_bias", WEIGHTED, finish_weighted},
    {"Activation", "activation", "", "activation", finish_activated},
    {"ReLU", "relu", "", "negative_slope max_value", finish_relu},
    {"LeakyReLU", "leaky_relu", "negative_slope alpha=negative_slope"},
    {"ELU", "elu", "alpha"},
    {"PReLU", "prelu", "shared_axes"},
    {"Softmax", "softmax", "", "axis", finish_softmax},
    {"Identity", "activation", "", "", finish_identity},
    {"Dropout", "dropout", "rate"},
    {"SpatialDropout1D", "spatial_dropout", "rate"},
    {"SpatialDropout2D", "spatial_dropout", "rate"},
    {"SpatialDropout3D", "spatial_dropout", "rate"},
    {"Masking", "masking", "mask_value"},
    {"Flatten", "flatten", ""},
    {"Reshape", "reshape", "target_shape"},
    {"Permute", "permute", "dims"},
    {"Embedding", "embedding", "input_dim=vocabulary_size output_dim=units mask_zero",
     "embeddings_regularizer", finish_embedding},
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
    {"CuDNNLSTM", "lstm", RECURRENT},
    {"CuDNNGRU", "gru", RECURRENT},
    {"Bidirectional", NULL, "", "layer backward_layer merge_mode", finish_bidirectional},
    {"Attention", "attention", "use_scale dropout", "causal", finish_plain_attention},
    {"AdditiveAttention", "additive_attention", "use_scale", "causal dropout", finish_plain_attention},
    {"MultiHeadAttention", "multi_head_attention", "num_heads key_dim value_dim dropout use_bias",
     "attention_axes kernel_regularizer query_shape key_shape value_shape", finish_attention},
    {"TimeDistributed", "time_distributed", "", "layer", finish_time_distributed},
    {"Concatenate", "concatenate", "axis"},
    {"Add", "add", ""},
    {"Multiply", "multiply", ""},
    {"Subtract", "subtract", ""},
    {"Average", "average", ""},
    {"Maximum", "maximum", ""},
    {"Minimum", "minimum", ""},
    {"Dot", "dot", "axes normalize", "", finish_dot},
    {"RandomFlip", "random_flip", "mode"},
    {"RandomTranslation", "random_translation", "fill_mode",
     "height_factor width_factor fill_value interpolation", finish_translation},
    {"RandomRotation", "random_rotation", "factor fill_mode", WARP},
    {"RandomZoom", "random_zoom", "height_factor width_factor fill_mode", WARP},
    {"RandomCrop", "resizing", "height width", "", finish_crop},
    {"RandomBrightness", "random_brightness", "factor value_range", "", finish_recolouring},
    {"RandomContrast", "random_contrast", "factor value_range", "", finish_recolouring},
    {"RandomErasing", "random_erasing", "factor scale value_range fill_value", "", finish_recolouring},
    /* What operators.c makes of functions that Keras has no layer for. */
    {"slice", "slice", "axis index start stop step"},
    {"expand_dims", "expand_dims", "axis"},
    {"stack", "stack", "axis"},
    {"reduce", "reduce", "reduction axis=axes keepdims"},
};

/* Outside training these pass their input on, whatever their options. */
static const char *const training_layers[] = {
    "GaussianNoise",    "GaussianDropout", "AlphaDropout",      "ActivityRegularization", "RandomHeight",
    "RandomWidth",      "RandomShear",     "RandomPerspective", "RandomGrayscale",        "RandomHue",
    "RandomSaturation", "RandomSharpness", "RandomColorJitter", "RandomGaussianBlur",
};

static void copy_options(Draft *draft, const char *keys)
{
    char *rest = region_text(draft->call.model->region, keys);
    for (char *ours; (ours = strsep(&rest, " "));) {
        const char *theirs = strchr(ours, '=') ? strsep(&ours, "=") : ours;
        const Tree *value = entry_option(draft->call.entry, theirs);
        if (value)
            draft_set(draft, ours, value);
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

bool draft_layer(Draft *draft)
{
    const Call *call = &draft->call;
    const char *name = entry_class(call->entry);
    draft->options = tree_new(call->model->region, TREE_MAP);
    TRY(call_check_plain(call));
    for (int64_t i = 0; i < COUNT_OF(rules); i++)
        if (text_equal(name, rules[i].class_name))
            return apply_rule(draft, &rules[i]);
    for (int64_t i = 0; i < COUNT_OF(training_layers); i++)
        if (text_equal(name, training_layers[i]))
            return draft_leave_out(draft);
    if (strstr(name, "OpLa")) {
        const Tree *function = entry_option(call->entry, "function");
        function = function ? function : tree_get(entry_option(call->entry, "node_def"), "op");
        return refuse_call(call,
                           "calls TensorFlow's %.100s, which trainer lacks, or has only with other arguments",
                           tree_text(function) ? function->text : "own code");
    }
    if (strstr(name, "Lambda"))
        return refuse_call(
            call,
            "stands for Python code, and nothing in a file is ever run; build it from Keras's own layers");
    return refuse_call(call,
                       "is not a layer that trainer has; 'trainer help import' lists those that it takes");
}

bool keras_translate_layer(const Call *call, TextList *results)
{
    Region *region = call->model->region;
    Draft draft = {*call};
    TRY(draft_layer(&draft));
    const LayerType *type = (const LayerType *)kind_find(layer_kinds, draft.kind);
    if (call->from.count > 1 && !type->merges && !type->takes_any_count)
        return refuse_call(call, "is given several tensors, but takes one here");
    const char *result = append_with_masks(&draft);
    TRY(result);
    if (!draft.follower) {
        APPEND(region, *results, result);
        append_states(&draft, results);
        return true;
    }
    Call follower = call_within(call, draft.follower, "activation");
    APPEND(region, follower.from, result);
    return keras_translate_layer(&follower, results);
}
