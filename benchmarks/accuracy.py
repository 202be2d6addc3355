"""The default ensemble against its targets: accuracy, intervals and CPU time, all through `tsflow.run`.

    python -m benchmarks.accuracy --m4 FOLDER

The peer is statsforecast. It runs on seeded samples, and tsflow is compared with it on those same series.
"""

import argparse
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import tsflow
from benchmarks.competitions import Collection, load
from benchmarks.peers import run_script, statsforecast
from benchmarks.processes import measure, run_command
from tsflow.core.arrays import Floats

M3 = ("m3_monthly", "m3_quarterly", "m3_yearly", "m3_other")
M4_TARGETS = {"m4_hourly": 0.82, "m4_weekly": 2.11}
OTHERS = tuple(f"{name}_{unit}" for name in ("m1", "tourism") for unit in ("monthly", "quarterly", "yearly"))
FOUR = ("AutoARIMA", "AutoETS", "AutoCES", "DynamicOptimizedTheta")
COVERAGE_TARGETS = {80: (76, 84), 95: (93, 97)}
FOLDS = 3

Columns = Mapping[str, Floats]  # forecast, lo_80, hi_80...: a row for each series


class Row(NamedTuple):
    measure: str
    value: float
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"{self.measure:<60} {self.value:>8.3f}  {self.target:<14} {verdict}".rstrip()


def at_most(measure: str, value: float, target: float) -> Row:
    return Row(measure, value, f"{target:g} or less", bool(value <= target))


def _run(config: dict[str, Any], collection: Collection, folder: str) -> Any:
    out, cache = Path(folder) / "out", Path(folder) / "cache"
    return tsflow.run(config, collection.frame(), out, cache, jobs=1, report=False)


def holdout(collection: Collection) -> Columns:
    """The default ensemble's forecasts of the test parts."""
    with tempfile.TemporaryDirectory() as folder:
        backtest = _run(collection.config(models=["ensemble"], forecast=False), collection, folder).backtest
    columns = ["forecast", *(f"{side}_{level}" for side in ("lo", "hi") for level in COVERAGE_TARGETS)]
    table = backtest.astype({"series": str}).pivot(index="series", columns="lead", values=columns)
    return {column: table[column].loc[list(collection.series)].to_numpy() for column in columns}


def _of_sample(columns: Columns, whole: Collection, sample: Collection) -> Columns:
    rows = np.isin(list(whole.series), list(sample.series))
    return {name: values[rows] for name, values in columns.items()}


def _actual(collection: Collection) -> Floats:
    return np.array([y[-collection.horizon :] for y in collection.series.values()])


def coverage(collection: Collection, columns: Columns, level: int) -> float:
    actual = _actual(collection)
    return float(100 * np.mean((columns[f"lo_{level}"] <= actual) & (actual <= columns[f"hi_{level}"])))


def msis(collection: Collection, columns: Columns) -> float:
    """The mean scaled interval score at 95%."""
    actual, low, high, lag = _actual(collection), columns["lo_95"], columns["hi_95"], collection.mase_period
    scores = high - low + 2 / 0.05 * (np.maximum(low - actual, 0) + np.maximum(actual - high, 0))
    scales = np.array([np.abs(y[lag:] - y[:-lag]).mean() for y in collection.training])
    return float(np.mean(scores.mean(axis=1) / scales))


def _peer_intervals(collection: Collection) -> Columns:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "training.npz"
        np.savez(path, *collection.training)
        script = Path(__file__).with_name("peer_intervals.py")
        ends = run_script(script, path, collection.horizon, collection.mase_period, 95)
    return {name: np.array(values) for name, values in ends.items()}


