"""Which columns could hold the time, or are headed by times."""

import re

import numpy as np

from tsflow.data.cells import spelling
from tsflow.data.cells.time_numbers import kind_of_numbers
from tsflow.data.cells.words import mentions_time, name_key, part_named
from tsflow.data.sources.header import CellKind, dated_columns, is_year
from tsflow.data.sources.source import TableSource

_WITHIN_YEAR = ["month", "quarter", "week", "yearday"]  # beside a year, the first that occurs is read
_FROM_DAY = ["day", "clock", "hour", "minute", "second"]


def time_names(source: TableSource) -> list[str]:
    """The headers that are times, or else those of the first columns that could hold them."""
    found = headed_by_times(source) or next(iter(time_candidates(source, [*range(len(source.names))])), [])
    return [name_key(source.title(column)) for column in found]


def headed_by_times(source: TableSource) -> list[int]:
    """Columns headed by dates, by the months or quarters of a year, or by the clock times of a day."""
    kinds = zip(source.names, source.kinds, strict=True)
    has_time = any(kind is CellKind.DATE and part_named(name) == "date" for name, kind in kinds)
    if (dated := dated_columns(source.names)) and not has_time:
        # Only columns of flags or notes go. One of numbers that cannot be read must stop the run.
        return [c for c in dated if _has_figures(source, c) or source.kinds[c] is CellKind.EMPTY]
    parts = [column for column, name in enumerate(source.names) if spelling.is_part_of_year(name)]
    months = [column for column in parts if spelling.tokenize(source.names[column])[0] != "q"]
    clocks = [column for column, name in enumerate(source.names) if spelling.is_clock(name)]
    has_dates = CellKind.DATE in source.kinds and not any(part_named(name) == "year" for name in source.names)
    for found, least in ((months, 12), (parts, 4), (clocks, 4)):
        if len(found) >= least and has_dates == (found is clocks):
            return found
    return []


def _has_figures(source: TableSource, column: int) -> bool:
    return source.has_numbers(column) or any(cell[:1].isdigit() for cell in source.sample[column])


def time_candidates(source: TableSource, free: list[int]) -> list[list[int]]:
    """Each set of the `free` columns that could make up the time: dates, or else parts, or else numbers."""
    dates = [column for column in free if source.kinds[column] is CellKind.DATE]
    dates = [
        column for column in dates if _varies(source, column) or part_named(source.names[column])
    ] or dates
    parts = _parts(source, free)
    if "month" in parts and dates == [parts.get("year")]:  # 2023/24 is a date, but not the whole of this one
        dates = []
    named = [c for c in free if part_named(source.names[c]) == "date" and _could_be_times(source, c)]
    if dates := [column for column in dates if source.names[column] == "ds"] or dates or named:
        dates = [end for end in dates if not any(_ends(source, end, start) for start in dates)] or dates
        clock = _clock(source, free, parts, dates[0])
        return [[column] if ":" in "".join(source.sample[column]) else [column, *clock] for column in dates]
    if "year" in parts:
        within = [part for part in _WITHIN_YEAR if part in parts][:1]
        if within == ["yearday"] or (within == ["month"] and "day" in parts):
            within += [part for part in _FROM_DAY if part in parts]
        return [[parts[part] for part in ("year", *within)]]
    numeric = [column for column in free if _could_be_times(source, column)]
    worded = [c for c in free if mentions_time(source.names[c]) and source.kinds[c] is not CellKind.EMPTY]
    likely = [column for column in numeric if column in worded] or numeric[:1]
    likely = likely or [c for c in worded if part_named(source.names[c].removeprefix("Nth "))]
    return [[column] for column in likely]


def _varies(source: TableSource, column: int) -> bool:
    return len({*source.sample[column]} - {""}) > 1


def _parts(source: TableSource, free: list[int]) -> dict[str | None, int]:
    """The first column for each part of a time, by its name or else by its cells."""
    parts = {part_named(source.names[column]): column for column in reversed(free)}
    for column in free:
        if source.kinds[column] is CellKind.TEXT and source.mostly(column, spelling.is_part_of_year):
            parts.setdefault("month", column)
    if "month" in parts and (years := [column for column in free if source.mostly(column, is_year)]):
        parts.setdefault("year", years[0])
    return parts


def _clock(source: TableSource, free: list[int], parts: dict[str | None, int], date: int) -> list[int]:
    """The column of times of day that goes with a column of dates, if there is one."""
    if clocks := [column for column in free if source.kinds[column] is CellKind.CLOCK]:
        return clocks[:1]
    if "hour" in parts and _varies(source, parts["hour"]):
        return [parts["hour"]]
    dates_repeat = len({*source.sample[date]}) < len(source.sample[date])
    is_military = "clock" in parts and source.mostly(parts["clock"], _is_military_time)
    return [parts["clock"]] if is_military and dates_repeat else []


def _ends(source: TableSource, end: int, start: int) -> bool:
    """Whether one column holds the ends of intervals: the times at which the next rows start."""
    ends, starts = source.sample[end], source.sample[start]
    rows = zip(ends, starts, starts[1:], strict=False)
    follow = sum(this == following != own for this, own, following in rows)
    return end > start and follow > 0.8 * len(starts)


def _is_military_time(cell: str) -> bool:
    return bool(re.fullmatch(r"([01]?\d|2[0-4])(00|15|30|45)", cell))


def sampled_numbers(source: TableSource, column: int) -> list[float]:
    cells = (cell.strip() for cell in source.sample[column])
    return [float(cell) for cell in cells if cell.isascii() and cell.replace(".", "", 1).isdigit()]


def _could_be_times(source: TableSource, column: int) -> bool:
    """Numbers that are named as times, or that advance evenly."""
    numbers = sampled_numbers(source, column)
    if source.kinds[column] is not CellKind.NUMBER or not numbers:
        return False
    if part_named(source.names[column]) and name_key(source.names[column]) != "index":
        return True
    kind = kind_of_numbers(distinct := np.unique(numbers), source.names[column])
    is_spelled = kind == "digits" and distinct[0] >= 1e5
    may_be_shuffled = is_spelled or source.mostly(column, is_year)
    gaps = np.diff(distinct if may_be_shuffled else numbers)
    if not gaps.size or max(np.mean(gaps >= 0), np.mean(gaps <= 0)) < 0.9:
        return False
    is_even = np.mean(np.isclose(gaps, np.median(gaps), rtol=0.12)) > 0.7 and np.median(gaps) != 0
    is_dated = is_spelled or (kind != "step" and mentions_time(source.names[column]))
    others = any(kind is CellKind.NUMBER for index, kind in enumerate(source.kinds) if index != column)
    return others and bool(is_even or is_dated)
