"""The default job on daily and hourly data, and the first run, beside another checkout.

    python -m benchmarks.daily [--against CHECKOUT] [--jobs first daily hourly large] [--workers N] [--quick]

Each job is a whole `tsflow run` process on simulated series, from an empty cache: three folds, the forecast
and the report. `first` is the README's example with no kernel compiled. `large` has regressors, and runs on
this checkout alone, at two sizes. MASE is the ensemble's, in the backtest.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.processes import Measured, measure, report
from tsflow.core.arrays import Floats

HERE = Path(__file__).parent.parent
SIZES = {"daily": 200, "hourly": 4, "large": 30_000}
QUICK_SIZES = {"daily": 20, "hourly": 1, "large": 300}
TARGETS = {"first": "2.5 times", "daily": "10 times", "hourly": "4 times"}


def _wandering(rng: np.random.Generator, shape: tuple[int, int], memory: float, sd: float) -> Floats:
    """Autoregressive noise along the first axis."""
    noise = rng.normal(0, sd * np.sqrt(1 - memory**2), shape)
    for t in range(1, len(noise)):
        noise[t] += memory * noise[t - 1]
    return noise


def _long_form(times: pd.DatetimeIndex, **columns: Floats) -> pd.DataFrame:
    count = next(iter(columns.values())).shape[1]
    names = pd.Categorical.from_codes(
        np.repeat(np.arange(count), len(times)), [f"s{i}" for i in range(count)]
    )
    values = {name: column.T.astype(np.float32).ravel() for name, column in columns.items()}
    return pd.DataFrame({"series": names, "time": np.tile(times, count), **values})


def sales(count: int, years: int, drivers: bool) -> pd.DataFrame:
    """Daily counts with a week, a year and a wandering level. One series in five lacks a few days."""
    rng, times = np.random.default_rng(0), pd.date_range("2019-01-01", periods=365 * years)
    shape, day = (len(times), count), np.arange(len(times))[:, None]
    logs = rng.uniform(2, 6, count) + rng.normal(0, 0.2, (7, count))[day[:, 0] % 7]
    logs += rng.uniform(0, 0.3, count) * np.sin(2 * np.pi * (day / 365.25 + rng.random(count)))
    logs += _wandering(rng, shape, 0.98, 0.12) + rng.normal(0, 0.08, shape)
    columns = {}
    if drivers:
        columns["promo"] = (rng.random((len(times) // 7 + 1, count)) < 0.15)[day[:, 0] // 7] * 1.0
        columns["price"] = np.round(5 * np.exp(_wandering(rng, shape, 0.995, 0.1)), 1)
        logs += 0.4 * columns["promo"] - 1.2 * np.log(columns["price"] / 5)
    values = rng.poisson(np.exp(logs)).astype(np.float64)
    values[1:-1, ::5][rng.random(values[1:-1, ::5].shape) < 0.01] = np.nan
    return _long_form(times, value=values, **columns)


def loads(count: int) -> pd.DataFrame:
    """Three years of hours, with a day, a week, a year and weather that lasts."""
    rng, times = np.random.default_rng(0), pd.date_range("2019-01-01", periods=3 * 8760, freq="h")
    shape, hour = (len(times), count), np.arange(len(times))[:, None]
    day = 0.25 * np.sin(2 * np.pi * (hour - 8) / 24) + 0.08 * np.sin(4 * np.pi * hour / 24)
    logs = 7 + np.where(hour // 24 % 7 < 5, day, 0.6 * day - 0.15) + 0.15 * np.cos(2 * np.pi * hour / 8766)
    return _long_form(
        times, value=np.exp(logs + _wandering(rng, shape, 0.98, 0.06) + rng.normal(0, 0.01, shape))
    )


def _config(folder: Path, frame: pd.DataFrame, horizon: int) -> dict[str, Any]:
    dataset: dict[str, Any] = {"path": "data.parquet", "id": "series", "time": "time", "target": "value"}
    if regressors := list(frame.columns[3:]):
        dataset["regressors"] = regressors
        frame.loc[frame["time"] > frame["time"].max() - pd.Timedelta(days=horizon), "value"] = np.nan
    frame.to_parquet(folder / "data.parquet")
    return {"dataset": dataset, "validation": {"horizon": horizon}, "forecast": {"horizon": horizon}}


def _run(
    checkout: Path, folder: Path, config: dict[str, Any], *options: str, **environment: str
) -> tuple[Measured, float]:
    (folder / "job.yaml").write_text(json.dumps(config))
    shutil.rmtree(folder / "runs", ignore_errors=True)
    command = [sys.executable, "-m", "tsflow", "run", "job.yaml", "--quiet", *options]
    measured = measure(command, folder, {"PYTHONPATH": str(checkout.resolve()), **environment})
    scores = pd.read_csv(next(folder.glob("runs/*/leaderboard.csv")), index_col="model")
    return measured, float(scores["mase"]["ensemble"])


def compare(job: str, size: int, checkouts: list[Path], folder: Path, *options: str) -> None:
    results = []
    for index, checkout in enumerate(checkouts):
        if job == "first":
            config = {"dataset": {"example": "air_passengers"}}
            results.append(_run(checkout, folder, config, TSFLOW_KERNELS=str(folder / f"kernels{index}")))
            continue
        frame, horizon = (sales(size, 3, False), 28) if job == "daily" else (loads(size), 48)
        few = frame[frame["series"] == "s0"].tail(2000)
        _run(checkout, folder, _config(folder, few, horizon))  # compiles
        results.append(_run(checkout, folder, _config(folder, frame, horizon), *options))
    for checkout, (measured, mase) in zip(checkouts, results, strict=True):
        report(f"{job}, {size} series: {checkout}", f"{measured}, MASE {mase:.3f}")
    if len(results) > 1:
        (ours, _), (theirs, _) = results
        ratios = f"{theirs.cpu_seconds / ours.cpu_seconds:.1f} times less CPU"
        report(job, f"{ratios}, {theirs.seconds / ours.seconds:.1f} times sooner", TARGETS[job])


def grow(size: int, folder: Path) -> None:
    _run(HERE, folder, _config(folder, sales(3, 5, True), 28))  # compiles
    seconds = []
    for count in (size // 10, size):
        measured, mase = _run(HERE, folder, _config(folder, sales(count, 5, True), 28))
        report(f"large, {count} series of five years", f"{measured}, MASE {mase:.3f}", "12 GB")
        seconds.append(measured.cpu_seconds)
    report("large: ten times the series", f"{seconds[1] / seconds[0]:.1f} times the CPU")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="runs in this same environment")
    parser.add_argument("--jobs", nargs="+", choices=["first", *SIZES], default=["first", *SIZES])
    parser.add_argument("--workers", metavar="N", help="for the daily and hourly jobs; default: all cores")
    parser.add_argument("--quick", action="store_true", help="far fewer series")
    options = parser.parse_args()
    sizes, checkouts = QUICK_SIZES if options.quick else SIZES, [HERE, *filter(None, [options.against])]
    workers = ["--jobs", options.workers] if options.workers else []
    for job in options.jobs:
        with tempfile.TemporaryDirectory() as name:
            if job == "large":
                grow(sizes[job], Path(name))
            else:
                compare(job, sizes.get(job, 1), checkouts, Path(name), *workers)


if __name__ == "__main__":
    main()
