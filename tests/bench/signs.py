"""Strings photographs of signed digits into H.264 clips, and spells them out through a frozen ResNet.

PHOTOS is the Sign Language Digits Dataset (Mavi and Dikle, Apache 2.0): a folder for each digit, 0 to 9.
It names no signers, but each signed all ten digits in a row, so nearby photo numbers are one person's.
The splits are therefore stretches of numbers, with a gap between them.
"""

import argparse
import random
import re
import subprocess
from pathlib import Path

from measure import FOLDER, measure, mebibytes, print_heading, print_row
from PIL import Image, ImageEnhance

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# The share of the photographs at which each split ends, and its clips.
SPLITS = {"train": (0.6, 260), "validation": (0.8, 50), "test": (1.0, 80)}
GAP = 20  # in photo numbers: two people's worth
SIDE, FPS = 100, 15
ENCODE = f"ffmpeg -v error -y -f rawvideo -pix_fmt rgb24 -s {SIDE}x{SIDE} -r {FPS} -i - "
ENCODE += "-c:v libx264 -threads 1 -preset veryfast -crf 20 -pix_fmt yuv420p"


def number(photo: Path) -> int:
    return int(re.sub(r"\D", "", photo.stem))


def split_by_people(folder: Path) -> dict[str, list[Path]]:
    photos = sorted(folder.glob("[0-9]/IMG_*.JPG"), key=number)
    if not photos:
        raise SystemExit(f"{folder} has no photographs such as 0/IMG_1118.JPG")
    splits, after = {}, 0
    for name, (share, _) in SPLITS.items():
        splits[name] = [photo for photo in photos[: int(share * len(photos))] if number(photo) > after]
        after = number(splits[name][-1]) + GAP
    return splits


def sign(photo: Path, draw: random.Random) -> list[Image.Image]:
    """The hand drifts and turns for about a second: it fades in from the wall, and out again."""
    hand = Image.open(photo).convert("RGB").resize((SIDE, SIDE))
    hand = ImageEnhance.Brightness(hand).enhance(draw.uniform(0.85, 1.15))
    colour = hand.getpixel((2, 2))
    wall = Image.new("RGB", hand.size, colour)
    ends = [(draw.uniform(-8, 8), draw.uniform(-8, 8)) for _ in range(3)]
    shown = [0, 0, 0.5] + [1] * draw.randint(6, 12) + [0.5, 0, 0]
    frames = []
    for at, opacity in enumerate(shown):
        angle, x, y = (first + (last - first) * at / len(shown) for first, last in ends)
        moved = hand.rotate(angle, Image.Resampling.BILINEAR, translate=(x, y), fillcolor=colour)
        frames.append(Image.blend(wall, moved, opacity))
    return frames


def write_clips(photos: list[Path], name: str, count: int, out: Path) -> None:
    draw = random.Random(name)
    (out / name).mkdir(parents=True, exist_ok=True)
    rows = ["video,sentence"]
    for index in range(count):
        signed = draw.sample(photos, draw.randint(3, 5))
        pixels = b"".join(frame.tobytes() for photo in signed for frame in sign(photo, draw))
        subprocess.run([*ENCODE.split(), out / name / f"{index}.mp4"], input=pixels, check=True)
        rows.append(f"{name}/{index}.mp4," + " ".join(WORDS[int(photo.parent.name)] for photo in signed))
    (out / f"{name}.csv").write_text("\n".join(rows) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("out", type=Path, help="where the clips and the run go; clips already there are kept")
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    splits = split_by_people(arguments.photos)
    for name, (_, count) in SPLITS.items():
        if not (out / f"{name}.csv").exists():
            write_clips(splits[name], name, count, out)

    fit = [arguments.trainer, "fit", FOLDER / "jobs/signs.yaml", "--output", out / "run", "--restart"]
    job = measure(*fit, "--json", CLIPS=str(out))
    print_heading("Split", "Photographs", "Clips", "Word error rate")
    for name, metric in (("validation", "val_wer"), ("test", "test_wer")):
        print_row(name, str(len(splits[name])), str(SPLITS[name][1]), f"{job.result['metrics'][metric]:.3f}")
    print(f"\nThe job took {job.seconds:.0f} s and {mebibytes(job.peak_bytes)}.")


if __name__ == "__main__":
    main()
