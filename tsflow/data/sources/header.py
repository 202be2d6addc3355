"""Finding the header among the first rows of a sheet, whatever stands above and below it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from tsflow.data.cells import spelling
from tsflow.data.cells.numerals import UNSAVED_FORMULA, bare_number, is_number
from tsflow.data.cells.words import mentions_time, name_key, part_named

Row = Sequence[str]

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*yy.*|in .*|.?|units?|thousands?|millions?|[kmg]wh?|kg|usd|eur|pcs|°.", re.I
)


class CellKind(Enum):
    """What a cell holds."""

    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    CLOCK = auto()
    TEXT = auto()


class Header(NamedTuple):
    """A table's column names, and where its data starts."""

    names: list[str]  # empty text for a column without one; an empty list if the sheet has no header
    aliases: list[set[str]]  # the keys of what other header rows call each column
    body: int  # the first row of data


@lru_cache(maxsize=1 << 14)
def kind_of(cell: str) -> CellKind:
    bare = bare_number(cell)
    if not bare:
        return CellKind.EMPTY
    if is_number(bare) or cell == UNSAVED_FORMULA:
        return CellKind.NUMBER
    is_date = spelling.is_date(cell)
    if spelling.is_clock(cell) and (not is_date or ":" in cell or " - " in cell):
        return CellKind.CLOCK
    return CellKind.DATE if is_date else CellKind.TEXT


def is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*(1[5-9]|2[0-2])\d\d(\.0)?\s*", cell))


def dated_columns(names: Row) -> list[int]:
    """The columns that are headed by a date or a year, if there are enough to make a series."""
    dates = [column for column, name in enumerate(names) if kind_of(name) is CellKind.DATE]
    years = [column for column, name in enumerate(names) if is_year(name)]
    if len(dates) >= 3:
        return sorted(dates + years)
    steps = [float(names[later]) - float(names[earlier]) for earlier, later in pairwise(years)]
    in_order = all(0 < step <= 10 for step in steps) or all(-10 <= step < 0 for step in steps)
    return years if len(years) >= 3 and in_order else []


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> Header | None:
    """`wanted` are the names that the user gave. None if no row holds a date or a number."""
    width = max(map(len, rows), default=0)
    cells = {i: [*row, *[""] * (width - len(row))] for i, row in enumerate(rows) if any(map(str.strip, row))}
    kinds = {index: [kind_of(cell) for cell in row] for index, row in cells.items()}
    if (dated := _dated_header(cells, kinds)) is not None:
        has_more = dated + 1 in cells and CellKind.NUMBER not in kinds[dated + 1]  # a second row of names
        aliases = [{name_key(cell)} - {""} for cell in cells[dated + 1]] if has_more else []
        return Header([name.strip() for name in rows[dated]], aliases, dated + 1)
    if (anchor := _anchor(kinds)) is None:
        return None
    sheet = _Sheet(cells, kinds, *anchor)
    keys = {name_key(name) for name in wanted}
    candidates = [index for index in cells if index <= sheet.run[0] and sheet.may_head(index, keys)]
    if not candidates:
        return Header([], [], sheet.first_data_row())
    chosen = max(candidates, key=lambda index: sheet.merit(index, keys))
    body = sheet.body_after(chosen)
    others = [cells[index] for index in (*range(chosen + 1, body), chosen - 1) if index in cells]
    aliases = [{name_key(row[column]) for row in others} - {""} for column in range(width)]
    return Header(_names(rows[chosen], others, sheet.anchor), aliases, body)


def _dated_header(cells: dict[int, list[str]], kinds: dict[int, list[CellKind]]) -> int | None:
    """The row whose dates or years head columns of numbers."""
    indexes = list(cells)
    for place, index in enumerate(indexes[:50]):
        columns, below = dated_columns(cells[index]), indexes[place + 1 : place + 6]
        figures = sum(kind in (CellKind.NUMBER, CellKind.DATE) for kind in kinds[index])
        if not columns or not below or figures > len(columns):
            continue
        under = Counter(kinds[row][column] for row in below for column in columns)
        more_years = all(is_year(cells[row][columns[0]]) for row in below)
        values = under[CellKind.NUMBER] + under[CellKind.EMPTY]
        if values > 2 * (under[CellKind.DATE] + under[CellKind.TEXT]) and not more_years:
            return index
    return None


def _anchor(kinds: dict[int, list[CellKind]]) -> tuple[int, CellKind] | None:
    """The column whose long run of dates, or else of numbers, shows where the data is."""
    columns = list(zip(*kinds.values(), strict=True))
    dates, numbers = ([column.count(kind) for column in columns] for kind in (CellKind.DATE, CellKind.NUMBER))
    if not any(dates) and not any(numbers):
        return None
    counts, kind = (dates, CellKind.DATE) if max(dates) > 0.4 * max(numbers) else (numbers, CellKind.NUMBER)
    return next(column for column, count in enumerate(counts) if count >= 0.8 * max(counts)), kind


