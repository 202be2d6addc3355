"""Files that go with a data set, such as plans and others' forecasts, matched to its series and calendar."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsflow.core.arrays import Ints, offsets_of, ranges
from tsflow.core.calendar import Calendar
from tsflow.core.errors import InputError, listing
from tsflow.data import limits
from tsflow.data.calendars.repeats import Repeats
from tsflow.data.cells.categories import Categories
from tsflow.data.cells.stamps import Stamps
from tsflow.data.cells.words import name_key
from tsflow.data.coded import Coded, combine
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.sources.files import open_path
from tsflow.data.tables.columns import Columns, choose_time
from tsflow.data.tables.rows import Rows, read_rows
from tsflow.data.tables.table import read_table

SeriesIds = dict[str, list[str]]  # by the key of each id column's name: its value for each series

_CONVENTIONS = ("date_format", "decimal", "encoding", "sheet")
CUTOFF = "cutoff"
_SERIES = "series"  # the column of whole series names in tsflow's own tables


@contextmanager
def blamed_on(key: str) -> Iterator[None]:
    """Errors point at the config key that names the file, unless another key settles them."""
    try:
        yield
    except InputError as error:
        error.key = error.key if error.key in ("dataset.decimal", "dataset.date_format") else key
        raise


class SideRows(NamedTuple):
    """A side file's rows in the order of time, on the data's calendar."""

    rows: Rows
    ticks: Ints
    positions: Ints
    calendar: Calendar  # continued up to their last time
    date_format: str | None

    def take(self, rows: Ints) -> "SideRows":
        return self._replace(
            rows=self.rows.take(rows), ticks=self.ticks[rows], positions=self.positions[rows]
        )

    def periods(self, finer: bool) -> Ints:
        """A code for each row's period or, where the file may be `finer` than the calendar, for its time."""
        return np.unique(self.ticks, return_inverse=True)[1] if finer else self.positions

    def refuse_conflicts(self, keys: Ints) -> None:
        """Rows of a series that share a key must agree."""
        repeats = Repeats(self.rows, keys)
        if repeats and (differing := repeats.differing()).any():
            row = int(repeats.members[repeats.starts[differing.argmax()] + 1])
            time = self.calendar.label(int(self.positions[row]))
            problem = f"there are several rows for {time}, with different values."
            raise InputError(problem, "Keep one a series and period.", where=self.rows.locate(row))


def read_side_file(
    path: str,
    data: DatasetOptions,
    calendar: Calendar,
    ids: SeriesIds,
    wanted: Sequence[str | int],
    categories: Categories,
) -> SideRows:
    """The `wanted` columns, NaN where the file lacks one; `categories` are by index into them."""
    rows, stamps = _read_like(path, data, wanted, categories)
    rows = _respelled(rows, ids)
    if stamps.steps != (calendar.unit == "step"):
        problem = f"the times in {rows.source.label} are not of the data's kind."
        raise InputError(problem, "Write them as the data does.")
    calendar, positions = locate_times(stamps.ticks, calendar)
    for second in np.flatnonzero(calendar.second_passes()):
        sharing = np.flatnonzero(stamps.ticks == calendar.ticks[second])
        positions[np.delete(sharing, np.unique(rows.series[sharing], return_index=True)[1])] = second
    inside = np.flatnonzero(positions >= 0)
    side = SideRows(rows, stamps.ticks, positions, calendar, stamps.date_format)
    return side.take(inside[np.argsort(stamps.ticks[inside], kind="stable")])


def _read_like(
    path: str, data: DatasetOptions, wanted: Sequence[str | int], categories: Categories
) -> tuple[Rows, Stamps]:
    """Such a file is often typed by hand: it takes the data's conventions only where its own are unclear."""
    own = DatasetOptions(
        time=data.time, regressors=tuple(wanted), missing=data.missing, timezone=data.timezone
    )
    if data.date_format == "step":
        own = own.model_copy(update={"date_format": "step"})
    while True:
        try:
            return _read_as(path, own, data.id or (), categories)
        except InputError as error:
            key = "date_format" if error.key == "dataset.time" else error.key.removeprefix("dataset.")
            if key not in _CONVENTIONS or getattr(own, key) is not None or getattr(data, key) is None:
                raise
            own = own.model_copy(update={key: getattr(data, key)})


