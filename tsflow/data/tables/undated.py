"""Rows without a time: titles, notes and totals, or mistakes."""

import re
from dataclasses import replace

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.core.errors import InputError, listing
from tsflow.data.cells.numerals import parse_numbers
from tsflow.data.cells.words import is_statistic, mentions_time, mentions_total, name_key
from tsflow.data.coded import Coded, coded, take
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.tables.table import LongTable

_MOST_UNDATED = 3  # rows with a value but no time, above or below the data


def explain_undated(table: LongTable, dated: Bools, options: DatasetOptions, log: ReadingLog) -> None:
    """Titles, notes and totals may lack a time. Any other row without one stops the run."""
    rows = np.flatnonzero(~dated)
    times = coded(take(table.time, rows))
    codes, texts = times
    if not dated.any():
        raise _unreadable(table, int(rows[codes.argmax()]), texts[codes.max()], options, "in a known form")
    name, cells = table.numbers[0][0], take(table.numbers[0][1], rows)
    style = replace(table.source.style, decimal=".")  # only whether there is a number matters
    values, unread, _ = parse_numbers(cells, style, name, table.locate)
    valued = ~np.isnan(values) | (unread & _matching(coded(cells), r"\W*\d[\d\W]*$"))
    blank, totals = ~times.where(str.strip), times.where(mentions_total) | times.where(is_statistic)
    for column in table.ids.values():
        totals |= blank & column.take(rows).pruned().where(mentions_total)
    lines, data = table.origin.of(rows), table.origin.of(np.flatnonzero(dated))
    inside = (lines > data.min()) & (lines < data.max())
    comments = _matching(times, r"\s*#(?![A-Z/]+\d?[!?]?$|#)")
    mistyped = _matching(times, r"\W*\d+[-/.]\w+([-/.]\w+.{0,20})?$") & ~unread
    suspects = valued & ~totals & ~comments
    too_many = np.unique(lines[suspects]).size > _MOST_UNDATED
    faulty = (mistyped & ~totals) | (suspects & (inside | too_many | _matching(times, r".*\d")))
    if (suspects & blank).any():
        faulty |= suspects & blank & _like_the_data(table, dated)[rows]
    if faulty.any():
        first = np.flatnonzero(faulty)[lines[faulty].argmin()]
        raise _unreadable(table, int(rows[first]), texts[codes[first]], options)
    _refuse_second_table(table, rows, inside & unread, times, coded(cells))
    if suspects.any():
        places = [table.source.locate(line) for line in np.unique(lines[suspects]).tolist()]
        log.notes.append(f"Left out as totals, with a value but no time: {listing(places)}.")
    if said := [repr(text.strip()[:40]) for text in texts if text.strip()]:
        count = np.unique(lines[~blank]).size
        log.notes.append(f"Left out {counted(count, 'row')} without a time: {listing(said, 3)}.")


def _like_the_data(table: LongTable, dated: Bools) -> Bools:
    """The rows whose value is within the range of the dated ones, and neither their sum nor their mean."""
    name, cells = table.numbers[0]
    values = parse_numbers(cells, table.source.style, name, table.locate)[0]
    data = values[dated & ~np.isnan(values)]
    if not data.size or "column" in table.ids:  # a total of a small column is like a value of a large one
        return np.zeros(dated.size, bool)
    is_summary = np.isclose(values[:, None], [data.sum(), data.mean()], rtol=1e-3).any(axis=1)
    return (values >= data.min()) & (values <= data.max()) & ~is_summary


def _refuse_second_table(table: LongTable, rows: Ints, worded: Bools, times: Coded, values: Coded) -> None:
    """The header may come again among the data, but another header starts another table."""
    known = {name_key(name) for name in table.source.names}
    heads = times.where(lambda text: mentions_time(text) and len(text) < 30)
    if (found := worded & heads & values.where(lambda text: name_key(text) not in known)).any():
        row = int(found.argmax())
        raise InputError(
            f"a second table starts here, headed {values.labels[values.codes[row]].strip()[:80]!r}.",
            "Keep one table a file.",
            key="dataset.path",
            where=table.locate(int(rows[row])),
        )


def _matching(cells: Coded, pattern: str) -> Bools:
    return cells.where(lambda text: re.match(pattern, text[:200]))


def _unreadable(
    table: LongTable, row: int, text: str, options: DatasetOptions, how: str = "like the others"
) -> InputError:
    problem = f"{text.strip()[:80]!r} in column {table.time_name!r} is not a time {how}."
    if options.date_format:
        problem = f"{text.strip()[:80]!r} in column {table.time_name!r} does not fit {options.date_format!r}."
    if not text.strip():
        problem = f"this row has no time in column {table.time_name!r}."
    repair = "Correct the cell, or set dataset.date_format, such as '%d/%m/%Y'."
    return InputError(problem, repair, key="dataset.time", where=table.locate(row))
