"""Each automatic model beside its peers: CPU time a series on one core, and MASE.

    python -m benchmarks.models [--m4 FOLDER] [--model arima] [--collection m3_monthly] [--sample N]
        [--peer aeon] [--limit N]

"whole" is the time of `tsflow.run` over the collection, from the data frame to the run directory. "fit" is
that of the model alone, with its cleaning and its intervals. A peer is timed on its model alone, without
intervals. It runs on a seeded sample, and the figures on its line are over that sample.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tsflow
from benchmarks import peers
from benchmarks.competitions import Collection, load
from benchmarks.daily import sales
from tsflow.core.context import Context
from tsflow.models.assemble import assemble
from tsflow.models.registry import parse_model

PEERS = {
    "arima": ("statsforecast.AutoARIMA", "rustima.auto_arima", "aeon.AutoSARIMA"),
    "ets": ("statsforecast.AutoETS", "aeon.AutoETS"),  # augurs' has no season
    "theta": ("statsforecast.DynamicOptimizedTheta", "aeon.DOTM"),
    "ces": ("statsforecast.AutoCES", "aeon.AutoCES"),
    "tbats": ("statsforecast.AutoTBATS",),
    "mstl": ("statsforecast.MSTL", "augurs.MSTL"),
    "ensemble": ("flaircast.forecast", "mlforecast.LightGBM"),
}
SLOW_SAMPLE = 10  # rustima takes seconds for a seasonal series
TAKE_SEVERAL_PERIODS = (*PEERS["tbats"], *PEERS["mstl"], *PEERS["ensemble"])


class Job(NamedTuple):
    """One model on one collection."""

    model: str
    collection: str
    sample: int | None = None  # series for the peers; None is all
    peers: tuple[str, ...] = ()  # by default those of its kind


M3 = ("m3_monthly", "m3_quarterly", "m3_yearly", "m3_other")
JOBS = (
    *(Job("arima", name, sample) for name, sample in zip(M3, (100, 100, 200, None), strict=True)),
    Job("arima", "m4_hourly", 3),
    Job("arima", "daily", 10),
    *(Job("ets", name, sample) for name, sample in zip(M3, (300, 400, None, None), strict=True)),
    Job("ets", "daily", 50),
    *(Job(model, name) for model in ("theta", "ces") for name in M3),
    Job("tbats", "m3_monthly", 40),
    Job("tbats", "demand"),
    Job("mstl", "m4_hourly", 100),
    Job("mstl", "demand"),
    *(
        Job(model, name, None, PEERS["ensemble"])
        for model in ("ensemble", "arima")
        for name in ("daily", "m4_hourly")
    ),
)


def simulated_daily() -> Collection:
    groups = sales(200, 3, False).groupby("series", observed=True)["value"]
    series = {str(name): values.ffill().to_numpy(np.float64) for name, values in groups}
    return Collection("daily", series, 28, (7, 365.25), 7)


def run_tsflow(model: str, collection: Collection) -> peers.Timed:
    """One fit a series with the model's own intervals, from an empty cache."""
    config = collection.config(models=[model], forecast={"enabled": False, "intervals": "model"})
    frame = collection.frame()
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        run = tsflow.run(config, frame, Path(folder) / "run", Path(folder) / "cache", jobs=1, report=False)
        seconds = time.process_time() - started
        backtest = run.backtest
    forecasts = backtest[backtest["model"] == model].pivot(index="series", columns="lead", values="forecast")
    return peers.Timed(forecasts.loc[list(collection.series)].to_numpy(), seconds)


def fit_seconds(name: str, collection: Collection) -> float:
    model, horizon = assemble(parse_model(name)), collection.horizon
    cases = [(y, Context.plain(y.size, horizon, collection.periods)) for y in collection.training]
    started = time.process_time()
    for fit in model.fit_batch(cases):
        if not isinstance(fit, Exception):
            fit.forecast(horizon)
    return time.process_time() - started


def measure(model: str, collection: Collection, sample_size: int | None, names: list[str]) -> None:
    run_tsflow(model, collection.sample(2))  # compiles and imports
    ours = run_tsflow(model, collection)
    whole_ms, scores = 1000 * ours.cpu_seconds / len(collection), collection.score(ours.forecasts)
    accuracy = f"MASE {scores.mase:.3f}, MAPE {scores.mape:.2f}"
    print(f"{model} on {collection.name}, {len(collection)} series: {whole_ms:.3f} ms whole, {accuracy}")
    for name in names if sample_size != 0 else ():
        count = None if name in TAKE_SEVERAL_PERIODS else 1
        periods = [round(period) for period in collection.periods][:count]
        sample = collection.sample(sample_size)
        if name.startswith("rustima") and periods:
            sample = sample.sample(SLOW_SAMPLE)
        is_global = name.startswith("mlforecast")
        theirs = (
            peers.mlforecast(sample, periods)
            if is_global
            else peers.local_model(name, sample, periods or [1])
        )
        ms = 1000 * theirs.cpu_seconds / len(sample)
        fit_ms = whole_ms if model == "ensemble" else 1000 * fit_seconds(model, sample) / len(sample)
        mase = sample.score(ours.forecasts[np.isin(list(collection.series), list(sample.series))]).mase
        print(
            f"  {name:36}{len(sample):5} series {ms:9.2f} ms: {ms / whole_ms:6.1f} times whole,"
            f"{ms / fit_ms:7.1f} times fit; MASE {sample.score(theirs.forecasts).mase:.3f}, ours {mase:.3f}",
            flush=True,
        )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--m4", type=Path, metavar="FOLDER", help="holds m4_hourly.parquet; else M4 is skipped"
    )
    parser.add_argument("--model", nargs="+", choices=list(PEERS), default=list(PEERS))
    names = sorted({job.collection for job in JOBS})
    parser.add_argument("--collection", nargs="+", choices=names, default=names)
    parser.add_argument("--sample", type=int, metavar="N", help="series for the peers in each job; 0: none")
    parser.add_argument("--peer", nargs="+", default=[""], metavar="LIBRARY", help="default: all")
    parser.add_argument("--limit", type=int, metavar="N", help="series of each collection, for a quick run")
    options = parser.parse_args(arguments)
    for model, name, sample, own_peers in JOBS:
        if model in options.model and name in options.collection and (options.m4 or "m4" not in name):
            collection = simulated_daily() if name == "daily" else load(name, options.m4)
            chosen = [peer for peer in own_peers or PEERS[model] if peer.startswith(tuple(options.peer))]
            if not chosen:
                continue
            measure(
                model,
                collection.sample(options.limit),
                sample if options.sample is None else options.sample,
                chosen,
            )


if __name__ == "__main__":
    main()
