#!/usr/bin/env python3
"""Forecast 10,000 synthetic daily series of 2,000 steps with `init --horizon`'s recipe, within 1 GiB."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import measure, mebibytes, print_heading, print_row

SERIES, STEPS, HORIZON, LIMIT_MIB = 10_000, 2_000, 28, 1024
WEEK = np.array([1, 1.1, 1.2, 1.3, 1.6, 2, 0.6])


def write_sales(path: Path, by_day: bool) -> None:
    """Poisson counts by weekday, of items of very different sizes. A promotion doubles them."""
    random = np.random.default_rng(0)
    promoted = random.random((SERIES, STEPS)) < 0.1
    means = random.lognormal(2, 1.5, (SERIES, 1)) * WEEK[np.arange(STEPS) % 7] * (1 + promoted)
    item, day = np.indices((SERIES, STEPS), np.int32)
    columns = {"item": item, "day": day, "promoted": promoted.astype(np.int8), "units": random.poisson(means)}
    table = pd.DataFrame({name: (values.T if by_day else values).ravel() for name, values in columns.items()})
    table["item"] = pd.Categorical.from_codes(table.item, [f"item{i}" for i in range(SERIES)])
    table["day"] = pd.Categorical.from_codes(
        table.day, pd.date_range("2019-01-01", periods=STEPS).astype(str)
    )
    table.to_csv(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    trainer = parser.parse_args().trainer
    print_heading("Rows sorted by", "Command", "Seconds", f"Peak, against {LIMIT_MIB} MiB", "MAE (naive)")
    for order in ("item", "day"):
        with tempfile.TemporaryDirectory() as folder:
            sales, config = Path(folder) / "sales.csv", Path(folder) / "model.yaml"
            write_sales(sales, order == "day")
            init = measure(
                trainer, "init", sales, "--target=units", f"--horizon={HORIZON}", "--known=promoted", "--json"
            )
            config.write_text(f"memory_limit: {LIMIT_MIB}MiB\n{init.result['config']}")
            fit = measure(trainer, "fit", config, "--device=cpu", "--json")
            own, naive = fit.result["metrics"]["val_mae"], fit.result["trivial_baseline"]["val_mae"]["value"]
            print_row(order, "init", f"{init.seconds:.0f}", mebibytes(init.peak_bytes), "")
            below = "below" if fit.peak_bytes < LIMIT_MIB << 20 else "ABOVE"
            print_row(
                order,
                "fit",
                f"{fit.seconds:.0f}",
                f"{mebibytes(fit.peak_bytes)} ({below})",
                f"{own:.3g} ({naive:.3g})",
            )


if __name__ == "__main__":
    main()
