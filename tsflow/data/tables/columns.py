"""Which column plays which part: as the config says, or else the only one that can."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from tsflow.core.errors import InputError, listing
from tsflow.data.cells import spelling
from tsflow.data.cells.words import is_total, mentions_total, name_key, part_named
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.header import CellKind, dated_columns, is_year
from tsflow.data.sources.source import TableSource
from tsflow.data.tables.time_columns import headed_by_times, sampled_numbers, time_candidates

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

    def parts(self) -> list[str]:
        """What the target, if there is one, and each driver is."""
        drivers = {"regressor": self.known + self.past, "mask": self.mask, "static": self.static}
        return [part for part, columns in ({"target": self.values[:1]} | drivers).items() for _ in columns]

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
    spread = [] if options.layout == "long" or has_target else headed_by_times(source)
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


def choose_time(source: TableSource, columns: Columns) -> list[int]:
    """Of tables side by side, with an empty column between them, the target's own comes first."""
    free = columns.free(source)
    edges = [c for c in source.columns_of(CellKind.EMPTY) if not source.names[c]]
    own = [c for c in free if columns.values and bisect(edges, c) == bisect(edges, columns.values[0])]
    return _only(source, "time", time_candidates(source, own) or time_candidates(source, free))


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


def label_candidates(source: TableSource, columns: Columns) -> list[int]:
    """The free columns that could name a series: text first, then whole numbers."""
    flags = range(columns.values[0], columns.values[-1] + 2) if columns.headers == "times" else ()
    free = [c for c in columns.free(source) if c not in flags or (c > columns.values[-1] and source.names[c])]
    codes = [c for c in free if source.kinds[c] is CellKind.NUMBER and source.mostly(c, str.isdecimal)]
    codes = [column for column in codes if not mentions_total(source.names[column])]
    return [column for column in free if source.kinds[column] is CellKind.TEXT] + codes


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
            if source.mostly(column, spelling.is_part_of_year)
            or part_named(source.names[column]) in ("quarter", "month", "week")
        ][:1]


def is_bookkeeping(source: TableSource, column: int) -> bool:
    """Row numbers, and parts of the date beside the date itself."""
    if name_key(source.names[column]) not in _ROW_NUMBER_NAMES:
        return part_named(source.names[column]) in _DATE_PARTS
    if name_key(source.names[column]) in ("", "unnamed: 0") and any(source.names):
        return all(cell.strip().isdecimal() for cell in source.sample[column])
    return all(later - earlier == 1 for earlier, later in pairwise(sampled_numbers(source, column)))


def _target_candidates(source: TableSource, columns: Columns) -> list[list[int]]:
    free = columns.free(source)
    numeric = [column for column in free if source.kinds[column] is CellKind.NUMBER]
    conventional = "y" if [source.names[column] for column in columns.time] == ["ds"] else "OBS_VALUE"
    chosen = (
        [column for column in free if source.names[column] == conventional]
        or [column for column in numeric if not is_bookkeeping(source, column)]
        or numeric
        or [c for c in free if source.has_numbers(c)]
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
