"""Keras models that between them use every layer that trainer imports, and models that it must refuse.

Run as a script, with Keras 2 or 3, it saves each of them into a folder together with inputs and predictions.
Names after the folder pick some of the models.
"""

import json
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
from keras import layers
from keras_sequences import INDICES, KERAS_2, REFUSED_SEQUENCES, SEQUENCES, Maker, chain, compiled
from keras_typical import OLD, TYPICAL, age, cudnn

TRACED = ("two_inputs", "nested", "attention")  # as save() does by default, which is slow
ROWS, OPEN_STEPS = 5, 7
# The steps to mask in each row: before, after, within, all of those, and none.
PADDING = [[0, 1], [-2, -1], [2, 3], [0, 2, -1], []]
ACTIVATIONS = [
    "linear",
    "relu",
    "leaky_relu",
    "elu",
    "gelu",
    "swish",
    "tanh",
    "sigmoid",
    "softplus",
    "softmax",
]


def two_inputs() -> Any:
    image, series = keras.Input((8, 8, 2), name="image"), keras.Input((6, 3), name="series")
    seen = layers.LeakyReLU(name="leak")(layers.Conv2D(3, 3, name="edges")(image))
    seen = layers.Flatten(name="flat")(layers.MaxPooling2D(name="pool")(seen))
    heard = layers.LSTM(3, name="second")(layers.LSTM(4, return_sequences=True, name="first")(series))
    joined = layers.Dense(5, activation="relu", name="hidden")(layers.Concatenate(name="both")([seen, heard]))
    model = keras.Model([image, series], layers.Dense(1, name="amount")(joined))
    model.compile(loss="mean_squared_error")
    return model


def merges() -> Any:
    x = keras.Input((4, 3), name="x")
    a, b = layers.Dense(3)(x), layers.Dense(3, activation="tanh")(x)
    total, product = layers.Add()([a, b, x]), layers.Multiply()([a, b])
    longer = layers.Concatenate(axis=1, name="longer")([total, product])
    wider = layers.Dense(2, activation="sigmoid", name="wider")(layers.Concatenate()([total, product]))
    return keras.Model(x, [wider, longer])


def nested() -> Any:
    """A frozen layer changes the order of the weights in an .h5 file, and two layers have one name."""
    inner = keras.Input((4,))
    first = layers.Dense(4, trainable=False, name="dense")(inner)
    base = keras.Model(inner, layers.Dense(4, name="second")(layers.BatchNormalization()(first)), name="base")
    frozen = keras.Sequential([layers.BatchNormalization(), layers.Dense(4), layers.Dense(4)], name="frozen")
    x = keras.Input((4,), name="x")
    model = keras.Model(x, layers.Dense(2, name="dense")(frozen(base(x, training=False))))
    frozen.trainable = False
    frozen.layers[2].trainable = True
    return model


def open_pair() -> Any:
    a, b = keras.Input((None, 2), name="a"), keras.Input((None, 3), name="b")
    return keras.Model([a, b], layers.GRU(2, return_sequences=True)(layers.Concatenate()([a, b])))


def named_tensors() -> Any:
    """Keras sorts the keys of a dict, which here is not the order of the layers' names."""
    a, b = keras.Input((2,), name="a"), keras.Input((3,), name="b")
    first = layers.Dense(3, name="first")(layers.Concatenate()([a, b]))
    return keras.Model({"a": a, "b": b}, {"p": layers.Dense(2, name="second")(first), "q": first})


def operators() -> Any:
    x = keras.Input((3,), name="x")
    return keras.Model(
        x, layers.Dense(2)((x + layers.Dense(3)(x)) * x - (2.0 - x) / 3.0 + 0.5 * (x - 1.0) + 3.0)
    )


