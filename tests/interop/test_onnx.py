"""Trains the models of onnx_models.py for a moment, exports them, and runs the exports in ONNX Runtime."""

import re
import tempfile
import unittest
from pathlib import Path

import numpy as np
from onnx_models import DECODERS, PREDICTORS, ROWS, Case, make_table, write_config
from support import ROOT, TOLERANCE, Arrays, Graph, assert_close, predict, trainer, write_arrays
from test_forecasts import CASES as FORECASTS

BATCH_SIZES = (1, 7)
PRODUCTS = {"Gemm", "MatMul", "Conv", "LSTM", "GRU"}
UNROUNDED_STATE = 0.02  # in int8 we round a cell's state at every step, which ONNX's LSTM and GRU cannot do


def encoded_inputs(config: Path, graph: Graph) -> Arrays:
    """From `trainer preview`, which leaves padding empty. It is filled with a value that must not matter."""
    shown = trainer("preview", config, "--rows", "all")
    values, names = np.array(shown["examples"], float), np.array(shown["columns"])
    inputs = {}
    for port in graph.described("inputs"):
        if port["shape"] == ["batch"]:
            continue
        cells = values[:, [re.split("[.=]", name)[0] == port["name"] for name in names]]
        cells = cells.reshape(ROWS, *[size if isinstance(size, int) else -1 for size in port["shape"][1:]])
        inputs[port["name"]] = np.nan_to_num(cells, nan=4).astype(port["type"])
        if "lengths" in port:
            real = ~np.isnan(cells.reshape(ROWS, cells.shape[1], -1)[:, :, 0])
            inputs[port["lengths"]] = real.sum(axis=1, dtype=np.int32)
    return inputs


def batches(graph: Graph, inputs: Arrays, size: int) -> list[Arrays]:
    """Each is cut to its own longest sequence, so the time axis varies as well."""
    cut = []
    for first in range(0, ROWS, size):
        batch = {name: values[first : first + size] for name, values in inputs.items()}
        for port in graph.described("inputs"):
            if "lengths" in port:
                batch[port["name"]] = batch[port["name"]][:, : batch[port["lengths"]].max()]
        cut.append(batch)
    return cut


def run_in_batches(graph: Graph, inputs: Arrays, size: int, name: str, like: np.ndarray) -> np.ndarray:
    parts = [graph.run(batch)[name] for batch in batches(graph, inputs, size)]
    if like.ndim > 2:
        parts = [np.pad(part, [(0, 0), (0, like.shape[1] - part.shape[1]), (0, 0)]) for part in parts]
    return np.concatenate(parts)


def decode_greedily(encoder: Graph, step: Graph, inputs: Arrays) -> list[str]:
    decoder = encoder.described("decoder")
    feed = encoder.run(inputs)
    tokens = [np.full(len(next(iter(inputs.values()))), decoder["start_token"], np.int32)]
    for _ in range(decoder["max_length"]):
        given = step.run({"token": tokens[-1], **feed})
        feed.update({taken: given[name] for taken, name in decoder["state"].items()})
        tokens.append(given["log_probabilities"].argmax(axis=1).astype(np.int32))
    rows = [[*row[1:], decoder["end_token"]] for row in np.transpose(tokens)]
    return [
        " ".join(decoder["vocabulary"][t] for t in row[: row.index(decoder["end_token"])]) for row in rows
    ]


