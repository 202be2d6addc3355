"""What reports cost in CPU time and bytes, and how long `explore` takes, on small and very large data.

    python -m benchmarks.report [--against CHECKOUT] [--jobs reports explore] [--quick] [--keep FOLDER]

`reports` times the page alone. `explore` is a whole process on 100,000 series, from an empty cache.
"""

import argparse
import sys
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
from benchmarks.processes import measure, report

HERE = Path(__file__).parent.parent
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
    for module in ("pandas", "tsflow.pipeline.runner" if kind == "run" else "tsflow.exploration.runner"):
        import_module(module)
    start = time.process_time()
    tsflow.write_report(folder, folder / "report.html")
    return time.process_time() - start


def time_report(name: str, kind: str, config: dict[str, Any], data: Any, root: Path) -> None:
    folder = root / f"{name} {kind}"
    if not folder.exists():
        getattr(tsflow, kind)(config, data, folder, cache=root / "cache", report=False)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds = pool.submit(_report_seconds, kind, folder).result()
    size = (folder / "report.html").stat().st_size / 1e6
    report(f"{kind} report, {name}", f"{seconds:.2f} CPU s, {size:.1f} MB", "15 MB")


def time_reports(shrink: int, root: Path) -> None:
    points, series, daily = (size // shrink for size in (1_000_000, 100_000, 2000))
    quick = {"models": QUICK_MODELS, "forecast": {"intervals": "model"}}
    time_report("air passengers", "run", {"dataset": {"example": "air_passengers"}}, None, root)
    for name, dataset, data in (
        (f"{points:,} points", {}, long_series(points)),
        (f"{series:,} series", {"id": "item"}, many_series(series)),
        (f"{daily:,} daily series", {"id": "item"}, daily_series(daily)),
    ):
        for kind in ("run", "explore"):
            time_report(name, kind, quick | {"dataset": dataset}, data, root)


def time_explore(count: int, checkouts: list[Path], root: Path) -> None:
    results = []
    for checkout in checkouts:
        for size in (3, count):  # the first compiles
            with tempfile.TemporaryDirectory(dir=root) as name:
                many_series(size).to_parquet(Path(name, "data.parquet"))
                command = [
                    sys.executable,
                    "-m",
                    "tsflow",
                    "explore",
                    "data.parquet",
                    "--set",
                    "dataset.id=item",
                ]
                measured = measure(command, Path(name), {"PYTHONPATH": str(checkout.resolve())})
        report(f"explore, {count:,} series: {checkout}", measured)
        results.append(measured)
    if len(results) > 1:
        ours, theirs = results
        ratios = f"{theirs.cpu_seconds / ours.cpu_seconds:.1f} times less CPU"
        report("explore", f"{ratios}, {theirs.seconds / ours.seconds:.1f} times sooner", "3 times")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="runs in this same environment")
    parser.add_argument("--jobs", nargs="+", choices=["reports", "explore"], default=["reports", "explore"])
    parser.add_argument("--quick", action="store_true", help="a twentieth of the data")
    parser.add_argument("--keep", type=Path, help="keep the runs here, and reuse those that it has")
    options = parser.parse_args()
    shrink = 20 if options.quick else 1
    with tempfile.TemporaryDirectory() as scratch:
        if "reports" in options.jobs:
            time_reports(shrink, options.keep or Path(scratch))
        if "explore" in options.jobs:
            time_explore(100_000 // shrink, [HERE, *filter(None, [options.against])], Path(scratch))


if __name__ == "__main__":
    main()
