"""What a user waits for on small jobs, as whole processes: python -m benchmarks.latency"""

import itertools
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import tsflow
from benchmarks.processes import TSFLOW, latest_steps, measure, median_seconds, report, run_command

AIR = {"dataset": {"example": "air_passengers"}}
REPEATS = 7
GRID = {"p": [0, 1, 2, 3, 4], "q": [0, 1, 2, 3, 4], "P": [0, 1], "D": [0, 1], "Q": [0, 1]}
PEER_SAMPLE = 20


def start_up(folder: Path) -> None:
    first = measure(run_command(folder, AIR), folder, {"TSFLOW_KERNELS": str(folder / "kernels")})
    report("first run after installing", first, "30 s")
    measure(run_command(folder, AIR, cache="warm"), folder)
    pandas = median_seconds([[sys.executable, "-c", "import pandas"]] * REPEATS, folder)
    report("import pandas", f"{pandas:.2f} s")
    typo = AIR | {"validation": {"horizn": 3}}
    for job, commands, target in (
        ("144 points, default models, with report", [run_command(folder, AIR) for _ in range(REPEATS)], 5),
        ("the same, cached", [run_command(folder, AIR, cache="warm")] * REPEATS, 3),
        ("tsflow --help", [[*TSFLOW, "--help"]] * REPEATS, 0.7),
        ("a config with a typo", [run_command(folder, typo)] * REPEATS, 1.5),
    ):
        seconds = median_seconds(commands, folder)
        report(job, f"{seconds:.2f} s, {seconds / pandas:.2f} times", f"{target} times")


def _grid(axes: dict[str, list[Any]]) -> dict[str, Any]:
    return AIR | {"transforms": ["log"], "models": {"arima": {"d": 1, "grid": axes}}}


def _statsmodels_loop(y: np.ndarray) -> float:
    """Seconds for the whole grid, from a seeded sample of it: 3 folds and the fit on all data."""
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    candidates = list(itertools.product(*GRID.values()))
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        for p, q, *seasonal in np.random.default_rng(0).permutation(candidates)[:PEER_SAMPLE].tolist():
            for end in (108, 120, 132, 144):
                SARIMAX(y[:end], order=(p, 1, q), seasonal_order=(*seasonal, 12)).fit(
                    disp=False
                ).get_forecast(12)
    return (time.perf_counter() - started) * len(candidates) / PEER_SAMPLE


def grids(folder: Path) -> None:
    ours = measure(run_command(folder, _grid(GRID), cache="grid"), folder)
    measure(run_command(folder, _grid(GRID | {"p": [*GRID["p"], 5]}), cache="grid"), folder)
    fitted = len(
        {step["model"] for step in latest_steps(folder) if step["kind"] == "fit" and not step["cached"]}
    )
    y = np.log(tsflow.load_run(next(folder.glob("runs/*/run.json")).parent).data["value"].to_numpy())
    report(
        "200 ARIMA candidates, 3 folds",
        f"{ours}; {_statsmodels_loop(y) / ours.seconds:.0f} times statsmodels",
        "20 times",
    )
    report("the same with one more value of p", f"{fitted} candidates fitted", "40")
    many = run_command(
        folder, AIR | {"models": {"moving_average": {"grid": {"window": list(range(1, 10_001))}}}}
    )
    report("planning 10,000 candidates", measure([*TSFLOW, "plan", many[2]], folder), "5 s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        start_up(Path(name))
        grids(Path(name))
