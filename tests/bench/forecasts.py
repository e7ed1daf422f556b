#!/usr/bin/env python3
"""Score `init --horizon` and `fit` on public series, from the predictions, beside the seasonal naive one."""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from measure import measure, print_heading, print_row
from real_series import Task, tasks


def write_files(task: Task, folder: Path, earlier: bool) -> None:
    """Training gets a file that ends before the test, so nothing of that can reach it."""
    table = task.read().sort_values(["series", "time"])
    times = table.drop_duplicates("time").time.sort_values()
    left = (table.groupby("series").time.transform("max") - table.time) / times.diff().median()
    left = left.astype(float).round() - (task.test_steps if earlier else 0)
    table, left = table[left >= 0], left[left >= 0]
    unused = 0 if earlier else task.unused_steps
    folder.mkdir(parents=True, exist_ok=True)
    table[left >= task.test_steps + unused].to_csv(folder / "train.csv", index=False)
    table.assign(tested=left < task.test_steps).to_csv(folder / "all.csv", index=False)


def scores(task: Task, folder: Path, season: int) -> dict[str, float]:
    forecasts = pd.read_csv(folder / "forecasts.csv", dtype={"tested": str})
    trained = pd.read_csv(folder / "train.csv")
    forecasts["series"] = forecasts.get("series", trained.series[0])  # a lone series needs no key
    step_one = forecasts[forecasts.step == 1].set_index(["series", "origin"]).tested
    step_last = forecasts[forecasts.step == task.horizon].set_index(["series", "origin"]).tested
    whole = (step_one == "True") & (step_last == "True")
    lags = forecasts.groupby("series").y_actual
    first_steps = forecasts[forecasts.step == 1]
    history = first_steps.set_index(["series", first_steps.groupby("series").cumcount()]).y_actual
    origin = (lags.cumcount() // task.horizon).to_numpy()
    lagged = origin + (forecasts.step - 1) % season - season
    filled = history.fillna(history.groupby("series").shift(season))
    forecasts["naive"] = filled.reindex(pd.MultiIndex.from_arrays([forecasts.series, lagged])).to_numpy()
    kept = whole.reindex(pd.MultiIndex.from_frame(forecasts[["series", "origin"]])).to_numpy()
    rows = forecasts[kept].dropna(subset="y_actual")
    deviation = rows.series.map(trained.groupby("series").y.std())
    figures = {"coverage": rows.y_actual.between(rows["y.q10"], rows["y.q90"]).mean()}
    for prefix, column in (("", rows.y), ("naive_", rows.naive)):
        miss = (column - rows.y_actual).abs()
        figures[f"{prefix}mae"] = miss.mean()
        figures[f"{prefix}smape"] = (200 * miss / (column.abs() + rows.y_actual.abs() + 1e-9)).mean()
        figures[f"{prefix}scaled_mse"] = np.square(miss / deviation).mean()
    return figures


def run(task: Task, trainer: Path, folder: Path, settings: list[str]) -> None:
    flags = ["--target", "y", "--horizon", task.horizon, *task.flags.split(), "--json"]
    init = measure(trainer, "init", folder / "train.csv", *flags)
    (folder / "model.yaml").write_text(init.result["config"])
    changes = [word for setting in settings for word in ("--set", setting)]
    fit = measure(
        trainer, "fit", folder / "model.yaml", "--output", folder / "runs", "--restart", "--json", *changes
    )
    season = int(init.result["config"].split("season: ")[1].split()[0])
    # The windows that are scored, with as much history as any of them reads.
    table = pd.read_csv(folder / "all.csv")
    length = int(init.result["config"].split("length: ")[1].split()[0])
    table.groupby("series").tail(task.test_steps + length + season).to_csv(folder / "test.csv", index=False)
    predict: list[Path | str] = [
        trainer,
        "predict",
        folder / "runs",
        folder / "test.csv",
        "-o",
        folder / "forecasts.csv",
    ]
    subprocess.run([*predict, "--keep", "y", "--keep", "tested", "--quiet"], check=True)
    figures = scores(task, folder, season)
    cells = [
        f"{figures[name]:.4g} ({figures['naive_' + name]:.4g})" for name in ("mae", "smape", "scaled_mse")
    ]
    print_row(task.name, *cells, f"{figures['coverage']:.0%}", f"{init.seconds + fit.seconds:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("folder", type=Path, help="for the tables and the runs")
    parser.add_argument("--uci", type=Path, help="a folder with hour.csv, ETTh1.csv and M4's hourly files")
    parser.add_argument("--only", default="", help="the tasks with this in their name")
    parser.add_argument("--set", action="append", default=[], help="passed on to fit")
    parser.add_argument(
        "--earlier", action="store_true", help="score the stretch before the test, to choose by"
    )
    options = parser.parse_args()
    print_heading("Series", "MAE (naive)", "sMAPE (naive)", "Scaled MSE (naive)", "80% band covers", "Time")
    for task in tasks(options.uci):
        if options.only not in task.name:
            continue
        folder = options.folder / "-".join(task.name.replace(",", "").split() + ["earlier"] * options.earlier)
        if not (folder / "all.csv").exists():
            write_files(task, folder, options.earlier)
        run(task, options.trainer, folder, options.set)


if __name__ == "__main__":
    main()
