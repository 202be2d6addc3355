"""Several rows for one series and time: copies, a clock change, transactions, or a mistake."""

from collections.abc import Iterator

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.errors import InputError, listing
from tsflow.core.frequency import HOUR
from tsflow.data.calendars.zones import TimedRows, repeats_at_clock_change
from tsflow.data.cells.words import is_total
from tsflow.data.grouping import Integers, cell_keys, repeated_rows, run_starts
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.sources.header import CellKind
from tsflow.data.tables.rows import Rows


class RepeatedTimesError(InputError):
    """Rows that share a series and a time, and differ."""


class Repeats:
    """The groups of rows that share a series and a key, such as their time."""

    def __init__(self, rows: Rows, keys: Integers) -> None:
        self._rows = rows
        self.members = repeated_rows(rows.series, keys)  # group by group
        self.starts = run_starts(cell_keys(rows.series[self.members], keys[self.members]))
        self.sizes = np.diff(self.starts, append=self.members.size)
        self.leaders = self.members[self.starts]  # each group's first row
        self.groups = np.repeat(np.arange(self.sizes.size), self.sizes)  # each member's group

    def __bool__(self) -> bool:
        return bool(self.members.size)

    @property
    def share(self) -> float:
        """Of the distinct keys, those with several rows."""
        return self.starts.size / (self._rows.series.size - self.members.size + self.starts.size)

    def ranges(self) -> Iterator[tuple[Floats, Floats]]:
        """Each group's lowest and highest value, column by column. Empty cells do not count."""
        for column in self._rows.columns:
            values = column[self.members]
            yield np.fmin.reduceat(values, self.starts), np.fmax.reduceat(values, self.starts)

    def differing(self) -> Bools:
        """The groups that hold two values for some column."""
        return np.logical_or.reduce([low < high for low, high in self.ranges()])

    def are_copies(self) -> bool:
        """Whether rows were exported twice, as against equal transactions, which all count."""
        is_event_log = self.share > 0.1 and np.unique(self._rows.target).size <= 2  # its rows are all alike
        if is_event_log or self.differing().any():
            return False
        return self.agree_in(self._rows.source.shared_columns())

    def agree_in(self, columns: list[int]) -> bool:
        """Whether the rows of each group have the same cells in these columns of the file."""
        texts = self._rows.origin.texts(columns, self.members)
        return all((codes == codes[self.starts][self.groups]).all() for codes, _ in texts)


def merge_repeats(rows: TimedRows, repeats: Repeats, log: ReadingLog) -> TimedRows:
    """One row for each series and time, where that loses nothing or the clocks went back."""
    differing, codes = repeats.differing(), rows.codes[repeats.leaders]
    if copies := int((repeats.sizes[~differing] - 1).sum()):
        log.notes.append(f"Left out {counted(copies, 'repeat')} of an identical row.")
    if differing.any():
        excused = differing & (repeats.sizes == 2) & (repeats.share < 0.2)
        if rows.steps or rows.zone or np.median(np.diff(rows.ticks, prepend=0)) > HOUR:
            excused[:] = False
        excused[excused] = repeats_at_clock_change(rows.ticks[codes[excused]])
        if (faulty := differing & ~excused).any():
            raise _conflict(rows, repeats, faulty)
        times = [rows.label(code) for code in np.unique(codes[excused]).tolist()]
        log.notes.append(f"Averaged the two values where the clocks went back: {listing(times, 3)}.")
    for index, (low, high) in enumerate(repeats.ranges()):
        rows.columns[index][repeats.leaders] = low if index in rows.categories else low / 2 + high / 2
    kept = np.ones(rows.series.size, bool)
    kept[repeats.members], kept[repeats.leaders] = False, True
    return rows.take(np.flatnonzero(kept))


def without_subtotals(rows: TimedRows, repeats: Repeats, log: ReadingLog) -> Ints | None:
    """The rows to keep, where others are labelled as totals in some column and do add up to the rest."""
    for column in _other_texts(rows):
        if not any(map(is_total, {*rows.source.sample[column]})):
            continue
        totals = rows.origin.texts([column], np.arange(rows.series.size))[0].where(is_total)
        if totals.any() and np.isclose(np.nansum(rows.target[totals]), np.nansum(rows.target[~totals]), 0.01):
            count = counted(int(totals.sum()), "row")
            log.notes.append(f"Left out {count} of totals in {rows.source.title(column)!r}.")
            return np.flatnonzero(~totals)
    return None


def _other_texts(rows: Rows) -> list[int]:
    """The file's columns of text that are no ids."""
    return [c for c in rows.source.columns_of(CellKind.TEXT) if rows.source.title(c) not in rows.ids]


def _conflict(rows: TimedRows, repeats: Repeats, faulty: Bools) -> InputError:
    group = int(faulty.argmax())
    members = repeats.members[repeats.starts[group] :][: repeats.sizes[group]]
    values = rows.target[members]
    pair = np.sort(members[[0, max(int(np.argmax(values != values[0])), 1)]])
    times = " and ".join(dict.fromkeys(rows.label(code) for code in rows.codes[pair].tolist()))
    first, second = rows.target[pair].tolist()
    more = f" So do rows at {counted(int(faulty.sum()) - 1, 'more time')}." if faulty.sum() > 1 else ""
    texts = [*map(rows.source.title, _other_texts(rows))]
    hint = f" ({listing(texts)})" if texts else ""
    return RepeatedTimesError(
        f"this row and {rows.locate(pair[1])} fall in one period ({times}){rows.of_series(pair[0])} "
        f"with different values ({first:.10g} and {second:.10g}).{more}",
        "To combine such rows, add `resample: {every: day, how: sum}` or the like. "
        f"If they are separate series, name the columns that tell them apart in dataset.id{hint}.",
        key="resample",
        where=rows.locate(pair[0]),
    )
