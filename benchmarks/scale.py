"""Large jobs on simulated data, as whole processes: python -m benchmarks.scale [PART...]

All parts take about half an hour on two cores, and several GB of disk.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.peers import ONE_THREAD, peer_python
from benchmarks.processes import Measured, latest_steps, measure, report, run_command

LIGHT = {"models": ["seasonal_naive", "theta"]}
MONTHS = pd.date_range("2015-01-01", periods=72, freq="MS").to_numpy()


def monthly(folder: Path, count: int, edit: float = 0.0) -> dict[str, Any]:
    """Series with their own level, trend, season and noise. `edit` is added to one value."""
    path, rng, t = folder / f"monthly-{count}.parquet", np.random.default_rng(0), np.arange(MONTHS.size)
    with pq.ParquetWriter(
        path, pa.schema({"id": pa.string(), "time": pa.timestamp("us"), "y": pa.float64()})
    ) as file:
        for first in range(0, count, 10_000):
            size = min(10_000, count - first)
            level, slope, swing, phase = rng.uniform(
                [3, -0.005, 0, 0], [7, 0.01, 0.3, 6.3], (size, 1, 4)
            ).transpose(2, 0, 1)
            noise = rng.normal(0, 0.02, (size, t.size)).cumsum(axis=1) + rng.normal(0, 0.05, (size, t.size))
            y = np.exp(level + slope * t + swing * np.sin(2 * np.pi * t / 12 + phase) + noise).ravel()
            y[0] += edit * (first == 0)
            names = pa.array([f"item{first + i}" for i in range(size)]).take(
                np.repeat(np.arange(size), t.size)
            )
            file.write_table(pa.table([names, np.tile(MONTHS, size), y], schema=file.schema))
    return {"dataset": {"path": path.name, "id": "id"}}


def hourly(folder: Path, points: int) -> dict[str, Any]:
    rng, t = np.random.default_rng(0), np.arange(points)
    slow = np.convolve(rng.normal(size=points), 0.98 ** np.arange(400))[:points]
    y = 200 + 30 * np.sin(2 * np.pi * t / 24) + 10 * (t % 168 >= 120) + slow + rng.normal(0, 2, points)
    pd.DataFrame({"time": pd.date_range("1950", periods=points, freq="h"), "y": y}).to_parquet(
        folder / "hourly.parquet"
    )
    return {"dataset": {"path": "hourly.parquet"}}


def _run(folder: Path, config: dict[str, Any], *options: object, cache: str | None = None) -> Measured:
    return measure(run_command(folder, config, *options, cache=cache), folder)


def _refitted(folder: Path) -> str:
    fits = [step["cached"] for step in latest_steps(folder) if step["kind"] == "fit"]
    return f"{1 - np.mean(fits):.1%} of the shards refitted"


def light(folder: Path) -> None:
    small = _run(folder, monthly(folder, 10_000) | LIGHT)
    config = monthly(folder, 100_000) | LIGHT
    large = _run(folder, config, cache="kept")
    report("10,000 series, seasonal_naive and theta", small)
    report("100,000 series", f"{large}; {large.seconds / small.seconds:.1f} times as long", "2 GB; 11 times")
    report("the same, cached", f"{_run(folder, config, cache='kept')}; {_refitted(folder)}", "none")
    monthly(folder, 100_000, edit=1)
    report("the same, one series edited", f"{_run(folder, config, cache='kept')}; {_refitted(folder)}", "2%")


def peer(folder: Path) -> None:
    one_fit = {"validation": {"scheme": "holdout"}, "forecast": {"enabled": False, "intervals": "model"}}
    config = monthly(folder, 100_000) | LIGHT | one_fit
    ours = _run(folder, config, "--no-report")
    script = Path(__file__).with_name("peer_panel.py").resolve()
    theirs = measure([peer_python(), script, config["dataset"]["path"], 2], folder, ONE_THREAD)
    report("100,000 series, one fit each: statsforecast", theirs)
    report("tsflow", f"{ours}; {theirs.seconds / ours.seconds:.1f} times faster", "5 times, in less memory")


def million(folder: Path) -> None:
    report(
        "1,000,000 series, seasonal_naive and theta", _run(folder, monthly(folder, 1_000_000) | LIGHT), "8 GB"
    )


def defaults(folder: Path) -> None:
    report("100,000 series, default models", _run(folder, monthly(folder, 100_000)))
    seconds = pd.DataFrame(latest_steps(folder)).groupby("kind")["seconds"].sum()
    report("seconds by kind of step", seconds.round(1).to_dict())


def workers(folder: Path) -> None:
    many_folds = {"models": ["arima"], "validation": {"horizon": 24, "folds": 600}}
    for job, config in (
        ("10,000 series", monthly(folder, 10_000)),
        ("one series, 600 folds", hourly(folder, 60_000) | many_folds),
    ):
        one, two = (_run(folder, config, "--jobs", jobs) for jobs in (1, 2))
        report(
            f"{job}: one worker, two",
            f"{one.seconds:.0f} s, {two.seconds:.0f} s; {one.seconds / two.seconds:.2f} times",
            "1.7",
        )


def driver(folder: Path) -> None:
    """The calling process's share of all CPU time, imports aside: what more workers cannot shorten."""
    import resource

    import tsflow

    def seconds() -> np.ndarray:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return np.array([usage.ru_utime + usage.ru_stime for usage in usages])

    jobs = (("", 10, LIGHT, ""), ("light", 16_000, LIGHT, "5%"), ("default", 4_000, {}, "2%"))
    for name, count, models, target in jobs:
        dataset = monthly(folder, count)["dataset"]
        config, before = {"dataset": dataset | {"path": folder / dataset["path"]}, **models}, seconds()
        tsflow.run(config, out=folder / f"run{count}", cache=folder / "cache", jobs=2, report=False)
        own, others = seconds() - before
        if name:  # the first only imports
            share = f"{own:.1f} of {own + others:.1f} CPU s; {own / (own + others):.1%}"
            report(f"{count:,} series, {name} job: the driver's share", share, target)


def cluster(folder: Path) -> None:
    from distributed import LocalCluster

    config = monthly(folder, 10_000)
    local = _run(folder, config, "--jobs", 2)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as started:
        remote = _run(folder, config, "--dask", started.scheduler_address)
    times = f"{local.seconds:.0f} s, {remote.seconds:.0f} s; {remote.seconds / local.seconds:.2f} times"
    report("10,000 series: two local workers, two on Dask", times, "1.3")


def long(folder: Path) -> None:
    for points in (100_000, 1_000_000):
        report(
            f"one series of {points:,} points, default models", _run(folder, hourly(folder, points)), "linear"
        )


PARTS: dict[str, Callable[[Path], None]] = {
    part.__name__: part for part in (light, peer, million, defaults, workers, driver, cluster, long)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    for name in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            _run(Path(scratch), monthly(Path(scratch), 10))  # compiles, if need be
            PARTS[name](Path(scratch))
