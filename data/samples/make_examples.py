#!/usr/bin/env python3
"""Writes the synthetic samples of the forecast, docks, discs, translate, tags, video, glosses, sign and
unet examples. The videos need the ffmpeg program."""

import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

HERE = Path(__file__).parent
START = datetime(2024, 1, 1)


def write_lines(name: str, lines: list[str]) -> None:
    (HERE / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_arrays(name: str, **arrays: np.ndarray) -> None:
    with h5py.File(HERE / name, "w") as file:
        for key, values in arrays.items():
            file.create_dataset(key, data=values, compression="gzip", track_times=False)


def power_load(rng: np.random.Generator) -> None:
    """Hourly load that follows the time of day and a wandering temperature, with a few gaps."""
    lines, weather = ["time,temperature,load"], 0.0
    for hour in range(1500):
        weather = 0.97 * weather + rng.normal(0, 0.6)
        day = np.sin(2 * np.pi * (hour - 9) / 24)
        temperature = 8 + 4 * day + weather
        load = 520 + 90 * day + 45 * np.sin(4 * np.pi * hour / 24) - 9 * temperature + rng.normal(0, 4)
        cell = "" if rng.random() < 0.01 else f"{load:.1f}"
        lines.append(f"{START + timedelta(hours=hour):%Y-%m-%d %H:%M},{temperature:.1f},{cell}")
    write_lines("load.csv", lines)


def docks(rng: np.random.Generator) -> None:
    """A bicycle station that empties on mild, dry working days and fills at night."""
    lines = ["time,temperature,rain_mm,bikes,docks"]
    for hour in np.sort(rng.choice(366 * 24, 3000, replace=False)):
        time = START + timedelta(hours=int(hour))
        temperature = 11 - 10 * np.cos(2 * np.pi * hour / (366 * 24)) + rng.normal(0, 4)
        rain = rng.exponential(3) if rng.random() < 0.2 else 0.0
        away = (0.55 if time.weekday() < 5 else 0.25) * (8 <= time.hour < 18) + 0.25 * (temperature > 10)
        bikes = round(40 * np.clip(0.9 - away * (0.35 if rain > 0.5 else 1) + rng.normal(0, 0.03), 0, 1))
        lines.append(f"{time:%Y-%m-%d %H:%M},{temperature:.1f},{rain:.1f},{bikes},{40 - bikes}")
    write_lines("docks.csv", lines)


def discs(rng: np.random.Generator) -> None:
    """Pictures of one disc each, and in another file its area."""
    y, x = np.mgrid[:24, :24]
    radii, centres = rng.uniform(2, 7, 400), rng.uniform(7, 17, (400, 2))
    pictures = [
        np.hypot(y - row, x - column) <= radius for radius, (row, column) in zip(radii, centres, strict=True)
    ]
    write_arrays("discs.h5", pictures=255 * np.array(pictures, np.uint8)[..., None])
    np.save(HERE / "disc_areas.npy", np.pi * radii**2)


def forecasts(rng: np.random.Generator) -> None:
    """Weather reports in English and in German, whose word order differs."""
    days = {
        "today": "heute",
        "tomorrow": "morgen",
        "on monday": "am montag",
        "at the weekend": "am wochenende",
    }
    places = {"north": "norden", "south": "süden", "east": "osten", "west": "westen"}
    skies = {"rain": "regen", "snow": "schnee", "fog": "nebel", "wind": "wind", "hail": "hagel"}
    amounts = {"": "", "some": "etwas", "a lot of": "viel"}
    english, german = [], []
    for _ in range(800):
        day, place, sky, amount = (str(rng.choice(list(words))) for words in (days, places, skies, amounts))
        where = (f"in the {place}", f"im {places[place]}") if rng.random() < 0.7 else ("", "")
        english.append(" ".join(f"there will be {amount} {sky} {where[0]} {day}".split()))
        german.append(" ".join(f"{days[day]} gibt es {where[1]} {amounts[amount]} {skies[sky]}".split()))
    write_lines("weather.en", english)
    write_lines("weather.de", german)


def gesture(rng: np.random.Generator) -> tuple[np.ndarray, str]:
    """Frames of a hand that visits two to four sides of the picture, and the sentence that names them."""
    sides = {"up": (1, 6), "down": (11, 6), "left": (6, 1), "right": (6, 11)}
    words = [str(word) for word in rng.permutation(list(sides))[: rng.integers(2, 5)]]
    frames = []
    for word in words:
        for _ in range(rng.integers(2, 4)):
            row, column = np.array(sides[word]) + rng.integers(-1, 2, 2)
            frames.append(np.zeros((16, 16, 1), np.uint8))
            frames[-1][row : row + 4, column : column + 4] = 255
    return np.array(frames), " then ".join(words)


def gestures(rng: np.random.Generator) -> None:
    """Many gestures as one padded array, and a few as folders of PNG frames and as MP4 files."""
    videos, sentences = zip(*(gesture(rng) for _ in range(400)), strict=True)
    padded = np.array([np.pad(video, [(0, 12 - len(video)), (0, 0), (0, 0), (0, 0)]) for video in videos])
    write_arrays("gestures.h5", video=padded, length=np.array([len(video) for video in videos], np.int32))
    write_lines("gestures.txt", list(sentences))

    lines = ["frames,sentence"]
    for number in range(3):
        folder = HERE / "signs" / f"video{number + 1}"
        folder.mkdir(parents=True, exist_ok=True)
        for index, frame in enumerate(videos[number]):
            Image.fromarray(frame[..., 0]).save(folder / f"{index + 1}.png")
        lines.append(f"{folder.name},{sentences[number]}")
        encode = "ffmpeg -v error -y -r 4 -i %d.png -c:v libx264 -pix_fmt yuv420p -fflags +bitexact"
        subprocess.run([*encode.split(), f"{folder}.mp4"], cwd=folder, check=True)
    write_lines("signs/signs.csv", lines)
    write_lines("signs/videos.csv", ["video,sentence", *(line.replace(",", ".mp4,") for line in lines[1:])])


def trips(rng: np.random.Generator) -> None:
    """Travel requests with a label for each word. Only its neighbours tell what a town is to the trip."""
    towns, days = (
        ["bonn", "lyon", "oslo", "porto", "new york", "den haag"],
        ["today", "tomorrow", "on monday"],
    )
    lines = ["request,labels"]
    for _ in range(400):
        start, end = rng.choice(towns, 2, replace=False)
        parts = [("from", start, "FROM"), ("to", end, "TO"), ("", rng.choice(days), "DAY")]
        words = str(rng.choice(["a train", "i need a flight", "book me a seat"])).split()
        labels = ["O"] * len(words)
        for index in rng.permutation(3)[: rng.integers(1, 4)]:
            link, phrase, label = parts[index]
            words += link.split() + phrase.split()
            labels += ["O"] * len(link.split()) + [label] * len(phrase.split())
        lines.append(f"{' '.join(words)},{' '.join(labels)}")
    write_lines("trips.csv", lines)


def shapes(rng: np.random.Generator) -> None:
    """Noisy pictures of a warm disc and a cool box, each anywhere, with masks of 0, 1 (disc) and 2 (box)."""
    (HERE / "shapes").mkdir(exist_ok=True)
    y, x = np.mgrid[:16, :16]
    lines = ["image,mask"]
    for number in range(1, 41):
        mask = np.zeros((16, 16), np.uint8)
        (top, left), (height, width) = rng.integers(0, 11, 2), rng.integers(4, 8, 2)
        mask[top : top + height, left : left + width] = 2
        mask[np.hypot(y - rng.uniform(2, 13), x - rng.uniform(2, 13)) < rng.uniform(2.5, 4.5)] = 1
        colours = np.array([[90, 100, 90], [190, 120, 70], [70, 130, 190]]) + rng.normal(0, 12, (3, 3))
        picture = np.clip(colours[mask] + rng.normal(0, 20, (16, 16, 3)), 0, 255).astype(np.uint8)
        Image.fromarray(picture).save(HERE / "shapes" / f"{number}.png")
        Image.fromarray(mask).save(HERE / "shapes" / f"{number}_mask.png")
        lines.append(f"{number}.png,{number}_mask.png")
    write_lines("shapes/shapes.csv", lines)


if __name__ == "__main__":
    for seed, write in enumerate([power_load, docks, discs, forecasts, gestures, trips, shapes]):
        write(np.random.default_rng(seed))
