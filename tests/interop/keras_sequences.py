"""Keras models with masks, states and attention, and those of that kind that trainer must refuse."""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers

KERAS_2 = keras.__version__.startswith("2")
INDICES = 11

Maker = Callable[[], Any]


def chain(shape: tuple[int | None, ...], *stack: Any) -> Any:
    return keras.Sequential([keras.Input(shape, name="x"), *stack])


def compiled(model: Any, loss: Any) -> Any:
    model.compile(loss=loss)
    return model


def words(name: str = "tokens", steps: int | None = 7, width: int = 4) -> tuple[Any, Any]:
    tokens = keras.Input((steps,), name=name)
    return tokens, layers.Embedding(INDICES, width, mask_zero=True)(tokens)


def over_words(*stack: Any, steps: int | None = 7) -> Any:
    tokens, x = words(steps=steps)
    for layer in stack:
        x = layer(x)
    return keras.Model(tokens, x)


def two_masks(merge: Any) -> Any:
    """Keras 2 keeps the steps that both masks keep, and Keras 3 those that either does."""
    (first, a), (second, b) = words("tokens_a"), words("tokens_b")
    return keras.Model([first, second], layers.GRU(3)(merge([a, b])))


def one_mask() -> Any:
    tokens, x = words()
    other = keras.Input((7, 4), name="other")
    joined, total = layers.Concatenate()([x, other]), layers.Add()([other, x])
    return keras.Model([tokens, other], [layers.LSTM(2)(joined), layers.GlobalAveragePooling1D()(total)])


def masked_heads() -> Any:
    (first, a), (second, b) = words("tokens_a"), words("tokens_b", 6)
    own = layers.MultiHeadAttention(2, 3)(a, a, use_causal_mask=True)
    x = layers.LayerNormalization()(layers.Add()([layers.Dense(4)(own), own]))
    return keras.Model(
        [first, second], layers.GlobalAveragePooling1D()(layers.MultiHeadAttention(2, 2)(x, b))
    )


def masked_attention(steps: int | None) -> Any:
    (first, a), (second, b) = words("tokens_a", steps), words("tokens_b", steps)
    own = layers.Attention(use_scale=True)([a, a], use_causal_mask=True)
    dot, additive = layers.Attention()([own, b]), layers.AdditiveAttention()([a, b, layers.Dense(4)(b)])
    plain = layers.AdditiveAttention(use_scale=False)([dot, b])
    return keras.Model([first, second], layers.Concatenate()([dot, additive, plain]))


def given_mask() -> Any:
    """A convolution loses the mask, and the call brings it back."""
    tokens, x = words()
    mask = keras.backend.not_equal(tokens, 0) if KERAS_2 else keras.ops.not_equal(tokens, 0)
    return keras.Model(tokens, layers.LSTM(3)(layers.Conv1D(3, 3, padding="same")(x), mask=mask))


def seq2seq() -> Any:
    """Characters in and out, one-hot, with the encoder's state as the decoder's first."""
    source, before = keras.Input((None, 3), name="source"), keras.Input((None, 4), name="before")
    _, hidden, memory = layers.LSTM(5, return_state=True, name="encoder")(source)
    decoder = layers.LSTM(5, return_sequences=True, return_state=True, name="decoder")
    steps, _, _ = decoder(before, initial_state=[hidden, memory])
    model = keras.Model([source, before], layers.Dense(4, activation="softmax", name="characters")(steps))
    return compiled(model, "categorical_crossentropy")


def decoder_step() -> Any:
    """What such a model is taken apart into, to write a character at a time."""
    before, states = keras.Input((None, 4)), [keras.Input((5,)), keras.Input((5,))]
    steps, hidden, memory = layers.LSTM(5, return_sequences=True, return_state=True)(
        before, initial_state=states
    )
    return keras.Model([before, *states], [layers.Dense(4, activation="softmax")(steps), hidden, memory])


def both_states() -> Any:
    tokens, x = words()
    steps, *states = layers.Bidirectional(layers.LSTM(2, return_sequences=True, return_state=True))(x)
    again = layers.Bidirectional(layers.LSTM(2))(steps, initial_state=states[::-1])
    last, state = layers.GRU(4, return_state=True)(x, initial_state=again)
    return keras.Model(tokens, [layers.SimpleRNN(4)(x, initial_state=state), last, states[3]])