def attention() -> Any:
    """Each way of passing its tensors, in an inner model, whose weights an .h5 file lists together."""
    a, b, c = keras.Input((4, 3)), keras.Input((5, 2)), keras.Input((5, 6))
    own = layers.MultiHeadAttention(2, 3, dropout=0.1)(a, a, use_causal_mask=True)
    crossed = layers.MultiHeadAttention(3, 2, value_dim=4, use_bias=False, dropout=0.1)(own, b, c)
    named = layers.MultiHeadAttention(1, 2, output_shape=None)(query=crossed, key=b, value=c)
    inputs = [keras.Input(tensor.shape[1:]) for tensor in (a, b, c)]
    return keras.Model(inputs, keras.Model([a, b, c], named)(inputs))


def transformer() -> Any:
    x = keras.Input((None,), dtype="int32", name="x")
    steps = layers.Embedding(INDICES, 4)(x)
    steps = layers.LayerNormalization()(layers.Add()([steps, layers.MultiHeadAttention(2, 2)(steps, steps)]))
    return keras.Model(x, layers.Dense(2)(layers.GlobalAveragePooling1D()(steps)))


def shared() -> Any:
    """A layer's second call depends on a later layer, and the inner model lists `late` before it calls it."""
    x, twice, squash = keras.Input((3,)), layers.Dense(3, name="twice"), layers.Activation("tanh")
    early = layers.Dense(3, name="early")(layers.Dense(3, name="first")(x))
    late = layers.Dense(3, name="late")
    inner = keras.Model(x, late(layers.Dense(3)(late(layers.Dense(3)(layers.Add()([late(x), early]))))))
    y = keras.Input((3,), name="x")
    return keras.Model(y, twice(squash(inner(twice(squash(y))))))


def siamese() -> Any:
    """Keras numbers the calls of a model from 0 or from 1, by its version, its kind and who refers to it."""
    a, b, x = keras.Input((4, 2), name="a"), keras.Input((4, 2), name="b"), keras.Input((4, 2))
    steps = layers.TimeDistributed(layers.Dense(3))(layers.BatchNormalization()(x))
    tower = keras.Model(x, layers.Bidirectional(layers.GRU(2))(steps), name="tower")
    head, left, right = chain((4,), layers.Dense(3)), tower(a), tower(b)
    unbuilt = keras.Sequential([layers.Dense(2)])
    return keras.Model([a, b], [layers.Concatenate()([unbuilt(head(right)), unbuilt(head(left))]), right])


def broadcasts() -> Any:
    x = keras.Input((3, 2, 4), name="x")
    gate, row = layers.GlobalMaxPooling2D(keepdims=True)(x), layers.Dense(4)(layers.Flatten()(x))
    mixed = layers.Average()([layers.Subtract()([layers.Multiply()([x, gate]), row]), x, gate])
    dots = layers.Dot((2, 1))(
        [layers.Reshape((6, 4))(mixed), layers.Permute((2, 1))(layers.RepeatVector(2)(row))]
    )
    return keras.Model(x, [dots, layers.Dot(-1, normalize=True)([row, layers.Flatten()(gate)])])


def mobile() -> Any:
    """Nested as in Teachable Machine's exports, with the layers of MobileNet and EfficientNet."""
    x = keras.Input((9, 8, 3))
    y = layers.Normalization()(layers.Rescaling([0.5, 1.0, 2.0], offset=-0.25)(x))
    y = layers.DepthwiseConv2D(3, strides=2, use_bias=False)(layers.ZeroPadding2D(((0, 1), (2, 1)))(y))
    y = layers.ReLU(6.0)(layers.Rescaling(4.0)(layers.BatchNormalization()(y)))
    y = layers.DepthwiseConv2D(2, depth_multiplier=2, padding="same", activation="elu")(y)
    y = layers.Normalization(mean=[0.1, 0.2], variance=[2.0, 3.0])(
        layers.SeparableConv2D(2, 2, depth_multiplier=2)(y)
    )
    features = keras.Sequential([keras.Model(x, y), layers.GlobalAveragePooling2D()])
    return chain((9, 8, 3), features, chain((2,), layers.Dense(3, activation="mish"), layers.Dense(2)))


