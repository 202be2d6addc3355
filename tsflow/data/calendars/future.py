"""The regressors' future values from a file of their own."""

from dataclasses import replace

import numpy as np

from tsflow.core.arrays import offsets_of, ranges
from tsflow.core.errors import InputError
from tsflow.data import limits
from tsflow.data.calendars.grid import Grid
from tsflow.data.calendars.repeats import Repeats
from tsflow.data.cells.stamps import Stamps
from tsflow.data.cells.words import name_key
from tsflow.data.grouping import aggregate, cell_keys, run_starts
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.sources.files import open_path
from tsflow.data.tables.columns import Columns, choose_time
from tsflow.data.tables.rows import Rows, read_rows
from tsflow.data.tables.table import read_table


def with_future(grid: Grid, ids: dict[str, list[str]], options: DatasetOptions, log: ReadingLog) -> Grid:
    """Adds the rows that come after their series' last value. A file without the ids serves every series.

    `options` are resolved. Where the data has future rows too, the file's values win.
    """
    try:
        plan, stamps = _read(options)
    except InputError as error:
        error.key = (
            "dataset.future" if error.key not in ("dataset.decimal", "dataset.date_format") else error.key
        )
        raise
    if stamps.steps != (grid.calendar.unit == "step"):
        raise InputError(
            "its times are not of the data's kind.", "Write them as the data does.", key="dataset.future"
        )
    grid, positions = _located(grid, stamps.ticks)
    inside = np.flatnonzero(positions >= 0)
    plan, positions = plan.take(inside), positions[inside]
    repeats = Repeats(plan, positions)
    if repeats and (differing := repeats.differing()).any():
        row = int(repeats.rows[repeats.starts[differing.argmax()] + 1])
        problem = (
            f"there are several rows for {grid.calendar.label(int(positions[row]))}, with different values."
        )
        raise InputError(
            problem, "Keep one a series and period.", key="dataset.future", where=plan.origin.locate(row)
        )
    series, rows = _matched(plan, ids, len(grid.names))
    _, last = grid.observed_extents()
    ahead = positions[rows] > last[series]
    series, rows = series[ahead], rows[ahead]
    if not rows.size:
        problem = "none of its rows is for a series of the data, after that series' last value."
        raise InputError(problem, "Check its times and ids.", key="dataset.future")
    until = grid.calendar.label(int(positions[rows].max()))
    log.notes.append(f"Future regressors to {until} from {plan.origin.source.label}.")
    blank = np.full(rows.size, np.nan)
    given = [blank, *(column[rows] for column in plan.columns), *[blank] * len(options.past_regressors)]
    return _overlaid(grid, replace(grid, series=series, positions=positions[rows], columns=given), last)


def _read(options: DatasetOptions) -> tuple[Rows, Stamps]:
    """A plan is often typed by hand: it takes the data's conventions only where its own are unclear."""
    own = DatasetOptions(
        time=options.time, regressors=options.regressors, missing=options.missing, timezone=options.timezone
    )
    for _ in range(2):
        try:
            return _read_as(str(options.future), own, options)
        except InputError as error:
            key = {"dataset.time": "date_format"}.get(error.key) or error.key.removeprefix("dataset.")
            if key not in ("date_format", "decimal", "encoding", "sheet") or getattr(own, key):
                raise
            own = own.model_copy(update={key: getattr(options, key)})
    return _read_as(str(options.future), own, options)


def _read_as(path: str, own: DatasetOptions, data: DatasetOptions) -> tuple[Rows, Stamps]:
    source = open_path(path, own, "dataset.future")
    columns = Columns(
        known=[source.find(name, "dataset.future") for name in own.regressors],
        ids=[source.find(name, "dataset.future") for name in data.id or () if source.matches(str(name))],
    )
    named = [source.matches(str(name)) for name in own.time or ()]
    columns.time = [found[0] for found in named] if named and all(named) else choose_time(source, columns)
    if data.date_format == "step":
        own = own.model_copy(update={"date_format": "step"})
    rows, stamps, _ = read_rows(read_table(source, columns, own.date_format, ReadingLog()), own, ReadingLog())
    return rows, stamps


def _located(grid: Grid, ticks: np.ndarray) -> tuple[Grid, np.ndarray]:
    """The grid on a calendar that reaches these local times, and the position of each; -1 if it has none."""
    calendar = grid.calendar
    beyond = max(int(ticks.max()) - int(calendar.times[-1].astype(np.int64)), 0) // calendar.step.length
    limits.check_calendar(calendar.times.size + beyond, calendar.times.size + ticks.size, calendar.frequency)
    calendar = calendar.extended(calendar.times.size + beyond + 2)
    begins, ends = (np.maximum.accumulate(edge.view(np.int64)) for edge in calendar.bounds())
    positions = np.searchsorted(ends, ticks, "right").clip(max=ends.size - 1)
    is_inside = (ticks >= begins[positions]) & (ticks < ends[positions])
    return replace(grid, calendar=calendar), np.where(is_inside, positions, -1)


def _matched(plan: Rows, ids: dict[str, list[str]], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each series of the data, paired with each row of the plan whose ids, if it has any, agree."""
    own = {name_key(name): labels for name, labels in ids.items()}
    keys = list(zip(*(own[name_key(name)] for name in plan.ids), strict=True)) or [()] * count
    code_of = {key: code for code, key in enumerate(list(zip(*plan.ids.values(), strict=True)) or [()])}
    codes = np.array([code_of.get(key, len(code_of)) for key in keys])
    sizes = np.bincount(plan.series, minlength=len(code_of) + 1)
    rows = np.argsort(plan.series, kind="stable")[ranges(offsets_of(sizes)[codes], sizes[codes])]
    return np.repeat(np.arange(count), sizes[codes]), rows


def _overlaid(grid: Grid, plan: Grid, last: np.ndarray) -> Grid:
    def joined(first: Grid, second: Grid) -> Grid:
        return replace(
            first,
            series=np.concatenate((first.series, second.series)),
            positions=np.concatenate((first.positions, second.positions)),
            columns=[np.concatenate(pair) for pair in zip(first.columns, second.columns, strict=True)],
        )

    is_future = grid.positions > last[grid.series]
    ahead = joined(grid.take(is_future), plan)
    keys = cell_keys(ahead.series, ahead.positions)
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    columns = [aggregate(column[order], starts, "last") for column in ahead.columns]
    return joined(grid.take(~is_future), replace(ahead.take(order[starts]), columns=columns))