class Export(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.table = write_arrays(self.folder / "table.h5", make_table())
        self.config, self.onnx = self.folder / "model.yaml", self.folder / "model.onnx"

    def train(self, case: Case, steps: int = 4) -> Path:
        self.config.write_text(write_config(case, steps))
        trainer("fit", self.config, "--output", self.folder / "out", "--restart")
        return self.folder / "out/model.h5"

    def quantize(self, model: Path) -> Path:
        small = self.folder / "int8.h5"
        trainer(
            "quantize", model, "--data", self.table, "--metric=loss", "--tolerance=absolute: 100", "-o", small
        )
        return small

    def export(self, model: Path, *flags: str, optimised: bool = True) -> Graph:
        trainer("export", model, "-o", self.onnx, *flags)
        return Graph(self.onnx, optimised)

    def compare(self, model: Path, graph: Graph, tolerance: float = TOLERANCE) -> None:
        inputs, ours = encoded_inputs(self.config, graph), predict(model, self.table)
        for port in graph.described("outputs"):
            wanted = np.nan_to_num(ours.get(port["name"] + ".probabilities", ours[port["name"]]))
            if "classes" in port and port["shape"][1] == 1:
                wanted = wanted[:, 1]
            for size in BATCH_SIZES:
                assert_close(run_in_batches(graph, inputs, size, port["name"], wanted), wanted, tolerance)

    def compare_sentences(self, model: Path, encoder: Graph, may_differ: int = 0) -> None:
        step = Graph(self.folder / encoder.described("decoder")["step_file"])
        inputs = encoded_inputs(self.config, encoder)
        ours = [sentence.decode() for sentence in predict(model, self.table)["reversed"]]
        self.assertGreater(len(set(ours)), ROWS // 3)
        for size in BATCH_SIZES:
            decoded = [decode_greedily(encoder, step, batch) for batch in batches(encoder, inputs, size)]
            differing = [pair for pair in zip(sum(decoded, []), ours, strict=True) if pair[0] != pair[1]]
            self.assertLessEqual(len(differing), may_differ, differing)

    def test_the_cases_use_every_layer(self) -> None:
        layers = re.findall(r"^ +X\((\w+)\)", (ROOT / "engine/layers/registry.c").read_text(), re.MULTILINE)
        models = [case.layers for case in [*PREDICTORS.values(), *DECODERS.values()]]
        models += [model for _, model, _ in FORECASTS.values()]
        used = re.findall(r"\w+", " ".join(models))
        self.assertIn("dense", layers)
        self.assertEqual(set(layers) - set(used), set())

    def test_predictions_are_ours(self) -> None:
        for name, case in PREDICTORS.items():
            with self.subTest(name):
                model = self.train(case)
                self.compare(model, self.export(model))

    def test_greedy_decoding_gives_our_sentences(self) -> None:
        for name, case in DECODERS.items():
            with self.subTest(name):
                model = self.train(case, steps=40)
                self.compare_sentences(model, self.export(model))

    def test_external_data_changes_nothing(self) -> None:
        model = self.train(Case("vector", "three", "dense: {units: 300, activation: tanh}, dense: auto"))
        self.compare(model, self.export(model, "--external-data"))
        self.assertGreater(Path(f"{self.onnx}.data").stat().st_size, 4 * 300 * 9)

    def test_int8_is_written_as_qdq_and_predicts_as_ours(self) -> None:
        for name, case in PREDICTORS.items():
            with self.subTest(name):
                model = self.quantize(self.train(case))
                graph = self.export(model)
                makers = {node.output[0]: node.op_type for node in graph.nodes}
                products = [node for node in graph.nodes if node.op_type in PRODUCTS]
                self.assertIn(
                    ["DequantizeLinear"] * 2, [[makers.get(x) for x in n.input[:2]] for n in products]
                )
                has_state = any(node.op_type in ("LSTM", "GRU") for node in products) and name != "one step"
                tolerance = UNROUNDED_STATE if has_state else TOLERANCE
                self.compare(model, graph, tolerance)
                # Unoptimised, because ONNX Runtime's integer kernels may saturate on signed weights.
                self.compare(model, self.export(model, "--signed-weights", optimised=False), tolerance)

    def test_int8_decoding_gives_our_sentences_but_for_close_calls(self) -> None:
        for name, case in DECODERS.items():
            with self.subTest(name):
                model = self.quantize(self.train(case, steps=40))
                self.compare_sentences(model, self.export(model), may_differ=2)
