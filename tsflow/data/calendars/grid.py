"""Rows at their places on a calendar, and from there to a Panel."""

from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputError
from tsflow.core.panel import Panel
from tsflow.data import limits
from tsflow.data.grouping import Integers, blocks, cell_keys, extents


@dataclass(frozen=True)
class Grid:
    """Rows at their positions on a calendar, in any order and with gaps."""

    calendar: Calendar
    names: list[str]
    series: Integers
    positions: Integers
    columns: list[Floats]  # the target, the regressors, and any mask

    @property
    def target(self) -> Floats:
        return self.columns[0]

    def take(self, rows: np.ndarray) -> "Grid":
        columns = [column[rows] for column in self.columns]
        return replace(self, series=self.series[rows], positions=self.positions[rows], columns=columns)

    def joined(self, more: "Grid", rows: Bools | slice = slice(None)) -> "Grid":
        """These rows of its own, and then all of the other's."""
        own, added = ([grid.series, grid.positions, *grid.columns] for grid in (self, more))
        series, positions, *columns = (
            np.append(a[rows], b.astype(a.dtype)) for a, b in zip(own, added, strict=True)
        )
        return replace(self, series=series, positions=positions, columns=columns)

    def observed_extents(self) -> tuple[Ints, Ints]:
        """The positions of each series' first and last target value; the last is -1 if it has none."""
        return extents(self.series, self.positions, len(self.names), ~np.isnan(self.target))

    def is_after(self, last: Ints) -> Bools:
        """The rows that lie beyond this position of their series."""
        return self.positions > last.astype(self.positions.dtype)[self.series]


def with_zeros(grid: Grid, until: Ints | int, zeroed: list[int]) -> Grid:
    """With a row for every position from a series' first row to `until`: 0 in the `zeroed` columns."""
    first, _ = extents(grid.series, grid.positions, len(grid.names))
    lengths = np.maximum(until + 1 - first, 0)
    offsets = offsets_of(lengths)
    limits.check_panel(int(offsets[-1]), grid.series.size)
    inside = grid.positions < (first + lengths)[grid.series]
    cells = (offsets[:-1] - first)[grid.series[inside]] + grid.positions[inside]
    columns = []
    for index, column in enumerate(grid.columns):
        dense = np.full(offsets[-1], 0.0 if index in zeroed else np.nan)
        dense[cells] = column[inside]
        columns.append(np.concatenate((dense, column[~inside])))
    series = np.concatenate((np.repeat(np.arange(first.size, dtype=np.int32), lengths), grid.series[~inside]))
    positions = np.concatenate((ranges(first, lengths), grid.positions[~inside]))
    return replace(grid, series=series, positions=positions, columns=columns)


def derived(grid: Grid, kind: str, masked: bool) -> Grid:
    """With the target's change from the period before; where periods are skipped, from the row before."""
    grid = grid.take(np.argsort(cell_keys(grid.series, grid.positions), kind="stable"))
    values = grid.target
    follows = (np.diff(grid.series) == 0) & ((np.diff(grid.positions) == 1) | grid.calendar.skips)
    before = np.append(np.nan, np.where(follows, values[:-1], np.nan))
    invalid = values <= 0 if kind == "log_return" else np.roll((before == 0) & ~np.isnan(values), -1)
    if kind != "diff" and invalid.any():
        row = int(invalid.argmax())
        raise InputError(
            f"series {grid.names[grid.series[row]]!r} is {values[row]:g} at "
            f"{grid.calendar.label(int(grid.positions[row]))}, where {kind} is not defined.",
            "Use diff or, if that value means none, name it in dataset.missing.",
            key="dataset.derive",
        )
    columns = [change_from(before, values, kind), *grid.columns[1:]]
    if masked:  # a masked value spoils the change after it too
        columns[-1] = np.fmax(columns[-1], np.append(0, columns[-1][:-1] * follows))
    return replace(grid, columns=columns)


def change_from(before: Floats, values: Floats, kind: str) -> Floats:
    """What `dataset.derive` makes of each value and the one before it."""
    changes = values - before if kind == "diff" else values / before
    return np.log(changes) if kind == "log_return" else changes - (kind == "pct_change")


def to_panel(grid: Grid, known: tuple[str, ...], past: tuple[str, ...]) -> tuple[Panel, Ints]:
    """The panel, and which of the grid's series are in it. Some series must have a value."""
    first, last = grid.observed_extents()
    lengths = np.maximum(last - first + 1, 0)
    offsets, kept = offsets_of(lengths), np.flatnonzero(lengths)
    limits.check_panel(int(offsets[-1]), grid.series.size)
    future = _future(grid, last, len(known))[kept]
    has_mask = len(grid.columns) > 1 + len(known) + len(past)
    size, origins = int(offsets[-1]), offsets[:-1] - first
    # Rows outside their series' span go to one spare cell at the end, which is cheaper than leaving them out.
    values, regressors, past_values, masked = (
        np.full((size + 1, count), np.nan) for count in (1, len(known), len(past), int(has_mask))
    )
    targets = [column for table in (values, regressors, past_values, masked) for column in table.T]
    for block in blocks(grid.series.size):
        series = grid.series[block].astype(np.intp)
        cells = origins[series] + grid.positions[block]
        cells[(cells < offsets[series]) | (cells >= offsets[1:][series])] = size
        for target, column in zip(targets, grid.columns, strict=True):
            target[cells] = column[block]
    start, stop, times = int(first[kept].min()), int(last.max()) + 1, grid.calendar.times
    upcoming = times[stop:] if grid.calendar.skips and stop < times.size else None
    panel = Panel(
        names=[grid.names[series] for series in kept.tolist()],
        values=values[:size, 0],
        offsets=offsets_of(lengths[kept]),
        starts=first[kept] - start,
        calendar=replace(grid.calendar, times=times[start:stop], upcoming=upcoming),
        regressor_names=known,
        regressors=regressors[:size],
        future=future,
        past_names=past,
        past=past_values[:size],
        mask=masked[:size, 0] > 0 if has_mask else None,
    )
    return panel, kept


def _future(grid: Grid, last: Ints, count: int) -> Floats:
    if not count:
        return np.empty((last.size, 0, 0))
    grid = grid.take(np.flatnonzero(grid.is_after(np.where(last < 0, grid.calendar.times.size, last))))
    given = np.column_stack(grid.columns[1 : 1 + count])
    filled = ~np.isnan(given).all(axis=1)
    series, leads = grid.series[filled], (grid.positions - last[grid.series])[filled]
    limits.check_panel(last.size * int(leads.max(initial=0)), int(filled.sum()))
    future = np.full((last.size, leads.max(initial=0), count), np.nan)
    future[series, leads - 1] = given[filled]
    return future