def frame_model() -> Any:
    return keras.Sequential(
        [layers.Conv2D(2, 2), layers.BatchNormalization(), layers.Flatten(), layers.Dense(3)]
    )


ACCEPTED: dict[str, Maker] = {
    "activations": lambda: chain((3,), *[layers.Dense(4, activation=name) for name in ACTIVATIONS[:5]]),
    **{
        f"activation_{name}": lambda name=name: chain((2, 3), layers.Dense(4), layers.Activation(name))
        for name in ACTIVATIONS
    },
    "activation_layers": lambda: chain(
        (3,),
        layers.Dense(6, use_bias=False),
        layers.ELU(),
        layers.LeakyReLU(0.1),
        layers.ReLU(negative_slope=0.4),
        layers.Dense(6, activation=layers.LeakyReLU(0.25)),
        layers.Identity(),
        layers.Dense(6),
        layers.ReLU(),
        layers.Softmax(),
    ),
    "shapes": lambda: chain(
        (2, 3, 4), layers.Permute((3, 1, 2)), layers.Reshape((-1, 3)), layers.Dense(2), layers.Flatten()
    ),
    "conv1d": lambda: chain(
        (13, 4),
        layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="tanh"),
        layers.Conv1D(6, 4, strides=2, padding="same", groups=2),
        layers.Conv1D(2, 2, use_bias=False),
    ),
    "conv2d": lambda: chain(
        (12, 9, 4),
        layers.Conv2D(4, (2, 3), padding="same", dilation_rate=2, activation="relu"),
        layers.Conv2D(6, 3, strides=(2, 3), padding="same", groups=2),
        layers.Conv2D(2, 2, use_bias=False),
    ),
    "pool1d": lambda: chain(
        (23, 2),
        layers.MaxPooling1D(3, strides=2, padding="same"),
        layers.AveragePooling1D(4, strides=1, padding="same"),
        layers.MaxPooling1D(),
        layers.AveragePooling1D(2),
    ),
    "pool2d": lambda: chain(
        (17, 14, 2),
        layers.AveragePooling2D((3, 2), strides=(2, 1), padding="same"),
        layers.MaxPooling2D(2, strides=1, padding="same"),
        layers.AveragePooling2D(2),
        layers.MaxPooling2D(),
    ),
    **{
        f"global_{kind.lower()}_{axes}d": lambda kind=kind, axes=axes: chain(
            (3,) * axes + (2,), getattr(layers, f"Global{kind}Pooling{axes}D")()
        )
        for kind in ("Average", "Max")
        for axes in (1, 2, 3)
    },
    "norms": lambda: chain(
        (3, 3, 4),
        layers.BatchNormalization(epsilon=0.01),
        layers.LayerNormalization(center=False),
        layers.BatchNormalization(axis=3, scale=False),
        layers.LayerNormalization(epsilon=0.1),
    ),
    "lstm": lambda: chain(
        (5, 3),
        layers.LSTM(4, return_sequences=True, dropout=0.2, recurrent_dropout=0.1),
        layers.LSTM(3, activation="relu", use_bias=False, unroll=True),
    ),
    "gru": lambda: chain(
        (5, 3), layers.GRU(4, return_sequences=True), layers.GRU(3, activation="elu", use_bias=False)
    ),
    "bidirectional": lambda: chain(
        (5, 3),
        layers.Bidirectional(layers.GRU(2, return_sequences=True)),
        layers.Bidirectional(layers.LSTM(3)),
    ),
    "time_distributed": lambda: chain(
        (3, 4, 4, 2),
        layers.TimeDistributed(layers.Conv2D(2, 2, activation="relu")),
        layers.TimeDistributed(frame_model()),
        layers.TimeDistributed(layers.Dense(4, activation="softmax")),
    ),
    "time_distributed_cells": lambda: chain(
        (2, 3, 4),
        layers.TimeDistributed(layers.BatchNormalization(axis=2)),
        layers.TimeDistributed(layers.Bidirectional(layers.LSTM(2))),
        layers.TimeDistributed(layers.Dense(2, activation=layers.LeakyReLU(0.25))),
    ),
    "open_embedding": lambda: keras.Sequential(
        [
            keras.Input((None,), dtype="int32", name="x"),
            layers.Embedding(INDICES, 3),
            layers.GlobalMaxPooling1D(),
        ]
    ),
    "open_frames": lambda: chain((None, 3, 3, 2), layers.TimeDistributed(frame_model()), layers.GRU(2)),
    "embedding": lambda: keras.Sequential(
        [keras.Input((6,), dtype="int32", name="x"), layers.Embedding(INDICES, 3), layers.GRU(2)]
    ),
    "training_only": lambda: chain(
        (5, 5, 2),
        layers.RandomFlip("horizontal"),
        layers.RandomTranslation(0.1, (-0.2, 0.2)),
        layers.RandomRotation(0.1),
        layers.GaussianNoise(0.1),
        layers.Conv2D(2, 2, kernel_regularizer="l1"),
        layers.SpatialDropout2D(0.2),
        layers.Dropout(0.5),
    ),
    "open_steps": lambda: chain(
        (None, 3),
        layers.Conv1D(4, 3, padding="same"),
        layers.MaxPooling1D(2, padding="same"),
        layers.Conv1D(4, 2, strides=2),
        layers.Bidirectional(layers.LSTM(2)),
    ),
    "open_pair": open_pair,
    "resized1d": lambda: chain(
        (6, 2),
        layers.ZeroPadding1D((1, 2)),
        layers.DepthwiseConv1D(2, depth_multiplier=2),
        layers.UpSampling1D(3),
        layers.SeparableConv1D(3, 3, strides=2, padding="same"),
        layers.Conv1DTranspose(2, 3, strides=2),
        layers.Cropping1D((2, 1)),
    ),
    "resized2d": lambda: chain(
        (5, 6, 2),
        layers.Conv2DTranspose(4, (3, 2), strides=2, padding="same", activation="tanh"),
        layers.GroupNormalization(2),
        layers.Resizing(7, 5),
        layers.UpSampling2D((2, 1), interpolation="bilinear"),
        layers.Resizing(4, 6, interpolation="nearest", crop_to_aspect_ratio=True),
        layers.UpSampling2D(),
        layers.Cropping2D(((1, 0), (2, 3))),
        layers.Dense(2),
    ),
    "simple_rnn": lambda: chain(
        (4, 3), layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True)), layers.SimpleRNN(3)
    ),
    "broadcasts": broadcasts,
    "mobile": mobile,
    "operators": operators,
    "two_inputs": two_inputs,
    "attention": attention,
    "transformer": transformer,
    "shared": shared,
    "siamese": siamese,
    "merges": merges,
    "nested": nested,
    "named_tensors": named_tensors,
    "logits": lambda: compiled(
        chain((4,), layers.Dense(3, kernel_regularizer=keras.regularizers.L2(0.1))),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    ),
    "smoothed": lambda: compiled(
        chain((4,), layers.Dense(3, activation="softmax")),
        keras.losses.CategoricalCrossentropy(label_smoothing=0.2),
    ),
    "flags": lambda: compiled(chain((4,), layers.Dense(3, activation="sigmoid")), "binary_crossentropy"),
    "huber": lambda: compiled(chain((4,), layers.Dense(3)), keras.losses.Huber(delta=0.3)),
}