class _Sheet:
    """The rows that are not blank, by index, and the shape of the data among them."""

    def __init__(
        self, cells: dict[int, list[str]], kinds: dict[int, list[CellKind]], anchor: int, kind: CellKind
    ) -> None:
        self.cells, self.kinds, self.anchor = cells, kinds, anchor
        self.fits = {
            index: kinds[index][anchor] is kind or is_year(row[anchor]) for index, row in cells.items()
        }
        runs = [list(run) for fits, run in groupby(cells, self.fits.get) if fits]
        longest = max(map(len, runs))
        # The rows of data: the first run with a time that is not much shorter than the longest.
        self.run = next(run for run in runs if 3 * len(run) >= longest and len(run) >= min(longest, 2))
        seen = [Counter(column) for column in zip(*(kinds[index] for index in self.run), strict=True)]
        filled = [c for c, kinds in enumerate(seen) if c != anchor and kinds[CellKind.EMPTY] < len(self.run)]
        self.filled = filled or [anchor]  # the columns that a header should name
        self.numeric = [c for c in self.filled if seen[c][CellKind.NUMBER] > seen[c][CellKind.TEXT]]

    def _coverage(self, index: int) -> float:
        return sum(bool(self.cells[index][column].strip()) for column in self.filled) / len(self.filled)

    def _has_numbers(self, index: int) -> bool:
        return any(self.kinds[index][column] is CellKind.NUMBER for column in self.numeric)

    def _matches(self, index: int, keys: set[str]) -> int:
        return len(keys & {name_key(cell) for cell in self.cells[index]})

    def _starts_with_digit(self, index: int) -> bool:
        return self.cells[index][self.anchor].strip()[:1].isdigit()

    def may_be_data(self, index: int) -> bool:
        return self.fits[index] or self._has_numbers(index) or self._starts_with_digit(index)

    def body_after(self, header: int) -> int:
        """Skips units and metadata, even with a number among them, but nothing that holds a time."""
        below = [index for index in self.cells if index > header]
        dated = next((index for index in below if self.fits[index]), header + 1)
        last_note = max((i for i in below if i < dated and not self.may_be_data(i)), default=header)
        numbered = filter(self._starts_with_digit, below)
        return min(next((i for i in below if i > last_note), header + 1), next(numbered, dated))

    def first_data_row(self) -> int:
        return next((i for i in self.cells if self.may_be_data(i) and self._coverage(i) >= 0.5), self.run[0])

    def may_head(self, index: int, keys: set[str]) -> bool:
        if self.fits[index]:
            return bool(keys) and self._matches(index, keys) == len(keys)
        mistyped = re.search(r"\d", self.cells[index][self.anchor]) or self.fits.get(index - 1)
        is_data = mistyped and self._has_numbers(index)
        return self._coverage(index) >= 0.3 and not is_data

    def merit(self, index: int, keys: set[str]) -> tuple[object, ...]:
        """Higher for a likelier header. Each sign decides only where those before it tie."""
        row = [cell.strip() for cell in self.cells[index]]
        named = [row[column] for column in self.filled if row[column]]
        return (
            self._matches(index, keys),
            not row[0].startswith("#") or index + 1 == self.run[0],
            self._coverage(index) > 0.7,
            any(kind_of(name) is CellKind.TEXT for name in named) or bool(part_named(row[self.anchor])),
            bool(part_named(row[self.anchor])),
            name_key(row[self.anchor]) in ("title", "price"),  # as the ONS and yfinance head their metadata
            mentions_time(row[self.anchor]) and not row[self.anchor].endswith(":"),
            not all(_UNIT.fullmatch(name) for name in named),
            self._coverage(index),
            bool(row[self.anchor]),
            index,
        )


def _names(header: Row, others: Sequence[Row], anchor: int) -> list[str]:
    """The header's cells. A neighbouring header row tells equal names apart, and may name the time."""
    names = [" ".join(name.split()) for name in header]
    names[0] = re.sub(r"^#(?: |(?=[a-z]))", "", names[0])
    if others and sum(map(spelling.is_part_of_year, names)) >= 4 and any(map(is_year, others[-1])):
        above = [cell.strip() for cell in others[-1]]
        years: Iterator[str] = accumulate(above, lambda year, cell: cell or year)
        pairs = zip(names, years, strict=False)  # each year stands once, above its months or quarters
        return [f"{name} {year}" if spelling.is_part_of_year(name) else name for name, year in pairs]
    counts = Counter(names)
    for column, name in enumerate(names):
        more = [row[column].strip() for row in others if row[column].strip()]
        if column == anchor and not part_named(name):
            names[column] = next((other for other in more if part_named(other) == "date"), name)
        elif name and more and counts[name] > 1:
            names[column] = f"{name} {more[0]}"
    return names
