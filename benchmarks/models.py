"""Each automatic model beside statsforecast's: CPU time a series on one core, and MASE.

    python -m benchmarks.models [--m4 FOLDER] [--model arima] [--collection m3_monthly] [--sample N]

tsflow's time is that of a whole `tsflow.run` over the whole collection, from the data frame to the run
directory, and "fit ms" is the part spent in its fit steps. The peer's is that of its model alone, on a seeded
sample. The two ratios are the peer's time over those two, and the last two MASEs are over that sample.
Steps are timed by the clock, so "fit ms" needs a quiet machine.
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

PEER_MODELS = {
    "arima": "AutoARIMA",
    "ets": "AutoETS",
    "theta": "DynamicOptimizedTheta",
    "ces": "AutoCES",
    "tbats": "AutoTBATS",
    "mstl": "MSTL",
}
TAKE_SEVERAL_PERIODS = ("tbats", "mstl")


class Job(NamedTuple):
    model: str
    collection: str
    sample: int | None = None  # series for the peer; None is all


M3 = ("m3_monthly", "m3_quarterly", "m3_yearly", "m3_other")
JOBS = (
    *(Job("arima", name, sample) for name, sample in zip(M3, (100, 100, 200, None), strict=True)),
    Job("arima", "m4_hourly", 3),
    *(Job("ets", name, sample) for name, sample in zip(M3, (300, 400, None, None), strict=True)),
    *(Job(model, name) for model in ("theta", "ces") for name in M3),
    Job("tbats", "m3_monthly", 40),
    Job("tbats", "demand"),
    Job("mstl", "m4_hourly", 100),
    Job("mstl", "demand"),
)
HEADER = (
    f"{'model':6}{'collection':13}{'series':>7}{'ms':>9}{'fit ms':>9}{'MASE':>7}{'MAPE':>7} |"
    f"{'sample':>7}{'peer ms':>11}{'ratio':>8}{'to fit':>8}{'MASE':>7}{'peer':>7}"
)


def run_tsflow(model: str, collection: Collection) -> tuple[peers.Timed, float]:
    """One fit a series with the model's own intervals, from an empty cache. Also the fit steps' seconds."""
    config = collection.config(models=[model], forecast={"enabled": False, "intervals": "model"})
    frame = collection.frame()
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        run = tsflow.run(config, frame, Path(folder) / "run", Path(folder) / "cache", jobs=1, report=False)
        seconds = time.process_time() - started
        backtest = run.backtest
        fitting = sum(step["seconds"] for step in run.info["steps"] if step["kind"] == "fit")
    forecasts = backtest[backtest["model"] == model].pivot(index="series", columns="lead", values="forecast")
    return peers.Timed(forecasts.loc[list(collection.series)].to_numpy(), seconds), fitting


def measure(model: str, collection: Collection, sample_size: int | None) -> str:
    """A line of the table. A sample of 0 leaves the peer out."""
    run_tsflow(model, collection.sample(2))  # compiles and imports
    ours, fit_seconds = run_tsflow(model, collection)
    fit_ms = 1000 * fit_seconds / len(collection)
    ours_ms, scores = 1000 * ours.cpu_seconds / len(collection), collection.score(ours.forecasts)
    line = f"{model:6}{collection.name:13}{len(collection):7}"
    line += f"{ours_ms:9.3f}{fit_ms:9.3f}{scores.mase:7.3f}{scores.mape:7.2f} |"
    if sample_size == 0:
        return line
    sample = collection.sample(sample_size)
    periods = [round(period) for period in collection.periods] or [1]
    theirs = peers.statsforecast(
        PEER_MODELS[model], sample, periods if model in TAKE_SEVERAL_PERIODS else periods[:1]
    )
    theirs_ms = 1000 * theirs.cpu_seconds / len(sample)
    sampled = np.isin(list(collection.series), list(sample.series))
    mases = (sample.score(ours.forecasts[sampled]).mase, sample.score(theirs.forecasts).mase)
    line += f"{len(sample):7}{theirs_ms:11.2f}{theirs_ms / ours_ms:8.1f}{theirs_ms / fit_ms:8.1f}"
    return f"{line}{mases[0]:7.3f}{mases[1]:7.3f}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--m4", type=Path, metavar="FOLDER", help="holds m4_hourly.parquet; else M4 is skipped"
    )
    parser.add_argument("--model", nargs="+", choices=list(PEER_MODELS), default=list(PEER_MODELS))
    names = sorted({job.collection for job in JOBS})
    parser.add_argument("--collection", nargs="+", choices=names, default=names)
    parser.add_argument("--sample", type=int, metavar="N", help="series for the peer in each job; 0: no peer")
    options = parser.parse_args(arguments)
    print(HEADER)
    for job in JOBS:
        if job.model not in options.model or job.collection not in options.collection:
            continue
        if job.collection.startswith("m4") and options.m4 is None:
            print(f"{job.model:6}{job.collection:13} skipped: needs --m4 FOLDER")
            continue
        sample_size = job.sample if options.sample is None else options.sample
        print(measure(job.model, load(job.collection, options.m4), sample_size), flush=True)


if __name__ == "__main__":
    main()
