"""Sets a run's forecasts beside the actuals that have arrived since."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from tsflow.backtest.actuals import naive_scales, without_tiny
from tsflow.backtest.events import masked, place_events
from tsflow.combine.hierarchy import add_aggregates
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import Floats, Ints, offsets_of, ranges
from tsflow.core.errors import InputError
from tsflow.core.panel import Panel
from tsflow.data.calendars.grid import change_from
from tsflow.data.dataset import Dataset
from tsflow.routine.matching import History, places_in, values_at
from tsflow.routine.reading import read_again, target_only
from tsflow.rundir.changes import point_keys, with_points
from tsflow.rundir.run import Run
from tsflow.transforms.gaps import latest_observed


class Arrivals:
    """Newer data as a run would score it: derived, summed and masked as its own was."""

    def __init__(self, dataset: Dataset, experiment: Experiment, run: Run) -> None:
        panel, kind = dataset.panel, run.config["dataset"]["derive"]
        if kind and not dataset.options.derive:
            panel = _derived(panel, kind, run)
        elif not kind and dataset.options.absent == "zero":
            panel = _with_leading_zeros(panel)
        if experiment.hierarchy:
            panel = add_aggregates(panel, experiment.hierarchy)[0]
        self.panel = masked(panel, place_events(experiment.events, panel.calendar))
        self.aggregates = len(panel) - len(dataset.panel)  # they come first

    def beside_forecast(self, run: Run, history: History) -> pd.DataFrame:
        """forecast.parquet with each point's `lead`, its scales, and its `actual`: NaN until it arrives."""
        table = with_points(run.forecast, run.info["unit"])
        own, series = history.names.get_indexer(table["series"]), places_in(self.panel, table["series"])
        # Where the history ends within an hour that the clocks repeat, the forecast has the second turn.
        points, latest = table["point"].to_numpy(), np.maximum.reduceat(history.points, history.offsets[:-1])
        table["point"] = points = points | (points <= latest[own])
        table["actual"] = values_at(self.panel, series, points)
        table["lead"] = table.groupby(["model", own], sort=False).cumcount() + 1
        # A total is not known until all of its parts are.
        is_total = (series >= 0) & (series < self.aggregates)
        incomplete = table.loc[~is_total & table["actual"].isna(), "point"]
        table.loc[is_total & table["point"].isin(incomplete), "actual"] = np.nan
        is_chosen = (table["model"] == run.info["forecast_model"]).to_numpy()
        lag = run.config["validation"]["mase_period"] or 1
        scales = _scales(history, lag, own[is_chosen], table["actual"].to_numpy()[is_chosen])
        return table.assign(**{name: scale[own] for name, scale in scales.items()})


def _scales(history: History, lag: int, series: Ints, actuals: Floats) -> dict[str, Floats]:
    """For each series, from the data that its forecasts were fitted on. `actuals` are those of `series`."""
    values, ends = np.where(history.is_masked, np.nan, history.values), history.offsets[1:]
    scales = naive_scales(values, history.offsets[:-1], ends, lag)
    if ends.size == 1:
        return scales
    tails = np.minimum(history.lengths, lag)
    series = np.append(np.arange(ends.size).repeat(tails), series)
    later = np.append(values[ranges(ends - tails, tails)], actuals)[np.argsort(series, kind="stable")]
    offsets = offsets_of(np.bincount(series))
    return without_tiny(scales, naive_scales(later, offsets[:-1], offsets[1:], lag))


def _derived(levels: Panel, kind: str, run: Run) -> Panel:
    """A file of new rows alone lacks the level before its first one, which the run's own data has."""
    values, firsts, calendar = levels.values, levels.offsets[:-1], levels.calendar
    before = np.roll(values[latest_observed(values)] if calendar.skips else values, 1)
    before[firsts] = np.nan
    ahead = with_points(run.forecast.drop_duplicates("series"), calendar.unit).set_index("series")["point"]
    follows = (
        point_keys(calendar.times, calendar.unit)[levels.starts] == ahead.reindex(levels.names).to_numpy()
    )
    if follows.any():
        with suppress(InputError):
            own, history = read_again(target_only(run, None), None).panel, History.of(run)
            lasts = values_at(own, places_in(own, history.names), history.points[history.offsets[1:] - 1])
            before[firsts[follows]] = pd.Series(lasts, history.names).reindex(levels.names)[follows]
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
