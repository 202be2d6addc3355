"""Reads today's data for an update, and holds it against the history that the earlier run had."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from tsflow.config.experiment import Experiment
from tsflow.core.errors import InputError, listing
from tsflow.core.notices import Notice
from tsflow.data.dataset import Dataset
from tsflow.pipeline.publishing import data_table
from tsflow.routine.reading import NewData, read_again, require_same_frequency
from tsflow.rundir.changes import POINT, with_point_keys
from tsflow.rundir.run import Run

# An export may drop its oldest rows, but with less than this share of the periods it is a file of new rows.
LEAST_HISTORY = 0.25
# At the next coarser frequency at least half of the values are absent; a revision removes far fewer.
LEAST_KEPT = 0.75


def read_today(run: Run, experiment: Experiment, data: NewData) -> tuple[Dataset, list[Notice]]:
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
    both = _both_histories(run, dataset)
    nonzero = both[both["before"].abs() > 0]
    if is_other and (nonzero["value"].abs() > 0).mean() < LEAST_KEPT:
        raise other_frequency
    _check_continues(run, dataset, both)
    return dataset, list(_differences(run, dataset, both))


def _both_histories(run: Run, dataset: Dataset) -> pd.DataFrame:
    """The run's points, of the series that today's data has too: the value `before`, and today's `value`."""
    old, new = (
        with_point_keys(table, run.info["unit"])
        for table in (run.data, data_table(dataset.panel).to_pandas())
    )
    old = old[old["series"].isin(dataset.panel.names)].rename(columns={"value": "before"})
    return old.merge(new[[*POINT, "value"]], "left", POINT)


def _check_continues(run: Run, dataset: Dataset, both: pd.DataFrame) -> None:
    panel, name = dataset.panel, run.path.name
    if both.empty:
        problem = f"the data has {listing(panel.names, 3)}, and none of the series of {name}."
        raise InputError(problem, "Name newer data of the same target, or use `tsflow run`.", key="--data")
    periods = both.groupby("period")["value"].count()
    if (periods > 0).mean() < LEAST_HISTORY:
        raise InputError(
            f"the data has only {(periods > 0).sum():,} of the {periods.size:,} periods of {name}, "
            f"from {run.info['first']} to {run.info['last']}.",
            "The model is fitted again, so the file needs the history as well as the new rows.",
            key="--data",
        )


def _differences(run: Run, dataset: Dataset, both: pd.DataFrame) -> Iterator[Notice]:
    panel, before, value = dataset.panel, both["before"], both["value"]
    last = panel.calendar.label(panel.end - 1)
    if panel.calendar.span(run.info["last"])[1] >= panel.end:
        wording = "The data has no new period: it ends at {last}, and that of {run} at {before}."
        yield Notice("no_new_period", wording, last=last, run=run.path.name, before=run.info["last"])
    changes = {
        "revised": (
            before.notna() & value.notna() & ~np.isclose(value, before, rtol=1e-9, atol=0),
            "History was revised: {count:,} of the earlier values changed, in {series}.",
        ),
        "filled": (
            before.isna() & value.notna(),
            "History was revised: {count:,} of its gaps now have a value, in {series}.",
        ),
        "removed": (
            before.notna() & value.isna(),
            "History was revised: {count:,} of the earlier values are gone, in {series}.",
        ),
    }
    for kind, (rows, wording) in changes.items():
        if rows.any():
            yield Notice(
                kind, wording, count=int(rows.sum()), series=both.loc[rows, "series"].unique().tolist()
            )
    known = set(run.data["series"].unique())
    if added := [name for name in panel.names if name not in known]:
        yield Notice(
            "added", "{count:,} series are new since the last run: {series}.", count=len(added), series=added
        )
    # A hierarchy's aggregates are in the run's data, but not in the file.
    if not run.config["hierarchy"] and (gone := sorted(known - set(panel.names))):
        wording = "{count:,} series are no longer in the data, and have no forecast: {series}."
        yield Notice("gone", wording, count=len(gone), series=gone)
