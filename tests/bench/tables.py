"""Scores `init` and `fit`, told only the target, beside CatBoost and LightGBM at their defaults."""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import catboost
import lightgbm
import numpy as np
import pandas as pd
from kept_back_tables import KEPT_BACK_TABLES
from measure import print_heading, print_row
from real_tables import PACKAGED_TABLES, Table, uci_tables, write
from sklearn.metrics import roc_auc_score, root_mean_squared_error

LEAST_SHARE_AHEAD, MOST_ERROR_RATIO = 0.7, 1.1


@dataclass
class Result:
    error: float  # RMSE, or 1 - AUC; of several classes, the mean of each against the rest
    seconds: float  # of processor time, on one thread, from reading the training file to a model


def classes_of(truth: pd.Series) -> list[str]:
    is_amount = pd.api.types.is_numeric_dtype(truth) and truth.nunique() > 2
    return [] if is_amount else sorted(truth.astype(str).unique())


def error_of(truth: pd.Series, classes: list[str], answers: np.ndarray) -> float:
    if not classes:
        return float(root_mean_squared_error(truth, answers))
    areas = [roc_auc_score(truth.astype(str) == name, answers[:, i]) for i, name in enumerate(classes)]
    return 1 - float(np.mean(areas))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_trainer(trainer: Path, target: str, train: Path, test: Path) -> Result:
    classes = classes_of(pd.read_csv(train)[target])
    with tempfile.TemporaryDirectory() as folder:

        def run(*words: object) -> bytes:
            return subprocess.check_output([trainer, *map(str, words), "--quiet"], cwd=folder)

        began = children_seconds()
        Path(folder, "model.yaml").write_bytes(run("init", train, "--target", target))
        run("fit", "--threads", 1)
        seconds = children_seconds() - began
        run("predict", "model.yaml", test, "-o", "answers.csv")
        answers = pd.read_csv(Path(folder, "answers.csv"))
    columns = [f"{target}.{name}" for name in classes] or target
    return Result(error_of(pd.read_csv(test)[target], classes, answers[columns].to_numpy()), seconds)


def run_peer(peer: str, target: str, train: Path, test: Path) -> Result:
    began = time.process_time()
    parts = [pd.read_csv(train), pd.read_csv(test)]
    rows, count = pd.concat(parts, ignore_index=True), len(parts[0])
    truth = rows.pop(target)
    classes = classes_of(truth[:count])
    texts = [name for name in rows if not pd.api.types.is_numeric_dtype(rows[name])]
    rows[texts] = rows[texts].astype(object).map(str)
    if peer == "CatBoost":
        make = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
        model = make(cat_features=texts, thread_count=1, verbose=0, allow_writing_files=False)
    else:
        rows[texts] = rows[texts].astype("category")
        model = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(n_jobs=1, verbose=-1)
    model.fit(rows[:count], truth[:count].astype(str) if classes else truth[:count])
    seconds = time.process_time() - began
    answers = model.predict_proba(rows[count:]) if classes else model.predict(rows[count:])
    return Result(error_of(truth[count:], classes, answers), seconds)


def mean_of(results: list[Result]) -> Result:
    return Result(fmean(result.error for result in results), fmean(result.seconds for result in results))


def peer_result(peer: str, table: Table, splits: list[tuple[Path, Path]], reuse: bool) -> Result:
    kept = splits[0][0].with_name(f"{table.name}.{peer}.json")
    if not (reuse and kept.exists()):
        kept.write_text(
            json.dumps(asdict(mean_of([run_peer(peer, table.target, *split) for split in splits])))
        )
    return Result(**json.loads(kept.read_text()))


def print_verdict(results: list[list[Result]]) -> None:
    ratios = [ours.error / peer.error for ours, peer, _ in results]
    ahead = sum(ratio < 1 for ratio in ratios)
    seconds = [sum(result.seconds for result in column) for column in zip(*results, strict=True)]
    claims = {
        f"ahead of CatBoost on {ahead} of {len(ratios)} tables": ahead >= LEAST_SHARE_AHEAD * len(ratios),
        f"at worst {max(ratios):.2f} times its error": max(ratios) <= MOST_ERROR_RATIO,
        "{:.0f} s of processor time; CatBoost {:.0f}, LightGBM {:.0f}".format(*seconds): seconds[0]
        < seconds[1],
    }
    print()
    for claim, holds in claims.items():
        print(f"{'meets ' if holds else 'MISSES'} {claim}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("folder", type=Path, help="where the tables and the peers' results are kept")
    parser.add_argument("names", nargs="*", help="the tables to score; by default all")
    parser.add_argument(
        "--uci", type=Path, help="a folder with UCI's Adult, Bike Sharing and Wine Quality files"
    )
    parser.add_argument(
        "--kept-back", action="store_true", help="score the tables that had no part in choosing the recipe"
    )
    parser.add_argument(
        "--reuse-peers", action="store_true", help="take the peers' results from the last run"
    )
    args = parser.parse_intermixed_args()
    folder = args.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    developed_on = PACKAGED_TABLES + (uci_tables(args.uci) if args.uci else [])
    tables = KEPT_BACK_TABLES if args.kept_back else developed_on

    print_heading("Table", "Rows", "Error", "trainer", "CatBoost", "LightGBM", "Over CatBoost", "Seconds")
    results = []
    for table in tables:
        if args.names and table.name not in args.names:
            continue
        splits = write(table, folder)
        row = [mean_of([run_trainer(args.trainer, table.target, *split) for split in splits])]
        row += [peer_result(peer, table, splits, args.reuse_peers) for peer in ("CatBoost", "LightGBM")]
        truth = pd.read_csv(splits[0][0])[table.target]
        print_row(
            table.name,
            f"{len(truth):,}",
            "1 - AUC" if classes_of(truth) else "RMSE",
            *(f"{result.error:.4g}" if result.error < 1000 else f"{result.error:,.0f}" for result in row),
            f"{row[0].error / row[1].error:.3f}",
            " / ".join(f"{result.seconds:.1f}" for result in row),
        )
        results.append(row)
    print_verdict(results)


if __name__ == "__main__":
    main()
