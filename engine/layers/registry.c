/* Every layer that a config can name, in the order of the manual. */
#include "engine/layers/layer.h"
#include "engine/layers/wiring.h"

#define LAYERS(X)           \
    X(dense)                \
    X(activation)           \
    X(leaky_relu)           \
    X(relu)                 \
    X(elu)                  \
    X(prelu)                \
    X(softmax)              \
    X(dropout)              \
    X(spatial_dropout)      \
    X(flatten)              \
    X(reshape)              \
    X(permute)              \
    X(expand_dims)          \
    X(slice)                \
    X(reduce)               \
    X(repeat_vector)        \
    X(embedding)            \
    X(number_embedding)     \
    X(column_scale)         \
    X(masking)              \
    X(set_mask)             \
    X(conv1d)               \
    X(conv2d)               \
    X(depthwise_conv1d)     \
    X(depthwise_conv2d)     \
    X(separable_conv1d)     \
    X(separable_conv2d)     \
    X(conv1d_transpose)     \
    X(conv2d_transpose)     \
    X(max_pool1d)           \
    X(max_pool2d)           \
    X(average_pool1d)       \
    X(average_pool2d)       \
    X(global_average_pool)  \
    X(global_max_pool)      \
    X(zero_padding1d)       \
    X(zero_padding2d)       \
    X(cropping1d)           \
    X(cropping2d)           \
    X(up_sampling1d)        \
    X(up_sampling2d)        \
    X(resizing)             \
    X(rescaling)            \
    X(normalization)        \
    X(batch_norm)           \
    X(layer_norm)           \
    X(group_norm)           \
    X(local_response_norm)  \
    X(lstm)                 \
    X(gru)                  \
    X(simple_rnn)           \
    X(final_state)          \
    X(position_embedding)   \
    X(multi_head_attention) \
    X(attention)            \
    X(additive_attention)   \
    X(transformer_encoder)  \
    X(forecaster)           \
    X(concatenate)          \
    X(stack)                \
    X(add)                  \
    X(subtract)             \
    X(multiply)             \
    X(average)              \
    X(maximum)              \
    X(minimum)              \
    X(dot)                  \
    X(block)                \
    X(time_distributed)     \
    X(pretrained)           \
    X(decoder)              \
    X(transformer_decoder)  \
    X(random_flip)          \
    X(random_translation)   \
    X(random_rotation)      \
    X(random_zoom)          \
    X(random_crop)          \
    X(random_brightness)    \
    X(random_contrast)      \
    X(random_erasing)

#define DECLARE(name) extern const LayerType name##_layer;
#define ENTRY(name) &name##_layer.kind,

LAYERS(DECLARE)

const Kind *const layer_kinds[] = {LAYERS(ENTRY) NULL};
