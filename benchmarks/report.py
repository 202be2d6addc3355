"""What the reports cost in CPU time and bytes, and how long `explore` takes, on small and very large data.

python -m benchmarks.report [--quick] [--keep FOLDER]
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tsflow

SMALL_SECONDS, LARGE_SECONDS, MEGABYTES = 0.5, 5.0, 15.0
MONTHS = 72
# What a report costs depends on the size of the tables, not on which models filled them.
QUICK_MODELS = {
    **dict.fromkeys(["naive", "seasonal_naive", "drift", "mean"]),
    "recent": {"type": "moving_average", "grid": {"window": [3, 12]}},
}


def many_series(count: int) -> pd.DataFrame:
    rng, month = np.random.default_rng(0), np.arange(MONTHS)
    shape = 1 + 0.2 * np.sin(2 * np.pi * month / 12) + 0.002 * month + rng.normal(0, 0.05, (count, MONTHS))
    return pd.DataFrame(
        {
            "item": np.repeat([f"item {number}" for number in range(count)], MONTHS),
            "date": np.tile(pd.date_range("2018-01-01", periods=MONTHS, freq="MS"), count),
            "sales": (rng.lognormal(5, 1, (count, 1)) * shape).ravel(),
        }
    )


def daily_series(count: int) -> pd.DataFrame:
    """Five years of fractional values, which pack the worst."""
    rng, days = np.random.default_rng(0), pd.date_range("2020-01-01", "2024-12-31")
    shape = (1 + 0.3 * (days.dayofweek.to_numpy() > 4)) * rng.lognormal(0, 0.15, (count, days.size))
    return pd.DataFrame(
        {
            "item": np.repeat([f"item {number}" for number in range(count)], days.size),
            "date": np.tile(days, count),
            "sales": (rng.lognormal(4, 1, (count, 1)) * shape).ravel(),
        }
    )


def long_series(points: int) -> pd.DataFrame:
    rng, step = np.random.default_rng(0), np.arange(points)
    load = 500 + 80 * np.sin(2 * np.pi * step / 288) + rng.normal(0, 0.1, points).cumsum()
    times = pd.date_range("2015-01-01", periods=points, freq="5min")
    return pd.DataFrame({"date": times, "load": load + rng.normal(0, 5, points)})


def _report_seconds(kind: str, folder: Path) -> float:
    """Called in a new process, so that the report's own imports count and a run's do not."""
    import_module("tsflow.pipeline.runner" if kind == "run" else "tsflow.exploration.runner")
    start = time.process_time()
    getattr(import_module(f"tsflow.report.{kind}"), f"write_{kind}_report")(folder)
    return time.process_time() - start


def measure(name: str, kind: str, config: dict[str, Any], data: Any, root: Path, limit: float) -> None:
    folder, making = root / f"{name} {kind}", ""
    if not folder.exists():
        start = time.perf_counter()
        getattr(tsflow, kind)(config, data, folder, cache=root / "cache", report=False)
        making = f"; the {kind} itself took {time.perf_counter() - start:.1f} s on all cores"
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds = pool.submit(_report_seconds, kind, folder).result()
    size = (folder / "report.html").stat().st_size / 1e6
    outcome = "ok" if seconds < limit and size < MEGABYTES else "MISSED"
    print(f"{name:<20} {kind:<8} {seconds:5.2f} s {size:5.2f} MB  {outcome}{making}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="A twentieth of the data.")
    parser.add_argument("--keep", type=Path, help="Keep the runs here, and reuse those that it has.")
    arguments = parser.parse_args()
    points, series, daily = (size // (20 if arguments.quick else 1) for size in (1_000_000, 100_000, 2000))
    large = {"models": QUICK_MODELS, "forecast": {"intervals": "model"}}
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        measure(
            "air passengers", "run", {"dataset": {"example": "air_passengers"}}, None, root, SMALL_SECONDS
        )
        for name, dataset, data in (
            (f"{points:,} points", {}, long_series(points)),
            (f"{series:,} series", {"id": "item"}, many_series(series)),
            (f"{daily:,} daily series", {"id": "item"}, daily_series(daily)),
        ):
            for kind in ("run", "explore"):
                measure(name, kind, large | {"dataset": dataset}, data, root, LARGE_SECONDS)


if __name__ == "__main__":
    main()
