"""The chosen columns of a file as one long table: a row for each series and time."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Ints
from tsflow.core.errors import InputError, listing, suggest
from tsflow.data.cells.categories import Categories
from tsflow.data.cells.numerals import bare_number
from tsflow.data.cells.time_parts import from_start_date, join_parts
from tsflow.data.cells.words import is_total, name_key
from tsflow.data.coded import Coded, as_column, coded, count_combinations, is_text, take
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.sources.header import CellKind, kind_of
from tsflow.data.sources.source import Cells, Role, TableSource
from tsflow.data.tables.columns import Columns, label_candidates
from tsflow.data.tables.outline import filled_beside, filled_groups

_LONGEST_LEGEND = 100  # rows


@dataclass(frozen=True)
class SourceRows:
    """Which row of the file each row of a table came from."""

    source: TableSource
    rows: Ints | None = None  # None while they are the same

    def of(self, rows: Ints) -> Ints:
        return rows if self.rows is None else self.rows[rows]

    def take(self, rows: Ints) -> "SourceRows":
        return SourceRows(self.source, self.of(rows))

    def texts(self, columns: Iterable[int], rows: Ints) -> list[Coded]:
        """Any columns of the file, at these rows of the table."""
        roles: dict[int, Role] = dict.fromkeys(columns, "text")
        read = self.source.read(roles) if roles else {}
        return [coded(take(cells, self.of(rows))) for cells in read.values()]

    def locate(self, row: int) -> str:
        return self.source.locate(int(self.of(np.array(row))))


@dataclass(frozen=True)
class LongTable:
    """The cells that were chosen, still unparsed, with a row for each series and time."""

    origin: SourceRows
    time: pa.ChunkedArray
    time_name: str
    ids: dict[str, Coded]
    numbers: list[tuple[str, pa.ChunkedArray]]  # the target, then the drivers
    parts: list[str]  # of each: target, regressor, mask or static
    categories: Categories | None = None  # by index into `numbers`, where known beforehand

    @property
    def source(self) -> TableSource:
        return self.origin.source

    def locate(self, row: int) -> str:
        return self.origin.locate(row)

    def take(self, rows: Ints) -> "LongTable":
        return replace(
            self,
            origin=self.origin.take(rows),
            time=take(self.time, rows),
            ids={name: column.take(rows) for name, column in self.ids.items()},
            numbers=[(name, take(column, rows)) for name, column in self.numbers],
        )

    def labelled(self, target: str, log: ReadingLog) -> "LongTable":
        """Where rows run across time, a target may name some of them. Otherwise it names the values."""
        for name, column in self.ids.items():
            if (chosen := column.where(lambda label: name_key(label) == name_key(target))).any():
                log.notes.append(f"Kept the rows with {target!r} in {name!r}.")
                return self.take(np.flatnonzero(chosen))
        return self

    def as_events(self) -> "LongTable":
        """With 1 for every target cell that holds anything, such as an order number."""
        name, column = self.numbers[0]
        if not is_text(column):
            return self
        filled = coded(column).where(bare_number)
        ones = as_column(np.where(filled, 1.0, np.nan))
        return replace(self, numbers=[(name, ones), *self.numbers[1:]])


def read_table(source: TableSource, columns: Columns, date_format: str | None, log: ReadingLog) -> LongTable:
    """Fills in `columns.ids` where the rows decide them."""
    labelling = label_candidates(source, columns) if columns.ids is None else columns.ids
    origin, cells = _read_cells(source, columns, labelling, log)
    ids = {column: tidy_labels(cells.pop(column)) for column in labelling}
    times, time_names = [cells[column] for column in columns.time], [*map(source.title, columns.time)]
    if columns.ids is None:
        columns.ids = _labels_of_rows(source, ids, [*map(coded, times)])
    if len(times) == 1 and date_format != "step":
        times = [from_start_date(times[0], time_names[0], source.preamble)]
    if len(times) > 1 and columns.headers != "times":
        times[0] = filled_beside(coded(times[0]), coded(times[1])).column()
    numbers = [(source.title(column), cells[column]) for column in (*columns.values, *columns.drivers)]
    table = LongTable(
        origin,
        times[0] if times else as_column(np.arange(1, len(numbers[0][1]) + 1)),
        " + ".join(time_names) or "the header",
        {source.title(column): ids[column] for column in columns.ids},
        numbers,
        columns.parts(),
    )
    if columns.headers:
        table, headers = _melt(table, len(columns.values))
        times = [_repeated(column, len(columns.values)) for column in times]
        if columns.headers == "series":
            table = replace(table, ids={**table.ids, "column": headers.relabelled(headers.labels)})
        else:
            times, time_names = [*times, headers.column()], [*time_names, ""]
            table = replace(table, time=times[0])
    if len(times) > 1:
        table = replace(table, time=join_parts(times, time_names, "%" in (date_format or "")))
    return _without_total_row(table, log) if columns.headers == "times" else table


def _read_cells(
    source: TableSource, columns: Columns, labelling: list[int], log: ReadingLog
) -> tuple[SourceRows, Cells]:
    """The chosen columns, without a legend or the rows that `where` leaves out."""
    has_whole_times = len(columns.time) == 1 and columns.headers != "times"
    roles: dict[int, Role] = dict.fromkeys([*columns.values, *columns.drivers], "number")
    roles |= dict.fromkeys(columns.time, "time" if has_whole_times else "text")
    roles |= dict.fromkeys([*labelling, *columns.where], "text")
    origin, cells = SourceRows(source), source.read(roles)
    pa.default_memory_pool().release_unused()
    if len({cells[column].type for column in columns.values}) > 1:
        cells |= _as_one_type(source, {column: cells[column] for column in columns.values})
    log.facts.insert(0, counted(len(next(iter(cells.values()))), "row"))
    cells |= filled_groups(source, cells, columns, labelling, log)
    if columns.headers == "times" and (legend := _legend_rows([cells[column] for column in columns.values])):
        cells = {column: values[:-legend] for column, values in cells.items()}
        log.notes.append(f"Left out the last {counted(legend, 'row')}, a legend.")
    if columns.where:
        origin = origin.take(kept := _filtered(source, cells, columns))
        cells = {column: take(values, kept) for column, values in cells.items()}
        log.facts.append(f"{kept.size:,} kept by where")
    return origin, cells


def _legend_rows(spread: list[pa.ChunkedArray]) -> int:
    """How many rows lie below the last number, if they hold words where the numbers would be."""
    if not is_text(spread[0]):
        return 0
    rows = zip(*(column[-_LONGEST_LEGEND:].to_pylist()[::-1] for column in spread), strict=True)
    kinds = ({kind_of(cell or "") for cell in row} for row in rows)
    below = list(takewhile(lambda row: CellKind.NUMBER not in row, kinds))
    return len(below) if len(below) < len(spread[0]) and any(row - {CellKind.EMPTY} for row in below) else 0


def tidy_labels(column: pa.ChunkedArray) -> Coded:
    """Text as it is, but for what nobody can see: outer spaces, and two encodings of one spelling."""
    cells = coded(column)
    labels = [*map(str.strip, cells.labels)]
    if "\0" in (text := "".join(labels)):
        labels = [label.strip("\0") for label in labels]
    if not text.isascii():
        visible = (re.sub("[\u200b\ufeff]", "", label.replace("\xa0", " ")) for label in labels)
        looks = [unicodedata.normalize("NFC", label) for label in visible]
        spellings = Counter(look for look, _ in set(zip(looks, labels, strict=True)))
        labels = [look if spellings[look] > 1 else label for look, label in zip(looks, labels, strict=True)]
    return cells.relabelled(labels)


def _as_one_type(source: TableSource, cells: Cells) -> Cells:
    if not any(is_text(values) and values.null_count < len(values) for values in cells.values()):
        return {column: values.cast(pa.float64(), safe=False) for column, values in cells.items()}
    texts = source.read(dict.fromkeys(cells, "text"))
    return {column: values.cast(pa.string()) for column, values in texts.items()}


def _filtered(source: TableSource, cells: Cells, columns: Columns) -> Ints:
    kept = np.array(True)
    for column, wanted in columns.where.items():
        codes, labels = tidy_labels(cells[column])
        chosen = []
        for value in wanted:
            found = [code for code, label in enumerate(labels) if label == value]
            found = found or [code for code, label in enumerate(labels) if name_key(label) == name_key(value)]
            if not found:
                problem = f"no row has {value!r} in column {source.title(column)!r}."
                raise InputError(problem, suggest(value, labels[:10_000], 10), key="dataset.where")
            chosen += found
        kept = kept & np.isin(codes, chosen)
    if not kept.any():
        problem = f"no row meets the conditions on {listing([*map(source.title, columns.where)])} together."
        raise InputError(problem, "Loosen one.", key="dataset.where")
    return np.flatnonzero(kept)


def telling_apart(candidates: dict[int, Coded], given: Sequence[Coded] = ()) -> list[int]:
    """The fewest of these columns, leftmost first, that with `given` split the rows as finely as all do."""

    def groups(chosen: Sequence[int]) -> int:
        return count_combinations([*given, *(candidates[column] for column in chosen)])

    chosen, finest = list(candidates), groups(list(candidates))
    for column in reversed(candidates):
        if groups(others := [other for other in chosen if other != column]) == finest:
            chosen = others
    return chosen


def _labels_of_rows(source: TableSource, candidates: dict[int, Coded], times: list[Coded]) -> list[int]:
    """Where a row runs across time: the columns that name its series. Numbers may, in the first column."""
    usable = {c: labels for c, labels in candidates.items() if c == 0 or source.kinds[c] is CellKind.TEXT}
    texts = [column for column in usable if source.kinds[column] is CellKind.TEXT]
    return sorted(telling_apart(usable, times)) or ([] if times else texts[:1])


def _repeated(column: pa.ChunkedArray, count: int) -> pa.ChunkedArray:
    return pa.chunked_array(column.chunks * count, column.type)


def _melt(table: LongTable, count: int) -> tuple[LongTable, Coded]:
    """The first `count` columns of numbers one under another, and the header that each row came from."""
    height, spread = len(table.time), table.numbers[:count]
    values = pa.chunked_array([chunk for _, column in spread for chunk in column.chunks], spread[0][1].type)
    melted = replace(
        table,
        origin=table.origin.take(np.tile(np.arange(height), count)),
        time=_repeated(table.time, count),
        ids={name: Coded(np.tile(codes, count), labels) for name, (codes, labels) in table.ids.items()},
        numbers=[
            ("value", values),
            *((name, _repeated(column, count)) for name, column in table.numbers[count:]),
        ],
    )
    return melted, Coded(np.repeat(np.arange(count, dtype=np.int32), height), [name for name, _ in spread])


def _without_total_row(table: LongTable, log: ReadingLog) -> LongTable:
    """A row of totals under the series is not one more series."""
    for column in table.ids.values():
        words = (label for label in column.labels if label[:1].isalpha() and len(label) < 20)  # for speed
        totals = [*filter(is_total, words)]
        if len(totals) != 1 or len(column.labels) < 3:
            continue
        is_sum = column.codes == column.labels.index(totals[0])
        rows = table.origin.of(np.arange(is_sum.size))
        if np.ptp(rows[is_sum]) == 0 and rows[is_sum][0] >= max(rows.max() - 3, 2):
            log.notes.append(f"Left out the row {totals[0]!r}.")
            return table.take(np.flatnonzero(~is_sum))
    return table