SEQUENCES: dict[str, Maker] = {
    "masking": lambda: chain(
        (7, 3),
        layers.Masking(),
        layers.LSTM(4, return_sequences=True),
        layers.Dropout(0.1),
        layers.GRU(3, return_sequences=True),
        layers.SimpleRNN(2),
    ),
    "masking_shown": lambda: compiled(
        chain(
            (7, 2),
            layers.Masking(-1.0),
            layers.GRU(3, return_sequences=True),
            layers.BatchNormalization(),
            layers.Dense(2),
        ),
        "mse",
    ),
    "masking_open": lambda: compiled(
        chain(
            (None, 2),
            layers.Masking(),
            layers.LSTM(3, return_sequences=True),
            layers.TimeDistributed(layers.Dense(2)),
        ),
        "mae",
    ),
    "mask_zero": lambda: over_words(
        layers.Bidirectional(layers.LSTM(2, return_sequences=True)), layers.Bidirectional(layers.GRU(2))
    ),
    "mask_mean": lambda: over_words(layers.Dense(3), layers.GlobalAveragePooling1D(), steps=None),
    "mask_maximum": lambda: over_words(layers.LSTM(3, return_sequences=True), layers.GlobalMaxPooling1D()),
    "mask_zeros_shown": lambda: over_words(
        layers.GRU(3, return_sequences=True, zero_output_for_mask=True), layers.Flatten()
    ),
    "mask_lost": lambda: over_words(layers.Conv1D(3, 3), layers.LSTM(2)),
    "mask_scaled": lambda: over_words(layers.Rescaling(2.0), layers.LSTM(2)),
    "mask_operator": lambda: over_words(lambda x: x + x * 0.5, layers.LSTM(2)),
    "mask_nested": lambda: over_words(
        keras.Sequential([layers.Dense(3), layers.GRU(2, return_sequences=True)]), layers.GRU(2)
    ),
    "mask_labels": lambda: compiled(
        over_words(layers.LSTM(3, return_sequences=True), layers.Dense(4, activation="softmax")),
        keras.losses.SparseCategoricalCrossentropy(),
    ),
    "masks_added": lambda: two_masks(layers.Add()),
    "masks_joined": lambda: two_masks(layers.Concatenate()),
    "one_mask": one_mask,
    "given_mask": given_mask,
    "masked_heads": masked_heads,
    "masked_attention": lambda: masked_attention(7),
    "masked_attention_open": lambda: masked_attention(None),
    "go_backwards": lambda: chain(
        (5, 3), layers.LSTM(3, go_backwards=True, return_sequences=True), layers.GRU(2, go_backwards=True)
    ),
    "masked_backwards": lambda: over_words(
        layers.SimpleRNN(3, go_backwards=True, return_sequences=True), steps=None
    ),
    "hard_gates": lambda: chain(
        (5, 3),
        layers.Rescaling(4.0),
        layers.LSTM(4, recurrent_activation="hard_sigmoid", return_sequences=True),
        layers.GRU(3, "elu", "hard_sigmoid", return_sequences=True),
        layers.LSTM(2, "linear", "hard_sigmoid"),
    ),
    "reset_first": lambda: chain(
        (5, 3),
        layers.GRU(4, reset_after=False, return_sequences=True),
        layers.Bidirectional(layers.GRU(3, recurrent_activation="hard_sigmoid", reset_after=False)),
    ),
    "merge_modes": lambda: chain(
        (4, 3),
        layers.Bidirectional(layers.GRU(2, return_sequences=True), merge_mode="sum"),
        layers.Bidirectional(layers.SimpleRNN(3, return_sequences=True), merge_mode="mul"),
        layers.Bidirectional(layers.LSTM(2), merge_mode="ave"),
    ),
    "seq2seq": seq2seq,
    "decoder_step": decoder_step,
    "both_states": both_states,
}


def input_mask() -> Any:
    x, mask = keras.Input((4, 3)), keras.Input((4,), dtype="bool")
    return keras.Model([x, mask], layers.GRU(2)(x, mask=mask))


# Each with what the refusal has to name.
REFUSED_SEQUENCES: dict[str, tuple[Maker, str]] = {
    "input_mask": (input_mask, "'mask' that no Masking"),
    "masked_queries": (
        lambda: over_words(lambda x: layers.MultiHeadAttention(1, 2)(x, x), layers.GlobalMaxPooling1D()),
        "(GlobalMaxPooling1D) reads masked steps",
    ),
    "tanh_gates": (
        lambda: chain((4, 3), layers.LSTM(2, recurrent_activation="tanh")),
        "recurrent_activation",
    ),
}

if KERAS_2:
    SEQUENCES["masks_multiplied"] = lambda: two_masks(layers.Multiply())
    REFUSED_SEQUENCES["masks_of_frames"] = (
        lambda: chain(
            (3, 4),
            layers.TimeDistributed(layers.Embedding(INDICES, 2, mask_zero=True)),
            layers.TimeDistributed(layers.LSTM(2)),
        ),
        "within each step",
    )
else:
    REFUSED_SEQUENCES["masks_multiplied"] = (lambda: two_masks(layers.Multiply()), "different masks")
