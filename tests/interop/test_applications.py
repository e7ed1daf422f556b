"""Imports ten of keras.applications, with random weights, and compares with Keras and ONNX Runtime."""

import os
import tempfile
import unittest
from pathlib import Path

import numpy as np
from support import TOLERANCE, Graph, assert_close, predict, trainer, write_arrays

NAMES = [
    "MobileNetV2",
    "MobileNetV3Small",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "ResNet50",
    "ResNet50V2",
    "DenseNet121",
    "Xception",
    "InceptionV3",
    "VGG16",
]
SHAPE = (8, 96, 96, 3)


def save_application(name, path, images):
    """Returns its logits, and how far they move when each pixel moves by its last bit.

    Batch norm first takes the images' statistics, or the logits would hardly depend on them. A deep random
    network then magnifies rounding, in Keras as anywhere.
    """
    os.environ["KERAS_BACKEND"] = "numpy"
    import keras  # reads that variable as it loads

    keras.utils.set_random_seed(0)
    build = getattr(keras.applications, name)
    model = build(weights=None, input_shape=SHAPE[1:], classes=10, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0
    model(images, training=True)
    model.save(path)
    logits = np.asarray(model(images))
    return logits, np.abs(model(np.nextafter(images, np.float32(256))) - logits).max()


@unittest.skipUnless(os.environ.get("LARGE"), "LARGE=1 runs it")
class Applications(unittest.TestCase):
    def test_predictions_and_exports_are_those_of_keras(self):
        random = np.random.default_rng(0)
        images = (random.uniform(0, 255, SHAPE) * random.uniform(0.3, 1, (8, 1, 1, 3))).astype(np.float32)
        for name in NAMES:
            with self.subTest(name), tempfile.TemporaryDirectory() as scratch:
                theirs, ours, exported = (Path(scratch, file) for file in ("a.keras", "a.h5", "a.onnx"))
                wanted, rounding = save_application(name, theirs, images)
                self.assertGreater(np.ptp(wanted, axis=0).max(), 0.01, "the images must matter")
                trainer("import", theirs, "-o", ours, "--input=x", "--target=y")
                found = predict(ours, write_arrays(Path(scratch, "x.h5"), {"x": images}))["y"]
                trainer("export", ours, "-o", exported)
                graph = Graph(exported)
                (in_runtime,) = graph.run({graph.session.get_inputs()[0].name: images}).values()
                assert_close(found, wanted, TOLERANCE + 4 * rounding)
                assert_close(in_runtime, wanted, TOLERANCE + 4 * rounding)
