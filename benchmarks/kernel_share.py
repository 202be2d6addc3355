"""The share of a default job's time that is spent outside the kernels: python -m benchmarks.kernel_share"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tsflow
from benchmarks.competitions import Collection, load
from benchmarks.processes import report
from tsflow.kernels import linking

SECONDS: Counter[str] = Counter()


def time_kernels() -> None:
    """Must run before any kernel is imported."""
    entry_point = linking.entry_point

    def load_timed(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
        kernel = entry_point(function, *arguments)

        def timed(*values: Any) -> Any:
            started = time.perf_counter()
            result = kernel(*values)
            SECONDS[function.__module__] += time.perf_counter() - started
            return result

        return timed

    linking.entry_point = load_timed


def default_job(collection: Collection) -> float:
    SECONDS.clear()
    config, frame = (
        collection.config(validation={"horizon": collection.horizon, "folds": 3}),
        collection.frame(),
    )
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        tsflow.run(config, frame, Path(folder, "run"), Path(folder, "cache"), jobs=1, report=False)
        return time.perf_counter() - started


if __name__ == "__main__":
    time_kernels()
    monthly = load("m3_monthly")
    default_job(monthly.sample(5))
    seconds = default_job(monthly)
    report(
        "M3 monthly, default job: outside the kernels",
        f"{1 - SECONDS.total() / seconds:.0%} of {seconds:.1f} s",
        "25%",
    )
