"""Configs that between them use every layer of ours, over one synthetic table."""

from typing import NamedTuple

import numpy as np
from support import ROOT, Arrays

ROWS = 24
WORDS = np.array(["north", "south", "east", "west", "rain", "fog"])
ACTIVATIONS = [
    "linear",
    "relu",
    "leaky_relu",
    "elu",
    "gelu",
    "silu",
    "tanh",
    "sigmoid",
    "softplus",
    "exponential",
    "softmax",
    "relu6",
    "hard_sigmoid",
    "hard_silu",
    "mish",
    "selu",
    "softsign",
    "legacy_hard_sigmoid",
]
CELL_ACTIVATIONS = ["linear", "relu", "leaky_relu", "elu", "sigmoid", "softplus"]

ENCODERS = {
    "image": "{type: array, divide: 255, subtract: [0.1, 0.2, 0.3, 0.4]}",
    "ragged": "{type: array, lengths: length}",
    "each_step": "{type: array, lengths: length}",
    "video": "{type: array, divide: 255, lengths: length}",
    "colour": "category",
    "kind": "{type: category, encode: index}",
    "price": "{type: number, scale: log1p}",
    "words": "text",
    "reversed": "text",
}


def make_table() -> Arrays:
    random = np.random.default_rng(0)
    sentences = [random.choice(WORDS, random.integers(1, 7)) for _ in range(ROWS)]
    shapes = {"vector": (5,), "series": (6, 3), "ragged": (9, 3), "three": (3,), "each_step": (9, 2)}
    return {
        **{name: random.normal(size=(ROWS, *shape)).astype(np.float32) for name, shape in shapes.items()},
        "image": random.integers(256, size=(ROWS, 7, 6, 4), dtype=np.uint8),
        "video": random.integers(256, size=(ROWS, 9, 4, 4, 2), dtype=np.uint8),
        "indices": random.integers(7, size=(ROWS, 4)),
        "length": np.arange(ROWS) * 4 % 9 + 1,
        "amount": random.normal(10, 3, ROWS),
        "price": random.lognormal(1, 0.5, ROWS),
        "colour": random.choice(["red", "green", "blue"], ROWS).astype("S"),
        "kind": random.choice(["a", "b", "c", "d"], ROWS).astype("S"),
        "sold": random.choice(["no", "yes"], ROWS).astype("S"),
        "words": np.array([" ".join(words) for words in sentences], "S"),
        "reversed": np.array([" ".join(words[::-1]) for words in sentences], "S"),
    }


class Case(NamedTuple):
    inputs: str  # columns, separated by spaces
    targets: str
    layers: str


def numbers(source: str, layers: str) -> Case:
    return Case(source, "three", f"{layers}, dense: auto")


def pretrained(checkpoint: str) -> str:
    return f"pretrained: '{ROOT}/tests/fixtures/pretrained/{checkpoint}'"