class Doubled(layers.Layer):
    def call(self, x: Any) -> Any:
        return 2 * x


def attending(layer: Any, shape: tuple[int, ...], **arguments: Any) -> Any:
    x = keras.Input(shape)
    return keras.Model(x, layer(x, x, **arguments))


def merged(layer: Any, *shapes: tuple[int, ...]) -> Any:
    inputs = [keras.Input(shape) for shape in shapes]
    return keras.Model(inputs, layer(inputs))


def called(layer: Any, shape: tuple[int, ...], **arguments: Any) -> Any:
    x = keras.Input(shape)
    tensors = {key: value for key, value in arguments.items() if not isinstance(value, bool)}
    return keras.Model([x, *tensors.values()], layer(x, **arguments))


# Each with what the refusal has to name.
REFUSED: dict[str, tuple[Maker, str]] = {
    "stateful": (
        lambda: keras.Sequential([keras.Input((4, 3), batch_size=2), layers.GRU(2, stateful=True)]),
        "stateful",
    ),
    "log_softmax": (
        lambda: chain((3,), layers.Dense(2, activation=keras.activations.get("log_softmax"))),
        "log_softmax",
    ),
    "threshold": (lambda: chain((3,), layers.ReLU(threshold=0.5)), "threshold=0.5"),
    "channels_first": (lambda: chain((2, 4, 4), layers.Flatten("channels_first")), "channels_first"),
    "norm_axis": (lambda: chain((4, 4), layers.BatchNormalization(axis=1)), "axis=1"),
    "norm_axes": (lambda: chain((4, 4), layers.LayerNormalization(axis=[1, 2])), "axis=[1, 2]"),
    "unmerged": (lambda: called(layers.Bidirectional(layers.GRU(2), merge_mode=None), (4, 3)), "merge_mode"),
    "lopsided": (
        lambda: chain(
            (4, 3), layers.Bidirectional(layers.GRU(2), backward_layer=layers.GRU(3, go_backwards=True))
        ),
        "backward_layer",
    ),
    "lambda": (lambda: chain((3,), layers.Lambda(lambda x: x * 2)), "(Lambda)"),
    "custom": (lambda: chain((3,), Doubled()), "(Doubled)"),
    "float64": (lambda: chain((3,), layers.Dense(2, dtype="float64")), "float64"),
    "scores": (
        lambda: attending(layers.MultiHeadAttention(2, 2), (4, 3), return_attention_scores=True),
        "return_attention_scores",
    ),
    "attention_width": (
        lambda: attending(layers.MultiHeadAttention(2, 2, output_shape=5), (4, 3)),
        "output_shape",
    ),
    "several": (
        lambda: chain((4, 3), Doubled(), layers.LSTM(2, "tanh", "tanh"), layers.ReLU(threshold=1)),
        "3 obstacles",
    ),
    "always_dropping": (lambda: called(layers.Dropout(0.5), (3,), training=True), "'training'"),
    "open_strides": (lambda: chain((None, 3), layers.Conv1D(2, 3, strides=2, padding="same")), "--shape"),
    "joined_batches": (lambda: merged(layers.Concatenate(axis=0), (3,), (3,)), "axis"),
    "gelu_cell": (lambda: chain((4, 3), layers.GRU(2, activation="gelu")), "gelu"),
}

