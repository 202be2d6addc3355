"""Reads today's data for an update, and holds it against the history that the earlier run had."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from tsflow.config.experiment import Experiment
from tsflow.core.arrays import Floats, Ints
from tsflow.core.errors import InputError, listing
from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.data.dataset import Dataset
from tsflow.routine.matching import History, places_in, values_at
from tsflow.routine.reading import NewData, read_again, require_same_frequency
from tsflow.rundir.run import Run

# An export may drop its oldest rows, but with less than this share of the periods it is a file of new rows.
LEAST_HISTORY = 0.25
# At the next coarser frequency at least half of the values are absent; a revision removes far fewer.
LEAST_KEPT = 0.75


def read_today(
    run: Run, history: History, experiment: Experiment, data: NewData
) -> tuple[Dataset, list[Notice]]:
    """The data, and notices of how it differs. Data that cannot continue the run is refused."""
    # The run's frequency would be forced on any file, so the file's own is asked for first.
    unforced = experiment.model_copy(
        update={"dataset": experiment.dataset.model_copy(update={"frequency": None})}
    )
    dataset = own = None
    with suppress(InputError):
        dataset = read_again(unforced, data)
        own = dataset.options.frequency
    is_other = own not in (None, experiment.dataset.frequency)
    other_frequency = InputError(
        f"the data is by {own}, and that of {run.path.name} was by {experiment.dataset.frequency}.",
        "Name data of the same frequency, or choose a model for this data with `tsflow run`.",
        key="--data",
    )
    if dataset is None or is_other:
        try:
            dataset = read_again(experiment, data)
        except InputError as error:
            raise other_frequency if is_other else error from None
    require_same_frequency(dataset, run)
    panel = dataset.panel
    series = places_in(panel, history.names).repeat(history.lengths)
    is_shared = series >= 0
    series, points, before = series[is_shared], history.points[is_shared], history.values[is_shared]
    now = values_at(panel, series, points)
    kept = np.abs(now[np.abs(before) > 0]) > 0
    if is_other and kept.sum() < LEAST_KEPT * kept.size:
        raise other_frequency
    _check_continues(run, panel, points, now)
    return dataset, list(_revisions(run, panel, series, before, now))


def _check_continues(run: Run, panel: Panel, points: Ints, now: Floats) -> None:
    """`points` are the run's, of the series that today's data has too, and `now` is today's value of each."""
    if not points.size:
        problem = f"the data has {listing(panel.names, 3)}, and none of the series of {run.path.name}."
        raise InputError(problem, "Name newer data of the same target, or use `tsflow run`.", key="--data")
    periods, found = pd.unique(points).size, pd.unique(points[~np.isnan(now)]).size
    if found < LEAST_HISTORY * periods:
        raise InputError(
            f"the data has only {found:,} of the {periods:,} periods of {run.path.name}, "
            f"from {run.info['first']} to {run.info['last']}.",
            "The model is fitted again, so the file needs the history as well as the new rows.",
            key="--data",
        )


def _revisions(run: Run, panel: Panel, series: Ints, before: Floats, now: Floats) -> Iterator[Notice]:
    last = panel.calendar.label(panel.end - 1)
    if panel.calendar.span(run.info["last"])[1] >= panel.end:
        wording = "The data has no new period: it ends at {last}, and that of {run} at {before}."
        yield Notice("no_new_period", wording, last=last, run=run.path.name, before=run.info["last"])
    for kind, rows, what in (
        ("revised", np.abs(now - before) > 1e-9 * np.abs(before), "of the earlier values changed"),
        ("filled", np.isnan(before) & ~np.isnan(now), "of its gaps now have a value"),
        ("removed", ~np.isnan(before) & np.isnan(now), "of the earlier values are gone"),
    ):
        if names := [panel.names[index] for index in pd.unique(series[rows])]:
            wording = "History was revised: {count:,} " + what + ", in {series}."
            yield Notice(kind, wording, count=int(rows.sum()), series=names)


def added_and_gone(before: Sequence[str], now: Sequence[str]) -> Iterator[Notice]:
    """From the names of the series, with a hierarchy's aggregates."""
    for kind, names, others, wording in (
        ("added", now, set(before), "{count:,} new series since the last run: {series}."),
        ("gone", before, set(now), "{count:,} series no longer in the data, with no forecast: {series}."),
    ):
        if series := [name for name in names if name not in others]:
            yield Notice(kind, wording, count=len(series), series=series)
