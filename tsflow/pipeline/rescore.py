"""Scores a past run's forecasts against the actuals that have arrived since."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsflow.config.document import absolute_paths
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import offsets_of
from tsflow.core.errors import InputError, TsflowError, listing
from tsflow.core.panel import Panel
from tsflow.data.dataset import load_dataset
from tsflow.evaluation.hierarchy import add_aggregates
from tsflow.evaluation.metrics import Tally, badness, chosen_metrics
from tsflow.evaluation.truth import naive_scales
from tsflow.pipeline.events import masked, place_events
from tsflow.pipeline.publishing import data_table
from tsflow.rundir.run import Run

KEYS = ["series", "time"]


@dataclass(frozen=True)
class Rescored:
    rank_by: str
    points: int  # that have an actual, for each model
    pending: int
    chosen: str | None  # the model in the run's forecast.csv
    rows: list[dict[str, Any]]  # best first: `rank`, `model`, each metric, and its `backtest` score
    warnings: list[str]

    @property
    def leaderboard(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "rows"} | {"models": self.rows}


def rescore(run: Run, data: Path | pd.DataFrame | None) -> Rescored:
    if "runs" in run.info:
        raise InputError(f"{run.path.name} is a sweep.", f"Name one of its runs, such as {run.runs[0].path}.")
    if (forecasts := run.forecast).empty:
        raise InputError(f"{run.path.name} made no forecast.", "Run it again without `forecast: false`.")
    experiment = _reading_config(run, data)
    actuals = data_table(_actuals(experiment, data)).to_pandas().dropna().rename(columns={"value": "actual"})
    # The repeated hour of a clock change cannot be told apart by its time.
    joined = forecasts.merge(actuals.drop_duplicates(KEYS, keep=False), on=KEYS)
    first = forecasts[forecasts["model"] == forecasts["model"].iloc[0]]
    if joined.empty:
        raise TsflowError(
            f"No actuals to score yet: forecasts run from {first['time'].min()} to {first['time'].max()}, "
            f"and the data ends at {actuals['time'].max()}. Pass newer data, with the same series, in --data."
        )
    series, scales = _scales(run, experiment)
    rank_by, backtest = run.info["rank_by"], run.leaderboard.set_index("model")
    named = tuple(
        name for name in (*experiment.metrics, rank_by) if name != "crps"
    )  # it needs the whole distribution
    metrics, rows = chosen_metrics(named, experiment.forecast), []
    for label, part in joined.groupby("model", sort=False):
        index = series.get_indexer(part["series"])
        points = {name: part[name].to_numpy() for name in part.columns.difference(["model", *KEYS])}
        points |= {name: scale[index] for name, scale in scales.items()} | {
            "error": points["forecast"] - points["actual"]
        }
        rows.append(
            {"model": label, **Tally.of(metrics, points).grouped(index, len(series)).over_series().totals()}
        )
    rank_by = rank_by if np.isfinite(rows[0].get(rank_by, np.nan)) else "rmse"
    rows.sort(key=lambda row: badness(rank_by, row[rank_by]))
    rows = [
        {"rank": place, **row, f"backtest_{rank_by}": float(backtest.loc[row["model"], rank_by])}
        for place, row in enumerate(rows, 1)
    ]
    absent = sorted(set(series) - set(joined["series"]))
    warnings = [f"{len(absent):,} series have no new actual: {listing(absent)}."] if absent else []
    count = len(joined) // len(rows)
    return Rescored(rank_by, count, len(first) - count, run.info["forecast_model"], rows, warnings)


def _reading_config(run: Run, data: Path | pd.DataFrame | None) -> Experiment:
    """The run's way of reading, without the `end` that hid the future from it. No plugin is loaded."""
    sections = ("dataset", "resample", "validation", "metrics", "forecast", "events", "hierarchy")
    config = absolute_paths("", {name: run.config[name] for name in sections}, run.path)
    config["dataset"] |= {"end": None, "future": None, "regressors": [], "past_regressors": []}
    if config["resample"]:
        config["resample"]["columns"] = {}
    if isinstance(data, Path):
        config["dataset"] |= {"path": str(data.absolute()), "example": None, "encoding": None}
    return Experiment.model_validate(config)


def _actuals(experiment: Experiment, data: Path | pd.DataFrame | None) -> Panel:
    dataset = load_dataset(
        experiment.dataset, experiment.resample, data if isinstance(data, pd.DataFrame) else None
    )
    panel = (
        add_aggregates(dataset.panel, dataset.ids, experiment.hierarchy)[0]
        if experiment.hierarchy
        else dataset.panel
    )
    return masked(panel, place_events(experiment.events, panel.calendar))


def _scales(run: Run, experiment: Experiment) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """From the data that the forecasts were fitted on."""
    history = run.data
    values = history["value"].to_numpy(copy=True)
    for event in run.info["events"]:
        if event["treat"] == "mask":
            values[
                history["time"].between(
                    *np.array([event["start"], event["end"]]).astype(history["time"].dtype)
                )
            ] = np.nan
    lengths = history.groupby("series", sort=False).size()
    offsets = offsets_of(lengths.to_numpy())
    return lengths.index, naive_scales(
        values, offsets[:-1], offsets[1:], experiment.validation.mase_period or 1
    )
