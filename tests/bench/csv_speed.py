#!/usr/bin/env python3
"""Times delimited text to training-ready columns, beside pandas's read_csv alone on the same synthetic files.

Targets, on two cores: 250 MB/s, three times pandas, and ten times the rows in about ten times the time.
Three more tables have no target: each takes another path through the reader.
Then Parquet beside read_parquet, which loading is to match, its type checks and its start included.
That sets a whole process against a call, so call against call and process against process follow it.
"""

import argparse
import csv
import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measure import print_heading, print_row, verdict

LEAST_RATE = 250
LEAST_RATIO = 3
LEAST_PARQUET_RATIO = 1
BLOCK_ROWS = 20_000
# The call alone, but in a new process as trainer's is: a later call finds its memory already mapped.
FIRST_READ = """
import sys, time, pandas, pyarrow.dataset, pyarrow.parquet
start = time.perf_counter()
pandas.read_parquet(sys.argv[1])
print(time.perf_counter() - start)
"""
WHOLE_READ = "import sys, pandas; pandas.read_parquet(sys.argv[1])"


def number_frame(random: np.random.Generator, rows: int) -> pd.DataFrame:
    """Twenty measurements and a target."""
    return pd.DataFrame(random.normal(0, 100, (rows, 21)), columns=[*(f"x{i}" for i in range(20)), "y"])


def mixed_frame(random: np.random.Generator, rows: int) -> pd.DataFrame:
    """A timestamp, categories, counts, and measurements with gaps."""
    minutes = pd.to_timedelta(random.integers(0, 500_000, rows), unit="min")
    frame = pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + minutes,
            "station": random.choice([f"station {i}" for i in range(40)], rows),
            "sky": random.choice(["clear", "cloudy", "rain", "snow"], rows),
            **{f"count{i}": random.integers(0, 500, rows) for i in range(3)},
            **{f"x{i}": random.normal(10, 8, rows).round(3) for i in range(6)},
            "y": random.random(rows).round(5),
        }
    )
    frame.loc[random.random(rows) < 0.05, "x0"] = np.nan
    return frame


def numbers(random: np.random.Generator) -> str:
    return str(number_frame(random, BLOCK_ROWS).to_csv(index=False, float_format="%.4f"))


def mixed(random: np.random.Generator, quoting: int = csv.QUOTE_MINIMAL) -> str:
    return str(mixed_frame(random, BLOCK_ROWS).astype({"time": str}).to_csv(index=False, quoting=quoting))


def unrounded(random: np.random.Generator) -> str:
    return str(number_frame(random, BLOCK_ROWS).to_csv(index=False))


def pixels(random: np.random.Generator) -> str:
    names = [*(f"x{i}" for i in range(784)), "y"]
    return str(pd.DataFrame(random.integers(0, 256, (1000, len(names))), columns=names).to_csv(index=False))


def prose(random: np.random.Generator) -> str:
    """Cells that span lines and hold quotes."""
    notes = [f'Visit {i} went well, they said.\nThe word was "fine".\nNo more to add.' for i in range(40)]
    frame = number_frame(random, BLOCK_ROWS)[["x0", "y"]].round(3)
    return str(frame.assign(note=random.choice(notes, BLOCK_ROWS)).to_csv(index=False))


TARGETED = ("numbers", "mixed", "quoted")
TABLES: dict[str, Callable[[np.random.Generator], str]] = {
    "numbers": numbers,
    "mixed": mixed,
    "quoted": functools.partial(mixed, quoting=csv.QUOTE_NONNUMERIC),
    "unrounded": unrounded,
    "pixels": pixels,
    "prose": prose,
}
FRAMES: dict[str, Callable[[np.random.Generator, int], pd.DataFrame]] = {
    "numbers": number_frame,
    "mixed": mixed_frame,
}


def write_table(path: Path, text: str, blocks: int) -> float:
    """Repeats the rows, and returns the megabytes."""
    header, rows = text.encode().split(b"\n", 1)
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[rows] * blocks])
    return path.stat().st_size / 1e6