def _read_as(
    path: str, own: DatasetOptions, ids: Sequence[str | int], categories: Categories
) -> tuple[Rows, Stamps]:
    source, wanted = open_path(path, own), own.regressors
    present = [i for i, name in enumerate(wanted) if isinstance(name, int) or source.matches(name)] or [0]
    columns = Columns(
        known=[source.find(wanted[index], "") for index in present],
        ids=[source.find(name, "") for name in ids if source.matches(str(name))] or source.matches(_SERIES),
    )
    named = [source.matches(str(name)) for name in own.time or ()]
    others = replace(columns, past=source.matches(CUTOFF))
    columns.time = [found[0] for found in named] if named and all(named) else choose_time(source, others)
    known = {place: categories[index] for place, index in enumerate(present) if index in categories}
    table = replace(read_table(source, columns, own.date_format, ReadingLog()), categories=known)
    rows, stamps = read_rows(table, own, ReadingLog())
    given, blank = dict(zip(present, rows.columns, strict=True)), np.full(rows.series.size, np.nan)
    return replace(
        rows,
        columns=[given.get(index, blank) for index in range(len(wanted))],
        categories={**categories, **{present[place]: labels for place, labels in rows.categories.items()}},
    ), stamps


def locate_times(ticks: Ints, calendar: Calendar) -> tuple[Calendar, Ints]:
    """The calendar continued up to these times, and the position of each; -1 if it has none."""
    beyond = max(int(ticks.max()) - int(calendar.ticks[-1]), 0) // calendar.step.length
    limits.check_calendar(calendar.times.size + beyond, calendar.times.size + ticks.size, calendar.frequency)
    calendar = calendar.extended(calendar.times.size + beyond + 2)
    begins, ends = calendar.edges()
    positions = np.searchsorted(ends, ticks, "right").clip(max=ends.size - 1)
    return calendar, np.where((ticks >= begins[positions]) & (ticks < ends[positions]), positions, -1)


def series_ids(names: list[str], ids: dict[str, list[str]]) -> SeriesIds:
    return {_SERIES: names} | {name_key(name): labels for name, labels in ids.items()}


def _respelled(rows: Rows, ids: SeriesIds) -> Rows:
    """With the data's spelling for each id that is none of the data's, but is like exactly one of them."""
    if not rows.ids:
        return rows
    columns = []
    for name, labels in rows.ids.items():
        known = {*ids[name_key(name)]}
        likes = Counter(map(_likeness, known))
        like = {_likeness(label): label for label in known if likes[_likeness(label)] == 1}
        columns.append(Coded.of([own if own in known else like.get(_likeness(own), own) for own in labels]))
    codes, labels_by_column = combine(columns)
    names = ["/".join(parts) for parts in zip(*labels_by_column, strict=True)]
    return replace(
        rows, series=codes[rows.series], names=names, ids=dict(zip(rows.ids, labels_by_column, strict=True))
    )


def _likeness(label: str) -> str:
    """An id without what may change when it is typed again: case, spacing, a full stop, leading zeros."""
    return (label.lstrip("0") or "0") if label.isdecimal() else name_key(label).rstrip(".")


def match_series(rows: Rows, ids: SeriesIds) -> tuple[Ints, Ints]:
    """Each series of the data, paired with each row whose ids, if it has any, agree."""
    count = len(ids[_SERIES])
    keys = list(zip(*(ids[name_key(name)] for name in rows.ids), strict=True)) or [()] * count
    code_of = {key: code for code, key in enumerate(list(zip(*rows.ids.values(), strict=True)) or [()])}
    codes = np.array([code_of.get(key, len(code_of)) for key in keys])
    if (codes == len(code_of)).all():
        names = listing([*map(repr, rows.names)])
        raise InputError(
            f"{rows.source.label} has none of the data's series, only {names}.", "Check its ids."
        )
    sizes = np.bincount(rows.series, minlength=len(code_of) + 1)
    paired = np.argsort(rows.series, kind="stable")[ranges(offsets_of(sizes)[codes], sizes[codes])]
    return np.repeat(np.arange(count), sizes[codes]), paired
