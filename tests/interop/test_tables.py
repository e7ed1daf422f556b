"""Checks metrics, losses and calibration against scikit-learn, and exports of folds in ONNX Runtime."""

import csv
import tempfile
import unittest
from pathlib import Path

import numpy as np
from sklearn import linear_model, metrics
from support import Graph, assert_close, predict, trainer

ROWS = 900
CLASSIFIER = "[dense: {units: 8, activation: tanh}, dense: auto]"


def make_table():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, ROWS))
    mean = np.exp(1 + 0.5 * a - 0.3 * b)
    return {
        "a": a.round(1),
        "b": b.round(0),
        "shop": np.array([f"s{i}" for i in random.integers(40, size=ROWS)]),
        "w": random.integers(0, 5, ROWS) * (1.5 + np.sign(a)),
        "two": np.where(a + random.logistic(size=ROWS) > 1, "yes", "no"),
        "three": np.array(list("xyz"))[np.digitize(a + b + random.normal(size=ROWS), [-1, 1.5])],
        "count": random.poisson(mean),
        "claim": random.poisson(mean / 4) * random.gamma(2, 50, ROWS).round(),
    }


class Tables(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder, self.table = Path(scratch.name), make_table()
        self.source, self.config = self.folder / "table.csv", self.folder / "model.yaml"
        self.model = self.folder / "runs/model/model.h5"
        with self.source.open("w", newline="") as file:
            csv.writer(file).writerows([list(self.table), *zip(*self.table.values(), strict=True)])

    def fit(self, data, model, training):
        self.config.write_text(
            f"data: {{train: table.csv, {data}}}\nmodel: {model}\ntraining: {{{training}}}"
        )
        summary = trainer("fit", self.config, "--threads", 1)
        return summary["metrics"], predict(self.model, self.source)

    def scored(self, target, weighted, model, training):
        data = f"input: [a, b], target: {target}, test: table.csv" + (", weight: w" if weighted else "")
        scores, answers = self.fit(data, model, training)
        return scores, answers, self.table[target], {"sample_weight": self.table["w"] if weighted else None}

    def assert_scores(self, ours, theirs):
        for name, value in theirs.items():
            self.assertAlmostEqual(ours[f"test_{name}"] / value, 1, delta=2e-5, msg=name)

    def test_metrics_of_two_classes(self):
        listed = "metrics: [accuracy, balanced_accuracy, f1, auc, average_precision, brier]"
        for weighted in (False, True):
            ours, answers, truth, weight = self.scored("two", weighted, CLASSIFIER, listed)
            chance, given, truth = (
                answers["two.probabilities"][:, 1],
                answers["two"] == b"yes",
                truth == "yes",
            )
            theirs = {
                "loss": metrics.log_loss(truth, chance, **weight),
                "accuracy": metrics.accuracy_score(truth, given, **weight),
                "balanced_accuracy": metrics.balanced_accuracy_score(truth, given, **weight),
                "f1": metrics.f1_score(truth, given, **weight),
                "auc": metrics.roc_auc_score(truth, chance, **weight),
                "average_precision": metrics.average_precision_score(truth, chance, **weight),
                "brier": metrics.brier_score_loss(truth, chance, **weight),
            }
            self.assert_scores(ours, theirs)

    def test_metrics_of_three_classes_by_members_together(self):
        for weighted in (False, True):
            training = "metrics: [balanced_accuracy, f1, brier], folds: 3"
            ours, answers, truth, weight = self.scored("three", weighted, CLASSIFIER, training)
            chances, given = answers["three.probabilities"], answers["three"].astype(str)
            theirs = {
                "loss": metrics.log_loss(truth, chances, **weight),
                "balanced_accuracy": metrics.balanced_accuracy_score(truth, given, **weight),
                "f1": metrics.f1_score(truth, given, average="macro", **weight),
                "brier": metrics.brier_score_loss(truth, chances, **weight),
            }
            self.assert_scores(ours, theirs)

    def test_linear_models_reach_the_optimum_of_their_loss(self):
        converging = f"optimizer: {{adam: 0.05}}, schedule: cosine, batch_size: {ROWS}, epochs: 600"
        cases = {
            "mse": ("count", linear_model.LinearRegression()),
            "poisson": ("count", linear_model.PoissonRegressor(alpha=0, tol=1e-9)),
            "{tweedie: 1.3}": ("claim", linear_model.TweedieRegressor(power=1.3, alpha=0, tol=1e-9)),
        }
        inputs = np.c_[self.table["a"], self.table["b"]]
        for loss, (target, peer) in cases.items():
            with self.subTest(loss):
                training = f"loss: {loss}, metrics: [rmse, mae, r2], {converging}"
                ours, answers, truth, weight = self.scored(target, True, "[dense: auto]", training)
                theirs = peer.fit(inputs, truth, **weight).predict(inputs)
                np.testing.assert_allclose(answers[target], theirs, rtol=2e-3, atol=2e-3)
                scores = {
                    "rmse": metrics.root_mean_squared_error(truth, answers[target], **weight),
                    "mae": metrics.mean_absolute_error(truth, answers[target], **weight),
                    "r2": metrics.r2_score(truth, answers[target], **weight),
                }
                if "tweedie" in loss:
                    scores["loss"] = metrics.mean_tweedie_deviance(truth, theirs, power=1.3, **weight)
                self.assert_scores(ours, scores)

        training = f"loss: {{quantile: 0.8}}, {converging}"
        ours, answers, truth, weight = self.scored("claim", True, "[dense: auto]", training)
        best = linear_model.QuantileRegressor(quantile=0.8, alpha=0).fit(inputs, truth, **weight)
        least = metrics.mean_pinball_loss(truth, best.predict(inputs), alpha=0.8, **weight)
        self.assertAlmostEqual(ours["test_pinball"] / least, 1, delta=1e-3)

    def test_deviance_and_pinball(self):
        training = "loss: poisson, metrics: [poisson_deviance]"
        ours, answers, truth, weight = self.scored("count", True, CLASSIFIER, training)
        deviance = metrics.mean_poisson_deviance(truth, answers["count"], **weight)
        self.assert_scores(ours, {"poisson_deviance": deviance})

        training = "loss: {quantile: [0.1, 0.5, 0.9]}, folds: 2"
        ours, answers, truth, weight = self.scored("claim", True, CLASSIFIER, training)
        losses = [
            metrics.mean_pinball_loss(truth, answers[f"claim.q{level}"], alpha=level / 100, **weight)
            for level in (10, 50, 90)
        ]
        covered = (answers["claim.q10"] <= truth) & (truth <= answers["claim.q90"])
        coverage = np.average(covered, weights=weight["sample_weight"])
        self.assert_scores(ours, {"pinball": np.mean(losses), "coverage": coverage})

    def test_calibration_is_logistic_regression_on_the_logits(self):
        data = "input: [a, b], target: two, validation: table.csv"
        training = "class_weight: balanced, epochs: 2"
        before = self.fit(data, CLASSIFIER, training)[1]["two.probabilities"][:, 1]
        after = self.fit(data, CLASSIFIER, f"{training}, calibrate: true")[1]["two.probabilities"][:, 1]
        logits = np.log(before / (1 - before))[:, None]
        theirs = linear_model.LogisticRegression(C=1e6).fit(logits, self.table["two"]).predict_proba(logits)
        self.assertGreater(np.abs(before - theirs[:, 1]).max(), 0.2)
        assert_close(after, theirs[:, 1], 0.03)  # ours has a weak prior

    def test_members_export_as_one_graph(self):
        data = "input: [a, b, shop], columns: {shop: {type: category, encode: target}}, test: table.csv"
        model = "[number_embedding: 4, column_scale, dense: {units: 8, activation: relu}, dense: auto]"
        cases = {
            "three": "calibrate: true",
            "count": "loss: poisson",
            "claim": "loss: {quantile: [0.2, 0.9]}",
        }
        for target, training in cases.items():
            self.fit(f"{data}, target: {target}", model, f"folds: 3, epochs: 2, {training}")
            small = self.folder / "int8.h5"
            trainer("quantize", self.model, "--metric=loss", "--tolerance=absolute: 100", "-o", small)
            shown = trainer("preview", self.config, "--split", "test", "--rows", "all")
            inputs = {"input": np.array(shown["examples"], np.float32)[:, :-1]}
            for stored in (self.model, small):
                with self.subTest(f"{target} of {stored.name}"):
                    trainer("export", stored, "-o", self.folder / "model.onnx")
                    ours, theirs = predict(stored, self.source), Graph(self.folder / "model.onnx").run(inputs)
                    self.assertEqual(len(theirs), 3 if target == "claim" else 1)
                    for name, values in theirs.items():
                        wanted = ours.get(f"{name}.probabilities", ours[name])
                        assert_close(values, wanted, 1e-4 * max(1, np.abs(wanted).max()))
