"""Scores a past run's forecasts against the actuals that have arrived since."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsflow.backtest.actuals import naive_scales
from tsflow.backtest.events import masked, place_events
from tsflow.combine.hierarchy import add_aggregates
from tsflow.config.document import absolute_paths
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import offsets_of
from tsflow.core.calendar import time_label
from tsflow.core.errors import InputError, TsflowError, listing
from tsflow.core.panel import Panel
from tsflow.data.calendars.grid import change_from
from tsflow.data.dataset import load_dataset
from tsflow.data.result import Dataset
from tsflow.pipeline.publishing import data_table
from tsflow.rundir.run import Run
from tsflow.scoring.metrics import badness, chosen_metrics
from tsflow.scoring.points import score_points
from tsflow.transforms.gaps import latest_observed

KEYS = ["series", "time"]


@dataclass(frozen=True)
class Rescored:
    """The scores of a past run's forecasts on the actuals that have arrived since."""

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
    first = forecasts[forecasts["model"] == forecasts["model"].iloc[0]]
    actuals, panel = _actuals(run, experiment, data, first[KEYS])
    joined = forecasts.assign(turn=forecasts.groupby(["model", *KEYS]).cumcount()).merge(actuals)
    if joined.empty:
        raise _nothing_to_score(first["time"], panel)
    series, scales = _scales(run, experiment)
    rank_by, backtest = run.info["rank_by"], run.leaderboard.set_index("model")
    # CRPS needs the whole distribution, and a run keeps only its quantiles.
    named = tuple(name for name in (*experiment.metrics, rank_by) if name != "crps")
    metrics, rows = chosen_metrics(named, experiment.forecast), []
    for label, part in joined.groupby("model", sort=False):
        index = series.get_indexer(part["series"])
        columns = {name: part[name].to_numpy() for name in part.columns.difference(["model", "turn", *KEYS])}
        tally = score_points(
            metrics, columns, columns | {name: scale[index] for name, scale in scales.items()}
        )
        rows.append({"model": label, **tally.grouped(index, len(series)).over_series().totals()})
    rank_by = rank_by if np.isfinite(rows[0].get(rank_by, np.nan)) else "rmse"
    rows.sort(key=lambda row: badness(rank_by, row[rank_by]))
    rows = [
        {"rank": place, **row, f"backtest_{rank_by}": float(backtest.loc[row["model"], rank_by])}
        for place, row in enumerate(rows, 1)
    ]
    absent = sorted(set(series) - set(joined["series"]))
    warnings = [f"{len(absent):,} series have no new actual: {listing(absent)}."] if absent else []
    if rank_by != run.info["rank_by"]:
        warnings.append(
            f"Ranked by RMSE: {run.info['rank_by'].upper()} cannot be worked out for these points."
        )
    count = len(joined) // len(rows)
    return Rescored(rank_by, count, len(first) - count, run.info["forecast_model"], rows, warnings)


def _reading_config(run: Run, data: Path | pd.DataFrame | None) -> Experiment:
    """The run's way of reading, without the `end` that hid the future from it. No plugin is loaded."""
    sections = ("dataset", "resample", "validation", "metrics", "forecast", "events", "hierarchy")
    config = absolute_paths("", {name: run.config[name] for name in sections}, run.path)
    config["dataset"] |= {
        "end": None,
        "future": None,
        "regressors": [],
        "past_regressors": [],
        "derive": None,
    }
    if config["resample"]:
        config["resample"]["columns"] = {}
    if isinstance(data, Path):
        config["dataset"] |= {"path": str(data.absolute()), "example": None, "encoding": None}
    return Experiment.model_validate(config)


