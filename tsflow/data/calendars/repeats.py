"""Several rows for one series and time: copies, a clock change, transactions, or a mistake."""

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.errors import InputError, listing
from tsflow.core.frequency import HOUR
from tsflow.data.calendars.zones import RowTimes, repeats_at_clock_change
from tsflow.data.cells.words import is_total
from tsflow.data.grouping import aggregate, cell_keys, repeated_rows, run_starts
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.sources.header import CellKind
from tsflow.data.tables.rows import Rows


class RepeatedTimesError(InputError):
    """Rows that share a series and a time, and differ."""


class Repeats:
    """The groups of rows that share a key."""

    def __init__(self, rows: Rows, positions: np.ndarray) -> None:
        self._all, self.rows = rows, repeated_rows(rows.series, positions)
        self.starts = run_starts(cell_keys(rows.series[self.rows], positions[self.rows]))
        self.sizes = np.diff(self.starts, append=self.rows.size)

    def __bool__(self) -> bool:
        return bool(self.rows.size)

    @property
    def share(self) -> float:
        """Of the distinct keys, those with several rows."""
        return self.starts.size / (self._all.series.size - self.rows.size + self.starts.size)

    def differing(self) -> Bools:
        """The groups that hold two values for some column. An empty cell agrees with anything."""
        found = np.zeros(self.starts.size, bool)
        for column in self._all.columns:
            values = column[self.rows]
            found |= np.fmin.reduceat(values, self.starts) < np.fmax.reduceat(values, self.starts)
        return found

    def are_copies(self) -> bool:
        """Whether rows were exported twice, as against equal transactions, which all count."""
        if self.differing().any():
            return False
        if (
            self.share > 0.1 and np.unique(self._all.columns[0]).size <= 2
        ):  # an event log, whose rows are all alike
            return False
        return self.agree_in(self._all.origin.source.shared_columns())

    def agree_in(self, columns: list[int]) -> bool:
        """Whether the rows of each group have the same cells in these columns of the file."""
        texts = self._all.origin.texts(columns, self.rows)
        return all((codes == np.repeat(codes[self.starts], self.sizes)).all() for codes, _ in texts)

    def merged(self) -> tuple[Rows, Ints]:
        """The rows with each group as one, and the indexes of those that stay."""
        leaders = self.rows[self.starts]
        for index, column in enumerate(self._all.columns):
            low, high = (aggregate(column[self.rows], self.starts, how) for how in ("min", "max"))
            column[leaders] = low if index in self._all.categories else (low + high) / 2
        kept = np.ones(self._all.series.size, bool)
        kept[self.rows], kept[leaders] = False, True
        return self._all.take(staying := np.flatnonzero(kept)), staying


def merge_repeats(rows: Rows, moments: RowTimes, repeats: Repeats, log: ReadingLog) -> tuple[Rows, RowTimes]:
    """One row for each series and time, where that loses nothing or the clocks went back."""
    differing, codes = repeats.differing(), moments.codes[repeats.rows[repeats.starts]]
    if copies := int((repeats.sizes[~differing] - 1).sum()):
        log.notes.append(f"Left out {counted(copies, 'repeat')} of an identical row.")
    if differing.any():
        excused = differing & (repeats.sizes == 2) & (repeats.share < 0.2)
        if moments.steps or moments.zone or np.median(np.diff(moments.ticks, prepend=0)) > HOUR:
            excused[:] = False
        excused[excused] = repeats_at_clock_change(moments.ticks[codes[excused]])
        if (faulty := differing & ~excused).any():
            raise _conflict(rows, moments, repeats, faulty)
        times = [moments.label(code) for code in np.unique(codes[excused]).tolist()]
        log.notes.append(f"Averaged the two values where the clocks went back: {listing(times, 3)}.")
    rows, staying = repeats.merged()
    return rows, moments._replace(codes=moments.codes[staying])


def without_subtotals(rows: Rows, moments: RowTimes, repeats: Repeats, log: ReadingLog) -> Ints | None:
    """The rows to keep, where others are labelled as totals in some column and do add up to the rest."""
    source = rows.origin.source
    for column in source.columns_of(CellKind.TEXT):
        if source.title(column) in rows.ids or not any(map(is_total, {*source.sample[column]})):
            continue
        totals = rows.origin.texts([column], np.arange(rows.series.size))[0].where(is_total)
        if totals.any() and np.isclose(
            np.nansum(rows.columns[0][totals]), np.nansum(rows.columns[0][~totals]), 0.01
        ):
            log.notes.append(
                f"Left out {counted(int(totals.sum()), 'row')} of totals in {source.title(column)!r}."
            )
            return np.flatnonzero(~totals)
    return None


def _conflict(rows: Rows, moments: RowTimes, repeats: Repeats, faulty: Bools) -> InputError:
    group = int(faulty.argmax())
    members = repeats.rows[repeats.starts[group] :][: repeats.sizes[group]]
    values = rows.columns[0][members]
    pair = np.sort(members[[0, max(int(np.argmax(values != values[0])), 1)]])
    times = " and ".join(dict.fromkeys(moments.label(code) for code in moments.codes[pair].tolist()))
    series = f" of series {rows.names[rows.series[pair[0]]]!r}" if rows.ids else ""
    first, second = rows.columns[0][pair].tolist()
    more = f" So do rows at {counted(int(faulty.sum()) - 1, 'more time')}." if faulty.sum() > 1 else ""
    source = rows.origin.source
    texts = [source.title(c) for c in source.columns_of(CellKind.TEXT) if source.title(c) not in rows.ids]
    hint = f" ({listing(texts)})" if texts else ""
    return RepeatedTimesError(
        f"this row and {rows.origin.locate(pair[1])} fall in one period ({times}){series} "
        f"with different values ({first:.10g} and {second:.10g}).{more}",
        "To combine such rows, add `resample: {every: day, how: sum}` or the like. "
        f"If they are separate series, name the columns that tell them apart in dataset.id{hint}.",
        key="resample",
        where=rows.origin.locate(pair[0]),
    )