def fastest(action: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def time_process(command: list[str], repeats: int) -> float:
    return fastest(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), repeats)


def least_printed(command: list[str], repeats: int) -> float:
    return min(float(subprocess.check_output(command)) for _ in range(repeats))


def time_trainer(trainer: Path, table: Path, repeats: int) -> float:
    """The whole process: it starts, parses, infers types, splits, fits the encoders and prints an example."""
    config = table.with_suffix(".yaml")
    config.write_text(f"data: {{train: {table.name}, validation: 0.1, target: y}}\n")
    return time_process([str(trainer), "preview", str(config), "--rows", "1", "--quiet"], repeats)


def load_command(trainer: Path, table: Path) -> list[str]:
    """It prints the seconds that it takes to load the table and check its types."""
    return [str(trainer.with_name("load-table")), f"{{train: '{table}', target: y}}"]


def compare(name: str, table: Path, options: argparse.Namespace) -> None:
    text = TABLES[name](np.random.default_rng(0))
    tenth = max(1, round(options.megabytes * 1e5 / len(text)))
    write_table(table, text, tenth)
    short = time_trainer(options.trainer, table, options.repeats)
    megabytes = write_table(table, text, 10 * tenth)
    ours = time_trainer(options.trainer, table, options.repeats)
    loading = least_printed(load_command(options.trainer, table), options.repeats)
    theirs = fastest(lambda: pd.read_csv(table), options.repeats)
    meets = "meets" if megabytes / ours >= LEAST_RATE else "MISSES"
    print_row(
        f"{name}, {megabytes:.0f} MB",
        f"{megabytes / ours:.0f}" + (f" ({meets} {LEAST_RATE})" if name in TARGETED else ""),
        f"{megabytes / theirs:.0f}",
        verdict(theirs / ours, LEAST_RATIO) if name in TARGETED else f"{theirs / ours:.2f}x",
        f"{ours / short:.1f}x",
        f"{theirs / loading:.2f}x",
    )


def compare_parquet(name: str, table: Path, options: argparse.Namespace) -> None:
    """As many rows as the CSV file has, but none repeated: Parquet would store those only once."""
    rows = round(BLOCK_ROWS * options.megabytes * 1e6 / len(TABLES[name](np.random.default_rng(0))))
    FRAMES[name](np.random.default_rng(0), rows).to_parquet(table)
    load = load_command(options.trainer, table)
    ours = time_process(load, options.repeats)
    our_call = least_printed(load, options.repeats)
    their_call = least_printed([sys.executable, "-c", FIRST_READ, str(table)], options.repeats)
    theirs = time_process([sys.executable, "-c", WHOLE_READ, str(table)], options.repeats)
    fitted = time_trainer(options.trainer, table, options.repeats)
    again = fastest(lambda: pd.read_parquet(table), options.repeats + 1)
    print_row(
        f"{name}, {rows:,} rows, {table.stat().st_size / 1e6:.0f} MB",
        f"{ours:.3f}",
        f"{their_call:.3f}",
        verdict(their_call / ours, LEAST_PARQUET_RATIO),
        f"{our_call:.3f} ({their_call / our_call:.2f}x)",
        f"{theirs:.3f} ({theirs / ours:.2f}x)",
        f"{fitted:.3f}",
        f"{again:.3f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"of {', '.join(TABLES)}")
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()
    rates = "trainer, MB/s", f"pandas {pd.__version__}, MB/s"
    print_heading("Table", *rates, "Ratio", "Time over a tenth's", "Our loading call alone")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.tables:
            compare(name, Path(folder, "table.csv"), options)
        print()
        print_heading(
            "Parquet",
            "Our process, s",
            "read_parquet's call, s",
            "Ratio",
            "Our call, s (against their call)",
            "Their process, s (against ours)",
            "With encoders fitted, s",
            "read_parquet again in one process, s",
        )
        for name in options.tables:
            if name in FRAMES:
                compare_parquet(name, Path(folder, "table.parquet"), options)


if __name__ == "__main__":
    main()
