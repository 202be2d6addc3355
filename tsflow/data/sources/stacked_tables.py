"""Several tables under each other in one file or sheet, and which of them is the data."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, pairwise

from tsflow.core.errors import InputError, listing
from tsflow.data.cells.words import name_key
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.header import CellKind, dated_columns, find_header, kind_of
from tsflow.data.sources.source import NoTableError
from tsflow.data.sources.text import HEAD_BYTES, TextSource
from tsflow.data.tables.time_columns import time_names

# Blank lines and comments, or nothing but a line of words that starts like a header.
_BREAK = re.compile(
    r'\n(?:(?:[,;\t| "]*|#[- ].*|#)\r?\n)+|\n(?="?(?:date|datum|day|week|month|year|time|period)[^\d\n]*\n)',
    re.I,
)
_LEAST_ROWS = 5  # a shorter table above the data is a preamble


class SeveralTablesError(InputError):
    """Several tables of one file or sheet could be the data."""

    def __init__(self, tables: Sequence[TextSource]) -> None:
        shared = set.intersection(*({*table.names} for table in tables))
        names = (table.names[column] for table in tables for column in table.columns_of(CellKind.NUMBER))
        self.targets = [name for name in names if name not in shared]
        super().__init__(
            f"there are several tables, with data from {listing([table.locate(0) for table in tables])}.",
            f"Keep one, or name a column that only one has in dataset.target: {listing(self.targets, 12)}."
            if self.targets
            else "Keep one or, for a series each, make them one table with a column that tells them apart.",
            key="dataset.target",
        )


def open_tables(label: str, text: str, options: DatasetOptions, separator: str) -> list[TextSource]:
    """Raises NoTableError if there is none."""

    def opened(start: int, stop: int) -> TextSource:
        part, above = text[start:stop], text.count("\n", 0, start)
        return TextSource(label, part.encode(errors="replace"), part[:HEAD_BYTES], options, separator, above)

    if not (starts := [*_table_starts(text, separator)]):
        return [opened(0, len(text))]
    tables = []
    for start, stop in pairwise([0, *starts, len(text)]):
        with suppress(NoTableError):
            tables.append(opened(start, stop))
    tables = [*dropwhile(lambda table: not _is_long(table), tables)]
    if len(tables) > 1:
        for table in tables:
            table.facts.append(f"one of {len(tables)} tables")
    return tables or [opened(0, len(text))]


def _table_starts(text: str, separator: str) -> Iterator[int]:
    """Where the rows before another header end. A header that comes again continues its table,
    unless a title stands above it and its times start over.
    """
    edges = [0, *(edge for match in _BREAK.finditer(text) for edge in match.span()), len(text)]
    current, opening, data_end = None, "", 0  # the names and the first time of the table under way
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        lines = text[start:stop].split("\n", 30)[:30]
        if lines[2:] and not (current and lines[0][:1].isdigit()):
            if (head := _head_of(lines, separator)) is None:  # titles and notes go with the table below
                continue
            names, above, first = head
            is_titled = above > 1 or re.search(r"\w", text[data_end:start])
            if names and current is not None and (names != current or (is_titled and first == opening)):
                yield data_end
            if names and names != current:
                opening = first
            current = names or current or set()
        if current is not None and (lines[2:] or (re.search(r"\d\W*$", lines[0]) and separator in lines[0])):
            data_end = stop + 1


def _head_of(lines: list[str], separator: str) -> tuple[set[str], int, str] | None:
    """The names that head these lines, if any, the lines above the data, and its first cell.

    None if the lines hold no data.
    """
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return set(), 0, ""
    if (header := find_header(rows, ())) is None:
        return None
    words = sum(kind_of(name) is CellKind.TEXT for name in header.names[1:])
    cells = sum(bool(cell.strip()) for cell in rows[-1][1:])
    is_header = dated_columns(header.names) or words >= max(0.7 * cells, 1)
    first = next((row[0] for row in rows[header.body :] if row), "")
    return {name_key(name) for name in header.names if name and is_header}, header.body, first


def _is_long(table: TextSource) -> bool:
    return len(table.sample[0]) >= _LEAST_ROWS or bool(dated_columns(table.names))


def likeliest(tables: Sequence[TextSource], options: DatasetOptions) -> list[TextSource]:
    """Covers, notes and summaries lose to tables with the named columns, times and numbers."""
    if len(tables) == 1:
        return [*tables]
    long_ones = {table.label for table in tables if _is_long(table)}
    merits = [
        (
            sum(bool(table.matches(name)) for name in options.column_names()),
            CellKind.NUMBER in table.kinds,
            table.label in long_ones,
            bool(time_names(table)),
        )
        for table in tables
    ]
    best = [table for table, merit in zip(tables, merits, strict=True) if merit == max(merits)]
    longest = max(best, key=lambda table: len(table.sample[0]))
    return [table for table in best if not _summarises(table, longest)]


def _summarises(table: TextSource, longest: TextSource) -> bool:
    """As years do beside months: in the same sheet, under another name of the time, and far fewer."""
    is_short = 3 * len(table.sample[0]) <= len(longest.sample[0])
    return is_short and table.label == longest.label and time_names(table) != time_names(longest)
