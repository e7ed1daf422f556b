"""Real backbones, which it downloads, against what others compute. TORCH_FEATURES adds every family."""

import csv
import json
import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from support import Graph, read_arrays, trainer, write_arrays
from tokenizers import Tokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FEATURES = os.environ.get("TORCH_FEATURES")
SHARE_OF_SPREAD = 1e-3


class Pretrained(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def fit(self, backbone: str, table: Path, columns: str = "") -> Path:
        """Both outputs of a frozen backbone, as the layers `pooled` and `sequence`."""
        config = self.folder / "model.yaml"
        config.write_text(f"""
            data: {{train: '{table}', input: x, target: y, columns: {{{columns}}}}}
            model:
              - pretrained: {{name: sequence, model: {backbone}, trainable: false, output: sequence}}
              - global_max_pool: {{name: largest}}
              - pretrained: {{name: pooled, model: {backbone}, trainable: false, from: x, shares: sequence}}
              - add: [pooled, largest]
              - dense: auto
            training: {{epochs: 1}}
            keep_runs: 1
        """)
        trainer("fit", config, "--restart")
        return self.folder / "runs/model/model.h5"

    def features(self, model: Path, table: Path, layer: str) -> np.ndarray:
        with mock.patch.dict(os.environ, HF_HUB_CACHE=str(self.folder / "empty"), HF_HUB_OFFLINE="1"):
            trainer("predict", model, table, "--layer", layer, "-o", self.folder / "features.h5")
        return read_arrays(self.folder / "features.h5")[layer]

    def assert_same_features(self, found: np.ndarray, wanted: np.ndarray) -> float:
        """Returns the largest difference, in standard deviations of the features."""
        self.assertEqual(found.shape, wanted.shape)
        np.testing.assert_array_equal(np.isnan(found), np.isnan(wanted))
        share = float(np.nanmax(np.abs(found - wanted)) / np.nanstd(wanted))
        self.assertLess(share, SHARE_OF_SPREAD)
        return share

    def test_minilm_equals_its_published_onnx_graph(self) -> None:
        texts = ["Where is my new card?", "Crème brûlée in 東京 costs $5.00", "No."]
        table = self.folder / "texts.csv"
        with table.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("x", "y"), *zip(texts, range(3), strict=True)])
        tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
        tokenizer.enable_padding()
        encodings = tokenizer.encode_batch(texts)
        ids, real = np.array([e.ids for e in encodings]), np.array([e.attention_mask for e in encodings])
        session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
        states = session.run(None, {"input_ids": ids, "attention_mask": real, "token_type_ids": 0 * ids})[0]
        states[real == 0] = np.nan

        model = self.fit(MINILM, table)
        self.assert_same_features(self.features(model, table, "sequence"), states)
        self.assert_same_features(self.features(model, table, "pooled"), np.nanmean(states, axis=1))

    def test_a_resnet_exports_and_quantizes_without_the_hub(self) -> None:
        images = np.random.default_rng(0).normal(size=(8, 40, 40, 3)).astype(np.float32)
        table = write_arrays(self.folder / "images.h5", {"x": images, "y": images[:, 0, 0, 0]})
        model = self.fit("timm/resnet18.a1_in1k", table)
        with mock.patch.dict(os.environ, HF_HUB_CACHE=str(self.folder / "empty"), HF_HUB_OFFLINE="1"):
            trainer("export", model, "-o", self.folder / "model.onnx")
            trainer("predict", model, table, "-o", self.folder / "ours.h5")
            trainer(
                "quantize",
                model,
                "--data",
                table,
                "--tolerance",
                "absolute: 100",
                "-o",
                self.folder / "int8.h5",
            )
        theirs = Graph(self.folder / "model.onnx").run({"x": images})["y"]
        self.assert_same_features(np.squeeze(theirs), np.squeeze(read_arrays(self.folder / "ours.h5")["y"]))
        exact, rounded = (self.features(file, table, "pooled") for file in (model, self.folder / "int8.h5"))
        self.assertGreater(np.corrcoef(exact.ravel(), rounded.ravel())[0, 1], 0.95)

    @unittest.skipUnless(FEATURES, "TORCH=1 compares with timm and Transformers")
    def test_every_family_equals_timm_and_transformers(self) -> None:
        folder = Path(FEATURES).resolve()
        for case in json.loads((folder / "cases.json").read_text()):
            with self.subTest(case["features"]):
                table = folder / case["table"]
                columns = f"x: {{type: image, size: {case['size']}}}" if case["size"] else ""
                model = self.fit(case["model"], table, columns)
                for layer, wanted in np.load(folder / case["features"]).items():
                    share = self.assert_same_features(self.features(model, table, layer), wanted)
                    print(
                        f"\n  {case['model']}, {case['table']}, {layer}: {share:.1e}", end="", file=sys.stderr
                    )
