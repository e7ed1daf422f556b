"""Checks that an exported forecast gives in ONNX Runtime what `predict` gives."""

import csv
import datetime
import tempfile
import unittest
from pathlib import Path

import numpy as np
from support import Graph, assert_close, predict, trainer

DAYS, HORIZON = 150, 5
RECIPE = "normalize: seasonal, square_root: true, separate: true"
CASES = {
    "the recipe": (RECIPE, "[forecaster: {units: 16, blocks: 1}]", "refits: 1"),
    "a normalized lstm": ("normalize: true", "[lstm: 8, dense: auto]", ""),
    "a plain window": ("", "[flatten, dense: auto]", ""),
}


def write_sales(path):
    """The smaller store often sells nothing."""
    random = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["store", "day", "price", "units"])
        for store, size in (("small", 0.2), ("large", 50)):
            for day in range(DAYS):
                price = random.choice([1, 2])
                units = random.poisson(size * (1 + day % 7) / price)
                rows.writerow([store, datetime.date(2024, 1, 1) + datetime.timedelta(day), price, units])


class Forecasts(unittest.TestCase):
    def check(self, folder, window, model, training):
        config, sales = folder / "model.yaml", folder / "sales.csv"
        write_sales(sales)
        config.write_text(
            "data: {train: sales.csv, validation: 30, test: sales.csv, target: units, window: {length: 14,"
            f" horizon: {HORIZON}, series: store, order_by: day, every: 1d, known: [price], {window}}}}}\n"
            f"model: {model}\n"
            "training: {loss: {quantile: [0.1, 0.5, 0.9]}, optimizer: {adam: 0.01}, epochs: 5,"
            f" {training}}}"
        )
        trainer("fit", config)
        trainer("export", config, "-o", folder / "model.onnx")
        graph = Graph(folder / "model.onnx")
        shown = np.array(
            trainer("preview", config, "--split", "test", "--rows", "all")["examples"], np.float32
        )
        inputs = {}
        for port in graph.described("inputs"):
            cells, shown = np.split(shown, [np.prod(port["shape"][1:])], axis=1)
            inputs[port["name"]] = cells.reshape(-1, *port["shape"][1:])
        ours, theirs = predict(folder / "runs/model/model.h5", sales), graph.run(inputs)
        self.assertEqual(len(theirs), 4)
        for name, values in theirs.items():
            assert_close(values, ours[name], 1e-4 * np.abs(ours[name]).max())

    def test_exports(self):
        for name, case in CASES.items():
            with self.subTest(name), tempfile.TemporaryDirectory() as folder:
                self.check(Path(folder), *case)