def m3_rows(collections: list[Collection], peer_sample: int) -> Iterator[Row]:
    results = [holdout(collection) for collection in collections]
    scores = [one.score(columns["forecast"]) for one, columns in zip(collections, results, strict=True)]
    sizes = [len(collection) for collection in collections]
    for collection, score in zip(collections, scores, strict=True):
        yield Row(f"{collection.name}: sMAPE", score.smape)
        yield Row(f"{collection.name}: MASE", score.mase)
    yield at_most("M3: sMAPE", np.average([score.smape for score in scores], weights=sizes), 12.18)
    yield at_most("M3: MASE", np.average([score.mase for score in scores], weights=sizes), 1.30)

    for level, (least, most) in COVERAGE_TARGETS.items():
        shares = [coverage(one, columns, level) for one, columns in zip(collections, results, strict=True)]
        names = [*(collection.name for collection in collections), "M3"]
        for name, share in zip(names, [*shares, np.average(shares, weights=sizes)], strict=True):
            yield Row(
                f"{name}: {level}% intervals cover", share, f"{least} to {most}", least <= share <= most
            )

    for collection, columns in zip(collections, results, strict=True):
        yield Row(f"{collection.name}: MSIS", msis(collection, columns))
        if peer_sample:
            sample = collection.sample(10 * peer_sample)  # ETS alone takes a tenth of the four's time
            ratio = msis(sample, _of_sample(columns, collection, sample)) / msis(
                sample, _peer_intervals(sample)
            )
            yield at_most(f"{collection.name}: MSIS over AutoETS's, {len(sample)} series", ratio, 0.9)


def other_row(collection: Collection, peer_sample: int) -> Row:
    sample = collection.sample(peer_sample)
    median = np.median(
        [statsforecast(model, sample, [sample.mase_period]).forecasts for model in FOUR], axis=0
    )
    ratio = sample.score(holdout(sample)["forecast"]).mase / sample.score(median).mase
    return at_most(f"{sample.name}: MASE over the four's median, {len(sample)} series", ratio, 0.98)


def cpu_rows(collection: Collection, peer_sample: int) -> Iterator[Row]:
    """The default job, and the peer's fits at the same cutoffs, without intervals or tables."""
    name, horizon = collection.name, collection.horizon
    config = collection.config(validation={"horizon": horizon, "folds": FOLDS})
    config["dataset"]["path"] = "data.csv"
    holdout(collection.sample(2))  # compiles the kernels
    with tempfile.TemporaryDirectory() as name_of_folder:
        folder = Path(name_of_folder)
        collection.frame().to_csv(folder / "data.csv", index=False)
        whole = measure(run_command(folder, config), folder)
    ours = whole.cpu_seconds / len(collection)
    yield Row(f"{name}: default job as a whole process, seconds", whole.seconds)
    yield Row(f"{name}: the same, CPU ms a series", 1000 * ours)
    if not peer_sample:
        return
    sample, theirs = collection.sample(peer_sample), 0.0
    for fold in range(FOLDS + 1):
        # The peer trains on all but the last horizon of each series, so the forecast gets one of padding.
        cut = {key: np.resize(y, y.size + (1 - fold) * horizon) for key, y in sample.series.items()}
        runs = (statsforecast(model, replace(sample, series=cut), [sample.mase_period]) for model in FOUR)
        theirs += sum(run.cpu_seconds for run in runs) / len(sample)
    yield Row(f"{name}: statsforecast's four, {len(sample)} series, CPU ms each", 1000 * theirs)
    yield Row(f"{name}: times less CPU", theirs / ours, "50 or more", theirs / ours >= 50)


def table(arguments: argparse.Namespace) -> Iterator[Row]:
    def prepared(name: str) -> Collection:
        collection = load(name, arguments.m4).sample(arguments.sample)
        return collection.inner() if arguments.inner else collection

    if "m3" in arguments.parts:
        yield from m3_rows([prepared(name) for name in M3], arguments.peer_sample)
    if "m4" in arguments.parts and arguments.m4:
        for name, target in M4_TARGETS.items():
            collection = prepared(name)
            yield at_most(f"{name}: MASE", collection.score(holdout(collection)["forecast"]).mase, target)
    if "cpu" in arguments.parts:
        yield from cpu_rows(prepared(M3[0]), arguments.peer_sample)
    if "others" in arguments.parts and arguments.peer_sample:
        yield from (other_row(prepared(name), arguments.peer_sample) for name in OTHERS)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--m4", type=Path, help="the folder of m4_hourly.parquet and m4_weekly.parquet")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=("m3", "m4", "cpu", "others"),
        default=("m3", "m4", "cpu"),
        help="others: M1 and Tourism, beside the median of statsforecast's four models",
    )
    parser.add_argument("--sample", type=int, help="series from each collection (default: all)")
    parser.add_argument("--peer-sample", type=int, default=40, help="series for the peer; 0 leaves it out")
    parser.add_argument("--inner", action="store_true", help="hold out within the training parts, for tuning")
    with threadpool_limits(1):
        for row in table(parser.parse_args()):
            print(row, flush=True)


if __name__ == "__main__":
    main()
