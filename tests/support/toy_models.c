/* Small models that between them use every layer, loss and option that shapes a gradient. */
#include "tests/support/toy_models.h"

#define VECTOR "inputs: {x: {shape: [5]}}\n"
#define IMAGE "inputs: {x: {shape: [7, 6, 4], bytes: true}}\n"
#define SERIES "inputs: {x: {shape: [6, 3]}}\n"
#define RAGGED "inputs: {x: {shape: [9, 3], timeline: n}}\n"
#define WORDS "inputs: {x: {tokens: 9, shape: [7]}}\n"
/* About a quarter of the steps have two features below zero, which the relu makes masked ones. */
#define PAIRS "inputs: {x: {shape: [9, 2], timeline: n}}\n"
#define MASKING "relu, masking, "
#define VIDEO "inputs: {x: {shape: [5, 4, 4, 2], timeline: n, bytes: true}}\n"
#define MASKED "inputs: {x: {shape: [5, 6, 2]}}\ntargets: {y: {classes: 3, shape: [5, 6]}}\n"
#define NUMBERS "targets: {y: {shape: [3]}}\n"
#define CLASSES "targets: {y: {classes: 3}}\n"
#define TEXT "targets: {y: {tokens: 8, shape: [5]}}\n"

/* clang-format off */
const char *const toy_models[] = {
    VECTOR NUMBERS "model: [dense: {units: 7, activation: gelu, l2: 0.1}, dense: {units: 6, activation: silu}, "
        "dense: {units: 5, activation: elu, use_bias: false}, dense: {units: 4, activation: softplus}, dense: auto]",
    VECTOR NUMBERS "model: [dense: {units: 6, activation: relu}, dense: 5, leaky_relu, dropout: 0.3, "
        "dense: {units: 3, activation: softmax}]\ntraining: {loss: {huber: 0.4}}",
    VECTOR NUMBERS "model: [dense: {units: 6, activation: sigmoid}, dense: {units: 4, trainable: false}, "
        "activation: tanh, dense: 3]\ntraining: {loss: mae}",
    VECTOR CLASSES "model: [dense: 6, batch_norm, dense: 5, layer_norm, batch_norm: {trainable: false}, "
        "dense: {units: auto, activation: softmax}]\ntraining: {loss: {categorical_crossentropy: 0.2}}",
    VECTOR "targets: {y: {classes: 2}}\nmodel: [dense: 4, layer_norm: {scale: false}, dense: auto]\n"
        "training: {loss: {binary_crossentropy: 0.1}, class_weight: balanced}",
    "inputs: {x: {shape: [6], not_amounts: [0, 1, 3, 5]}}\n" NUMBERS
        "model: [number_embedding: {units: 4, bins: 5}, dense: {units: 5, activation: tanh}, dense: 3]",
    "inputs: {x: {shape: [6], not_amounts: [0, 1, 3, 5]}}\n" NUMBERS
        "model: [number_embedding: {units: 4, bins: 5}, column_scale: {dropout: 0.3}, dense: 5, column_scale, dense: 3]",
    VECTOR NUMBERS "model: [number_embedding: {units: 3, bins: 2}, column_scale, dense: 3]",
    SERIES NUMBERS "model: [number_embedding: {units: 2, bins: 3}, gru: 3]",
    "inputs: {a: {shape: [2, 3]}, b: {shape: [4]}}\ntargets: {p: {shape: [2, 2]}, q: {classes: 3}}\n"
        "model: [dense: {name: u, from: a, units: 4, activation: tanh}, dense: {name: v, units: 4}, add: {name: s, from: [u, v, u]}, "
        "multiply: {name: m, from: [s, u]}, concatenate: {from: [m, v], axis: 1}, permute: [2, 1], {flatten: {name: f}}, "
        "dense: {name: w, from: b, units: 2}, concatenate: {name: all, from: [f, w]}, dense: {name: p, units: auto}, "
        "dense: {name: q, from: all, units: auto}]\ntraining: {loss_weights: {p: 0.5, q: 2}}",

    IMAGE NUMBERS "model: [random_flip, random_translation: 0.2, conv2d: {filters: 6, kernel_size: 3, padding: same, activation: tanh}, "
        "local_response_norm: {alpha: 0.3, radius: 1}, conv2d: {filters: 4, kernel_size: [2, 3], strides: 2, groups: 2, padding: same}, "
        "average_pool2d: {pool_size: 2, padding: same}, flatten, dense: 3]",
    IMAGE NUMBERS "model: [conv2d: {filters: 5, kernel_size: 2, dilation_rate: 2, use_bias: false}, batch_norm, "
        "max_pool2d: {pool_size: 3, strides: 1}, global_average_pool, dense: 3]",
    RAGGED NUMBERS "model: [dense: 4, conv1d: {filters: 4, kernel_size: 3, padding: same, strides: 2, activation: tanh}, batch_norm, "
        "conv1d: {filters: 3, kernel_size: 2, dilation_rate: 2, padding: causal}, max_pool1d: {pool_size: 2, padding: same}, "
        "global_average_pool, dense: 3]",
    RAGGED NUMBERS "model: [conv1d: {filters: 4, kernel_size: 2}, average_pool1d: {pool_size: 3, strides: 1, padding: same}, "
        "dropout: 0.2, global_max_pool, dense: 3]",

    VECTOR NUMBERS "model: [normalization, dense: {units: 6, activation: selu}, normalization: {mean: 0.5, variance: [1, 2, 3, 4, 5, 6]}, "
        "dense: {units: 5, activation: mish}, rescaling: 3, dense: {units: 5, activation: hard_silu}, dense: {units: 5, activation: relu6}, "
        "dense: {units: 3, activation: hard_sigmoid}]",
    IMAGE NUMBERS "model: [zero_padding2d, random_rotation: 0.1, random_zoom: 0.2, random_crop: 5, random_brightness: 0.2, "
        "random_contrast: 0.3, random_erasing, flatten, dense: 3]",
    IMAGE NUMBERS "model: [rescaling: {scale: [1, 2, 3, 4], offset: -1}, normalization, zero_padding2d: [0, 1, 1, 2], "
        "conv2d: {filters: 3, kernel_size: 3, strides: 2}, up_sampling2d: {size: [2, 3], interpolation: bilinear}, cropping2d: [1, 2], "
        "zero_padding2d, resizing: {height: 3, width: 4, crop_to_aspect_ratio: true}, up_sampling2d, flatten, dense: 3]",
    IMAGE NUMBERS "model: [conv2d: {filters: 3, kernel_size: 1}, depthwise_conv2d: {kernel_size: 3, strides: 2, padding: same, activation: tanh}, "
        "separable_conv2d: {filters: 6, kernel_size: 2, depth_multiplier: 2, l2: 0.1}, group_norm: 2, spatial_dropout: 0.3, "
        "conv2d_transpose: {name: map, filters: 4, kernel_size: 3, strides: 2, padding: same, activation: tanh}, global_average_pool, "
        "dense: {name: gate, units: 4, activation: sigmoid}, multiply: [map, gate], flatten, dense: 3]",
    VECTOR NUMBERS "model: [dense: 3, repeat_vector: 3, conv1d_transpose: {filters: 2, kernel_size: 2, strides: 3}, cropping1d: [1, 2], "
        "up_sampling1d, zero_padding1d: 3, conv1d: {filters: 2, kernel_size: 2, use_bias: false}, group_norm: {groups: -1, center: false}, flatten, dense: 3]",
    RAGGED NUMBERS "model: [dense: 4, spatial_dropout: 0.3, depthwise_conv1d: {kernel_size: 3, padding: causal}, "
        "separable_conv1d: {name: steps, filters: 3, kernel_size: 2, strides: 2, padding: same}, global_average_pool: {name: mean}, "
        "subtract: {name: centred, from: [steps, mean]}, dense: {name: gate, units: 1}, multiply: {name: gated, from: [gate, centred]}, "
        "average: [mean, gated, steps], simple_rnn: {units: 3, layers: 2, bidirectional: true}, dense: 3]",
    SERIES NUMBERS "model: [dense: {name: a, units: 4}, simple_rnn: {name: b, units: 6, return_sequences: true}, "
        "dot: {name: c, from: [a, b], axes: [1, 2]}, dense: {name: d, units: 4}, dot: {from: [d, a], normalize: true}, flatten, dense: 3]",

    SERIES NUMBERS "model: [lstm: {units: 5, return_sequences: true}, gru: 4, dense: 3]",
    SERIES NUMBERS "model: [dense: 2, reshape: [3, -1], gru: {units: 4, use_bias: false, return_sequences: true}, "
        "lstm: {units: 3, activation: softplus}]",
    RAGGED NUMBERS "model: [lstm: {units: 3, layers: 3, residual: true, bidirectional: true, dropout: 0.2}, dense: 3]",
    RAGGED "targets: {y: {shape: [9, 2], timeline: n}}\n"
        "model: [gru: {units: 3, layers: 2, bidirectional: true, return_sequences: true}, dense: auto]",
    WORDS CLASSES "model: [embedding: 4, gru: 3, dense: auto]",

    RAGGED NUMBERS "model: [gru: {name: first, units: 3, reset_after: false, go_backwards: true, return_sequences: true}, "
        "final_state: {name: state}, simple_rnn: {name: next, from: [x, state], units: 3, return_sequences: true}, "
        "lstm: {name: both, from: next, units: 2, bidirectional: true, merge_mode: mul, recurrent_activation: hard_sigmoid}, "
        "lstm: {from: [first, both], units: 2, bidirectional: true, merge_mode: ave}, dense: 3]",
    SERIES NUMBERS "model: [dense: 2, gru: {units: 3, reset_after: false, recurrent_activation: legacy_hard_sigmoid, bidirectional: true}, dense: 3]",
    PAIRS "targets: {y: {shape: [9, 2], timeline: n}}\nmodel: [" MASKING
        "lstm: {units: 3, layers: 2, return_sequences: true, go_backwards: true}, gru: {units: 2, bidirectional: true, return_sequences: true}, "
        "set_mask: {from: [gru_1]}, dense: auto]",
    PAIRS NUMBERS "model: [" MASKING "dense: {name: a, units: 4}, multi_head_attention: {num_heads: 2, key_dim: 2, causal: true}, "
        "attention: {name: b, use_scale: true}, additive_attention: {from: [b, a]}, "
        "transformer_encoder: {num_heads: 1, intermediate_dim: 3, activation: tanh}, global_average_pool, dense: 3]",
    PAIRS "targets: {y: {shape: [9, 2], timeline: n}}\nmodel: [" MASKING "dense: 3, batch_norm, simple_rnn: {units: 2, return_sequences: true}]",
    SERIES NUMBERS "model: [dense: 4, prelu: {name: a, shared_axes: 1}, slice: {name: b, axis: 1, step: -1}, maximum: {name: most, from: [a, b]}, "
        "dense: {name: other, units: 4}, minimum: [most, other], elu: 0.5, "
        "softmax: {name: c, axis: 1}, stack: {from: [c, a], axis: 2}, reduce: {reduction: sum, axes: [1, 3]}, expand_dims, "
        "slice: {index: 0}, dense: {units: 3, activation: softsign}, rescaling: {scale: 0.2, offset: 0.25}, relu: 0.5, dense: 3]",

    "inputs: {past: {shape: [6, 3]}, recent: {shape: [4, 2]}, ahead: {shape: [3, 5]}}\n"
        "targets: {y: {shape: [3, 2]}}\nmodel: [forecaster: {units: 6, blocks: 1, step_units: 4}]",

    VIDEO NUMBERS "model: [time_distributed: [conv2d: {filters: 3, kernel_size: 2, activation: tanh}, max_pool2d, flatten, "
        "dropout: 0.3, dense: {units: 4, activation: sigmoid}], gru: 3]",
    VIDEO NUMBERS "model: [time_distributed: [conv2d: {filters: 2, kernel_size: 2, use_bias: false}, batch_norm, "
        "activation: tanh, reshape: [9, 2]], conv2d: {filters: 2, kernel_size: 3, padding: same, use_bias: false}, batch_norm, "
        "activation: tanh, global_average_pool, dense: 3]",
    RAGGED NUMBERS "model: [dense: 3, time_distributed: [dense: 4, batch_norm], lstm: 3]",
    SERIES NUMBERS "model: [dense: 3, time_distributed: [dense: 4, dropout: 0.2], flatten, dense: 3]",

    VECTOR NUMBERS "model: [block: {repeat: 2, residual: true, activation: tanh, layers: [dense: 4, "
        "block: {repeat: 2, residual: true, layers: [dense: {units: 4, activation: tanh}, dropout: 0.2]}]}, dense: 3]",
    IMAGE NUMBERS "model: [block: {repeat: 2, residual: true, activation: tanh, layers: ["
        "conv2d: {filters: 3, kernel_size: 3, strides: 2, padding: same}, batch_norm]}, flatten, dense: 3]",
    RAGGED NUMBERS "model: [block: {repeat: 2, residual: true, layers: [conv1d: {filters: 4, kernel_size: 2, strides: 2, padding: same}, "
        "time_distributed: [block: {repeat: 2, residual: true, layers: [dense: {units: 3, activation: tanh}]}]]}, global_average_pool]",

    WORDS TEXT "model: [embedding: 4, gru: {units: 5, layers: 2, residual: true, return_sequences: true}, "
        "decoder: {units: 5, layers: 2, residual: true, dropout: 0.2}]\ntraining: {loss: {categorical_crossentropy: 0.1}}",
    WORDS TEXT "model: [embedding: 4, lstm: {units: 3, bidirectional: true, return_sequences: true}, "
        "decoder: {cell: lstm, units: 6, layers: 2, attention: bahdanau, embedding_units: 3}]",
    WORDS TEXT "model: [embedding: 4, lstm: 4, decoder: {units: 5, layers: 2, attention: none, dropout: 0.1}]",
    "inputs: {a: {shape: [3, 2]}, b: {shape: [4]}}\n" TEXT "model: [gru: {name: g, from: a, units: 3}, "
        "dense: {name: d, from: b, units: 2}, concatenate: [g, d], decoder: {units: 3, attention: none}]",
    RAGGED TEXT "model: [dense: 4, decoder: {cell: lstm, units: 4, input_feeding: false}]",

    SERIES NUMBERS "model: [position_embedding, multi_head_attention: {num_heads: 2, key_dim: 3, value_dim: 2, "
        "dropout: 0.3, causal: true}, flatten, dense: 3]",
    "inputs: {p: {shape: [5, 3], timeline: m}, q: {shape: [7, 2], timeline: n}}\n" NUMBERS
        "model: [dense: {name: a, from: p, units: 4}, position_embedding: {name: k, from: q, max_length: 4}, "
        "dense: {name: v, units: 3}, multi_head_attention: {from: [a, v, k], num_heads: 2, key_dim: 2}, global_average_pool, dense: 3]",
    WORDS CLASSES "model: [embedding: {units: 6, scale: true}, position_embedding: sine, "
        "transformer_encoder: {num_heads: 2, intermediate_dim: 5, layers: 2, dropout: 0.2, activation: gelu}, "
        "global_average_pool, dense: auto]",
    WORDS NUMBERS "model: [pretrained: {model: toy, layers: [embedding: 4, transformer_encoder: {num_heads: 2, "
        "intermediate_dim: 3, activation: tanh, layer_scale: true}]}, dense: 3]",
    SERIES NUMBERS "model: [pretrained: {model: toy, class_token: true, layers: [dense: 4, zero_padding1d: [1, 0], "
        "position_embedding, multi_head_attention: {num_heads: 1, key_dim: 2}]}, dense: 3]",
    VIDEO NUMBERS "model: [time_distributed: [reshape: [8, 4], transformer_encoder: {num_heads: 1, intermediate_dim: 3, "
        "dropout: 0.2, activation: tanh, normalize_first: true}, global_average_pool], gru: 3]",
    WORDS TEXT "model: [embedding: {units: 6, scale: true}, position_embedding, "
        "transformer_encoder: {num_heads: 2, intermediate_dim: 4, activation: tanh, normalize_first: true, causal: true}, "
        "transformer_decoder: {num_heads: 3, intermediate_dim: 5, layers: 2, dropout: 0.2, activation: silu, "
        "normalize_first: true, tie_embeddings: true, max_length: 6}]\ntraining: {loss: {categorical_crossentropy: 0.1}}",
    SERIES TEXT "model: [transformer_decoder: {num_heads: 1, intermediate_dim: 4, activation: tanh, use_bias: false, max_length: 6}]",
    MASKED "model: [random_flip, random_translation: 0.3, "
        "conv2d: {filters: auto, kernel_size: 1, activation: softmax}]\ntraining: {loss: dice}",
    MASKED "model: [random_rotation: 0.2, random_crop: 4, conv2d: {filters: 3, kernel_size: 1}, "
        "conv2d_transpose: {filters: auto, kernel_size: 1}]\n"
        "training: {loss: focal}",
    NULL,
};

