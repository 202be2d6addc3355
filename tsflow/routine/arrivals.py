"""Sets a run's forecasts beside the actuals that have arrived since."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from tsflow.backtest.actuals import naive_scales, without_tiny
from tsflow.backtest.events import masked, place_events
from tsflow.combine.hierarchy import add_aggregates
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import Floats, offsets_of
from tsflow.core.errors import InputError
from tsflow.core.panel import Panel
from tsflow.data.calendars.grid import change_from
from tsflow.data.dataset import Dataset
from tsflow.pipeline.publishing import data_table
from tsflow.routine.reading import read_again, target_only
from tsflow.rundir.changes import POINT, with_point_keys
from tsflow.rundir.run import Run
from tsflow.transforms.gaps import latest_observed


def actuals_in(dataset: Dataset, experiment: Experiment, run: Run) -> pd.DataFrame:
    """Every value of newer data that could be scored, as `actual` by the columns of `POINT`."""
    panel, kind = dataset.panel, run.config["dataset"]["derive"]
    if kind and not dataset.options.derive:
        panel = _derived(panel, kind, run)
    elif not kind and dataset.options.absent == "zero":
        panel = _with_leading_zeros(panel)
    if experiment.hierarchy:
        panel = add_aggregates(panel, experiment.hierarchy)[0]
    panel = masked(panel, place_events(experiment.events, panel.calendar))
    found = with_point_keys(data_table(panel).to_pandas(), panel.calendar.unit)
    is_total = found["series"].isin(panel.names[: len(panel) - len(dataset.panel)])
    return found[POINT].assign(actual=found["value"], is_total=is_total)


def with_actuals(run: Run, actuals: pd.DataFrame) -> pd.DataFrame:
    """forecast.parquet with each point's `lead`, its scales, and its `actual`: NaN until it arrives."""
    points = with_point_keys(run.forecast, run.info["unit"]).merge(actuals, "left", POINT)
    points["lead"] = points.groupby(["model", "series"], sort=False).cumcount() + 1
    # A total is not known until all of its parts are.
    is_total = points["series"].isin(actuals.loc[actuals["is_total"], "series"].unique())
    incomplete = points.loc[~is_total & points["actual"].isna(), "period"]
    points.loc[is_total & points["period"].isin(incomplete), "actual"] = np.nan
    return points.drop(columns="is_total").join(_scales(run, points), "series")


def _derived(levels: Panel, kind: str, run: Run) -> Panel:
    """A file of new rows alone lacks the level before its first one, which the run's own data has."""
    values, firsts, unit = levels.values, levels.offsets[:-1], levels.calendar.unit
    before = np.roll(values[latest_observed(values)] if levels.calendar.skips else values, 1)
    before[firsts] = np.nan
    starts = pd.DataFrame({"series": levels.names, "time": levels.calendar.times[levels.starts]})
    ahead = with_point_keys(run.forecast.drop_duplicates("series"), unit).set_index("series")["period"]
    follows = (with_point_keys(starts, unit)["period"] == starts["series"].map(ahead)).to_numpy()
    if follows.any():
        with suppress(InputError):
            own = data_table(read_again(target_only(run, None), None).panel).to_pandas()
            last = run.data.groupby("series", as_index=False)["time"].max().merge(own)
            before[firsts[follows]] = last.groupby("series")["value"].last().reindex(levels.names)[follows]
    return replace(levels, values=change_from(before, values, kind))


def _with_leading_zeros(panel: Panel) -> Panel:
    """A series that the run knew sold nothing from the start of a newer file until its first row there."""
    offsets = offsets_of(panel.ends)
    rows = np.repeat(offsets[:-1], panel.lengths) + panel.positions

    def spread(column: np.ndarray) -> np.ndarray:
        whole = np.zeros((offsets[-1], *column.shape[1:]), column.dtype)
        whole[rows] = column
        return whole

    return replace(
        panel,
        values=spread(panel.values),
        regressors=spread(panel.regressors),
        past=spread(panel.past),
        mask=None if panel.mask is None else spread(panel.mask),
        offsets=offsets,
        starts=np.zeros_like(panel.starts),
    )


def _scales(run: Run, points: pd.DataFrame) -> pd.DataFrame:
    """By series, from the data that the forecasts were fitted on."""
    history = run.data
    values = history["value"].to_numpy(copy=True)
    if "masked" in history:
        values[history["masked"]] = np.nan
    for event in run.info["events"] if run.info["format"] == 1 else ():  # it has only its events to say so
        if event["treat"] == "mask":
            ends = np.array([event["start"], event["end"]]).astype(history["time"].dtype)
            values[history["time"].between(*ends)] = np.nan
    history, lag = history[["series"]].assign(actual=values), run.config["validation"]["mase_period"] or 1

    def scales_of(table: pd.DataFrame) -> dict[str, Floats]:
        table = table.sort_values("series", kind="stable")
        offsets = offsets_of(table.groupby("series").size().to_numpy())
        return naive_scales(table["actual"].to_numpy(), offsets[:-1], offsets[1:], lag)

    scales, names = scales_of(history), history.groupby("series").size().index
    if len(names) > 1:
        arrived = points.loc[points["model"] == run.info["forecast_model"], ["series", "actual"]]
        scales = without_tiny(scales, scales_of(pd.concat([history.groupby("series").tail(lag), arrived])))
    return pd.DataFrame(scales, names)