PREDICTORS = {
    **{name: numbers("vector", f"dense: {{units: 6, activation: {name}}}") for name in ACTIVATIONS},
    "activation layers": numbers(
        "series", "dense: 4, leaky_relu: 0.1, dropout: 0.3, activation: softmax, flatten"
    ),
    "embedded numbers": numbers("vector", "number_embedding: {units: 3, bins: 4}"),
    "scaled columns": numbers(
        "vector",
        "number_embedding: {units: 3, bins: 4}, column_scale: {dropout: 0.2}, dense: 4, column_scale",
    ),
    "scaled target": Case("vector", "amount", "dense: {units: 4, use_bias: false}, dense: auto"),
    "logarithmic target": Case("colour", "price", "dense: auto"),
    "classes": Case("vector", "colour", "dense: 4, dense: {units: auto, activation: softmax}"),
    "classes from logits": Case("vector", "colour", "dense: auto"),
    "two classes": Case("vector", "sold", "dense: auto"),
    "norms": numbers(
        "vector",
        "dense: 6, batch_norm, layer_norm: {center: false}, dense: 5,"
        "batch_norm: {scale: false, momentum: 0.5}, layer_norm, local_response_norm: {alpha: 0.3, radius: 9}",
    ),
    "branches": Case(
        "series vector",
        "three colour",
        "dense: {name: u, from: series, units: 4, activation: tanh}, dense: {name: v, units: 4},"
        "add: {name: s, from: [u, v, u]}, multiply: {name: m, from: [s, u]},"
        "concatenate: {from: [m, v], axis: 1}, permute: [2, 1], reshape: [2, -1], flatten: {name: f},"
        "dense: {name: w, from: vector, units: 2}, concatenate: {name: all, from: [f, w]},"
        "dense: {name: three, units: auto}, dense: {name: colour, from: all, units: auto}",
    ),
    "conv2d": numbers(
        "image",
        "random_flip, random_translation: 0.2,"
        "conv2d: {filters: 6, kernel_size: 3, padding: same, activation: relu},"
        "local_response_norm: {alpha: 0.3, radius: 1},"
        "conv2d: {filters: 4, kernel_size: [2, 3], strides: 2, groups: 2, padding: same},"
        "average_pool2d: {pool_size: 2, padding: same}, flatten",
    ),
    "dilated conv2d": numbers(
        "image",
        "conv2d: {filters: 5, kernel_size: 2, dilation_rate: 2, use_bias: false},"
        "batch_norm: {momentum: 0.5}, activation: softmax,"
        "max_pool2d: {pool_size: [3, 2], strides: 1, padding: same}, global_average_pool",
    ),
    "image branches": numbers(
        "image",
        "conv2d: {name: a, filters: 4, kernel_size: 1}, add: {name: b, from: [a, image]},"
        "concatenate: {from: [a, b]}, max_pool2d, layer_norm, dense: 3, global_max_pool",
    ),
    **{
        f"conv1d of {source}": numbers(
            source,
            "conv1d: {filters: 4, kernel_size: 3, padding: same, strides: 2, activation: tanh}, batch_norm,"
            "conv1d: {filters: 3, kernel_size: 2, dilation_rate: 2, padding: causal},"
            "max_pool1d: {pool_size: 2, padding: same}, global_average_pool",
        )
        for source in ("series", "ragged")
    },
    **{
        f"pools of {source}": numbers(
            source,
            "conv1d: {filters: 4, kernel_size: 2}, average_pool1d: {pool_size: 3, strides: 1, padding: same},"
            "local_response_norm: {alpha: 0.2}, max_pool1d, global_max_pool",
        )
        for source in ("series", "ragged")
    },
    "scalings": numbers(
        "vector", "normalization, dense: 6, normalization: {mean: 0.5, variance: [1, 2, 3, 4, 5, 6]}"
    ),
    "resizings": numbers(
        "image",
        "rescaling: {scale: [1, 2, 3, 4], offset: -1}, normalization, zero_padding2d: [0, 1, 1, 2],"
        "conv2d: {filters: 3, kernel_size: 3, strides: 2}, rescaling: [1, 2, 3], zero_padding2d,"
        "up_sampling2d: {size: [2, 3], interpolation: bilinear}, cropping2d: [1, 2],"
        "resizing: {height: 4, width: 9, crop_to_aspect_ratio: true}, up_sampling2d: [2, 3],"
        "resizing: {height: 4, width: 5, interpolation: nearest}, flatten",
    ),
    "augmentation": numbers(
        "image",
        "random_rotation: 0.1, random_zoom: 0.2, random_crop: {height: 4, width: 5}, random_brightness: 0.2,"
        "random_contrast: 0.3, random_erasing, flatten",
    ),
    "mobile block": numbers(
        "image",
        "zero_padding2d, depthwise_conv2d: {kernel_size: 3, depth_multiplier: 2, use_bias: false},"
        "batch_norm: {momentum: 0.5}, separable_conv2d: {filters: 6, kernel_size: 2, strides: 2},"
        "batch_norm: {momentum: 0.5}, group_norm: 2, spatial_dropout: 0.3,"
        "conv2d_transpose: {name: map, filters: 4, kernel_size: [3, 4], strides: 2, padding: same},"
        "global_average_pool, dense: {name: gate, units: 4, activation: hard_sigmoid},"
        "multiply: [map, gate], flatten",
    ),
    "growing steps": numbers(
        "vector",
        "repeat_vector: 3, conv1d_transpose: {filters: 2, kernel_size: 2, strides: 3, activation: tanh},"
        "cropping1d: [1, 2], up_sampling1d, zero_padding1d: [3, 1], flatten",
    ),
    "broadcast over steps": numbers(
        "ragged",
        "depthwise_conv1d: {kernel_size: 3, padding: causal},"
        "separable_conv1d: {name: steps, filters: 3, kernel_size: 2, strides: 2, padding: same},"
        "global_average_pool: {name: mean}, subtract: {name: centred, from: [steps, mean]},"
        "dense: {name: gate, units: 1}, multiply: {name: gated, from: [gate, centred]},"
        "average: [mean, gated, steps], simple_rnn: {units: 3, bidirectional: true}",
    ),
    "dots": numbers(
        "series",
        "dense: {name: a, units: 4}, dense: {name: b, units: 6}, dot: {from: [a, b], axes: [1, 2]},"
        "dense: {name: c, units: 4}, dot: {from: [c, a], normalize: true}, flatten",
    ),
    "conv1d before a cell": numbers("ragged", "conv1d: {filters: 4, kernel_size: 3, strides: 2}, lstm: 3"),
    "cells": numbers(
        "series", "lstm: {units: 5, return_sequences: true}, dense: 4, gru: {units: 4, use_bias: false}"
    ),
    **{
        f"{cell} with {name}": numbers("ragged", f"{cell}: {{units: 3, activation: {name}}}")
        for cell in ("lstm", "gru", "simple_rnn")
        for name in CELL_ACTIVATIONS
    },
    "one step": numbers(
        "vector",
        "reshape: [1, 5], lstm: {units: 4, return_sequences: true}, gru: {units: 3, bidirectional: true}",
    ),
    "stacked lstm": numbers("ragged", "lstm: {units: 3, layers: 3, residual: true, bidirectional: true}"),
    "a target for each step": Case(
        "ragged",
        "each_step",
        "gru: {units: 3, layers: 2, bidirectional: true, return_sequences: true}, dense: auto",
    ),
    "masks within lengths": Case(
        "ragged",
        "each_step",
        "relu, masking, gru: {name: a, units: 3, go_backwards: true, return_sequences: true,"
        "reset_after: false},"
        "lstm: {name: b, units: 3, return_sequences: true}, final_state: {name: c, part: memory},"
        "simple_rnn: {from: [b, c], units: 3, return_sequences: true},"
        "attention: {use_scale: true, causal: true},"
        "additive_attention, prelu: 1, transformer_encoder: {num_heads: 1, intermediate_dim: 3},"
        "set_mask: [transformer_encoder_1, a], dense: auto",
    ),
    "axes": numbers(
        "series",
        "softmax: {name: a, axis: 1}, slice: {name: b, step: -1}, maximum: {name: c, from: [a, b]}, elu: 0.5,"
        "minimum: {name: d, from: [elu_1, a]}, stack: [c, d], expand_dims: 1,"
        "reduce: {reduction: sum, axes: [1, 3]}, flatten",
    ),
    "embedded words": numbers("words", "embedding: 4, gru: 3"),
    "embedded category": numbers("kind", "embedding: 4, flatten"),
    "embedded indices": numbers("indices", "embedding: 4, flatten"),
    "video": numbers(
        "video",
        "time_distributed: [conv2d: {filters: 3, kernel_size: 2, activation: tanh}, batch_norm, max_pool2d,"
        "flatten, dense: {units: 4, activation: sigmoid}], gru: 3",
    ),
    "fixed frames": numbers("series", "time_distributed: [dense: 4, dropout: 0.2], flatten"),
    "residual blocks": numbers(
        "image",
        "block: {repeat: 2, residual: true, activation: relu, layers: ["
        "conv2d: {filters: 5, kernel_size: 3, strides: 2, padding: same}, batch_norm,"
        "block: {repeat: 2, residual: true, layers: [conv2d: {filters: 6, kernel_size: 1}]}]}, flatten",
    ),
    "blocks of sequences": numbers(
        "ragged",
        "block: {repeat: 2, residual: true, layers: ["
        "conv1d: {filters: 4, kernel_size: 2, strides: 2, padding: same},"
        "time_distributed: [block: {repeat: 2, residual: true, layers: [dense: 3]}]]}, global_average_pool",
    ),
    "shared weights": numbers(
        "series",
        "block: {name: a, layers: [conv1d: {filters: 3, kernel_size: 2}, batch_norm, dense: 3,"
        "gru: {units: 3, return_sequences: true}]},"
        "block: {shares: a, layers: [conv1d: {filters: 3, kernel_size: 2}, batch_norm, dense: 3, gru: 3]}",
    ),
    "self-attention": numbers(
        "series",
        "position_embedding: {max_length: 3},"
        "multi_head_attention: {num_heads: 2, key_dim: 3, value_dim: 2, causal: true}, flatten",
    ),
    "cross-attention": numbers(
        "ragged words",
        "embedding: {name: e, from: words, units: 5}, position_embedding: {name: p},"
        "multi_head_attention: {from: [ragged, e, p], num_heads: 2, key_dim: 4}, global_average_pool",
    ),
    "resnet": numbers("image", f"conv2d: {{filters: 3, kernel_size: 1}}, {pretrained('timm-resnext')}"),
    "dinov2": numbers(
        "image", f"conv2d: {{filters: 3, kernel_size: 1}}, up_sampling2d: 3, {pretrained('dinov2')}"
    ),
    "bert": numbers("indices", pretrained("bert")),
    "transformer": numbers(
        "words",
        "embedding: {units: 7, scale: true}, position_embedding: sine,"
        "transformer_encoder: {num_heads: 2, intermediate_dim: 6, layers: 2, activation: gelu, causal: true},"
        "transformer_encoder: {num_heads: 1, intermediate_dim: 5, normalize_first: true},"
        "global_average_pool",
    ),
}