const char *const toy_sharing_models[] = {
    VECTOR NUMBERS "model: [dense: {name: a, units: 5, l2: 0.1}, dense: {shares: a, units: 5, activation: tanh}, "
        "dense: {shares: a, units: 5, l2: 0.1}, dense: 3]",
    VECTOR NUMBERS "model: [dense: {name: a, units: 3, activation: tanh}, dense: {name: b, shares: a, from: x, units: 3}, multiply: [a, b]]",
    VECTOR NUMBERS "model: [layer_norm: {name: n}, dense: 5, layer_norm: {shares: n}, dense: 3]",
    VECTOR NUMBERS "model: [layer_norm: {name: n, center: false}, dense: 5, layer_norm: {shares: n, center: false}, dense: 5, "
        "layer_norm: {name: m, scale: false}, dense: 5, layer_norm: {shares: m, scale: false}, dense: 3]",
    VECTOR NUMBERS "model: [batch_norm: {name: n}, dense: {units: 5, activation: tanh}, batch_norm: {shares: n}, dense: 3]",
    RAGGED NUMBERS "model: [conv1d: {name: c, filters: 3, kernel_size: 2, padding: same, activation: tanh}, "
        "conv1d: {shares: c, filters: 3, kernel_size: 2, padding: causal}, global_average_pool]",
    "inputs: {p: {tokens: 9, shape: [4]}, q: {tokens: 9, shape: [6]}}\n" NUMBERS
        "model: [block: {name: left, from: p, layers: [embedding: 4, gru: {units: 3, bidirectional: true}]}, "
        "block: {name: right, from: q, shares: left, layers: [embedding: 4, dropout: 0.2, gru: {units: 3, bidirectional: true}]}, "
        "multiply: [left, right], dense: 3]",
    RAGGED NUMBERS "model: [lstm: {name: r, units: 3, return_sequences: true}, lstm: {shares: r, units: 3}]",
    RAGGED NUMBERS "model: [dense: {name: a, units: 3}, time_distributed: [dense: {shares: a, units: 3, activation: tanh}, "
        "dense: {name: b, units: 3}], dense: {shares: b, units: 3}, global_average_pool]",
    VECTOR NUMBERS "model: [block: {name: left, repeat: 2, residual: true, layers: [dense: {units: 3, activation: tanh}]}, "
        "block: {name: right, from: x, shares: left, repeat: 2, residual: true, layers: [dense: 3]}, multiply: [left, right]]",
    NULL,
};
/* clang-format on */
