"""Checks that `export --raw` answers in ONNX Runtime as `predict` does, on clean and awkward cells."""

import csv
import tempfile
import unittest
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from support import Graph, assert_close, predict, trainer

ROWS = 400
DENSE = "[dense: {units: 16, activation: tanh}, dense: auto]"
GAPS = ["", "NA", "na", "N/a", "nan", "NULL", "?", "#N/A", " NA ", "-999", "-999.0", "n.d.", "N.D."]
NUMBERS = ["", "-999", "0", "-0", "1e-300", "2.5", "10", "-1", "-0.5", "1e9", "-1e9", "3e38", "4e38", "1e300"]
CODES = ["3", "3.0", "+3", "03", "3e0", "30e-1", " 3 ", "-0", "0.50", ".5", "007", "7", "1e999", "x", "3x"]
WORDS = ["red", "Red", " red", "red  ", "dark red", "dark  red", "dark\u00a0red", "\u00a0red", "grün", "new"]


def make_table(rows=ROWS):
    random = np.random.default_rng(0)
    a, b = random.normal(size=rows), random.gamma(2, 3, rows)
    shop, size = random.integers(30, size=rows), random.integers(6, size=rows)
    table = {
        "a": np.where(random.random(rows) < 0.1, "", a.round(2).astype(str)),
        "b": b.round(1).astype(str),
        "size": size.astype(str),
        "shop": np.where(random.random(rows) < 0.1, "NA", np.char.add("s", shop.astype(str))),
        "colour": random.choice(["red", "dark red", "grün", "R", ""], rows),
        "code": random.choice(["0", "0.5", "3", "7", "12", "-999"], rows),
        "mixed": random.choice(["3", "3.0", "007", "7", "x"], rows),
        "y": (a + b / 3 + shop % 2 * 2 + size * (shop % 3) + random.normal(size=rows)).round(2),
    }
    table["kind"] = np.array(list("xyz"))[np.digitize(table["y"], [3, 7])]
    return {name: list(map(str, cells)) for name, cells in table.items()}


def varied(table, cells):
    """The first rows as they are, and then with each of the cells in turn in its column."""
    changes = [(None, None)] * 40 + [(name, cell) for name, some in cells.items() for cell in some]
    return {
        name: [cell if name == changed else column[row % 40] for row, (changed, cell) in enumerate(changes)]
        for name, column in table.items()
    }


def moments(rows):
    random = np.random.default_rng(1)
    seconds = random.integers(0, 58 * 365 * 86400, rows)
    edges = [datetime(2000, 2, 29), datetime(2023, 12, 31, 23, 59, 59), datetime(1969, 3, 1, 12, 0, 30)]
    return edges + [datetime(1969, 1, 1) + timedelta(seconds=int(s)) for s in seconds[len(edges) :]]


