"""Imports the models that keras_models.py saved, and compares what trainer makes of them with Keras.

KERAS_MODELS names the folders, one for each version of Keras.
"""

import io
import json
import os
import tempfile
import unittest
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from support import Arrays, Graph, assert_close, attempt, predict, read_arrays, trainer


def saved_models(refused: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
    for folder in map(Path, os.environ["KERAS_MODELS"].split()):
        for name, case in json.loads((folder / "cases.json").read_text()).items():
            if bool(case["refusal"]) == refused:
                yield from ((folder / f"{name}.{extension}", case) for extension in case["formats"])


def column_flags(data: Arrays) -> list[str]:
    inputs = [f"--input={name}" for name in data if name.startswith("input_")]
    return inputs + [f"--target=target_{name[6:]}" for name in data if name.startswith("keras_")]


def feed(graph: Graph, data: Arrays, rows: int) -> Arrays:
    """No sequence is padded, so its length is its first axis."""
    ports = [port for port in graph.described("inputs") if port["shape"] != ["batch"]]
    inputs = {}
    for index, port in enumerate(ports):
        inputs[port["name"]] = values = data[f"input_{index}"][:rows].astype(port["type"])
        if "lengths" in port:
            inputs[port["lengths"]] = np.full(rows, values.shape[1], np.int32)
    return inputs


def write_as_on_windows(source: Path, copy: Path) -> None:
    """There Keras 2 joined the names of a layer's group with backslashes."""
    image = io.BytesIO()
    with zipfile.ZipFile(source) as theirs, zipfile.ZipFile(copy, "w") as ours:
        with h5py.File(io.BytesIO(theirs.read("model.weights.h5"))) as old, h5py.File(image, "w") as new:
            names: list[str] = []
            old.visit(names.append)
            for name in (name for name in names if name.endswith("/vars")):
                old.copy(name, new.create_group(name.removesuffix("/vars").replace("/", "\\")))
        ours.writestr("config.json", theirs.read("config.json"))
        ours.writestr("model.weights.h5", image.getvalue())


class Import(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.model = Path(scratch.name) / "model.h5"

    def check_predictions(self, source: Path, data: Arrays, targets: list[str]) -> None:
        predicted = predict(self.model, source)
        for index, target in enumerate(targets):
            assert_close(predicted[target], data[f"keras_{index}"])

    def check_loss(self, source: Path) -> None:
        with h5py.File(source) as file:
            loss = file.attrs.get("loss")
        if loss is not None:
            scored = trainer("eval", self.model, "--data", source, "--threads", 1)
            self.assertAlmostEqual(scored["metrics"]["loss"], loss, delta=1e-4)

    def check_export(self, data: Arrays) -> None:
        trainer("export", self.model, "-o", self.model.with_suffix(".onnx"))
        graph = Graph(self.model.with_suffix(".onnx"))
        for rows in (2, 5):
            for index, values in enumerate(graph.run(feed(graph, data, rows)).values()):
                assert_close(values, data[f"keras_{index}"][:rows])

    def test_names_predictions_loss_and_export_are_those_of_keras(self) -> None:
        for path, case in saved_models(refused=False):
            with self.subTest(str(path)):
                source = path.with_suffix(".data.h5")
                data = read_arrays(source)
                imported = trainer("import", path, "-o", self.model, *column_flags(data))
                self.assertLessEqual(set(case["layers"]), {layer["name"] for layer in imported["layers"]})
                self.check_predictions(source, data, list(imported["targets"]))
                self.check_loss(source)
                self.check_export(data)

    def test_each_model_can_be_trained_further_and_quantized(self) -> None:
        config, small = self.model.with_name("tune.yaml"), self.model.with_name("small.h5")
        for path, case in saved_models(refused=False):
            if path.suffix[1:] != case["formats"][0] or not case["has_kernels"]:
                continue
            with self.subTest(str(path)):
                source = path.with_suffix(".data.h5")
                flags = [flag.replace("target_", "keras_") for flag in column_flags(read_arrays(source))]
                imported = trainer("import", path, "-o", self.model, *flags, "--loss=mse", "--print-config")
                config.write_text(json.dumps(imported["config"]))
                settings = [f"data.train={source}", "training.epochs=2", f"output={config.with_name('run')}"]
                fitted = trainer("fit", config, "--restart", "--threads=1", *(f"--set={s}" for s in settings))
                self.assertEqual(fitted["steps"], 2)
                trainer("quantize", self.model, "--data", source, "--tolerance={absolute: 1}", "-o", small)

    def test_a_file_from_windows_is_read(self) -> None:
        path = Path(os.environ["KERAS_MODELS"].split()[-1]) / "two_inputs.keras"
        source, copy = path.with_suffix(".data.h5"), self.model.with_name("windows.keras")
        write_as_on_windows(path, copy)
        data = read_arrays(source)
        imported = trainer("import", copy, "-o", self.model, *column_flags(data))
        self.check_predictions(source, data, list(imported["targets"]))

    def test_what_cannot_be_honoured_is_refused_by_name(self) -> None:
        for path, case in saved_models(refused=True):
            with self.subTest(str(path)):
                status, result = attempt("import", path, "-o", self.model)
                self.assertEqual(status, 3)
                self.assertIn(case["refusal"], str(result["error"]))
                self.assertFalse(self.model.exists())
