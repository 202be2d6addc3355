"""Which column plays which part: as the config says, or else the only one that can."""

import re
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np

from tsflow.core.errors import InputError, listing
from tsflow.data.cells import spelling
from tsflow.data.cells.time_numbers import kind_of_numbers
from tsflow.data.cells.words import PARTS, is_total, mentions_time, mentions_total, name_key, part_named
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.header import CellKind, dated_columns, is_year, kind_of
from tsflow.data.sources.source import TableSource

_ID_NAMES = ("unique_id", "series")  # as statsforecast and tsflow's own tables call it
_DATE_PARTS = ("year", "quarter", "month", "week", "yearday", "day", "hour")
_ROW_NUMBER_NAMES = ("", "index", "rownames", "unnamed: 0", "row id", "row", "id", "no", "no.", "nr", "#")


@dataclass
class Columns:
    """The columns that play each part, by their positions in the source."""

    time: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)  # the target, or the columns that it is spread over
    headers: Literal["series", "times"] | None = None  # what the names of spread columns are
    ids: list[int] | None = None  # None: to be found from the rows
    known: list[int] = field(default_factory=list)
    past: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)  # one column or none
    static: list[int] = field(default_factory=list)
    where: dict[int, tuple[str, ...]] = field(default_factory=dict)

    @property
    def drivers(self) -> list[int]:
        return [*self.known, *self.past, *self.mask, *self.static]

    def free(self, source: TableSource) -> list[int]:
        taken = {*self.time, *self.values, *(self.ids or ()), *self.drivers, *self.where}
        return [column for column in range(len(source.names)) if column not in taken]


class UndecidedError(InputError):
    """Several columns could play a part."""

    def __init__(self, source: TableSource, part: str, candidates: list[list[int]], more: str = "") -> None:
        self.part, self.candidates = part, [list(map(source.reference, each)) for each in candidates]
        names = [" + ".join(map(repr, each)) for each in self.candidates]
        problem = f"several columns of {source.label} could be the {part}: {listing(names, 12)}."
        super().__init__(problem, f"Name one in dataset.{part}{more}.", key=f"dataset.{part}")


def choose_columns(source: TableSource, options: DatasetOptions) -> Columns:
    def find(names: Sequence[str | int], key: str) -> list[int]:
        return [source.find(name, f"dataset.{key}") for name in names]

    columns = Columns(
        ids=None if options.id is None else find(options.id, "id"),
        known=find(options.regressors, "regressors"),
        past=find(options.past_regressors, "past_regressors"),
        mask=find([] if options.mask is None else [options.mask], "mask"),
        static=find(options.static, "static"),
        where=dict(zip(find(list(options.where), "where"), options.where.values(), strict=True)),
    )
    named_time = [name for name in options.time or () if name != "columns" or source.matches("columns")]
    columns.time = find(named_time, "time")
    has_target = isinstance(options.target, int) or bool(options.target and source.matches(options.target))
    spread = [] if options.layout == "long" or has_target else _headed_by_times(source)
    if spread:
        _spread_over_times(source, columns, spread)
    else:
        if options.target is not None:
            columns.values = find([options.target], "target")
        if columns.ids is None:
            columns.ids = [c for c in columns.free(source) if name_key(source.names[c]) in _ID_NAMES][:1]
        if not columns.time and options.time != ():
            columns.time = choose_time(source, columns)
        if options.layout == "wide":
            columns.values, columns.headers = columns.values or _series_columns(source, columns), "series"
        elif not columns.values:
            columns.values = _only(source, "target", _target_candidates(source, columns))
    columns.static = [column for column in columns.static if column not in (columns.ids or ())]
    _check_parts_differ(source, columns)
    return columns


def time_names(source: TableSource) -> list[str]:
    """The headers that are times, or else those of the first columns that could hold them."""
    found = _headed_by_times(source) or next(iter(_time_candidates(source, Columns().free(source))), [])
    return [name_key(source.title(column)) for column in found]


def choose_time(source: TableSource, columns: Columns) -> list[int]:
    """Of tables side by side, with an empty column between them, the target's own comes first."""
    free = columns.free(source)
    edges = [c for c in source.columns_of(CellKind.EMPTY) if not source.names[c]]
    own = [c for c in free if columns.values and bisect(edges, c) == bisect(edges, columns.values[0])]
    return _only(source, "time", _time_candidates(source, own) or _time_candidates(source, free))


