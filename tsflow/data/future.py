"""The regressors' future values from a file of their own: `dataset.future`, or a scenario's."""

from dataclasses import replace

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.errors import InputError, listing, suggest
from tsflow.data.calendars.grid import Grid
from tsflow.data.grouping import aggregate, cell_keys, run_starts
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.result import Dataset
from tsflow.data.side_files import SeriesIds, SideRows, blamed_on, match_series, read_side_file, series_ids
from tsflow.data.tables.rows import Rows


def with_future(grid: Grid, data: Rows, options: DatasetOptions, log: ReadingLog) -> tuple[Grid, Rows]:
    """Adds the file's rows, which win over the data's future rows. Also returns them, with any new labels.

    `options` are resolved.
    """
    last, ids = grid.observed_extents()[1], series_ids(data.names, data.ids)
    known = {index - 1: labels for index, labels in data.categories.items()}
    with blamed_on("dataset.future"):
        side = read_side_file(str(options.future), options, grid.calendar, ids, options.regressors, known)
        series, side = _ahead(side, ids, last, finer=False)
    rows, until = side.rows, side.calendar.label(int(side.positions.max()))
    log.notes.append(f"Future regressors to {until} from {rows.source.label}.")
    if rows.ids and (unused := np.setdiff1d(np.arange(len(rows.names)), rows.series)).size:
        names = listing([repr(rows.names[series]) for series in unused])
        log.notes.append(f"Left out its rows of {names}: no such series, or nothing after its last value.")
    blank = np.full(series.size, np.nan)
    given = [blank, *rows.columns, *[blank] * (len(grid.columns) - 1 - len(rows.columns))]
    grid, is_future = replace(grid, calendar=side.calendar), grid.is_after(last)
    both = grid.joined(Grid(side.calendar, grid.names, series, side.positions, given), is_future)
    return grid.joined(_merged(both, ["last"] * len(given)), ~is_future), rows


def read_future(path: str, dataset: Dataset, key: str, steps: int | None = None) -> Floats:
    """A file's regressors laid out like `dataset.panel.future`, or for `steps`; NaN where not given.

    `key` is the config key that names the file. Rows of finer periods are aggregated as the data's were.
    """
    panel, resample = dataset.panel, dataset.resample
    names, last = panel.regressor_names, panel.ends - 1
    known = {index: panel.categories[name] for index, name in enumerate(names) if name in panel.categories}
    ids = series_ids(panel.names, panel.ids)
    with blamed_on(key):
        side = read_side_file(path, dataset.options, panel.calendar, ids, dataset.options.regressors, known)
        series, side = _ahead(side, ids, last, finer=resample is not None)
        for index, labels in known.items():
            if new := side.rows.categories[index][len(labels) :]:
                problem = f"{names[index]!r} is never {new[0]!r} in the data, so its effect is not known."
                raise InputError(problem, suggest(new[0], labels))
    future = np.full((len(panel), panel.future.shape[1] if steps is None else steps, len(names)), np.nan)
    plan = Grid(side.calendar, panel.names, series, side.positions, side.rows.columns)
    plan = plan.take(plan.positions - last[plan.series] <= future.shape[1])
    if plan.series.size:
        plan = _merged(plan, [resample.columns[name] if resample else "last" for name in names])
        future[plan.series, plan.positions - last[plan.series] - 1] = np.column_stack(plan.columns)
    return future


def _ahead(side: SideRows, ids: SeriesIds, last: Ints, finer: bool) -> tuple[Ints, SideRows]:
    """The rows after each series' `last` position, with their series. A file without ids serves every one."""
    series, paired = match_series(side.rows, ids)
    ahead = side.positions[paired] > last[series]
    if not ahead.any():
        problem = "none of its rows is for a series of the data, after that series' last value."
        raise InputError(problem, "Check its times and ids.")
    side.refuse_conflicts(side.periods(finer))
    return series[ahead], side.take(paired[ahead])


def _merged(grid: Grid, hows: list[str]) -> Grid:
    """One row for each series and position."""
    keys = cell_keys(grid.series, grid.positions)
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    columns = [aggregate(column[order], starts, how) for column, how in zip(grid.columns, hows, strict=True)]
    return replace(grid.take(order[starts]), columns=columns)