class Raw(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.config, self.model = self.folder / "model.yaml", self.folder / "runs/model/model.h5"

    def write(self, name, table, delimiter=","):
        with (self.folder / name).open("w", newline="") as file:
            rows = [list(table), *zip(*table.values(), strict=True)]
            csv.writer(file, delimiter=delimiter).writerows(rows)
        return self.folder / name

    def fit(self, table, data, model=DENSE, training="epochs: 3", delimiter=","):
        self.write("table.csv", table, delimiter)
        self.config.write_text(
            f"data: {{train: table.csv, {data}}}\nmodel: {model}\ntraining: {{{training}}}"
        )
        trainer("fit", self.config, "--threads", 1, "--restart")

    def export(self, model=None):
        trainer("export", model or self.model, "--raw", "-o", self.folder / "raw.onnx")
        graph = Graph(self.folder / "raw.onnx")
        self.assertLessEqual({node.domain for node in graph.nodes}, {"", "ai.onnx.ml"})
        return graph

    def feed(self, graph, table):
        return {
            port["name"]: np.array(table[port["name"]], object)[:, None]
            if port["type"] == "string"
            else np.array([float(cell.replace(",", ".") or "nan") for cell in table[port["name"]]])[:, None]
            for port in graph.described("inputs")
        }

    def assert_agrees(self, table, unanswered=0, model=None, delimiter=","):
        graph = self.export(model)
        ours, feed = (
            predict(model or self.model, self.write("new.csv", table, delimiter)),
            self.feed(graph, table),
        )
        for name, found in graph.run(feed).items():
            wanted = ours.get(f"{name}.probabilities", ours[name]).reshape(found.shape)
            blank = np.isnan(wanted).any(axis=1)
            self.assertEqual(blank.sum(), unanswered)
            np.testing.assert_array_equal(np.isnan(found).all(axis=1), blank)
            assert_close(found[~blank], wanted[~blank], 1e-4 * max(1, np.abs(wanted[~blank]).max()))
            for row in range(0, len(found), 7):  # a row alone makes the splits of its strings narrower
                alone = graph.run({port: cells[row : row + 1] for port, cells in feed.items()})[name]
                np.testing.assert_allclose(alone[0], found[row], rtol=1e-4, atol=1e-4)
        return graph

    def test_numbers_bins_and_formulas(self):
        columns = """{
            a: {type: number, scale: robust, fill: median, flag_gaps: true},
            b: {type: number, scale: log1p},
            size: {type: number, scale: minmax, fill: drop, missing: [5]},
            a2: {type: number, from: a, fill: 7},
            left: {type: bins, from: a, edges: [-1, 0, 2.5]},
            right: {type: bins, from: a, edges: [0, 10], closed: right, cumulative: true},
            ratio: {formula: 'min(log(b) / a, 3) - max(abs(a), -size * 2, 1)', flag_gaps: true,
                    scale: robust},
            half: {type: category, formula: 'size / 2', encode: target, missing: [1]}}"""
        inputs = "[a, left, b, size, half, a2, right, ratio]"
        table = make_table()
        self.fit(table, f"input: {inputs}, target: y, csv: {{missing: [-999]}}, columns: {columns}")
        table["size"] = [cell.replace("5", "4") for cell in table["size"]]
        cells = {"a": [*NUMBERS, "inf"], "b": NUMBERS, "size": ["", "5", "2", "2.5"]}
        graph = self.assert_agrees(varied(table, cells), unanswered=9)
        self.assertEqual([port["name"] for port in graph.described("inputs")], ["a", "b", "size"])

    def test_categories_by_every_encoding_and_spelling(self):
        table = make_table()
        cells = {"colour": WORDS + GAPS + ["R", "1", "1.0", "-"], "shop": GAPS + ["s1 ", "s99"]}
        cells |= {"code": CODES + GAPS, "mixed": CODES + GAPS, "size": NUMBERS[:9]}
        models = {
            "one_hot": DENSE,
            "target, pairs: true": DENSE,
            "index": "[embedding: 3, flatten, dense: {units: 8, activation: tanh}, dense: auto]",
        }
        for encode, model in models.items():
            with self.subTest(encode):
                kind = f"type: category, encode: {encode}"
                columns = f"""{{
                    colour: {{{kind}, map: {{R: red, 1: grün, '-': ''}}}}, shop: {{{kind}, max_classes: 20}},
                    code: {{{kind}}}, mixed: {{{kind}}}, key: {{{kind}, from: size}}}}"""
                inputs = "[colour, shop, code, mixed, key" + ("]" if encode == "index" else ", size]")
                data = f"input: {inputs}, target: kind, csv: {{missing: [-999, n.d.]}}, columns: {columns}"
                self.fit(table, data, model, "epochs: 3, folds: 3")
                graph = self.assert_agrees(varied(table, cells))
                types = {port["name"]: port["type"] for port in graph.described("inputs")}
                self.assertEqual(types["code"], "string")
                self.assertEqual(types["size"], "string" if encode == "index" else "float64")

    def test_decimal_commas(self):
        table = {name: [cell.replace(".", ",") for cell in cells] for name, cells in make_table().items()}
        columns = "{code: category, key: {type: category, from: b, encode: target}}"
        self.fit(table, f"input: [b, key, code], target: y, columns: {columns}", delimiter=";")
        self.assert_agrees(varied(table, {"code": ["0,5", "3"]}), delimiter=";")

    def test_dates_in_their_usual_spellings(self):
        def iso(moment, row):
            forms = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.250Z", "%Y/%-m/%-d %-H:%M:%S -05:00"]
            forms += ["%Y-%m-%dT%H:%M+0130", "%Y%m%d", "%Y-%m", "%d %B %Y", "%b %-d, %Y %-I:%M %p", "%b %Y"]
            return moment.strftime([*forms, "%H:%M:%S", "%d-%^b-%y", "%Y-%m-%d %H:%M:%S UTC"][row % 13])

        spellers = {
            "iso": (iso, ""),
            "europe": (lambda m, row: m.strftime(["%d/%m/%Y %H:%M", "%-d.%-m.%y"][row % 2]), ""),
            "america": (lambda m, _: m.strftime("%-m/%-d/%Y %I:%M:%S %p"), "encode: cyclic"),
            "clock": (lambda m, _: m.strftime("%H.%M.%S"), ""),
            "stated": (lambda m, _: m.strftime("%y-%m-%d"), "format: year_first"),
            "packed": (lambda m, _: m.strftime("%d%m%Y %H%M"), "format: '%d%m%Y %H%M'"),
            "unix": (lambda m, _: str((m - datetime(1970, 1, 1)).total_seconds() + 0.5), "format: '%s'"),
            "sheet": (lambda m, _: str((m - datetime(1899, 12, 30)) / timedelta(1)), "format: excel"),
        }
        table = {
            name: [spell(m, row) for row, m in enumerate(moments(ROWS))]
            for name, (spell, _) in spellers.items()
        }
        table["y"] = make_table()["y"]
        parts = "parts: [month, day, weekday, hour, quarter_hour, minute, time, time_of_year]"
        columns = ", ".join(
            f"{name}: {{type: datetime, {parts}, {more}}}" for name, (_, more) in spellers.items()
        )
        self.fit(table, f"target: y, columns: {{{columns}}}")
        self.assert_agrees(table)
        cells = {
            "iso": [
                "",
                "NA",
                " 2024-02-29 ",
                "1900-02-28 23:59",
                "2400-12-31",
                "2023-02-29",
                "soon",
                "2020-13-01",
            ]
        }
        cells |= {"europe": ["31/04/2020", "?"], "unix": ["", "-1", "1e12"], "sheet": ["", "-1"]}
        self.assert_agrees(varied(table, cells), unanswered=6)

    def test_what_init_writes_and_its_int8_model(self):
        table = make_table(2500)
        table["day"] = [moment.strftime("%Y-%m-%d") for moment in moments(2500)]
        del table["y"]
        written = trainer("init", self.write("table.csv", table), "--target", "kind")["config"]
        self.config.write_text(written)
        self.assertIn("type: datetime", written)
        trainer("fit", self.config, "--threads", 1, "--set", "training.epochs=2", "--set", "training.folds=3")
        awkward = varied(table, {"a": NUMBERS, "shop": GAPS + WORDS, "mixed": CODES, "day": GAPS[:9]})
        self.assert_agrees(awkward, unanswered=2)
        small = self.folder / "int8.h5"
        trainer("quantize", self.model, "--metric=loss", "--tolerance=absolute: 100", "-o", small)
        self.assert_agrees(varied(table, {}), model=small)

    def test_several_inputs_quantiles_and_a_reduction(self):
        model = """[embedding: {name: looked_up, from: keys, units: 4}, global_average_pool: {name: pooled},
            concatenate: {from: [pooled, amounts]}, dense: {units: 8, activation: tanh}, dense: auto]"""
        columns = "{shop: {type: category, encode: index}, colour: {type: category, encode: index}}"
        table = make_table()
        data = f"input: {{keys: [shop, colour], amounts: [a, b]}}, target: y, columns: {columns}"
        self.fit(table, data, model, "epochs: 3, folds: 2, loss: {quantile: [0.1, 0.5, 0.9]}")
        graph = self.assert_agrees(varied(table, {"a": ["", "inf"], "shop": ["new"]}), unanswered=1)
        self.assertIn("ReduceMean", {node.op_type for node in graph.nodes})

    def test_cells_that_the_graph_cannot_read_give_no_answer(self):
        table = make_table()
        table["day"] = [moment.strftime("%Y-%m-%d") for moment in moments(ROWS)]
        self.fit(table, "input: [a, colour, day], target: y")
        graph = self.export()
        cells = {"colour": ["\tred"], "day": ["2020-Q1", "01/02/2020", "Monday, 5 May 2020", "-" * 10000]}
        answers = graph.run(self.feed(graph, varied(table, cells)))["y"]
        np.testing.assert_array_equal(np.isnan(answers[:, 0]), np.arange(45) >= 40)
