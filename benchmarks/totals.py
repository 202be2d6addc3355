"""How often the range of a horizon's sum holds the actual sum, and what explaining a forecast costs.

    python -m benchmarks.totals [--business FOLDER] [--sample N] [--windows N]

Each forecast is a default look ahead from data that ends at a cutoff, so its ranges come from folds before
it.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import tsflow
from benchmarks.business import Task, load_tasks
from benchmarks.competitions import load

LEVELS = (80, 95)


def _run(config: dict[str, Any], data: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        run = tsflow.run(config, data, Path(folder, "out"), Path(folder, "cache"), jobs=1, report=False)
        return run.totals, time.process_time() - start


def _covered(totals: pd.DataFrame, ahead: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """For each series whose whole horizon was observed."""
    values = ahead.groupby("series")["value"]
    sums = values.sum()[values.count() == horizon]
    rows = totals[totals["series"].isin(sums.index)]
    actual = rows["series"].map(sums)
    return pd.DataFrame({level: actual.between(rows[f"lo_{level}"], rows[f"hi_{level}"]) for level in LEVELS})


def m3_monthly(sample: int | None) -> pd.DataFrame:
    collection = load("m3_monthly").sample(sample)
    data, horizon = collection.frame(), collection.horizon
    is_ahead = data["time"] > data["time"].max() - horizon
    config = collection.config(
        validation={}, models=["ensemble"], forecast={"horizon": horizon, "totals": "all"}
    )
    return _covered(_run(config, data[~is_ahead])[0], data[is_ahead], horizon)


def _window(task: Task, back: int) -> np.ndarray:
    """The cutoff and the last time, `back` steps of the task before its last window."""
    times, shift = np.sort(task.data["time"].unique()), back * task.spec["step"]
    return times[[-1 - task.spec["horizon"] - shift, -1 - shift]]


def _is_observed(task: Task, back: int) -> bool:
    ahead = task.data[task.data["time"].between(*_window(task, back), inclusive="right")]
    return bool((ahead.groupby("series")["value"].count() == task.spec["horizon"]).any())


def business(task: Task, back: int, **sections: Any) -> tuple[pd.DataFrame, float]:
    spec, horizon = task.spec, task.spec["horizon"]
    cutoff, last = _window(task, back)
    data = task.data[task.data["time"] <= last]
    is_ahead, known = data["time"] > cutoff, data.copy()
    known.loc[is_ahead, ["value", *spec.get("past_regressors", ())]] = np.nan
    columns = {key: spec[key] for key in ("regressors", "past_regressors", "static") if spec.get(key)}
    config = {
        "dataset": {"id": "series", "time": "time", "target": "value", **columns},
        "forecast": {"horizon": horizon, "totals": "all", **sections.pop("forecast", {})},
    }
    totals, seconds = _run(config | sections, known)
    return _covered(totals, data[is_ahead], horizon), seconds


def _line(name: str, covered: pd.DataFrame) -> str:
    shares = "  ".join(f"{level}% covers {100 * covered[level].mean():5.1f}" for level in LEVELS)
    return f"{name:12} {len(covered):5} sums  {shares}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--business", type=Path, help="a folder of tasks, as for benchmarks.business")
    parser.add_argument("--sample", type=int, default=100, help="series of each task; M3 is always whole")
    parser.add_argument(
        "--windows", type=int, default=2, help="of a panel; five times as many of a lone series"
    )
    parser.add_argument("--tasks", nargs="+", help="only these, and not M3")
    options = parser.parse_args()
    if not options.tasks:
        print(_line("m3_monthly", m3_monthly(None)), flush=True)
    shares = []
    for name, whole in load_tasks(options.business, options.tasks) if options.business else ():
        task, ensemble = (
            whole.sample(options.sample),
            {"models": ["ensemble"], "forecast": {"explain": False}},
        )
        count = options.windows * (5 if task.data["series"].nunique() < 5 else 1)
        backs = [back for back in range(task.spec["windows"]) if _is_observed(task, back)][:count]
        covered = pd.concat(business(task, back, **ensemble)[0] for back in backs)
        shares.append(covered.mean())
        cost = ""
        if task.spec.get("regressors"):
            plain, explained = (
                business(task, backs[0], forecast={"explain": flag})[1] for flag in (False, True)
            )
            cost = f"  explaining adds {explained / plain - 1:.0%}"
        print(_line(name, covered) + cost, flush=True)
    if shares:
        print(_line("mean of tasks", pd.DataFrame(shares)).replace("sums", "tasks"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
