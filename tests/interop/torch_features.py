"""Saves what timm and Transformers compute from real checkpoints, for test_pretrained.py. Usage: FOLDER"""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

TIMM = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]
VISION = ["microsoft/resnet-50", "google/vit-base-patch16-224", "facebook/dinov2-small"]
TEXT = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "google-bert/bert-base-cased",
    "dslim/bert-base-NER",
]
SIZES = {"own": (224, 224), "other": (100, 150)}
TEXTS = [
    "Where is my new card?",
    "Crème brûlée in 東京 costs $5.00 👍",
    "No.",
    "It was unaffordable, sadly. " * 12,
]

# A table's name, and its rows' features: pooled, and at every token or position, with NaN for padding.
Features = Iterator[tuple[str, torch.Tensor, torch.Tensor]]


def write_table(path: Path, cells: list[str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("x", "y"), *zip(cells, range(len(cells)), strict=True)])


def write_images(folder: Path) -> dict[str, list[Image.Image]]:
    """Synthetic: blobs of colour, with a little noise."""
    random, images = np.random.default_rng(0), {}
    for size, (height, width) in SIZES.items():
        blobs = [
            Image.fromarray(random.integers(236, size=(side, side, 3), dtype=np.uint8)) for side in (4, 16)
        ]
        pixels = [np.array(blob.resize((width, height), Image.Resampling.BILINEAR)) for blob in blobs]
        images[size] = [
            Image.fromarray(p + random.integers(20, size=p.shape, dtype=np.uint8)) for p in pixels
        ]
        for number, image in enumerate(images[size]):
            image.save(folder / f"{size}{number}.png")
        write_table(folder / f"{size}.csv", [f"{size}{number}.png" for number in range(len(blobs))])
    return images


def timm_features(name: str, images: dict[str, list[Image.Image]]) -> Features:
    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    for size, batch in images.items():
        maps = model.forward_features(
            ((torch.tensor(np.stack(batch)) / 255 - mean) / deviation).permute(0, 3, 1, 2)
        )
        yield size, model.forward_head(maps, pre_logits=True), maps.permute(0, 2, 3, 1)


def vision_features(name: str, images: dict[str, list[Image.Image]]) -> Features:
    model, processor = AutoModel.from_pretrained(name).eval(), AutoImageProcessor.from_pretrained(name)
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    for size, batch in images.items():
        pixels = processor(batch, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
        states = model(pixels, **options).last_hidden_state
        yield (
            (size, states.mean((2, 3)), states.permute(0, 2, 3, 1))
            if states.ndim == 4
            else (size, states[:, 0], states)
        )


def text_features(name: str) -> Features:
    batch = AutoTokenizer.from_pretrained(name)(
        TEXTS, padding=True, return_tensors="pt", return_token_type_ids=False
    )
    states = AutoModel.from_pretrained(name).eval()(**batch).last_hidden_state
    states[batch.attention_mask == 0] = torch.nan
    yield "texts", states.nanmean(1), states


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    images, cases = write_images(folder), []
    write_table(folder / "texts.csv", TEXTS)
    models = {name: timm_features(name, images) for name in TIMM}
    models |= {name: vision_features(name, images) for name in VISION} | {
        name: text_features(name) for name in TEXT
    }
    for name, features in models.items():
        for table, pooled, sequence in features:
            file = f"{name.replace('/', '--')}.{table}.npz"
            np.savez(folder / file, pooled=pooled, sequence=sequence)
            size = SIZES["other"] if table == "other" else None
            cases.append({"model": name, "table": f"{table}.csv", "size": size, "features": file})
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    with torch.no_grad():
        main(Path(sys.argv[1]))
