"""Tiny models written the way that tutorials and repositories have them, with their usual options."""

import json
from pathlib import Path
from typing import Any

import h5py
import keras
from keras import constraints, initializers, layers, regularizers
from keras_sequences import INDICES, KERAS_2, Maker, chain, compiled, words

if KERAS_2:
    import tensorflow as tf


def sentiment() -> Any:
    return compiled(
        keras.Sequential(
            [
                keras.Input((8,), name="tokens"),
                layers.Embedding(INDICES, 4, embeddings_regularizer=regularizers.L2(1e-3)),
                layers.SpatialDropout1D(0.2),
                layers.Conv1D(4, 3, padding="same", activation="relu"),
                layers.MaxPooling1D(),
                layers.Bidirectional(layers.LSTM(3, dropout=0.2, recurrent_dropout=0.2)),
                layers.Rescaling(20.0),  # so that random weights tell the rows apart
                layers.Dense(1, activation="sigmoid"),
            ]
        ),
        "binary_crossentropy",
    )


def text_branches() -> Any:
    tokens = keras.Input((8,), name="tokens")
    x = layers.Reshape((8, 4, 1))(layers.Embedding(INDICES, 4, trainable=False)(tokens))
    pools = [
        layers.MaxPool2D((9 - size, 1), 1)(layers.Conv2D(2, (size, 4), activation="relu")(x))
        for size in (2, 3)
    ]
    return keras.Model(
        tokens, layers.Dense(2, "softmax")(layers.Flatten()(layers.Concatenate(axis=1)(pools)))
    )


def tagger() -> Any:
    tokens, x = words()
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    model = keras.Model(tokens, layers.TimeDistributed(layers.Dense(4, activation="softmax"))(x))
    return compiled(model, "categorical_crossentropy")


def translator() -> Any:
    (source, a), (before, b) = words("tokens_in"), words("tokens_out", 6)
    steps, state = layers.GRU(4, return_sequences=True, return_state=True)(a)
    written = layers.GRU(4, return_sequences=True)(b, initial_state=state)
    joined = layers.Concatenate()([written, layers.AdditiveAttention()([written, steps])])
    return keras.Model([source, before], layers.Dense(3)(layers.GlobalAveragePooling1D()(joined)))


def luong_by_hand() -> Any:
    x = keras.Input((5, 2), name="x")
    steps, hidden, memory = layers.LSTM(3, return_sequences=True, return_state=True)(x)
    state = [layers.BatchNormalization(momentum=0.6)(part) for part in (hidden, memory)]
    ahead = layers.LSTM(3, return_sequences=True)(layers.RepeatVector(2)(state[0]), initial_state=state)
    weights = layers.Activation("softmax")(layers.dot([ahead, steps], axes=[2, 2]))
    joined = layers.concatenate([layers.dot([weights, steps], axes=[2, 1]), ahead])
    return keras.Model(x, layers.TimeDistributed(layers.Dense(2))(joined))


def attention_by_hand() -> Any:
    x = keras.Input((5, 2), name="x")
    steps = layers.GRU(3, return_sequences=True)(x)
    weights = layers.Softmax(axis=1)(layers.Dense(1, "tanh")(steps))
    turned = layers.Permute((2, 1))(layers.Dense(5, "softmax")(layers.Permute((2, 1))(steps)))
    total = tf.reduce_sum if KERAS_2 else keras.ops.sum
    context = total(layers.multiply([steps, turned]) * weights, axis=1)
    return keras.Model(x, layers.Dense(1)(layers.concatenate([context, steps[:, -1, :]])))


def wavenet() -> Any:
    x = y = keras.Input((9, 2), name="x")
    for rate in (1, 2):
        signal, gate = (
            layers.Conv1D(2, 2, padding="causal", dilation_rate=rate, activation=name)(y)
            for name in ("tanh", "sigmoid")
        )
        y = layers.add([y, layers.Conv1D(2, 1)(layers.multiply([signal, gate]))])
    return keras.Model(x, y[:, -3:])


