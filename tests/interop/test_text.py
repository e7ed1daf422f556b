"""Runs exports of a tagger and of a CTC model in ONNX Runtime, and encodes subwords as the manual says."""

import itertools
import tempfile
import unittest
from pathlib import Path

import numpy as np
from support import ROOT, Graph, predict, read_arrays, trainer

SAMPLES = ROOT / "data/samples"


def split_word(word: str, tokens: list[str], merges: list[str]) -> list[str]:
    pieces = ["▁"]
    for character in word:
        known = character in tokens and character != "▁"
        pieces += [character] if known else [f"<0x{byte:02X}>" for byte in character.encode()]
    while True:
        pairs = [" ".join(pair) for pair in itertools.pairwise(pieces)]
        found = [(merges.index(pair), at) for at, pair in enumerate(pairs) if pair in merges]
        if not found:
            return pieces
        _, at = min(found)
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]


class Text(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.model = self.folder / "model.h5"

    def export(self, config: Path, *flags: str) -> Graph:
        trainer("fit", config, "--output", self.folder, "--threads", 1, *flags)
        trainer("export", self.model, "-o", self.folder / "model.onnx")
        return Graph(self.folder / "model.onnx")

    def test_labels_are_ours(self) -> None:
        graph = self.export(ROOT / "configs/tags.yaml")
        vocabulary, classes = (
            graph.described("inputs")[0]["vocabulary"],
            graph.described("outputs")[0]["classes"],
        )
        requests = [
            line.split(",")[0].split() for line in (SAMPLES / "trips.csv").read_text().splitlines()[1:]
        ]
        for words, ours in zip(requests, predict(self.model, SAMPLES / "trips.csv")["labels"], strict=True):
            tokens = np.array([[vocabulary.index(word) for word in words]], np.int32)
            given = graph.run({"request": tokens, "request_lengths": np.array([len(words)], np.int32)})
            self.assertEqual(" ".join(classes[i] for i in given["labels"][0].argmax(axis=1)), ours.decode())

    def test_greedy_ctc_gives_our_words(self) -> None:
        graph = self.export(ROOT / "configs/glosses.yaml")
        port, data = graph.described("outputs")[0], read_arrays(SAMPLES / "gestures.h5")
        given = graph.run({"video": data["video"].astype(np.float32), "video_lengths": data["length"]})[
            "glosses"
        ]
        sentences = predict(self.model, SAMPLES / "gestures.h5")["glosses"]
        for steps, length, ours in zip(given, data["length"], sentences, strict=True):
            np.testing.assert_allclose(steps[:length].sum(axis=1), 1, atol=1e-5)
            path = [token for token, _ in itertools.groupby(steps[:length].argmax(axis=1))]
            words = [port["vocabulary"][token] for token in path if token != port["blank_token"]]
            self.assertEqual(" ".join(words), ours.decode())

    def test_the_metadata_is_enough_to_encode_subwords(self) -> None:
        sentence = "there will be rainbows in the north▁west ☃"
        (self.folder / "new.csv").write_text(f"request,labels\n{sentence},O\n", encoding="utf-8")
        config = ROOT / "configs/tags.yaml"
        settings = [
            "data.columns={request: {type: text, tokenize: bpe}, labels: text}",
            f"data.test={self.folder / 'new.csv'}",
            "model=[embedding: 4, decoder: {units: 4, max_length: 2}]",
            "training={epochs: 1}",
            "expect=[]",
        ]
        flags = [f"--set={setting}" for setting in settings]
        graph = self.export(config, *flags)
        learned = graph.described("preprocessing")["inputs"][0]["columns"][0]["learned"]
        vocabulary = graph.described("inputs")[0]["vocabulary"]
        pieces = [
            p for word in sentence.split() for p in split_word(word, learned["tokens"], learned["merges"])
        ]
        ours = trainer("preview", config, "--split", "test", *flags)["examples"][0]
        self.assertEqual([vocabulary.index(piece) for piece in pieces], ours[: len(pieces)])
