"""Opening hours: the times of the week without rows, in a whole file or in one of its series."""

from dataclasses import replace

import numpy as np

from tsflow.core.arrays import Ints, ranges
from tsflow.core.calendar import weekday_of
from tsflow.core.frequency import DAY, WEEK, Frequency
from tsflow.data import limits
from tsflow.data.calendars.grid import Grid
from tsflow.data.calendars.placing import Placement
from tsflow.data.calendars.zones import TimedRows
from tsflow.data.cells.words import LEVEL_WORDS, names_flow, names_unit
from tsflow.data.coded import distinct
from tsflow.data.grouping import cell_keys, extents
from tsflow.data.reading_log import ReadingLog, counted

_SELDOM = 0.25  # of the weeks: rows that are merely lost leave more, and a late opening now and then fewer
_LEAST_WEEKS = 3  # fewer without a row may be outages


def keeps_weekly_hours(local: Ints, step: Frequency) -> bool:
    """Whether part of the week never has a row, and the rest nearly always has."""
    span = int(local[-1] - local[0])
    if DAY % step.length or span < WEEK or local.size * step.length > 0.9 * span:
        return False
    slots = np.unique(local // step.length % (WEEK // step.length))
    is_long_enough = span >= 2 * WEEK or not (weekday_of(local) == 5).any()  # or one outage looks the same
    is_often_shut = slots.size * step.length < 0.85 * WEEK  # for more than a day of the week
    return bool(is_long_enough and is_often_shut and local.size >= 0.8 * slots.size * span / WEEK)


def opening_slots(local: Ints, step: Frequency) -> int | None:
    """How many times a day has, where every day has the same ones and they leave part of it out."""
    if DAY % step.length or local.size * step.length > 0.95 * (local[-1] - local[0]):
        return None
    slots, (_, daily) = np.unique(local % DAY).size, np.unique(local // DAY, return_counts=True)
    is_even = daily.size >= 3 and (daily[1:-1] == slots).all()
    return slots if is_even and 1 < slots < DAY // step.length else None


def without_closed_times(placement: Placement) -> Placement:
    """Without the times of the week that never have a row. Other times without one stay, as gaps."""
    calendar, positions, misfits = placement
    slots = calendar.ticks % WEEK
    is_open = np.isin(slots, slots[positions])
    calendar = replace(calendar, times=calendar.times[is_open], skips=not is_open.all())
    return Placement(calendar, (np.cumsum(is_open) - 1)[positions], misfits)


def is_zero_when_shut(rows: TimedRows, target: str) -> bool:
    """Whether the target is takings or a count, by its name or as whole numbers, and not a price."""
    values = rows.target[rows.valued()]
    is_level = names_unit(target) or LEVEL_WORDS.search(target)
    return names_flow(target) or not (is_level or (values % 1).any() or values.min() < 0)


def series_differ(rows: TimedRows) -> bool:
    """Whether some series never has a row at a time of the week at which another has."""
    slots, slot_of = distinct(rows.local() % WEEK)
    return distinct(cell_keys(rows.series, slot_of[rows.codes]))[0].size < len(rows.names) * slots.size


def with_own_closed_hours(grid: Grid, log: ReadingLog) -> Grid:
    """With 0 wherever a series lacks a row at a time of the week at which it seldom or never has one."""
    first, last = grid.observed_extents()
    lengths = np.where(last < 0, 0, last.max() + 1 - first)
    limits.check_panel(int(lengths.sum()), grid.series.size)
    series, positions = np.repeat(np.arange(first.size), lengths), ranges(first, lengths)
    width = grid.calendar.times.size
    has_row = np.isin(series * width + positions, grid.series * np.int64(width) + grid.positions)
    hours = cell_keys(series, distinct(grid.calendar.ticks % WEEK)[1][positions])
    is_inside = positions <= last[series]
    weeks = cell_keys(series, (grid.calendar.ticks[positions] - grid.calendar.ticks[0]) // WEEK)
    is_trading = np.bincount(weeks, has_row)[weeks] > 0  # a whole week without rows shows no hours
    seen, opened = (np.bincount(hours, is_inside & counts) for counts in (is_trading, has_row))
    is_shut = is_trading & ((opened <= _SELDOM * seen) & (seen - opened >= _LEAST_WEEKS))[hours]
    # After its last row, a series is known to be shut only until it should have opened again.
    reopens = extents(series, positions, first.size, ~is_inside & ~is_shut)[0]
    if not (added := np.flatnonzero(is_shut & ~has_row & (positions < reopens[series]))).size:
        return grid
    log.notes.append(f"Read {counted(added.size, 'time')} outside a series' usual hours as 0.")
    columns = [np.full(added.size, np.nan if index else 0.0) for index in range(len(grid.columns))]
    return grid.joined(replace(grid, series=series[added], positions=positions[added], columns=columns))
