"""What the reports cost in CPU time and bytes, on a small run and on very large ones.

python -m benchmarks.report [--series 100000] [--points 1000000] [--keep FOLDER]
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

SMALL_SECONDS, LARGE_SECONDS, MEGABYTES = 0.5, 5.0, 10.0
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
        start = time.process_time()
        if kind == "run":
            tsflow.run(config, data, folder, root / "cache", jobs=1, report=False)
        else:
            tsflow.explore(config, data, folder, report=False)
        making = f"; the {kind} itself took {time.process_time() - start:.1f} s"
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds = pool.submit(_report_seconds, kind, folder).result()
    size = (folder / "report.html").stat().st_size / 1e6
    outcome = "ok" if seconds < limit and size < MEGABYTES else "MISSED"
    print(f"{name:<20} {kind:<8} {seconds:5.2f} s {size:5.2f} MB  {outcome}{making}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="Keep the runs here, and reuse those that it has.")
    arguments = parser.parse_args()
    large = {"models": QUICK_MODELS, "forecast": {"intervals": "model"}}
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        measure(
            "air passengers", "run", {"dataset": {"example": "air_passengers"}}, None, root, SMALL_SECONDS
        )
        for name, dataset, data in (
            (f"{arguments.points:,} points", {}, long_series(arguments.points)),
            (f"{arguments.series:,} series", {"id": "item"}, many_series(arguments.series)),
        ):
            for kind in ("run", "explore"):
                measure(name, kind, large | {"dataset": dataset}, data, root, LARGE_SECONDS)


if __name__ == "__main__":
    main()