def regularized() -> Any:
    return chain(
        (5,),
        layers.GaussianNoise(0.1),
        layers.Dense(
            6,
            kernel_initializer=initializers.TruncatedNormal(stddev=0.02, seed=1),
            bias_initializer=initializers.Constant(0.1),
            kernel_regularizer=regularizers.L1L2(1e-4, 1e-3),
            activity_regularizer=regularizers.L1(1e-5),
            kernel_constraint=constraints.MaxNorm(3),
            bias_constraint=constraints.NonNeg(),
        ),
        layers.PReLU(),
        layers.Dense(6, "selu", kernel_initializer="lecun_normal"),
        layers.AlphaDropout(0.1),
        layers.Dense(6, "softsign"),
        layers.Dense(6, "hard_sigmoid"),
        layers.Dense(6),
        layers.ELU(0.3),
        layers.Dense(6),
        layers.ReLU(max_value=0.4),
    )


def face_boxes() -> Any:
    x = keras.Input((8, 8, 3), name="x")
    y = layers.MaxPool2D(2, padding="same")(layers.PReLU(shared_axes=[1, 2])(layers.Conv2D(3, 3)(x)))
    y = layers.PReLU()(layers.Conv2D(4, 2)(y))
    return keras.Model(
        x, [layers.Softmax(axis=3)(layers.Conv2D(2, 1)(y)), layers.Conv2D(4, 1, name="box")(y)]
    )


def augmented() -> Any:
    changes = keras.Sequential(
        [
            layers.RandomFlip("horizontal"),
            layers.RandomRotation(0.1, fill_mode="nearest"),
            layers.RandomZoom((-0.2, 0.1), 0.3),
            layers.RandomZoom(0.1),
            layers.RandomContrast(0.2),
            layers.RandomBrightness(0.2, value_range=(0, 1)),
            *([] if KERAS_2 else [layers.RandomErasing(0.5, scale=(0.1, 0.2), fill_value=0.5)]),
            layers.RandomCrop(4, 5),
        ]
    )
    stack = [
        layers.Conv2D(3, 2),
        layers.SpatialDropout2D(0.2),
        layers.GlobalAveragePooling2D(),
        layers.Dense(2),
    ]
    return chain((7, 6, 3), changes, *stack)


def recoloured() -> Any:
    factors = ["RandomGrayscale", "RandomHue", "RandomSaturation", "RandomSharpness", "RandomShear"]
    others = ["RandomPerspective", "RandomColorJitter", "RandomGaussianBlur"]
    stack = [getattr(layers, name)(0.3) for name in factors] + [getattr(layers, name)() for name in others]
    return chain((4, 4, 3), *stack, layers.Conv2D(2, 2))


def transfer(family: str) -> Any:
    x = keras.Input((5, 5, 3), name="x")
    base = chain((5, 5, 3), layers.Conv2D(3, 2), layers.BatchNormalization())
    base.trainable = False
    features = base(getattr(keras.applications, family).preprocess_input(x) / 100.0, training=False)
    return keras.Model(x, layers.Dense(2)(layers.GlobalAveragePooling2D()(features)))


def channel_and_place_gates() -> Any:
    x = keras.Input((4, 4, 3), name="x")
    mean, most = (tf.reduce_mean, tf.reduce_max) if KERAS_2 else (keras.ops.mean, keras.ops.max)
    join, sigmoid = (tf.concat, tf.sigmoid) if KERAS_2 else (keras.ops.concatenate, keras.ops.sigmoid)
    y = x * sigmoid(layers.Dense(3)(mean(x, axis=[1, 2], keepdims=True)))
    summary = join([mean(y, axis=-1, keepdims=True), most(y, axis=3, keepdims=True)], axis=-1)
    return keras.Model(x, y * layers.Conv2D(1, 3, padding="same", activation="sigmoid")(summary))


def dueling() -> Any:
    x = keras.Input((4,), name="x")
    ops = tf if KERAS_2 else keras.ops
    relu, mean = (tf.nn.relu, tf.reduce_mean) if KERAS_2 else (ops.relu, ops.mean)
    hidden = relu(layers.Dense(6)(ops.cast(x, "float32")))
    value, gains = layers.Dense(1)(hidden), layers.Dense(4)(ops.tanh(-hidden))
    table = ops.reshape(value + gains - mean(gains, axis=1, keepdims=True), (-1, 2, 2))
    turned = ops.transpose(ops.square(table), (0, 2, 1))[..., None]
    return keras.Model(x, ops.squeeze(ops.expand_dims(turned, 1), axis=4)[..., ::-1])


def recommender() -> Any:
    ids = [keras.Input((1,), name=f"tokens_{name}") for name in ("user", "item")]
    user, item = (layers.Flatten()(layers.Embedding(INDICES, 3)(one)) for one in ids)
    extremes = layers.concatenate([layers.maximum([user, item]), layers.minimum([user, item])])
    return keras.Model(ids, layers.add([layers.dot([user, item], axes=1), layers.Dense(1)(extremes)]))


