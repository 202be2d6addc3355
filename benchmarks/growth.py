"""How the cost of `fft`, `difference` and `var` grows, beside another checkout.

    python -m benchmarks.growth [--against CHECKOUT] [--jobs fft difference var]

Each line is one process that fits a model to simulated series and asks for its quantiles. It reports the CPU
time of the fits, after a small one that loads the libraries, and the peak of the memory that they allocate.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Job(NamedTuple):
    """A model, and the (series, points, horizon) that it is measured at."""

    model: dict[str, Any]
    sizes: list[tuple[int, int, int]]
    target: str


JOBS = {
    "fft": Job({"type": "fft"}, [(200, 72, 12), (1, 10_000, 48), (1, 100_000, 48)], "10 times, if long"),
    "difference": Job(
        {"type": "mean", "transforms": ["difference"]},
        [(1, 20_000, horizon) for horizon in (1000, 10_000)],
        "linear in the horizon",
    ),
    "var": Job({"type": "var"}, [(1, n, 48) for n in (5000, 50_000)], "linear in the points"),
}


def fit_all(model: dict[str, Any], count: int, n: int, horizon: int) -> float:
    """The CPU seconds for hourly series with a day, a week, lasting noise and two past regressors."""
    from tsflow.core.context import Context
    from tsflow.models.assemble import assemble
    from tsflow.models.registry import parse_model

    rng, t, assembled = np.random.default_rng(0), np.arange(n), assemble(parse_model(model))
    season, seconds = 30 * np.sin(2 * np.pi * t / 24) + 10 * (t % 168 >= 120), 0.0
    for _ in range(count):
        past = np.column_stack([np.convolve(rng.normal(size=n), 0.98 ** t[:400])[:n] for _ in range(2)])
        y = 200 + season + past.sum(axis=1) + rng.normal(0, 2, n)
        context = Context.plain(n, horizon, (24.0, 168.0))._replace(past=past, past_names=("a", "b"))
        start = time.process_time()
        assembled.fit(y, context).forecast(horizon).quantiles(np.array([-1.96, 1.96]))
        seconds += time.process_time() - start
    return seconds


def measure_here(job: str, size: list[int]) -> tuple[float, float]:
    """CPU seconds, and megabytes from a second pass, since tracing slows the first."""
    fit_all(JOBS[job].model, 1, 200, 2)
    seconds = fit_all(JOBS[job].model, *size)
    tracemalloc.start()
    fit_all(JOBS[job].model, 1, *size[1:])
    return seconds, tracemalloc.get_traced_memory()[1] / 1e6


def measure(checkout: Path, job: str, size: tuple[int, int, int]) -> list[float]:
    command = [sys.executable, "-P", __file__, "--here", json.dumps([job, size])]
    environment = {"PYTHONPATH": str(checkout.resolve()), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="runs in this same environment")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--here", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        print(json.dumps(measure_here(*options.here)))
        return
    for job in options.jobs:
        print(f"{job} (target: {JOBS[job].target})")
        for size in JOBS[job].sizes:
            seconds, megabytes = measure(Path(__file__).parent.parent, job, size)
            line = "  {} series of {:,} points, horizon {:,}: ".format(*size)
            line += f"{seconds:.4f} CPU s, {megabytes:.1f} MB"
            if options.against:
                theirs, megabytes = measure(options.against, job, size)
                line += f"; against {theirs:.4f} s, {megabytes:.1f} MB: {theirs / seconds:.1f} times less CPU"
            print(line, flush=True)


if __name__ == "__main__":
    main()
