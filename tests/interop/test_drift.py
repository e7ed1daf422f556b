"""Checks the figures of `trainer drift` against NumPy, which works from the files and docs/drift.md alone."""

import csv
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import stats
from support import trainer


def make_table(rows, seed, moved=0.0):
    random = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, 61) ** (1 - moved)
    table = {
        "smooth": random.normal(moved, 1 + moved, rows),
        "spiky": np.where(random.random(rows) < 0.6 - moved / 2, 0, random.gamma(2, 50, rows).round()),
        "flag": (random.random(rows) < 0.95 - moved / 2).astype(float),
        "holes": np.where(random.random(rows) < 0.1 + moved / 2, np.nan, random.random(rows)),
        "few": random.choice(list("abcd"), rows, p=[0.5, 0.3, 0.2 - moved / 4, moved / 4]),
        "many": np.char.add("k", random.choice(60, rows, p=zipf / zipf.sum()).astype(str)),
    }
    return table | {"y": table["smooth"] + random.normal(size=rows)}


def number_bins(old, new):
    present = np.float32(old[~np.isnan(old)])
    edges = np.unique(np.quantile(present, np.arange(1, 10) / 10, method="inverted_cdf"))
    heavy = {edge for edge in edges if np.mean(present == edge) >= 0.1}
    return [
        [
            "gap" if np.isnan(x) else f"={x}" if x in heavy else np.searchsorted(edges, x)
            for x in np.float32(side)
        ]
        for side in (old, new)
    ]


def class_bins(old, new):
    def hashed(name):
        value = 2166136261
        for byte in name.encode():
            value = (value ^ byte) * 16777619 % 2**32
        return (value ^ value >> 16) % 8

    named = {name for name, _ in Counter(old).most_common(20)}
    return [[name if name in named else hashed(name) for name in side] for side in (old, new)]


def psi_and_bins(old, new):
    counts, total = (Counter(old), Counter(new)), 0
    for key in (keys := {*old, *new}):
        p, q = counts[0][key] / len(old), counts[1][key] / len(new)
        p, q = p or min(max(0.5 / len(old), 1e-4), q), q or min(max(0.5 / len(new), 1e-4), p)
        total += (q - p) * np.log(q / p)
    return total, len(keys)


class Drift(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, table):
        with (self.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])
        return self.folder / name

    def fit(self, table):
        self.write("old.csv", table)
        config = self.folder / "model.yaml"
        config.write_text(
            "data: {train: old.csv, target: y}\nmodel: [dense: auto]\ntraining: {folds: 2, epochs: 1}"
        )
        trainer("fit", config, "--threads", 1)
        return lambda new: trainer("drift", config, self.write("new.csv", new))

    def test_figures(self):
        old = make_table(4000, 0)
        drift = self.fit(old)
        for rows, moved in ((3000, 0.0), (3000, 0.2), (300, 0.7), (25, 0.7)):
            new = make_table(rows, 1, moved)
            result = drift(new)
            self.assertEqual(set(result["columns"]), set(old) - {"y"})
            for name, ours in result["columns"].items():
                before, now = old[name], new[name]
                if before.dtype.kind == "f":
                    psi, bins = psi_and_bins(*number_bins(before, now))
                    outside = (now < np.nanmin(before)) | (now > np.nanmax(before))
                    shares = {"missing": np.isnan(now), "unseen": 0, "out_of_range": outside}
                else:
                    psi, bins = psi_and_bins(*class_bins(before, now))
                    shares = {"missing": 0, "unseen": ~np.isin(now, before), "out_of_range": 0}
                self.assertAlmostEqual(ours["raw_psi"], psi, places=10, msg=name)
                chance = stats.chi2.isf(1e-4, bins - 1) * (1 / len(before) + 1 / rows)
                self.assertAlmostEqual(ours["chance_psi"] / chance, 1, delta=0.08, msg=name)
                self.assertEqual(ours["psi"], ours["raw_psi"] if psi > ours["chance_psi"] else 0)
                for figure, cells in shares.items():
                    self.assertAlmostEqual(ours[figure], np.mean(cells), places=12, msg=f"{name}.{figure}")
            for figure in ("psi", "missing", "unseen", "out_of_range"):
                self.assertEqual(
                    result["metrics"][figure], max(c[figure] for c in result["columns"].values())
                )

    def test_small_samples_of_the_same_population_pass(self):
        drift = self.fit(make_table(4000, 0))
        results = [drift(make_table(rows, seed)) for rows in (5, 20, 60) for seed in range(1, 21)]
        raw = [max(column["raw_psi"] for column in result["columns"].values()) for result in results]
        self.assertGreater(np.mean(np.array(raw) > 0.25), 0.5)
        self.assertEqual(max(result["metrics"]["psi"] for result in results), 0)

    def test_a_sampled_profile_gives_nearly_the_same(self):
        old, new = make_table(100_000, 0), make_table(5000, 1, 0.5)
        columns = self.fit(old)(new)["columns"]
        for name in ("smooth", "spiky", "flag", "holes"):
            psi, _ = psi_and_bins(*number_bins(old[name], new[name]))
            self.assertAlmostEqual(columns[name]["psi"] / psi, 1, delta=0.1, msg=name)
        outside = (new["smooth"] < old["smooth"].min()) | (new["smooth"] > old["smooth"].max())
        self.assertEqual(columns["smooth"]["out_of_range"], outside.mean())
