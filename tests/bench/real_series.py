"""The public time series that forecasts.py scores, each as a long table of `series`, `time` and `y`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from real_tables import find, from_r


@dataclass
class Task:
    name: str
    read: Callable[[], pd.DataFrame]
    horizon: int
    test_steps: int  # the last of each series, scored from every origin
    unused_steps: int = 0  # before those, and not trained on
    flags: str = ""


def long(wide: pd.DataFrame) -> pd.DataFrame:
    return wide.rename_axis("time").reset_index().melt("time", var_name="series", value_name="y").dropna()


def m4_hourly(folder: Path) -> pd.DataFrame:
    train, test = (pd.read_csv(find(folder, f"Hourly-{part}.csv"), index_col=0) for part in ("train", "test"))
    values = {name: [*train.loc[name].dropna(), *test.loc[name]] for name in train.index}
    return long(pd.DataFrame({name: pd.Series(row) for name, row in values.items()}))


def bikes(folder: Path) -> pd.DataFrame:
    hours = pd.read_csv(find(folder, "hour.csv"))
    time = pd.to_datetime(hours.dteday) + pd.to_timedelta(hours.hr, unit="h")
    known = hours[["holiday", "workingday", "weathersit", "temp", "hum", "windspeed"]]
    return known.assign(series="all", time=time, y=hours.cnt)


def daily_bikes(folder: Path) -> pd.DataFrame:
    days = bikes(folder).drop(columns="series").resample("D", on="time")
    return days.mean().assign(y=days.y.sum(), series="all").reset_index()


def etth1(folder: Path) -> pd.DataFrame:
    return long(pd.read_csv(find(folder, "ETTh1.csv"), index_col="date", parse_dates=True).head(14400))


def stations() -> pd.DataFrame:
    """Each station's column holds the riders of 14 days before, which does not matter here."""
    days = from_r("modeldata", "Chicago")()
    return days.set_index(pd.to_datetime(days.date)).iloc[:, 1:21]


def drinks() -> pd.DataFrame:
    months = from_r("modeldata", "drinks")()
    return long(months.set_index(pd.to_datetime(months.pop("date"))))


def tasks(uci: Path | None) -> list[Task]:
    packaged = [
        Task("stations, daily", lambda: long(stations()), 14, 120),
        Task("all stations, daily", lambda: long(stations().sum(axis=1).to_frame("all")), 14, 365),
        Task("stations, weekly", lambda: long(stations().resample("W").sum().iloc[1:-1]), 13, 52),
        Task("stations, 3 years of weeks", lambda: long(stations().resample("W").sum().iloc[-157:-1]), 8, 20),
        Task("drinks, monthly", drinks, 12, 36),
    ]
    if not uci:
        return packaged
    weather = "--known holiday,workingday,weathersit,temp,hum,windspeed"
    return [
        Task("m4-hourly", lambda: m4_hourly(uci), 48, 48, flags="--season 24"),
        Task("bikes, hourly", lambda: bikes(uci), 24, 60 * 24, flags=weather),
        Task("etth1", lambda: etth1(uci), 96, 2880, 2880),
        Task("bikes, daily", lambda: daily_bikes(uci), 7, 90, flags=weather),
        *packaged,
    ]
