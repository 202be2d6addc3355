"""The default ensemble on a folder of business tasks, against Chronos-2's published scores.

    python -m benchmarks.business FOLDER [--tasks NAME ...] [--sample N] [--windows N] [--earlier]
                                         [--chronos] [--with-chronos]

FOLDER holds tasks.json and a Parquet file for each task, with the columns series, time and value. A task
gives its file, horizon, seasonality, windows, step, cutoffs (or `align: end`), how points are averaged, its
regressors, past_regressors and static columns, and optionally `published` scores, as fev-bench defines them.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import tsflow

LEVELS = np.arange(1, 10) / 10
COVERAGES = (80, 95)
# chronos is timed on one window of a sample, and the time is multiplied out. Short series need a larger one,
# or a run's fixed cost would count many times.
CHRONOS_SERIES, CHRONOS_POINTS = 4, 20_000


@dataclass(frozen=True)
class Task:
    """A table, and the windows in which it is forecast."""

    spec: dict[str, Any]
    data: pd.DataFrame

    def sample(self, count: int | None) -> "Task":
        chosen = np.random.default_rng(0).permutation(self.data["series"].unique())[:count]
        return replace(self, data=self.data[self.data["series"].isin(chosen)])

    def last_windows(self, count: int | None) -> "Task":
        count = min(count or self.spec["windows"], self.spec["windows"])
        return replace(
            self, spec=self.spec | {"windows": count, "cutoffs": self.spec.get("cutoffs", [])[-count:]}
        )

    def earlier(self) -> "Task":
        """For choosing methods: the data up to the first cutoff, with windows in its last third."""
        spec = self.spec
        left = self.data.groupby("series")["time"].rank(ascending=False)
        if spec.get("align") == "end":
            data = self.data[left > spec["horizon"] + (spec["windows"] - 1) * spec["step"]]
        else:
            data = self.data[self.data["time"] <= spec["cutoffs"][0]]
        times = np.sort(data["time"].unique())
        count = int(np.clip(times.size // 3 // spec["step"], 1, spec["windows"]))
        cutoffs = times[-1 - spec["horizon"] :: -spec["step"]][:count][::-1]
        return Task(spec | {"windows": count, "cutoffs": list(map(str, cutoffs)), "published": {}}, data)

    def run(self, model: dict[str, Any], **forecast: Any) -> tuple[pd.DataFrame, float]:
        """The backtest of a config that only names the columns and the windows, and its CPU seconds."""
        spec = self.spec
        columns = {key: spec[key] for key in ("regressors", "past_regressors", "static") if spec.get(key)}
        windows = {"align": "end", "folds": spec["windows"], "step": spec["step"]}
        config = {
            "dataset": {"id": "series", "time": "time", "target": "value", **columns},
            "validation": {"horizon": spec["horizon"], "mase_period": spec["seasonality"]}
            | (windows if spec.get("align") == "end" else {"cutoffs": spec["cutoffs"]}),
            "forecast": {"enabled": False, "quantiles": LEVELS.tolist(), "levels": COVERAGES, **forecast},
            "models": {model["type"]: model},
        }
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            run = tsflow.run(
                config, self.data, Path(folder, "out"), Path(folder, "cache"), jobs=1, report=False
            )
            seconds = time.process_time() - start
            return run.backtest, seconds

    def score(self, backtest: pd.DataFrame) -> dict[str, float]:
        """fev-bench's MASE of the median and scaled quantile loss, by code apart from tsflow's."""
        data = self.data.sort_values(["series", "time"])[["series", "time", "value"]]
        changes = data.groupby("series")["value"].diff(self.spec["seasonality"]).abs()
        totals, counts = (
            part.groupby(data["series"]).cumsum() for part in (changes.fillna(0), changes.notna())
        )
        scales = data.assign(scale=totals / counts).drop(columns="value").rename(columns={"time": "cutoff"})
        rows = (
            backtest.astype({"series": str})
            .merge(data, on=["series", "time"])
            .merge(scales, on=["series", "cutoff"])
        )
        rows = rows[rows["value"].notna() & (rows["scale"] > 0)]
        errors = (rows[["value"]].to_numpy() - rows[[f"q_{level:g}" for level in LEVELS]].to_numpy()) / rows[
            ["scale"]
        ].to_numpy()
        cutoffs = rows.groupby("series")["cutoff"] if self.spec.get("align") == "end" else rows["cutoff"]
        losses = rows[["series"]].assign(
            fold=cutoffs.rank(method="dense", ascending=False),
            MASE=np.abs(errors[:, 4]),
            SQL=2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1),
            **{
                f"{level}%": 100.0 * rows["value"].between(rows[f"lo_{level}"], rows[f"hi_{level}"])
                for level in COVERAGES
            },
        )
        if self.spec.get("average") == "series":
            losses = losses.groupby(["fold", "series"], as_index=False).mean()
        return losses.drop(columns="series").groupby("fold").mean().mean().to_dict()

    def chronos_seconds(self) -> float:
        count = self.data["series"].nunique()
        small = self.sample(max(CHRONOS_SERIES, CHRONOS_POINTS * count // len(self.data))).last_windows(1)
        forecasts = count * self.spec["windows"]
        return (
            small.run({"type": "chronos"}, intervals="model")[1] * forecasts / small.data["series"].nunique()
        )


def load_tasks(folder: Path, names: list[str] | None = None) -> Iterator[tuple[str, Task]]:
    specs = json.loads((folder / "tasks.json").read_text(encoding="utf-8"))
    for name in names or specs:
        data = pd.read_parquet(folder / specs[name]["file"]).astype({"series": str})
        yield name, Task(specs[name], data)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", help="only these")
    parser.add_argument("--sample", type=int, help="at most so many series of each task")
    parser.add_argument("--windows", type=int, help="only the last so many windows")
    parser.add_argument("--earlier", action="store_true", help="windows before each task's first cutoff")
    parser.add_argument("--chronos", action="store_true", help="also time the chronos model, on a sample")
    parser.add_argument("--with-chronos", action="store_true", help="add chronos to the ensemble (slow)")
    options = parser.parse_args()
    model = {"type": "ensemble", "add": ["chronos"] if options.with_chronos else []}
    rows = {}
    for name, whole in load_tasks(options.folder, options.tasks):
        task = (
            (whole.earlier() if options.earlier else whole)
            .sample(options.sample)
            .last_windows(options.windows)
        )
        if not rows:  # kernels and weights load once, and count for no task
            for warm in [{"type": "ensemble"}, *[{"type": "chronos"}] * options.chronos]:
                task.sample(1).last_windows(1).run(warm, intervals="model")
        backtest, seconds = task.run(model)
        row = rows[name] = task.score(backtest) | {"CPU s": seconds}
        is_whole = len(task.data) == len(whole.data) and task.spec["windows"] == whole.spec["windows"]
        if is_whole and (published := task.spec.get("published", {}).get("Chronos-2")):
            row |= {f"{metric} ratio": row[metric] / published[metric] for metric in ("MASE", "SQL")}
        if options.chronos:
            row["chronos CPU s"] = task.chronos_seconds()
            row["times less CPU"] = row["chronos CPU s"] / seconds
        print(name, *(f"{key} {value:.3f}" for key, value in row.items()), sep="  ", flush=True)
    table = pd.DataFrame(rows).T
    means = np.exp(np.log(table).mean())
    means.update(table[[f"{level}%" for level in COVERAGES]].mean())
    print(f"\n{pd.concat((table, means.to_frame('mean').T)).round(3).to_string(na_rep='')}")
    print(
        "\nRatios are to Chronos-2's published scores. Means are geometric, but for the intervals' coverage."
    )
    print(f"CPU s in sum: {table['CPU s'].sum():.0f}", end="")
    print(
        f", {table['chronos CPU s'].sum() / table['CPU s'].sum():.0f} times less" if options.chronos else ""
    )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
