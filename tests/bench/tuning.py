"""Gives `trainer tune`, Optuna's TPE and random search the same models, space and number of trials."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import optuna
from measure import print_heading, print_row
from real_tables import PACKAGED_TABLES, write

TABLES = ["concrete", "vehicle", "car-prices", "hpc"]
TRIALS, SEEDS = 30, 5
SPACE: dict[str, Any] = {
    "training.optimizer.learning_rate": {"log": [1e-4, 1e-1]},
    "training.optimizer.weight_decay": {"log": [1e-3, 10]},
    "model.dropout_1.rate": {"range": [0, 0.6]},
    "model.dense_1.units": [16, 32, 64, 128],
    "model.dense_1.activation": ["relu", "tanh", "sigmoid"],
}


def config_for(train: Path, target: str) -> dict[str, Any]:
    hidden = {"units": 32, "activation": "relu"}
    return {
        "data": {"train": str(train), "target": target, "validation": 0.25},
        "model": [{"dense": hidden}, {"dropout": 0.1}, {"dense": hidden}, {"dense": "auto"}],
        "training": {"optimizer": "adamw", "batch_size": 64, "epochs": 30},
        "tune": {"trials": TRIALS, "space": SPACE},
    }


def run(trainer: Path, config: dict[str, Any], *words: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.yaml").write_text(json.dumps(config))
        command = [str(trainer), *words, "--threads=1", "--json", "--quiet"]
        result: dict[str, Any] = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    return result


def suggest(trial: optuna.Trial, path: str) -> object:
    axis = SPACE[path]
    if isinstance(axis, list):
        return trial.suggest_categorical(path, axis)
    return trial.suggest_float(path, *axis.get("log", axis.get("range")), log="log" in axis)


def best_loss(searcher: str, trainer: Path, config: dict[str, Any], seed: int) -> float:
    if searcher == "trainer tune":
        return float(run(trainer, config, "tune", f"--seed={seed}")["best"]["metrics"]["val_loss"])

    def objective(trial: optuna.Trial) -> float:
        settings = [f"--set={path}={suggest(trial, path)}" for path in SPACE]
        return float(
            run(trainer, config, "fit", f"--seed={seed}", *settings)["metrics"].get("val_loss", "inf")
        )

    sampler = optuna.samplers.TPESampler if searcher == "Optuna's TPE" else optuna.samplers.RandomSampler
    study = optuna.create_study(sampler=sampler(seed=seed))
    study.optimize(objective, n_trials=TRIALS)
    return float(study.best_value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("folder", type=Path, help="where the tables are kept")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searchers = ["trainer tune", "Optuna's TPE", "Random"]
    print_heading("Table", *searchers, "Seconds a search")
    for table in (table for table in PACKAGED_TABLES if table.name in TABLES):
        config = config_for(write(table, args.folder.resolve())[0][0], table.target)
        cells, seconds = [], []
        for searcher in searchers:
            began = time.perf_counter()
            losses = [best_loss(searcher, args.trainer, config, seed) for seed in range(1, SEEDS + 1)]
            seconds.append(f"{(time.perf_counter() - began) / SEEDS:.1f}")
            cells.append(f"{statistics.mean(losses):.4f} ± {statistics.stdev(losses) / SEEDS**0.5:.4f}")
        print_row(table.name, *cells, " / ".join(seconds))


if __name__ == "__main__":
    main()
