"""Reports and pivot tables that write a time or an id on the first row of its group only."""

from itertools import pairwise

import numpy as np

from tsflow.core.arrays import Bools, Ints
from tsflow.data.cells.numerals import plain
from tsflow.data.cells.words import mentions_total
from tsflow.data.coded import Coded, coded, combine, take
from tsflow.data.reading_log import ReadingLog
from tsflow.data.sources.header import CellKind
from tsflow.data.sources.source import Cells, TableSource
from tsflow.data.tables.columns import Columns


def filled_groups(
    source: TableSource, cells: Cells, columns: Columns, ids: list[int], log: ReadingLog
) -> Cells:
    """The key columns that are written once a group, filled down.

    An empty id can also be a name, and an empty time a mistake. So nothing is filled unless every row then
    has a series and a time of its own or, as in a ledger, a description and a date that is written only once.
    """
    if columns.ids is None:  # the candidates include figures such as a latitude
        ids = [column for column in ids if source.kinds[column] is CellKind.TEXT]
    keys = [*columns.time, *ids, *columns.where]
    sparse = [column for column in keys if _is_written_once(source.sample[column])]
    if not sparse or not (columns.time or columns.headers):
        return {}
    if len(keys) == len(columns.time):
        described = [column for column in columns.free(source) if source.kinds[column] is CellKind.TEXT][:1]
        if not described or sparse != columns.time or columns.headers:
            return {}
        keys, cells = keys + described, cells | source.read(dict.fromkeys(described, "text"))
    labels = {column: coded(cells[column]) for column in keys}
    blank = {column: ~labels[column].where(plain) for column in keys}
    totals = [each.where(mentions_total) for each in labels.values()]
    # A shop may be called Total Wine, so a total is a row that also has no time.
    undated = np.any([blank[column] for column in columns.time], axis=0) | (not columns.time)
    is_total = np.any(totals, axis=0) & undated
    is_data = ~is_total & ~np.all(list(blank.values()), axis=0)
    if not is_data.any():
        return {}
    rows = np.arange(is_data.size)
    above = {column: np.where(is_data, _written_above(blank[column]), rows) for column in sparse}
    filled = labels | {column: labels[column].take(origin) for column, origin in above.items()}
    dated = is_data & ~blank[sparse[0]]
    is_ledger = sparse == columns.time and _are_distinct([labels[column] for column in sparse], dated)
    if not is_ledger and not _are_distinct(list(filled.values()), is_data):
        return {}
    if not set(sparse) & set(columns.time):
        series, _ = combine([labels[column] for column in keys if column not in columns.time])
        named = is_data & ~np.any([blank[column] for column in sparse], axis=0)
        are_whole = not columns.time or (np.bincount(series)[series[named]] > 1).any()
        if are_whole and _are_distinct(list(labels.values()), is_data):
            return {}  # the rows make series as they stand
    names = " and ".join(repr(source.title(column)) for column in above)
    log.notes.append(f"Read an empty cell in {names} as the one above it.")
    return {column: take(cells[column], origin) for column, origin in above.items()}


def _is_written_once(sample: list[str]) -> bool:
    written = [cell.strip() for cell in sample]
    if not written or not written[0] or 3 * written.count("") < len(written):
        return False
    return not any(cell and cell == following for cell, following in pairwise(written))


def filled_beside(column: Coded, beside: Coded) -> Coded:
    """Reports write a year once, beside its first month."""
    rows = np.arange(column.codes.size)
    return column.take(np.where(beside.where(plain), _written_above(~column.where(plain)), rows))


def _written_above(blank: Bools) -> Ints:
    return np.maximum.accumulate(np.where(blank, 0, np.arange(blank.size)))


def _are_distinct(columns: list[Coded], rows: Bools) -> bool:
    codes = combine(columns)[0][rows]
    return np.unique(codes).size == codes.size