def several_heads() -> Any:
    x = keras.Input((6,), name="x")
    wide = layers.Dense(4, "relu")(x[:, :4])
    hidden = layers.concatenate([wide, x[:, 1::2]])
    heads = [layers.Dense(1, name="age")(hidden), layers.Dense(3, "softmax", name="group")(hidden)]
    return keras.Model(x, heads)


def autoencoder() -> Any:
    stack = [layers.LSTM(3, activation="relu"), layers.RepeatVector(4), layers.LSTM(3, return_sequences=True)]
    return compiled(chain((4, 2), *stack, layers.TimeDistributed(layers.Dense(2))), "mae")


def generator() -> Any:
    return chain(
        (3,),
        layers.Dense(8, use_bias=False),
        layers.BatchNormalization(momentum=0.8),
        layers.LeakyReLU(0.2),
        layers.Reshape((2, 2, 2)),
        layers.Conv2DTranspose(2, 3, 2, "same", kernel_initializer=initializers.RandomNormal(0, 0.02)),
        layers.UpSampling2D(),
        layers.Conv2D(1, 3, padding="same", activation="tanh"),
    )


TYPICAL: dict[str, Maker] = {
    **{
        maker.__name__: maker
        for maker in (
            sentiment,
            text_branches,
            tagger,
            translator,
            luong_by_hand,
            attention_by_hand,
            wavenet,
            regularized,
            face_boxes,
            augmented,
            channel_and_place_gates,
            dueling,
            recommender,
            several_heads,
            autoencoder,
            generator,
        )
    },
    **{
        f"transfer_{name}": lambda name=name: transfer(name)
        for name in ("resnet50", "mobilenet_v2", "densenet")
    },
}


def tensorflow_functions() -> Any:
    return chain((4,), layers.Dense(5, activation=tf.nn.relu), layers.Dense(3, activation=tf.nn.softmax))


def graph_nodes() -> Any:
    """What `x / 127.5 - 1` became before TensorFlow 2.4."""
    x = y = keras.Input((3,), name="x")
    for op, constant in (("RealDiv", 127.5), ("Sub", 1.0)):
        node = {"name": op, "op": op, "input": ["x", "y"], "attr": {"T": {"type": "DT_FLOAT"}}}
        y = keras.src.engine.base_layer.TensorFlowOpLayer(node, op, {1: constant})([y])
    return keras.Model(x, layers.Dense(2)(y))


def first_keras_2() -> Any:
    gates = {"recurrent_activation": "hard_sigmoid", "return_sequences": True}
    return keras.Sequential(
        [
            layers.Embedding(INDICES, 3, input_length=7, mask_zero=True, name="tokens"),
            layers.GRU(3, reset_after=False, **gates),
            layers.BatchNormalization(),
            layers.LSTM(2, **gates),
            layers.TimeDistributed(layers.Dense(2)),
        ]
    )


def age(path: Path) -> None:
    """Rewrites a sequential model's description as Keras 2.0 had it."""
    with h5py.File(path, "r+") as file:
        entries = json.loads(file.attrs["model_config"])["config"]["layers"][1:]
        for config in (entry["config"] for entry in entries):
            for key in ("reset_after", "time_major", "return_state", "dtype"):
                config.pop(key, None)
            config.update({"implementation": 0} if "implementation" in config else {})
            config.update({"axis": -1} if "axis" in config else {})
        entries[0]["config"]["dtype"] = "int32"
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": entries})
        file.attrs["keras_version"] = "2.0.8"


def cudnn(runs_on_cpu: bool = False) -> Any:
    """Keras converts the weights of the one kind when it loads them into the other."""
    old = tf.compat.v1.keras.layers
    lstm, gru = (layers.LSTM, layers.GRU) if runs_on_cpu else (old.CuDNNLSTM, old.CuDNNGRU)
    return chain((4, 5), layers.Bidirectional(lstm(3, return_sequences=True)), gru(2))


# Only ever saved as .h5 files.
OLD: dict[str, Maker] = {maker.__name__: maker for maker in (graph_nodes, first_keras_2, cudnn) if KERAS_2}

if KERAS_2:
    TYPICAL["tensorflow_functions"] = tensorflow_functions
else:
    TYPICAL["recoloured"] = recoloured