if not KERAS_2:
    ACCEPTED["hard"] = lambda: chain((3,), layers.Dense(4, "hard_swish"), layers.Dense(2, "hard_sigmoid"))


def randomize(model: Any, random: np.random.Generator) -> None:
    """Fresh biases and statistics are all zeros or ones, which would hide a mix-up."""
    for weight in model.weights:
        if "count" in weight.name:
            continue
        low, high = (0.5, 1.5) if "variance" in weight.name else (-0.7, 0.7)
        weight.assign(random.uniform(low, high, weight.shape).astype(np.float32))
    for layer in model._flatten_layers():
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()  # it computes with copies of its weights


def make_input(tensor: Any, random: np.random.Generator) -> np.ndarray:
    shape = (ROWS, *[size or OPEN_STEPS for size in tensor.shape[1:]])
    if "int" in str(tensor.dtype) or tensor.name.startswith("tokens"):
        return random.integers(INDICES, size=shape, dtype=np.int32)
    return random.normal(size=shape).astype(np.float32)


def pad(model: Any, inputs: list[np.ndarray]) -> None:
    """If the model has masks, each input gets masked steps, and in other rows than the input before."""
    masking = [
        layer
        for layer in model._flatten_layers()
        if getattr(layer, "mask_zero", hasattr(layer, "mask_value"))
    ]
    for index, values in enumerate(inputs if masking else []):
        for row, steps in enumerate(PADDING):
            values[(row + index) % ROWS, steps] = getattr(masking[0], "mask_value", 0)


