#!/usr/bin/env python3
"""Time a step of the cnn workload on one rank of one thread, and on several such ranks."""

import argparse
import csv
import statistics
import tempfile
from pathlib import Path

from measure import FOLDER, measure, print_heading, print_row, verdict

STEPS = 15  # between rows of the history; those before the first row warm up


def step_seconds(options: argparse.Namespace, ranks: int) -> float:
    with tempfile.TemporaryDirectory() as output:
        launch = [FOLDER.parent / "cli/launch.sh", "-n", ranks] if ranks > 1 else []
        fit = [options.trainer, "fit", FOLDER / "workloads/cnn.yaml", "--device=cpu", "--threads=1", "--json"]
        flags = ["--output", output, "--set", f"training.max_steps={3 * STEPS}"]
        flags += ["--set", f"training.validate_every={STEPS} steps"]
        flags += ["--set", f"training.batch_size={options.batch_size}"]
        measure(*launch, *fit, *flags, DATA=str(options.data.resolve()), SINGLE_COPY="cma")
        with open(Path(output, "latest/history.csv")) as history:
            first, _, last = (float(row["seconds"]) for row in csv.DictReader(history))
        return (last - first) / (2 * STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("data", type=Path, help="the folder that workloads/make_data.c filled")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rounds = [(step_seconds(options, 1), step_seconds(options, options.ranks)) for _ in range(options.rounds)]
    alone, together = (statistics.median(times) for times in zip(*rounds, strict=True))
    print_heading("Workload", "One rank", f"{options.ranks} ranks", "Ratio")
    print_row(
        f"cnn, batch {options.batch_size}",
        f"{1e3 * alone:.4g} ms",
        f"{1e3 * together:.4g} ms",
        verdict(alone / together, 0.825 * options.ranks),
    )


if __name__ == "__main__":
    main()
