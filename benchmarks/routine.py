"""The weekly routine: drift alarms, and what an update costs: python -m benchmarks.routine [--quick]"""

import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tsflow
from benchmarks.competitions import load
from benchmarks.daily import sales
from benchmarks.processes import TSFLOW, measure, report, run_command

SERIES, HISTORY, AHEAD = 400, 72, 12


def processes(rng: np.random.Generator) -> dict[str, np.ndarray]:
    shape = SERIES, HISTORY + AHEAD
    season = 10 * np.sin(np.arange(shape[1]) * np.pi / 6)
    return {
        "season and noise": 100 + season + rng.normal(0, 3, shape),
        "heavy tails": 100 + season + 2 * rng.standard_t(3, shape),
        "random walk": 200 + rng.normal(0, 3, shape).cumsum(axis=1),
        "intermittent": rng.poisson(0.4, shape).astype(float),
    }


def frame(values: np.ndarray) -> pd.DataFrame:
    dates = np.tile(pd.date_range("2015-01", periods=values.shape[1], freq="MS"), len(values))
    return pd.DataFrame(
        {"id": np.arange(len(values)).repeat(values.shape[1]).astype(str), "date": dates, "y": values.ravel()}
    )


def drift() -> None:
    logging.disable(logging.WARNING)
    config = {"dataset": {"id": "id", "target": "y"}, "models": ["ets"], "forecast": {"horizon": AHEAD}}
    for name, values in processes(np.random.default_rng(0)).items():
        with tempfile.TemporaryDirectory() as folder:
            run = tsflow.run(
                config, frame(values[:, :HISTORY]), Path(folder, "run"), folder, jobs=1, report=False
            )
            stable = len(tsflow.score(run, frame(values)).drifted)
            # A tenth of the series shift by four times the size of their 12-month change.
            values[: SERIES // 10, HISTORY:] += 4 * (values[:, 12:] - values[:, :-12]).std()
            named = np.array(tsflow.score(run, frame(values)).drifted, int) < SERIES // 10
        report(f"{name}: stable series named as drifted", f"{stable} of {SERIES}")
        report(
            f"{name}: shifted series found", f"{named.sum()} of {SERIES // 10}, and {(~named).sum()} others"
        )


def update(name: str, config: dict[str, Any], folder: Path) -> None:
    """The default models, as whole processes with their reports and empty caches."""
    first = measure(run_command(folder, config, "--jobs", 1), folder).cpu_seconds
    again = measure([*TSFLOW, "update", "latest", "--quiet", "--jobs", 1], folder).cpu_seconds
    result = f"{first:.1f} and {again:.1f} CPU s: {first / again:.1f} times less"
    report(f"run, then update, of {name}", result, "2.5 times")


def monthly(count: int, folder: Path) -> dict[str, Any]:
    collection = load("m3_monthly")
    data = collection.frame()
    data[data["series"].isin(list(collection.series)[:count])].to_parquet(folder / "data.parquet")
    return {"dataset": collection.config()["dataset"] | {"path": "data.parquet"}}


def with_drivers(count: int, folder: Path) -> dict[str, Any]:
    data = sales(count, years=3, drivers=True)
    data.loc[data["time"] > data["time"].max() - pd.Timedelta(days=28), "value"] = np.nan
    data.to_parquet(folder / "data.parquet")
    dataset = {"path": "data.parquet", "target": "value", "regressors": ["promo", "price"]}
    return {"dataset": dataset, "scenarios": {"no_promo": {"set": {"promo": 0}}}}


if __name__ == "__main__":
    drift()
    months, days = (150, 20) if "--quick" in sys.argv else (1428, 200)
    for title, job, count in (
        ("M3 series", monthly, months),
        ("daily series with drivers", with_drivers, days),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            update(f"{count:,} {title}", job(count, Path(scratch)), Path(scratch))