def _load(experiment: Experiment, data: Path | pd.DataFrame | None) -> Dataset:
    """As the run read its own file or, where this one is written another way, by its own evidence."""
    frame = data if isinstance(data, pd.DataFrame) else None
    try:
        return load_dataset(experiment.dataset, experiment.resample, frame)
    except InputError as as_before:
        unsettled = experiment.dataset.model_copy(update=dict.fromkeys(("decimal", "date_format", "sheet")))
        try:
            return load_dataset(unsettled, experiment.resample, frame)
        except InputError:
            raise as_before from None


def _actuals(
    run: Run, experiment: Experiment, data: Path | pd.DataFrame | None, wanted: pd.DataFrame
) -> tuple[pd.DataFrame, Panel]:
    """The wanted points that have an actual, and the data that they come from.

    `turn` tells apart the two hours that share a time when the clocks go back.
    """
    dataset = _load(experiment, data)
    panel = dataset.panel
    if kind := run.config["dataset"]["derive"]:
        panel = _derived(panel, kind, run, wanted)
    elif dataset.options.absent == "zero":
        panel = _with_leading_zeros(panel)
    if experiment.hierarchy:
        panel = add_aggregates(panel, experiment.hierarchy)[0]
    panel = masked(panel, place_events(experiment.events, panel.calendar))
    found = data_table(panel).to_pandas().rename(columns={"value": "actual"})
    wanted = wanted.assign(turn=wanted.groupby(KEYS).cumcount())
    found, wanted = (each.assign(period=_periods(each["time"], panel)) for each in (found, wanted))
    found["turn"] = found.groupby(KEYS).cumcount()
    points = wanted.merge(found.drop(columns="time"), how="left").drop(columns="period")
    # A total is not known until all of its parts are.
    is_total = points["series"].isin(panel.names[: len(panel) - len(dataset.panel)])
    incomplete = points.loc[~is_total & points["actual"].isna(), "time"]
    return points[~(is_total & points["time"].isin(incomplete))].dropna(), panel


def _derived(levels: Panel, kind: str, run: Run, wanted: pd.DataFrame) -> Panel:
    """A file of new rows alone lacks the level before its first one, which the run's own data has."""
    values, firsts = levels.values, levels.offsets[:-1]
    before = np.roll(values[latest_observed(values)] if levels.calendar.skips else values, 1)
    before[firsts] = np.nan
    first_forecast = wanted.groupby("series")["time"].min().reindex(levels.names)
    follows = _periods(first_forecast, levels) == _periods(
        pd.Series(levels.calendar.times[levels.starts]), levels
    )
    if follows.any():
        with suppress(InputError):
            own = data_table(_load(_reading_config(run, None), None).panel).to_pandas()
            last = run.data.groupby("series")[["time"]].max().reset_index().merge(own).set_index("series")
            before[firsts[follows]] = last["value"].reindex(levels.names)[follows]
    return replace(levels, values=change_from(before, values, kind))


def _with_leading_zeros(panel: Panel) -> Panel:
    """A series that the run knew sold nothing from the start of a newer file until its first row there."""
    offsets = offsets_of(panel.ends)
    values = np.zeros(offsets[-1])
    values[np.repeat(offsets[:-1], panel.lengths) + panel.positions] = panel.values
    empty = np.empty((values.size, 0))
    return replace(
        panel,
        values=values,
        offsets=offsets,
        starts=np.zeros_like(panel.starts),
        regressors=empty,
        past=empty,
    )


def _periods(times: pd.Series, panel: Panel) -> np.ndarray:
    """A month is the same month whether a file dates it by its first day or its last."""
    return times.to_numpy().astype("datetime64[M]" if panel.calendar.step.months else "datetime64[us]")


def _nothing_to_score(times: pd.Series, panel: Panel) -> TsflowError:
    calendar = panel.calendar
    start, end = (time_label(time.to_datetime64()) for time in (times.min(), times.max()))
    return TsflowError(
        f"No actuals to score yet: forecasts run from {start} to {end}, "
        f"and the data from {calendar.label(0)} to {calendar.label(-1)}. Pass newer data in --data, "
        "with the same series and with periods that start on the same days."
    )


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