DECODERS = {
    "luong": Case(
        "words",
        "reversed",
        "embedding: 8, gru: {units: 12, layers: 2, residual: true, return_sequences: true},"
        "decoder: {units: 12, layers: 2, residual: true, beam_width: 1, max_length: 8}",
    ),
    "bahdanau": Case(
        "words",
        "reversed",
        "embedding: 8, lstm: {units: 6, bidirectional: true, return_sequences: true},"
        "decoder: {cell: lstm, units: 16, layers: 2, attention: bahdanau, embedding_units: 5, beam_width: 1,"
        "max_length: 8}",
    ),
    "no attention": Case(
        "words",
        "reversed",
        "embedding: 8, lstm: 12, decoder: {units: 16, attention: none, beam_width: 1, max_length: 4}",
    ),
    "no recurrent encoder": Case(
        "ragged",
        "reversed",
        "dense: 8, decoder: {cell: lstm, units: 16, input_feeding: false, beam_width: 1, max_length: 8}",
    ),
    "fixed source": Case(
        "series", "reversed", "dense: 8, decoder: {units: 16, beam_width: 1, max_length: 8}"
    ),
    "video": Case(
        "video",
        "reversed",
        "time_distributed: [conv2d: {filters: 3, kernel_size: 2}, flatten],"
        "gru: {units: 16, return_sequences: true},"
        "decoder: {units: 16, beam_width: 1, max_length: 8}",
    ),
    "transformer": Case(
        "words",
        "reversed",
        "embedding: {units: 16, scale: true}, position_embedding: sine,"
        "transformer_encoder: {num_heads: 2, intermediate_dim: 16, normalize_first: true},"
        "transformer_decoder: {num_heads: 2, intermediate_dim: 16, layers: 2, normalize_first: true,"
        "tie_embeddings: true, beam_width: 1, max_length: 8}",
    ),
    "transformer from a vector": Case(
        "vector",
        "reversed",
        "dense: 16, transformer_decoder: {num_heads: 4, intermediate_dim: 16, beam_width: 1, max_length: 8}",
    ),
}


def write_config(case: Case, steps: int) -> str:
    """A few large steps move biases and statistics off their zeros and ones, which would hide a mix-up."""
    inputs, targets = case.inputs.split(), case.targets.split()
    return f"""
data:
  train: table.h5
  input: {{{", ".join(f"{name}: {name}" for name in inputs)}}}
  target: {{{", ".join(f"{name}: {name}" for name in targets)}}}
  columns: {{{", ".join(f"{name}: {ENCODERS[name]}" for name in inputs + targets if name in ENCODERS)}}}
model: [{case.layers.replace(",", ", ")}]
training: {{optimizer: {{adam: 0.03}}, batch_size: {ROWS}, epochs: {steps}}}
device: cpu
threads: 1
"""