def _only(source: TableSource, part: str, candidates: list[list[int]]) -> list[int]:
    if len(candidates) > 1:
        more = ", or set dataset.layout: wide if each is a series" if part == "target" else ""
        raise UndecidedError(source, part, candidates, more)
    if not candidates:
        names = listing([repr(source.reference(column)) for column in range(len(source.names))], 12)
        holds, more = ("times", ", or set it to [] to number the rows") if part == "time" else ("numbers", "")
        raise InputError(
            f"no column of {source.label} is left that holds {holds}; its columns are {names}.",
            f"Name the column in dataset.{part}{more}.",
            key=f"dataset.{part}",
        )
    return candidates[0]


def _check_parts_differ(source: TableSource, columns: Columns) -> None:
    seen: dict[int, str] = {}
    parts = {
        "time": columns.time,
        "target": columns.values,
        "id": columns.ids or [],
        "regressors": columns.known,
        "past_regressors": columns.past,
        "mask": columns.mask,
        "static": columns.static,
    }
    for part, positions in parts.items():
        for column in positions:
            if column in seen:
                problem = f"column {source.title(column)!r} is given as {seen[column]} and again as {part}."
                raise InputError(problem, "Give each column one part.", key=f"dataset.{part}")
            seen[column] = part


def _mostly(source: TableSource, column: int, test: Callable[[str], bool]) -> bool:
    cells = [cell for cell in source.sample[column] if cell.strip()]
    return 2 * sum(map(test, cells)) > len(cells)


def _has_numbers(source: TableSource, column: int) -> bool:
    return any(kind_of(cell) is CellKind.NUMBER for cell in source.sample[column])


def _has_figures(source: TableSource, column: int) -> bool:
    return _has_numbers(source, column) or any(cell[:1].isdigit() for cell in source.sample[column])


def label_candidates(source: TableSource, columns: Columns) -> list[int]:
    """The free columns that could name a series: text first, then whole numbers."""
    flags = range(columns.values[0], columns.values[-1] + 2) if columns.headers == "times" else ()
    free = [c for c in columns.free(source) if c not in flags or (c > columns.values[-1] and source.names[c])]
    codes = [c for c in free if source.kinds[c] is CellKind.NUMBER and _mostly(source, c, str.isdecimal)]
    codes = [column for column in codes if not mentions_total(source.names[column])]
    return [column for column in free if source.kinds[column] is CellKind.TEXT] + codes


def _headed_by_times(source: TableSource) -> list[int]:
    """Columns headed by dates, by the months or quarters of a year, or by the clock times of a day."""
    kinds = zip(source.names, source.kinds, strict=True)
    has_time = any(kind is CellKind.DATE and part_named(name) == "date" for name, kind in kinds)
    if (dated := dated_columns(source.names)) and not has_time:
        # Only columns of flags or notes go. One of numbers that cannot be read must stop the run.
        figured = [c for c in dated if _has_figures(source, c)]
        return [c for c in dated if c in figured or source.kinds[c] is CellKind.EMPTY]
    parts = [column for column, name in enumerate(source.names) if spelling.is_part_of_year(name)]
    months = [column for column in parts if spelling.tokenize(source.names[column])[0] != "q"]
    clocks = [column for column, name in enumerate(source.names) if spelling.is_clock(name)]
    has_dates = CellKind.DATE in source.kinds and not any(part_named(name) == "year" for name in source.names)
    for found, least in ((months, 12), (parts, 4), (clocks, 4)):
        if len(found) >= least and has_dates == (found is clocks):
            return found
    return []


def _spread_over_times(source: TableSource, columns: Columns, spread: list[int]) -> None:
    columns.values, columns.headers = spread, "times"
    columns.time = [column for column in columns.time if column not in spread]
    if columns.time:
        return
    free = columns.free(source)
    if not dated_columns(source.names):
        columns.time = choose_time(source, columns)
    elif all(is_year(source.names[column]) for column in spread):  # years across and months down
        columns.time = [
            column
            for column in free
            if _mostly(source, column, spelling.is_part_of_year)
            or part_named(source.names[column]) in ("quarter", "month", "week")
        ][:1]


