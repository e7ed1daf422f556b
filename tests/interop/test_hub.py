"""The hub's cache, WordPiece and safetensors against Hugging Face's libraries. It downloads real models."""

import csv
import os
import random
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
from huggingface_hub import hf_hub_download, scan_cache_dir
from safetensors.numpy import load_file, save_file
from support import ROOT, read_arrays, trainer
from tokenizers import Tokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
LONGEST = 1000
TEXTS = [
    "Crème brûlée, NAÏVE façade; Ångström İstanbul ǅ ẞ ΟΔΥΣΣΕΥΣ e\u0301\u0323 ﬁn",
    "東京タワーはガラス製 한국어 漢字混じりtext豈 ไทย हिन्दी العَرَبِيَّة",
    "ok👍 👩\u200d👩\u200d👧 ❤\ufe0f 🇳🇴 1\ufe0f\u20e3 🫠",
    "a\x01b\x0bc\x0cd\x1ce\x7ff\x85g\xadh\u200bi\ufeffj\ufffdk\tl\r\nm\u2007n\u3000o",
    " ".join(letter * count for letter in ("a", "é", "e\u0301") for count in (99, 100, 101, 5000)),
    "[CLS]a[SEP] [sep] [[MASK]] [UNK][PAD] [unused1] [SE\u200bP] ##ing",
    "don't $5.00+x=y ^_^ “quoted” — …",
    "\u200b",
    "unaffable " * LONGEST,
]


def hard_texts() -> list[str]:
    """Those above, their characters mixed, and each code point in a word: under LARGE, of all planes."""
    characters = sorted(set("".join(TEXTS))) + [" "] * 20 + ["[SEP]", "the", "ing"]
    draw = random.Random(0)
    mixtures = ["a" + "".join(draw.choices(characters, k=40)) for _ in range(1000)]
    end = 0x110000 if os.environ.get("LARGE") else 0x30000
    words = [f"a{chr(point)}b" for point in range(1, end) if not 0xD800 <= point < 0xE000]
    return TEXTS + mixtures + [" ".join(words[at : at + 190]) for at in range(0, len(words), 190)]


def write_texts(path: Path, texts: list[str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [("text", "y"), *zip(texts, range(len(texts)), strict=True)]
        )


class Hub(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.config = self.folder / "model.yaml"
        write_texts(self.folder / "train.csv", ["one text", "another text"])

    def ids_of(self, vocabulary: str, options: str, size: int) -> np.ndarray:
        """Through a frozen embedding in which each token's value is its id."""
        save_file(
            {"ids/embeddings": np.arange(size, dtype=np.float32)[:, None]}, self.folder / "ids.safetensors"
        )
        self.config.write_text(f"""
            data:
              train: train.csv
              target: y
              columns:
                text: {{type: text, tokenize: wordpiece, max_length: {LONGEST},
                       vocabulary: {vocabulary}{options}}}
            model: [embedding: {{name: ids, units: 1, trainable: false}}, global_max_pool, dense: auto]
            training: {{epochs: 1, init: {{path: ids.safetensors, partial: true}}}}
        """)
        output = self.folder / "run"
        trainer("fit", self.config, "--output", output, "--restart", "--threads", 1)
        trainer(
            "predict",
            output,
            self.folder / "hard.csv",
            "--layer",
            "ids",
            "-o",
            output / "ids.h5",
            "--threads",
            1,
        )
        return read_arrays(output / "ids.h5")["ids"][..., 0]

    def test_ids_are_those_of_tokenizers(self) -> None:
        texts = hard_texts()
        write_texts(self.folder / "hard.csv", texts)
        for name, file, options in [
            ("bert-base-uncased", "vocab.txt", ", lowercase: true"),
            ("bert-base-uncased", "tokenizer.json", ""),
            ("bert-base-cased", "vocab.txt", ""),
            ("bert-base-multilingual-cased", "tokenizer.json", ""),
        ]:
            with self.subTest(name=name, file=file):
                tokenizer = Tokenizer.from_file(hf_hub_download(f"google-bert/{name}", "tokenizer.json"))
                tokenizer.enable_truncation(LONGEST)
                found = self.ids_of(
                    hf_hub_download(f"google-bert/{name}", file), options, tokenizer.get_vocab_size()
                )
                for text, row in zip(texts, found, strict=True):
                    self.assertEqual(row[~np.isnan(row)].tolist(), tokenizer.encode(text).ids, ascii(text))

    def check_with_cache(self, cache: Path, offline: bool) -> None:
        self.config.write_text(
            f"data: {{train: train.csv, target: y}}\nmodel: [pretrained: {MINILM}, dense: auto]"
        )
        with mock.patch.dict(os.environ, HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE=str(int(offline))):
            trainer("check", self.config)

    def test_each_finds_what_the_other_has_fetched(self) -> None:
        ours, theirs = self.folder / "ours", self.folder / "theirs"
        self.check_with_cache(ours, offline=False)
        scan = scan_cache_dir(ours)
        self.assertEqual((scan.warnings, [repo.repo_id for repo in scan.repos]), ([], [MINILM]))
        for file in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
            found = Path(hf_hub_download(MINILM, file, cache_dir=ours, local_files_only=True))
            fetched = Path(hf_hub_download(MINILM, file, cache_dir=theirs))
            self.assertEqual(found.relative_to(ours), fetched.relative_to(theirs))
            self.assertEqual(found.readlink(), fetched.readlink())
        self.check_with_cache(theirs, offline=True)

    def test_exported_weights_open_in_python(self) -> None:
        trainer(
            "fit", ROOT / "configs/fruit.yaml", "--output", self.folder, "--set", "model.dense_1.units=301"
        )
        trainer("quantize", self.folder, "-o", self.folder / "small.h5", "--tolerance", "50%")
        for model, types in [("model.h5", {"float32"}), ("small.h5", {"float32", "int8"})]:
            trainer("export", self.folder / model, "-o", self.folder / "weights.safetensors")
            tensors = load_file(self.folder / "weights.safetensors")
            self.assertEqual({tensor.dtype.name for tensor in tensors.values()}, types)
            with h5py.File(self.folder / model) as file:
                self.assertEqual(len(tensors), sum(map(len, file["weights"].values())))
                for name, tensor in tensors.items():
                    np.testing.assert_array_equal(tensor, file["weights"][name][()], strict=True)
