"""A table's target and drivers as numbers, whatever they were written as."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Floats, Ints
from tsflow.core.errors import InputError
from tsflow.data import limits
from tsflow.data.cells.categories import (
    BLANK,
    BLANK_SHARE,
    Categories,
    as_categories,
    read_categories,
    read_flags,
)
from tsflow.data.cells.numerals import UNSAVED_FORMULA, read_numbers
from tsflow.data.coded import Codes, coded, is_text
from tsflow.data.options import DatasetOptions
from tsflow.data.reading_log import ReadingLog
from tsflow.data.tables.currencies import refuse_mixed_currencies
from tsflow.data.tables.markers import blank_markers
from tsflow.data.tables.table import LongTable, SourceRows


def read_values(
    table: LongTable, series: Codes, names: list[str], ticks: Ints, options: DatasetOptions, log: ReadingLog
) -> tuple[list[Floats], Categories, dict[str, np.ndarray]]:
    """The columns, categories and static values of `Rows`."""
    style, locate = table.source.style, table.locate
    columns: list[Floats] = []
    categories, static, marks = {}, {}, set()
    for (name, cells), part in zip(table.numbers, table.parts, strict=True):
        labels: tuple[str, ...] = ()
        if table.source.has_formulas:
            _refuse_unsaved_formulas(cells, name, locate)
        if part == "mask":
            values = read_flags(cells, name, locate)
        elif found := _as_categories(table, cells, part, len(columns), ticks):
            values, labels = found
        else:
            values, mark = read_numbers(cells, style, name, locate)
            marks.add(mark)
            if options.missing != () and part != "static":
                blank_markers(values, series, name, part == "target", locate, log)
        if part == "target":
            refuse_mixed_currencies(table, series, names, ~np.isnan(values))
        if part == "regressor" and not labels and table.categories is None:
            values = _ticked(values)
        if part == "static":
            static[name] = _one_a_series(values, labels, name, series, names, table.origin)
            continue
        if len(labels) > limits.CATEGORIES:
            raise InputError(
                f"column {name!r} holds {len(labels):,} texts; the limit is {limits.CATEGORIES}.",
                "Group them into fewer or, if each belongs to a series, move the column to dataset.static.",
                key="dataset.regressors",
            )
        if BLANK in labels:
            log.notes.append(f"Read an empty cell in {name!r} as a category of its own.")
        if labels:
            categories[len(columns)] = labels
        columns.append(values)
    marks -= {None}
    if len(marks) < 2 and (mark := marks.pop() if marks else style.elsewhere):
        log.settled["decimal"] = mark
    return columns, categories, static


def _as_categories(
    table: LongTable, cells: pa.ChunkedArray, part: str, index: int, ticks: Ints
) -> tuple[Floats, tuple[str, ...]] | None:
    """A driver's codes and labels, if it holds text. A side file's column does if the data's did."""
    if table.categories is not None:
        known = table.categories.get(index)
        return as_categories(coded(cells), table.source.style, ticks, known) if known else None
    return (
        None if part == "target" else read_categories(cells, table.source.style, ticks, part == "regressor")
    )


def _refuse_unsaved_formulas(cells: pa.ChunkedArray, name: str, locate: Callable[[int], str]) -> None:
    if is_text(cells) and UNSAVED_FORMULA in (column := coded(cells)).labels:
        rows = np.flatnonzero(column.codes == column.labels.index(UNSAVED_FORMULA))
        raise InputError(
            f"column {name!r} has formulas with no saved value: {rows.size:,}, from this row on.",
            "Open the workbook in a spreadsheet program and save it, so that they are calculated.",
            key="dataset.path",
            where=locate(int(rows[0])),
        )


def _ticked(values: Floats) -> Floats:
    """A column that holds only 1s, among many empty cells, is 0 in those."""
    blank = np.isnan(values)
    is_ticked = BLANK_SHARE <= blank.mean() < 1 and (values[~blank] == 1).all()
    return np.nan_to_num(values) if is_ticked else values


def _one_a_series(
    values: Floats, labels: tuple[str, ...], name: str, series: Codes, names: list[str], origin: SourceRows
) -> np.ndarray:
    """A static column's value for each series. Empty cells agree with any; with no other, text is empty."""
    given = np.flatnonzero(~np.isnan(values))
    first_rows = np.full(len(names), values.size)
    np.minimum.at(first_rows, series[given], given)
    own = np.append(values, np.nan)[first_rows]
    if (differing := given[values[given] != own[series[given]]]).size:
        row, earlier = int(differing[0]), int(first_rows[series[differing[0]]])
        here, there = (repr(labels[int(y)]) if labels else f"{y:.10g}" for y in values[[row, earlier]])
        raise InputError(
            f"column {name!r} varies within series {names[series[row]]!r}: "
            f"it is {here} here and {there} at {origin.locate(earlier)}.",
            "Correct it or, if it does change over time, move it to dataset.regressors.",
            key="dataset.static",
            where=origin.locate(row),
        )
    return np.array([*labels, ""], object)[np.nan_to_num(own, nan=-1).astype(int)] if labels else own
