"""Trains the model with two inputs on synthetic data, and saves it as a SavedModel with some unseen rows.

Run it with Keras 2, and a folder to write into.
"""

import sys
from pathlib import Path

import h5py
import keras
import numpy as np
from keras_models import two_inputs

NOISE = 0.3


def make_rows(count: int, random: np.random.Generator) -> tuple[list[np.ndarray], np.ndarray]:
    """The amount is the brightness of a square in the image, plus the rise of the series, plus noise."""
    images = random.normal(0, 0.1, (count, 8, 8, 2)).astype(np.float32)
    series = random.normal(0, 0.7, (count, 6, 3)).astype(np.float32)
    brightness = random.uniform(0, 3, count)
    for image, level, (top, left) in zip(images, brightness, random.integers(1, 5, (count, 2)), strict=True):
        image[top : top + 3, left : left + 3, 0] += level
    amounts = brightness + series[:, -1, 0] - series[:, -3, 0] + random.normal(0, NOISE, count)
    return [images, series], amounts[:, None].astype(np.float32)


def save_trained(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    model, random = two_inputs(), np.random.default_rng(0)
    model.compile(keras.optimizers.Adam(0.01), "mean_squared_error")
    model.fit(*make_rows(8000, random), batch_size=128, epochs=12, verbose=0)
    model.save(str(folder / "trained.saved"), save_format="tf", save_traces=False, include_optimizer=False)
    inputs, amounts = make_rows(100, random)
    with h5py.File(folder / "trained.data.h5", "w") as file:
        file["frames"], file["readings"] = inputs
        file["amount"], file["keras"] = amounts, model.predict(inputs, verbose=0)


if __name__ == "__main__":
    save_trained(Path(sys.argv[1]))