def make_target(model: Any, prediction: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if "Sparse" in type(model.loss).__name__:
        return random.integers(prediction.shape[-1], size=prediction.shape[:-1])
    width = prediction.shape[-1]
    return random.dirichlet(np.ones(max(3, width)), prediction.shape[:-1])[..., :width].astype(np.float32)


def save_data(model: Any, path: Path, random: np.random.Generator) -> None:
    """input_N and keras_N for each input and output; for a compiled model also target_0 and the loss."""
    inputs = [make_input(tensor, random) for tensor in model.inputs]
    pad(model, inputs)
    names = model.get_config().get("input_layers")
    by_name = dict(zip(names, inputs, strict=True)) if isinstance(names, dict) else None
    given = by_name or (inputs if len(inputs) > 1 else inputs[0])
    outputs = model(given, training=False)
    outputs = list(outputs.values()) if isinstance(outputs, dict) else outputs
    with h5py.File(path, "w") as file:
        for index, values in enumerate(inputs):
            file[f"input_{index}"] = values
        for index, values in enumerate(outputs if isinstance(outputs, list) else [outputs]):
            file[f"keras_{index}"] = np.asarray(values)
        if getattr(model, "loss", None):
            file["target_0"] = target = make_target(model, np.asarray(outputs), random)
            file.attrs["loss"] = model.evaluate(given, target, verbose=0)


def formats_of(name: str) -> list[str]:
    """Keras 2 has no `...` in a .keras file, and Keras 3 none of these random layers in an .h5 file."""
    if not KERAS_2:
        return ["keras"] if name in ("augmented", "recoloured") else ["keras", "h5"]
    return ["h5"] if name in (*OLD, "dueling", "transfer_resnet50") else ["keras", "h5", "saved"]


def save_all(folder: Path, chosen: list[str]) -> None:
    """Writes NAME.keras, NAME.h5, NAME.data.h5, with Keras 2 the folder NAME.saved, and cases.json."""
    folder.mkdir(parents=True, exist_ok=True)
    cases: dict[str, dict[str, Any]] = {}
    makers = {name: (maker, None) for name, maker in (ACCEPTED | SEQUENCES | TYPICAL | OLD).items()}
    makers |= REFUSED | REFUSED_SEQUENCES
    for name, (maker, refusal) in makers.items():
        if chosen and name not in chosen:
            continue
        model, random = maker(), np.random.default_rng(len(name))
        named = [layer.name for layer in model.layers if layer.weights and not isinstance(layer, keras.Model)]
        has_kernels = any("kernel" in weight.name for weight in model.weights)
        cases[name] = {
            "refusal": refusal,
            "layers": named,
            "has_kernels": has_kernels,
            "formats": formats_of(name),
        }
        if not refusal:
            randomize(model, random)
        for extension in formats_of(name):
            options = {"save_format": "tf", "save_traces": name in TRACED} if extension == "saved" else {}
            model.save(str(folder / f"{name}.{extension}"), **options)
        if name == "first_keras_2":
            age(folder / f"{name}.h5")
        if name == "cudnn":
            model = cudnn(runs_on_cpu=True)
            model.load_weights(folder / f"{name}.h5")
        if not refusal:
            save_data(model, folder / f"{name}.data.h5", random)
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # much here is unusual on purpose
    logging.disable(logging.WARNING)
    save_all(Path(sys.argv[1]), sys.argv[2:])