def _time_candidates(source: TableSource, free: list[int]) -> list[list[int]]:
    varying = [column for column in free if len(set(source.sample[column]) - {""}) > 1]
    dates = [column for column in free if source.kinds[column] is CellKind.DATE]
    dates = [column for column in dates if column in varying or part_named(source.names[column])] or dates
    parts = {part_named(source.names[column]): column for column in reversed(free)}
    for column in free:
        if source.kinds[column] is CellKind.TEXT and _mostly(source, column, spelling.is_part_of_year):
            parts.setdefault("month", column)
    if "month" in parts and (years := [column for column in free if _mostly(source, column, is_year)]):
        parts.setdefault("year", years[0])
    if "month" in parts and dates == [parts.get("year")]:  # 2023/24 is a date, but not the whole of this one
        dates = []
    numeric = [column for column in free if _could_be_times(source, column)]
    named = [column for column in numeric if part_named(source.names[column]) == "date"]
    if dates := [column for column in dates if source.names[column] == "ds"] or dates or named:
        clocks = [column for column in free if source.kinds[column] is CellKind.CLOCK][:1]
        if not clocks and "hour" in parts and parts["hour"] in varying:
            clocks = [parts["hour"]]
        elif not clocks and "clock" in parts and _mostly(source, parts["clock"], _is_military_time):
            clocks = [parts["clock"]] * (len({*source.sample[dates[0]]}) < len(source.sample[0]))
        return [[column] + clocks * (":" not in "".join(source.sample[column])) for column in dates]
    if "year" in parts:
        within = next((part for part in ("month", "quarter", "week", "yearday") if part in parts), None)
        finer = [part for part in PARTS[PARTS.index("day") : -1] if part in parts]
        has_day = within == "yearday" or (within == "month" and "day" in parts)
        chosen = ["year", *filter(None, [within]), *(finer if has_day else [])]
        return [[parts[part] for part in chosen]]
    worded = [c for c in free if mentions_time(source.names[c]) and source.kinds[c] is not CellKind.EMPTY]
    likely = [column for column in numeric if column in worded] or numeric[:1]
    return [[column] for column in likely or [c for c in worded if part_named(source.names[c])]]


def _is_military_time(cell: str) -> bool:
    return bool(re.fullmatch(r"([01]?\d|2[0-4])(00|15|30|45)", cell))


def _sampled_numbers(source: TableSource, column: int) -> list[float]:
    cells = (cell.strip() for cell in source.sample[column])
    return [float(cell) for cell in cells if cell.isascii() and cell.replace(".", "", 1).isdigit()]


def _could_be_times(source: TableSource, column: int) -> bool:
    """Numbers that are named as times, or that advance evenly."""
    numbers = _sampled_numbers(source, column)
    if source.kinds[column] is not CellKind.NUMBER or not numbers:
        return False
    if part_named(source.names[column]) and name_key(source.names[column]) != "index":
        return True
    kind = kind_of_numbers(distinct := np.unique(numbers), source.names[column])
    is_spelled = kind == "digits" and distinct[0] >= 1e5
    may_be_shuffled = is_spelled or _mostly(source, column, is_year)
    gaps = np.diff(distinct if may_be_shuffled else numbers)
    if not gaps.size or max(np.mean(gaps >= 0), np.mean(gaps <= 0)) < 0.9:
        return False
    is_even = np.mean(np.isclose(gaps, np.median(gaps), rtol=0.12)) > 0.7 and np.median(gaps) != 0
    is_dated = is_spelled or (kind != "step" and mentions_time(source.names[column]))
    others = any(kind is CellKind.NUMBER for index, kind in enumerate(source.kinds) if index != column)
    return others and bool(is_even or is_dated)


def is_bookkeeping(source: TableSource, column: int) -> bool:
    """Row numbers, and parts of the date beside the date itself."""
    if name_key(source.names[column]) not in _ROW_NUMBER_NAMES:
        return part_named(source.names[column]) in _DATE_PARTS
    if name_key(source.names[column]) in ("", "unnamed: 0") and any(source.names):
        return all(cell.strip().isdecimal() for cell in source.sample[column])
    return all(later - earlier == 1 for earlier, later in pairwise(_sampled_numbers(source, column)))


def _target_candidates(source: TableSource, columns: Columns) -> list[list[int]]:
    free = columns.free(source)
    numeric = [column for column in free if source.kinds[column] is CellKind.NUMBER]
    conventional = "y" if [source.names[column] for column in columns.time] == ["ds"] else "OBS_VALUE"
    chosen = (
        [column for column in free if source.names[column] == conventional]
        or [column for column in numeric if not is_bookkeeping(source, column)]
        or numeric
        or [c for c in free if _has_numbers(source, c)]
        or [column for column in free if source.kinds[column] is CellKind.EMPTY and source.names[column]]
    )
    return [[column] for column in chosen]


def _series_columns(source: TableSource, columns: Columns) -> list[int]:
    found = [
        column
        for column in columns.free(source)
        if (source.kinds[column] is CellKind.NUMBER and not is_bookkeeping(source, column))
        or (source.kinds[column] is CellKind.EMPTY and source.names[column])
    ]
    if len(found) > 2 and is_total(source.names[found[-1]]):
        source.facts.append(f"without the column {source.names[found.pop()]!r}")
    return found or _only(source, "target", [])
